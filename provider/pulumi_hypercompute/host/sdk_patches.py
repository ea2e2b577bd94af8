"""Lifts the limits of Pulumi's stock dynamic host, from inside its process.

This is the host's one module that leans on private names: the SDK's, grpcio's and `concurrent.futures`'.
Each part falls back by itself to the stock behaviour, and nothing that keeps a resource safe is here.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

import grpc
import pulumi.dynamic
from google.protobuf import any_pb2
from google.rpc import status_pb2  # type: ignore[import-untyped]
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc, provider_pb2

_THREADS = 1024


def _locals_with(frame: FrameType | None, *names: str) -> Any:
    while frame and not all(name in frame.f_locals for name in names):
        frame = frame.f_back
    if frame is None:
        raise LookupError(f"no caller has {' and '.join(names)}")
    return frame.f_locals


def _host_server() -> Any:
    return _locals_with(sys._current_frames()[threading.main_thread().ident or 0], "server")["server"]


def widen(server: Any) -> None:
    """Lets as many calls run at once as the engine sends."""
    old = server._state.thread_pool
    backlog = old._work_queue.qsize()
    # New calls get a new pool, because the old one miscounts its idle threads on Python 3.11.
    server._state.thread_pool = ThreadPoolExecutor(_THREADS)
    old._max_workers = _THREADS
    for _ in range(backlog + 4):  # A call that is already queued gets a thread only on a submit.
        old.submit(int)


def hear_cancel(server: Any, interrupted: threading.Event) -> None:
    """Sets `interrupted` on Ctrl-C, which the stock host ignores."""

    def cancel(_request: bytes, _context: Any) -> bytes:
        interrupted.set()
        return b""

    handlers: Any = {"Cancel": grpc.unary_unary_rpc_method_handler(cancel)}
    server._state.generic_handlers.insert(
        0, grpc.method_handlers_generic_handler("pulumirpc.ResourceProvider", handlers)
    )


@dataclass(frozen=True)
class Request:
    """The engine's request that the current thread is serving."""

    urn: str
    timeout: float
    context: Any

    def abandoned(self) -> bool:
        """Whether the engine has gone, as after a kill."""
        return not self.context.is_active()

    def fail_with(
        self, message: str, resource_id: str | None = None, outputs: dict[str, Any] | None = None
    ) -> None:
        """Makes the engine show `message` for the exception that follows, and save `outputs` if given."""
        status = status_pb2.Status(code=grpc.StatusCode.UNKNOWN.value[0], message=message)
        if resource_id is not None:
            partial = provider_pb2.ErrorResourceInitFailed(id=resource_id, reasons=[message])
            partial.properties.update(outputs or {})
            detail = any_pb2.Any()
            detail.Pack(partial)
            status.details.append(detail)
        self.context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])


class Upgrade:
    def __init__(self, interrupted: threading.Event, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._lost: set[str] = set()
        self._engine: Any = None
        self._attempt("messages on each resource's row", self._find_engine)
        self._attempt("more than four waits at once", lambda: widen(_host_server()))
        self._attempt("a prompt Ctrl-C", lambda: hear_cancel(_host_server(), interrupted))

    def _attempt(self, what: str, part: Callable[[], Any]) -> Any:
        if what in self._lost:
            return None
        try:
            return part()
        except Exception as error:
            if what not in self._lost:
                self._lost.add(what)
                self._warn(
                    f"This Pulumi SDK or grpcio does not allow {what} ({error!r}). The run is still safe."
                )
            return None

    def _find_engine(self) -> None:
        host, _, port = sys.argv[-1].rpartition(":")
        if not (host and port.isdigit()):
            raise LookupError("the engine's address is not the last argument")
        channel = grpc.insecure_channel(sys.argv[-1], options=[("grpc.enable_http_proxy", 0)])
        self._engine = engine_pb2_grpc.EngineStub(channel)

    def request(self) -> Request | None:
        def find() -> Request:
            call = _locals_with(sys._getframe(), "request", "context")
            return Request(call["request"].urn, getattr(call["request"], "timeout", 0), call["context"])

        found: Request | None = self._attempt("partial state and one-line errors", find)
        return found

    def log(self, urn: str, message: str, *, warning: bool = False, status: bool = False) -> bool:
        """Puts a message on a resource's row. False if that could not be done."""
        if self._engine is None:
            return False
        severity = engine_pb2.WARNING if warning else engine_pb2.INFO
        try:
            self._engine.Log(
                engine_pb2.LogRequest(severity=severity, urn=urn, message=message, ephemeral=status),
                timeout=5,
            )
        except grpc.RpcError:
            return False
        return True


def self_test() -> list[str]:
    """What the installed SDK and grpcio would not allow, tried on a server that is never started."""
    problems = []
    server = grpc.server(ThreadPoolExecutor(4))
    parts: dict[str, Callable[[], None]] = {
        "more than four waits at once": lambda: widen(server),
        "a prompt Ctrl-C": lambda: hear_cancel(server, threading.Event()),
    }
    for what, part in parts.items():
        try:
            part()
        except Exception as error:
            problems.append(f"{what} ({error!r})")
    # Importing the host would start it, so its source is read.
    source = Path(pulumi.dynamic.__file__).with_name("__main__.py").read_text("utf-8")
    needed = ("server = grpc.server(", "def Create(self, request, context)")
    return problems + [
        f"the SDK's dynamic host no longer has `{text}`" for text in needed if text not in source
    ]
