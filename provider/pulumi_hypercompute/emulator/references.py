"""Parses and validates resource names, references and labels."""

import re

from .errors import ApiError, invalid_field

_BASE_URL = "https://www.googleapis.com/compute/v1/"
_NAME = "[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?"
_REFERENCE = re.compile(
    r"(?:https?://[^/]+/(?:compute/\w+/)?|/)?(?:projects/([^/]+)/)?(global|(?:zones|regions)/[^/]+)/(\w+)/([^/]+)"
)


def link(name: str) -> str:
    """Returns a resource's URL. It names Google's host, whichever host was called."""
    return _BASE_URL + name


def scope_link(name: str) -> dict[str, str]:
    """The `zone` or `region` field of a resource. A global one has neither."""
    scope = name.split("/")[:4]
    return {} if scope[2] == "global" else {scope[2].removesuffix("s"): link("/".join(scope))}


def last(reference: str) -> str:
    return reference.rpartition("/")[2]


def parse(reference: str, project: str, collection: str, bare_scope: str | None = None) -> str | None:
    """Returns the relative resource name for a URL on any host, or for a partial URL."""
    if bare_scope and re.fullmatch(_NAME, reference):
        return f"projects/{project}/{bare_scope}/{collection}/{reference}"
    found = _REFERENCE.fullmatch(reference.partition("?uniqueId=")[0])
    if not found or found[3] != collection:
        return None
    return f"projects/{found[1] or project}/{found[2]}/{collection}/{found[4]}"


def resolve(field: str, reference: str, project: str, collection: str, bare_scope: str | None = None) -> str:
    if name := parse(reference, project, collection, bare_scope):
        return name
    raise invalid_field(field, reference, "The URL is malformed.")


def check_name(field: str, name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise invalid_field(field, name, f"Must be a match of regex '(?:{_NAME})'")
    return name


def check_labels(labels: dict[str, str]) -> None:
    problem = "there are more than 64" if len(labels) > 64 else None
    for key, value in labels.items():
        if not key[:1].isalpha():
            problem = f'key "{key}" must start with a lowercase character'
        for what, text, where in (("key", key, ""), ("value", value, f' for key "{key}"')):
            if bad := [char for char in text if char.isupper() or not (char.isalnum() or char in "-_")]:
                found = f"invalid character '{bad[0]}' at index {text.index(bad[0])}"
                problem = f'{what} "{text}" contains {found}{where}'
            elif len(text) > 63:
                problem = f'{what} "{text}" is longer than 63 characters{where}'
    if problem:
        raise ApiError(400, f"resource labels are invalid: {problem}")
