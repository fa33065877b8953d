"""The command line that starts a container, with all that confines it."""

import re
import resource
import sys
from pathlib import Path

from calibtui._core.errors import InputError
from calibtui._sandbox.base import Environment, Limits
from calibtui._sandbox.container.engine import Image
from calibtui._sandbox.warden import REPORT_FD
from calibtui._sandbox.workspace import MOUNT_POINT

LAUNCHER = "/.calibtui"

# The container's stdout carries all output, which leaves its stderr for reports. The counters
# say whether the kernel enforced a limit.
_FIRST = """\
exec {fd}>&2 2>&1
trap : INT TERM HUP QUIT
[ -w "$HOME" ] && [ "$HOME" != "$PWD" ] || export HOME=/tmp
shell=sh; command -v bash >/dev/null && shell=bash
$shell -c "$@"; status=$?
cd /sys/fs/cgroup 2>/dev/null && for file in \
memory.events memory/memory.oom_control pids.events pids/pids.events; do
  [ -r $file ] && while read -r name count; do
    case $file:$name in *:oom_kill|pids*:max) echo "{mark}$name $count" >&{fd};; esac
  done <$file
done
echo {mark}ended >&{fd}
exit $status
"""
_SECOND = """\
{{ :
{activate}
}} </dev/null || exit
cd "$0" || exit
printf {mark}started >&{fd}
exec "$@" {closing}
"""
_VARIABLES = {
    "TZ": "UTC",
    "TERM": "dumb",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    # Both engines would pass on the host's, which can hold a password.
    **{
        name: ""
        for kind in ("http", "https", "ftp", "all", "no")
        for name in (f"{kind}_proxy", f"{kind}_proxy".upper())
    },
}


def check_workdir(workdir: str) -> None:
    if workdir and not re.fullmatch(r"(/(?!\.\.?(/|$))[^/:,\0]+)+/?", workdir):
        raise InputError(
            f"{workdir!r:.200} cannot be an image's workdir", "Give a full path, such as /testbed."
        )


def run_command(
    image: Image,
    environment: Environment,
    name: str,
    mark: str,
    folder: Path,
    limits: Limits,
    launcher: Path | None,
) -> list[str]:
    """All but the program and its arguments. `launcher` is for a run of our pytest."""
    engine, inside = image.engine, environment.workdir.rstrip("/") or MOUNT_POINT
    variables = dict(_VARIABLES)
    if not (environment.workdir or launcher):
        variables["PYTHONPATH"] = f"{inside}:{inside}/src"
    variables |= environment.variables
    relabel = ",z" if Path("/sys/fs/selinux/enforce").exists() else ""
    options = [
        *("--rm", "--interactive", "--pull=never", f"--name={name}", "--log-driver=none"),
        *("--network=none", "--hostname=sandbox", "--no-healthcheck", f"--user={engine.user}"),
        *("--cap-drop=ALL", "--security-opt=no-new-privileges"),
        *(f"--memory={limits.memory}", f"--memory-swap={limits.memory}"),
        *(["--env-host=false"] if (engine.name, sys.platform) == ("podman", "linux") else []),
        f"--pids-limit={limits.processes}",
        *(f"--ulimit={kind}={most}:{most}" for kind, most in _ulimits(limits).items()),
        f"--tmpfs=/tmp:rw,exec,mode=1777,size={Limits().disk}",
        f"--volume={folder}:{inside}:rw{relabel}",
        *([f"--volume={launcher}:{LAUNCHER}:ro{relabel}"] if launcher else []),
        f"--workdir={inside}",
        *(f"--env={key}={value}" for key, value in variables.items()),
        "--entrypoint=sh",
    ]
    closing = "" if launcher else f"{REPORT_FD}>&-"
    activate = environment.activate
    first = _FIRST.format(fd=REPORT_FD, mark=mark)
    second = _SECOND.format(fd=REPORT_FD, mark=mark, activate=activate, closing=closing)
    return [
        *engine.command,
        "run",
        *image.options,
        *options,
        image.id,
        "-c",
        first,
        "sh",
        second,
        inside,
    ]


def _ulimits(limits: Limits) -> dict[str, int]:
    """An engine's defaults can be more than it is allowed to grant."""
    ours = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    hard = {kind: resource.getrlimit(which)[1] for kind, which in ours.items()}
    granted = {kind: most if 0 < most < 32768 else 32768 for kind, most in hard.items()}
    return granted | {"fsize": limits.file_size, "core": 0}
