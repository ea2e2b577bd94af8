"""Compares two clients' requests by what they mean. It shares no code with the provider."""

import re

from google.cloud import tpu_v2

from tests.support.discovery import find_method

MARK, REQUEST_ID = "mark", "?requestId"
MARK_LABEL = re.compile(r"(^|\.)labels\.(pulumi-)?hypercompute-")
MARK_LINE = re.compile(r"\n?pulumi-hypercompute owner=\S+ nonce=\S+$")
WRAPPERS = re.compile(r"^(properties|orchestrator\.slurm|tpu\.nodeSpec\[\](\.node)?)\.")
ENUMS = {"acceleratorConfig.type": tpu_v2.AcceleratorConfig.Type, "mode": tpu_v2.AttachedDisk.DiskMode}
UNORDERED = ("tags", "tags.items", "scope", "scopes")
# Elsewhere, false and empty mean the same as unset.
PRESENCE_COUNTS = ("automaticRestart", "spot", "targetSize")
# What Google takes an unset field to mean.
DEFAULTS = {
    "disks[].mode": "READ_WRITE",
    "disks[].type": "PERSISTENT",
    "staticNodeCount": "0",
    "scheduling.provisioningModel": "STANDARD",
    "scheduling.automaticRestart": True,
}
# The path of the call says these, and Google ignores them in a body.
SAID_BY_THE_PATH = ("zone", "region")


def general(path):
    return re.sub(r"\[\d+\]", "[]", path)


def ends(path, *endings):
    return f".{general(path)}".endswith(tuple(f".{ending}" for ending in endings))


def camel(text):
    return re.sub("_(.)", lambda found: found[1].upper(), text)


def leaves(value, path=""):
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list) and value and not ends(path, *UNORDERED):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{index}]")
    else:
        yield path, sorted(value) if isinstance(value, list) else value


def spelt(path, value):
    """One spelling for numbers, enums and references."""
    if type(value) is int:
        return next((enum(value).name for end, enum in ENUMS.items() if ends(path, end)), str(value))
    if not isinstance(value, str):
        return value
    return re.sub(
        r"^(https?://[^/]+/compute/v1/)?(projects/demo/)?((global|regions/[^/]+)/(sub)?networks/)?", "", value
    )


def meaning(exchange):
    """A request as a flat map. With a mask, only the masked fields count."""
    found = {"call": find_method(exchange.method, exchange.path)[1]["id"], "path": exchange.path}
    query = {name: text for name, text in exchange.query.items() if name not in ("alt", "$alt")}
    mask = [camel(path) for path in query.pop("updateMask", "").split(",") if path]
    found |= {f"?{name}": text.lower() for name, text in query.items() if text.lower() != "false"}
    found["?updateMask"] = sorted(mask)
    for path, value in leaves(exchange.body or {}):
        if mask and not any(re.match(rf"{re.escape(masked)}($|[.\[])", path) for masked in mask):
            continue
        if MARK_LABEL.search(path) or (path == "description" and MARK_LINE.search(value)):
            found[MARK] = True
            value = MARK_LINE.sub("", value) if path == "description" else None
        if ends(path, "accessConfigs[]") and value == {}:
            path, value = f"{path}.type", "ONE_TO_ONE_NAT"
        if any(ends(path, end) and value == usual for end, usual in DEFAULTS.items()):
            continue
        counts = ends(path, *PRESENCE_COUNTS) and not ends(path, "schedulingConfig.spot")
        if (value or counts) and path not in SAID_BY_THE_PATH:
            found[path] = spelt(path, value)
    return found


def differences(theirs, ours):
    """Where two requests differ: {field: (their value, our value)}."""
    left, right = meaning(theirs), meaning(ours)
    if left["?updateMask"] != right["?updateMask"]:
        # A wider mask sends back fields as they were read. The tests compare the objects that result.
        left = {path: value for path, value in left.items() if path in right}
    return {
        WRAPPERS.sub("", general(path)): (left.get(path), right.get(path))
        for path in sorted(left.keys() | right.keys())
        if left.get(path) != right.get(path)
    }
