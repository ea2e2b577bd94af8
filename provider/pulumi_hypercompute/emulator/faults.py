"""The injected faults, and which of them a call meets."""

import re
from collections import Counter

from .scenario import Fault


class Faults:
    def __init__(self, faults: list[Fault]) -> None:
        self.injected = list(faults)
        self._matches: Counter[int] = Counter()

    def clear(self) -> None:
        self.injected.clear()
        self._matches.clear()

    def take(self, method: str, path: str, *, operation: bool) -> Fault | None:
        """Returns the first fault that is due. Later ones do not count the call, so faults can be queued."""
        for index, fault in enumerate(self.injected):
            if ("operation" in fault.kind) != operation or fault.method not in (None, method):
                continue
            spent = fault.times is not None and self._matches[index] >= fault.skip + fault.times
            if not spent and re.search(fault.path or "", path):
                self._matches[index] += 1
                if self._matches[index] > fault.skip:
                    return fault
        return None
