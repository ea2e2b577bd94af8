"""The probes against real `tf.distribute.Server` workers."""

import os
import signal

import pytest

from pulumi_hypercompute.workers.group.probes.complete_group import complete_group
from pulumi_hypercompute.workers.group.probes.get_status import StatusProbe
from pulumi_hypercompute.workers.group.results import RequiredDevices, explain
from pulumi_hypercompute.workers.shared.address import Address
from tests.peers.frameworks import Frameworks, free_ports

pytestmark = pytest.mark.peers

TWO_CPUS = RequiredDevices("CPU", 2)


@pytest.fixture
def frameworks():
    with Frameworks() as frameworks:
        yield frameworks


@pytest.fixture
def addresses():
    return [f"127.0.0.1:{port}" for port in free_ports(2)]


def ask(probe, addresses, rounds=1, required=TWO_CPUS, timeout=30):
    return [
        probe.poll([Address.parse(address) for address in addresses], required, timeout)
        for _ in range(rounds)
    ][-1]


def test_a_pod_passes_refuses_a_group_and_shows_each_fault(frameworks, addresses):
    first, second = frameworks.workers(addresses, "tpu")
    probe = StatusProbe()
    outcome = ask(probe, addresses, rounds=2)
    assert not outcome.problems
    assert [problem.expected for problem in complete_group(outcome.devices, 30)] == [
        "device names of its own"
    ] * 2
    assert explain(ask(StatusProbe(), addresses, required=RequiredDevices("TPU", 4)).problems) == (
        f"  {', '.join(addresses)}: expected 4 TPU devices, found 2 CPU"
    )

    second.kill()
    frameworks.workers(addresses, "tpu", tasks=[1])
    assert [problem.found for problem in ask(probe, addresses).problems] == ["a worker that restarted 1 time"]

    first.process.send_signal(signal.SIGSTOP)
    os.waitpid(first.process.pid, os.WUNTRACED)
    assert "frozen" in ask(probe, addresses[:1], timeout=1).problems[0].found
    first.kill()
    assert "nothing listening" in ask(probe, addresses[:1]).problems[0].found


def test_workers_without_a_leader_cannot_form_a_group(frameworks, addresses):
    frameworks.workers(addresses, "leaderless")
    problems = complete_group(ask(StatusProbe(), addresses, rounds=2).devices, 2)
    assert [problem.host for problem in problems] == addresses
    assert "collective_group_leader" in problems[0].hint
