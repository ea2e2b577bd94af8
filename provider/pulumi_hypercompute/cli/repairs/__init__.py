"""What can be done about one bad host: what each remedy loses, what refuses it, and its call and its wait."""

from .base import Outcome, Remedy, choose
from .maintain import Maintain
from .recreate import Recreate
from .report import Report

__all__ = ["Maintain", "Outcome", "Recreate", "Remedy", "Report", "choose"]
