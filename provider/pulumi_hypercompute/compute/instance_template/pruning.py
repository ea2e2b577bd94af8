"""Deletes the superseded templates of an abandoned slice, once no group or VM uses them."""

from datetime import datetime

from ...core.gcp.api_errors import ApiError, Cause, Json
from ...core.gcp.call import Pending
from ...core.gcp.operations import Operation
from ...core.schema.mapper import dig
from ...core.schema.owner_tags import split_description
from ...core.schema.references import Location, last
from ..shared.api import Compute


def prune(compute: Compute, template: str, owner: str) -> bool:
    """Deletes the owner's unused templates, up to this one in age. Returns whether this one is gone.

    An older one was left by an earlier edit for the VMs that it had made. Whatever fails leaves it again.
    """
    collection, gone = template.rpartition("/")[0], set()
    try:
        ours = {f"{collection}/{each['name']}": each for each in compute.list_all(collection)}
        ours = {name: each for name, each in ours.items() if _owner(each) == owner}
        if template not in ours:
            return compute.get(template) is None
        used = _used(compute, Location.of(template).project or "")
        for name, body in ours.items():
            if _created(body) <= _created(ours[template]) and not used & {body["name"], str(body["id"])}:
                _finish(compute, compute.delete(name))
                gone.add(name)
    except ApiError as error:
        if error.cause is not Cause.IN_USE:
            compute.cloud.call.warn(f"Unused templates could not be removed: {error.api_message}")
    return template in gone


def _used(compute: Compute, project: str) -> set[str]:
    """The names or numbers of the templates that the project's groups have, or made a VM from."""
    references = []
    for group, body in compute.everywhere(project, "instanceGroupManagers"):
        references += [
            body.get("instanceTemplate"),
            *(v.get("instanceTemplate") for v in body.get("versions", [])),
        ]
        if not dig(body, "status", "versionTarget", "isReached"):
            references += [dig(vm, "version", "instanceTemplate") for vm in compute.managed_instances(group)]
    return {last(reference) for reference in references if reference}


def _finish(compute: Compute, operation: Operation) -> None:
    def poll() -> Pending | None:
        operation.poll()
        if error := operation.error:
            raise error
        return None if operation.done else Pending("deleting an unused template")

    compute.cloud.call.wait(poll)


def _owner(body: Json) -> str | None:
    tag = split_description(body.get("description", ""))[1]
    return tag.owner if tag else None


def _created(body: Json) -> datetime:
    return datetime.fromisoformat(body["creationTimestamp"])
