"""A fork server that has imported Pulumi's SDK and Google's clients, which is most of a command's cost.

Each program and provider is still a process of its own under the real CLI, and imports this project afresh.
It gets the arguments, environment, folder and streams of the Python that the CLI started, and dies with it.
"""

import atexit
import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress

MODULES = (
    "pulumi.dynamic",
    "google.auth.transport.requests",
    "google.auth.impersonated_credentials",
    "google.cloud.compute_v1",
    "google.cloud.tpu_v2",
    "yaml",
)


def run(arguments):
    """Does what `python ARGUMENTS` would, and returns its exit status."""
    try:
        if arguments[:2] == ["-u", "-m"]:
            sys.argv = arguments[2:]
            sys.path.insert(0, os.getcwd())
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            sys.argv = arguments[1:] if arguments[0] == "-u" else arguments
            sys.path.insert(0, os.path.dirname(sys.argv[0]))
            runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ended:
        if isinstance(ended.code, int | None):
            return ended.code or 0
        print(ended.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def become(client):
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    sys.orig_argv, sys.path[:], folder, variables = marshal.load(client.makefile("rb"))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)

    def die_with_the_client():
        select.select([client], [], [])
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=die_with_the_client, daemon=True).start()
    client.sendall(b"%d\n" % os.getpid())
    status = run(sys.orig_argv[1:])
    threading._shutdown()
    atexit._run_exitfuncs()
    client.sendall(b"%d\n" % status)


def serve(listener):
    """Serves until standard input closes."""
    for module in MODULES:
        importlib.import_module(module)
    gc.freeze()
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            if os.fork() == 0:
                try:
                    listener.close()
                    become(client)
                finally:
                    os._exit(0)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
