"""What preview says of a GPU slice that would come up, but not as its user expects."""

from collections.abc import Iterator

from ...catalog import machines
from ...core.schema.parsing import Diagnostics, ParseContext
from ...core.schema.unknown import UNKNOWN
from ..instance_template.spec import STARTUP_SCRIPT
from .spec import SliceArguments


def advice_for(spec: SliceArguments) -> list[str]:
    """Warnings about arguments that have passed their checks. Its resources add their own."""
    diags = Diagnostics(ParseContext())
    for check in (_software, _networks, _zones):
        with diags.if_known():
            for name, advice in check(spec):
                diags.warn(name, advice)
    return diags.warnings


def _has_peers(spec: SliceArguments) -> bool:
    return spec.vm_count is UNKNOWN or spec.vm_count != 1


def _software(spec: SliceArguments) -> Iterator[tuple[str, str]]:
    row = machines.family(spec.machine_type or "")
    if not (row.fast_networking and _has_peers(spec) and spec.source_image is None):
        return
    lack = f"the stock image lacks {row.fast_networking}, so GPUs of different VMs will talk slowly"
    if row.needs_custom_image:
        yield "source_image", f"{lack}; give an image that has them"
    elif spec.startup_script is None and STARTUP_SCRIPT not in spec.metadata:
        yield "source_image", f"{lack}; install that in a startup_script, or give an image that has it"


def _networks(spec: SliceArguments) -> Iterator[tuple[str, str]]:
    row = machines.family(spec.machine_type or "")
    if row.fast_networking and not row.topology and _has_peers(spec) and spec.fabric is None:
        given = len(spec.network_interfaces) or 1
        if given < len(row.nics):
            fact = f"each VM gets {given} of the {len(row.nics)} NICs of {spec.machine_type}"
            yield "fabric", f"{fact}, so GPUs of different VMs will talk slowly; give a fabric"


def _zones(spec: SliceArguments) -> Iterator[tuple[str, str]]:
    roce = spec.fabric is not None and spec.fabric.rdma_subnetworks
    if roce and spec.region is not None and len(spec.distribution_policy_zones) != 1:
        yield "region", "a RoCE network belongs to one zone, and Google may pick another; pass that as zone="
