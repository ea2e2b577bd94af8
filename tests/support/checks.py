"""What many tests ask of a command or of the emulator's traffic."""

import pytest

from tests.support.engine import Failed

READS_BY_POST = ("/wait", "/listManagedInstances", ":getGuestAttributes")


def is_write(exchange):
    return exchange.method != "GET" and not exchange.path.endswith(READS_BY_POST)


def writes(cloud):
    """The calls so far that change something."""
    return list(filter(is_write, cloud.requests))


def failure(command, /, *args, **arguments):
    """The message that the command must fail with."""
    with pytest.raises(Failed) as raised:
        command(*args, **arguments)
    return str(raised.value)
