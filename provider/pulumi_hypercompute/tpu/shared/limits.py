"""The limits of size that Compute Engine sets on a node's worker VMs. The TPU API documents none."""

from collections.abc import Sized

from ...core.schema import vm_limits
from ...core.schema.parsing import Diagnostics
from ...core.schema.unknown import UNKNOWN

_MOST = {
    "tags": vm_limits.NETWORK_TAGS,
    "data_disks": vm_limits.DISKS - 1,
    "network_configs": vm_limits.NETWORK_INTERFACES,
}


def check_count(diags: Diagnostics, field: str, items: Sized) -> None:
    stored = (diags.context.stored or {}).get(field, ())
    _check(diags, field, len(items), len(stored), _MOST[field], "entries", "drop some")


def check_metadata(diags: Diagnostics, metadata: dict[str, str]) -> None:
    sizes, stored = _sizes(metadata), _sizes((diags.context.stored or {}).get("metadata", {}))
    fix = 'put large content in a bucket, as with "startup-script-url"'
    for key, size in sizes.items():
        _check(
            diags, f"metadata.{key}", size, stored.get(key, 0), vm_limits.METADATA_VALUE_BYTES, "bytes", fix
        )
    total, before = (sum(len(key) + size for key, size in each.items()) for each in (sizes, stored))
    _check(diags, "metadata", total, before, vm_limits.METADATA_BYTES, "bytes in all", fix)


def _sizes(metadata: dict[str, str]) -> dict[str, int]:
    """A value that is not known yet counts as empty."""
    return {key: 0 if value is UNKNOWN else len(value.encode()) for key, value in metadata.items()}


def _check(diags: Diagnostics, path: str, size: int, stored: int, most: int, unit: str, fix: str) -> None:
    """A size that the stored resource already has is only warned about."""
    if size > most:
        report = diags.error if size > stored else diags.warn
        report(path, f"it has {size:,} {unit}, and Google allows {most:,}; {fix}")
