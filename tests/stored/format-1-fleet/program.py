"""Fleets of each kind of member. It was deployed while us-east5-b was out of stock."""

import pulumi

import pulumi_hypercompute as hc

hc.Fleet(
    "tpus",
    size=2,
    accelerator_type="v6e-8",
    options=[
        {"capacity": "spot", "zones": ["us-east5-b", "us-east1-d"], "max_slices": 1},
        {"capacity": "flex-start", "zones": ["us-east5-a"], "max_run_duration": "7d"},
    ],
    startup_script=pulumi.Output.secret("echo made-up-token"),
    labels={"team": "vision"},
    max_surge=1,
)
hc.Fleet(
    "groups",
    size=1,
    accelerator_type="tpu7x-16",
    options=[{"capacity": "spot", "zones": ["us-central1-c"]}],
    max_surge=1,
)
