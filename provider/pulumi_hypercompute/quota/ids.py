"""Which of Google's quotas an accelerator draws on. It makes no call.

The ids come from users' listings and error messages, as Google publishes no table of them.
"""

from dataclasses import dataclass, field, replace

from ..catalog import shapes
from ..core.schema.references import is_zone, region_of

GLOBAL = "global"
_UNVERIFIED = "it is not verified that this is the quota that applies"
_RESERVED = "a reservation may need no quota"
_TPU_FAMILY, _GPU_FAMILY = "TPUS-PER-TPU-FAMILY", "GPUS-PER-GPU-FAMILY"
_ALL_GPUS = "GPUS-ALL-REGIONS-per-project"
_SERVING_CHIPS = 8
"""A v5e node with no more chips than this has a quota of its own."""


@dataclass(frozen=True)
class Quota:
    api: str
    """"tpu" or "compute", which have separate quotas for the same chips."""
    stem: str
    """Its id, without the ending that says where it holds."""
    dimensions: tuple[tuple[str, str], ...] = ()
    per_chip: int = field(default=1, compare=False)
    """The TPU API counts cores."""
    doubt: str = field(default="", compare=False)
    """Why it may not apply."""

    @property
    def service(self) -> str:
        return f"{self.api}.googleapis.com"

    @property
    def unit(self) -> str:
        return "core" if self.api == "tpu" else "GPU" if "GPU" in self.stem else "chip"

    def ids(self, location: str) -> dict[str, str]:
        """The id for each place whose limit holds in a zone or a region."""
        ending = "PerProjectPer{}ForTPUAPI" if self.api == "tpu" else "-per-project-{}"
        places = {"zone": location} if is_zone(location) else {}
        places["region"] = region_of(location)
        ids = {
            place: self.stem + ending.format(scope.title() if self.api == "tpu" else scope)
            for scope, place in places.items()
        }
        return ids | ({GLOBAL: _ALL_GPUS} if self.unit == "GPU" else {})

    def doubt_at(self, place: str) -> str:
        return self.doubt or (_UNVERIFIED if place == GLOBAL else "")


def _tpu(stem: str, doubt: str = "") -> Quota:
    return Quota("tpu", stem, doubt=doubt)


def _compute(stem: str, doubt: str = "", **dimensions: str) -> Quota:
    return Quota("compute", stem, tuple(dimensions.items()), doubt=doubt)


def _gpus(name: str, doubt: str = "") -> tuple[Quota, Quota]:
    family = f"NVIDIA_{name.replace('-', '_')}"
    return _compute(_GPU_FAMILY, doubt, gpu_family=family), _compute(f"PREEMPTIBLE-NVIDIA-{name}-GPUS")


def _older(stem: str, spot_doubt: str = "") -> tuple[Quota, Quota]:
    return _compute(stem), _compute(f"PREEMPTIBLE-{stem}", spot_doubt)


# Each row has the on-demand quota, and the spot one.
_TPU_API = {
    "v6e": (_tpu("TPUV6E"), _tpu("TPUV6EPreemptible")),
    "v5p": (_tpu("TPUV5P"), _tpu("TPUV5PPreemptible")),
    "v5e": (_tpu("TPUV5sLitepod"), _tpu("TPUV5sPreemptibleLitepod")),
    "v5e serving": (_tpu("TPUV5sLitepodServing"), _tpu("TPUV5sPreemptibleLitepodServing")),
    "v4": (_tpu("TPUV4sPod", _UNVERIFIED), _tpu("TPUV4sPreemptiblePod")),
    "v2": (_tpu("TPUV2sPod", _UNVERIFIED), _tpu("TPUV2sPreemptiblePod")),
}
_COMPUTE = {
    "ct5lp-": _older("TPU-LITE-PODSLICE-V5"),
    "ct5p-": _older("TPU-V5P", _UNVERIFIED),
    "ct6e-": (_compute(_TPU_FAMILY, tpu_family="CT6E"), _compute("PREEMPTIBLE-TPU-V6E")),
    "tpu7x-": (_compute(_TPU_FAMILY, _UNVERIFIED, tpu_family="tpu7x"), _compute("PREEMPTIBLE-TPU7X")),
    "a2-ultragpu-": _older("NVIDIA-A100-80GB-GPUS"),
    "a2-": _older("NVIDIA-A100-GPUS"),
    "a3-highgpu-": _gpus("H100"),
    "a3-megagpu-": _gpus("H100-MEGA", _UNVERIFIED),
    "a3-ultragpu-": _gpus("H200", _UNVERIFIED),
    "a4-": _gpus("B200"),
}


def quota_of(api: str, type_name: str, capacity: str) -> Quota | None:
    """The quota of an accelerator type in the TPU API, or of a machine type. None if no id is known."""
    per_chip = 1
    if api == "compute":
        row = next((row for start, row in _COMPUTE.items() if type_name.startswith(start)), None)
    elif (shape := _shape(type_name)) is None or shape.accelerator_type == "v2-8":
        return None
    else:
        serving = shape.generation == "v5e" and shape.chips <= _SERVING_CHIPS
        row = _TPU_API.get("v5e serving" if serving else shape.generation)
        per_chip = shapes.GENERATIONS[shape.generation].cores_per_chip
    if row is None:
        return None
    quota = row[capacity in ("spot", "preemptible", "flex-start")]
    return replace(quota, per_chip=per_chip, doubt=_RESERVED if capacity == "reserved" else quota.doubt)


def _shape(accelerator_type: str) -> shapes.Shape | None:
    try:
        return shapes.of_type(accelerator_type)
    except ValueError:
        return None
