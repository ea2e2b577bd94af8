"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "skip", "warn", "FAIL"]
    subject: str
    seen: str
    fix: str = ""
