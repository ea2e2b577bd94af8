"""Makes text from a VM safe to print."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# C0 but the tab, DEL, C1, line and paragraph separators, bidirectional controls, and undecoded bytes.
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(line: str) -> str:
    """`line` without its colours, and with any other control character spelled out, as in `\\x1b`."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], _COLOUR.sub("", line))
