from tests.support.samples import Sample


def group(engine):
    template = engine.up(
        "InstanceTemplate",
        "template",
        machine_type="a3-highgpu-8g",
        disks=[{"source_image": "cos-cloud/cos-121-lts"}],
        capacity="flex-start",
        max_run_duration="7d",
    )
    made = engine.up("InstanceGroup", "group", zone="us-central1-a", instance_template=template.id)
    return {"instance_group_manager": made.id}


SAMPLES = [
    Sample(
        "ResizeRequest",
        {"resize_by": 1},
        outage=lambda cloud, made: cloud.fail_slice(made.id.partition("/resizeRequests")[0]),
        replace={"resize_by": 2},
        needs=group,
    )
]
