"""Turns a stack's resources into their live members and hosts. It only reads, and lists by zone."""

from .model import MISSING, UNKNOWN, Host, Live, Maintenance, Member
from .survey import WITH_HOSTS, WITH_MACHINES, look_at, survey

__all__ = [
    "MISSING",
    "UNKNOWN",
    "WITH_HOSTS",
    "WITH_MACHINES",
    "Host",
    "Live",
    "Maintenance",
    "Member",
    "look_at",
    "survey",
]
