"""Hands a Pulumi program or provider to a fork server (see `server.py`), and stands in for it until it ends.

`pytest --preload` puts this folder on PYTHONPATH, so every Python that a test starts runs this file first.
"""

import gc
import os
import sys


def run_in_a_fork(address):
    import marshal
    import signal
    import socket

    with socket.socket(socket.AF_UNIX) as server, server.makefile("rb") as replies:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(marshal.dumps((sys.orig_argv, sys.path, os.getcwd(), dict(os.environ))))
        pid = int(replies.readline())
        for forwarded in (signal.SIGINT, signal.SIGTERM):
            signal.signal(forwarded, lambda number, frame: os.kill(pid, number))
        os._exit(int(replies.readline() or 1))


gc.set_threshold(100_000)  # Collecting is a quarter of the time that imports take, and frees nothing.
servers, command = os.environ.get("PRELOAD_SERVERS"), " ".join(sys.orig_argv[1:4])
if servers and (command == "-u -m pulumi.dynamic" or "pulumi-language-python-exec --" in command):
    addresses = servers.split(os.pathsep)
    run_in_a_fork(addresses[os.urandom(1)[0] % len(addresses)])
