"""Loopback stand-ins for workers. They encode by hand, and so share no mistake with the probe."""

import contextlib
import secrets
import socket
import socketserver
import struct
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import grpc


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def fields(message):
    """The varint and length-delimited fields of a message, by number."""
    stream, found = iter(message), {}

    def number(byte):
        return byte if byte < 128 else byte & 127 | number(next(stream)) << 7

    for byte in stream:
        tag, value = number(byte), number(next(stream))
        found[tag >> 3] = bytes(next(stream) for _ in range(value)) if tag & 7 == 2 else value
    return found


def device(name, kind, incarnation=None):
    incarnation = secrets.randbits(63) | 1 << 63 if incarnation is None else incarnation
    unknown_to_the_probe = field(5, field(1, 1)) + field(99, "later")
    fixed64 = bytes([6 << 3 | 1]) + struct.pack("<Q", incarnation)
    return field(1, name) + field(2, kind) + field(4, 16 << 30) + fixed64 + unknown_to_the_probe


class Leader:
    """Holds each CompleteGroup call until its group is full, as TensorFlow's leader does."""

    def __init__(self):
        self.groups = defaultdict(list)
        self.changed = threading.Condition()

    def join(self, request, context):
        with self.changed:
            members = self.groups[request[1]]
            members.append(request)
            self.changed.notify_all()
            while len(members) < request[2] and context.is_active():
                self.changed.wait(0.05)
            return list(members)


class Worker:
    """A WorkerService. Tests replace `status` or `group` to make it misbehave."""

    def __init__(self, task=0, devices=4, kind="TPU", leader=None, at="127.0.0.1:0", methods=True):
        self.task, self.count, self.kind = task, devices, kind
        self.leader = leader or Leader()
        self.calls = 0
        self.joins = []
        self.restart()
        self.server = grpc.server(ThreadPoolExecutor(16), options=[("grpc.so_reuseport", 0)])
        if methods:
            handlers = {
                "GetStatus": grpc.unary_unary_rpc_method_handler(self._get_status),
                "CompleteGroup": grpc.unary_unary_rpc_method_handler(self._complete_group),
            }
            service = grpc.method_handlers_generic_handler("tensorflow.WorkerService", handlers)
            self.server.add_generic_rpc_handlers([service])
        self.port = self.server.add_insecure_port(at)
        self.address = f"{at.rpartition(':')[0]}:{self.port}"
        self.server.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.stop(0).wait()

    def restart(self):
        prefix = f"/job:worker/replica:0/task:{self.task}/device"
        self.devices = [device(f"{prefix}:{self.kind}:{i}", self.kind) for i in range(self.count)]
        self.others = [device(f"{prefix}:{kind}:0", kind) for kind in ("CPU", "TPU_SYSTEM")]

    def status(self, context):
        return b"".join(field(1, wire) for wire in self.others + self.devices)

    def group(self, key, size, members):
        return field(1, key) + field(2, size) + b"".join(field(8, member[6]) for member in members)

    def freeze(self):
        def hang(context):
            ended = threading.Event()
            if context.add_callback(ended.set):
                ended.wait()
            return b""

        self.status = hang

    def _get_status(self, request, context):
        self.calls += 1
        return self.status(context)

    def _complete_group(self, request, context):
        request = fields(request)
        self.joins.append(request)
        return self.group(request[1], request[2], self.leader.join(request, context))


@contextlib.contextmanager
def dead_port():
    """An address that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{sock.getsockname()[1]}"


@contextlib.contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"127.0.0.1:{server.server_address[1]}"
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


def ssh_port():
    """An address that greets like an SSH server."""

    class Greeter(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"SSH-2.0-OpenSSH_9.2\r\n")
            with contextlib.suppress(OSError):
                self.rfile.read()

    return serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Greeter))
