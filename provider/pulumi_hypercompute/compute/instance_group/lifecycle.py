"""The four verbs of a managed instance group."""

from __future__ import annotations

import math

from ...core.gcp.api_errors import ApiError, Cause, Json
from ...core.gcp.connection import Cloud
from ...core.gcp.operations import Operation
from ...core.gcp.reading import dig, unless_missing
from ...core.reconcile.lifecycle import Observed, Phase
from ...core.schema.differ import Difference
from ...core.schema.owner_tags import Mark
from ...core.schema.parsing import Check, Scope
from ...core.schema.references import same_name
from ...core.schema.values import counted
from ...errors import RefusedError
from ..shared.convert import group_body, group_patch, group_spec, is_bulk, template_of
from ..shared.lifecycle import ComputeLifecycle, observed
from ..shared.spec import POLICY, local_reservation
from .blocks import InstanceGroupStatus
from .health import Health
from .members import Blueprint, Members
from .spec import InstanceGroupSpec

_FACTS = ("machine_type", "topology", "capacity", "reservation")
_HOLDING = ("PROVISIONING", "STAGING", "RUNNING", "REPAIRING")
_STALE_FOR = 60
"""Seconds after an edit for which the VMs' earlier error is taken to be left over from before it."""
_REPLACE = (
    "Its VMs were left alone. Undo the edit, or apply it with `pulumi up --replace URN` on the instance "
    "group, which releases its chips; they may not come back."
)

Found = Observed[InstanceGroupSpec]


