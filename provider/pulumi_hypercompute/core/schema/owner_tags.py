"""The owner tag on everything that the library creates. Its labels and its line are stored formats."""

from __future__ import annotations

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .names import digest
from .values import TAG_PREFIX

OWNER_LABEL = f"{TAG_PREFIX}owner"
CLAIM_ID_LABEL = f"{TAG_PREFIX}nonce"
_LINE = re.compile(r"(?:^|\n)pulumi-hypercompute owner=(\S+) nonce=(\S+)(?=\n|$)")


def stack_key(organization: str, project: str, stack: str, setting: str) -> str:
    """The first half of every owner in one stack."""
    return digest(organization, project, stack, setting, length=12)


def owner_key(stack: str, urn_path: str) -> str:
    """`urn_path` is the part of a URN after its project."""
    return f"{stack}-{digest(urn_path, length=12)}"


@dataclass(frozen=True)
class OwnerTag:
    owner: str
    claim_id: str
    """A count of how often the object has been claimed, then a random part. No clock is involved.

    Its last four characters are a hash of the names of the fields that the claim set, never of their values.
    """

    @classmethod
    def new(cls, owner: str, after: OwnerTag | None = None, given: Sequence[str] = ()) -> OwnerTag:
        generation = after.generation + 1 if after else 1
        return cls(owner, f"{generation}-{secrets.token_hex(4)}{digest(*given, length=4)}")

    def was_given(self, given: Sequence[str]) -> bool:
        return self.claim_id.endswith(digest(*given, length=4))

    @property
    def generation(self) -> int:
        count = self.claim_id.partition("-")[0]
        return int(count) if count.isdecimal() else 0

    @property
    def stack(self) -> str:
        return self.owner.partition("-")[0]

    def supersedes(self, other: OwnerTag) -> bool:
        """Whether this tag was written by a later claim than `other`, or by a rival one."""
        return self != other and self.generation >= other.generation

    def labels(self) -> dict[str, str]:
        return {OWNER_LABEL: self.owner, CLAIM_ID_LABEL: self.claim_id}

    def described(self, description: str) -> str:
        """A description with the owner tag as its last line, for resources that have no labels."""
        line = f"pulumi-hypercompute owner={self.owner} nonce={self.claim_id}"
        return f"{description}\n{line}" if description else line


def split_labels(labels: Mapping[str, str]) -> tuple[dict[str, str], OwnerTag | None]:
    """The user's labels, and the owner tag."""
    tag = OwnerTag(labels[OWNER_LABEL], labels.get(CLAIM_ID_LABEL, "")) if OWNER_LABEL in labels else None
    return {key: value for key, value in labels.items() if not key.startswith(TAG_PREFIX)}, tag


def split_description(description: str) -> tuple[str, OwnerTag | None]:
    """The user's description, and the owner tag."""
    found = _LINE.findall(description)
    return _LINE.sub("", description), OwnerTag(*found[-1]) if found else None
