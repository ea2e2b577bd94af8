"""What the next `up` does to a fleet and takes from it, judged from the state by the planner."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..core.schema.differ import Difference
from ..core.schema.fields import dump, fields_of
from ..core.schema.losses import Loss, Losses, Lost, possible
from ..core.schema.unknown import NotKnownError, has_unknown
from ..tpu.shared.losses import NodeLosses
from .fields import FleetFields, FleetStatus, MemberFields
from .member_specs import MemberSpec, member_specs
from .model import GONE, RUNNING, Action, Cooldown, Create, Delete, Health, Member, Policy, Reason
from .planner import outdated, plan
from .snapshot import cooldowns_of, members_of
from .wording import describe_plan

_CAUSES = {
    Reason.SHRINK: "Shrinking the fleet",
    Reason.ROLL: "Rolling the fleet",
    Reason.MOVE_BACK: "Moving back to a better option",
    Reason.SUPERSEDED: "Removing a slot's second member",
    Reason.TIMEOUT: "Giving up on a member that is overdue",
}


@dataclass(frozen=True)
class Forecast:
    policy: Policy
    members: list[Member]
    """The stored members, with what each lacks of the new arguments."""
    actions: list[Action]
    """What starts at once, or as soon as the deletes among them have ended."""
    released: list[tuple[Member, Reason, bool]]
    """Each live member that may go, why, and whether that is certain."""


def forecast(current: FleetFields, status: FleetStatus, wanted: FleetFields, now: float) -> Forecast:
    """Raises NotKnownError if the size, budgets or options are not known yet."""
    policy, cooldowns = wanted.policy(), cooldowns_of(status)
    refusals = [block for block in cooldowns.history(now).blocks if now < block.until]
    cooldowns.start_run(now)
    members, sure = _after_edit(current, members_of(status), wanted)
    actions = plan(policy, members, cooldowns.history(now), now)
    deleted = {action.member: action.reason for action in actions if isinstance(action, Delete)}
    staying = [member for member in members if member not in deleted and member.health not in GONE]
    if len(staying) < len(members):
        then = plan(policy, staying, cooldowns.history(now), now)
        actions = [*itertools.filterfalse(_fills, actions), *filter(_fills, then)]
    # Moving back is no reason for an update while the better options are known to refuse.
    actions = [action for action in actions if not _is_futile(action, refusals)]
    released = [
        (member, reason, reason is Reason.SHRINK or (sure and reason is Reason.ROLL and not policy.max_surge))
        for member, reason in deleted.items()
        if member.health not in GONE
    ]
    stale = outdated(policy, staying)
    rolls = policy.may_disrupt and (policy.max_surge or policy.size > policy.min_ready)
    first = policy.options[0].offerings if policy.options else ()
    crowded = len({member.slot for member in staying}) > policy.size
    for member in staying:
        if rolls and (policy.max_surge or policy.max_unavailable) and member in stale:
            released.append((member, Reason.ROLL, False))
        elif policy.move_back_after is not None and member.offering not in first:
            released.append((member, Reason.MOVE_BACK, False))
    if crowded and policy.may_disrupt:  # Some are in a silent zone, which may answer by then.
        named = {member for member, *_ in released}
        rest = (member for member in reversed(staying) if member not in named)
        released += [(m, Reason.SHRINK, False) for m in itertools.islice(rest, len(staying) - policy.size)]
    return Forecast(policy, members, actions, released)


def _fills(action: Action) -> bool:
    return isinstance(action, Create) and action.reason is Reason.FILL


def _is_futile(action: Action, refusals: list[Cooldown]) -> bool:
    if not (isinstance(action, Create) and action.reason is Reason.MOVE_BACK):
        return False
    return all(any(block.covers(each) for block in refusals) for each in (action.offering, *action.fallbacks))


def _member_arguments(fleet: FleetFields) -> dict[str, object]:
    own = (*fields_of(MemberFields), "by_zone", "api")
    return {name: value for name, value in dump(fleet).items() if name in own}


def _after_edit(
    current: FleetFields, members: list[Member], wanted: FleetFields
) -> tuple[list[Member], bool]:
    """The members with what the edit leaves them lacking, and whether that is sure."""
    if has_unknown(_member_arguments(wanted)):
        return [replace(member, current=False, patched=False) for member in members], False
    if _member_arguments(current) == _member_arguments(wanted):
        return members, True
    before, after = member_specs(current), member_specs(wanted)
    lacking = {each: _lacks(before[each], after[each]) for each in before.keys() & after.keys()}
    edited = []
    for member in members:
        rolls, patches = lacking.get(member.offering, (False, False))
        edited.append(
            replace(member, current=member.current and not rolls, patched=member.patched and not patches)
        )
    # An edit may undo the one that left a member outdated.
    return edited, all(member.current for member in members)


def _lacks(before: MemberSpec, after: MemberSpec) -> tuple[bool, bool]:
    if type(before.main) is not type(after.main) or before.shape() != after.shape():
        return True, True
    rolled, patched = after.edits(before.machine, before.managed_fields() | after.managed_fields())
    return bool(rolled), bool(patched)


def release_losses(members: Sequence[Member], certain: bool, cause: str = "The change") -> Iterator[Loss]:
    running = [member for member in members if member.health in RUNNING]
    unsure = [member for member in members if member.health not in (*RUNNING, *GONE)]
    for group, sure in ((running, certain), (unsure, False)):
        if group:
            hosts, chips = [m.hosts or 0 for m in group], [m.chips or 0 for m in group]
            yield Loss(Lost.VM, "", sum(hosts) if all(hosts) else None, sure, cause=cause)
            yield Loss(Lost.CHIPS, "", sum(chips) if all(chips) else None, sure, cause=cause)
    if queued := sum(member.health is Health.QUEUED for member in members):
        yield Loss(Lost.QUEUE_PLACE, "", queued, certain, cause=cause)


class FleetLosses(Losses[FleetFields, FleetStatus]):
    def _forecast(self, wanted: FleetFields) -> Forecast:
        return forecast(self.current, self.status, wanted, time.time())

    def of_delete(self) -> Iterator[Loss]:
        return release_losses(members_of(self.status), certain=True)

    def has_work(self, wanted: FleetFields) -> bool:
        with contextlib.suppress(NotKnownError):
            ahead = self._forecast(wanted)
            unsettled = any(member.health in (Health.PROVISIONING, *GONE) for member in ahead.members)
            return bool(ahead.actions) or unsettled or self.status.ready < ahead.policy.min_ready
        return True

    def of_update(self, wanted: FleetFields, changes: list[Difference]) -> Iterator[Loss]:
        try:
            released = self._forecast(wanted).released
        except NotKnownError:
            yield from possible(self.of_delete())
            return
        for reason, certain in dict.fromkeys((reason, certain) for _, reason, certain in released):
            members = [member for member, *why in released if why == [reason, certain]]
            for loss in release_losses(members, certain, _CAUSES[reason]):
                yield replace(loss, routine=reason not in (Reason.SHRINK, Reason.ROLL))
        yield from dict.fromkeys(self._patch_losses(wanted))

    def _patch_losses(self, wanted: FleetFields) -> Iterator[Loss]:
        held = {member.offering for member in members_of(self.status) if member.health not in GONE}
        for offering, before in member_specs(self.current).items():
            if offering in held and before.template is None:
                nodes = NodeLosses(before.machine, self.status)
                try:
                    if (after := member_specs(wanted).get(offering)) and after.template is None:
                        rolled, patched = after.edits(before.machine, before.managed_fields())
                        losses = nodes.of_update(after.machine, patched)
                        yield from possible(losses) if rolled else losses
                except NotKnownError:
                    bare = before.machine.replace(
                        tags=[], data_disks=[], network_config=type(before.machine.network_config)()
                    )
                    yield from possible(nodes.of_update(bare, before.edits(bare, ())[1]))

    def update_notes(self, wanted: FleetFields, changes: list[Difference]) -> Iterator[str]:
        with contextlib.suppress(NotKnownError):
            ahead = self._forecast(wanted)
            yield describe_plan(ahead.policy, ahead.members, ahead.actions)

    def create_notes(self) -> Iterator[str]:
        with contextlib.suppress(NotKnownError):
            ahead = forecast(self.current, FleetStatus(), self.current, time.time())
            yield describe_plan(ahead.policy, [], ahead.actions)
