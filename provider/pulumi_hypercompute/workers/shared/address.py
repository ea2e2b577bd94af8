"""Parses workers' addresses, and formats them as gRPC targets."""

import ipaddress
import re
from dataclasses import dataclass, replace

_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9])?"
_HOST_NAME = re.compile(rf"(?:{_LABEL}\.)*(?![0-9]+\.?$){_LABEL}\.?")
_HOST_AND_PORT = re.compile(r"(?:\[(?P<bracketed>[^\]]+)\]|(?P<host>[^:]+))(?::(?P<port>[0-9]{1,5}))?")


@dataclass(frozen=True)
class Address:
    """A host in its one canonical spelling, and a port if one was given."""

    host: str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Parses "host", "host:port", "[v6]:port" or TensorFlow's "grpc://host:port"."""
        bare = text.strip().lower().removeprefix("grpc://")
        if host := _ip(bare):
            return cls(host)
        if match := _HOST_AND_PORT.fullmatch(bare):
            name = match["host"] or ""
            host = _ip(match["bracketed"] or name) or (name if _HOST_NAME.fullmatch(name) else None)
            port = int(match["port"]) if match["port"] else None
            if host and (port is None or 0 < port < 65536):
                return cls(host, port)
        raise ValueError('give "host" or "host:port", such as "10.0.0.2:8470", with a port up to 65535')

    def or_port(self, port: int) -> "Address":
        """This address, with `port` unless it has its own."""
        return replace(self, port=self.port or port)

    @property
    def grpc_target(self) -> str:
        """The address under an explicit scheme, since gRPC would read the host "unix" as one."""
        scheme = "ipv6:" if ":" in self.host else "ipv4:" if _ip(self.host) else "dns:///"
        return f"{scheme}{self}"

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _ip(text: str) -> str | None:
    # A scope ("%eth0") may hold any text, and a comma in it would add a second gRPC target.
    if "%" in text:
        return None
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        return None
