"""Computes each host's launch settings for TensorFlow, JAX, PyTorch/XLA and torchrun."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ...catalog import shapes
from .address import Address

TpuVariables = Literal["minimal", "full", "deprecated"]

_CHIP_BOUNDS = {1: (1, 1, 1), 4: (2, 2, 1), 8: (2, 4, 1)}


@dataclass(frozen=True)
class Hardware:
    """What one slice is made of. Only TPUs have a type and a topology."""

    accelerator_type: str | None = None
    topology: str | None = None
    gpus_per_host: int = 0

    @property
    def generation(self) -> shapes.Generation | None:
        return shapes.generation_named((self.accelerator_type or "").rpartition("-")[0])


@dataclass(frozen=True)
class Layout:
    """A job's hosts by slice. Every method returns one entry for each host, slice after slice."""

    slices: tuple[tuple[Address, ...], ...]
    hardware: Hardware
    tpu_variables: TpuVariables
    """"minimal" leaves to the metadata server all that it knows. "deprecated" is release 0.1's set."""
    in_worker_order: bool
    """Whether each slice's hosts come in the order of the worker ids in their metadata."""

    @classmethod
    def of(
        cls,
        slices: Sequence[Sequence[str]],
        hardware: Hardware,
        tpu_variables: TpuVariables = "minimal",
        in_worker_order: bool = False,
    ) -> "Layout":
        """Validates the addresses. With no hosts, as while a queued resource waits, every list is empty."""
        parsed = tuple(tuple(map(Address.parse, hosts)) for hosts in slices) if any(slices) else ()
        if len({len(hosts) for hosts in parsed}) > 1 and not hardware.gpus_per_host:
            sizes = ", ".join(str(len(hosts)) for hosts in parsed)
            raise ValueError(f"the slices have {sizes} hosts; those of one job must be the same size")
        first: dict[Address, int] = {}
        for index, address in enumerate(address for hosts in parsed for address in hosts):
            if first.setdefault(address, index) != index:
                raise ValueError(f"hosts {first[address]} and {index} are the same; list each one once")
        return cls(parsed, hardware, tpu_variables, in_worker_order)

    @property
    def addresses(self) -> list[Address]:
        return [address for hosts in self.slices for address in hosts]

    def tensorflow(self, port: int) -> list[dict[str, str]]:
        cluster = {"worker": [str(address.or_port(port)) for address in self.addresses]}
        return [
            {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})}
            for index in range(len(cluster["worker"]))
        ]

    def jax_arguments(self, port: int) -> list[dict[str, str | int]]:
        count = len(self.addresses)
        return [
            {"coordinator_address": self._coordinator(port), "num_processes": count, "process_id": index}
            for index in range(count)
        ]

    def jax(self, port: int, megascale_port: int) -> list[dict[str, str]]:
        if self.hardware.accelerator_type and not self._numbers_workers:
            # JAX takes process ids from the metadata server, and its process 0 need not be our first host.
            return list(self._tpu(megascale_port))
        return [
            {"JAX_COORDINATOR_ADDRESS": self._coordinator(port), **tpu} for tpu in self._tpu(megascale_port)
        ]

    def pytorch_xla(self, port: int, megascale_port: int) -> list[dict[str, str]]:
        settings = [self._master(port) | self._device | tpu for tpu in self._tpu(megascale_port)]
        if self.hardware.accelerator_type and self.tpu_variables != "deprecated":
            # The store runs on the host of device 0, which PyTorch/XLA looks for only if this is unset.
            for each in settings:
                del each["MASTER_ADDR"]
        return settings

    def torchrun(
        self, port: int, megascale_port: int, nproc_per_node: int | None = None
    ) -> list[dict[str, str]]:
        """torchrun reads each of its flags from `PET_<FLAG>`. Its agent on rank 0 runs the store."""
        if not (count := len(self.addresses)):
            return []
        master = self._master(port)
        shared = master | {f"PET_{name}": value for name, value in master.items()} | self._device
        shared |= {"PET_NNODES": str(count), "PET_NPROC_PER_NODE": str(nproc_per_node or self._processes())}
        return [
            shared | {"PET_NODE_RANK": str(rank)} | tpu for rank, tpu in enumerate(self._tpu(megascale_port))
        ]

    def _processes(self) -> int | str:
        """One for each GPU or TPU chip of a host, or for each of a TPU7x chip's two devices."""
        hardware, generation = self.hardware, self.hardware.generation
        if not hardware.accelerator_type:
            return hardware.gpus_per_host or "auto"
        chips = math.prod(shapes.axes_of(hardware.topology)) if hardware.topology else 0
        per_host, left_over = divmod(chips, len(self.slices[0]))
        if left_over or per_host not in _CHIP_BOUNDS:
            raise ValueError("the number of chips on each host is not known; give the number of processes")
        return per_host * (2 if generation and generation.name == "tpu7x" else 1)

    def _coordinator(self, port: int) -> str:
        return str(Address(self.slices[0][0].host, port))

    def _master(self, port: int) -> dict[str, str]:
        return {"MASTER_ADDR": self.slices[0][0].host, "MASTER_PORT": str(port)}

    @property
    def _device(self) -> dict[str, str]:
        return {"PJRT_DEVICE": "TPU"} if self.hardware.accelerator_type else {}

    @property
    def _numbers_workers(self) -> bool:
        """Whether worker ids are ours. The coordinator of several slices has to be worker 0 of the first."""
        lead_is_unknown = len(self.slices) > 1 and len(self.slices[0]) > 1 and not self.in_worker_order
        return self.tpu_variables != "minimal" or lead_is_unknown

    def _tpu(self, megascale_port: int) -> Iterator[dict[str, str]]:
        """Yields each host's TPU variables."""
        for slice_id, hosts in enumerate(self.slices):
            if not (accelerator_type := self.hardware.accelerator_type):
                yield from ({} for _ in hosts)
                continue
            shared = self._megascale(slice_id, megascale_port)
            if not self._numbers_workers:
                yield from (dict(shared) for _ in hosts)
                continue
            shared |= {
                "TPU_ACCELERATOR_TYPE": accelerator_type,
                "TPU_WORKER_HOSTNAMES": ",".join(address.host for address in hosts),
                **self._mesh(len(hosts)),
            }
            yield from ({**shared, "TPU_WORKER_ID": str(index)} for index in range(len(hosts)))

    def _megascale(self, slice_id: int, port: int) -> dict[str, str]:
        if len(self.slices) == 1:
            return {}
        return {
            "MEGASCALE_COORDINATOR_ADDRESS": self.slices[0][0].host,
            "MEGASCALE_PORT": str(port),
            "MEGASCALE_NUM_SLICES": str(len(self.slices)),
            "MEGASCALE_SLICE_ID": str(slice_id),
        }

    def _mesh(self, hosts: int) -> dict[str, str]:
        """How a slice's chips are connected. If any of that is unknown, libtpu asks the metadata server."""
        sides = (self.hardware.topology or "").split("x")
        if not all(side.isdecimal() for side in sides) or len(sides) not in (2, 3):
            return {}
        chips = [*map(int, sides), 1][:3]
        per_host = _CHIP_BOUNDS.get(math.prod(chips) // hosts)
        if per_host is None:
            return {}
        tiles = [side // part for side, part in zip(chips, per_host, strict=True)]
        if math.prod(tiles) != hosts:
            return {}
        bounds = {
            "TPU_HOST_BOUNDS": ",".join(map(str, tiles)),
            "TPU_CHIPS_PER_HOST_BOUNDS": ",".join(map(str, per_host)),
        }
        if self.tpu_variables != "deprecated":
            if (generation := self.hardware.generation) is None:
                return bounds
            bounds |= {"TPU_TOPOLOGY_WRAP": _wraparound(generation, chips), "TPU_TOPOLOGY_ALT": "false"}
        return bounds | {"TPU_SKIP_MDS_QUERY": "1"}


def _wraparound(generation: shapes.Generation, sides: list[int]) -> str:
    """Which axes are rings: all those of whole cubes, or in a flat pod each one that spans the pod."""
    pod_side = max(shapes.axes_of(generation.topologies[-1]))
    rings = [min(sides) >= 4 if generation.pod_chips else side == pod_side for side in sides]
    return ",".join(str(ring).lower() for ring in rings)
