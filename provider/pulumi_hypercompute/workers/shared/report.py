"""The startup script text that reports a host's chips, and the format of its reports.

Guest attributes outlive a reboot, and the TPU API does not tell when a host booted. So each report
has a heartbeat counter, and a reader trusts only a report that it has seen change.

Hosts run the script for as long as they are up, so `Report` must go on reading format 1.
"""

import hashlib
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

NAMESPACE = "hypercompute"
PATH = f"{NAMESPACE}/worker"

# Google allows ten guest attribute queries a minute for each VM: these make four writes and five reads.
WRITE_SECONDS = 15
READ_SECONDS = 12

# This text is part of users' startup scripts, so any edit, even to a comment, is a diff in their stacks.
_SCRIPT = r"""
# pulumi-hypercompute: report this host's accelerators to WorkerGroup, in the background.
(
  set +efu
  root=$HYPERCOMPUTE_GUEST_ROOT
  url=http://${GCE_METADATA_HOST:-metadata.google.internal}/computeMetadata/v1/instance/guest-attributes
  boot_id=$(cat "$root/proc/sys/kernel/random/boot_id")
  # A later run of the start-up script takes this file over, which ends this loop.
  claim=$root/run/hypercompute-beacon
  echo "$$" >"$claim"
  beat=0
  while [ "$(cat "$claim")" = "$$" ]; do
    tpu= gpu= all=
    for path in "$root"/sys/bus/pci/devices/*; do
      chip=${path##*/}
      read -r vendor <"$path/vendor" && read -r device <"$path/device" || continue
      case $vendor:$device in
        0x1ae0:0x0027 | 0x1ae0:0x005e | 0x1ae0:0x0062 | 0x1ae0:0x0063 | 0x1ae0:0x006f) kind=tpu ;;
        0x1ae0:0x0076) kind=tpu chip=${chip%.*} ;; # A TPU7x chip has several PCI functions.
        0x10de:*) case $(cat "$path/class") in 0x03*) kind=gpu ;; *) continue ;; esac ;;
        *) continue ;;
      esac
      chip=\"$chip\"
      case $all in *"$chip"*) ;; *) all=$all,$chip ;; esac
      [ -e "$path/driver" ] || continue
      case $tpu$gpu in *"$chip"*) continue ;; esac
      if [ "$kind" = tpu ]; then tpu=$tpu,$chip; else gpu=$gpu,$chip; fi
    done
    beat=$((beat + 1))
    printf '{"format":1,"token":"@TOKEN@","boot_id":"%s","beat":%d,"tpu":[%s],"gpu":[%s],"all":[%s]}' \
      "$boot_id" "$beat" "${tpu#,}" "${gpu#,}" "${all#,}" |
      curl --silent --noproxy '*' --max-time 10 --request PUT --header 'Metadata-Flavor: Google' \
        --data-binary @- "$url/@PATH@"
    sleep @SECONDS@
  done
) </dev/null >/dev/null 2>&1 &
"""

_Identifier = Annotated[str, StringConstraints(pattern=r"^[0-9a-f:.-]{1,40}$")]
_Chips = Annotated[tuple[_Identifier, ...], Field(max_length=256)]


class Report(BaseModel):
    """One report. Chips are PCI addresses: `tpu` and `gpu` have a kernel driver, `all` need not."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1]
    token: str
    boot_id: _Identifier
    beat: int
    tpu: _Chips
    gpu: _Chips
    all: _Chips


def digest(token: str | None) -> str:
    """Hashes a token, so that its text reaches neither a shell nor a guest attribute."""
    return hashlib.sha256(token.encode()).hexdigest()[:32] if token else ""


def report_script(token: str | None = None) -> str:
    """Returns POSIX shell text that starts the reporting loop in the background."""
    return (
        _SCRIPT.replace("@TOKEN@", digest(token))
        .replace("@PATH@", PATH)
        .replace("@SECONDS@", str(WRITE_SECONDS))
    )
