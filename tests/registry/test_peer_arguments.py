"""Each argument of pulumi-gcp, at every depth, is ours or is refused with our way of saying it."""

import ast
import functools
import importlib.util
import re
from pathlib import Path

import pytest

from pulumi_hypercompute.core.schema.fields import Flag, fields_of
from pulumi_hypercompute.core.schema.parsing import Diagnostics, ParseContext, parse
from pulumi_hypercompute.registry import KINDS, spec_of
from tests.support.discovery import schema

PEERS = {
    "Cluster": ["hypercomputecluster.cluster"],
    "InstanceGroup": ["compute.instance_group_manager", "compute.region_instance_group_manager"],
    "InstanceTemplate": ["compute.instance_template", "compute.region_instance_template"],
    "ResizeRequest": ["compute.resize_request", "compute.region_resize_request"],
    "TpuNode": ["tpu.v2_vm"],
    "TpuQueuedResource": ["tpu.v2_queued_resource"],
    "TpuServiceIdentity": ["projects.service_identity"],
    "WorkloadPolicy": ["compute.resource_policy"],
    "ComputeResource": [],
    "Fleet": [],
    "WorkerGroup": [],
}
# We put the arguments of these wrappers in the block that holds them, so the walk goes on there.
WRAPPERS = {"orchestrator", "config", "workload_policy", "tpu", "node_specs", "node"}
# The arguments that may be refused with no way of ours: the message and field that only the beta API has.
BETA = {
    "enable_display": ("InstanceProperties", "displayDevice"),
    "partner_metadata": ("InstanceProperties", "partnerMetadata"),
    "scheduling.maintenance_interval": ("Scheduling", "maintenanceInterval"),
    "update_policy.min_ready_sec": ("InstanceGroupManagerUpdatePolicy", "minReadySec"),
    "params": ("InstanceGroupManager", "params"),
}


@functools.cache
def source(package, module):
    """pulumi-gcp's source is read, not imported: its Compute types alone take seconds to load."""
    root = Path(importlib.util.find_spec("pulumi_gcp").origin).parent
    return (root / package / f"{module}.py").read_text("utf-8")


def arguments(package, module, name=r"\w+"):
    """The arguments of a peer's class. Each has its own arguments or None, and whether it is a list."""
    signature = re.search(rf"\nclass {name}Args:\n +(def __init__\(.*?\):)\n", source(package, module), re.S)[
        1
    ]
    found = {}
    for argument in ast.parse(f"{signature} pass").body[0].args.kwonlyargs:
        written = ast.unparse(argument.annotation)
        block = re.search(r"(\w+)Args", written)
        found[argument.arg] = block and arguments(package, "_inputs", block[1]), "Sequence[" in written
    return found


def all_names(block):
    fields = fields_of(block).values()
    return {field.name for field in fields}.union(
        *(all_names(field.type) for field in fields if field.nested)
    )


def refusal(block, name):
    diags = Diagnostics(ParseContext(project="demo", zone="us-east5-b"))
    parse(block, {name: "x"}, diags)
    return next(error for error in diags.errors if error.startswith((f"{name}: ", f"{name} = ")))


def gaps(peer, block, ours, where="", wrapped=False):
    for name, (inner, listed) in peer.items():
        path, field = where + name, fields_of(block).get(name)
        if field and field.container is dict and inner and inner.keys() == {"key", "value"}:
            assert "give a dict" in refusal(block, name)
            continue
        if field and not field.has(Flag.COMPUTED):
            if (
                bool(inner) != field.nested
                or (listed and not field.container)
                or (field.container is list) > listed
            ):
                yield f"{path}: ours has another shape"
            elif inner:
                yield from gaps(inner, field.type, ours, f"{path}.")
            continue
        hint = block.hints.get(name)
        if hint is None and not (wrapped and name in WRAPPERS):
            yield f"{path}: it is not ours, and has no hint"
        elif hint is not None:
            assert hint in refusal(block, name)
            points = ours & set(re.findall(r"\w+", hint)) or re.search(r"leave it out|pulumi_gcp|gcp\.", hint)
            if ("beta" in hint) != (path in BETA) or not (points or path in BETA or name in WRAPPERS):
                yield f"{path}: its hint names no way of ours: {hint}"
        if inner and name in WRAPPERS:
            yield from gaps(inner, block, ours, f"{path}.", wrapped=True)


@pytest.mark.parametrize("kind", KINDS)
def test_each_argument_of_pulumi_gcp_is_ours_or_is_refused_with_a_pointer(kind):
    spec = spec_of(kind)
    peers = [arguments(*peer.split(".")) for peer in PEERS[kind]]
    found = sorted({gap for peer in peers for gap in gaps(peer, spec, all_names(spec))})
    assert not found, "\n".join(found)


def test_the_walk_reaches_the_deepest_arguments_and_notices_one_that_we_lack():
    spec, peer = spec_of("InstanceTemplate"), arguments("compute", "instance_template")
    peer["scheduling"][0]["graceful_shutdown"][0]["max_duration"][0]["minutes"] = None, False
    assert list(gaps(peer, spec, all_names(spec))) == [
        "scheduling.graceful_shutdown.max_duration.minutes: it is not ours, and has no hint"
    ]


@pytest.mark.parametrize(("message", "field"), BETA.values(), ids=BETA)
def test_what_is_refused_as_beta_is_in_the_beta_api_only(message, field):
    assert field in schema("compute.beta", message)["properties"]
    assert field not in schema("compute.v1", message)["properties"]
