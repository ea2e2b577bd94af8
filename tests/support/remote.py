"""Checks of remote commands that hold for a stand-in and for a real sshd."""

import os
import shlex
import signal
import time
from types import SimpleNamespace

import pytest
from hypothesis import strategies as st

from pulumi_hypercompute.cli import main
from pulumi_hypercompute.cli.stack import DeployedStack
from tests.cli import kit

_AWKWARD = st.sampled_from([*"'\"\\$`!*?~#%&;|<>(){}= \t\n\r\x01\x7f-", "$(id)", "${HOME}", "\\n", "\udce9"])
WORDS = st.lists(_AWKWARD | st.characters(codec="utf-8", min_codepoint=1), max_size=8).map("".join)


def echoing(arguments):
    """A command that prints `$VALUE` and its arguments, in hexadecimal."""
    return ["sh", "-c", r'printf "%s\0" "$VALUE" "$@" | od -An -v -tx1', "sh", *arguments]


def arrived(lines):
    return [os.fsdecode(word) for word in bytes.fromhex("".join(lines)).split(b"\0")[:-1]]


def interrupt_after(count, pids):
    """Collects the process ids that workers print, and presses Ctrl-C once it has `count` of them."""

    def show(session, stream, line):
        if stream == "stdout":
            pids.append(int(line))
            if len(pids) == count:
                os.kill(os.getpid(), signal.SIGINT)

    return show


def has_ended(pid, patience=30):
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            with open(f"/proc/{pid}/stat") as stat:
                if stat.read().rpartition(") ")[2].startswith("Z"):
                    return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.02)
    return False


def command_of(engine, monkeypatch, capsys):
    """`hypercompute run`, in this process, on the engine's state. The status of an error is its text."""
    monkeypatch.setattr(DeployedStack, "read", lambda _: kit.deployed(engine))

    def run(line, *command, allow_emulated=True):
        with pytest.raises(SystemExit) as ended:
            main(["run", *["--allow-emulated"] * allow_emulated, *shlex.split(line), *command])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, out=out, err=err)

    return run
