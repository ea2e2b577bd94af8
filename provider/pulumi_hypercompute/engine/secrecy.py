"""Works out what is secret in one request, and marks it in the properties that go back to Pulumi.

Pulumi marks only the paths where the program gave a secret, and only for a host that does not accept
secrets. So a host hands over plain values with their secret paths, and gets back properties that are
marked in full: at those paths, wherever a value is derived from one, and wherever one is repeated.

The stored record says what a later request could not work out: `sealed` lists the further paths, and
`secret_values`, which is itself a secret, holds the values that are at no secret argument's path.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

from ..core.schema.differ import overlapping, prefixes
from ..core.schema.fields import Block, Flag, cached, dump, fields_of
from ..core.schema.parsing import Diagnostics, ParseContext, parse
from ..core.schema.spec import CloudSpec, Spec
from ..core.schema.unknown import UNKNOWN, NotKnownError
from . import RECORD_KEY, SECRET_KEY, SECRET_MARK
from .redaction import PLACEHOLDER, Redactor
from .state import Props, Registration, ResourceMeta

_SHAPE = ("chips", "hosts", "topology")
"""These stay in clear when they are derived from a secret."""


class Secrets:
    def __init__(self, spec: type[Spec], olds: Props, news: Props, registration: Registration | None) -> None:
        news = news if registration else news or olds  # A read or a delete has only what is stored.
        self._spec, self._olds, self._news, self._registration = spec, olds, news, registration
        self._names = _field_names(spec) | _field_names(spec.Status)
        old = ResourceMeta.of(olds)
        new = registration.options if registration else ResourceMeta.of(news)
        self._given = {*new.secrets, *new.formerly_secret}
        self._given_before = {*old.secrets, *old.formerly_secret}
        self._sealed = set(_record(news).get("sealed", ()))
        self._sealed_before = set(_record(olds).get("sealed", ()))
        self._values = self._values_of(news, self._given)
        self._values_before = self._values_of(olds, self._given_before)
        self._inherited: set[str] = set()
        self._secret_labels = bool(registration and "defaultLabels" in registration.secret_settings)

    @property
    def paths(self) -> frozenset[str]:
        """The paths whose new, stored or live value is secret."""
        return frozenset(self._given | self._given_before | self._sealed | self._sealed_before)

    @property
    def formerly_secret(self) -> list[str]:
        return sorted(self._given_before - self._given)

    @property
    def values(self) -> set[str]:
        """All that no message may show."""
        return self._values | self._values_before | self._inherited

    def inherit(self, values: Collection[str]) -> None:
        """Adds the secrets of a resource that this one refers to, as a group does to its template."""
        self._inherited |= self._not_shown_by(self._news, values)

    def trace(self, parsed: Spec, kept: Spec, arguments: Props, context: ParseContext) -> list[str]:
        """Finds what a check derived from secrets: all that differs when they are parsed as unknown.

        `parsed` came from `arguments` and `context`, and `kept` will be stored in its place. Returns the
        paths at which such a value is already stored in clear.
        """
        if not self._registration or not (self.paths or self._secret_labels):
            return []
        if self._secret_labels:
            context = replace(context, default_labels={})
        # For an ignored path Pulumi passes on the stored input, which is as secret as it was.
        before = self._given_before | self._sealed_before
        ignored = {path.partition(".")[0] for path in self._registration.ignored}
        self._sealed |= {path for path in before if path.partition(".")[0] in ignored}
        in_id = set(self._spec.flagged(Flag.IN_ID))
        masked = converted_at(arguments, (self._given | self._sealed) - in_id, lambda _: UNKNOWN)
        public = parse(self._spec, masked, Diagnostics(context))

        def differences(one: Spec, other: Spec) -> Iterator[tuple[str, set[str]]]:
            found = self._differences(dump(one, defaults=True), dump(other, defaults=True))
            return ((path, texts) for path, texts in found if path not in (*in_id, *_SHAPE))

        derived = [*differences(parsed, public)]
        was_secret = overlapping(before)
        derived += [each for each in differences(kept, public) if was_secret(each[0])]
        if isinstance(parsed, CloudSpec) and isinstance(public, CloudSpec):
            with contextlib.suppress(NotKnownError):  # Outputs are stored as they apply in one zone.
                for pair in zip(parsed.placements(), public.placements(), strict=False):
                    derived += differences(*pair)
        for path, texts in derived:
            self._sealed.add(path)
            self._values |= texts
        clear = converted_at(_arguments(self._olds), before | self._given, lambda _: None)
        stored = dict(_at(clear, self._sealed))
        return sorted({path for path, texts in derived if texts.intersection(self._texts(stored.get(path)))})

    def seal_inputs(self, inputs: Props) -> Props:
        return self._seal(inputs, self._sealed, self._values, kept=self._values)

    def seal_outputs(self, outputs: Props, unfinished: bool) -> Props:
        """Old values stay secret for as long as they may be live: all of them until an update finishes."""
        kept = self._values | self._inherited
        former = self._not_shown_by(self._news, self._values_before - kept)
        if unfinished:
            return self._seal(outputs, self._sealed | self._sealed_before, kept | former, kept | former)
        return self._seal(outputs, self._sealed, kept | former, kept)

    def _seal(self, props: Props, paths: set[str], values: set[str], kept: set[str]) -> Props:
        """Seals `paths` and whatever repeats one of `values`. Those found and those `kept` are stored."""
        record = {key: v for key, v in props[RECORD_KEY].items() if key not in ("sealed", "secret_values")}
        given = {*record.get("secrets", ()), *record.get("concealed", ())}
        if not (given or paths or values):
            return props
        plain, finder = _arguments(props), Redactor(values)
        copies = dict(self._copies(plain, given | paths, finder))
        sealed = sorted(path for path in {*paths, *copies} if given.isdisjoint(prefixes(path)))
        hidden = given.union(sealed)

        def tells(entry: str) -> bool:
            """Whether a path, such as that of a managed label, names a key of a secret map."""
            home = next((prefix for prefix in prefixes(entry) if prefix in hidden), entry)
            return any(map(self._is_users, entry.removeprefix(home).split(".")[1:]))

        for key, value in record.items():
            if key not in ("secrets", "concealed") and isinstance(value, list | dict):
                texts = list(self._texts(value))
                record[key] = wrap(value) if any(map(tells, texts)) or finder.repeated_in(texts) else value
        if elsewhere := kept.union(*copies.values()) - self._values_at(plain, given):
            record["secret_values"] = wrap(sorted(elsewhere))
        marked: Props = converted_at(plain, hidden, wrap)
        return marked | {RECORD_KEY: record | ({"sealed": sealed} if sealed else {})}

    def _copies(
        self, value: Any, known: set[str], finder: Redactor, where: str = ""
    ) -> Iterator[tuple[str, set[str]]]:
        """Each path that repeats secrets, with them. A list, or a map with one in a key, counts whole."""
        if where in known:
            return
        if isinstance(value, dict) and not finder.repeated_in(filter(self._is_users, value)):
            for key, item in value.items():
                yield from self._copies(item, known, finder, _join(where, key))
        elif found := finder.repeated_in(self._texts(value)):
            yield where, found

    def _differences(self, real: Any, public: Any, where: str = "") -> Iterator[tuple[str, set[str]]]:
        """Each path at which `real` is not `public`, with the texts that only `real` has there."""
        both_maps = isinstance(real, dict) and isinstance(public, dict)
        if both_maps and not any(map(self._is_users, real.keys() - public.keys())):
            for key, item in real.items():
                yield from self._differences(item, public.get(key), _join(where, key))
        elif not _equal(real, public):
            yield where, set(self._texts(real)) - set(self._texts(public))

    def _values_of(self, props: Props, given: set[str]) -> set[str]:
        record = _record(props)
        values = self._values_at(props, given).union(record.get("secret_values", ()))
        if "sealed" in record and "secret_values" not in record:
            # Release 0.1 kept no values, so a secret that it stored under another argument is read there.
            moved = given - {path for path, value in _at(props, given) if value}
            values |= self._values_at(props, fields_of(self._spec).keys() & record["sealed"] if moved else ())
        return values - {PLACEHOLDER}  # Release 0.1 stored that for an old value.

    def _values_at(self, props: Props, paths: Collection[str]) -> set[str]:
        return {text for _, value in _at(props, paths) for text in self._texts(value)}

    def _not_shown_by(self, props: Props, values: Collection[str]) -> set[str]:
        """`values`, without those that the program itself gives in clear."""
        if not values:
            return set()
        shown = self._texts(converted_at(_arguments(props), self._given | self._sealed, lambda _: None))
        return set(values) - Redactor(values).repeated_in(shown)

    def _texts(self, value: Any) -> Iterator[str]:
        """The strings and numbers in plain data, and the keys of its maps."""
        if isinstance(value, dict):
            yield from filter(self._is_users, value)
            value = list(value.values())
        if isinstance(value, list):
            for item in value:
                yield from self._texts(item)
        elif isinstance(value, str):
            yield from filter(str.strip, [value])
        elif isinstance(value, int | float) and not isinstance(value, bool):
            yield str(value).removesuffix(".0")

    def _is_users(self, key: str) -> bool:
        """Whether a key is the user's own text, rather than a field's name or an index."""
        return key not in self._names and not (key.isdecimal() and len(key) < 4)


def references(props: Props) -> Iterator[str]:
    """The names by which the arguments may refer to other resources."""
    values: list[Any] = [value for key, value in _arguments(props).items() if key != "name"]
    for value in values:
        if isinstance(value, str):
            yield value.rpartition("/")[2]
        elif isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value


@cached
def _field_names(block: type[Block]) -> frozenset[str]:
    fields = fields_of(block)
    return frozenset(fields).union(*(_field_names(each.type) for each in fields.values() if each.nested))


def _record(props: Props) -> Props:
    record: Props = props.get(RECORD_KEY, {})
    return record


def _arguments(props: Props) -> Props:
    return {key: value for key, value in props.items() if key != RECORD_KEY}


def wrap(value: Any) -> Props:
    """Marks a value as a secret."""
    return {SECRET_KEY: SECRET_MARK, "value": value}


def _join(where: str, key: str) -> str:
    return f"{where}.{key}" if where else key


def _at(value: Any, paths: Collection[str], where: str = "") -> Iterator[tuple[str, Any]]:
    """Those of `paths` that exist in `value`, each with what is there."""
    if where in paths:
        yield where, value
    elif paths and isinstance(value, dict):
        for key, item in value.items():
            yield from _at(item, paths, _join(where, key))


def converted_at(value: Any, paths: Collection[str], convert: Callable[[Any], Any], where: str = "") -> Any:
    """A copy with `convert` applied at each of `paths`. As in Pulumi, none leads into a list."""
    if where in paths:
        return convert(value)
    if not (paths and isinstance(value, dict)):
        return value
    return {key: converted_at(item, paths, convert, _join(where, key)) for key, item in value.items()}


def _equal(one: Any, other: Any) -> bool:
    with contextlib.suppress(NotKnownError):
        return one is other or bool(one == other)
    return False
