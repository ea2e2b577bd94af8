"""Checks a subnetwork for what VMs without a public address need, and for what a cluster needs."""

import re
from collections.abc import Iterator
from ipaddress import ip_network

from pulumi_hypercompute.core.gcp.connection import Cloud
from pulumi_hypercompute.core.schema.references import relative
from pulumi_hypercompute.errors import HypercomputeError

from .finding import Finding

_CLUSTER_RANGES = ("10.20.1.0/28", "10.0.0.0/17", "192.168.64.0/18", "192.168.128.0/18")
"""The ranges that Cluster Director keeps for itself."""
_PATH = re.compile(r"projects/(\w[-\w.:]*)/regions/([-a-z0-9]+)/subnetworks/([-a-z0-9]+)", re.ASCII)


def check_subnetwork(cloud: Cloud, region: str | None, written: str) -> Iterator[Finding]:
    settings = cloud.connection.settings
    region = region or settings.get("region") or (settings.get("zone") or "").rpartition("-")[0]
    if "/" in written:
        path = relative(written)
    elif region:
        path = f"projects/{settings.get('project')}/regions/{region}/subnetworks/{written}"
    else:
        yield Finding("skip", "Subnetwork", "No region is set.", "Pass --region to check it.")
        return
    if (match := _PATH.fullmatch(path)) is None:
        fix = "Give --subnetwork a name or projects/P/regions/R/subnetworks/NAME, and --region a region."
        yield Finding("FAIL", "Subnetwork", f"{path} is not a subnetwork's path.", fix)
        return
    project, region, name = match.groups()
    try:
        found = cloud.get("compute", f"compute/v1/{path}")
    except HypercomputeError as error:
        yield Finding("warn", "Subnetwork", f"{path} cannot be read: {error.message}", error.hint)
        return
    if found is None:
        fix = "Create it, or pass the one that your program uses as --subnetwork."
        yield Finding("warn", "Subnetwork", f"{path} does not exist.", fix)
        return

    label, faults = f"{name} in {region}", []
    if not found.get("privateIpGoogleAccess"):
        seen = (
            f"{label} has Private Google Access off.\n"
            "A cluster on it needs that, and so does a TPU node without a public address."
        )
        update = f"gcloud compute networks subnets update {name} --project={project} --region={region}"
        faults.append(
            Finding("warn", "Subnetwork", seen, f"Run `{update} --enable-private-ip-google-access`.")
        )
    own = found.get("ipCidrRange")  # An IPv6-only subnetwork has none.
    if taken := [each for each in _CLUSTER_RANGES if own and ip_network(own).overlaps(ip_network(each))]:
        seen = f"{label} has the range {own}, which overlaps {' and '.join(taken)}."
        fix = "A cluster cannot use it; give the cluster a `new_network`. Nodes and slices can."
        faults.append(Finding("warn", "Subnetwork", seen, fix))
    yield from faults or [
        Finding("ok", "Subnetwork", f"{label} has Private Google Access and a usable range")
    ]
