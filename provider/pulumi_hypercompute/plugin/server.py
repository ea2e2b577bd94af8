"""The plugin's process, which the Pulumi CLI starts and stops."""

import contextlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import grpc

from ..engine.runtime import Runtime
from ..host.rpc import THREADS, channel, protocol
from .servicer import Servicer

_MAX_MESSAGE = 400 * 2**20
"""The CLI's own limit."""


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print(version("pulumi-hypercompute"))
        return
    try:
        engine = protocol().EngineStub(channel(sys.argv[-1]))
    except LookupError:
        sys.exit("This is a Pulumi plugin, which the Pulumi CLI starts. See `hypercompute plugin --help`.")
    runtime, parent = Runtime(os.environ), os.getppid()
    server = grpc.server(
        ThreadPoolExecutor(THREADS), options=[("grpc.max_receive_message_length", _MAX_MESSAGE)]
    )
    protocol().add_ResourceProviderServicer_to_server(Servicer(runtime, engine, sys.argv[-1]), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)  # The CLI reads the first line.
    with contextlib.suppress(KeyboardInterrupt):  # That is how a recent CLI ends a plugin.
        while os.getppid() == parent:  # A CLI that is killed cannot.
            time.sleep(1)
    runtime.interrupted.set()
    server.stop(0)
