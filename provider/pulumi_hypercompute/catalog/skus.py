"""Turns the SKUs of Google's Billing Catalog into price rows.

A SKU's `usageType` does not give the kind of capacity, so each description is matched from end to end. Two
SKUs that price one thing differently leave it without a price, and so does a VM that lacks one of its parts.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..core.schema.references import is_region
from .costs import HOURS_A_MONTH
from .prices import BILLING_CATALOG, TPU_NAMES, Price

SERVICES = ("6F81-5844-456A", "E000-3F24-B8AA")
"""Compute Engine, which has GPUs and TPU v5e and later; and Cloud TPU, which has v2 to v4."""
_HOURS = {"h": 1, "GiBy.h": 1, "GiBy.mo": HOURS_A_MONTH}
_PLACE = r"running in (?:(?! for | with |Calendar).)+"
_SSD = "SSD backed Local Storage"
_TPU = r"(?:Tpu|TPU)?(?P<part>V5e|V5p|V6e|TPU7x)"
_GPU = (
    r"(?:Nvidia )?(?:Tesla )?(?P<part>A100(?: 80GB)?|H100 80GB(?: Mega| Plus)?|H100 Mega 80GB|H200 141GB) GPU"
)
_HOST = r"(?P<host>A2|A3|A3Plus|A3Ultra)(?: Instance)? (?P<part>Core|Ram)"
_A4 = r"A4 Nvidia (?P<part>B200) \(1 gpu slice\)"
_PATTERNS = [
    (capacity, re.compile(pattern))
    for capacity, pattern in (
        *(("on-demand", f"{part} {_PLACE}") for part in (_TPU, _GPU, _HOST, _A4)),
        *(("spot", f"{part} attached to Spot Preemptible VMs {_PLACE}") for part in (_TPU, _GPU)),
        *(("spot", f"Spot Preemptible {part} {_PLACE}") for part in (_HOST, _A4)),
        *(("flex-start", f"DWS Defined Duration {part} {_PLACE}") for part in (_TPU, _HOST, _A4)),
        ("flex-start", f"{_GPU} attached to DWS Defined Duration VMs {_PLACE}"),
        ("calendar", f"Reserved {_TPU} TPU in .+ in Calendar Mode"),
        ("calendar", f"DWS Calendar Mode {_A4} {_PLACE}"),
        ("commit-1y", f"Commitment v1: {_TPU} running in .+ for 1 Year"),
        ("commit-3y", f"Commitment v1: {_TPU} running in .+ for 3 Years?"),
        ("on-demand", f"(?P<part>{_SSD})(?: in .+)?"),
        ("spot", f"(?P<part>{_SSD}) attached to Spot Preemptible VMs(?: in .+)?"),
        ("on-demand", r"Tpu-(?P<part>v[234](?: Pod)?)(?: (?!.*(?:Preemptible|Commit|Year)).*)?"),
        ("spot", r"Preemptible Tpu-(?P<part>v[234](?: Pod)?)(?: .*)?"),
    )
]
_SPELLINGS = {"h100 80gb plus": "h100 80gb mega", "h100 mega 80gb": "h100 80gb mega"}
_OLD_TPUS = {"v2": "v2-device", "v2 pod": "v2-pod", "v3": "v3-device", "v3 pod": "v3-pod", "v4 pod": "v4"}
"""Each is priced for 8 cores, which are 4 chips."""


def _vm(gpu: str, gpus: int, host: str, cores: int, gib: int, ssd_gib: int = 0) -> dict[str, float]:
    parts = {gpu: gpus, f"{host} core": cores, f"{host} ram": gib, _SSD.lower(): ssd_gib}
    return {part: amount for part, amount in parts.items() if amount}


_PARTS: dict[str, dict[str, float]] = {
    **{name: {name: 1} for name in ("v5e", "v5p", "v6e", "tpu7x")},
    **{name: {part: 1 / 4} for part, name in _OLD_TPUS.items()},
    **{f"a2-highgpu-{n}g": _vm("a100", n, "a2", 12 * n, 85 * n) for n in (1, 2, 4, 8)},
    "a2-megagpu-16g": _vm("a100", 16, "a2", 96, 1360),
    **{f"a2-ultragpu-{n}g": _vm("a100 80gb", n, "a2", 12 * n, 170 * n, 375 * n) for n in (1, 2, 4, 8)},
    **{f"a3-highgpu-{n}g": _vm("h100 80gb", n, "a3", 26 * n, 234 * n, 750 * n) for n in (1, 2, 4, 8)},
    "a3-megagpu-8g": _vm("h100 80gb mega", 8, "a3plus", 208, 1872, 6000),
    "a3-ultragpu-8g": _vm("h200 141gb", 8, "a3ultra", 224, 2952, 12000),
    "a4-highgpu-8g": {"b200": 8},
}
"""What is billed for one chip or one VM."""
_NOT_SOLD = {("a4-highgpu-8g", "on-demand")}
"""It has a SKU, but Google's price page says that it is not available."""


class Reading(NamedTuple):
    prices: list[Price]
    conflicts: list[str]
    """What several SKUs price differently."""


def read_skus(skus: Iterable[dict[str, Any]], day: str) -> Reading:
    rates: dict[tuple[str, str], dict[str, set[float]]] = defaultdict(lambda: defaultdict(set))
    for sku in skus:
        if (matched := _matched(sku.get("description", ""))) and (rate := _rate(sku)):
            for region in filter(is_region, sku.get("serviceRegions", ())):
                rates[region, matched[0]][matched[1]].add(rate)
    prices, conflicts = [], []
    for (region, capacity), found in sorted(rates.items()):
        conflicts += [
            f"{part}, {capacity} in {region}" for part, seen in sorted(found.items()) if len(seen) > 1
        ]
        for name, usd in _sums({part: min(seen) for part, seen in found.items() if len(seen) == 1}):
            if (name, capacity) not in _NOT_SOLD:
                unit = "chip" if name in TPU_NAMES else "vm"
                prices.append(Price(name, region, capacity, unit, round(usd, 6), BILLING_CATALOG, day))
    return Reading(sorted(prices), conflicts)


def _matched(description: str) -> tuple[str, str] | None:
    """The kind of capacity, and the part of a machine."""
    for capacity, pattern in _PATTERNS:
        if found := pattern.fullmatch(description):
            part = f"{found.groupdict().get('host', '')} {found['part']}".strip().lower()
            return capacity, _SPELLINGS.get(part, part)
    return None


def _rate(sku: dict[str, Any]) -> float | None:
    """Dollars an hour. None for a SKU with tiers, or in another unit or currency. A price of 0 is none."""
    expression = (sku.get("pricingInfo") or [{}])[-1].get("pricingExpression", {})
    tiers, hours = expression.get("tieredRates", ()), _HOURS.get(expression.get("usageUnit"))
    if len(tiers) != 1 or not hours or (money := tiers[0].get("unitPrice", {})).get("currencyCode") != "USD":
        return None
    return (int(money.get("units", 0)) + int(money.get("nanos", 0)) / 1e9) / hours


def _sums(rates: dict[str, float]) -> Iterator[tuple[str, float]]:
    for name, parts in _PARTS.items():
        if parts.keys() <= rates.keys():
            yield name, sum(amount * rates[part] for part, amount in parts.items())
