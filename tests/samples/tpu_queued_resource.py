from tests.support.samples import Sample

SAMPLES = [
    Sample(
        "TpuQueuedResource",
        {"zone": "us-east5-b", "accelerator_type": "v6e-4", "labels": {"team": "a"}},
        update={"labels": {"team": "b"}},
        outage=lambda cloud, made: cloud.set_node_state(
            next(row.name for row in cloud.objects() if row.kind == "node"), "REPAIRING"
        ),
        replace={"capacity": "spot"},
    )
]
