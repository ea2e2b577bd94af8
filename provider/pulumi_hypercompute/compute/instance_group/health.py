"""Whether a group is usable, pending, broken or dead, judging by its status and its VMs."""

from collections import Counter
from dataclasses import dataclass

from ...core.gcp.api_errors import ApiError, Cause, Json, from_compute
from ...core.reconcile.lifecycle import Phase
from ...core.schema.mapper import dig
from ...core.schema.values import counted
from .sizes import POOLS
from .spec import InstanceGroupSpec

# Google documents that a group waits for capacity and quota. Any other error of a VM, a new one too, lasts.
WAITED_OUT = (Cause.STOCKOUT, Cause.QUOTA, Cause.RATE_LIMIT, Cause.BUSY, Cause.INTERNAL)
_USABLE = ("ACTIVE", "ACTIVE_DEGRADED")
_DOWN = ("TERMINATED", "STOPPED", "SUSPENDED")


def errors_in(holder: Json | None) -> list[Json]:
    """The errors in a status. Google's documents show them with and without an `error` level."""
    return dig(holder, "error", "errors") or dig(holder, "errors", "errors") or dig(holder, "errors") or []


@dataclass(frozen=True)
class Health:
    body: Json
    live: InstanceGroupSpec
    managed: list[Json] | None
    """None if they were not read this time."""
    auto_connects: bool
    """Whether Google connects the group's chips, and so reports a topology state."""
    awaits_rollout: bool = False
    """Whether the program waits for every VM to be on its version, whatever the update policy."""

    @property
    def topology(self) -> Json:
        entries: list[Json] = dig(self.body, "status", "appliedAcceleratorTopologies") or [{}]
        return entries[0]

    @property
    def state(self) -> str | None:
        return self.topology.get("state")

    @property
    def topology_error(self) -> str | None:
        errors = errors_in(self.topology.get("stateDetails"))
        return from_compute(errors).api_message if errors else None

    @property
    def stable(self) -> bool:
        bulk = dig(self.body, "status", "bulkInstanceOperation", "inProgress")
        return bool(dig(self.body, "status", "isStable")) and not bulk

    @property
    def settled(self) -> bool:
        """Whether Google has nothing under way, so that the VMs decide."""
        return self.stable and not (self.auto_connects and self.state in ("ACTIVATING", "REACTIVATING"))

    @property
    def lists_all(self) -> bool:
        """Whether the list has as many VMs as the group itself counts. If not, it proves nothing."""
        return self.managed is not None and len(self.managed) >= sum(
            self.body.get("currentActions", {}).values()
        )

    @property
    def _errors(self) -> list[Json]:
        bulk = dig(self.body, "status", "bulkInstanceOperation") or {}
        not_running = [vm for vm in self.managed or [] if vm.get("instanceStatus") != "RUNNING"]
        own = errors_in(bulk.get("lastProgressCheck")) if bulk.get("inProgress") or not self.stable else []
        # One VM's error stands for the rest, whose texts differ only in the name.
        by_code = {
            error.get("code"): error for vm in not_running[::-1] for error in errors_in(vm.get("lastAttempt"))
        }
        return list((by_code | {error.get("code"): error for error in own}).values())

    @property
    def create_error(self) -> ApiError | None:
        """Why Google is failing to create VMs."""
        return from_compute(self._errors) if self._errors and self.live.vm_count() else None

    def verdict(self, *, queued: bool) -> tuple[Phase, str]:
        """The group's phase and its detail. With `queued`, it is ready once Google tries to create VMs."""
        size, statuses = self.live.target_size or 0, [vm.get("instanceStatus") for vm in self.managed or []]
        if not self.live.vm_count():
            empty = self.stable and not statuses
            return (Phase.READY, "empty") if empty else (Phase.PENDING, self.state or "settling at size 0")
        if self.state == "FAILED":
            return Phase.DEAD, f"FAILED ({self.topology_error or 'Google gives no reason'})"
        lasting = any(from_compute([each]).cause not in WAITED_OUT for each in self._errors)
        if lasting and (error := self.create_error):
            return Phase.BROKEN, f"Google cannot create its VMs. {error.api_message}"
        repairs = self.live.instance_lifecycle_policy.default_action_on_failure != "DO_NOTHING"
        down = size - sum(status not in _DOWN for status in statuses)
        if self.settled and self.lists_all and down > 0 and not repairs:
            if down == size and self.state not in _USABLE and size == self.live.vm_count():
                return Phase.DEAD, "without a running VM, and does not repair them"
            if not queued:
                return Phase.BROKEN, f"{down} of its {size} VMs stopped or went, and it does not repair them."
        if self._all_in_place() and self._is_connected():
            return Phase.READY, self.state or f"{counted(size, 'VM')} running"
        checked = dig(self.body, "status", "bulkInstanceOperation", "lastProgressCheck")
        begun = (
            checked or self.create_error or self.stable or any(s not in (None, "PENDING") for s in statuses)
        )
        return Phase.READY if queued and begun else Phase.PENDING, self._waiting_for()

    def _all_in_place(self) -> bool:
        """Whether as many VMs run, are stopped and are suspended as it aims at, and none is changing."""
        managed, live = self.managed or [], self.live
        idle = Counter(
            vm.get("instanceStatus") for vm in managed if vm.get("currentAction", "NONE") == "NONE"
        )
        found = (idle["RUNNING"], idle["TERMINATED"] + idle["STOPPED"], idle["SUSPENDED"])
        placed = found == tuple(getattr(live, name) or 0 for name in POOLS) and len(managed) == sum(found)
        status = self.body.get("status")
        rolled = dig(status, "versionTarget", "isReached") and (
            dig(status, "allInstancesConfig", "effective") is not False
        )
        rolling = (self.awaits_rollout or live.update_policy.type == "PROACTIVE") and not rolled
        return self.stable and placed and not rolling

    def _is_connected(self) -> bool:
        if not self.auto_connects or self.state in _USABLE:
            return True
        if self.live.is_slice():
            return False
        # Whether an A4X block reports a state is not documented, and a part of a block is never complete.
        shape = self.live.shape()
        partial = shape is not None and (self.live.target_size or 0) < shape.hosts
        return self.state is None or (self.state == "INCOMPLETE" and partial)

    def _waiting_for(self) -> str:
        if self.stable and self.managed is not None and not self.lists_all:
            return "Google lists fewer VMs than the group counts"
        if self.stable and self.awaits_rollout and not dig(self.body, "status", "versionTarget", "isReached"):
            return "waiting for its VMs to be updated"
        doing = self.state or (
            "waiting for its topology" if self.stable and self.auto_connects else "creating VMs"
        )
        why = self.create_error.message if self.create_error else self.topology_error
        return f"{doing}; {why}" if why else doing

    def warnings(self) -> list[str]:
        if self.state not in ("ACTIVE_DEGRADED", "REACTIVATING"):
            return []
        meaning = "usable, but slower" if self.state in _USABLE else "Google is restoring it"
        return [f"The topology is {self.state}: {meaning}. {self.topology_error or ''}".strip()]
