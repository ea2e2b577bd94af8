"""Creates, reads and deletes instance templates."""

from ...catalog import machines
from ...core.gcp.api_errors import ApiError, Cause, Json
from ...core.gcp.operations import Operation
from ...core.reconcile.lifecycle import Observed, Phase, Read
from ...core.schema.owner_tags import OwnerTag
from ...errors import RefusedError
from ..shared.lifecycle import ImmutableLifecycle, observation
from ..shared.spec import ComputeStatus
from . import images
from .convert import in_program_terms, template_body, template_spec
from .pruning import prune
from .spec import InstanceTemplateSpec


class InstanceTemplateLifecycle(ImmutableLifecycle[InstanceTemplateSpec, ComputeStatus]):
    collection = InstanceTemplateSpec.collection
    command = "instance-templates"

    def interpret(
        self, resource_id: str, body: Json, spec: InstanceTemplateSpec | None, read: Read
    ) -> Observed[InstanceTemplateSpec, ComputeStatus]:
        live = template_spec(resource_id, body)
        live = in_program_terms(live, spec) if spec else live
        return observation(body, live, Phase.READY, "created", ComputeStatus(), ready_without_operation=False)

    def create(self, spec: InstanceTemplateSpec, owner_tag: OwnerTag) -> Operation:
        return self.compute.insert(spec.resource_id(), template_body(self._with_images(spec), owner_tag))

    def _with_images(self, spec: InstanceTemplateSpec) -> InstanceTemplateSpec:
        """`spec` with its images resolved, and a default boot disk that its image fits on."""
        spec = spec.replace(disks=[disk.replace() for disk in spec.disks])
        for disk in spec.disks:
            sized = disk.boot and spec.boot_disk_size_gb
            if disk.source_image in (None, machines.family(spec.machine_type).image):
                continue
            if disk.source_image and (sized or images.candidates(disk.source_image)[1:]):
                disk.source_image, found = self._find_image(disk.source_image, spec.project or "")
                if sized:
                    spec.boot_disk_size_gb = max(sized, int(found.get("diskSizeGb", 0)))
        return spec

    def _find_image(self, reference: str, project: str) -> tuple[str, Json]:
        """The path that a reference means, and the image if it can be read."""
        paths, denied = images.candidates(reference), False
        for path in paths:
            try:
                if found := self.compute.get(images.in_project(path, project)):
                    return path, found
            except ApiError as error:
                if error.cause is not Cause.PERMISSION:
                    raise
                denied = True
        if paths[1:] and not denied:
            raise RefusedError(
                f'Google has no image or image family for source_image "{reference}".',
                f"Check its spelling, or give its path. These were tried: {', '.join(paths)}.",
            )
        if paths[1:]:
            self.call.warn(
                f'source_image "{reference}" is sent as {images.likeliest(reference)}, as you may not look '
                "it up. Give its path to be sure, or get the role compute.imageUser on its project."
            )
        return images.likeliest(reference), {}

    def prune(self, resource_id: str, owner: str) -> bool:
        return prune(self.compute, resource_id, owner)

    def size(self, spec: InstanceTemplateSpec) -> str:
        return spec.machine_type
