"""Four spot TPU slices, from wherever there is room. `hypercompute watch` keeps them up."""

import pulumi

import pulumi_hypercompute as hc

config = pulumi.Config()

fleet = hc.Fleet(
    "train",
    name="train",  # Members are named train-SLOT-SERIAL.
    size=config.get_int("size", 4),
    min_ready=3,
    accelerator_type="v6e-16",
    options=[
        {"capacity": "spot", "zones": ["us-east5-b", "us-east1-d"]},
        {"capacity": "on-demand", "zones": ["us-east5-a"], "max_slices": 1},
    ],
    move_back_after="30m",
    # It runs on every worker of every new member, so it is where a job resumes from its checkpoint.
    startup_script=f"#!/bin/bash\necho 'training {config.get('release', 'v1')}'\n",
    max_surge=2,  # A new script is rolled out two members at a time, the new ones first.
)

pulumi.export("ready", fleet.ready)
pulumi.export("zones", fleet.members.apply(lambda members: [member.zone for member in members]))
pulumi.export("workers", fleet.worker_ips)
