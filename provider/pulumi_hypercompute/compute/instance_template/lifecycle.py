"""Creates, reads and deletes instance templates."""

from ...core.gcp.api_errors import Json
from ...core.gcp.operations import Operation
from ...core.reconcile.lifecycle import Observed, Phase, Read
from ...core.schema.owner_tags import OwnerTag
from ...core.schema.references import last
from ..shared.lifecycle import ImmutableLifecycle, observation
from ..shared.spec import ComputeStatus
from .convert import template_body, template_spec
from .spec import STARTUP_SCRIPT, InstanceTemplateSpec


class InstanceTemplateLifecycle(ImmutableLifecycle[InstanceTemplateSpec, ComputeStatus]):
    collection = InstanceTemplateSpec.collection
    command = "instance-templates"

    def interpret(
        self, resource_id: str, body: Json, spec: InstanceTemplateSpec | None, read: Read
    ) -> Observed[InstanceTemplateSpec, ComputeStatus]:
        live = template_spec(resource_id, body)
        if spec and spec.metadata_startup_script is not None:
            # Pulumi keeps the script secret only under the name that the program gave it.
            live.metadata_startup_script = live.metadata.pop(STARTUP_SCRIPT, None)
        if spec and spec.resource_policies and live.resource_policies == last(spec.resource_policies):
            live.resource_policies = spec.resource_policies
        return observation(body, live, Phase.READY, "created", ComputeStatus(), ready_without_operation=False)

    def create(self, spec: InstanceTemplateSpec, owner_tag: OwnerTag) -> Operation:
        return self.compute.insert(spec.resource_id(), template_body(spec, owner_tag))

    def size(self, spec: InstanceTemplateSpec) -> str:
        return spec.machine_type
