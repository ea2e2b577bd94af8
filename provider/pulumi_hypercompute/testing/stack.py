"""A throw-away stack, driven through the real Pulumi CLI."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self
from urllib.parse import unquote

import yaml

from pulumi_hypercompute.errors import HypercomputeError
from pulumi_hypercompute.host import discovery
from pulumi_hypercompute.sandbox import pulumi_cli
from pulumi_hypercompute.sandbox.environment import PROJECT, private_environment
from pulumi_hypercompute.sandbox.fence import shared_fence

_SUMMARY = re.compile(r"^Resources:\n((?:[ \t]+\S.*\n?)*)", re.MULTILINE)
_COUNT = re.compile(r"^[ \t]+[-+~=<>]+ ?(\d+) (?:to )?(\w+)", re.MULTILINE)
_OPERATIONS = {
    "created": "create",
    "updated": "update",
    "replaced": "replace",
    "deleted": "delete",
    "imported": "import",
    "discarded": "discard",
}
# The key under which Pulumi's state marks a value that is not plain JSON, such as a secret.
_SPECIAL_VALUE = "4dabf18193072939515e22adb298388d"


class _HasAddress(Protocol):
    @property
    def address(self) -> str: ...


@dataclass(frozen=True)
class Result:
    """What one run of the CLI did."""

    returncode: int
    text: str
    """Standard output and standard error together, without colour."""

    @property
    def changes(self) -> dict[str, int]:
        """The counts in the CLI's summary, such as `{"create": 2, "replace": 1}`; empty when nothing changes.

        As in the CLI, the stack itself counts as a resource when it is created or deleted.
        """
        summaries = _SUMMARY.findall(self.text)
        counts = _COUNT.findall(summaries[-1]) if summaries else []
        return {_OPERATIONS.get(word, word): int(count) for count, word in counts}


class CommandFailedError(AssertionError):
    """The CLI failed where it was expected to succeed."""

    def __init__(self, arguments: tuple[str, ...], result: Result) -> None:
        super().__init__(f"`pulumi {' '.join(arguments)}` exited with {result.returncode}:\n{result.text}")
        self.result = result


class Stack:
    """A Pulumi project and stack in `folder`, with a private backend, that can reach only loopback.

    Args:
        folder: Where the project is made. It must be empty, new, or the folder of an earlier `Stack`.
        emulator: An `Emulator`, its `host:port`, or None to leave the endpoints to `config` and `env`.
        program: Python source, or the `Path` of a Python file or of a project's folder, which is copied.
        config: Stack config. `gcp:project` is "demo" unless given; None leaves a key unset.
        name: The stack's name.
        project: The Pulumi project's name, unless `program` is a project with a name of its own.
        env: Environment variables for the CLI and the program; None removes one.
    """

    def __init__(
        self,
        folder: Path,
        emulator: _HasAddress | str | None,
        program: str | Path = "",
        config: Mapping[str, object] | None = None,
        name: str = "dev",
        project: str = "test",
        env: Mapping[str, str | None] | None = None,
    ) -> None:
        self.folder = Path(folder).resolve()
        private = self.folder / ".hypercompute" / "test"
        if (self.folder / "Pulumi.yaml").exists() and not private.exists():
            raise HypercomputeError(
                f"{self.folder} holds a Pulumi project, which Stack would overwrite. "
                "Give it an empty folder, and pass the project as `program`."
            )
        address = emulator if emulator is None or isinstance(emulator, str) else emulator.address
        variables = {
            **private_environment(private, address, shared_fence()),
            "PULUMI_STACK": name,
            "PULUMI_SKIP_CONFIRMATIONS": "true",
            "NO_COLOR": "1",
            **(env or {}),
        }
        self.env = {key: value for key, value in variables.items() if value is not None}
        """The whole environment of each command. Changes to it count from the next one."""
        self._cli = pulumi_cli.find().path
        self._started: list[subprocess.Popen[str]] = []
        self.project = self._make_project(program, project)
        self._make_stack()
        self._select_stack()
        for key, value in {"gcp:project": PROJECT, **(config or {})}.items():
            self.set_config(key, value)

    @property
    def name(self) -> str:
        return self.env["PULUMI_STACK"]

    def write(self, source: str) -> None:
        """Replaces the program. The source may be indented as a whole."""
        (self.folder / "__main__.py").write_text(textwrap.dedent(source), encoding="utf-8")
        # Python would take an edit of the same length, within the same second, for no edit.
        shutil.rmtree(self.folder / "__pycache__", ignore_errors=True)

    def set_config(self, key: str, value: object, secret: bool = False) -> None:
        """Sets one key of the stack's config, or removes it when `value` is None."""
        key = key if ":" in key else f"{self.project}:{key}"
        text = value if isinstance(value, str) else json.dumps(value)
        if secret and value is not None:
            self.run("config", "set", "--secret", key, stdin=text)
            return
        path = self.folder / f"Pulumi.{self.name}.yaml"
        settings = yaml.safe_load(path.read_bytes()) if path.exists() else {}
        config = settings.setdefault("config", {})
        if value is None:
            config.pop(key, None)
        else:
            config[key] = value if isinstance(value, dict | list) else text
        path.write_text(yaml.safe_dump(settings), encoding="utf-8")

    def rename(self, name: str) -> None:
        """Renames the stack. Later commands use the new name."""
        self.run("stack", "rename", name)
        self.env["PULUMI_STACK"] = name

    def preview(self, *flags: str, check: bool = True) -> Result:
        return self.run("preview", *flags, check=check)

    def up(self, *flags: str, check: bool = True) -> Result:
        """Runs `pulumi up` without its preview."""
        return self.run("up", "--yes", "--skip-preview", *flags, check=check)

    def refresh(self, *flags: str, check: bool = True) -> Result:
        return self.run("refresh", "--yes", "--skip-preview", *flags, check=check)

    def destroy(self, *flags: str, check: bool = True) -> Result:
        return self.run("destroy", "--yes", "--skip-preview", *flags, check=check)

    def state(self) -> dict[str, Any]:
        """The state as `pulumi stack export` prints it, with secrets encrypted."""
        saved = json.loads(self._checkpoint.read_bytes())
        return {"version": saved["version"], "deployment": saved["checkpoint"].get("latest", {})}

    def outputs(self) -> dict[str, Any]:
        """The stack's outputs, with secrets in clear."""
        resources = self.state()["deployment"].get("resources", [])
        root: dict[str, Any] = next((each for each in resources if each["type"] == "pulumi:pulumi:Stack"), {})
        outputs: dict[str, Any] = root.get("outputs", {})
        if _SPECIAL_VALUE in json.dumps(outputs):
            text = self.run("stack", "output", "--json", "--show-secrets").text
            outputs, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        return outputs

    def run(self, *args: str, check: bool = True, stdin: str = "", timeout: float = 600) -> Result:
        """Runs `pulumi ARGS` to its end. With `check`, a failure raises `CommandFailedError`."""
        process = self._spawn(args, stdin=subprocess.PIPE)
        try:
            text, _ = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            _kill(process)
            _kill_plugins(process.pid, self.env["PULUMI_HOME"])
            text = f"{process.communicate()[0]}\nKilled after {timeout:g} s."
            raise CommandFailedError(args, Result(process.returncode, text)) from None
        finally:
            _kill(process)
        result = Result(process.returncode, text)
        if check and result.returncode:
            raise CommandFailedError(args, result)
        return result

    def start(self, *args: str) -> "subprocess.Popen[str]":
        """Starts `pulumi ARGS` in a process group of its own, so that `os.killpg` acts like Ctrl-C.

        Both of its streams arrive on `stdout`, as text.
        """
        self._started.append(self._spawn(args, stdin=subprocess.DEVNULL))
        return self._started[-1]

    def close(self) -> None:
        """Kills whatever `start` left running."""
        while self._started:
            process = self._started.pop()
            _kill(process)
            _kill_plugins(process.pid, self.env["PULUMI_HOME"])
            with process:  # Closes its pipe, and reaps it.
                pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _spawn(self, args: tuple[str, ...], stdin: int) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [self._cli, *args],
            cwd=self.folder,
            env=self.env,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )

    def _make_project(self, program: str | Path, name: str) -> str:
        file = self.folder / "Pulumi.yaml"
        settings: dict[str, Any] = {"name": name}
        if isinstance(program, str):
            self.write(program)
        elif program.is_dir():
            shutil.copytree(program, self.folder, ignore=self._ignored_files, dirs_exist_ok=True)
            if (program / file.name).exists():
                settings |= yaml.safe_load(file.read_bytes())
        else:
            self.write(program.read_text(encoding="utf-8-sig"))
        # The program runs in the tests' own Python, and its config stays beside it.
        settings["runtime"] = "python"
        for key in ("backend", "stackConfigDir"):
            settings.pop(key, None)
        # So does the native plugin. Found on PATH instead, it would bring a warning to every command.
        plugins = settings.setdefault("plugins", {})
        others = [each for each in plugins.get("providers", ()) if each.get("name") != "hypercompute"]
        if (launcher := discovery.launcher(self.env)).exists():
            others.append({"name": "hypercompute", "path": str(launcher.parent)})
        plugins["providers"] = others
        file.write_text(yaml.safe_dump(settings), encoding="utf-8")
        return str(settings["name"])

    def _ignored_files(self, parent: str, names: list[str]) -> list[str]:
        return [
            name
            for name in names
            if name in {".git", ".hypercompute", "__pycache__", "node_modules"}
            or re.fullmatch(r"Pulumi\..+\.ya?ml", name)  # Real stacks' settings, and their secrets.
            or Path(parent, name, "pyvenv.cfg").exists()
            or Path(parent, name).resolve() == self.folder
        ]

    @property
    def _backend(self) -> Path:
        return Path(unquote(self.env["PULUMI_BACKEND_URL"].removeprefix("file://")), ".pulumi")

    @property
    def _checkpoint(self) -> Path:
        return self._backend / "stacks" / self.project / f"{self.name}.json"

    def _make_stack(self) -> None:
        """Writes the two files that `pulumi stack init` would, without its second of work."""
        if self._checkpoint.exists():
            return
        self._checkpoint.parent.mkdir(parents=True, exist_ok=True)
        (self._backend / "meta.yaml").write_text("version: 1\n")
        empty = {"version": 3, "checkpoint": {"stack": f"organization/{self.project}/{self.name}"}}
        self._checkpoint.write_text(json.dumps(empty))

    def _select_stack(self) -> None:
        """Writes what `pulumi stack select` would, for a CLI too old to read PULUMI_STACK."""
        digest = hashlib.sha1(bytes(self.folder / "Pulumi.yaml"), usedforsecurity=False).hexdigest()
        file = Path(self.env["PULUMI_HOME"], "workspaces", f"{self.project}-{digest}-workspace.json")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps({"stack": self.name}))


def _kill(process: "subprocess.Popen[str]") -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _kill_plugins(leader: int, home: str) -> None:
    """Kills the plugins of a killed CLI, which have their own process groups and never exit. Linux only."""
    for entry in Path("/proc").glob("[0-9]*"):
        pid = int(entry.name)
        with suppress(OSError):
            # The leader's id may have been reused since, so the environment must agree.
            if (
                os.getsid(pid) == leader
                and os.fsencode(f"PULUMI_HOME={home}\0") in (entry / "environ").read_bytes()
            ):
                os.kill(pid, signal.SIGKILL)
