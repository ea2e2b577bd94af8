"""Serves `AcceleratorSlice` as a remote component: the Python class runs here, with native children."""

import asyncio
import functools
import sys
import threading
from collections.abc import Mapping
from typing import Any

import pulumi
from google.rpc import status_pb2  # type: ignore[import-untyped]

from ..compute.instance_group.blocks import Instance
from ..compute.slice.spec import SliceArguments
from ..core.schema.spelling import camel
from ..engine.casing import camel_props, snake_props
from ..engine.tokens import NATIVE
from ..errors import RefusedError
from ..resources._provider import explicit_provider, with_location
from ..resources._slice import AcceleratorSliceBase
from ..resources.accelerator_slice import AcceleratorSlice

# The SDK has its own copy of this module, and protobuf refuses to load both.
sys.modules.setdefault("pulumi.runtime.proto.status_pb2", status_pb2)

from pulumi.provider import ConstructResult, Provider  # noqa: E402
from pulumi.provider.server import ProviderServicer  # noqa: E402

_CHILDREN = ("group", "template", "policy")
_lock = threading.Lock()


def construct(request: Any, engine_address: str, settings: Mapping[str, Any]) -> Any:
    """Registers a slice and its children. `settings` are those of the provider that this process is."""
    if request.type != f"{NATIVE}AcceleratorSlice":
        raise RefusedError(f"This release has no component {request.type}.", "It has AcceleratorSlice.")
    servicer = ProviderServicer(_Slices(request, settings), [], engine_address)
    with _lock:
        loop = _loop()
    try:
        return asyncio.run_coroutine_threadsafe(servicer.Construct(request, None), loop).result()
    except pulumi.RunError as error:
        raise RefusedError(str(error)) from None


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


class _Slices(Provider):
    def __init__(self, request: Any, settings: Mapping[str, Any]) -> None:
        super().__init__("")
        self.request, self.settings = request, settings

    def construct(
        self, name: str, resource_type: str, inputs: Any, options: pulumi.ResourceOptions | None = None
    ) -> ConstructResult:
        pulumi.runtime.set_config("hypercompute:host", "native")
        opts = pulumi.ResourceOptions.merge(options, self._options_that_the_sdk_drops())
        arguments = dict(_argument(key, value) for key, value in inputs.items())
        if explicit_provider(opts):
            arguments = with_location(self.settings, arguments)
        made = AcceleratorSlice(name, opts, **arguments)
        names = (each for each in AcceleratorSliceBase.__annotations__ if each not in _CHILDREN)
        outputs = {"groupId" if each == "id" else camel(each): getattr(made, each) for each in names}
        outputs["instances"] = made.instances.apply(
            lambda instances: [camel_props(Instance, dict(each)) for each in instances or ()]
        )
        return ConstructResult(made.urn, outputs)

    def _options_that_the_sdk_drops(self) -> pulumi.ResourceOptions:
        request = self.request
        limits = {
            verb: getattr(request.customTimeouts, verb) or None for verb in ("create", "update", "delete")
        }
        return pulumi.ResourceOptions(
            custom_timeouts=pulumi.CustomTimeouts(**limits) if any(limits.values()) else None,
            additional_secret_outputs=list(request.additionalSecretOutputs) or None,
        )


def _argument(key: str, value: Any) -> tuple[str, Any]:
    """One argument in snake_case. One that depends on a resource, or is secret, comes as an Output."""
    (name,) = snake_props(SliceArguments, {key: None})

    def respelt(known: Any) -> Any:
        return snake_props(SliceArguments, {key: known})[name]

    if isinstance(value, pulumi.Output) or pulumi.contains_unknowns(value):
        return name, pulumi.Output.from_input(value).apply(respelt)
    return name, respelt(value)
