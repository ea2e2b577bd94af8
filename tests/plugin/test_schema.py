"""The schema, and the invokes that it lists. `docs/reference/schema.json` pins it."""

import ast
import inspect
import json
import re
from pathlib import Path

import pytest

import pulumi_hypercompute as hc
from pulumi_hypercompute.engine.runtime import Runtime
from pulumi_hypercompute.engine.secrecy import wrap
from pulumi_hypercompute.errors import HypercomputeError
from pulumi_hypercompute.host import discovery
from pulumi_hypercompute.plugin.invokes import invoke, lookups
from pulumi_hypercompute.registry import KINDS
from pulumi_hypercompute.resources._lookup_wire import result_from_wire

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/reference/schema.json").read_text("utf-8"))
INDEX = "hypercompute:index:"


def test_it_has_every_kind_with_its_docs_and_its_alias():
    assert set(SCHEMA["resources"]) == {INDEX + kind for kind in (*KINDS, "AcceleratorSlice")}
    for kind in KINDS:
        resource = SCHEMA["resources"][INDEX + kind]
        assert resource["aliases"] == [{"type": f"pulumi-python:dynamic/hypercompute:{kind}"}]
        assert all(each["description"] for each in resource["properties"].values())
    assert SCHEMA["resources"][f"{INDEX}AcceleratorSlice"]["isComponent"]


def test_a_field_with_fixed_values_is_an_enum_that_also_takes_a_string():
    text, enum = SCHEMA["resources"][f"{INDEX}InstanceTemplate"]["inputProperties"]["capacity"]["oneOf"]
    assert text == {"type": "string"}
    values = [each["value"] for each in SCHEMA["types"][enum["$ref"].removeprefix("#/types/")]["enum"]]
    assert values == ["on-demand", "spot", "reserved", "flex-start"]


def test_credentials_are_secret():
    settings = SCHEMA["provider"]["inputProperties"]
    assert [key for key, each in settings.items() if each.get("secret")] == ["credentials", "accessToken"]


@pytest.mark.peers
def test_every_name_of_an_sdk_generated_from_the_plugin_is_in_this_package(hypercompute_stack):
    """The code that `pulumi import` prints spells names as that SDK does."""
    stack = hypercompute_stack()
    plugin = discovery.launcher(stack.env)
    stack.run("package", "gen-sdk", str(plugin), "--language=python")
    package = stack.folder / "sdk/python/pulumi_hypercompute"

    def classes(module):
        found = ast.parse((package / module).read_text("utf-8")).body
        return {each.name: each for each in found if isinstance(each, ast.ClassDef)}

    def keywords(definition):
        (init,) = (each for each in definition.body if getattr(each, "name", "") == "__init__")
        return {each.arg for each in init.args.kwonlyargs}

    for name, enum in classes("_enums.py").items():
        theirs = {each.targets[0].id: each.value.value for each in enum.body if isinstance(each, ast.Assign)}
        assert theirs == {each.name: each.value for each in getattr(hc, name)}
    for name, block in classes("_inputs.py").items():
        assert keywords(block) == set(getattr(hc, name).__annotations__), name
    for name in (*KINDS, "AcceleratorSlice", "Provider"):
        module = re.sub("(?<!^)(?=[A-Z])", "_", name).lower()
        ours = set(inspect.signature(getattr(hc, name)).parameters) - {"resource_name", "opts"}
        assert keywords(classes(f"{module}.py")[f"{name}Args"]) == ours, name
    assert all((package / f"{name}.py").exists() for name in lookups())


@pytest.fixture
def runtime(cloud):
    runtime = Runtime({"HYPERCOMPUTE_EMULATOR_HOST": cloud.address})
    runtime.configure({"project": "demo", "zone": "us-east5-b"}.get)
    return runtime


def test_each_python_lookup_is_an_invoke():
    ours = [name for name in hc.__all__ if re.fullmatch("(get|list)_.*(?<!_output)", name)]
    assert sorted(lookups()) == ours
    assert len(SCHEMA["functions"]) == len(ours)


def test_a_result_is_in_camel_case_and_converts_back(engine, runtime):
    engine.up("TpuNode", "it", zone="us-east5-b", accelerator_type="v6e-4", labels={"cost_center": "a"})
    sent = invoke(f"{INDEX}listNodes", {}, runtime)
    (node,) = sent["nodes"]
    assert (node["acceleratorType"], node["labels"]) == ("v6e-4", {"cost_center": "a"})
    described = SCHEMA["types"][f"{INDEX}NodeInfo"]
    assert set(described["required"]) <= set(node) <= set(described["properties"])
    (back,) = result_from_wire(hc.NodeList, sent).nodes
    assert (back.chips, back.queued_resource, back.worker_ips) == (4, None, node["workerIps"])
    assert invoke(f"{INDEX}getGuestAttributes", {"name": node["id"]}, runtime).keys() == {"result"}


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        ("getNodes", {}, "no function hypercompute:index:getNodes"),
        (
            "getNode",
            {"nam": "a"},
            'nam: no such argument; did you mean "name"\\?\nname: this argument is required',
        ),
        ("getNode", {"name": wrap("hunter2-hunter2")}, r"nodes/\[secret\] does not exist"),
    ],
)
def test_a_bad_invoke_gets_a_clear_error(function, arguments, words, runtime):
    with pytest.raises(HypercomputeError, match=words):
        invoke(INDEX + function, arguments, runtime)


def test_a_missing_project_is_asked_for_under_a_key_that_the_plugin_sees(cloud):
    runtime = Runtime({"HYPERCOMPUTE_EMULATOR_HOST": cloud.address})
    with pytest.raises(HypercomputeError, match="pulumi config set hypercompute:project"):
        invoke(f"{INDEX}listNodes", {}, runtime)
