"""Either host reads the state of both, and only newer state is refused."""

import pytest

from tests.support.engine import Engine, Failed
from tests.support.hosts import HOSTS

NODE = {"zone": "us-east5-b", "accelerator_type": "v6e-8", "labels": {"cost_centre": "a"}}


@pytest.mark.parametrize(
    ("host", "version", "key"), [("dynamic", 1, "accelerator_type"), ("native", 2, "acceleratorType")]
)
def test_each_host_stores_its_own_format_and_leaves_the_keys_of_maps(cloud, host, version, key):
    engine = Engine(cloud, host=host)
    engine.up("TpuNode", "train", **NODE)
    engine.refresh()
    for props in (engine.state["train"].inputs, engine.state["train"].outputs):
        assert (props["__hc"]["format"], props[key], props["labels"]) == (version, "v6e-8", NODE["labels"])


@pytest.mark.parametrize("host", HOSTS)
def test_newer_state_is_refused(cloud, host):
    engine = Engine(cloud, host=host)
    engine.up("TpuNode", "train", **NODE)
    engine.state["train"].outputs["__hc"]["format"] = 3
    with pytest.raises(Failed, match=r"Cannot delete TPU node .*format 3, from a newer release"):
        engine.destroy()
    assert len(cloud.objects()) == 1
