"""Tests of the program beside this file. Run `pytest` in this folder."""

from pathlib import Path

PROJECT = Path(__file__).parent


def test_a_bad_night(hypercompute_emulator, hypercompute_stack):
    stack = hypercompute_stack(PROJECT, config={"accelerator": "v6e-16"})
    stack.up()
    assert stack.outputs()["zone"] == "us-east5-b"

    hypercompute_emulator.preempt(stack.outputs()["id"])
    hypercompute_emulator.stock_out("us-east5-b")

    assert stack.up("--refresh").changes["replace"] == 1
    assert stack.outputs()["zone"] == "us-east1-d"
    assert len(stack.outputs()["workers"]) == 4
    assert [node.state for node in hypercompute_emulator.objects()] == ["READY"]


def test_an_impossible_size_is_refused_before_any_call(hypercompute_emulator, hypercompute_stack):
    result = hypercompute_stack(PROJECT, config={"accelerator": "v6e-7"}).preview(check=False)

    assert result.returncode != 0
    assert "v6e-7" in result.text
    assert hypercompute_emulator.requests == []
