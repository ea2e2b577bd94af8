"""The base class of the AcceleratorSlice component: its outputs, and the three resources that it creates."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import pulumi

from ..compute.slice.spec import SHAPE_ARGUMENTS, SliceArguments, default_capacity
from ..core.gcp.settings import Settings
from ..core.schema import values
from ..core.schema.parsing import Diagnostics, ParseContext, parse
from ..core.schema.references import region_of
from ..core.schema.unknown import UNKNOWN
from ._arguments import with_outputs
from ._base import refuse_unsupported_options
from ._context import stack_config
from .instance_group import InstanceGroup, InstanceResult
from .instance_template import InstanceTemplate
from .workload_policy import WorkloadPolicy

# The arguments that go to the template unchanged, with their names there.
_TO_TEMPLATE = {"startup_script": "metadata_startup_script"} | {
    name: name
    for name in (
        *("max_run_duration", "network_interfaces", "metadata", "labels", "tags"),
        *("service_account", "shielded_instance_config"),
    )
}
_SHAPE_OUTPUTS = ("accelerator_type", "machine_type", "topology", "chips", "hosts")
_TO_GROUP = (
    *("name", "adopt", "deletion_policy", "distribution_policy_zones"),
    *("desired_state", "wait_until", "base_instance_name"),
)


class AcceleratorSliceBase(pulumi.ComponentResource):
    id: pulumi.Output[str]
    """The group's full resource name."""
    name: pulumi.Output[str]
    """The group's name."""
    project: pulumi.Output[str]
    """The Google Cloud project."""
    zone: pulumi.Output[str | None]
    """The zone, or None for a regional slice."""
    region: pulumi.Output[str]
    """The region."""
    accelerator_type: pulumi.Output[str]
    """The type, as Google spells it."""
    machine_type: pulumi.Output[str]
    """The machine type of each VM."""
    topology: pulumi.Output[str]
    """Chips along each axis."""
    chips: pulumi.Output[int]
    """TPU chips or GPUs in the whole slice."""
    hosts: pulumi.Output[int]
    """VMs in the whole slice."""
    capacity: pulumi.Output[str]
    """The kind of capacity that was asked for."""
    provisioning_model: pulumi.Output[str | None]
    """The model that Google gave the running VMs, such as "FLEX_START"."""
    topology_state: pulumi.Output[str | None]
    """Such as "ACTIVE" or "FAILED". None for a single host, and where Google reports none."""
    topology_error: pulumi.Output[str | None]
    """What Google says is wrong with the topology."""
    last_error: pulumi.Output[str | None]
    """Why the latest attempt to create the VMs failed, while the group goes on trying."""
    instances: pulumi.Output[list[InstanceResult]]
    """The VMs, in the order of their names."""
    worker_ips: pulumi.Output[list[str]]
    """The internal address of each running VM, in the same order."""
    group: InstanceGroup
    """The instance group, with all its outputs."""
    template: InstanceTemplate
    """The instance template."""
    policy: WorkloadPolicy | None
    """The workload policy, or None for a single host or with `workload_policy`."""

    def _declare(self, name: str, opts: pulumi.ResourceOptions | None, arguments: dict[str, Any]) -> None:
        arguments |= vars(self).pop("_unknown_kwargs")
        given = with_outputs({key: value for key, value in arguments.items() if not _is_unset(value)})
        opts = opts or pulumi.ResourceOptions()
        refuse_unsupported_options(name, opts)
        spec = _validate(name, given, opts)
        super().__init__("hypercompute:index:AcceleratorSlice", name, None, opts)
        self._create_children(name, given, spec, opts)
        self.register_outputs({key: self._known[key] for key in _SHAPE_OUTPUTS})

    def _create_children(
        self, name: str, given: dict[str, Any], spec: SliceArguments, opts: pulumi.ResourceOptions
    ) -> None:
        shape = spec.shape()
        zone, region = given.get("zone", spec.zone), given.get("region", spec.region)
        reservation = given.get("reservation")
        capacity: dict[str, Any] = {
            "capacity": given.get("capacity") or _apply(reservation, default_capacity),
            "reservation": reservation,
        }
        # Edits must be free to replace the policy and template. The group's protection stops a destroy.
        part = _child_options(self, opts, protect=False)
        common: dict[str, Any] = {
            "project": given.get("project"),
            "region": region or _apply(zone, _region_of),
            "deletion_policy": _apply(given.get("deletion_policy"), _dependency_deletion_policy),
        }
        self.policy, policy_id = None, given.get("workload_policy")
        if shape.hosts > 1 and policy_id is None:
            self.policy = WorkloadPolicy(
                f"{name}-policy", part, accelerator_topology=shape.topology, **common
            )
            policy_id = self.policy.id
        ignored = [_template_path(path) for path in opts.ignore_changes or ()]
        self.template = InstanceTemplate(
            f"{name}-template",
            _child_options(self, opts, protect=False, ignore_changes=ignored or None),
            machine_type=spec.machine_type or "",
            disks=_disks(given),
            **{renamed: given.get(key) for key, renamed in _TO_TEMPLATE.items()},
            **capacity,
            **common,
        )
        self.group = InstanceGroup(
            name,
            _child_options(self, opts, custom_timeouts=opts.custom_timeouts),
            project=given.get("project"),
            zone=zone,
            region=region,
            instance_template=self.template.id,
            resource_policies={"workload_policy": policy_id},
            machine_type=shape.machine_type,
            topology=shape.topology if shape.hosts > 1 else None,
            target_size=shape.hosts,
            **{key: given.get(key) for key in _TO_GROUP},
            **capacity,
        )
        self.id = self.group.id
        # These come from the arguments, so they stay known while the group or template is being changed.
        self._known = {key: getattr(shape, key) for key in _SHAPE_OUTPUTS}
        self._known |= {"region": _apply(common["region"], _region_of)} | (
            {"zone": None} if zone is None else {}
        )

    if not TYPE_CHECKING:
        # Outputs are made on first use, as most programs use few and each costs preview time.
        def __getattr__(self, key):
            known = vars(self).get("_known", {})
            if key in known:
                return pulumi.Output.from_input(known[key])
            if known and key in AcceleratorSliceBase.__annotations__:
                return getattr(self.group, key)
            raise AttributeError(key)


