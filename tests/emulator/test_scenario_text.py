"""Text in a scenario file reads back as it was written, however the file escapes it."""

import json

import pytest

from pulumi_hypercompute.emulator import EmulatorError, Scenario

MESSAGE = 'down \U0001f525 é / \\ "x" \t \x7f \x85 \u2028 \uffff'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("escaped", [True, False])
def test_any_json_text_reads_back_whole(tmp_path, escaped, encoding):
    text = json.dumps({"faults": [{"kind": "503", "message": MESSAGE}]}, ensure_ascii=escaped, indent="\t")
    (tmp_path / "s.json").write_text(text.replace("/", "\\/"), encoding=encoding)
    assert Scenario.load(tmp_path / "s.json").faults[0].message == MESSAGE


def test_half_a_character_is_refused_with_its_line(tmp_path):
    (tmp_path / "s.yaml").write_text('faults:\n- {kind: "503", message: "\\ud83d"}\n')
    with pytest.raises(EmulatorError, match="line 2: The text holds half of an escaped character"):
        Scenario.load(tmp_path / "s.yaml")
