"""The table of Compute Engine's machine families.

From Google's pages on accelerator-optimized and TPU machines, workload policies and live migration, and
from Cluster Toolkit's blueprints. These lists move, so what rests on them alone gets a warning, not an error.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .capacity import KINDS

AS_OF = "2026-10"
BOOT_DISK_GB = 100
"""The least that Google's blueprints give a VM with accelerators. An image alone can be as small as 10 GB."""


@dataclass(frozen=True)
class Nic:
    type: str
    stack_type: str | None = None

    @property
    def is_rdma(self) -> bool:
        return self.type == "MRDMA"


@dataclass(frozen=True)
class Family:
    name: str = ""
    """Google's name, such as "A3 Ultra". It is empty for a machine type that no row covers."""
    prefixes: tuple[str, ...] = ()
    """How the names of its machine types start."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    """Its machine types, with the TPU chips or GPUs of each. CPU families list only their exceptions."""
    accelerator: str | None = None
    """"TPU" or "GPU"."""
    model: str | None = None
    """The TPU generation, or the GPU."""
    migrates: bool | None = None
    """Whether Google can live-migrate it. None if that is not known."""
    image: str | None = None
    boot_disk_types: tuple[str, ...] = ()
    """What Google documents, the usual one first."""
    boot_disk_type: str | None = None
    """What a template asks for by default. None leaves it to Google."""
    boot_disk_gb: int | None = None
    nics: tuple[Nic, ...] = ()
    """Every NIC of a VM with its full bandwidth, in order. Empty where one NIC of any type will do."""
    nic_type: str | None = None
    """What a template gives an ordinary NIC by default. None leaves it to Google."""
    fabric_stack_type: str | None = None
    """The stack of the ordinary NICs in Google's guide, if not IPv4."""
    shares_rdma_subnetwork: bool = False
    """Whether all RDMA NICs are on one subnetwork, rather than one each."""
    fast_networking: str | None = None
    """What `image` lacks for GPUs of different VMs to talk at full speed."""
    needs_custom_image: bool = False
    """Whether that is more than a startup script can add."""
    capacities: tuple[str, ...] = tuple(KINDS)
    allowlisted: tuple[str, ...] = ()
    """The kinds of capacity that a project gets only through its account team."""
    dense_reservations: bool = False
    """Whether its reservations are dense or in calendar mode as a rule, and so take RESERVATION_BOUND."""
    resize_requests: bool = True
    policy_capacities: tuple[str, ...] = ()
    """The kinds of capacity that go with a workload policy. "reserved" means RESERVATION_BOUND."""
    distances: Mapping[str, int] = field(default_factory=dict)
    """Each `max_topology_distance` that it has, with the most VMs that fit."""
    topology: str | None = None
    """The one accelerator topology of a GPU family that has one."""

    def nic(self, index: int) -> Nic | None:
        return self.nics[index] if index < len(self.nics) else None


_IMAGES = "projects/ubuntu-os-accelerator-images/global/images/family/"
_TPU_IMAGE = f"{_IMAGES}ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e"
_HYPERDISK = "hyperdisk-balanced"
_GVNIC, _MRDMA = Nic("GVNIC"), Nic("MRDMA")
_NOT_ON_DEMAND = ("spot", "reserved", "flex-start")


def _sizes(pattern: str, *chips: int, variants: tuple[str, ...] = ()) -> dict[str, int]:
    return {pattern.format(count) + variant: count for count in chips for variant in ("", *variants)}


def _tpu(generation: str, series: Mapping[str, tuple[int, ...]], boot_disk: str | None = None) -> Family:
    return Family(
        f"TPU {generation}",
        tuple(dict.fromkeys(f"{name.partition('-')[0]}-" for name in series)),
        {
            machine_type: chips
            for name, counts in series.items()
            for machine_type, chips in _sizes(name + "-{}t", *counts, variants=("-tpu",)).items()
        },
        "TPU",
        generation,
        migrates=False,
        image=_TPU_IMAGE if boot_disk else None,
        boot_disk_type=boot_disk,
        boot_disk_types=(boot_disk,) if boot_disk else (),
        boot_disk_gb=BOOT_DISK_GB,
        dense_reservations=True,
        resize_requests=False,
        policy_capacities=tuple(KINDS),
    )