def _is_unset(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _outputs_as_unknown(value: Any) -> Any:
    """Replaces each Output with UNKNOWN. The children validate those values once they are known."""
    if isinstance(value, dict):
        return {key: _outputs_as_unknown(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_outputs_as_unknown(item) for item in value]
    return UNKNOWN if isinstance(value, pulumi.Output) else value


def _validate(name: str, given: dict[str, Any], opts: pulumi.ResourceOptions) -> SliceArguments:
    settings = Settings(stack_config(), os.environ)
    diags = Diagnostics(
        ParseContext(name, "", settings.get("project"), settings.get("region"), settings.get("zone"))
    )
    for key in SHAPE_ARGUMENTS:
        if isinstance(given.get(key), pulumi.Output):
            diags.error(
                key, f"{key} decides which resources the slice has, so give a plain string, not an Output"
            )
    for path in opts.ignore_changes or ():
        if _root(path) not in _TO_TEMPLATE:
            diags.error("ignore_changes", f"a slice can ignore only {', '.join(_TO_TEMPLATE)}", path)
    if opts.replace_on_changes:
        diags.error(
            "replace_on_changes", "a slice does not take this option; use `pulumi up --replace` on its group"
        )
    spec = parse(SliceArguments, _outputs_as_unknown(given), diags)
    if diags.errors:
        raise pulumi.RunError("\n  ".join([f'AcceleratorSlice "{name}":', *dict.fromkeys(diags.errors)]))
    return spec


def _root(path: str) -> str:
    return path.replace("[", ".").partition(".")[0]


def _template_path(path: str) -> str:
    return _TO_TEMPLATE[_root(path)] + path.removeprefix(_root(path))


def _child_options(
    parent: pulumi.Resource, opts: pulumi.ResourceOptions, **own: Any
) -> pulumi.ResourceOptions:
    return pulumi.ResourceOptions(
        parent=parent, depends_on=opts.depends_on, retain_on_delete=opts.retain_on_delete, **own
    )


def _apply(value: Any, convert: Any) -> Any:
    return value.apply(convert) if isinstance(value, pulumi.Output) else convert(value)


def _region_of(location: Any) -> str:
    return region_of(str(location).strip().lower().rpartition("/")[2])


def _dependency_deletion_policy(deletion_policy: Any) -> str | None:
    return "ABANDON" if values.lower(deletion_policy or "") == "abandon" else None


def _disks(given: dict[str, Any]) -> Any:
    def joined(boot: Any, others: Any) -> list[Any]:
        return [{**(boot or {}), "source_image": given.get("source_image")}, *(others or ())]

    parts = given.get("boot_disk"), given.get("disks")
    if any(isinstance(part, pulumi.Output) for part in parts):
        return pulumi.Output.all(*parts).apply(lambda known: joined(*known))
    return joined(*parts)
