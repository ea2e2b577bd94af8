"""`hypercompute orphans`."""

import json
import os
import shlex
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import HypercomputeError


@dataclass(frozen=True)
class _Stack:
    """The user's own stack, read through their own CLI and login."""

    folder: Path
    name: str | None

    def pulumi(self, *arguments: str) -> str:
        from ..sandbox import pulumi_cli

        command = [str(pulumi_cli.find().path), *arguments, "--non-interactive"]
        command += [f"--stack={self.name}"] if self.name else []
        environ = {**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"}
        done = subprocess.run(command, cwd=self.folder, env=environ, capture_output=True, encoding="utf-8")
        if done.returncode:
            hint = "Run this in a Pulumi project, or pass --cwd and --stack."
            raise HypercomputeError(f"`pulumi {' '.join(arguments)}` failed: {done.stderr.strip()}", hint)
        return done.stdout.strip()

    def config(self, keys: list[str]) -> dict[str, str]:
        listed = json.loads(self.pulumi("config", "--json"))
        return {
            key: listed[key].get("value") or self.pulumi("config", "get", key)
            for key in keys
            if key in listed
        }

    def resources(self) -> list[dict[str, Any]]:
        return json.loads(self.pulumi("stack", "export"))["deployment"].get("resources") or []


def orphans(
    stack: Annotated[str | None, typer.Option("--stack", "-s", help="Default: the selected stack.")] = None,
    cwd: Annotated[
        Path, typer.Option("--cwd", "-C", exists=True, file_okay=False, help="The project's folder.")
    ] = Path(),
    project: Annotated[
        list[str] | None,
        typer.Option(help="A Google Cloud project to search, beside those that the stack names."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the cloud objects that have this stack's owner tag but are not in its state. Deletes nothing."""
    from ..core.gcp.call import Call, SystemClock
    from ..core.gcp.connection import Cloud, Connection
    from ..core.gcp.settings import CONNECTION, DEFAULTS, Settings
    from ..core.schema import values
    from ..core.schema.owner_tags import OwnerTag, stack_key
    from ..core.schema.references import Location
    from ..engine import RECORD_KEY
    from ..engine.default_owner import default_owner
    from ..engine.orphans import find_orphans
    from ..engine.runtime import Runtime
    from ..engine.state import ResourceMeta, migrate

    source = _Stack(cwd.resolve(), stack)
    config = source.config(["hypercompute:owner", *(f"gcp:{key}" for key in DEFAULTS | CONNECTION)])
    setting = config.pop("hypercompute:owner", None) or default_owner(os.environ, source.folder)
    settings = Settings({key.removeprefix("gcp:"): value for key, value in config.items()}, os.environ)
    full_name = source.pulumi("stack", "--show-name", "--fully-qualify-stack-names").split("/")
    if len(full_name) != 3:
        raise HypercomputeError("This backend's stacks have no project.", "Run `pulumi state upgrade`.")
    stacks = {stack_key(full_name[0], full_name[1], full_name[2], setting)}
    named, in_state = {*(project or ()), settings.get("project")}, set()
    fleets: set[str] = set()
    for resource in source.resources():
        outputs = migrate(resource["type"].rpartition(":")[2], resource.get("outputs") or {})
        if (meta := ResourceMeta.of(outputs)).owner:
            Runtime(os.environ).require_same_cloud(meta)
            stacks.add(
                OwnerTag(meta.holder or meta.owner, "").stack
            )  # It may be from another machine or name.
            named.add(Location.of(resource["id"]).project)
            in_state.add((resource["id"], outputs[RECORD_KEY].get("uid")))
            if resource["type"].endswith(":Fleet"):
                in_state |= {(member["id"], None) for member in outputs.get("members", ())}
                fleets |= {meta.owner, meta.holder}
    try:
        projects = sorted({values.project(name) for name in named if name})
    except ValueError as error:
        raise HypercomputeError(f"--project or gcp:project: {error}.") from None
    if not projects:
        raise HypercomputeError("The stack names no Google Cloud project.", "Pass --project.")

    found, failures = find_orphans(
        Cloud(Connection(settings), Call(SystemClock(), 120)), projects, stacks, in_state, fleets
    )
    if as_json:
        typer.echo(json.dumps([asdict(orphan) for orphan in found], indent=2))
    elif not found:
        typer.echo(f"No orphans {'found so far ' if failures else ''}in {', '.join(projects)}.")
    else:
        for orphan in found:
            age = "" if orphan.age_seconds is None else f"{values.elapsed(orphan.age_seconds)} old"
            details = "; ".join(filter(None, (orphan.size, orphan.state, age)))
            remove = shlex.join(orphan.command) or "see its reference page"
            typer.echo(f"{orphan.kind} {orphan.id}\n  {details}\n  remove: {remove}")
        if sum(orphan.kind == "ComputeResource" for orphan in found) > 1:
            typer.echo("\nAfter removing a ComputeResource, run this again: the others' commands change.")
        typer.echo("\n`pulumi up` resumes any that the program still declares. Nothing was deleted.")
    if failures:
        raise HypercomputeError("The search was incomplete:\n  " + "\n  ".join(failures))
