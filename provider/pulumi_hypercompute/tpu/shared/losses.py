"""What edits cost TPU nodes, whether a queued resource made them or not."""

from collections.abc import Iterator
from typing import Any, TypeVar

from ...core.schema.differ import Difference
from ...core.schema.fields import dotted
from ...core.schema.losses import Loss, Losses, Lost, T
from ...core.schema.references import last
from ...core.schema.unknown import UNKNOWN
from .spec import NodeFields

S = TypeVar("S", bound=NodeFields)
_BOOT_SCRIPTS = ("startup-script", "startup-script-url")


class NodeLosses(Losses[S, T]):
    def of_update(self, wanted: S, changes: list[Difference]) -> Iterator[Loss]:
        edited = {change.path[0] for change in changes}
        if "tags" in edited:
            yield from self._dropped_tags(wanted.tags)
        if "data_disks" in edited:
            yield from self._detached_disks(wanted.data_disks)
        if "network_config" in edited and self.current.network_config.enable_external_ips:
            nic: Any = wanted.network_config
            if (public := nic if nic is UNKNOWN else nic.enable_external_ips) is not True:
                yield Loss(
                    Lost.PUBLIC_ADDRESS, certain=public is False, cause="The edit of enable_external_ips"
                )

    def _dropped_tags(self, tags: Any) -> Iterator[Loss]:
        listed = [UNKNOWN] if tags is UNKNOWN else tags
        kept = [tag for tag in listed if tag is not UNKNOWN]
        for tag in dict.fromkeys(self.current.tags):
            if tag not in kept:
                certain = len(kept) == len(listed)
                yield Loss(Lost.TAG, tag, certain=certain, cause="The edit of tags", path="tags")

    def _detached_disks(self, disks: Any) -> Iterator[Loss]:
        """A disk that changes its mode is detached too, for a moment."""
        listed = [
            (UNKNOWN, UNKNOWN) if disk is UNKNOWN else (disk.source_disk, disk.mode)
            for disk in ([UNKNOWN] if disks is UNKNOWN else disks)
        ]
        for disk in self.current.data_disks:
            name = last(disk.source_disk)
            candidates = [
                (source, mode)
                for source, mode in listed
                if (source is UNKNOWN or last(source) == name) and (mode is UNKNOWN or mode == disk.mode)
            ]
            if all(source is UNKNOWN or mode is UNKNOWN for source, mode in candidates):
                cause = "The edit of data_disks"
                yield Loss(Lost.DISK, name, certain=not candidates, cause=cause, path="data_disks")

    def update_notes(self, wanted: S, changes: list[Difference]) -> Iterator[str]:
        for change in changes:
            if change.path[0] == "metadata" and change.path[-1] in _BOOT_SCRIPTS:
                yield f"{dotted(change.path)} takes effect only at the next boot; nothing is restarted."

    def delete_notes(self) -> Iterator[str]:
        if self.current.data_disks:
            yield "Data disks are kept."
