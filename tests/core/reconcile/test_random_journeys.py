"""Random edits, faults, interruptions, refreshes and hosts. Afterwards the cloud equals the program."""

import contextlib

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from pulumi_hypercompute.core.schema.owner_tags import split_labels
from pulumi_hypercompute.emulator import Emulator, Fault, ManualClock, Scenario
from tests.support.engine import Engine, Failed
from tests.support.hosts import HOSTS
from tests.support.properties import examples

ZONES = ["us-east5-b", "us-east1-d"]
MAPS = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["1", "2", ""]), max_size=3)
EDITS = st.fixed_dictionaries(
    {},
    optional={
        "labels": MAPS,
        "metadata": MAPS,
        "tags": st.lists(st.sampled_from(["web", "ssh"]), unique=True),
        "description": st.sampled_from(["", "one"]),
        "accelerator_type": st.sampled_from(["v5e-4", "v5litepod-4", "v6e-8"]),
        "zones": st.lists(st.sampled_from(ZONES), unique=True, min_size=1),
        "desired_state": st.sampled_from(["running", "stopped"]),
        "network_config": st.fixed_dictionaries({}, optional={"enable_external_ips": st.booleans()}),
    },
)
FAULTS = st.builds(
    Fault,
    st.sampled_from(
        [
            *("lose-reply", "reset", "429", "503", "permission", "bad-request"),
            *(
                "operation-stays-open",
                "operation-fails",
                "operation-fails-and-object-goes",
                "forget-operation",
            ),
        ]
    ),
    skip=st.integers(0, 4),
)


class Journey(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cloud = Emulator(clock=ManualClock(), scenario=Scenario.uniform(0.5)).start()
        self.engine = Engine(self.cloud)
        self.program = {"zones": ZONES, "accelerator_type": "v6e-8", "desired_state": "running"}

    @initialize(edit=EDITS, host=st.sampled_from(HOSTS))
    def start(self, edit, host):
        self.program |= edit
        self.engine.host = host

    @rule(host=st.sampled_from(HOSTS))
    def choose_host(self, host):
        self.engine.host = host

    @rule(edit=EDITS, fault=st.none() | FAULTS, limit=st.sampled_from([600, 600, 0.2]))
    def up(self, edit, fault, limit):
        self.program |= edit
        self.engine.timeouts = dict.fromkeys(("create", "update", "delete"), limit)
        if fault:
            self.cloud.inject(fault)
        with contextlib.suppress(Failed):
            self.engine.up("TpuNode", "it", **self.program)
        self.cloud.clear_faults()

    @rule()
    def refresh(self):
        self.engine.refresh()

    @rule(zone=st.sampled_from(ZONES), full=st.booleans())
    def stock_moves(self, zone, full):
        (self.cloud.stock_out if full else self.cloud.restock)(zone)

    @precondition(lambda self: any(row.state == "READY" for row in self.cloud.objects()))
    @rule(what=st.sampled_from(["remove", "terminate", "edit"]))
    def somebody_meddles(self, what):
        (row,) = self.cloud.objects()
        if what == "remove":
            self.cloud.remove(row.name)
        elif what == "terminate":
            self.cloud.set_node_state(row.name, "TERMINATED")
        else:
            self.cloud.modify(row.name, {"description": "theirs", "metadata": {"ssh-keys": "theirs"}})

    @invariant()
    def what_exists_is_in_the_state(self):
        assert {row.name for row in self.cloud.objects()} <= {
            saved.id for saved in self.engine.state.values()
        }

    def teardown(self):
        try:
            self.settle_and_compare()
        finally:
            self.cloud.stop()

    def settle_and_compare(self):
        self.cloud.advance(60)
        for zone in ZONES:
            self.cloud.restock(zone)
        self.engine.timeouts, program = dict.fromkeys(("create", "update", "delete"), 600), self.program
        self.engine.refresh()
        self.engine.up("TpuNode", "it", **program)
        (row,) = self.cloud.objects()
        live = self.cloud.get(row.name)
        assert row.location in program["zones"]
        assert live["state"] == {"running": "READY", "stopped": "STOPPED"}[program["desired_state"]]
        assert live["acceleratorType"] == program["accelerator_type"].replace("v5e", "v5litepod")
        assert split_labels(live["labels"])[0] == program.get("labels", {})
        ours = {key: value for key, value in live.get("metadata", {}).items() if key != "ssh-keys"}
        assert ours == program.get("metadata", {})
        assert set(live.get("tags", ())) == set(program.get("tags", ()))
        assert live.get("description", "") == program.get("description", "")
        external = program.get("network_config", {}).get("enable_external_ips", False)
        assert live["networkConfig"].get("enableExternalIps", False) == external
        self.engine.refresh()
        assert self.engine.preview("TpuNode", "it", **program).op == "same"
        self.engine.destroy()
        assert self.cloud.objects() == []


TestJourney = Journey.TestCase
# Shrinking a failure would take minutes.
TestJourney.settings = settings(max_examples=examples(40), stateful_step_count=12, phases=[Phase.generate])
