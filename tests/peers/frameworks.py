"""Starts real TensorFlow and JAX processes, held to loopback. Needs Linux and a C compiler."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

HERE = Path(__file__).parent

# No metadata server, no accelerator, and none of the caller's proxies or credentials.
ENVIRONMENT = {
    "NO_GCE_CHECK": "true",
    "TPU_SKIP_MDS_QUERY": "1",
    "JAX_PLATFORMS": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "PATH": os.defpath,
}


def free_ports(count, host="127.0.0.1"):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for sock in sockets:
            sock.bind((host, 0))
        return [sock.getsockname()[1] for sock in sockets]


class Child:
    def __init__(self, command, env, log):
        self.log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
            )

    def result(self, timeout=240):
        """What the child reports. It then keeps serving until it is killed."""
        watchdog = threading.Timer(timeout, self.process.kill)
        watchdog.start()
        try:
            line = next((line for line in self.process.stdout if line.startswith("result ")), None)
        finally:
            watchdog.cancel()
        if line is None:
            pytest.fail(f"the child gave no result:\n{self.log.read_text()[-4000:]}")
        report = json.loads(line.removeprefix("result "))
        self.listeners = report["listeners"]
        return report["value"]

    def kill(self):
        if self.process.returncode is None:
            self.process.kill()
            self.process.communicate()


class Frameworks(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.python = os.environ.get("HYPERCOMPUTE_PEER_PYTHON") or pytest.fail(
            "Use `run.py test --peers`, or set HYPERCOMPUTE_PEER_PYTHON to a Python with TensorFlow and JAX."
        )
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.guard = self.folder / "loopback.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", self.guard, HERE / "loopback.c"], check=True)
        self.started = 0

    def start(self, role, arguments=None, env=None, host="127.0.0.1"):
        self.started += 1
        fence = {"HOME": str(self.folder), "LD_PRELOAD": str(self.guard), "LOOPBACK_ADDRESS": host}
        child = Child(
            [self.python, "-P", HERE / "framework_child.py", role, json.dumps(arguments or {})],
            {**(env or {}), **ENVIRONMENT, **fence},
            self.folder / f"{self.started}.log",
        )
        self.callback(child.kill)
        return child

    def workers(self, addresses, layout, tasks=None):
        """Serving `tf.distribute.Server`s with two CPU devices each."""
        children = [
            self.start(
                "worker",
                {"addresses": addresses, "task": task, "devices": 2, "layout": layout},
                host=addresses[task].partition(":")[0],
            )
            for task in tasks or range(len(addresses))
        ]
        for child in children:
            child.result()
            assert child.listeners, "the guard saw no listening socket, so it checked nothing"
        return children
