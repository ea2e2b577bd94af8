"""A GPU slice's networks, and the NICs that a machine type needs on them."""

from typing import Annotated, Any, ClassVar

from ...catalog import machines
from ...core.schema.fields import Block
from ...core.schema.parsing import Diagnostics
from ...core.schema.references import SUBNETWORK
from ...core.schema.values import counted
from ..instance_template.interfaces import AccessConfig
from ..shared.spec import one_of


class Fabric(Block):
    hints: ClassVar[dict[str, str]] = {
        "networks": 'did you mean "subnetworks"? Each implies its network',
        "nic_type": "it follows from the machine type; for another, use network_interfaces instead of fabric",
    }

    subnetworks: Annotated[list[str], SUBNETWORK]
    """One for each ordinary NIC, the VM's own address first: 5 for A3 High, 9 for A3 Mega, and 2 for A3
    Ultra, A4 and A4X."""
    rdma_subnetworks: Annotated[list[str], SUBNETWORK] = []
    """Those of the RoCE network: 8 for A3 Ultra and A4, 4 for A4X, and 1 for A4X Max. A single A4X block
    needs none."""
    access_configs: list[AccessConfig] = []
    """`[{}]` gives the first NIC a public address."""
    stack_type: Annotated[str | None, one_of("IPV4_ONLY", "IPV4_IPV6", "IPV6_ONLY")] = None
    """The stack of the ordinary NICs. Default: "IPV6_ONLY" for A4X Max, else "IPV4_ONLY"."""

    def check(self, machine_type: str, diags: Diagnostics) -> None:
        row = machines.family(machine_type)
        if row.accelerator != "GPU":
            diags.error(
                "", f"this library knows no fabric for {machine_type}; use network_interfaces instead"
            )
            return
        rdma = sum(nic.is_rdma for nic in row.nics)
        ordinary = len(row.nics) - rdma or 1
        with diags.if_known():
            if (given := len(self.subnetworks)) != ordinary:
                fact = f"{machine_type} has {counted(ordinary, 'ordinary NIC')}"
                diags.error("subnetworks", f"{fact}; give {counted(ordinary, 'subnetwork')}, not {given}")
        with diags.if_known():
            wanted, given = 1 if row.shares_rdma_subnetwork else rdma, len(self.rdma_subnetworks)
            # NVLink connects the VMs of one A4X block.
            if given not in (wanted, rdma) and (given or not row.topology):
                fix = f"give {counted(wanted, 'subnetwork')}, not {given}" if rdma else "leave it out"
                diags.error("rdma_subnetworks", f"{machine_type} has {counted(rdma, 'RDMA NIC')}; {fix}")
        with diags.if_known():
            if self.access_configs and (self.stack_type or row.fabric_stack_type) == "IPV6_ONLY":
                diags.error("access_configs", 'a public address needs IPv4; set stack_type="IPV4_IPV6"')
        for name in ("subnetworks", *(() if row.shares_rdma_subnetwork else ("rdma_subnetworks",))):
            with diags.if_known():
                listed = getattr(self, name)
                if len(set(listed)) < len(listed):
                    diags.error(name, "a subnetwork appears twice; give each NIC one of its own")


def network_interfaces(machine_type: str, fabric: dict[str, Any]) -> list[dict[str, Any]]:
    """The template's NICs for a fabric that has passed its check. Only the lengths of its lists are read."""
    row = machines.family(machine_type)
    ordinary, rdma = (
        [each for each in fabric.get(name) or () if each is not None]
        for name in ("subnetworks", "rdma_subnetworks")
    )
    if len(rdma) == 1 and row.shares_rdma_subnetwork:
        rdma *= sum(nic.is_rdma for nic in row.nics)
    stack_type = row.fabric_stack_type if fabric.get("stack_type") is None else fabric["stack_type"]
    found = []
    for index, subnetwork in enumerate([*ordinary, *rdma]):
        nic = row.nic(index)
        found.append(
            {
                "subnetwork": subnetwork,
                "nic_type": nic.type if nic else "GVNIC",
                "stack_type": nic.stack_type if nic and nic.is_rdma else stack_type,
                "access_configs": None if index else fabric.get("access_configs"),
            }
        )
    return [{key: value for key, value in nic.items() if value is not None} for nic in found]
