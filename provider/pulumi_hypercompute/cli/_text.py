"""Makes text from a VM or from Google safe to print."""

import re

# Colours and cursor moves carry no information once they cannot act, so they are dropped.
_STYLING = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# C0 but for the tab, DEL, C1, line separators, and the marks that reorder text.
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(line: str) -> str:
    """One line, with each control character spelt out, as in `\\x07`."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], _STYLING.sub("", line))
