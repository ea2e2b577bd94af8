"""The only code that imports TensorFlow or JAX. Run as `ROLE JSON_ARGUMENTS`, it prints one `result` line."""

import ctypes
import ipaddress
import json
import os
import socket
import sys


def listeners():
    """The addresses that this process listens on."""
    for name in os.listdir("/proc/self/fd"):
        try:
            copy = os.dup(int(name))
        except OSError:
            continue
        try:
            sock = socket.socket(fileno=copy)
        except OSError:
            os.close(copy)
            continue
        with sock:
            internet = sock.family in (socket.AF_INET, socket.AF_INET6)
            if internet and sock.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                address = ipaddress.ip_address(sock.getsockname()[0])
                yield getattr(address, "ipv4_mapped", None) or address


def report(value):
    addresses = list(listeners())
    if not all(address.is_loopback for address in addresses):
        print(f"listening beyond loopback: {addresses}", file=sys.stderr, flush=True)
        os._exit(1)
    print("\nresult", json.dumps({"value": value, "listeners": len(addresses)}), flush=True)
    sys.stdin.read()  # Returns when the parent goes away, however it died.
    os._exit(0)  # A started server cannot be shut down cleanly.


def worker(addresses, task, devices, layout):
    import tensorflow as tf

    config = tf.compat.v1.ConfigProto(device_count={"CPU": devices})
    job = "worker"
    if layout == "tpu":  # As TensorFlow's TPU launcher does it: every host is task 0 of its own job.
        job, addresses, task = "tpu_worker", [addresses[task]], 0
    elif layout == "leader":
        config.experimental.collective_group_leader = "/job:worker/replica:0/task:0"
    server = tf.distribute.Server(
        {job: addresses}, job_name=job, task_index=task, protocol="grpc", config=config
    )
    report(server.target)


def gate_then_all_reduce(addresses):
    """Gate the workers from a process that holds TensorFlow too, then sum 1..n across their devices."""
    import tensorflow as tf
    from tensorflow.core.framework.device_attributes_pb2 import DeviceAttributes

    from pulumi_hypercompute.workers.group.probes.complete_group import complete_group
    from pulumi_hypercompute.workers.group.probes.get_status import StatusProbe
    from pulumi_hypercompute.workers.group.results import RequiredDevices
    from pulumi_hypercompute.workers.shared.address import Address

    probe = StatusProbe()
    for _ in range(2):
        outcome = probe.poll([Address.parse(address) for address in addresses], RequiredDevices("CPU"), 30)
    assert not outcome.problems
    assert not complete_group(outcome.devices, 30)
    devices = [device for held in outcome.devices.values() for device in held]
    for device in devices:
        theirs = DeviceAttributes.FromString(device.wire)
        assert (theirs.name, str(theirs.incarnation)) == (device.name, device.incarnation)
        assert (theirs.device_type, theirs.memory_limit) == (device.device_type, device.memory_limit)

    config = tf.compat.v1.ConfigProto(operation_timeout_in_ms=60_000)
    config.experimental.collective_group_leader = "/job:worker/replica:0/task:0"
    with tf.Graph().as_default():
        sums = []
        for index, device in enumerate(devices):
            with tf.device(device.name):
                sums.append(
                    tf.raw_ops.CollectiveReduce(
                        input=tf.constant([index + 1.0]),
                        group_size=len(devices),
                        group_key=1,
                        instance_key=1,
                        merge_op="Add",
                        final_op="Id",
                        subdiv_offsets=[0],
                    )
                )
        with tf.compat.v1.Session(f"grpc://{addresses[0]}", config=config) as session:
            report([float(total[0]) for total in session.run(sums)])


def tensorflow_job():
    """Form a cluster from TF_CONFIG alone, and sum one more than each task's index."""
    import tensorflow as tf

    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    mine = strategy.cluster_resolver.task_id + 1.0
    total = strategy.run(lambda: tf.distribute.get_replica_context().all_reduce("SUM", tf.constant(mine)))
    report({"replicas": strategy.num_replicas_in_sync, "sum": float(total)})


def jax_job(**arguments):
    """Form a cluster from the exported settings alone, and gather every process's index."""
    import jax
    from jax.experimental import multihost_utils

    jax.distributed.initialize(**arguments)
    gathered = multihost_utils.process_allgather(jax.numpy.array(jax.process_index()))
    report({"index": jax.process_index(), "devices": jax.device_count(), "gathered": gathered.tolist()})


if __name__ == "__main__":
    if not hasattr(ctypes.CDLL(None), "loopback_guard_loaded"):
        sys.exit("the loopback guard is not loaded; refusing to start")
    roles = {role.__name__: role for role in (worker, gate_then_all_reduce, tensorflow_job, jax_job)}
    roles[sys.argv[1]](**json.loads(sys.argv[2]))
