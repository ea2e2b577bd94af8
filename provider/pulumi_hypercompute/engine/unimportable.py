"""The types that cannot be imported."""

from ..errors import RefusedError

INSTEAD_OF_IMPORT = {
    "Fleet": "A fleet makes its own members. Import each machine as a TpuNode, TpuQueuedResource or "
    "InstanceGroup, or declare a new fleet beside them.",
    "AcceleratorSlice": "Import its parts as an InstanceGroup, an InstanceTemplate and a WorkloadPolicy.",
    "ComputeResource": "Import its Cluster, or declare it with name= and adopt=True.",
    "TpuServiceIdentity": "Declare it: creating one that exists changes nothing.",
    "WorkerGroup": "Declare it: it is a check, and owns nothing in Google Cloud.",
}
"""What to do instead, for each of them."""


def refuse_import(kind: str) -> None:
    if kind in INSTEAD_OF_IMPORT:
        raise RefusedError(f"The type {kind} cannot be imported.", INSTEAD_OF_IMPORT[kind])
