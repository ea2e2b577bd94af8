"""GetStatus and CompleteGroup, one round at a time, against small gRPC servers."""

import threading

import grpc
import pytest

from pulumi_hypercompute.workers.group.probes.complete_group import complete_group
from pulumi_hypercompute.workers.group.probes.get_status import StatusProbe
from pulumi_hypercompute.workers.group.results import RequiredDevices, explain
from pulumi_hypercompute.workers.shared.address import Address
from tests.workers.servers import Leader, dead_port, device, field, ssh_port

FOUR = RequiredDevices("TPU", 4)


def ask(probe, *hosts, required=FOUR, timeout=60):
    return probe.poll([Address.parse(getattr(host, "address", host)) for host in hosts], required, timeout)


def twice(*hosts, required=FOUR, timeout=60):
    probe = StatusProbe()
    ask(probe, *hosts, required=required, timeout=timeout)
    return ask(probe, *hosts, required=required, timeout=timeout)


def test_passes_on_the_second_round_with_only_the_exact_type(start_worker):
    worker, probe = start_worker(), StatusProbe()
    worker.devices = [device("/job:w/task:0/device:TPU:0", "TPU", 2**64 - 1)]
    assert ask(probe, worker, required=RequiredDevices("TPU", 1)).problems[0].unconfirmed
    outcome = ask(probe, worker, required=RequiredDevices("TPU", 1))
    (held,) = outcome.devices[worker.address]
    assert not outcome.problems
    assert (held.device_type, held.incarnation, held.memory_limit) == ("TPU", str(2**64 - 1), 16 << 30)


def test_every_host_is_asked_at_once(start_worker):
    workers = [start_worker() for _ in range(24)]
    together = threading.Barrier(len(workers), timeout=60)
    for worker in workers:
        worker.status = lambda context, answer=worker.status: (together.wait(), answer(context))[1]
    assert list(twice(*workers).devices) == [worker.address for worker in workers]


def test_hosts_may_share_device_names(start_worker):
    assert not twice(start_worker(task=0), start_worker(task=0)).problems


def test_a_crash_loop_never_passes(start_worker):
    worker, probe = start_worker(), StatusProbe()
    for _ in range(4):
        worker.restart()
        (problem,) = ask(probe, worker).problems
    assert problem.found == "a worker that restarted 3 times"
    assert not ask(probe, worker).problems


def test_each_bad_host_is_named_with_what_it_holds(start_worker):
    good, few, many, none, neither = (start_worker(devices=count) for count in (4, 3, 5, 0, 0))
    outcome = twice(good, few, many, none, neither)
    assert list(outcome.devices) == [good.address]
    assert explain(outcome.problems).splitlines() == [
        f"  {few.address}: expected 4 TPU devices, found 1 CPU, 3 TPU, 1 TPU_SYSTEM",
        f"  {many.address}: expected 4 TPU devices, found 1 CPU, 5 TPU, 1 TPU_SYSTEM",
        f"  {none.address}, {neither.address}: expected 4 TPU devices, found 1 CPU, 1 TPU_SYSTEM",
    ]


def test_without_a_count_hosts_must_agree_and_hold_something(start_worker):
    full, short = start_worker(devices=8), start_worker(devices=7)
    (problem,) = twice(full, short, required=RequiredDevices("TPU")).problems
    assert (problem.host, problem.expected) == (short.address, "8 TPU devices, as on other hosts")
    assert twice(full, required=RequiredDevices("GPU")).problems[0].expected == "GPU devices"


def test_transient_problems_are_told_apart(start_worker):
    frozen = start_worker()
    frozen.freeze()
    with dead_port() as dead, ssh_port() as ssh:
        problems = [*ask(StatusProbe(), dead, ssh).problems, *twice(frozen, timeout=0.3).problems]
    assert [(problem.host, problem.found, problem.permanent) for problem in problems] == [
        (dead, "nothing listening (connection refused)", False),
        (ssh, "a port that does not speak gRPC", False),
        (frozen.address, "no answer (frozen, or behind a firewall)", False),
    ]


def test_another_grpc_server_is_final(start_worker):
    (problem,) = twice(start_worker(methods=False)).problems
    assert (problem.found, problem.permanent) == ("a server that is no TensorFlow worker", True)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"\xff\xff\xff", "garbled"),
        (b"", "garbled"),
        (field(7, "another message"), "garbled"),
        (field(1, b"\x0a\x02\xff\xfe"), "garbled"),
        (field(1, field(2, "TPU")), "garbled"),
        (field(1, device("same", "TPU")) * 4, "garbled"),
        (bytes(5 << 20), "oversized"),
    ],
    ids=["noise", "empty", "other-fields", "not-utf8", "nameless", "one-device-four-times", "huge"],
)
def test_a_bad_answer_is_final(start_worker, answer, words):
    worker = start_worker()
    worker.status = lambda context: answer
    (problem,) = twice(worker).problems
    assert words in problem.found
    assert problem.permanent


