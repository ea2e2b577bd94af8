from tests.support.samples import Sample


def parts(engine):
    template = engine.up("InstanceTemplate", "template", machine_type="ct6e-standard-4t")
    policy = engine.up("WorkloadPolicy", "policy", region="us-east5", accelerator_topology="2x4")
    return {"instance_template": template.id, "resource_policies": {"workload_policy": policy.id}}


SAMPLES = [
    Sample(
        "InstanceGroup",
        {"zone": "us-east5-b", "target_size": 2},
        update={"desired_state": "stopped"},
        replace={"base_instance_name": "other"},
        needs=parts,
    )
]
