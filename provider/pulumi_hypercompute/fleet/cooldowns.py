"""Remembers where capacity was refused or taken back, and for how long that counts."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from .model import Cooldown, History, Offering

STOCKOUT = 60
QUOTA = 5 * 60
COOLDOWN = 30 * 60
"""Seconds for which a zone goes last after a stockout or a preemption."""
_SHORT_LIFE = 15 * 60
_SHORT_LIVES_AN_HOUR = 3
_HOUR = 3600


def _flaps(block: Cooldown) -> bool:
    return len(block.short_lives) >= _SHORT_LIVES_AN_HOUR and block.until != math.inf


class Cooldowns:
    def __init__(self, blocks: Iterable[Cooldown] = ()) -> None:
        self._blocks = {(block.scope, block.capacity): block for block in blocks}
        self._tried: dict[int, set[Offering]] = defaultdict(set)

    def history(self, now: float) -> History:
        def lasts(block: Cooldown) -> bool:
            return now < max(block.until, block.last_until, *(at + _HOUR for at in block.short_lives))

        blocks = (replace(b, last_resort=_flaps(b)) for b in self._blocks.values() if lasts(b))
        return History(tuple(blocks), self._tried)

    def start_pass(self) -> None:
        """Lets every slot ask again for what it has tried."""
        self._tried.clear()

    def start_run(self, now: float) -> None:
        """Forgets refusals, which may be over and cost nothing to meet again. Their zones still go last."""
        for key, block in self._blocks.items():
            if not _flaps(block):
                self._blocks[key] = replace(block, until=min(block.until, now))

    def tried(self, slot: int, offering: Offering) -> None:
        self._tried[slot].add(offering)

    def out_of_stock(self, offering: Offering, reason: str, now: float) -> None:
        self._block(offering.zone, offering, reason, now + STOCKOUT, last_until=now + COOLDOWN)

    def out_of_quota(self, offering: Offering, scope: str, reason: str, now: float) -> None:
        self._block(scope, offering, reason, now + QUOTA, ends_on_delete=True)

    def closed(self, offering: Offering, reason: str) -> None:
        """The zone will not give it in this run."""
        self._block(offering.zone, offering, reason, math.inf)

    def preempted(self, offering: Offering, lifetime: float, now: float) -> None:
        earlier = self._blocks.get((offering.zone, offering.capacity))
        recent = [at for at in (earlier.short_lives if earlier else ()) if now - at < _HOUR]
        # The members that one event takes count once.
        recent += [now] if lifetime < _SHORT_LIFE and all(now - at > STOCKOUT for at in recent) else []
        reason, until = "a slice was preempted", now
        if len(recent) >= _SHORT_LIVES_AN_HOUR:
            reason, until = (
                f"slices were preempted within minutes, {len(recent)} times in an hour",
                now + COOLDOWN,
            )
        self._block(
            offering.zone, offering, reason, until, last_until=now + COOLDOWN, short_lives=tuple(recent)
        )

    def deleted(self, offering: Offering) -> None:
        """One of the fleet's members is gone, and its quota is free."""
        for key, block in list(self._blocks.items()):
            if block.ends_on_delete and block.covers(offering):
                self._blocks[key] = replace(block, until=0, ends_on_delete=False)
                for tried in self._tried.values():
                    tried -= {each for each in tried if block.covers(each)}

    def _block(self, scope: str, offering: Offering, reason: str, until: float, **more: object) -> None:
        block = Cooldown(scope=scope, capacity=offering.capacity, reason=reason, until=until)
        earlier = self._blocks.get((scope, offering.capacity), block)
        if earlier.until > until:
            reason, until = earlier.reason, earlier.until
        self._blocks[scope, offering.capacity] = replace(earlier, reason=reason, until=until, **more)  # type: ignore[arg-type]
