"""Checks the credentials, their quota project, and that each API answers."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from pulumi_hypercompute.core.gcp import credentials
from pulumi_hypercompute.core.gcp.api_errors import ApiError, Cause
from pulumi_hypercompute.core.gcp.call import Call, SystemClock
from pulumi_hypercompute.core.gcp.connection import Cloud, Connection
from pulumi_hypercompute.core.gcp.settings import Settings
from pulumi_hypercompute.errors import HypercomputeError, TimedOutError

from .finding import Finding

_RETRY_SECONDS = 5
# One harmless read of each API, and what needs that API.
_READS = {
    "tpu": ("v2/projects/{}/locations/-/nodes", "TPU nodes and queued resources"),
    "compute": ("compute/v1/projects/{}/global/instanceTemplates", "slices and groups"),
    "hypercomputecluster": ("v1/projects/{}/locations", "clusters"),
}


def check_access(settings: Settings) -> Generator[Finding, None, Cloud | None]:
    """Returns a connection for further reads, if Compute Engine answers."""
    connection = Connection(settings)
    if settings.emulator:
        identity = f"none, as calls go to the emulator at {settings.emulator}"
    else:
        connection.credentials  # noqa: B018 - Raises if there are none.
        identity = credentials.source_of(settings)[0]
        if account := settings.get("impersonateServiceAccount"):
            identity += f", acting as {account}"
    if not (project := settings.get("project")):
        yield Finding("warn", "Credentials", f"{identity}; not tried, as no project is set")
        return None

    def attempt(api: str) -> HypercomputeError | None:
        try:
            Cloud(connection, Call(SystemClock(), _RETRY_SECONDS)).json(
                api, "GET", _READS[api][0].format(project)
            )
        except TimedOutError as error:
            fix = (
                "Start it, or unset HYPERCOMPUTE_EMULATOR_HOST."
                if settings.emulator
                else "Check the network."
            )
            return HypercomputeError(error.message, fix)
        except HypercomputeError as error:
            return error
        return None

    with ThreadPoolExecutor() as pool:
        errors = dict(zip(_READS, pool.map(attempt, _READS), strict=True))
    for error in errors.values():
        if isinstance(error, ApiError) and error.cause is Cause.CREDENTIALS:
            yield Finding("FAIL", "Credentials", f"{identity}: {error.api_message}", "Renew or replace them.")
            return None
    yield Finding("ok", "Credentials", identity)
    if not settings.emulator:
        yield _check_quota_project(settings, connection.credentials.quota_project_id)
    for api, error in errors.items():
        if error is None:
            yield Finding("ok", "API", f"{api} answers")
        else:
            # Few programs use all three.
            level: Literal["FAIL", "warn"] = "FAIL" if all(errors.values()) else "warn"
            yield Finding(level, "API", f"{api}, for {_READS[api][1]}: {error.message}", error.hint)
    return None if errors["compute"] else Cloud(connection, Call(SystemClock(), _RETRY_SECONDS))


def _check_quota_project(settings: Settings, sent: str | None) -> Finding:
    if sent and settings.user_project_override is None and sent != settings.get("project"):
        seen = f"Calls count against {sent}, which comes from your login and is not the stack's project."
        return Finding(
            "warn", "Quota project", seen, "Run `pulumi config set gcp:userProjectOverride false`."
        )
    return Finding("ok", "Quota project", sent or "none is sent")
