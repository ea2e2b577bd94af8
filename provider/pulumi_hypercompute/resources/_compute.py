"""Base classes that pass a template's machine type and a policy's topology on to the group that uses them.

Ids are unknown in a first preview, so the provider cannot read these values. Without them, a size that
does not fit the topology would be refused only after the policy and template had been created.
"""

from typing import Any
from weakref import WeakKeyDictionary

import pulumi

from ..catalog import machines
from ..compute.shared.spec import MODELS
from ._base import CloudResource


class _ValueByReference:
    """One plain argument of each resource, which can be looked up by its `id` or `self_link` Output."""

    def __init__(self) -> None:
        self._values: WeakKeyDictionary[pulumi.Output[str], str] = WeakKeyDictionary()

    def add(self, resource: Any, opts: pulumi.ResourceOptions, value: object) -> None:
        # With ignore_changes, the value in the program may not be the one that is deployed.
        if isinstance(value, str) and not opts.ignore_changes:
            self._values[resource.id] = self._values[resource.self_link] = value

    def get(self, reference: object) -> str | None:
        return self._values.get(reference) if isinstance(reference, pulumi.Output) else None


_MACHINE_TYPES, _TOPOLOGIES = _ValueByReference(), _ValueByReference()
_CAPACITIES, _DISTANCES = _ValueByReference(), _ValueByReference()


class InstanceTemplateBase(CloudResource):
    def _register(self, name: str, opts: pulumi.ResourceOptions, arguments: dict[str, Any]) -> None:
        super()._register(name, opts, arguments)
        _MACHINE_TYPES.add(self, opts, arguments.get("machine_type"))
        implied = any(arguments.get(key) is not None for key in ("reservation", "scheduling"))
        _CAPACITIES.add(self, opts, arguments.get("capacity") or (None if implied else "on-demand"))


class WorkloadPolicyBase(CloudResource):
    def _register(self, name: str, opts: pulumi.ResourceOptions, arguments: dict[str, Any]) -> None:
        super()._register(name, opts, arguments)
        _TOPOLOGIES.add(self, opts, arguments.get("accelerator_topology"))
        if arguments.get("accelerator_topology") is None:
            _DISTANCES.add(self, opts, arguments.get("max_topology_distance") or "")


class InstanceGroupBase(CloudResource):
    def _register(self, name: str, opts: pulumi.ResourceOptions, arguments: dict[str, Any]) -> None:
        versions = arguments.get("versions")
        listed = versions if isinstance(versions, list) else []
        version = next((each for each in listed if _field(each, "target_size") is None), None)
        template = arguments.get("instance_template") or _field(version, "instance_template")
        policy = _field(arguments.get("resource_policies"), "workload_policy")
        defaults = {"machine_type": _MACHINE_TYPES.get(template), "topology": _TOPOLOGIES.get(policy)}
        super()._register(name, opts, defaults | arguments)
        # In an `up`, the provider reads the real template and policy, and warns.
        machine_type, distance = defaults["machine_type"], _DISTANCES.get(policy)
        if machine_type and distance is not None and pulumi.runtime.is_dry_run():
            capacity, size = _CAPACITIES.get(template), arguments.get("target_size")
            for text in machines.placement_warnings(
                machine_type,
                capacity if capacity in MODELS else None,
                distance.upper() or None,
                size if isinstance(size, int) else None,
            ):
                pulumi.log.warn(f"resource_policies.workload_policy: {text}", self)


def _field(block: object, key: str) -> Any:
    return block.get(key) if isinstance(block, dict) else None
