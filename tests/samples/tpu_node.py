from tests.support.samples import Sample

SAMPLES = [
    Sample(
        "TpuNode",
        {"zone": "us-east5-b", "accelerator_type": "v6e-8", "labels": {"team": "a"}},
        update={"labels": {"team": "b"}, "desired_state": "stopped"},
        outage=lambda cloud, made: cloud.set_node_state(made.id, "REPAIRING"),
        replace={"accelerator_type": "v6e-4"},
    )
]
