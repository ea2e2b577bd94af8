"""Asks Google for a project's Cloud TPU service agent, which the first such call creates."""

from ...core.reconcile.lifecycle import Action
from ..shared.api import Tpu
from .spec import TpuServiceIdentitySpec, TpuServiceIdentityStatus


class TpuServiceIdentityLifecycle(Action[TpuServiceIdentitySpec, TpuServiceIdentityStatus]):
    def run(
        self, spec: TpuServiceIdentitySpec, previous: TpuServiceIdentityStatus | None
    ) -> TpuServiceIdentityStatus:
        parent = f"projects/{spec.project}/locations/{spec.zone}"
        email = Tpu(self.cloud).invoke("generate_service_identity", parent=parent).identity.email
        return TpuServiceIdentityStatus(email=email, member=f"serviceAccount:{email}")

    def resource_id(self, spec: TpuServiceIdentitySpec, owner: str) -> str:
        return f"projects/{spec.project}/services/tpu.googleapis.com"
