"""Saves what Google answers the provider, with ids and addresses masked.

The provider runs in a process of Pulumi's, so its calls are sent through a relay on loopback.
"""

import json
import os
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import requests

from pulumi_hypercompute.core.gcp.connection import TIMEOUT

_PATTERNS = {
    "email": r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "id": r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}|(?<!\.)[0-9]{9,})\b",
    "address": r"\b[0-9]{1,3}(?:\.[0-9]{1,3}){3}\b"
    r"|\b[0-9a-f]{1,4}(?:(?::[0-9a-f]{1,4}){7}|(?::[0-9a-f]{1,4})*::(?:[0-9a-f]{1,4}(?::[0-9a-f]{1,4})*)?)",
}
_OF_ONE_HOP = {"host", "connection", "content-length", "accept-encoding"}


class Mask:
    """Gives each private value one placeholder, so that equal values still read as equal."""

    def __init__(self, project, name):
        self._name = name
        patterns = _PATTERNS | {"project": rf"(?<![\w-]){re.escape(project)}(?![\w-])"}
        self._pattern = re.compile("|".join(f"(?P<{kind}>{each})" for kind, each in patterns.items()))
        self._seen = defaultdict(dict)

    def __call__(self, value):
        if isinstance(value, dict):
            return {self(key): self(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self(each) for each in value if not self._is_another_resource(each)]
        return self._pattern.sub(self._placeholder, value) if isinstance(value, str) else value

    def _placeholder(self, match):
        seen = self._seen[match.lastgroup]
        return f"<{match.lastgroup}-{seen.setdefault(match[0], len(seen) + 1)}>"

    def _is_another_resource(self, item):
        """Lists hold the project's other resources too, with their metadata."""
        if not isinstance(item, dict):
            return False
        is_resource = "selfLink" in item or str(item.get("name")).startswith("projects/")
        return is_resource and self._name not in json.dumps(item)


class Recorder:
    """Relays the calls of one run, and writes each to `file` as a line of JSON. No header is written."""

    def __init__(self, settings, file, mask):
        self._settings, self._file, self._mask = settings, file, mask
        self._lock, self._latest = threading.Lock(), {}
        relay = self._relay

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                relay(self)

            do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def variables(self):
        """What sends a provider's calls here, and not through a proxy, since they carry a token."""
        address = f"127.0.0.1:{self._server.server_port}"
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        variables = dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(filter(None, [direct, "127.0.0.1"])))
        if self._settings.emulator:
            return variables | {"HYPERCOMPUTE_EMULATOR_HOST": address}
        return variables | {
            f"GOOGLE_{api}_CUSTOM_ENDPOINT": f"http://{address}" for api in ("TPU_V2", "COMPUTE")
        }

    def _relay(self, call):
        if not call.path.startswith("/"):
            call.send_error(400)
            return
        url = self._settings.endpoint("compute" if call.path.startswith("/compute/") else "tpu") + call.path
        body = call.rfile.read(int(call.headers.get("Content-Length", 0)))
        headers = {key: value for key, value in call.headers.items() if key.lower() not in _OF_ONE_HOP}
        try:
            answer = requests.request(call.command, url, data=body, headers=headers, timeout=TIMEOUT)
        except requests.RequestException:
            return  # The provider finds the connection closed, as it would have without the relay.
        request = {"method": call.command, "path": unquote(call.path), "request": _parsed(body)}
        self._write(request | {"status": answer.status_code, "response": _parsed(answer.content)})
        call.send_response(answer.status_code)
        call.send_header("Content-Type", answer.headers.get("Content-Type", "application/json"))
        call.send_header("Content-Length", str(len(answer.content)))
        call.end_headers()
        call.wfile.write(answer.content)

    def _write(self, exchange):
        with self._lock:
            line, key = json.dumps(self._mask(exchange)), (exchange["method"], exchange["path"])
            if self._latest.get(key) != line:  # A poll that finds nothing new is left out.
                self._latest[key] = line
                print(line, file=self._file, flush=True)


def _parsed(body):
    try:
        return json.loads(body)
    except ValueError:
        return body.decode(errors="replace")
