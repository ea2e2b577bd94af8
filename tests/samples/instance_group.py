from tests.support.samples import Sample

SAMPLES = [
    Sample(
        "InstanceGroup",
        {"zone": "us-east5-b", "target_size": 1},
        update={"desired_state": "stopped"},
        outage=lambda cloud, made: cloud.fail_slice(made.id),
        replace={"base_instance_name": "other"},
        needs=lambda engine: {
            "instance_template": engine.up("InstanceTemplate", "template", machine_type="ct6e-standard-4t").id
        },
    )
]
