"""`hypercompute plan`: a preview with totals, and with the deletions that Pulumi asks no provider about."""

import json
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from ...engine import plan_report
from ...errors import HypercomputeError
from .._terminal import printable
from ..stack import CwdOption, DeployedStack, JsonOption, Pulumi, StackOption
from . import formats
from .review import review


def plan(
    flags: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FLAGS",
            help="After --, flags for `pulumi preview`, such as --refresh.",
            show_default=False,
        ),
    ] = None,
    stack: StackOption = None,
    cwd: CwdOption = Path(),
    as_json: JsonOption = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a comment for a pull request.")] = False,
) -> None:
    """Preview the stack's chips, cost and losses.

    It shows the totals before and after, and then every change, worst first. It changes nothing.
    """
    if as_json and markdown:
        raise HypercomputeError("--json excludes --markdown.", "Keep one of the two.")
    _refuse_other_stack(flags or [])
    pulumi = Pulumi(cwd.resolve(), stack)
    deployed = DeployedStack.read(pulumi)
    prices = deployed.prices(pulumi.folder)
    with tempfile.TemporaryDirectory(prefix="hypercompute-plan-") as folder:
        (report := Path(folder, "report")).touch()
        digest = _preview(pulumi, flags or [], report)
        found = review(deployed, digest, plan_report.read(report), prices)
    typer.echo((formats.as_json if as_json else formats.as_markdown if markdown else formats.as_text)(found))


def _refuse_other_stack(flags: list[str]) -> None:
    """The state and the settings are read apart from the preview, and must be those that it uses."""
    for flag in flags:
        if flag.startswith(("--stack", "--cwd", "--config", "-s", "-C", "-c")):
            raise HypercomputeError(
                f"{printable(flag.partition('=')[0])} cannot be passed on to `pulumi preview`.",
                "Put --stack and --cwd before the --, and settings in the stack's own file.",
            )


def _preview(pulumi: Pulumi, flags: list[str], report: Path) -> dict[str, Any]:
    done = pulumi.run("preview", "--json", "--color=never", *flags, **{plan_report.VARIABLE: str(report)})
    try:
        digest: dict[str, Any] = json.loads(done.stdout)
    except ValueError:
        raise HypercomputeError(f"`pulumi preview` failed: {(done.stderr or done.stdout).strip()}") from None
    if done.returncode:
        said = digest.get("diagnostics") or ()
        errors = [each["message"].strip() for each in said if each.get("severity") in ("error", "info#err")]
        lines = "\n".join(dict.fromkeys([*errors, done.stderr.strip()])).splitlines()
        raise HypercomputeError(
            "\n  ".join(["The preview failed, so there is no plan.", *map(printable, lines)])
        )
    return digest
