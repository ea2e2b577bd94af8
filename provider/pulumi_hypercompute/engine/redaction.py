"""Finds secrets in text, even where Google quotes only a part of one.

Indexing takes time in proportion to the secrets, and is done once. A search is in proportion to its text.
"""

import functools
import json
import re
from collections.abc import Collection, Iterable, Iterator

PLACEHOLDER = "[secret]"

_RUN = 16
"""A stretch this long that also occurs in a secret is taken to come from it."""
_SHORT = 8
"""A shorter piece of a secret counts only where it is a whole word."""
_SHORTEST_COPY = 4
_WORD = re.compile(r"[\w-]{6,}")
_SUGGESTION = re.compile(r'\b(try|did you mean) "[^"]*"')
_NAME_IN_PATH = re.compile(r"(?:^|/)(?!projects|zones|regions|locations)\w+s/([^/]+)|/([^/]+)$|^([^@]+)@")


class Redactor:
    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = secrets

    def redact(self, message: str) -> str:
        """`message` with a placeholder for each secret, and for each line, token or long run of one."""
        if not self._secrets:
            return message
        folded = _fold(message)
        runs = ((i, i + _RUN) for i in range(len(folded) - _RUN + 1) if folded[i : i + _RUN] in self._runs)
        parts, shown_from = [], -1
        for start, end in sorted([*runs, *((i, i + len(piece)) for i, piece in self._pieces.find(folded))]):
            if start > shown_from:
                parts += [message[max(shown_from, 0) : start], PLACEHOLDER]
            shown_from = max(shown_from, end)
        lines = "".join([*parts, message[max(shown_from, 0) :]]).split("\n")
        return "\n".join(map(_without_suggestion, lines))

    def repeated_in(self, texts: Iterable[str]) -> set[str]:
        """The secrets that one of `texts` holds whole, in any letter case or punctuation."""
        found = {copy for text in texts for _, copy in self._copies.find(_fold(text))}
        return {secret for copy in found for secret in self._by_form[copy]}

    @functools.cached_property
    def _by_form(self) -> dict[str, list[str]]:
        forms: dict[str, list[str]] = {}
        for secret in self._secrets:
            # A message may quote it as JSON, and Google may shorten a path or address to the names in it.
            names = _NAME_IN_PATH.findall(secret) if re.fullmatch(r"[\w.:/@-]+", secret) else []
            quoted = secret if len(secret) > _RUN * _RUN else json.dumps(secret, ensure_ascii=False)[1:-1]
            for form in {secret, quoted, *map("".join, names)}:
                forms.setdefault(_fold(form).strip(), []).append(secret)
        return forms

    @functools.cached_property
    def _copies(self) -> "_Index":
        return _Index(form for form in self._by_form if len(form) >= _SHORTEST_COPY)

    @functools.cached_property
    def _runs(self) -> set[str]:
        return {form[i : i + _RUN] for form in self._by_form for i in range(len(form) - _RUN + 1)}

    @functools.cached_property
    def _pieces(self) -> "_Index":
        """What is too short to hold a run."""
        pieces = set(self._by_form)
        for form in self._by_form:
            pieces.update(word for word in _WORD.findall(form) if not word.isalpha())
            pieces.update(line for line in map(str.strip, form.splitlines()) if len(line) >= _SHORT)
        return _Index(piece for piece in pieces if 0 < len(piece) < _RUN)


class _Index:
    """A set of strings to look for in one pass."""

    def __init__(self, strings: Iterable[str]) -> None:
        self._strings = set(strings)
        self._short_lengths = {len(each) for each in self._strings if len(each) < _SHORT}
        self._ends: dict[str, dict[int, set[str]]] = {}
        """By how a string begins, and then by its length, how it ends. Most near misses stop at that."""
        for each in self._strings:
            if len(each) >= _SHORT:
                self._ends.setdefault(each[:_SHORT], {}).setdefault(len(each), set()).add(each[-_SHORT:])

    def find(self, text: str) -> Iterator[tuple[int, str]]:
        for start in range(len(text)):
            if lengths := self._ends.get(text[start : start + _SHORT]):
                for length, ends in lengths.items():
                    end = start + length
                    if text[end - _SHORT : end] in ends and text[start:end] in self._strings:
                        yield start, text[start:end]
            if not text[start - 1 : start].isalnum():
                for length in self._short_lengths:
                    end = start + length
                    if text[start:end] in self._strings and not text[end : end + 1].isalnum():
                        yield start, text[start:end]


def _without_suggestion(line: str) -> str:
    """A fix that is suggested for a secret value is derived from it."""
    before, placeholder, after = line.partition(PLACEHOLDER)
    return before + placeholder + _SUGGESTION.sub(rf'\1 "{PLACEHOLDER}"', after)


def _fold(text: str) -> str:
    """Lower case, and one sign for all punctuation, since a suggested fix may echo a value that way."""
    # U+0130 is the one letter whose lower case is two characters, which would shift every position.
    return re.sub(r"""[^\w\s"'=]|_""", "-", text.replace("\u0130", "i").lower())
