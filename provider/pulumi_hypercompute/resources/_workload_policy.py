"""The hand-written part of WorkloadPolicy."""

from ._instance_group import Ingredient


class WorkloadPolicyBase(Ingredient):
    _tells = "accelerator_topology"
