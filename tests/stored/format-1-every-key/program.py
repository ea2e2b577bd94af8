"""A stack in the middle of its life, so that its state has every key that release 0.1 stores in `__hc`.

It was deployed once. Then `second` was set and it was deployed again, while every PATCH got a 503 and
us-east5-a was out of stock. Last, "preempted" was preempted and refreshed. The `gcp:` settings were project,
billingProject, userProjectOverride and a made-up accessToken.
"""

import pulumi

import pulumi_hypercompute as hc

second = pulumi.Config().get_bool("second")
secret, options = pulumi.Output.secret, pulumi.ResourceOptions
small = {"zone": "us-east5-b", "accelerator_type": "v6e-1"}

hc.TpuNode(
    "labelled",
    **small,
    labels={"team": "vision"},
    opts=options(replace_on_changes=["description"], custom_timeouts=pulumi.CustomTimeouts(delete="7m")),
)
hc.TpuNode(
    "private",
    **small,
    metadata={"token": secret("made-up-token")},
    network_configs=[{"network": secret("made-up-network")}],
)
hc.TpuNode("preempted", **small, capacity="spot")
retained = hc.TpuNode("retained", **small, opts=options(retain_on_delete=True))
hc.TpuNode.get("read", retained.id)
hc.TpuNode(
    "half-updated",
    **small,
    metadata={"token": "public" if second else secret("made-up-old-token")},
    opts=options(custom_timeouts=pulumi.CustomTimeouts(update="5s")),
)
if second:
    hc.TpuQueuedResource(
        "half-created",
        zone="us-east5-a",
        accelerator_type="v5p-8",
        opts=options(custom_timeouts=pulumi.CustomTimeouts(create="5s")),
    )
