"""Shows what workers print, and how their commands ended."""

import sys
from collections import defaultdict
from collections.abc import Sequence

from .._terminal import printable
from .sessions import Session, Stream


def show_prefixed(session: Session, stream: Stream, line: str) -> None:
    """Prints a line after its worker's label, on the stream that it came from."""
    file = sys.stdout if stream == "stdout" else sys.stderr
    text = f"[{session.worker.label}] {printable(line)}\n"
    encoding = file.encoding or "utf-8"
    file.write(text.encode(encoding, "backslashreplace").decode(encoding))
    file.flush()


def summary(sessions: Sequence[Session]) -> str:
    """A count, and the workers that did not succeed, by what happened to them."""
    labels = defaultdict(list)
    for session in sessions:
        labels[session.problem].append(session.worker.label)
    succeeded, total = len(labels.pop("", [])), len(sessions)
    lines = [f"The command succeeded on {succeeded} of {total} worker{'s' * (total != 1)}."]
    for problem, named in labels.items():
        lines.append(f"  Worker{'s' * (len(named) > 1)} {', '.join(named)} {problem}.")
    return "\n".join(lines)
