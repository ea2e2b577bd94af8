"""Reads the Billing Catalog into a price file."""

import csv
import datetime
import io
import os
from pathlib import Path

from ...catalog import price_file
from ...catalog.prices import ANY_REGION, BILLING_CATALOG, Price
from ...catalog.skus import SERVICES, read_skus
from ...errors import HypercomputeError
from ..stack import DeployedStack

_TIME_LIMIT = 600


def update_file(target: Path, deployed: DeployedStack, today: datetime.date) -> tuple[int, list[str]]:
    """Returns how many prices it wrote, and the conflicts. The user's own rows stay, and outrank Google's."""
    own, cloud = _own_rows(target), deployed.cloud(limit=_TIME_LIMIT)
    pages = (
        page
        for service in SERVICES
        for page in cloud.pages(
            "cloudbilling", f"v1/services/{service}/skus", currencyCode="USD", pageSize=5000
        )
    )
    try:
        found, conflicts = read_skus(
            (sku for page in pages for sku in page.get("skus", ())), today.isoformat()
        )
    except HypercomputeError as error:
        raise HypercomputeError(
            f"The Billing Catalog cannot be read, so {target} is left as it is: {error.message}",
            "It needs `gcloud services enable cloudbilling.googleapis.com`. " + error.hint,
        ) from None
    if not found:
        raise HypercomputeError(
            f"The Billing Catalog has no accelerator that this release knows, so {target} is left as it is."
        )
    taken = {price[:3] for price in own}
    found = [p for p in found if taken.isdisjoint([p[:3], (p.accelerator, ANY_REGION, p.capacity)])]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Price._fields, *own, *found])
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_text(text.getvalue(), "utf-8")
        draft.replace(target)
    except OSError as error:
        raise HypercomputeError(
            f"{target} cannot be written: {error.strerror}.", "Pass another --file."
        ) from None
    return len(found), conflicts


def _own_rows(target: Path) -> list[Price]:
    """Refuses a file that holds more than its rows, such as notes, as writing it again would lose those."""
    if not target.exists():
        return []
    rows = price_file.load(target).own
    lines = [line for line in target.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines() if line.strip()]
    if lines[0].strip() != ",".join(Price._fields).encode() or len(lines) != len(rows) + 1:
        raise HypercomputeError(
            f"{target} is in a form of its own, which an update would lose. It is left as it is.",
            "Pass --file with a new name, and copy your rows into that file; updates keep them there.",
        )
    return [price for price in rows if price.source != BILLING_CATALOG]
