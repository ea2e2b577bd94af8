"""A loopback proxy that refuses every request, and records its destination."""

import socketserver
import threading
from collections.abc import Callable
from functools import cache
from urllib.parse import urlsplit

_LOOPBACK = "localhost,127.0.0.1,127.0.0.0/8,::1"
_REFUSAL = (
    b"HTTP/1.1 403 Refused by the hypercompute sandbox\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
)


class Fence:
    """Blocks outbound HTTP from every program that honours the proxy variables.

    It serves until the process ends.
    """

    def __init__(self, announce: Callable[[str], None] = lambda destination: None) -> None:
        self.refused: list[str] = []
        fence = self

        class Refuse(socketserver.StreamRequestHandler):
            timeout = 10

            def handle(self) -> None:
                try:
                    words = self.rfile.readline(8192).decode("latin-1").split()
                    while self.rfile.readline(8192).strip():
                        pass
                    if len(words) == 3:
                        destination = _destination(words[1])
                        is_new = destination not in fence.refused
                        fence.refused.append(destination)
                        if is_new:
                            announce(destination)
                    self.wfile.write(_REFUSAL)
                except (OSError, ValueError):
                    pass

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Refuse)
        server.daemon_threads = True
        self.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(3600,), name="fence", daemon=True).start()

    def variables(self) -> dict[str, str]:
        """The environment variables that put a program behind the fence."""
        proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), f"http://{self.address}")
        proxies["no_proxy"] = _LOOPBACK
        return {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            # Clients of the metadata servers bypass any proxy.
            **dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), self.address),
            "NO_GCE_CHECK": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@cache
def shared_fence() -> Fence:
    """One fence for all of this process's throw-away stacks."""
    return Fence()


def _destination(target: str) -> str:
    if target.startswith("/"):
        return "the metadata server"
    # Only the host: a path or a query may hold a token.
    return urlsplit(target if "://" in target else f"//{target}").hostname or "an unnamed host"