class InstanceGroupLifecycle(ComputeLifecycle[InstanceGroupSpec]):
    collection = InstanceGroupSpec.collection
    command = "instance-groups managed"
    billing = "The group is still trying to run its VMs, and may be billing or start to at any time."

    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud)
        self.members = Members(self.compute)
        self._managed: list[Json] | None = None
        self._list_at = -math.inf
        self._deleting = self._patched = self._mark_refused = False
        self._marking: tuple[Operation, Mark] | None = None
        self._stale: tuple[str, float] = ("", -math.inf)

    def interpret(self, resource_id: str, body: Json, spec: InstanceGroupSpec | None) -> Found:
        live = group_spec(resource_id, body)
        blueprint = self._blueprint(live)
        live = _informed(live, blueprint, spec)
        wires = (
            live.topology is not None and dig(blueprint.policy, "acceleratorTopologyMode") != "PROVISION_ONLY"
        )
        health = Health(
            body, live, self._list_if_due(resource_id, Health(body, live, None, wires), spec), wires
        )
        # VMs that the program did not ask for are waited for by the resize request that did.
        others = (
            spec is not None and not spec.target_size and live.topology is None and bool(live.target_size)
        )
        phase, detail = health.verdict(queued=spec is not None and spec.wait_until == "queued")
        if others:
            phase = Phase.READY
        elif phase is Phase.BROKEN and detail == self._stale[0] and self.call.clock.now() < self._stale[1]:
            phase = Phase.PENDING
        managed = health.managed or []
        # Addresses are read once, at the end of a wait.
        detailed = not self._deleting and (phase is not Phase.PENDING or self.call.due is None)
        status = InstanceGroupStatus(
            **self.members.outputs(managed) if detailed else {},
            topology_state=health.state,
            topology_error=health.topology_error,
            topology_error_time=dig(health.topology, "stateDetails", "timestamp"),
            last_error=health.obstacle.message if health.obstacle else None,
            is_stable=health.stable,
            current_size=live.target_size or 0,
            running_chips=blueprint.chips_per_vm
            * sum(vm.get("instanceStatus") in _HOLDING for vm in managed),
            instance_group=body.get("instanceGroup"),
        )
        return observed(body, live, phase, detail, status, health.warnings())

    def _blueprint(self, spec: InstanceGroupSpec) -> Blueprint:
        policy = spec.resource_policies.workload_policy
        return self.members.blueprint(template_of(spec), policy and POLICY.expand(policy, spec.place()))

    def _list_if_due(self, group: str, summary: Health, spec: InstanceGroupSpec | None) -> list[Json] | None:
        """The VMs: fresh when they can end the wait, and otherwise now and then, for their errors."""
        now = self.call.clock.now()
        if self._deleting:
            return None
        impatient = spec is not None and spec.wait_until == "queued"
        if summary.settled or summary.state == "FAILED" or impatient or now >= self._list_at:
            self._managed = self.members.listed(group)
            self._list_later(bulk=bool(dig(summary.body, "status", "bulkInstanceOperation")))
        return self._managed

    def _list_later(self, *, bulk: bool) -> None:
        # A bulk group has its errors in its own status.
        now = self.call.clock.now()
        self._list_at = now + (60 if bulk else min(3 + (now - self.call.started) / 4, 60))

    def refreshed(self, found: Found, stored: InstanceGroupSpec) -> InstanceGroupSpec:
        asked, size = stored.target_size, found.spec.target_size or 0
        if asked is None or asked == size:
            return found.spec
        if size < asked and self._blueprint(found.spec).has_run_limit:
            self.call.warn(
                f"It has {size} of {counted(asked, 'VM')}, as their run limit ends them. That is no drift. "
                'To ask again, run `pulumi up` with desired_state="stopped", and then with "running".'
            )
        elif size < asked or size - asked > self._requested(found):
            return found.spec
        return found.spec.but(target_size=asked)

    def _requested(self, found: Found) -> int:
        """How many of its VMs resize requests account for. A request that is deleted leaves its VMs."""
        if found.spec.topology or is_bulk(found.raw):
            return 0
        listed = unless_missing(lambda: self.compute.list_all(f"{found.spec.resource_id()}/resizeRequests"))
        standing = [each for each in listed or [] if each.get("state") not in ("FAILED", "CANCELLED")]
        limited = sum(dig(vm, "scheduling", "terminationTimestamp") is not None for vm in self._managed or [])
        return max(limited, sum(each.get("resizeBy") or len(each.get("instances", [])) for each in standing))

    def _completed(self, spec: InstanceGroupSpec) -> InstanceGroupSpec:
        """The spec, checked against its real template and policy, with all that they require."""
        check, facts = Check(Scope()), self._blueprint(spec).facts()
        for name, fact in facts.items():
            stated = getattr(spec, name)
            if stated is not None and local_reservation(stated, spec.project) != fact:
                source = "policy" if name == "topology" else "template"
                check.refuse(name, f"the {source} says {fact or 'nothing of it'}; make the two agree", stated)
        spec = spec.but(**facts)
        if not check.faults and spec.shape():
            spec.check_shape(check)
        if check.faults:
            raise RefusedError("\n".join(check.faults), "The group was not touched.")
        return spec.completed()

    def create(self, spec: InstanceGroupSpec, mark: Mark) -> Operation:
        spec = self._completed(spec)
        self._managed = None
        self._list_later(bulk=spec.is_slice())
        return self.compute.insert(spec.resource_id(), group_body(spec, mark))

    def update(
        self, found: Found, spec: InstanceGroupSpec, changes: list[Difference], mark: Mark
    ) -> Operation:
        name, self._patched = found.spec.resource_id(), False
        if found.phase is Phase.BROKEN and changes:
            self._stale = (found.detail, self.call.clock.now() + _STALE_FOR)
        edits = [change for change in changes if change.path[0] not in ("target_size", "description")]
        described = any(change.path[0] == "description" for change in changes)
        spec = self._completed(spec) if changes else spec
        # The description goes alone, so that a slice that refuses it still gets the rest.
        if described or (found.mark != mark and self.can_mark(found)):
            return self._describe(found, spec.description if described else found.spec.description, mark)
        # New VMs come from the new template, and VMs that are to go are not updated first.
        resized = any(change.path[0] == "target_size" for change in changes)
        if edits and not (resized and (spec.target_size or 0) < (found.spec.target_size or 0)):
            self._patched = True
            return self.compute.patch(name, group_patch(spec, edits))
        self._managed = None
        return self.compute.resize(name, spec.target_size or 0)

    def _describe(self, found: Found, description: str, mark: Mark) -> Operation:
        optional = found.spec.is_slice() and description == found.spec.description
        self._patched = not optional
        try:
            operation = self.compute.patch(
                found.spec.resource_id(), {"description": mark.described(description)}
            )
        except ApiError as error:
            if optional:
                self._note_refusal(found, mark, error)
            raise
        self._marking = (operation, mark) if optional else None
        return operation

    def _note_refusal(self, found: Found, mark: Mark, error: ApiError | None) -> None:
        if error is None or error.cause is not Cause.INVALID or self._mark_refused:
            return
        self._mark_refused = True
        if found.mark and found.mark.owner != mark.owner:
            self.call.warn(
                "Google does not let this slice take a new ownership mark, so the stack that made it can "
                'still delete it. Remove it there with deletion_policy="ABANDON".'
            )

    def can_mark(self, found: Found) -> bool:
        # Whether a TPU slice takes a new description is not documented, so it is tried once.
        if self._marking:
            operation, mark = self._marking
            self._note_refusal(found, mark, operation.error)
        return not self._mark_refused

    def editable(self, found: Found) -> bool:
        # A group that waits for capacity, or has failed, can still be stopped or repointed.
        return True

    def delete(self, found: Found, spec: InstanceGroupSpec) -> Operation | None:
        self._deleting = True
        return super().delete(found, spec)

    def explain(self, error: ApiError, spec: InstanceGroupSpec) -> ApiError:
        return (
            error.recast(Cause.INVALID, _REPLACE) if self._patched and error.cause is Cause.INVALID else error
        )

    def size(self, found: Found) -> str:
        vms = f"{found.spec.target_size} x {found.spec.machine_type or 'VM'}"
        return (
            f"{vms}, {counted(found.spec.chips, 'chip')}"
            if found.spec.chips and found.spec.target_size
            else vms
        )


def _informed(
    live: InstanceGroupSpec, blueprint: Blueprint, spec: InstanceGroupSpec | None
) -> InstanceGroupSpec:
    """`live` with what its template and policy say. What cannot be read is taken to be as `spec` has it."""
    facts = {name: getattr(spec, name, None) for name in _FACTS} | blueprint.facts()
    if (
        spec
        and spec.reservation
        and local_reservation(spec.reservation, spec.project) == facts["reservation"]
    ):
        facts["reservation"] = spec.reservation
    if blueprint.template_ids:
        # A reference may end in the template's number, and Google may answer with either form.
        same = spec is not None and any(same_name(template_of(spec), name) for name in blueprint.template_ids)
        facts["instance_template"] = spec.instance_template if spec and same else blueprint.template_ids[0]
    live = live.but(**facts)
    hosts = shape.hosts if (shape := live.shape()) else live.target_size or 0
    return live.but(hosts=hosts, chips=shape.chips if shape else hosts * blueprint.chips_per_vm)
