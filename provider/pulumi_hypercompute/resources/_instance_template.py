"""The hand-written part of InstanceTemplate."""

from ._instance_group import Ingredient


class InstanceTemplateBase(Ingredient):
    _tells = "machine_type"
