"""The stored objects, and the scheduled events that change them.

Nothing runs in the background. Before a call is answered, `run_due_events` runs the events that the clock has
passed, each at its own time. All of it is plain JSON, so a saved store carries on where it stopped.
"""

import heapq
import secrets
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from .clock import Clock
from .errors import Json
from .faults import Faults
from .scenario import Durations, Scenario, Zone

# Steps that add up to a duration must be due once that duration has passed, whatever the rounding.
_TOLERANCE = 1e-4
_ANY_EPOCH = -1
_NO_LIMITS = Zone()


@dataclass(slots=True)
class Record:
    kind: str
    name: str
    id: str
    created: float
    body: Json
    """The API's own JSON, without the fields that are computed when it is read."""
    meta: Json = field(default_factory=dict)
    """What the API does not show. Its keys are in users' state files, so they cannot be renamed."""
    usage: dict[str, int] = field(default_factory=dict)
    """Chips in use from each pool of capacity, quota or reservation."""
    epoch: int = 0
    operation: str | None = None
    """The name of the operation in progress."""

    @property
    def short_name(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def collection(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def project(self) -> str:
        return self.name.split("/")[1]

    @property
    def location(self) -> str:
        parts = self.name.split("/")
        return "global" if parts[2] == "global" else parts[3]


class Event(NamedTuple):
    """A scheduled action. State files hold its fields as a list, in this order."""

    due: float
    order: int
    action: str
    record_id: str
    epoch: int
    arguments: Json


Action = Callable[..., None]
Function = TypeVar("Function", bound=Action)
ACTIONS: dict[str, Callable[["Store", Record, Json], None]] = {}
_STORED_AS: dict[Action, tuple[str, tuple[str, ...]]] = {}


def action(name: str, *keys: str) -> Callable[[Function], Function]:
    """Lets a function be scheduled. State files hold `name`, and its extra arguments under `keys`."""

    def register(function: Function) -> Function:
        ACTIONS[name] = lambda store, record, stored: function(store, record, *map(stored.get, keys))
        _STORED_AS[function] = name, keys
        return function

    return register


@dataclass(frozen=True)
class Kind:
    """How one kind of object is rendered and deleted. `message` is its type in fields.json."""

    api: str
    show: Callable[["Store", Record], Json] = lambda _, record: record.body
    state: Callable[["Store", Record], str] = lambda _, record: str(record.body["state"])
    message: str = ""
    on_delete: Callable[["Store", Record], None] | None = None


KINDS: dict[str, Kind] = {}


def project_number(project: str) -> str:
    return str(100_000_000_000 + zlib.crc32(project.encode()))


def region_of(zone: str) -> str:
    return zone.rpartition("-")[0]


class Store:
    """Every object in the emulated cloud, with its indexes, its events and the capacity in use."""

    def __init__(self, clock: Clock, scenario: Scenario) -> None:
        self.clock = clock
        self.scenario = scenario
        self.now = clock.now()
        self.changed = False
        self.records: dict[str, Record] = {}
        self.by_id: dict[str, Record] = {}
        self.by_kind: defaultdict[str, dict[str, Record]] = defaultdict(dict)
        self.collections: dict[str, dict[str, Record]] = {}
        self.projects: dict[str, str] = {}
        """Project number -> project id."""
        self.requests: dict[str, str] = {}
        """Request id, with its call -> operation name."""
        self.used: Counter[str] = Counter()
        self.events: list[Event] = []
        self.waiting: dict[str, str] = {}
        """Record id -> the action to retry when capacity may have come free, oldest first."""
        self.zone_changes: dict[str, Json] = {}
        self.unknown_fields: list[str] = []
        self.counters: Counter[str] = Counter()
        self.creates: Counter[tuple[int, str, str]] = Counter()
        self.faults = Faults(scenario.faults)
        self._freed = False

    @property
    def durations(self) -> Durations:
        return self.scenario.durations

    def add(self, kind: str, name: str, body: Json, **meta: Any) -> Record:
        return self.index(Record(kind, name, str(2**60 + secrets.randbits(62)), self.now, body, meta))

    def index(self, record: Record) -> Record:
        self.records[record.name] = self.by_id[record.id] = self.by_kind[record.kind][record.name] = record
        self.collections.setdefault(record.collection, {})[record.name] = record
        self.projects[project_number(record.project)] = record.project
        self.used.update(record.usage)
        return record

    def delete(self, record: Record) -> None:
        if record.id not in self.by_id:
            return
        del self.records[record.name], self.by_id[record.id], self.by_kind[record.kind][record.name]
        del self.collections[record.collection][record.name]
        if not self.collections[record.collection]:
            del self.collections[record.collection]
        self.waiting.pop(record.id, None)
        self.set_usage(record, {})
        if on_delete := KINDS[record.kind].on_delete:
            on_delete(self, record)

    def lookup(self, name: str) -> Record | None:
        """Finds an object by its full name. A Compute name may end in the numeric id instead."""
        collection, _, last = name.rpartition("/")
        record = self.records.get(name) or (None if "/locations/" in name else self.by_id.get(last))
        return record if record and record.collection == collection else None

    def children(self, collection: str) -> list[Record]:
        return list(self.collections.get(collection, {}).values())

    def in_project(self, kind: str, project: str) -> list[Record]:
        prefix = f"projects/{project}/"
        return [record for name, record in self.by_kind[kind].items() if name.startswith(prefix)]

    def set_usage(self, record: Record, usage: dict[str, int]) -> None:
        self._freed |= any(usage.get(pool, 0) < chips for pool, chips in record.usage.items())
        self.used.subtract(record.usage)
        self.used.update(usage)
        record.usage = usage

    def add_usage(self, record: Record, more: dict[str, int]) -> None:
        self.set_usage(record, record.usage | {pool: record.usage.get(pool, 0) + more[pool] for pool in more})

    def zone(self, name: str) -> Zone:
        zone = self.scenario.zones.get(name, _NO_LIMITS)
        return zone.model_copy(update=self.zone_changes[name]) if name in self.zone_changes else zone

    def change_zone(self, name: str, changes: Json) -> None:
        self.zone_changes.setdefault(name, {}).update(changes)
        self.retry_waiting()

    def new_address(self) -> str:
        self.counters["address"] += 1
        rest, last = divmod(self.counters["address"] - 1, 254)
        return f"127.{rest // 256 % 254 + 1}.{rest % 256}.{last + 1}"

    def schedule(self, delay: float, action: Action, record: Record, *args: Any, force: bool = False) -> None:
        """Schedules an action. `cancel_events` cancels it, unless it is forced."""
        self.counters["event"] += 1
        name, keys = _STORED_AS[action]
        stored = {key: value for key, value in zip(keys, args, strict=False) if value is not None}
        epoch = _ANY_EPOCH if force else record.epoch
        event = Event(self.now + delay, self.counters["event"], name, record.id, epoch, stored)
        heapq.heappush(self.events, event)

    def cancel_events(self, record: Record) -> None:
        record.epoch += 1
        self.waiting.pop(record.id, None)

    def wait_for_capacity(self, function: Action, record: Record) -> None:
        self.waiting[record.id] = _STORED_AS[function][0]

    def retry_waiting(self) -> None:
        """Has the objects that wait for capacity try again."""
        self._freed = True

    def run_due_events(self) -> None:
        now = self.clock.now()
        if self.waiting and int(now) != int(self.now):
            self.retry_waiting()  # The scenario can be edited in place, which nothing else would notice.
        while self._freed or (self.events and self.events[0].due <= now + _TOLERANCE):
            if self._freed:
                self._run_waiting()
                continue
            event = heapq.heappop(self.events)
            record = self.by_id.get(event.record_id)
            if record and event.epoch in (_ANY_EPOCH, record.epoch):
                self.now, self.changed = event.due, True
                ACTIONS[event.action](self, record, event.arguments)
        self.now = now

    def _run_waiting(self) -> None:
        self._freed = False
        for record_id in list(self.waiting):
            if name := self.waiting.pop(record_id, None):
                self.changed = True
                ACTIONS[name](self, self.by_id[record_id], {})
