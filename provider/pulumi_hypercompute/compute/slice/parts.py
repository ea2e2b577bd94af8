"""Derives the arguments of a slice's workload policy, template and group from the slice's own.

It works on plain data. A caller whose values may arrive later, as Pulumi's Outputs do, passes a `Late`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ...catalog import machines
from ...core.schema import values
from ...core.schema.parsing import Diagnostics, ParseContext, parse
from ...core.schema.references import region_of
from ...core.schema.unknown import UNKNOWN, has_unknown
from ...errors import RefusedError
from . import fabric, provisioning
from .provisioning import Provisioning
from .spec import SliceArguments

Arguments = dict[str, Any]

TO_TEMPLATE = {"startup_script": "metadata_startup_script"} | {
    name: name
    for name in (
        *("max_run_duration", "network_interfaces", "metadata", "labels", "tags"),
        *("service_account", "shielded_instance_config", "scheduling"),
    )
}
"""The arguments that go to the template alone, with their names there."""
TO_GROUP = (
    *("name", "adopt", "deletion_policy", "distribution_policy_zones"),
    *("desired_state", "wait_until", "base_instance_name"),
)


class Late:
    """How to compute with values that are not there yet. This one is for plain data and UNKNOWN."""

    def apply(self, function: Callable[..., Any], *inputs: Any) -> Any:
        """`function(*inputs)`, once the inputs themselves are there. What they hold may still be late."""
        return UNKNOWN if any(each is UNKNOWN for each in inputs) else function(*inputs)

    def hidden(self, value: Any) -> Any:
        """A copy with UNKNOWN for whatever is late."""
        return value

    def once_whole(self, function: Callable[[Any], Any], value: Any) -> Any:
        """`function(value)`, once all that the value holds is there."""
        return UNKNOWN if has_unknown(value) else function(value)


@dataclass(frozen=True)
class Parts:
    """The raw arguments of each resource, as a program would write them. None means unset."""

    policy: Arguments | None
    """None if the slice needs no policy of its own."""
    template: Arguments
    group: Callable[[Any, Any], Arguments]
    """Takes the ids of the template, and of the policy or None."""
    shape: Arguments
    """`accelerator_type`, `machine_type`, `topology`, `chips` and `hosts`."""


def parts_of(given: Mapping[str, Any], spec: SliceArguments, late: Late | None = None) -> Parts:
    """`given` holds a slice's arguments as written, and `spec` is what they parsed to without an error.

    Values pass through as they were written, so that a secret stays one. Raises RefusedError, or has a late
    value raise it, for a fault that only that value shows.
    """
    return _Derivation(dict(given), spec, late or Late()).parts()


@dataclass
class _Derivation:
    given: Arguments
    spec: SliceArguments
    late: Late

    @property
    def machine_type(self) -> str:
        return self.spec.machine_type or ""

    def parts(self) -> Parts:
        given, spec, apply = self.given, self.spec, self.late.apply
        zone, region = given.get("zone", spec.zone), given.get("region", spec.region)
        shape, capacity = self._shape(), self._capacity()
        common = {
            "project": given.get("project"),
            "region": apply(region_of_location, zone) if region is None else region,
            "deletion_policy": apply(_deletion_policy_of_parts, given.get("deletion_policy")),
        }
        policy = self._policy(shape)

        def group(template_id: Any, policy_id: Any) -> Arguments:
            return {
                "project": given.get("project"),
                "zone": zone,
                "region": region,
                "instance_template": template_id,
                "resource_policies": {"workload_policy": self._attached(policy_id)},
                "machine_type": self.machine_type,
                "topology": spec.topology if spec.is_connected() else None,
                "target_size": shape["hosts"],
                **{key: given.get(key) for key in TO_GROUP},
                **capacity,
                **(self._gpu_group(regional=region is not None) if spec.topology is None else {}),
            }

        return Parts(policy and policy | common, self._template() | capacity | common, group, shape)

    def _shape(self) -> Arguments:
        if self.spec.topology is not None:
            shape = self.spec.shape()
            hosts = self.spec.vm_count or shape.hosts
            named, chips = shape.accelerator_type, shape.chips_per_host * hosts
        else:
            each = machines.chips(self.machine_type)
            named, hosts = None, self._from(lambda spec: spec.vm_count, "vm_count")
            chips = self.late.apply(lambda count: count * each, hosts)
        known = {"accelerator_type": named, "machine_type": self.machine_type, "topology": self.spec.topology}
        return known | {"chips": chips, "hosts": hosts}

    def _from(self, derive: Callable[[SliceArguments], Any], *names: str) -> Any:
        """What follows from some arguments, once they are there and have passed their checks."""
        late = {
            name: self.given[name] for name in names if has_unknown(self.late.hidden(self.given.get(name)))
        }
        if not late:
            return derive(self.spec)
        return self.late.once_whole(lambda arrived: derive(self._parsed(arrived)), late)

    def _parsed(self, arrived: Arguments) -> SliceArguments:
        location = {"project": UNKNOWN, "zone": self.spec.zone, "region": self.spec.region}
        diags = Diagnostics(ParseContext())
        spec = parse(SliceArguments, self.late.hidden(self.given) | location | arrived, diags)
        if diags.errors:
            # A late value may be a secret, so each fault is told without it.
            faults = (
                f"{error.partition(' = ')[0].partition(': ')[0]}: {_fix(error)}" for error in diags.errors
            )
            raise RefusedError("\n".join(dict.fromkeys(faults)))
        return spec

    def _provisioned(self, derive: Callable[[Provisioning], Any]) -> Any:
        return self._from(lambda spec: derive(spec.provisioning()), *provisioning.ARGUMENTS)

    def _capacity(self) -> Arguments:
        capacity, reservation = self.given.get("capacity"), self.given.get("reservation")
        if capacity is None and self.given.keys() & {"scheduling", "reservation_affinity"}:
            capacity = self._provisioned(lambda found: found.capacity)
        elif capacity is None:
            capacity = self.late.apply(lambda name: "on-demand" if name is None else "reserved", reservation)
        return {"capacity": capacity, "reservation": reservation}

    def _policy(self, shape: Arguments) -> Arguments | None:
        if "workload_policy" in self.given:
            return None
        if self.spec.topology is not None:
            return {"accelerator_topology": shape["topology"]} if self.spec.is_connected() else None
        distance = self.given.get("max_topology_distance")
        # A policy costs nothing, so there is one even where only a late value says whether it is used.
        unused = self._provisioned(lambda found: found.takes_policy) is False
        if distance is None and (unused or not machines.family(self.machine_type).policy_capacities):
            return None
        return {"max_topology_distance": distance}

    def _attached(self, policy_id: Any) -> Any:
        if policy_id is None:
            return self.given.get("workload_policy")
        if self.spec.topology is not None or "max_topology_distance" in self.given:
            return policy_id
        taken = self._provisioned(lambda found: found.takes_policy)
        return self.late.apply(lambda used: policy_id if used else None, taken)

    def _template(self) -> Arguments:
        given, apply = self.given, self.late.apply
        found = {renamed: given.get(key) for key, renamed in TO_TEMPLATE.items()} | {
            "machine_type": self.machine_type,
            "reservation_affinity": given.get("reservation_affinity"),
            "disks": apply(self._disks, given.get("boot_disk"), given.get("disks")),
        }
        if "fabric" in given:
            found["network_interfaces"] = apply(self._interfaces, given["fabric"])
        if "reservation_affinity" in given or (self.spec.topology is None and "reservation" in given):
            model = self._provisioned(lambda found: found.chosen_model)
            found["scheduling"] = apply(_with_model, given.get("scheduling"), model)
        return found

    def _disks(self, boot: Any, others: Any) -> list[Any]:
        boot = {**(boot or {}), "source_image": self.given.get("source_image")}
        if self.spec.topology is None and boot.get("disk_type") is None:
            boot["disk_type"] = next(iter(machines.family(self.machine_type).boot_disk_types), None)
        return [boot, *(others or ())]

    def _interfaces(self, written: Arguments) -> Any:
        def with_lists(ordinary: Any, rdma: Any) -> list[Arguments]:
            whole = written | {"subnetworks": ordinary, "rdma_subnetworks": rdma}
            self._parsed({"fabric": self.late.hidden(whole)})
            return fabric.network_interfaces(self.machine_type, whole)

        if not isinstance(written, dict):
            self._parsed({"fabric": written})
        return self.late.apply(with_lists, written.get("subnetworks"), written.get("rdma_subnetworks"))

    def _gpu_group(self, *, regional: bool) -> Arguments:
        # A VM that Google repaired would come back without its job, as it would in a TPU slice.
        found: Arguments = {"instance_lifecycle_policy": {"default_action_on_failure": "DO_NOTHING"}}
        found["use_resize_requests"] = self._provisioned(lambda asked: asked.by_resize_request or None)
        if regional:
            found["distribution_policy_target_shape"] = "ANY_SINGLE_ZONE"
        return found


def _fix(error: str) -> str:
    return error.rpartition('": ')[2] if '": ' in error else error.partition(": ")[2]


def _with_model(scheduling: Any, model: str | None) -> Any:
    return scheduling if model is None else {**(scheduling or {}), "provisioning_model": model}


def region_of_location(location: Any) -> str:
    return region_of(str(location).strip().lower().rpartition("/")[2])


def _deletion_policy_of_parts(deletion_policy: Any) -> str | None:
    return "ABANDON" if values.lower(deletion_policy or "") == "abandon" else None
