"""The Billing Catalog: a few SKUs of each form that Google is known to use, with prices of late 2026."""

import hashlib
import re
from typing import NamedTuple

from . import errors
from .calls import Call, route
from .errors import ApiError, Json

_COMPUTE, _TPU = "6F81-5844-456A", "E000-3F24-B8AA"
_AMERICAS = ("us-central1", "us-east1", "us-west1")
_IOWA, _COLUMBUS, _LONDON = ("us-central1",), ("us-east5",), ("europe-west2",)
_SPOT, _DWS = "attached to Spot Preemptible VMs", "attached to DWS Defined Duration VMs"


class _Sku(NamedTuple):
    description: str
    regions: tuple[str, ...]
    usd: float
    usage_type: str = "OnDemand"
    unit: str = "h"


_SKUS = {
    _COMPUTE: (
        _Sku("TpuV5e running in Americas", _AMERICAS, 1.2),
        _Sku(f"TpuV5e {_SPOT} running in Americas", _AMERICAS, 0.359329, "Preemptible"),
        _Sku("Reserved V5e TPU in Iowa in Calendar Mode", _IOWA, 0.84),
        _Sku("Commitment v1: TpuV5e running in Americas for 1 Year", _AMERICAS, 0.84, "Commit1Yr"),
        _Sku("Commitment v1: TpuV5e running in Americas for 3 Years", _AMERICAS, 0.54, "Commit3Yr"),
        _Sku("TpuV5p running in Columbus", _COLUMBUS, 4.2),
        _Sku("TpuV6e running in Columbus", _COLUMBUS, 2.7),
        _Sku("TpuV6e running in Dallas", ("us-south1",), 2.7),
        _Sku(f"TpuV6e {_SPOT} running in Columbus", _COLUMBUS, 1.4033, "Preemptible"),
        _Sku("DWS Defined Duration V6e running in Columbus", _COLUMBUS, 1.35),
        _Sku("Capacity Optimized TpuV6e running in London", _LONDON, 3.24),
        _Sku("TPU7x running in Americas", _AMERICAS, 12),
        _Sku("DWS Defined Duration TPU7x running in Columbus", _COLUMBUS, 6),
        _Sku("Nvidia Tesla A100 GPU running in Americas", _AMERICAS, 2.933908),
        _Sku("Nvidia Tesla A100 80GB GPU running in Americas", _AMERICAS, 3.92808),
        _Sku("A2 Instance Core running in Americas", _AMERICAS, 0.031611),
        _Sku("A2 Instance Ram running in Americas", _AMERICAS, 0.004237, unit="GiBy.h"),
        _Sku("Nvidia H100 80GB GPU running in Americas", _AMERICAS, 9.796550569),
        _Sku(f"Nvidia H100 80GB GPU {_DWS} running in Americas", _AMERICAS, 4.2),
        _Sku("Reserved Nvidia H100 80GB GPU running in Americas", _AMERICAS, 0),
        _Sku("A3 Instance Core running in Americas", _AMERICAS, 0.025498),
        _Sku("A3 Instance Ram running in Americas", _AMERICAS, 0.00222, unit="GiBy.h"),
        _Sku("Nvidia H100 80GB Plus GPU running in Americas", _AMERICAS, 10.344275712),
        _Sku("A3Plus Instance Core running in Americas", _AMERICAS, 0.026924),
        _Sku("A3Plus Instance Ram running in Americas", _AMERICAS, 0.002344, unit="GiBy.h"),
        _Sku("SSD backed Local Storage", _AMERICAS, 0.08, unit="GiBy.mo"),
        _Sku("A4 Nvidia B200 (1 gpu slice) running in Americas", _AMERICAS, 16.11),
        _Sku("Spot Preemptible A4 Nvidia B200 (1 gpu slice) running in Americas", _AMERICAS, 4.9542),
        _Sku("N2 Instance Core running in Americas", _AMERICAS, 0.031611),
    ),
    _TPU: (
        _Sku("Tpu-v2 Accelerator USA", _IOWA, 4.5),
        _Sku("Preemptible Tpu-v2 Accelerator USA", _IOWA, 1.35),
        _Sku("Tpu-v2 Pod Accelerator USA", _IOWA, 6),
        _Sku("Tpu-v4 Pod Accelerator USA", ("us-central2",), 12.88),
    ),
}


@route("cloudbilling", "global", "GET services/*/skus")
def list_skus(call: Call) -> Json:
    if (service := call.segments[1]) not in _SKUS:
        raise ApiError(404, f"Service 'services/{service}' was not found.")
    if call.query.get("currencyCode", "USD") != "USD":
        raise errors.not_emulated("A currency other than USD")
    if "filter" in call.query:
        raise ApiError(
            400, 'Invalid JSON payload received. Unknown name "filter": Cannot bind query parameter.'
        )
    return {"nextPageToken": ""} | call.page("skus", _SKUS[service], _id, lambda sku: _show(service, sku))


def _id(sku: _Sku) -> str:
    return "-".join(re.findall("....", hashlib.sha256(sku.description.encode()).hexdigest()[:12].upper()))


def _show(service: str, sku: _Sku) -> Json:
    units, nanos = divmod(round(sku.usd * 10**9), 10**9)
    rate = {"startUsageAmount": 0, "unitPrice": {"currencyCode": "USD", "units": str(units), "nanos": nanos}}
    expression = {"usageUnit": sku.unit, "displayQuantity": 1, "tieredRates": [rate]}
    return {
        "name": f"services/{service}/skus/{_id(sku)}",
        "skuId": _id(sku),
        "description": sku.description,
        "category": {"usageType": sku.usage_type},
        "serviceRegions": list(sku.regions),
        "pricingInfo": [{"effectiveTime": "2026-11-08T08:00:00Z", "pricingExpression": expression}],
        "serviceProviderName": "Google",
    }
