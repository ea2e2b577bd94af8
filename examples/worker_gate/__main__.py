"""A TPU node, a readiness check of its workers, and each host's JAX settings.

On Google Cloud, `pulumi config set probe guest-attributes` makes the check count each host's chips. The
emulator boots nothing, so there the default probe asks the API alone.
"""

import pulumi

import pulumi_hypercompute as hc

SETUP = """#!/bin/bash
set -e
pip install 'jax[tpu]'
"""

node = hc.TpuNode(
    "train",
    zone="us-east5-b",
    accelerator_type="v6e-16",
    network_config={"enable_external_ips": True},
    # startup_fragment() comes last, so a host reports only once its set-up has succeeded.
    metadata={"enable-guest-attributes": "TRUE", "startup-script": SETUP + hc.startup_fragment()},
)

ready = hc.WorkerGroup("ready", target=node.id, probe=pulumi.Config().get("probe"))

# Give whatever starts the job `pulumi.ResourceOptions(depends_on=[ready])`.
# "full" suits a container that cannot reach the metadata server. On the host itself, say "minimal".
launch = hc.LaunchSettings(node, tpu_variables="full")

pulumi.export("workers", ready.worker_ips)
pulumi.export("chips_seen", ready.devices.apply(len))
pulumi.export("environment", launch.jax())
pulumi.export("initialize", launch.jax_arguments())
