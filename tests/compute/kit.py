"""What the Compute tests share."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pulumi

import pulumi_hypercompute as hc
from tests.support.checks import writes
from tests.support.engine import Failed

ZONE, REGION = "us-east5-b", "us-east5"
COS = [{"source_image": "cos-cloud/cos-121-lts"}]
H100 = {"machine_type": "a3-highgpu-8g", "disks": COS}
FLEX = H100 | {"capacity": "flex-start", "max_run_duration": "4h"}


class Program:
    """Remembers each resource's latest arguments, so that a test can edit one and ask about all."""

    def __init__(self, engine):
        self.engine, self.cloud, self.declared = engine, engine.emulator, {}

    def up(self, kind, name, /, **arguments):
        self.declared[name] = (kind, arguments)
        return self.engine.up(kind, name, **arguments)

    def edit(self, name, /, **edits):
        kind, arguments = self.declared[name]
        return self.up(kind, name, **arguments | edits)

    def preview(self, name, /, **edits):
        kind, arguments = self.declared[name]
        return self.engine.preview(kind, name, **arguments | edits)

    def parts(self, topology="2x4", **template):
        """A template and a policy, as arguments for a group."""
        made = self.up("InstanceTemplate", "template", **{"machine_type": "ct6e-standard-4t"} | template)
        found = {"zone": ZONE, "instance_template": made.id}
        if topology:
            policy = self.up("WorkloadPolicy", "policy", region=REGION, accelerator_topology=topology)
            found["resource_policies"] = {"workload_policy": policy.id}
        return found

    def group(self, topology="2x4", template=None, /, **arguments):
        return self.up("InstanceGroup", "group", **self.parts(topology, **template or {}) | arguments)

    def slice(self, **arguments):
        """Runs the real component in this process, with the engine behind it. Returns the steps by name."""
        mocks = _Forwarding(self)

        async def run():
            pulumi.runtime.set_mocks(mocks, preview=False)
            pulumi.runtime.set_all_config({f"gcp:{key}": value for key, value in self.engine.config.items()})
            pod = hc.AcceleratorSlice("pod", **arguments)
            await asyncio.wait_for(pod.group.urn.future(), 60)

        self.engine.begin()
        # The SDK keeps its settings in context variables, which end with this thread.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, run()).result()
        if mocks.failure:
            raise mocks.failure
        self.engine.finish()
        return mocks.steps

    def live(self, name="group"):
        return self.cloud.get(self.engine.state[name].id)

    def changes(self):
        """The calls so far that change something, as (method, last segment of the path)."""
        return [(sent.method, sent.path.rpartition("/")[2]) for sent in writes(self.cloud)]

    def is_settled(self):
        self.engine.refresh()
        return {self.preview(name).op for name in self.declared} == {"same"}

    def settle_and_destroy(self, *left):
        assert self.is_settled()
        self.engine.destroy()
        assert [row.name for row in self.cloud.objects()] == list(left)


class _Forwarding(pulumi.runtime.Mocks):
    def __init__(self, program):
        self.program, self.steps, self.lock, self.failure = program, {}, threading.Lock(), None

    def new_resource(self, args):
        if not args.custom:
            return None, {}
        kind = args.typ.rpartition(":")[2]
        arguments = {key: value for key, value in args.inputs.items() if not key.startswith("__")}
        with self.lock:
            self.program.declared[args.name] = (kind, arguments)
            try:
                step = self.steps[args.name] = self.program.engine.apply(kind, args.name, **arguments)
            except Failed as failure:
                self.failure = self.failure or failure
                return "failed", {}
        return step.id, step.outputs

    def call(self, args):
        raise AssertionError(args.token)
