"""The gcloud commands that `hypercompute orphans` prints."""

from __future__ import annotations

from ..schema.references import Place, is_zone


def gcloud(verb: str, *arguments: str, at: str, scope: str | None = None) -> list[str]:
    """A command, followed by the project and location of the resource id `at`.

    `scope` names the location's flag, where that is not "zone" or "region".
    """
    place = Place.of(at)
    scope = scope or ("zone" if is_zone(place.location or "") else "region")
    where = f"--{scope}={place.location}" if place.location else "--global"
    return ["gcloud", *verb.split(), *arguments, f"--project={place.project}", where]
