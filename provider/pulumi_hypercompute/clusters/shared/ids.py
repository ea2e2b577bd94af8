"""Maps the names of a cluster's entries to their ids in the API.

Google cannot edit an entry, so a swap adds the new one under another id. An entry alternates between the
program's name and that name's alias. An alias ends in a checksum of the name, so the live cluster alone
tells which name it stands for. That form is a stored format.
"""

from dataclasses import dataclass
from typing import Any

from ...core.schema.names import Naming, digest

_CHECKSUM = 4
_ALPHANUMERIC = r"[a-z][a-z0-9]*", "lower-case letters and digits, starting with a letter"


@dataclass(frozen=True)
class Ids:
    naming: Naming
    longest_alias: int

    def alias(self, name: str) -> str:
        suffix = self.naming.separator + digest(name, length=_CHECKSUM)
        return name[: self.longest_alias - len(suffix)] + suffix

    def name_of(self, api_id: str, hint: str = "") -> str:
        """The name behind an id. `hint` is needed only for a name that its alias had to cut short."""
        stem = api_id[: -_CHECKSUM - len(self.naming.separator)]
        return next((name for name in (hint, stem) if name and self.alias(name) == api_id), api_id)

    def other(self, name: str, api_id: str) -> str:
        """The id that takes over from `api_id` in a swap."""
        return self.alias(name) if api_id == name else name

    def normalize(self, value: Any) -> str:
        name = self.naming.normalize(value)
        if (plain := self.name_of(name)) != name:
            raise ValueError(f'that is the id which a swap gives "{plain}" at Google; write "{plain}"')
        return name


CLUSTER = Naming(*_ALPHANUMERIC, limit=10, separator="", hash_length=6)
LABEL = Naming()
KEYS = Ids(Naming(limit=58), longest_alias=63)
NODE_SETS = Ids(Naming(*_ALPHANUMERIC, limit=15, separator="", hash_length=6), longest_alias=15)
