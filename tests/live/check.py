"""Checks the provider against a real project: `python3 run.py python -m tests.live.check`.

It creates, refreshes, edits and destroys the cheapest resources, and then asks Google whether they are gone.
Exit status: 0 passed, 1 failed, 2 not started, 3 something may be left, 130 interrupted.
"""

import argparse
import contextlib
import functools
import os
import re
import secrets
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pulumi_hypercompute.catalog import shapes
from pulumi_hypercompute.compute.shared.api import Compute
from pulumi_hypercompute.core.gcp.api_errors import ApiError, Cause
from pulumi_hypercompute.core.gcp.call import Call, SystemClock
from pulumi_hypercompute.core.gcp.connection import Cloud, Connection
from pulumi_hypercompute.core.gcp.settings import Settings
from pulumi_hypercompute.core.schema.values import counted
from pulumi_hypercompute.errors import HypercomputeError
from pulumi_hypercompute.sandbox.environment import without_cloud_settings
from pulumi_hypercompute.sandbox.fence import shared_fence
from pulumi_hypercompute.testing import Stack
from pulumi_hypercompute.tpu.shared.api import Tpu
from tests.live.recorder import Mask, Recorder

SMALLEST_TPU = "v5litepod-1"
HOW_TO_START = "To accept that and run it, set HYPERCOMPUTE_LIVE_PROJECT and HYPERCOMPUTE_LIVE_ZONE."
PATIENCE = 1200
"""Seconds for the removal of one leftover."""


class CheckFailed(Exception):
    pass


def cost(tpu, queued=None, pod=None):
    free = "a workload policy, an instance template and a group of no VMs, which are not billed"
    billed = [f"one spot {tpu} TPU node with a public address"] if tpu else []
    billed += [f"one spot {queued} queued resource ({size(queued)}) with public addresses"] if queued else []
    billed += [f"one spot {pod} slice ({size(pod)}) with a 100 GB disk on each VM"] if pod else []
    if not billed:
        return f"Cost: none. It makes {free}."
    return (
        f"Cost: {'; '.join(billed)}. Each is billed from its create to its delete, at the prices of "
        f"https://cloud.google.com/tpu/pricing. It also makes {free}. HYPERCOMPUTE_LIVE_TPU=none leaves "
        "the node out."
    )


def size(accelerator_type):
    shape = shapes.of_type(accelerator_type)
    return f"{counted(shape.chips, 'chip')} on {counted(shape.hosts, 'VM')}"


def extra(name):
    """The TPU type of an opt-in part, or None. Raises ValueError for one whose cost cannot be stated."""
    if (written := setting(name)).lower() in ("", "none"):
        return None
    try:
        if (shape := shapes.of_type(written)) is None:
            raise ValueError("give a TPU type that `hypercompute shapes` lists")
        if name == "SLICE" and (shape.hosts == 1 or not shapes.GENERATIONS[shape.generation].in_groups):
            raise ValueError('give a type of several VMs that groups offer, such as "v5p-16" or "v6e-16"')
    except ValueError as error:
        raise ValueError(f"HYPERCOMPUTE_LIVE_{name} is {written!r}: {error}.") from None
    return written


def say(text):
    with contextlib.suppress(OSError):  # The clean-up must outlive the terminal.
        print(text.rstrip("\n"), flush=True)


def setting(name):
    return os.environ.get(f"HYPERCOMPUTE_LIVE_{name}", "").strip()


def chosen_tpu():
    return None if setting("TPU").lower() == "none" else setting("TPU") or SMALLEST_TPU


@dataclass(frozen=True)
class Run:
    project: str
    zone: str
    tpu: str | None
    name: str
    """How every object's name starts. It is random, so whatever has it is this run's to delete."""
    queued: str | None = None
    pod: str | None = None

    @property
    def region(self):
        return self.zone.rpartition("-")[0]

    def objects(self):
        """The names that are known beforehand: all but those of the slice's template and policy."""
        groups = f"zones/{self.zone}/instanceGroupManagers"
        paths = [f"{groups}/{self.name}-slice"] if self.pod else []
        paths += [f"locations/{self.zone}/queuedResources/{self.name}-queued"] if self.queued else []
        paths += [f"locations/{self.zone}/nodes/{self.name}"] if self.tpu else []
        places = (groups, "global/instanceTemplates", f"regions/{self.region}/resourcePolicies")
        paths += [f"{place}/{self.name}" for place in places]
        return [f"projects/{self.project}/{path}" for path in paths]

    def collections(self):
        """Where anything can be left: what is billed first, and each kind before those that it uses."""
        places = [f"zones/{self.zone}/instanceGroupManagers"]
        if self.tpu or self.queued:
            places += [f"locations/{self.zone}/queuedResources", f"locations/{self.zone}/nodes"]
        places += ["global/instanceTemplates", f"regions/{self.region}/instanceTemplates"]
        places += [f"regions/{self.region}/resourcePolicies"]
        return [f"projects/{self.project}/{place}" for place in places]


