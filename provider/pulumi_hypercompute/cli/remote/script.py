"""The POSIX shell that runs on a worker.

The command is not on ssh's command line. The worker announces itself, and then reads the command from its
standard input. So no login shell parses it, a job can wait until all its workers are connected, and gcloud,
which runs ssh again after a lost connection, cannot start it twice. Later lines of input name signals.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence

READY, EXITED = "ready", "exited"

# sshd gives the session a process group of its own, which `kill 0` signals. The watcher's input ends with the
# connection. If the command had ended by itself, what it left in the background is left alone. KILL goes to
# the command first, so that this shell lives to report its end.
_SUPERVISOR = """\
trap : INT TERM
exec 3<&0 </dev/null
(
  pid=$(exec /bin/sh -c 'echo $PPID')
  (
    trap '' INT TERM HUP
    last=
    while read -r signal; do
      last=$signal
      if [ "$signal" = KILL ]; then kill -s KILL "$pid"; else kill -s "$signal" 0; fi
    done
    [ "$last" ] || kill -0 "$pid" || exit
    [ "$last" = KILL ] || {{ kill -s TERM 0; sleep {grace}; }}
    kill -s KILL 0
  ) <&3 >/dev/null 2>&1 &
  {exports}
  exec {command} 3<&-
)
echo "{marker} {exited} $?"
"""


def bootstrap(marker: str) -> str:
    """What ssh is asked to run. It means the same in every common login shell."""
    return f"""exec /bin/sh -c 'echo {marker} {READY}; read -r line && eval "$(printf "$line")"'"""


def request(marker: str, command: Sequence[str], variables: Mapping[str, str], grace: int) -> bytes:
    """The line that starts `command`: its script as a `printf` format, in printable ASCII."""
    script = _SUPERVISOR.format(
        exports="\n".join(f"export {shlex.quote(f'{name}={value}')}" for name, value in variables.items()),
        command=shlex.join(command),
        marker=marker,
        exited=EXITED,
        grace=grace,
    )
    return re.sub(rb"[^ -~]|[%\\]", lambda found: b"\\%03o" % found[0][0], os.fsencode(script)) + b"\n"
