import json
import re
from pathlib import Path

import pytest

from pulumi_hypercompute.emulator import EmulatorError, Fault, Scenario
from pulumi_hypercompute.emulator.scenario import Durations, Zone
from tests.emulator.client import Cloud, node

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "scenarios"
MANUAL = ROOT / "docs" / "emulator.md"
PLAIN = "durations:\n  node_create: 90\nzones:\n  us-east5-b:\n    quota: 10\nfaults:\n  - kind: 503\n"
MEANT = Scenario(durations={"node_create": 90}, zones={"us-east5-b": {"quota": 10}}, faults=[Fault("503")])


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        path = tmp_path / "night.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return Scenario.load(path)

    return write_and_load


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff---\n" + PLAIN.replace("\n", "\r\n"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("90", "1m 30s").replace("10", "010").replace("us-east5-b", "US-EAST5-B"),
        PLAIN.replace("90", "'1.5M'").replace("10", '"10"') + "reservations:\n",
        PLAIN.replace("quota: 10", "<<: {quota: 10}"),
        json.dumps(MEANT.model_dump(), indent="\t"),
    ],
    ids=range(7),
)
def test_ordinary_forms_mean_the_same(load, text):
    assert load(text).model_dump() == MEANT.model_dump()


def test_an_empty_file_is_the_default_and_null_times_is_always(load):
    assert load("# nothing\n").model_dump() == Scenario().model_dump()
    assert load("faults: [{kind: hang, times: null}]").faults[0].times is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            PLAIN.replace("quota", "qouta"),
            "line 5: zones.us-east5-b.qouta is not a setting here. Did you mean quota?",
        ),
        (PLAIN.replace("90", "1:30"), "line 2: durations.node_create is '1:30'. Write a duration"),
        (PLAIN.replace("10", "-1"), "line 5: zones.us-east5-b.quota is '-1'"),
        (PLAIN.replace("us-east5-b", "us-east5"), "line 4: zones.us-east5 is 'us-east5'. Write a zone"),
        (PLAIN.replace("503", "teapot"), "line 7: faults.0.kind is 'teapot'. Input should be 'lose-reply'"),
        (PLAIN + "    path: (\n", "line 8: faults.0.path is '('. Write a regular expression"),
        (PLAIN + "    self: 1\n", "line 8: faults.0.self is not a setting"),
        (PLAIN + "zones: {}\n", "line 8: The key 'zones' is given twice"),
        ("zones:\n  us-east5-b: {}\n  US-EAST5-B: {}\n", "line 3: The key 'US-EAST5-B' is given twice"),
        ("zones:\n\tus-east5-b: {}\n", "line 2"),
        ("reservations: [{name: a/b, zone: us-east5-b}]", "reservations.0.name is 'a/b'. Write a short name"),
        ("- 1\n", "Write keys with values"),
        ("faults: &a [*a]\n", "refers to itself"),
        (b"zones: \xe9\n", "UTF-8"),
    ],
    ids=range(14),
)
def test_a_mistake_names_its_line_and_key(load, text, words):
    with pytest.raises(EmulatorError, match=re.escape(words)):
        load(text)


def test_every_example_and_the_manuals_own_loads(load):
    files = [path.read_text() for path in EXAMPLES.glob("*.yaml")]
    blocks = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert len(files) >= 3 and blocks
    assert all(load(text).model_dump() != Scenario().model_dump() for text in files + blocks)


def test_the_manual_names_every_setting():
    settings = [*Scenario.model_fields, *Durations.model_fields, *Zone.model_fields]
    assert [name for name in settings if not re.search(rf"\b{name}\b", MANUAL.read_text())] == []


def test_the_bad_night_example_loses_a_reply_and_meets_503s_and_a_quota():
    def create(zone):
        return "POST", f"/v2/projects/demo/locations/{zone}/nodes?nodeId=a", node("v6e-16")

    with Cloud(scenario=Scenario.load(EXAMPLES / "bad-night.yaml")) as cloud:
        with pytest.raises(ConnectionError):
            cloud.send(*create("us-east5-b"))
        assert [cloud.send(*create("us-east5-a"))[0] for _ in range(4)] == [503, 503, 503, 429]
        cloud.run(*create("us-east1-d"))
        assert [(row.location, row.state) for row in cloud.objects()] == [("us-east1-d", "READY")]
