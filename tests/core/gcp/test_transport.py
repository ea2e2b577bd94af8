"""Which writes go through Google's client."""

import pytest
from google.cloud import tpu_v2

from pulumi_hypercompute.core.gcp.api_errors import ApiError, Cause
from pulumi_hypercompute.core.gcp.transport import client_message


@pytest.mark.parametrize(
    ("body", "merge_patch", "through_client"),
    [
        ({"labels": {"any": "key"}, "dataDisks": [{"mode": "READ_ONLY"}]}, False, True),
        ({"noSuchField": {}}, False, False),
        ({"networkConfigs": [{}, {"noSuchField": 1}]}, False, False),
        ({"acceleratorConfig": {"type": "V99"}}, False, False),
        ({"tags": []}, False, True),
        ({"tags": []}, True, False),
        ({"labels": {"dropped": None}}, True, False),
        ({"description": "", "networkConfig": {"canIpForward": False}}, True, True),
    ],
)
def test_the_client_sends_only_what_it_can_send_whole(body, merge_patch, through_client):
    assert (client_message(tpu_v2.Node, body, merge_patch=merge_patch) is not None) is through_client


def test_a_value_out_of_range_is_a_validation_error():
    with pytest.raises(ApiError, match="queueCount") as raised:
        client_message(tpu_v2.Node, {"networkConfig": {"queueCount": 2**40}})
    assert raised.value.cause is Cause.INVALID
