"""The network interfaces of an instance template, under pulumi-gcp's names."""

import ipaddress
from typing import Annotated, Any, ClassVar

from ...core.schema import values
from ...core.schema.fields import Block, Flag, Parse, ServerDefault
from ...core.schema.mapper import ALWAYS_SENT, NOT_SENT, Api
from ...core.schema.parsing import Diagnostics, rule
from ...core.schema.references import NETWORK, SUBNETWORK, Location, Ref, is_default_network
from ..shared.spec import one_of, server_default

ATTACHMENT = Ref("networkAttachments", "regions")
_OUTPUT = "leave it out: it is an output in pulumi-gcp, and Google fills it in"
_ADDRESS = Ref("addresses", "regions")


def _address(version: int) -> Parse:
    """An address, or the path of a reserved one."""

    def normalize(value: Any) -> str:
        text = values.text(value)
        try:
            if "/addresses/" in text:
                return _ADDRESS.normalize(text)
            return str((ipaddress.IPv4Address if version == 4 else ipaddress.IPv6Address)(text))
        except ValueError:
            raise ValueError(f"give an IPv{version} address, or the path of a reserved one") from None

    return Parse(normalize)


class AccessConfig(Block):
    hints: ClassVar[dict[str, str]] = {"public_ptr_domain_name": _OUTPUT}

    nat_ip: Annotated[str | None, Api("natIP"), _address(4)] = None
    """A static public address, which one VM can hold. Default: an ephemeral one."""
    network_tier: Annotated[str | None, one_of("PREMIUM", "STANDARD"), server_default("PREMIUM")] = None
    """"PREMIUM" or "STANDARD". Default: the project's."""


class Ipv6AccessConfig(Block):
    hints: ClassVar[dict[str, str]] = dict.fromkeys(
        ("external_ipv6", "external_ipv6_prefix_length", "name", "public_ptr_domain_name"), _OUTPUT
    )

    network_tier: Annotated[str, ALWAYS_SENT, one_of("PREMIUM", "STANDARD")] = "PREMIUM"
    """"PREMIUM" or "STANDARD"."""


class AliasIpRange(Block):
    ip_cidr_range: str
    """The size of each VM's range, such as "/24"."""
    subnetwork_range_name: str | None = None
    """The secondary range that it comes from."""


class NetworkInterface(Block):
    hints: ClassVar[dict[str, str]] = {
        "enable_external_ips": 'say "access_configs": [{}]',
        "name": _OUTPUT,
        "ipv6_access_type": "leave it out: the subnetwork decides it",
    }

    network: Annotated[str | None, NETWORK, ServerDefault(is_default_network)] = None
    """The VPC network. Default: the subnetwork's, or "default"."""
    subnetwork: Annotated[str | None, SUBNETWORK] = None
    """The subnetwork. A network in custom mode needs one."""
    subnetwork_project: Annotated[str | None, NOT_SENT, Parse(values.project)] = None
    """The project of a subnetwork whose path names none, as with Shared VPC."""
    network_attachment: Annotated[str | None, ATTACHMENT] = None
    """The network attachment of a Private Service Connect interface, instead of a network."""
    nic_type: Annotated[
        str | None, Flag.DEFAULTED, one_of("GVNIC", "VIRTIO_NET", "IDPF", "MRDMA", "IRDMA")
    ] = None
    """"GVNIC", "VIRTIO_NET", "IDPF", "MRDMA" or "IRDMA". Default: by machine type and position."""
    access_configs: list[AccessConfig] = []
    """`[{}]` gives each VM a public address. Without one it needs Cloud NAT or Private Google Access."""
    alias_ip_ranges: list[AliasIpRange] = []
    """Further addresses for each VM."""
    stack_type: Annotated[str, Flag.DEFAULTED, one_of("IPV4_ONLY", "IPV4_IPV6", "IPV6_ONLY")] = "IPV4_ONLY"
    """"IPV4_ONLY", "IPV4_IPV6" or "IPV6_ONLY". The RDMA interfaces of A4X Max default to "IPV6_ONLY"."""
    queue_count: int | None = None
    """Receive and transmit queues."""
    network_ip: Annotated[str | None, Api("networkIP"), _address(4)] = None
    """A fixed internal address, which one VM can hold."""
    ipv6_address: Annotated[str | None, _address(6)] = None
    """A fixed internal IPv6 address, which one VM can hold."""
    internal_ipv6_prefix_length: Annotated[int | None, Parse(values.between(1, 128))] = None
    """The prefix length of the internal IPv6 range."""
    ipv6_access_configs: list[Ipv6AccessConfig] = []
    """`[{}]` gives each VM a public IPv6 range."""
    alias_ipv6_ranges: list[AliasIpRange] = []
    """Further IPv6 addresses for each VM."""
    vlan: Annotated[int | None, Parse(values.between(2, 255))] = None
    """The VLAN tag, which makes this a dynamic interface on top of an earlier one."""
    parent_nic_name: Annotated[str | None, ServerDefault()] = None
    """The parent of a dynamic interface, such as "nic0". Default: the last ordinary one before it."""
    igmp_query: Annotated[str, one_of("IGMP_QUERY_DISABLED", "IGMP_QUERY_V2")] = "IGMP_QUERY_DISABLED"
    """"IGMP_QUERY_V2" lets the VM receive multicast."""
    enable_vpc_scoped_dns: bool = False
    """Resolve names through a `network_attachment`."""
    service_class_id: str | None = None
    """The producer's service class, for a `network_attachment`."""

    def full_subnetwork(self, location: Location) -> str | None:
        home = Location(self.subnetwork_project or location.project, location.zone_or_region)
        return self.subnetwork and SUBNETWORK.expand(self.subnetwork, home)

    @rule()
    def _check_project(self, diags: Diagnostics) -> None:
        if self.subnetwork_project is None:
            return
        if self.subnetwork is None:
            diags.error("subnetwork_project", "it needs a subnetwork; name one", self.subnetwork_project)
        elif Location.of(self.subnetwork).project not in ("", self.subnetwork_project):
            fix = "the path of the subnetwork names another project; keep one of the two"
            diags.error("subnetwork_project", fix, self.subnetwork_project)