def test_a_workers_own_words_are_kept_short_and_inert(start_worker):
    worker = start_worker()
    worker.status = lambda context: context.abort(
        grpc.StatusCode.INTERNAL, "\x1b[2J<{%fg 1%}>\n" + "x" * 2000
    )
    found = twice(worker).problems[0].found
    assert found.startswith("an error (INTERNAL:")
    assert found.isprintable()
    assert "<{%" not in found
    assert len(found) < 300


def test_two_addresses_of_one_worker_are_final(start_worker):
    worker, tunnel = start_worker(), start_worker()
    tunnel.status = worker.status
    (problem,) = twice(worker, tunnel).problems
    assert (problem.host, problem.found) == (tunnel.address, f"the same worker as at {worker.address}")
    assert problem.permanent


def test_a_proxy_in_the_environment_is_not_used(start_worker, monkeypatch):
    worker = start_worker()
    with dead_port() as proxy, monkeypatch.context() as patch:
        patch.setenv("grpc_proxy", f"http://{proxy}")
        patch.setenv("no_grpc_proxy", "")
        assert not twice(worker).problems


def test_an_interruption_ends_a_round_at_once(start_worker):
    worker = start_worker()
    worker.freeze()

    def interrupt():
        if worker.calls:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        StatusProbe().poll([Address.parse(worker.address)], FOUR, 3600, interrupt)


def test_each_device_joins_through_its_own_host_under_a_fresh_high_key(start_worker):
    workers = [start_worker(), start_worker()]
    devices = twice(*workers).devices
    assert complete_group(devices, 20) == complete_group(devices, 20) == []
    keys = workers[0].leader.groups
    assert len(keys) == 2
    assert all(2**30 <= key < 2**31 for key in keys)
    for worker in workers:
        assert sorted(join[6] for join in worker.joins) == sorted(worker.devices * 2)
        assert all(join[6].startswith(field(1, join[4])) for join in worker.joins)
        assert {(join[2], join[3]) for join in worker.joins} == {(8, b"TPU")}


def test_an_old_worker_answers_with_names_only(start_worker):
    worker = start_worker()
    worker.group = lambda key, size, members: (
        field(1, key) + field(2, size) + b"".join(field(5, member[4]) for member in members)
    )
    assert complete_group(twice(worker).devices, 20) == []


def test_repeated_names_are_refused_before_any_call(start_worker):
    workers = [start_worker(task=0), start_worker(task=0)]
    problems = complete_group(twice(*workers).devices, 20)
    assert [problem.found for problem in problems] == [
        "/job:worker/replica:0/task:0/device:TPU:0 on 2 hosts"
    ] * 2
    assert not workers[0].joins + workers[1].joins


def test_workers_without_a_common_leader_are_told_so(start_worker):
    problems = complete_group(
        twice(start_worker(leader=Leader()), start_worker(leader=Leader())).devices, 0.5
    )
    assert len(problems) == 2
    assert all(problem.permanent and "collective_group_leader" in problem.hint for problem in problems)


def test_a_host_that_died_meanwhile_ends_the_wait_for_the_others(start_worker):
    worker, other = start_worker(), start_worker()
    devices = twice(worker, other).devices
    with dead_port() as dead:
        problems = complete_group(
            {worker.address: devices[worker.address], dead: devices[other.address]}, 3600
        )
    assert [problem.host for problem in problems] == [dead]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda key, size, members: (key + 1, size, members), "about another group"),
        (lambda key, size, members: (key, size, members[1:]), "a group without /job:worker"),
        (lambda key, size, members: (key, size, members * 2), "size 8 with 16 members"),
        (lambda key, size, members: (key, 9, members), "size 9 with 8 members"),
        (lambda key, size, members: (key, size, [{6: device(m[4], "TPU")} for m in members]), "incarnation"),
        (lambda key, size, members: (key, size, [{6: b"\xff"}]), "garbled"),
    ],
)
def test_the_returned_members_are_compared(start_worker, spoil, words):
    good, bad = start_worker(), start_worker()
    bad.group = lambda *group: good.group(*spoil(*group))
    (problem,) = complete_group(twice(good, bad).devices, 20)
    assert problem.host == bad.address
    assert words in problem.found