class Google:
    """The run's objects as the APIs have them, whatever Pulumi's state says."""

    def __init__(self):
        self.connection = Connection(Settings({}, os.environ))

    def verbs(self, name, limit):
        cloud = Cloud(self.connection, Call(SystemClock(), limit))
        if "/nodes/" in name:
            return cloud.call, Tpu(cloud).get, lambda node: Tpu(cloud).start("delete_node", name=node)
        if "/queuedResources/" in name:
            delete = functools.partial(Tpu(cloud).start, "delete_queued_resource", force=True)
            return cloud.call, Tpu(cloud).get, lambda request: delete(name=request)
        return cloud.call, Compute(cloud).get, Compute(cloud).delete

    def named(self, collection, start):
        """The objects of a collection whose names have that start."""
        cloud = Cloud(self.connection, Call(SystemClock(), PATIENCE))
        if "/locations/" in collection:
            items = Tpu(cloud).list_all(*collection.rsplit("/", 1))
        else:
            items = Compute(cloud).list_all(collection)
        names = [item["name"].rpartition("/")[2] for item in items]
        return [f"{collection}/{name}" for name in names if name.startswith(start)]

    def get(self, name):
        _, get, _ = self.verbs(name, 30)
        return get(name)

    def remove(self, name):
        """Returns whether there was anything to remove."""
        call, get, delete = self.verbs(name, PATIENCE)
        attempts = 0
        while get(name) is not None:
            try:
                delete(name)
            except ApiError as error:
                # Any other refusal may only mean that it is still being created or deleted.
                if error.cause in (Cause.PERMISSION, Cause.ZONE_CLOSED, Cause.CREDENTIALS):
                    raise
            call.back_off(attempts, "being deleted")
            attempts += 1
        return attempts > 0


class Pulumi:
    """A throw-away stack with the user's credentials and network. No signal cuts its clean-up short."""

    def __init__(self, run, folder, recorder):
        fenced = dict.fromkeys([*shared_fence().variables(), "CLOUDSDK_CONFIG"])
        scrubbed = os.environ.keys() - without_cloud_settings(os.environ).keys()
        own = {name: os.environ.get(name) for name in [*fenced, *scrubbed, "HYPERCOMPUTE_EMULATOR_HOST"]}
        own |= recorder.variables() if recorder else {}
        config = {"gcp:project": run.project, "gcp:region": run.region, "gcp:zone": run.zone}
        config |= {"name": run.name, "tpu": run.tpu, "queued": run.queued, "slice": run.pod, "label": "first"}
        self.stack = Stack(folder, None, Path(__file__).with_name("program.py"), config, env=own)
        self.interrupted = self.cleaning = False
        self._process = None
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._interrupt)

    def _interrupt(self, *_):
        # A second SIGINT would make Pulumi quit without saving what it has made.
        if not (self.interrupted or self.cleaning) and self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGINT)
        self.interrupted = True

    def run(self, command, *flags):
        if self.interrupted and not self.cleaning:
            raise CheckFailed("it was interrupted")
        say(f"\n$ pulumi {' '.join([command, *flags])}")
        self._process = self.stack.start(command, *flags)
        for line in self._process.stdout:
            say(line)
        status, self._process = self._process.wait(), None
        if status:
            raise CheckFailed(f"`pulumi {command}` failed")


def exercise(run, pulumi, google):
    def live_ids(label):
        found = {name: google.get(name) for name in run.objects()}
        for name, body in found.items():
            if body is None:
                raise CheckFailed(f"{name} does not exist")
            labels = body.get("allInstancesConfig", {}).get("properties", body).get("labels", {})
            if (
                re.search(f"/(nodes|instanceGroupManagers)/{run.name}$", name)
                and labels.get("live-check") != label
            ):
                raise CheckFailed(f'{name} lacks the label "{label}"')
            if "/nodes/" in name and not (body["state"] == "READY" and pulumi.stack.outputs()["worker_ips"]):
                raise CheckFailed(f"{name} is {body['state']}, or has no address")
            if "/queuedResources/" in name and body["state"]["state"] != "ACTIVE":
                raise CheckFailed(f"{name} is {body['state']['state']}")
        return [body.get("id") or body["createTime"] for body in found.values()]

    pulumi.run("up", "--skip-preview")
    created = live_ids("first")
    outputs = pulumi.stack.outputs()
    for part, accelerator_type in (("queued", run.queued), ("slice", run.pod)):
        if accelerator_type and len(outputs[part]) != shapes.of_type(accelerator_type).hosts:
            raise CheckFailed(f"the {accelerator_type} has {len(outputs[part])} addresses, not one a VM")
    if run.pod and (state := outputs.get("topology_state")) != "ACTIVE":
        raise CheckFailed(f"the slice's topology is {state}")
    pulumi.stack.set_config("label", "second")
    pulumi.run("up", "--skip-preview")
    if live_ids("second") != created:
        raise CheckFailed("a new label replaced an object")
    pulumi.run("preview", "--refresh", "--expect-no-changes")


