"""Cloud names: valid, stable across retries, and distinct between owners."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from . import values


def digest(*parts: object, length: int = 8) -> str:
    """A short hash of plain data. Stored names and owner tags depend on it: it must never change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]


@dataclass(frozen=True)
class Naming:
    """One API's rules for names."""

    pattern: str = r"[a-z]([-a-z0-9]*[a-z0-9])?"
    described: str = "lower-case letters, digits and inner hyphens, starting with a letter"
    limit: int = 63
    separator: str = "-"
    hash_length: int = 8
    spare: int = 0
    """Characters that generated names leave free for suffixes that Google adds."""

    def normalize(self, value: Any) -> str:
        name = values.text(value)
        if len(name) > self.limit or not re.fullmatch(self.pattern, name):
            raise ValueError(
                f'use at most {self.limit} {self.described}; try "{self._stem(name, self.limit)}"'
            )
        return name

    def generate(self, logical_name: str, *salt: object) -> str:
        room = self.limit - self.spare - self.hash_length - len(self.separator)
        return self._stem(logical_name, room) + self.separator + digest(*salt, length=self.hash_length)

    def _stem(self, name: str, room: int) -> str:
        stem = re.sub(r"[^a-z0-9]+", self.separator, name.lower()).strip("-")
        return (stem if stem[:1].isalpha() else f"r{stem}")[:room].rstrip("-")
