"""What each backend is told to allow."""

import json
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from calibtui._sandbox.base import AGENT_DOOR, AGENT_HOME, AgentMounts, Installation
from calibtui._sandbox.runtime import NETWORK_FILES, Runtime
from calibtui._sandbox.workspace import MOUNT_POINT

CACHE = "/var/cache"  # under bubblewrap, in a built environment
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


def bubblewrap_options(
    runtime: Runtime, folder: Path, temp: Path, agent: AgentMounts | None = None
) -> list[str]:
    options = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "sandbox"]
    options += ["--proc", "/proc", "--dev", "/dev", "--bind", f"{temp}/shm", "/dev/shm"]
    options += ["--bind", f"{temp}/tmp", "/tmp", "--bind", str(folder), MOUNT_POINT]
    if runtime.built:
        options += ["--bind", f"{temp}/cache", CACHE]
        for name in NETWORK_FILES:
            options += ["--ro-bind", str(runtime.scratch / name), f"/etc/{name}"]
    if agent:
        options += ["--bind", f"{temp}/home", AGENT_HOME, "--ro-bind", str(agent.door), AGENT_DOOR]
        runtime = _with_agent(runtime, agent.installation)
    return [*options, *_read_only_mounts(runtime), "--chdir", MOUNT_POINT]


def _with_agent(runtime: Runtime, installation: Installation) -> Runtime:
    needed = (*installation.own, *installation.interpreters)
    hidden = {*(set(runtime.hidden) - {path.resolve() for path in needed}), *installation.hidden}
    return replace(runtime, readable=(*runtime.readable, *needed), hidden=tuple(sorted(hidden)))


def masks(shown: Path, hidden: Sequence[Path]) -> dict[Path, bool]:
    """Return what to cover inside a shown folder, each with whether it is a folder."""
    real = shown.resolve()
    inside = {path for path in hidden if real in path.parents}
    outermost = sorted(path for path in inside if inside.isdisjoint(path.parents))
    return {shown / path.relative_to(real): path.is_dir() for path in outermost}


@cache
def _read_only_mounts(runtime: Runtime) -> tuple[str, ...]:
    options: list[str] = []
    mounted: set[Path] = set()
    for path in sorted(set(runtime.readable)):
        nearest = next((parent for parent in path.parents if parent in mounted), None)
        if nearest and not any(map(path.is_relative_to, masks(nearest, runtime.hidden))):
            continue
        if path.is_symlink() and path.resolve() in runtime.readable:
            options += ["--symlink", str(path.resolve()), str(path)]
        else:
            options += ["--ro-bind", str(path), str(path)]
            for mask, is_folder in masks(path, runtime.hidden).items():
                options += ["--tmpfs"] if is_folder else ["--ro-bind", os.devnull]
                options.append(str(mask))
        mounted.add(path)
    emptied = [options[at + 1] for at, option in enumerate(options) if option == "--tmpfs"]
    for writable in (*emptied, "/dev", "/proc", "/"):
        options += ["--remount-ro", writable]
    return tuple(options)


def landlock_rules(runtime: Runtime) -> dict[str, list[str]]:
    """List the paths that Landlock allows.

    It cannot deny, so a folder that holds something hidden is allowed piecemeal.
    """
    read, listable = [], []
    pending = sorted({path.resolve() for path in runtime.readable})
    for path in pending:
        if any(path in hidden.parents for hidden in runtime.hidden):
            listable.append(str(path))
            pending += [
                child
                for child in path.iterdir()
                if child not in runtime.hidden and not child.is_symlink()
            ]
        else:
            read.append(str(path))
    return {"read": read, "list": listable, "devices": list(DEVICES)}


def seatbelt_profile(runtime: Runtime, folder: Path, temp: Path) -> str:
    def beneath(*paths: str | Path) -> str:
        quoted = (json.dumps(os.path.realpath(path), ensure_ascii=False) for path in paths)
        return " ".join(f"(subpath {path})" for path in quoted)

    system = ("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes")
    system_data = ("/private/var/db/dyld", "/private/var/db/timezone", "/private/var/select")
    homebrew = r'(regex #"^/(opt/homebrew|usr/local)/Cellar/.*\.dylib$")'
    in_hidden = [
        path for path in runtime.readable if not set(runtime.hidden).isdisjoint(path.parents)
    ]
    # The last rule that matches wins.
    rules = [
        "(version 1)",
        "(deny default)",
        "(allow process-fork process-exec file-read-metadata)",
        "(allow signal process-info* (target same-sandbox))",
        '(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os")'
        ' (sysctl-name "kern.hostname" "kern.version" "kern.argmax" "kern.maxfilesperproc"))',
        "(allow ipc-posix-sem)",
        f'(allow file-read* file-map-executable (literal "/") {homebrew}'
        f" {beneath(*system, *system_data, *runtime.readable)})",
        *(f"(deny file-read-data {beneath(path)})" for path in runtime.hidden),
        *(f"(allow file-read-data {beneath(path)})" for path in in_hidden),
        f"(allow file-read* file-write* {beneath(folder, temp, '/dev/fd', *DEVICES)})",
    ]
    return "\n".join(rules)