_GPU = Family(
    accelerator="GPU",
    migrates=False,
    image=f"{_IMAGES}ubuntu-accelerator-2404-amd64-with-nvidia-580",
    boot_disk_types=("pd-balanced", "pd-ssd"),
    boot_disk_gb=BOOT_DISK_GB,
)
_A2 = replace(_GPU, boot_disk_types=("pd-balanced", "pd-ssd", "pd-standard"))
_H100 = replace(_GPU, model="H100", boot_disk_types=("pd-ssd", "pd-balanced", _HYPERDISK))
_TCPX = replace(
    _H100,
    nics=(_GVNIC,) * 5,
    boot_disk_gb=200,
    fast_networking="GPUDirect-TCPX's kernel, NCCL plugin and receive data path manager",
    needs_custom_image=True,
)
_ROCE = replace(
    _GPU,
    boot_disk_type=_HYPERDISK,
    boot_disk_types=(_HYPERDISK,),
    nics=(_GVNIC,) * 2 + (_MRDMA,) * 8,
    fast_networking="the gIB plugin for NCCL",
    capacities=_NOT_ON_DEMAND,
    dense_reservations=True,
    policy_capacities=_NOT_ON_DEMAND,
)
_NVL72 = replace(
    _ROCE,
    image=f"{_IMAGES}ubuntu-accelerator-2404-arm64-with-nvidia-580",
    fast_networking="IMEX for NVLink, and the gIB plugin for NCCL",
    capacities=("reserved",),
    resize_requests=False,
    policy_capacities=("reserved",),
    topology="1x72",
)
_L4S = {4: 1, 8: 1, 12: 1, 16: 1, 24: 2, 32: 1, 48: 4, 96: 8}
# The three smallest have a share of one GPU, which the VM sees as a GPU of its own.
_RTX_PROS = {6: 1, 12: 1, 24: 1, 48: 1, 96: 2, 192: 4, 384: 8}
_METAL = (
    *(f"c3-{kind}-192-metal" for kind in ("standard", "highcpu", "highmem")),
    *(f"c4-{kind}-288{ssd}-metal" for kind in ("standard", "highmem") for ssd in ("", "-lssd")),
    *(f"c4d-{kind}-384-metal" for kind in ("standard", "highcpu", "highmem")),
    *("c4a-standard-96-metal", "c4a-highmem-96-metal"),
    *("z3-highmem-192-highlssd-metal", "z4d-highmem-384-standardlssd-metal"),
)
_LARGE_Z3 = ("z3-highmem-88", "z3-highmem-176", "z3-highmem-88-highlssd", "z3-highmem-176-standardlssd")
_CPU_SERIES = "c2 c2d c3 c3d c4 c4a c4d custom e2 f1 g1 m1 m2 m3 m4 n1 n2 n2d n4 n4a n4d t2a t2d z3"

