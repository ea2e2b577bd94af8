"""Lets a group learn, in the program, what the template and policy behind two ids are.

Ids are unknown in a first preview. Without this, a size that does not fit the topology would be refused
only after the policy and template had been made.
"""

from __future__ import annotations

import operator
from typing import Any, ClassVar

import pulumi

from ._base import CloudResource

_FACT = "_hypercompute_fact"


class GroupDependency(CloudResource):
    """A template or policy, whose id and link carry one plain argument along."""

    _static_arg: ClassVar[str]

    def _register(self, name: str, opts: pulumi.ResourceOptions | None, arguments: dict[str, Any]) -> None:
        fact = arguments.get(self._static_arg)
        super()._register(name, opts, arguments)
        if isinstance(fact, str) and not (opts and opts.ignore_changes):
            for reference in (self.id, operator.attrgetter("self_link")(self)):
                vars(reference)[_FACT] = fact


def _static_arg_of(reference: Any) -> str | None:
    return vars(reference).get(_FACT) if isinstance(reference, pulumi.Output) else None


def _inside(block: Any, key: str) -> Any:
    return block.get(key) if isinstance(block, dict) else None


class InstanceGroupBase(CloudResource):
    def _register(self, name: str, opts: pulumi.ResourceOptions | None, arguments: dict[str, Any]) -> None:
        versions = arguments.get("versions")
        version = versions[0] if isinstance(versions, list) and versions else None
        references = {
            "machine_type": arguments.get("instance_template") or _inside(version, "instance_template"),
            "topology": _inside(arguments.get("resource_policies"), "workload_policy"),
        }
        learnt = {
            key: _static_arg_of(found) for key, found in references.items() if arguments.get(key) is None
        }
        super()._register(name, opts, arguments | learnt)
