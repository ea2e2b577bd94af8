from tests.support.samples import Sample

SAMPLES = [
    Sample(
        "WorkloadPolicy",
        {"region": "us-east5", "accelerator_topology": "2x4"},
        replace={"accelerator_topology": "4x4"},
    )
]
