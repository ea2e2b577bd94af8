"""The `hypercompute:` settings: how they are read, and that they stay out of the state."""

import json

import pytest

from pulumi_hypercompute.engine.stack_settings import StackSettings, own_config, read_settings
from tests.support.engine import Failed

NODE = {"zone": "us-east5-b", "accelerator_type": "v6e-8", "runtime_version": "v2-alpha-tpuv6e"}


def test_values_are_read_as_pulumi_config_set_gives_them():
    written = {"maxChips": " 64 ", "maxUsdPerHour": "$12.5", "maxChipsReleased": "0", "preflight": "False"}
    assert read_settings(written) == StackSettings(64, 12.5, 0, preflight=False)


@pytest.mark.parametrize("written", ["spot,flex-start", "Spot, FLEX_START", ["spot", "flex-start", "spot"]])
def test_a_list_of_capacities_may_be_words_or_json(written):
    config = own_config({"hypercompute:allowedCapacities": written})
    assert read_settings(config).allowed_capacities == ("spot", "flex-start")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("maxChips", value) for value in ("", "-1", "1,000", "6.5", "none", "1e3")),
        *(("maxUsdPerHour", value) for value in ("nan", "inf", "12,5", "100/h", " ")),
        *(("allowedCapacities", value) for value in ("", "spto", '{"spot": true}')),
        ("maxChipsReleased", "true"),
        ("preflight", "maybe"),
        ("host", "plugin"),
    ],
)
def test_an_unreadable_value_is_an_error_and_nothing_is_created(engine, key, value):
    engine.settings = {key: value}
    with pytest.raises(Failed, match=f"hypercompute:{key} = .*\n.*pulumi config rm hypercompute:{key}"):
        engine.up("TpuNode", "train", **NODE)
    assert not engine.state


def test_a_mistyped_key_gets_one_warning_and_a_provider_setting_none(engine):
    engine.settings = own_config(
        {"hypercompute:maxchip": "8", "hypercompute:accessToken": "t0ken", "a:b": ""}
    )
    assert engine.settings == {"maxchip": "", "accessToken": ""}
    engine.begin()
    for name in "ab":
        engine.apply("TpuNode", name, **NODE)
    assert [message for message in engine.messages if "not a setting" in message] == [
        'hypercompute:maxchip is not a setting, and has no effect; did you mean "maxChips"?'
    ]


def test_a_changed_setting_plans_no_change_and_is_not_stored(engine):
    engine.up("TpuNode", "train", **NODE)
    before = engine.state["train"].inputs
    engine.settings = {"maxChips": "777", "allowedCapacities": "reserved"}
    step = engine.up("TpuNode", "train", **NODE)
    assert (step.op, step.inputs) == ("same", before)
    assert "maxChips" not in json.dumps(step.outputs)
