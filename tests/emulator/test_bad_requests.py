"""Bad requests get an error in Google's format, and concurrent requests get correct answers."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from urllib.parse import quote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pulumi_hypercompute.emulator import Emulator, EmulatorError, Scenario, hardware, references
from pulumi_hypercompute.emulator.scenario import MAX_DURATION, parse_duration
from pulumi_hypercompute.emulator.server import MAX_BODY_BYTES
from tests.emulator import client
from tests.emulator.client import ALPHA, CLUSTERS, GROUPS, REGIONAL, TPU, ZONE, Cloud, node
from tests.support.properties import examples

CREATE = f"{TPU}/nodes?nodeId=a"


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 400, "Invalid JSON"),
        (b"\xff\xfe{}", 400, "Invalid JSON"),
        (b'{"description": NaN}', 400, "not a number"),
        (b'{"description": "\\ud800"}', 400, "Invalid JSON"),
        (b"9" * 5000, 400, "Invalid JSON"),
        (b"[]", 400, "must be an object"),
        (b'{"labels": ["a"]}', 400, "node.labels"),
        (b"[" * 40 + b"]" * 40, 400, "levels deep"),
        (b"[" * 200_000, 400, "levels deep"),
        (b" " * (MAX_BODY_BYTES + 1), 413, str(MAX_BODY_BYTES)),
    ],
    ids=range(10),
)
def test_a_bad_body_is_refused(cloud, body, status, words):
    assert words in cloud.refused("POST", CREATE, body, status)


def raw(cloud, data):
    with socket.create_connection(("127.0.0.1", int(cloud.address.split(":")[1])), timeout=120) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])["error"]["code"]


def test_bad_framing_is_refused(cloud):
    head = f"POST {CREATE} HTTP/1.1\r\n".encode()
    assert raw(cloud, b"hello there you all\r\n\r\n") == 400
    assert raw(cloud, head + b"Content-Length: 99\r\n\r\n{") == 400
    assert raw(cloud, head + b"Content-Length: 99999999999\r\n\r\n") == 413
    assert raw(cloud, head + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n") == 400
    assert raw(cloud, f"GET {TPU}/nodes/%1b[2J HTTP/1.1\r\n\r\n".encode()) == 400


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://pages.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example:80"}, 403),
        ({"Content-Type": "text/plain"}, 400),
    ],
)
def test_what_a_web_page_could_send_is_refused(cloud, headers, status):
    assert cloud.send("POST", CREATE, node(), headers)[0] == status
    assert cloud.send("POST", "/emulator/v1/advance", {"duration": 5}, headers)[0] == status
    assert (cloud.objects(), cloud.clock.now()) == ([], client.START)


def test_a_port_in_use_is_explained(cloud):
    with pytest.raises(EmulatorError, match="Choose another port"):
        Emulator(port=int(cloud.address.split(":")[1])).start()


def test_200_clients_at_once_make_each_name_once_and_stay_within_quota():
    together = Barrier(200)

    def create(index):
        together.wait()
        return cloud.send("POST", f"{TPU}/nodes?nodeId=n{index // 2}", node())[0]

    with (
        Cloud(scenario=Scenario.instant(zones={ZONE: {"quota": 4 * 80}})) as cloud,
        ThreadPoolExecutor(200) as pool,
    ):
        statuses = list(pool.map(create, range(200)))
        nodes = cloud.read(f"{TPU}/nodes")["nodes"]
    assert [statuses.count(status) for status in (200, 409, 429)] == [80, 80, 40]
    assert len({each["networkEndpoints"][0]["ipAddress"] for each in nodes}) == 80


def test_a_get_runs_as_many_lines_among_1000_objects_as_among_10():
    emulator = Cloud(scenario=Scenario.instant())

    def lines_of_a_get(numbers):
        for number in numbers:
            emulator.call("POST", f"{TPU}/nodes?nodeId=n{number}", node())
        lines, earlier = [], sys.gettrace()

        def trace(*_):
            lines.append(1)
            return trace

        assert emulator.call("GET", f"{TPU}/nodes/n5").status == 200
        sys.settrace(trace)
        try:
            emulator.call("GET", f"{TPU}/nodes/n5")
        finally:
            sys.settrace(earlier)
        return len(lines)

    with emulator:
        assert lines_of_a_get(range(10)) == lines_of_a_get(range(10, 1000)) > 100
        assert len(emulator.objects()) == 1000


RICH_NODE = node(
    labels={"a": "b"},
    networkConfig={"network": "ml", "subnetwork": "ml", "queueCount": 2},
    serviceAccount={"email": "e", "scope": ["s"]},
    dataDisks=[{"sourceDisk": f"zones/{ZONE}/disks/d", "mode": "READ_ONLY"}],
    schedulingConfig={"preemptible": True},
)
RICH_GROUP = client.plain_group(
    versions=[
        {"instanceTemplate": "regions/us-east5/instanceTemplates/t"},
        {"instanceTemplate": "regions/us-east5/instanceTemplates/tpu", "targetSize": {"percent": 50}},
    ],
    targetStoppedSize=1,
    standbyPolicy={"mode": "SCALE_OUT_POOL", "initialDelaySec": 1},
    updatePolicy={"type": "PROACTIVE", "maxSurge": {"fixed": 1}},
    distributionPolicy={"targetShape": "EVEN", "zones": [{"zone": f"zones/{ZONE}"}]},
    namedPorts=[{"name": "web", "port": 80}],
)
RICH_QUEUE = client.queued(
    {"multiNodeParams": {"nodeCount": 2}, "node": RICH_NODE},
    runDuration={"maxRunDuration": "60s"},
    queueingPolicy={"validInterval": {"endTime": "2030-01-01T00:00:00Z"}},
)
CALLS = [
    ("POST", f"{TPU}/nodes?nodeId=b", RICH_NODE),
    ("PATCH", f"{TPU}/nodes/a?updateMask=labels,dataDisks,networkConfig.enableExternalIps", RICH_NODE),
    ("POST", f"{TPU}/nodes/a:getGuestAttributes", {"queryPath": "a/b", "workerIds": ["0"]}),
    ("POST", f"{ALPHA}/queuedResources?queuedResourceId=q", RICH_QUEUE),
    ("POST", f"{REGIONAL}/resourcePolicies", client.policy() | {"name": "w2"}),
    ("POST", f"{REGIONAL}/instanceTemplates", client.template(name="t2", scheduling=client.FLEX)),
    ("POST", f"{REGIONAL}/instanceGroupManagers", RICH_GROUP),
    ("POST", GROUPS, client.slice_group(name="s", instanceTemplate="regions/us-east5/instanceTemplates/tpu")),
    ("PATCH", f"{GROUPS}/g", {key: RICH_GROUP[key] for key in RICH_GROUP if key != "distributionPolicy"}),
    (
        "POST",
        f"{GROUPS}/g/resizeRequests",
        {"name": "r", "resizeBy": 1, "requestedRunDuration": {"seconds": "600"}},
    ),
    ("POST", f"{CLUSTERS}?clusterId=new", client.cluster("new")),
    ("PATCH", f"{CLUSTERS}/lab?updateMask=orchestrator,computeResources,storageResources", client.cluster()),
    ("POST", "/emulator/v1/fault", {"fault": {"kind": "503", "path": "/none", "times": 1}}),
]
ODD_VALUES = st.sampled_from(
    [None, {}, [], [None], [{}], "", "/", 0, -1, 2**31, True, 1.5, "9" * 19, "0s", "("]
)
VALUES = ODD_VALUES | st.recursive(
    ODD_VALUES | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=3,
)


def places(value, path=""):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    )
    for key, child in children:
        yield f"{path}{key}"
        yield from places(child, f"{path}{key}.")


def populated():
    cloud = Cloud(scenario=Scenario.instant()).start()
    cloud.strict = False
    for path, body in [
        (CREATE, node()),
        (f"{REGIONAL}/resourcePolicies", client.policy()),
        (f"{REGIONAL}/instanceTemplates", client.template("a4-highgpu-8g")),
        (f"{REGIONAL}/instanceTemplates", client.template(name="tpu")),
        (GROUPS, client.plain_group(0, **client.NO_REPAIR)),
        (f"{CLUSTERS}?clusterId=lab", client.cluster()),
    ]:
        assert cloud.call("POST", path, body).status == 200
    return cloud


def test_the_bodies_to_be_mutated_are_valid():
    with populated() as cloud:
        assert [cloud.send(*call)[0] for call in CALLS] == [200] * len(CALLS)


@settings(max_examples=examples(150))
@given(st.sampled_from(CALLS), st.data())
def test_a_mutated_body_is_accepted_or_refused_and_the_cloud_stays_readable(call, data):
    method, path, body = call
    for _ in range(data.draw(st.integers(1, 2))):
        body = client.changed(body, data.draw(st.sampled_from(list(places(body)))), data.draw(VALUES))
    with populated() as cloud:
        status, _ = cloud.send(method, path, body)
        assert status in (200, 400, 404, 409)
        assert cloud.send("GET", path.partition("?")[0].partition(":")[0])[0] in (200, 404)
        cloud.advance(10**6)
        assert all(cloud.get(row.name) for row in cloud.objects())


def test_any_path_and_query_is_answered():
    words = st.sampled_from(
        ["nodes", "operations", "a", "g", "-", "resize", "clusters", "a:stop", "family", ".."]
    )
    keys = st.sampled_from(
        ["pageSize", "pageToken", "maxResults", "filter", "size", "updateMask", "requestId"]
    )

    @settings(max_examples=examples(200))
    @given(
        st.sampled_from(["GET", "POST", "PATCH", "DELETE", "PUT"]),
        st.sampled_from(
            ["", "/v1", TPU, f"{TPU}/nodes", GROUPS, f"{GROUPS}/g", CLUSTERS, REGIONAL, "/emulator/v1"]
        ),
        st.lists(words | st.text(max_size=5), max_size=3),
        st.dictionaries(keys, st.text(max_size=6), max_size=2),
    )
    def ask(method, base, parts, query):
        path = "/".join([base, *map(quote, parts)]) or "/"
        status, _ = cloud.send(
            method, f"{path}?{'&'.join(f'{key}={quote(text)}' for key, text in query.items())}"
        )
        assert status in (200, 400, 403, 404, 501)

    with populated() as cloud:
        ask()


@given(st.text("0123456789.smhd-+einf ", max_size=12) | st.floats() | st.integers())
def test_a_duration_is_in_range_or_refused(written):
    try:
        seconds = parse_duration(written)
    except ValueError as error:
        assert "such as" in str(error)
    else:
        assert 0 <= seconds <= MAX_DURATION


AXES = st.lists(st.sampled_from(["1", "2", "4", "8", "16", "0", "4_t", ""]), min_size=1, max_size=4)


@given(st.sampled_from(list(hardware.GENERATIONS)), AXES.map("x".join))
@example("v6e", "2x4")
@example("v5p", "4x4x8")
def test_a_topology_gives_a_whole_shape_or_none(generation, topology):
    shape = hardware.shape_of_topology(generation, topology)
    assert shape is None or 1 <= shape.hosts <= shape.chips


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("n", "projects/demo/global/networks/n"),
        ("global/networks/n", "projects/demo/global/networks/n"),
        ("/projects/p/global/networks/n", "projects/p/global/networks/n"),
        ("https://h/compute/v1/projects/p/zones/z/networks/n", "projects/p/zones/z/networks/n"),
        *[(bad, None) for bad in ("", "networks/n", "global/disks/n", "projects//global/networks/n")],
        *[(bad, None) for bad in ("global/networks/", "global/networks/n/n", "zones/networks/n")],
    ],
)
def test_a_reference_is_parsed_to_a_full_name_that_parses_to_itself(reference, name):
    assert references.parse(reference, "demo", "networks", "global") == name
    assert name is None or references.parse(references.link(name), "other", "networks") == name
