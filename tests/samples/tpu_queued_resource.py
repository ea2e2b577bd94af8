from tests.support.samples import Sample

SAMPLES = [
    Sample(
        "TpuQueuedResource",
        {"zone": "us-east5-b", "accelerator_type": "v6e-4", "labels": {"team": "a"}},
        update={"labels": {"team": "b"}},
        replace={"capacity": "spot"},
    )
]
