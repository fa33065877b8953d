"""Podman or Docker: its images, and the command that starts a confined container. All blocking."""

import os
import platform
import re
import resource
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from msgspec import Struct

from calibtui._core.background import OnProgress, unwatched
from calibtui._core.errors import CalibError, InputError
from calibtui._sandbox.base import (
    AGENT_DOOR,
    AGENT_HOME,
    AgentMounts,
    Environment,
    Limits,
    is_system,
)
from calibtui._sandbox.choose import SandboxStatus
from calibtui._sandbox.launcher import REPORT_FD
from calibtui._sandbox.policies import masks
from calibtui._sandbox.watching import run_watched
from calibtui._sandbox.workspace import MOUNT_POINT

_NAMES = ("podman", "docker")
_ANSWER_SECONDS = 60
_AMD64 = "--platform=linux/amd64"


class Engine(Struct, frozen=True):
    name: str
    command: tuple[str, ...]
    user: str  # who, inside a container, owns the files that are ours outside it
    has_limits: bool  # on memory and processes

    def ask(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return _ask(*self.command, *arguments)


class Image(Struct, frozen=True):
    engine: Engine
    id: str  # what is run, so that a tag that moves changes nothing midway
    options: tuple[str, ...] = ()  # for running it on a machine of another kind


_images: dict[str, Image] = {}


def engine_status() -> SandboxStatus:
    try:
        engines = _working()
    except CalibError as error:
        return SandboxStatus("container", False, str(error))
    note = f"{' and '.join(engine.name for engine in engines)}, for tasks that name an image"
    if not all(engine.has_limits for engine in engines):
        note += "; without cgroups v2, memory and processes are not limited"
    return SandboxStatus("container", True, note)


def has_image(image: str) -> bool:
    """Return whether the image is on this machine, without pulling. It is False with no engine."""
    try:
        find_image(image)
    except CalibError:
        return False
    return True


def find_image(image: str) -> Image:
    if image not in _images:
        _check_name(image)
        for engine in _working():
            found = engine.ask("image", "inspect", "--format", "{{.Id}} {{.Architecture}}", image)
            if found.returncode == 0:
                identity, _, kind = found.stdout.strip().partition(" ")
                is_emulated = kind == "amd64" and not _is_amd64()
                _images[image] = Image(engine, identity, (_AMD64,) if is_emulated else ())
                break
        else:
            raise CalibError(
                f"This needs the container image {image}, which is not on this machine",
                "Pull it by running `calibtui tasks add` on the task's set.",
            )
    return _images[image]


def pull(image: str, on_progress: OnProgress = unwatched) -> None:
    _check_name(image)
    engine = _working()[0]

    def attempt(*options: str) -> tuple[int, str]:
        command = [*engine.command, "pull", *options, _to_pull(engine, image)]
        return run_watched(command, lambda _: on_progress(f"Pulling {image}"))

    try:
        status, said = attempt()
        if status and not _is_amd64():  # many images, SWE-bench's among them, exist for no other
            status, said = attempt(_AMD64)
    except OSError as error:
        raise CalibError(
            f"Cannot pull {image}: {error.strerror}", f"Free some space for {engine.name}'s images."
        ) from None
    if status:
        raise CalibError(
            f"Cannot pull {image}: {last_line(said)}", "Check its name and the connection."
        )
    _images.pop(image, None)


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][-300:]


def _is_amd64() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


def _to_pull(engine: Engine, image: str) -> str:
    """Return the name to pull.

    The prefix has Podman read a short name as Docker does; otherwise it would ask, or refuse.
    """
    return f"docker://{image}" if engine.name == "podman" else image


def _check_name(image: str) -> None:
    # Podman would read "docker-archive:/path" and its like as a file of this machine.
    if not re.fullmatch(r"\w[\w.-]*(:\d+(?=/))?(/[\w.-]+)*(:\w[\w.-]*)?(@\w+:\w+)?", image):
        raise InputError(f"{image!r:.200} is not an image's name", "Write it as name:tag.")


def _working() -> list[Engine]:
    found = {name: _probe(name) for name in _NAMES if shutil.which(name)}
    if engines := [engine for engine in found.values() if isinstance(engine, Engine)]:
        return engines
    _probe.cache_clear()  # it may be started before we are asked again
    if found:
        why = "; ".join(f"{name}: {reason}" for name, reason in found.items())
        raise CalibError(f"No container engine answers ({why})", "Start it.")
    raise CalibError(
        "Tasks that name an image need a container engine", "Install Podman or Docker."
    )


@cache
def _probe(name: str) -> Engine | str:
    """Return the engine, or why it does not work."""
    podman = name == "podman"
    command: tuple[str, ...] = (name,)
    if podman and shutil.which("runc") and Path("/sys/fs/cgroup/unified").is_dir():
        command += ("--runtime", "runc")  # crun refuses a mix of both versions of cgroups
    fields = (
        "{{if .Host.Security.Rootless}}rootless{{end}} {{.Host.CgroupsVersion}}"
        if podman
        else "{{.SecurityOptions}} v{{.CgroupVersion}}"
    )
    try:
        info = _ask(*command, "info", "--format", fields)
    except CalibError as error:
        return error.cause
    if info.returncode:
        return last_line(info.stderr)
    rootless = "rootless" in info.stdout
    mapped = rootless or sys.platform != "linux"
    user = "0:0" if mapped else f"{os.getuid()}:{os.getgid()}"
    return Engine(name, command, user, not (rootless and info.stdout.split()[-1] == "v1"))


def _ask(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
            check=False,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        why = getattr(error, "strerror", "") or f"no answer in {_ANSWER_SECONDS} s"
        raise CalibError(f"{command[0]} failed: {why}", "Run `calibtui doctor`.") from None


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
    agent: AgentMounts | None = None,
) -> list[str]:
    """Build the command that starts a container, up to the program and its arguments.

    `launcher` is the folder to mount for a run of our pytest runner.
    """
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
        *(_agent_options(agent, relabel) if agent else []),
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


def _agent_options(agent: AgentMounts, relabel: str) -> list[str]:
    installation = agent.installation
    # The image's own Python, and so the task's, must not be covered by this machine's.
    foreign = [one for one in installation.interpreters if not is_system(one)]
    shown = {*installation.own, *foreign}
    options = [f"--tmpfs={AGENT_HOME}:rw,exec,mode=1777"]
    options.append(f"--volume={agent.door}:{AGENT_DOOR}:ro{relabel}")
    for path in sorted(path for path in shown if shown.isdisjoint(path.parents)):
        options.append(f"--volume={path.resolve()}:{path}:ro")
        for mask, is_folder in masks(path, installation.hidden).items():
            # Not --tmpfs, which Podman fills with what lay beneath.
            cover = agent.door / "empty" if is_folder else os.devnull
            options.append(f"--volume={cover}:{mask}:ro")
    return options


def _ulimits(limits: Limits) -> dict[str, int]:
    """Return explicit ulimits, since an engine's defaults can be more than it may grant."""
    ours = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    hard = {kind: resource.getrlimit(which)[1] for kind, which in ours.items()}
    granted = {kind: most if 0 < most < 32768 else 32768 for kind, most in hard.items()}
    return granted | {"fsize": limits.file_size, "core": 0}
