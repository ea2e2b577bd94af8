"""The verbs of an instance template."""

from __future__ import annotations

from ..cloud.compute_bodies import template_body, template_spec
from ..cloud.failures import Json
from ..cloud.operations import Operation
from ..specs.compute_base import ComputeStatus
from ..specs.instance_template import STARTUP_SCRIPT, InstanceTemplateSpec
from ..specs.marks import Mark
from ..specs.references import last
from .base import Observed, Phase
from .compute_base import ImmutableLifecycle, observed


class InstanceTemplateLifecycle(ImmutableLifecycle[InstanceTemplateSpec]):
    collection = InstanceTemplateSpec.collection
    command = "instance-templates"
    object_tells_all = False
    billing = "It costs nothing."

    def interpret(
        self, resource_id: str, body: Json, spec: InstanceTemplateSpec | None
    ) -> Observed[InstanceTemplateSpec]:
        live = template_spec(resource_id, body)
        if spec and spec.metadata_startup_script is not None:
            # Pulumi keeps the script secret only under the name that the program gave it.
            live.metadata_startup_script = live.metadata.pop(STARTUP_SCRIPT, None)
        if spec and spec.resource_policies and live.resource_policies == last(spec.resource_policies):
            live.resource_policies = spec.resource_policies
        return observed(body, live, Phase.READY, "created", ComputeStatus())

    def create(self, spec: InstanceTemplateSpec, mark: Mark) -> Operation:
        return self.compute.insert(spec.resource_id(), template_body(spec, mark))

    def size(self, found: Observed[InstanceTemplateSpec]) -> str:
        return found.spec.machine_type
