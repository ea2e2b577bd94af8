"""Each host's launch settings, as Outputs."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pulumi

from ..catalog import machines, shapes
from ..core.schema import values
from ..workers.shared.launch import Layout

_T = TypeVar("_T")
_Hosts = pulumi.Input[Sequence[pulumi.Input[str]]]
_SHAPE_OUTPUTS = ("accelerator_type", "accelerator_config", "machine_type", "topology")
_port = values.between(1, 65535)


class LaunchSettings:
    """The settings that join each host to one job. Every method returns a list with an entry for each host.

    Hosts come slice after slice, in the order of `worker_ips`. The lists are empty while there are none.

    :param source: A `TpuNode`, `TpuQueuedResource`, `AcceleratorSlice` or `InstanceGroup`; or addresses,
        as one list or as a list for each slice.
    :param accelerator_type: The TPU type of one slice, such as "v5p-128" or "v5p-4x4x16", for a source that
        does not state it. Without one, no TPU variable is set.
    """

    def __init__(
        self,
        source: pulumi.Resource | _Hosts | pulumi.Input[Sequence[_Hosts]],
        *,
        accelerator_type: pulumi.Input[str] | None = None,
    ) -> None:
        inputs: dict[str, Any] = {"hosts": source, "accelerator_type": accelerator_type}
        if isinstance(source, pulumi.Resource):
            inputs["hosts"] = getattr(source, "worker_ips", None)
            if accelerator_type is None:
                inputs |= {key: getattr(source, key, None) for key in _SHAPE_OUTPUTS}
        self._layout: pulumi.Output[Layout] = pulumi.Output.from_input(inputs).apply(_layout)

    @property
    def hosts(self) -> pulumi.Output[list[str]]:
        """Each host's address, without a port."""
        return self._layout.apply(lambda layout: [address.host for address in layout.addresses])

    def tensorflow(self, *, port: pulumi.Input[int] = 2222) -> pulumi.Output[list[dict[str, str]]]:
        """`TF_CONFIG`. An address with a port of its own keeps it."""
        return self._with_ports(Layout.tensorflow, port=port)

    def jax(
        self, *, port: pulumi.Input[int] = 8482, megascale_port: pulumi.Input[int] = 8081
    ) -> pulumi.Output[list[dict[str, str]]]:
        """JAX's coordinator address, and the TPU and MEGASCALE variables."""
        return self._with_ports(Layout.jax, port=port, megascale_port=megascale_port)

    def jax_arguments(self, *, port: pulumi.Input[int] = 8482) -> pulumi.Output[list[dict[str, str | int]]]:
        """Keywords for `jax.distributed.initialize`, since no variable sets the process count or id."""
        return self._with_ports(Layout.jax_arguments, port=port)

    def pytorch_xla(
        self, *, port: pulumi.Input[int] = 12355, megascale_port: pulumi.Input[int] = 8081
    ) -> pulumi.Output[list[dict[str, str]]]:
        """PyTorch's master address and port, `PJRT_DEVICE`, and the TPU and MEGASCALE variables."""
        return self._with_ports(Layout.pytorch_xla, port=port, megascale_port=megascale_port)

    def _with_ports(self, method: Callable[..., _T], **ports: pulumi.Input[int]) -> pulumi.Output[_T]:
        def call(given: dict[str, Any]) -> _T:
            return method(given["layout"], **{name: _validated(name, given[name], _port) for name in ports})

        return pulumi.Output.all(layout=self._layout, **ports).apply(call)


def _validated(name: str, value: Any, normalizer: Callable[[Any], _T]) -> _T:
    try:
        return normalizer(value)
    except ValueError as error:
        # The message leaves out the value, which may be a secret.
        raise pulumi.RunError(f"LaunchSettings: {name}: {error}") from None


def _layout(inputs: dict[str, Any]) -> Layout:
    name, topology = _validated("accelerator_type", inputs, _tpu_shape)
    return _validated("source", inputs["hosts"], lambda hosts: Layout.of(_slices(hosts), name, topology))


def _tpu_shape(inputs: dict[str, Any]) -> tuple[str | None, str | None]:
    """Returns the type and topology of one TPU slice. Each is None if unknown, and for other hardware."""
    name = inputs.get("accelerator_type") and values.lower(inputs["accelerator_type"])
    topology = inputs.get("topology") or (inputs.get("accelerator_config") or {}).get("topology")
    if machine := inputs.get("machine_type"):
        if not machines.is_tpu(machine):
            return None, None
        if topology and not name:
            name = machines.shape_for(machine, topology).accelerator_type
    shape = shapes.of_type(name) if name else None
    return (shape.accelerator_type, topology or shape.topology) if shape else (name, topology)


def _slices(hosts: Any) -> list[list[str]]:
    if isinstance(hosts, list | tuple):
        slices = hosts if all(isinstance(each, list | tuple) for each in hosts) else [hosts]
        if all(isinstance(host, str) for each in slices for host in each):
            return [list(each) for each in slices]
    raise ValueError("give a node, a queued resource, a slice or a group, or a list of addresses")
