"""References to images. A shorthand may mean several paths, and only Google knows which of them exists."""

import re
from dataclasses import dataclass
from typing import Any

from ...core.schema import values
from ...core.schema.references import Location, Ref, relative, same_name

_IMAGE = re.compile(
    r"(?:(?P<path>(?:projects/(?P<project>[-a-z0-9.:]+)/)?global/images/)"
    r"|(?!family/)(?P<publisher>[-a-z0-9.:]+)/)?(?P<family>family/)?(?P<name>[a-z][-a-z0-9]*)"
)
_DATED = re.compile(r"-v?[0-9]{8}[a-z]?$|(-[0-9]+){3}$")
# Where a bare name is looked for after the user's own project, by how it starts.
_PUBLISHERS = {
    "centos-": "centos-cloud",
    "coreos-": "coreos-cloud",
    "cos-": "cos-cloud",
    "debian-": "debian-cloud",
    "fedora-coreos-": "fedora-coreos-cloud",
    "opensuse-": "opensuse-cloud",
    "rhel-": "rhel-cloud",
    "rocky-linux-": "rocky-linux-cloud",
    "sles-": "suse-cloud",
    "sql-": "windows-sql-cloud",
    "ubuntu-accel": "ubuntu-os-accelerator-images",
    "ubuntu-": "ubuntu-os-cloud",
    "windows-": "windows-cloud",
}


def _path(project: str | None, name: str, family: bool) -> str:
    return f"{f'projects/{project}/' if project else ''}global/images/{'family/' * family}{name}"


def image(value: Any) -> str:
    """A path as the API takes it, or a shorthand as it was written."""
    if (match := _IMAGE.fullmatch(relative(values.lower(value)))) is None:
        raise ValueError("give a path such as projects/PROJECT/global/images/family/FAMILY")
    if match["path"] or (match["publisher"] and match["family"]):
        return _path(match["project"] or match["publisher"], match["name"], bool(match["family"]))
    return match[0]


def candidates(reference: str) -> list[str]:
    """The paths that a reference may mean, in the order to try them. Release 0.1 sent the first."""
    match = _IMAGE.fullmatch(reference := relative(reference))
    if match is None or match["path"]:
        return [reference]
    name, kinds = match["name"], [True] if match["family"] else [False, True]
    if match["publisher"]:
        return [_path(match["publisher"], name, kind) for kind in kinds[:: 1 if _DATED.search(name) else -1]]
    public = [project for start, project in _PUBLISHERS.items() if name.startswith(start)]
    return [_path(project, name, kind) for project in (None, *public) for kind in kinds]


def likeliest(reference: str) -> str:
    """The path that stands for a reference where Google cannot be asked."""
    first, *others = candidates(reference)
    public = [path for path in others if path.startswith("projects/") and not first.startswith("projects/")]
    return next((path for path in public if ("/family/" in path) != bool(_DATED.search(path))), first)


def in_project(path: str, project: str) -> str:
    return path if path.startswith("projects/") else f"projects/{project}/{path}"


@dataclass(frozen=True)
class _ImageRef(Ref):
    def normalize(self, value: Any) -> str:
        return image(value)

    def expand(self, reference: str, location: Location) -> str:
        return likeliest(reference)

    def same(self, one: str, other: str, location: Location) -> bool:
        """Whether `other`, which a program gives, may mean the image `one`, which exists."""
        existing = in_project(likeliest(one), location.project)
        return any(same_name(existing, in_project(path, location.project)) for path in candidates(other))


IMAGE = _ImageRef("images", "global")
