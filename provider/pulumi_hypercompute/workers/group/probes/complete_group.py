"""Calls CompleteGroup to check that every worker reaches its collective leader."""

import secrets
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace

from google.protobuf.message import DecodeError
from grpc import StatusCode

from ....core.schema.values import counted
from ...shared.address import Address
from ..results import Device, DevicesByHost, Problem
from . import messages, rpc
from .get_status import describe_failure, read_device

_REPEATED_NAMES = (
    "CompleteGroup cannot work where hosts share a task name, as on TPU pod runtimes, and was not called. "
    "Leave complete_group off."
)
_NO_LEADER = (
    "Every worker must name the same running task as experimental.collective_group_leader in its "
    "ConfigProto, and reach it. If the job has no leader, leave complete_group off."
)


def fresh_key() -> int:
    """Picks a group key far above TensorFlow's own, which count from 1.

    A group cannot be deleted, and breaks a job that uses the same key.
    """
    return 2**30 + secrets.randbelow(2**30)


def complete_group(
    devices: DevicesByHost, timeout: float, interrupt: Callable[[], None] = lambda: None
) -> list[Problem]:
    """Joins each device to a new group through its own host. Returns no problems if the group formed."""
    if repeated := _repeated_names(devices):
        return repeated
    joins = [(host, device) for host, on_host in devices.items() for device in on_host]
    members = {device.name: device for _, device in joins}
    expected = f"a group of {counted(len(members), 'device')}"
    key = fresh_key()
    requests = [(Address.parse(host), _request(key, len(members), device)) for host, device in joins]
    problems: dict[str, Problem] = {}
    # Each answer lists the whole group, so reading all of a large one would take quadratic time.
    last_good = None
    with closing(rpc.call_all(messages.COMPLETE_GROUP, requests, timeout, interrupt)) as outcomes:
        for position, outcome in outcomes:
            host = joins[position][0]
            if isinstance(outcome, bytes):
                if outcome != last_good and (found := _difference(outcome, key, members)):
                    problems[host] = Problem(host, expected, found, _NO_LEADER)
                else:
                    last_good = outcome
            elif outcome.code is StatusCode.DEADLINE_EXCEEDED:
                problems[host] = Problem(host, expected, "that CompleteGroup did not return", _NO_LEADER)
            else:
                # The other calls could only wait for this member until their deadline.
                problems[host] = describe_failure(host, expected, outcome)
                break
    # Another attempt would leave one more group on the leader.
    return [replace(problems[host], permanent=True) for host in devices if host in problems]


def _request(key: int, size: int, device: Device) -> bytes:
    # TensorFlow 2.4 and later need the attributes. Earlier releases crash without the name.
    request = messages.CompleteGroupRequest(
        group_key=key,
        group_size=size,
        device_type=device.device_type,
        device_name=[device.name],
        device_attributes=device.wire,
    )
    return bytes(request.SerializeToString())


def _repeated_names(devices: DevicesByHost) -> list[Problem]:
    uses = Counter(device.name for on_host in devices.values() for device in on_host)
    return [
        Problem(
            host, "device names of its own", f"{name} on {uses[name]} hosts", _REPEATED_NAMES, permanent=True
        )
        for host, on_host in devices.items()
        if (name := next((device.name for device in on_host if uses[device.name] > 1), None))
    ]


def _difference(answer: bytes, key: int, members: Mapping[str, Device]) -> str | None:
    """Describes how the group in a response differs from the requested one, if it does."""
    try:
        response = messages.CompleteGroupResponse.FromString(answer)
        returned = [read_device(wire) for wire in response.device_attributes]
    except DecodeError:
        return "a garbled answer to CompleteGroup"
    names = [device.name for device in returned] or list(response.device_name)
    if response.group_key != key:
        return "an answer about another group"
    if missing := sorted(members.keys() - names):
        return f"a group without {missing[0]}" + (f" and {len(missing) - 1} more" if missing[1:] else "")
    if len(names) != len(members) or response.group_size != len(members):
        return f"a group of size {response.group_size} with {counted(len(names), 'member')}"
    for device in returned:
        if device.incarnation != members[device.name].incarnation:
            return f"another incarnation of {device.name}"
    return None
