"""Computes each host's launch settings for TensorFlow, JAX and PyTorch/XLA."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .address import Address

_CHIP_BOUNDS = {1: (1, 1, 1), 4: (2, 2, 1), 8: (2, 4, 1)}


@dataclass(frozen=True)
class Layout:
    """A job's hosts by slice. Every method returns one entry for each host, slice after slice."""

    slices: tuple[tuple[Address, ...], ...]
    accelerator_type: str | None = None
    """The TPU type of one slice. Other hardware has none, and gets no TPU variables."""
    topology: str | None = None

    @classmethod
    def of(
        cls, slices: Sequence[Sequence[str]], accelerator_type: str | None = None, topology: str | None = None
    ) -> "Layout":
        """Validates the addresses. With no hosts, as while a queued resource waits, every list is empty."""
        parsed = tuple(tuple(map(Address.parse, hosts)) for hosts in slices) if any(slices) else ()
        if len({len(hosts) for hosts in parsed}) > 1:
            sizes = ", ".join(str(len(hosts)) for hosts in parsed)
            raise ValueError(f"the slices have {sizes} hosts; those of one job must be the same size")
        first: dict[Address, int] = {}
        for index, address in enumerate(address for hosts in parsed for address in hosts):
            if first.setdefault(address, index) != index:
                raise ValueError(f"hosts {first[address]} and {index} are the same; list each one once")
        return cls(parsed, accelerator_type, topology)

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
        return [
            {"JAX_COORDINATOR_ADDRESS": self._coordinator(port), **tpu} for tpu in self._tpu(megascale_port)
        ]

    def pytorch_xla(self, port: int, megascale_port: int) -> list[dict[str, str]]:
        device = {"PJRT_DEVICE": "TPU"} if self.accelerator_type else {}
        return [
            {"MASTER_ADDR": self.slices[0][0].host, "MASTER_PORT": str(port), **device, **tpu}
            for tpu in self._tpu(megascale_port)
        ]

    def _coordinator(self, port: int) -> str:
        return str(Address(self.slices[0][0].host, port))

    def _tpu(self, megascale_port: int) -> Iterator[dict[str, str]]:
        """Yields each host's TPU variables, which libtpu would otherwise read from the metadata server."""
        for slice_id, hosts in enumerate(self.slices):
            if not self.accelerator_type:
                yield from ({} for _ in hosts)
                continue
            shared = {
                "TPU_ACCELERATOR_TYPE": self.accelerator_type,
                "TPU_WORKER_HOSTNAMES": ",".join(address.host for address in hosts),
                **self._bounds(len(hosts)),
            }
            if len(self.slices) > 1:
                shared |= {
                    "MEGASCALE_COORDINATOR_ADDRESS": self.slices[0][0].host,
                    "MEGASCALE_PORT": str(megascale_port),
                    "MEGASCALE_NUM_SLICES": str(len(self.slices)),
                    "MEGASCALE_SLICE_ID": str(slice_id),
                }
            yield from ({**shared, "TPU_WORKER_ID": str(index)} for index in range(len(hosts)))

    def _bounds(self, hosts: int) -> dict[str, str]:
        """The host and chip bounds of a slice. If they are unknown, libtpu asks the metadata server."""
        sides = (self.topology or "").split("x")
        if not all(side.isdecimal() for side in sides) or len(sides) not in (2, 3):
            return {}
        chips = [*map(int, sides), 1][:3]
        per_host = _CHIP_BOUNDS.get(math.prod(chips) // hosts)
        if per_host is None:
            return {}
        tiles = [side // part for side, part in zip(chips, per_host, strict=True)]
        if math.prod(tiles) != hosts:
            return {}
        return {
            "TPU_HOST_BOUNDS": ",".join(map(str, tiles)),
            "TPU_CHIPS_PER_HOST_BOUNDS": ",".join(map(str, per_host)),
            "TPU_SKIP_MDS_QUERY": "1",
        }