FAMILIES = (
    _tpu("v3", {"ct3-hightpu": (4,), "ct3p-hightpu": (4,)}),
    _tpu("v4", {"ct4p-hightpu": (4,)}),
    _tpu("v5e", {"ct5lp-hightpu": (1, 4, 8), "ct5l-hightpu": (1, 4, 8)}),
    _tpu("v5p", {"ct5p-hightpu": (4,)}, "pd-balanced"),
    _tpu("v6e", {"ct6e-standard": (1, 4, 8)}, _HYPERDISK),
    replace(
        _tpu("tpu7x", {"tpu7x-standard": (1, 4), "tpu7x-ultranet": (4,)}, _HYPERDISK),
        name="TPU7x",
        image=f"{_IMAGES}ubuntu-accel-2404-amd64-tpu-tpu7x",
        allowlisted=("spot", "flex-start"),
    ),
    replace(
        _A2,
        name="A2 Standard",
        prefixes=("a2-",),
        sizes=_sizes("a2-highgpu-{}g", 1, 2, 4, 8) | {"a2-megagpu-16g": 16},
        model="A100 40GB",
    ),
    replace(
        _A2,
        name="A2 Ultra",
        prefixes=("a2-ultra",),
        sizes=_sizes("a2-ultragpu-{}g", 1, 2, 4, 8, variants=("-nolssd",)),
        model="A100 80GB",
    ),
    replace(
        _H100,
        name="A3 High with fewer than 8 GPUs",
        sizes=_sizes("a3-highgpu-{}g", 1, 2, 4, variants=("-nolssd",)),
        capacities=("spot", "flex-start"),
    ),
    replace(
        _TCPX,
        name="A3 High",
        prefixes=("a3-high",),
        sizes=_sizes("a3-highgpu-{}g", 8, variants=("-nolssd",)),
        policy_capacities=("spot", "reserved"),
        distances={"BLOCK": 256},
    ),
    replace(
        _TCPX,
        name="A3 Edge",
        prefixes=("a3-edge",),
        sizes=_sizes("a3-edgegpu-{}g", 8, variants=("-nolssd",)),
    ),
    replace(
        _H100,
        name="A3 Mega",
        prefixes=("a3-mega",),
        sizes=_sizes("a3-megagpu-{}g", 8),
        nics=(_GVNIC,) * 9,
        fast_networking="GPUDirect-TCPXO's kernel module, NCCL plugin and receive data path manager",
        needs_custom_image=True,
        policy_capacities=("spot", "reserved"),
        distances={"BLOCK": 256},
    ),
    replace(
        _ROCE,
        name="A3 Ultra",
        prefixes=("a3-ultra",),
        sizes=_sizes("a3-ultragpu-{}g", 8, variants=("-nolssd",)),
        model="H200",
        distances={"BLOCK": 256, "SUBBLOCK": 22},
    ),
    replace(
        _ROCE,
        name="A4",
        prefixes=("a4-",),
        sizes=_sizes("a4-highgpu-{}g", 8, variants=("-lowmem", "-nolssd")),
        model="B200",
        distances={"CLUSTER": 1500, "BLOCK": 150, "SUBBLOCK": 22},
    ),
    replace(
        _NVL72,
        name="A4X",
        prefixes=("a4x-",),
        sizes=_sizes("a4x-highgpu-{}g", 4, variants=("-nolssd",)),
        model="GB200",
        nics=(_GVNIC,) * 2 + (_MRDMA,) * 4,
        nic_type="GVNIC",
    ),
    replace(
        _NVL72,
        name="A4X Max",
        prefixes=("a4x-max",),
        sizes=_sizes("a4x-maxgpu-{}g-metal", 4),
        model="GB300",
        nics=(Nic("IDPF"),) * 2 + (Nic("MRDMA", "IPV6_ONLY"),) * 8,
        nic_type="IDPF",
        fabric_stack_type="IPV6_ONLY",
        shares_rdma_subnetwork=True,
    ),
    replace(
        _GPU,
        name="G2",
        prefixes=("g2-",),
        sizes={f"g2-{kind}-{cpus}": gpus for cpus, gpus in _L4S.items() for kind in ("standard", "custom")},
        model="L4",
    ),
    *(
        replace(
            _GPU,
            name="G4",
            prefixes=("g4-",) if nics == 1 else (),
            sizes={f"g4-standard-{n}": gpus for n, gpus in _RTX_PROS.items() if (gpus == 8) == (nics == 2)},
            model="RTX PRO 6000",
            boot_disk_types=(_HYPERDISK,),
            nics=(_GVNIC,) * 2 if nics == 2 else (),
        )
        for nics in (1, 2)
    ),
    Family("H3", ("h3-",), migrates=False),
    Family("H4D", ("h4d-",), migrates=False, policy_capacities=tuple(KINDS)),
    Family("X4", ("x4-",), migrates=False),
    Family("bare metal", sizes=dict.fromkeys(_METAL, 0), migrates=False),
    Family("Z3 with over 18 TiB of SSD", sizes=dict.fromkeys(_LARGE_Z3, 0), migrates=False),
    *(Family(series.upper(), (f"{series}-",), migrates=True) for series in _CPU_SERIES.split()),
)
