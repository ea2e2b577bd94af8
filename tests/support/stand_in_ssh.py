"""An `ssh` and a `gcloud` that run the remote command on this machine, through a real shell."""

import os
import shlex

# As sshd does, they give the command a session of its own. A hook for one destination runs first.
_SCRIPT = """#!/bin/sh
folder={folder}
for word; do
  case $word in
    --command=*) remote=${{word#--command=}} ;;
    --worker=*) WORKER=$WORKER.${{word#--worker=}} ;;
  esac
  [ "$last" = ssh ] && WORKER=$word
  before=$last last=$word
done
[ "$remote" ] || remote=$last WORKER=$before
export WORKER
echo "${{0##*/}} $*" >> "$folder/calls"
connect() {{ setsid -w "${{LOGIN_SHELL:-sh}}" -c "$remote"; }}
cd "$folder"
[ -e "$WORKER.hook" ] && . "./$WORKER.hook"
connect
"""


class StandIn:
    """Commands run in `folder`, with `$WORKER` set to the address, the VM, or NODE.INDEX."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir(parents=True)
        for name in ("ssh", "gcloud"):
            (folder / "bin" / name).write_text(_SCRIPT.format(folder=shlex.quote(str(folder))))
            (folder / "bin" / name).chmod(0o755)
        self.path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"

    def before(self, worker, shell):
        """Runs `shell` in place of connecting to `worker`. It may exit, or call `connect` itself."""
        (self.folder / f"{worker}.hook").write_text(shell)

    @property
    def calls(self):
        log = self.folder / "calls"
        return log.read_text().splitlines() if log.exists() else []