def sweep(run, google):
    """Removes what is left. Returns the names that it removed, and those that may still exist."""
    removed, left = [], []

    @contextlib.contextmanager
    def noting_failure(name):
        try:
            yield
        except HypercomputeError as error:
            say(f"MAY BE LEFT: {name}: {error}")
            left.append(name)

    for collection in run.collections():
        # A list can lag behind a create, or be refused, so the known names are tried as well.
        names = [name for name in run.objects() if name.startswith(f"{collection}/")]
        with noting_failure(f"{collection}/{run.name}*"):
            names += google.named(collection, run.name)
        for name in dict.fromkeys(names):
            with noting_failure(name):
                removed += [name] if google.remove(name) else []
    for name in removed:
        say(f"Removed {name}")
    say(f"Try again with `--clean-up {run.name}`." if left else "Nothing is left.")
    return removed, left


def check(run, google, recorder):
    for name in run.objects():  # Bad credentials or a disabled API end it before anything is made.
        google.get(name)
    say(f"Every name starts {run.name}. If this process is killed, run it with `--clean-up {run.name}`.")
    failures = []
    with tempfile.TemporaryDirectory(prefix="hypercompute-live-") as folder:
        pulumi = Pulumi(run, folder, recorder)
        try:
            exercise(run, pulumi, google)
        except (CheckFailed, HypercomputeError) as error:
            failures.append(str(error))
        finally:
            pulumi.cleaning = True
            try:
                pulumi.run("destroy", "--skip-preview")
            except CheckFailed as error:
                failures.append(str(error))
            finally:
                removed, left = sweep(run, google)
    failures += [f"`pulumi destroy` left {name}" for name in removed]
    failures += [f"{name} may be left" for name in left]
    say("INTERRUPTED" if pulumi.interrupted else f"FAILED: {'; '.join(failures)}" if failures else "PASSED")
    return 3 if left else 130 if pulumi.interrupted else 1 if failures else 0


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.live.check", description=__doc__)
    parser.add_argument("--clean-up", metavar="NAME", help="only remove what a killed run left")
    earlier = parser.parse_args().clean_up
    try:
        queued, pod = extra("QUEUED"), extra("SLICE")
    except ValueError as error:
        parser.error(str(error))
    if earlier is None:
        say(cost(chosen_tpu(), queued, pod))
    elif not re.fullmatch("hc-live-[0-9a-f]{12}", earlier):
        parser.error(f"--clean-up is {earlier!r}. Give the name that a run printed, which starts hc-live-.")
    project, zone = setting("PROJECT"), setting("ZONE")
    if not (project and zone):
        say(HOW_TO_START)
        return 2
    if not re.fullmatch(r"[a-z]+(-[a-z]+)*[0-9]+-[a-z0-9]+", zone):
        parser.error(f"HYPERCOMPUTE_LIVE_ZONE is {zone!r}. Give a zone such as us-west4-a.")
    if not re.fullmatch(r"[a-z0-9][-a-z0-9.:]*", project):
        parser.error(f"HYPERCOMPUTE_LIVE_PROJECT is {project!r}. Give a project's id.")
    run = Run(project, zone, chosen_tpu(), earlier or f"hc-live-{secrets.token_hex(6)}", queued, pod)
    try:
        google = Google()
        emulator = google.connection.settings.emulator
        say(f"Project {project}, zone {zone}{f', on the emulator at {emulator}' if emulator else ''}.")
        if earlier:
            return 3 if sweep(run, google)[1] else 0
        if not (path := setting("SAVE")):
            return check(run, google, None)
        try:
            file = Path(path).open("x", encoding="utf-8")  # noqa: SIM115 - Only its opening is guarded.
        except OSError as error:
            parser.error(
                f"HYPERCOMPUTE_LIVE_SAVE is {path!r}: {error.strerror}. Give the path of a new file."
            )
        say(f"Google's answers go to {path}, masked. Read it before you share it.")
        with file:
            return check(run, google, Recorder(google.connection.settings, file, Mask(project, run.name)))
    except HypercomputeError as error:
        say(f"NOT STARTED: {error}")
        return 2


if __name__ == "__main__":
    sys.exit(main())
