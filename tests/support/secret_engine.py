"""An `Engine` that encrypts what Pulumi's does, and keeps all that it would store or show in clear.

For a host that does not accept secrets, Pulumi sends plain values and then marks the reply like the request
(`annotateSecrets` in its source): it descends while both are maps, and marks whatever it stops at if the
request's value holds a secret. For a host that accepts them it marks nothing.
"""

import contextlib
import json

from pulumi_hypercompute.core.gcp.settings import CONNECTION
from tests.support.engine import SECRET, Engine, Failed

HOSTS = ("upgraded", "stock", "native")


def secret(value):
    """A secret argument, at any depth."""
    return {SECRET: "1b47061264138c4ac30d75fd1eb44270", "value": value}


def _is_map(value):
    return isinstance(value, dict) and SECRET not in value


def _holds_secret(value):
    return SECRET in json.dumps(value, default=str)


def in_clear(value):
    """What is left to read once secrets are encrypted."""
    if isinstance(value, list):
        return [in_clear(item) for item in value]
    if isinstance(value, dict):
        return {key: in_clear(item) for key, item in value.items()} if _is_map(value) else "[secret]"
    return value


def _mark_like(reply, request):
    for key in reply.keys() & request.keys():
        if _is_map(reply[key]) and _is_map(request[key]):
            _mark_like(reply[key], request[key])
        elif _holds_secret(request[key]) and (_is_map(reply[key]) or not isinstance(reply[key], dict)):
            reply[key] = secret(reply[key])


def _secret_paths(arguments, where=""):
    for key, value in arguments.items():
        if _is_map(value):
            yield from _secret_paths(value, f"{where}{key}.")
        elif _holds_secret(value):
            yield f"{where}{key}"


class SecretEngine(Engine):
    def __init__(self, emulator, host="upgraded", **options):
        super().__init__(
            emulator, stock_host=host == "stock", host="native" if host == "native" else None, **options
        )
        self.marks = host != "native"
        self.secret_config = {}
        """The `gcp:` keys that are saved with `--secret`."""
        self.owner = "tests"
        self.shown = []
        """Every property that came back, in clear, and every message and error, over all runs."""

    def begin(self, *args, **options):
        super().begin(*args, **options)
        self.runtime.configure(self.secret_config.get)  # As CLI 3.139 and later do.
        self.provider_config = {key: secret(value) for key, value in self.secret_config.items()}

    def attempt(self, command, *args, **arguments):
        """Runs a command that may fail, and says whether it passed."""
        with contextlib.suppress(Failed):
            command(*args, **arguments)
            return True
        return False

    def _registered(self, kind, name, arguments):
        props = super()._registered(kind, name, arguments)
        withheld = [key for key in self.secret_config if key in CONNECTION]
        record = props["__hc"] | {"secrets": sorted(_secret_paths(arguments)), "owner": self.owner}
        record["config"] |= {key: value for key, value in self.secret_config.items() if key not in withheld}
        return props | {"__hc": record | {"withheld": withheld, "secret_settings": list(self.secret_config)}}

    def _call(self, kind, name, verb, *args, request=None, **options):
        said, priced, replies = len(self.messages), len(self.costs), []
        try:
            result = super()._call(kind, name, verb, *args, request=request, **options)
            replies += [getattr(result, "outs", None), getattr(result, "inputs", None)]
            self.shown += [failure.reason for failure in getattr(result, "failures", ())]
            self.shown.append(getattr(result, "id", None) or "")
            return result
        except Failed as error:
            self.shown.append(str(error))
            replies += request.partial[1:] if request and request.partial else ()
            raise
        finally:
            self.shown += self.messages[said:] + self.costs[priced:]
            for index, reply in enumerate(replies):
                if reply and self.marks:
                    refreshed_inputs = verb == "read" and index == 1
                    _mark_like(reply, self.state[name].inputs if refreshed_inputs else args[-1])
                self.shown.append(json.dumps(in_clear(reply), default=str))
