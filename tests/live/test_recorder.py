"""What the live test saves tells nothing of the project that it ran in."""

import io
import json

import requests

from pulumi_hypercompute.core.gcp.settings import Settings
from tests.live.recorder import Mask, Recorder


def test_ids_and_addresses_are_masked_and_equal_ones_stay_equal():
    node = {
        "name": "projects/acme-ml/locations/us-west4-a/nodes/hc-live-1",
        "id": "6502082742571311568",
        "network": "projects/123456789012/global/networks/default",
        "email": "123456789012-compute@developer.gserviceaccount.com",
        "ips": ["10.0.0.2", "34.1.2.3", "10.0.0.2", "2600:1900:4000::7", "fd20:1:2:3:0:0:0:0"],
        "createTime": "2026-10-01T10:20:30.123456789Z",
    }
    theirs = {"name": "projects/acme-ml/locations/us-west4-a/nodes/theirs", "metadata": {"key": "private"}}
    assert Mask("acme-ml", "hc-live-1")({"nodes": [theirs, node]})["nodes"] == [
        {
            "name": "projects/<project-1>/locations/us-west4-a/nodes/hc-live-1",
            "id": "<id-1>",
            "network": "projects/<id-2>/global/networks/default",
            "email": "<email-1>",
            "ips": [f"<address-{number}>" for number in (1, 2, 1, 3, 4)],
            "createTime": node["createTime"],
        }
    ]


def test_a_token_reaches_the_api_and_not_the_file_and_a_refusal_is_saved_once(cloud):
    file = io.StringIO()
    recorder = Recorder(Settings({"tpuV2CustomEndpoint": cloud.url}, {}), file, Mask("acme-ml", "n"))
    url = recorder.variables()["GOOGLE_TPU_V2_CUSTOM_ENDPOINT"] + "/v2/projects/acme-ml/locations/us-west4-a"
    for _ in range(2):
        answer = requests.get(f"{url}/nodes/n", headers={"Authorization": "Bearer throw-away"}, timeout=60)

    assert answer.status_code == json.loads(file.getvalue())["status"] == 404
    assert cloud.requests[0].headers["Authorization"] == "Bearer throw-away"
    assert "throw-away" not in file.getvalue()
    assert "acme-ml" not in file.getvalue()
