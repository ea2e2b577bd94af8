from tests.support.samples import Sample

SAMPLES = [
    Sample(
        "Fleet",
        {"size": 1, "max_surge": 1, "options": [{"capacity": "spot", "zones": [zone]}], **shape},
        replace={"startup_script": "echo new"},  # It replaces the members. The fleet itself stays.
        update={"labels": {"team": "vision"}},
        variant=variant,
    )
    for variant, zone, shape in [
        ("nodes", "us-east5-b", {"accelerator_type": "v6e-8"}),
        ("groups", "us-central1-b", {"machine_type": "a3-highgpu-8g", "vm_count": 1}),
    ]
]
