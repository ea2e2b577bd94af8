"""A VM's serial output: a few lines for each boot, and whatever was written to it."""

import re
from datetime import UTC, datetime

from .. import errors
from ..calls import Call, route
from ..clock import instant_of
from ..errors import Json
from ..messages import dig
from ..references import link
from ..store import Record

_KEPT = 2**20
_SCRIPTS = ("startup-script", "startup-script-url")


def boot_lines(vm: Record) -> str:
    """What the latest boot printed. No script is run, so each is taken to print nothing and succeed."""
    if "lastStartTimestamp" not in vm.body:
        return ""
    booted = datetime.fromtimestamp(instant_of(vm.body["lastStartTimestamp"]), UTC)
    stamp, runner = f"{booted:%b %d %H:%M:%S} {vm.short_name}", "google_metadata_script_runner[1042]:"
    keys = [item["key"] for item in dig(vm.body, "metadata.items", []) if item["key"] in _SCRIPTS]
    script = [line for key in keys for line in (f"Found {key} in metadata.", f"{key} exit status 0")]
    script.append("Finished running startup scripts." if keys else "No startup scripts to run.")
    lines = [
        "[    0.000000] Linux version 6.8.0-gcp (emulated)",
        f"{stamp} systemd[1]: Reached target Network is Online.",
        *(f"{stamp} {runner} {line}" for line in ("Starting startup scripts.", *script)),
        f"{stamp} systemd[1]: Reached target Multi-User System.",
    ]
    return "".join(f"{line}\r\n" for line in lines)


def _buffer(vm: Record) -> tuple[int, bytes]:
    """The position of the oldest byte that is kept, and the bytes from there on."""
    host = vm.meta.get("host", {})
    return host.get("serial_start", 0), (host["serial"] if "serial" in host else boot_lines(vm)).encode()


def write(vm: Record, text: str) -> None:
    start, data = _buffer(vm)
    data += text.encode(errors="replace")
    kept = data[-_KEPT:].decode(errors="ignore")
    vm.meta.setdefault("host", {}).update(serial=kept, serial_start=start + len(data) - len(kept.encode()))


@route("compute", "zone", "GET instances/*/serialPort")
def get_serial_port_output(call: Call) -> Json:
    vm, port, asked = call.find(), call.number("port", 1), call.query.get("start", "0")
    if not 1 <= port <= 4:
        raise errors.invalid_field("port", port, "Must be from 1 to 4.")
    if not re.fullmatch("-?[0-9]{1,18}", asked):
        raise errors.invalid_field("start", asked, "Must be a whole number.")
    if vm.meta["status"] not in ("STAGING", "RUNNING", "STOPPING"):
        raise errors.busy("compute", vm.name)
    oldest, data = _buffer(vm) if port == 1 else (0, b"")
    end = oldest + len(data)
    start = min(max(int(asked) + end * (int(asked) < 0), oldest), end)
    return {
        "kind": "compute#serialPortOutput",
        "contents": data[start - oldest :].decode(errors="replace"),
        "start": str(start),
        "next": str(end),
        "selfLink": link(f"{vm.name}/serialPortOutput"),
    }
