"""What a resource holds and costs, as far as that may be shown: no figure comes from a secret."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ..catalog.cost_wording import why_unpriced
from ..catalog.costs import cost_of
from ..catalog.prices import Prices
from ..core.schema.fields import load
from ..core.schema.spec import Spec
from ..core.schema.unknown import UNKNOWN
from ..core.schema.usage import Holder, holder_of, total_chips
from . import RECORD_KEY
from .secrecy import converted_at
from .state import Props


@dataclass(frozen=True)
class Figures:
    """A range counts at its dearest end. The peaks add any surge."""

    chips: int = 0
    usd_per_hour: float = 0.0
    peak_chips: int = 0
    peak_usd_per_hour: float = 0.0
    unpriced: str = ""
    """What the figures leave out, if anything."""

    @classmethod
    def of(cls, holder: Holder[Any, Any], prices: Prices, secret: bool) -> "Figures":
        usage = holder.usage
        cost = cost_of(usage, prices)
        uncounted = "its chips are not counted" if any(each.chips() is None for each in usage) else ""
        unpriced = "; ".join(filter(None, (why_unpriced(cost, secret), uncounted)))
        return cls(total_chips(usage), cost.high, total_chips(usage, peak=True), cost.peak, unpriced)


def public_holder(
    spec: type[Spec], inputs: Props | None, outputs: Props | None, secret_paths: Collection[str]
) -> Holder[Any, Any]:
    """The holder of new inputs, of stored outputs, or with both of an update. Each secret is an unknown."""
    wanted, current = (
        load(spec, converted_at(props, secret_paths, lambda _: UNKNOWN)) if props else None
        for props in (inputs, outputs)
    )
    status = load(spec.Status, converted_at(outputs, secret_paths, lambda _: None)) if outputs else None
    if wanted is None:
        assert current is not None
        return holder_of(current, status)
    return holder_of(wanted, status, current)


def recorded_secrets(stored: Props) -> set[str]:
    """The paths that stored inputs or outputs say are secret."""
    record = stored.get(RECORD_KEY, {})
    return {path for key in ("secrets", "concealed", "sealed") for path in record.get(key, ())}
