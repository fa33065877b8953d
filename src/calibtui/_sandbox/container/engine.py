"""Podman or Docker, and the images that it has. Everything here blocks."""

import os
import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from msgspec import Struct

from calibtui._core.background import OnProgress, unwatched
from calibtui._core.errors import CalibError, InputError
from calibtui._sandbox.choose import SandboxStatus
from calibtui._sandbox.watching import run_watched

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
    """Never pulls. False, too, where there is no engine."""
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
            f"Cannot pull {image}: {last_words(said)}", "Check its name and the connection."
        )
    _images.pop(image, None)


def last_words(text: str) -> str:
    return text.strip().rpartition("\n")[2][-300:]


def _is_amd64() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


def _to_pull(engine: Engine, image: str) -> str:
    """The prefix has Podman read a short name as Docker does. Otherwise it would ask, or refuse."""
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
    """The engine, or why it does not work."""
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
        return last_words(info.stderr)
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
