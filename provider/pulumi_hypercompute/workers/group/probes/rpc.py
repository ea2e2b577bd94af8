"""Makes many unary gRPC calls at once, directly to the workers."""

import contextlib
import queue
import sys
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial

import grpc

from ...shared.address import Address
from ..results import printable

# The largest valid answer lists every device of the largest slice, at about 200 bytes each.
MAX_ANSWER_MIB = 4

_OPTIONS = (
    # Workers are on a private network, which a proxy named in the environment does not reach.
    ("grpc.enable_http_proxy", 0),
    # With shared connections, one poll would inherit the reconnection backoff of another.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", MAX_ANSWER_MIB << 20),
)


@dataclass(frozen=True)
class Failure:
    """A call that brought no answer."""

    code: grpc.StatusCode
    details: str

    def __str__(self) -> str:
        return f"{self.code.name}: {printable(self.details)}"


def call_all(
    method: str, requests: Sequence[tuple[Address, bytes]], timeout: float, interrupt: Callable[[], None]
) -> Generator[tuple[int, bytes | Failure], None, None]:
    """Starts every call, then yields each one's position and outcome as it ends.

    `interrupt` is called several times a second, and may raise. That, or closing the generator,
    cancels the calls that remain.
    """
    addresses = {address for address, _ in requests}
    _allow_sockets(len(addresses))
    ended: queue.SimpleQueue[tuple[int, grpc.Future[bytes]]] = queue.SimpleQueue()

    def note(position: int, future: "grpc.Future[bytes]") -> None:
        ended.put((position, future))

    with contextlib.ExitStack() as stack:
        channels = {a: stack.enter_context(grpc.insecure_channel(a.grpc_target, _OPTIONS)) for a in addresses}
        for position, (address, request) in enumerate(requests):
            stub: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channels[address].unary_unary(method)
            stub.future(request, timeout=timeout).add_done_callback(partial(note, position))
        remaining = len(requests)
        while remaining:
            interrupt()
            try:
                position, future = ended.get(timeout=0.2)
            except queue.Empty:
                continue
            remaining -= 1
            yield position, _outcome(future)


def _outcome(future: "grpc.Future[bytes]") -> bytes | Failure:
    try:
        answer = future.result()
    except grpc.RpcError as error:
        return Failure(error.code(), error.details() or "")
    return answer or b""


def _allow_sockets(count: int) -> None:
    """Raises the soft limit on open files, whose usual 256 or 1024 is less than a large slice needs."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        needed = 2 * count + 1024
        if soft != resource.RLIM_INFINITY and soft < needed:
            limit = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
