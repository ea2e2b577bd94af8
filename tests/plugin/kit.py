from pulumi_hypercompute.engine.casing import camel_props
from pulumi_hypercompute.registry import spec_of
from tests.support.engine import Engine

NODE = {"zone": "us-east5-b", "accelerator_type": "v6e-8", "labels": {"cost_centre": "a"}}


class OtherLanguage(Engine):
    """Registers resources as a generated SDK does: in camelCase, and with no record."""

    def __init__(self, cloud):
        super().__init__(cloud, host="native")
        self.provider_config = {"project": "demo", "owner": "tests"}

    def _registered(self, kind, name, arguments):
        return camel_props(spec_of(kind), arguments)
