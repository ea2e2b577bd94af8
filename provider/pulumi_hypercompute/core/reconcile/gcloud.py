"""The gcloud commands that `hypercompute orphans` prints."""

from ..schema.references import Location, is_zone


def gcloud(verb: str, *arguments: str, at: str, scope: str | None = None) -> list[str]:
    """A command, followed by the project and location of the resource id `at`.

    `scope` names the location's flag, where that is not "zone" or "region".
    """
    location = Location.of(at)
    scope = scope or ("zone" if is_zone(location.zone_or_region or "") else "region")
    where = f"--{scope}={location.zone_or_region}" if location.zone_or_region else "--global"
    return ["gcloud", *verb.split(), *arguments, f"--project={location.project}", where]
