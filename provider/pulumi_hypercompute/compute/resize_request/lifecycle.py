"""The verbs of a resize request."""

from __future__ import annotations

from collections.abc import Iterator

from ...catalog import machines
from ...core.gcp.api_errors import Json, from_compute
from ...core.gcp.connection import Cloud
from ...core.gcp.operations import Operation
from ...core.gcp.reading import dig, unless_missing
from ...core.reconcile.gcloud import gcloud
from ...core.reconcile.lifecycle import Observed, Phase
from ...core.schema.owner_tags import OwnerTag
from ...core.schema.references import last
from ...core.schema.values import counted
from ...errors import RefusedError
from ..instance_group.convert import group_spec, is_bulk, template_of
from ..instance_group.health import errors_in
from ..instance_group.members import Members
from ..shared.convert import from_json, identity, tagged_body
from ..shared.lifecycle import ImmutableLifecycle, observation
from .spec import ResizeRequestSpec, ResizeRequestStatus

_BOOTING = ("PROVISIONING", "STAGING")
_PHASES = {"SUCCEEDED": Phase.READY, "FAILED": Phase.DEAD, "CANCELLED": Phase.DEAD}

Found = Observed[ResizeRequestSpec]


class ResizeRequestLifecycle(ImmutableLifecycle[ResizeRequestSpec]):
    collection = ResizeRequestSpec.collection
    command = "instance-groups managed resize-requests"
    billing = "Google goes on trying to fill it, and its VMs may start billing at any time."

    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud)
        self.members = Members(self.compute)
        self._deleting = False

    def interpret(self, resource_id: str, body: Json, spec: ResizeRequestSpec | None) -> Found:
        group, names = resource_id.rsplit("/", 2)[0], [each["name"] for each in body.get("instances", [])]
        live = from_json(
            ResizeRequestSpec,
            body | ({"resizeBy": None} if names else {}),
            **identity(ResizeRequestSpec, resource_id, body),
            instance_group_manager=group,
            instance_names=names,
        )
        state, queued = body.get("state", "CREATING"), spec is not None and spec.wait_until == "queued"
        errors = errors_in(body.get("status")) or errors_in(dig(body, "status", "lastAttempt"))
        why = from_compute(errors).message if errors and state != "SUCCEEDED" else None
        managed = self.members.listed(group) if state == "SUCCEEDED" and not self._deleting else []
        phase = Phase.READY if queued and state == "ACCEPTED" else _PHASES.get(state, Phase.PENDING)
        detail = f"{state} ({why})" if why else state
        if not queued and any(vm.get("instanceStatus") in _BOOTING for vm in managed):
            phase, detail = Phase.PENDING, "SUCCEEDED; its VMs are starting"
        status = ResizeRequestStatus(**self.members.outputs(managed), state=state, last_error=why)
        return observation(body, live, phase, detail, status)

    def create(self, spec: ResizeRequestSpec, owner_tag: OwnerTag) -> Operation:
        self._check_group(spec.group_id())
        names = {"instances": [{"name": name} for name in spec.instance_names]} if spec.instance_names else {}
        return self.compute.insert(spec.resource_id(), tagged_body(spec, owner_tag) | names)

    def _check_group(self, name: str) -> None:
        if (body := self.compute.get(name)) is None:
            raise RefusedError(f"Its group, {name}, does not exist.", "Check instance_group_manager.")
        group = group_spec(name, body)
        template = self.members.dependencies(template_of(group), None).template
        if template and (machines.is_tpu(template.machine_type) or machines.is_a4x(template.machine_type)):
            raise RefusedError(
                f"Google takes no resize requests for {template.machine_type}.",
                'Size the group instead. For flex-start TPUs, give the slice capacity="flex-start".',
            )
        if group.instance_lifecycle_policy.default_action_on_failure != "DO_NOTHING":
            raise RefusedError(
                "Google takes no resize requests for a group that repairs its VMs.",
                'Give the template capacity="flex-start", or the group '
                'instance_lifecycle_policy={"default_action_on_failure": "DO_NOTHING"}.',
            )
        if template and template.capacity not in ("flex-start", "reserved"):
            self.call.warn(
                f"The group's template is {template.capacity}, so these VMs will not be FLEX_START, nor "
                'billed as such. For that, give the template capacity="flex-start".'
            )

    def delete(self, observed: Found, spec: ResizeRequestSpec) -> Operation | None:
        state, first, self._deleting = observed.raw.get("state"), not self._deleting, True
        if state == "SUCCEEDED" and first:
            self.call.info("Its VMs stay in the group until their run ends, or the group shrinks or goes.")
        if state == "ACCEPTED":
            return self.compute.cancel(observed.spec.resource_id())
        return None if state == "CREATING" else super().delete(observed, spec)

    def list_all(self, project: str) -> Iterator[tuple[str, Found]]:
        for group, body in self.compute.everywhere(project, "instanceGroupManagers"):
            if not is_bulk(body):
                yield from self._requests_of(f"{group}/{self.collection}")

    def _requests_of(self, collection: str) -> Iterator[tuple[str, Found]]:
        for body in unless_missing(lambda: self.compute.list_all(collection)) or []:
            resource_id = f"{collection}/{body['name']}"
            yield resource_id, self.interpret(resource_id, body, None)

    def size(self, observed: Found) -> str:
        return f"{counted(observed.spec.count(), 'VM')}, {observed.raw.get('state')}"

    def removal_command(self, resource_id: str, observed: Found) -> list[str]:
        verb = "cancel" if observed.raw.get("state") == "ACCEPTED" else "delete"
        target = [last(observed.spec.instance_group_manager), f"--resize-requests={last(resource_id)}"]
        return gcloud(f"compute {self.command} {verb}", *target, at=resource_id)
