"""What reads of a group's VM answer."""

from .. import errors
from ..calls import Call, route
from ..errors import Json
from ..messages import dig, guest_entries
from ..references import link
from ..store import KINDS, Kind, Record, Store
from . import hosts
from .reads import identity


@route("compute", "zone", "GET instances/*/getGuestAttributes")
def get_guest_attributes(call: Call) -> Json:
    vm = call.find()
    values, key = vm.meta["guest"].get("0", {}), call.query.get("variableKey")
    shown = {"kind": "compute#guestAttributes", "selfLink": link(f"{vm.name}/guestAttributes/{key or ''}")}
    if key in values:
        return shown | {"variableKey": key, "variableValue": values[key]}
    path = call.query.get("queryPath", "")
    if key or not (items := guest_entries(values, path)):
        raise errors.ApiError(404, f"The resource '{key or path}' of type 'Guest Attribute' was not found.")
    return shown | {"queryPath": path, "queryValue": {"items": items}}


def _show(store: Store, vm: Record) -> Json:
    provenance = [
        {"key": "instance-template", "value": vm.meta["template"].removeprefix(link(""))},
        {"key": "created-by", "value": store.by_id[vm.meta["group"]].name},
    ]
    metadata = vm.body.get("metadata", {}) | {"items": [*dig(vm.body, "metadata.items", []), *provenance]}
    shown = vm.body | identity(vm, "instance") | hosts.resource_status(store, vm)
    return shown | {"status": vm.meta["status"], "metadata": metadata}


KINDS["instance"] = Kind("compute", show=_show, on_delete=hosts.on_delete)
