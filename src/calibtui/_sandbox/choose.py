"""Finding a sandbox that works here, by trying each one."""

import contextlib
import shutil
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from calibtui._core.errors import CalibError, InputError, did_you_mean
from calibtui._sandbox.backend import Backend
from calibtui._sandbox.base import Environment, Sandbox, Variables
from calibtui._sandbox.built import BuildFolder, Built, build_folder, needs_building
from calibtui._sandbox.environments import check_variables, require_built
from calibtui._sandbox.launchers import Launcher
from calibtui._sandbox.runtime import built_runtime
from calibtui._sandbox.scratch import DiskError
from calibtui._sandbox.workspace import Workspace

BACKENDS = ("bubblewrap", "landlock", "sandbox-exec", "none")
NAMES = ("auto", *BACKENDS)

_PLATFORM = {"bubblewrap": "linux", "landlock": "linux", "sandbox-exec": "darwin"}
_WHEN_WORKING = {
    "bubblewrap": "private mounts, processes and network",
    "landlock": "file rules, with seccomp closing sockets",
    "sandbox-exec": "starts, but its rules are untested",
    "none": "no isolation; used only with --sandbox none",
}
_HINTS = {
    "bubblewrap": "Install bubblewrap, and allow it unprivileged user namespaces.",
    "landlock": "Use Linux 5.13 or newer, on x86-64 or arm64, with Landlock enabled.",
    "sandbox-exec": "Run calibtui in a Linux container or virtual machine.",
    "none": "Check that TMPDIR is writable and that programs may run from it.",
}
_lock = threading.Lock()


class SandboxStatus(Struct, frozen=True):
    name: str
    works: bool
    note: str  # what it gives, or else why not and how to fix it


def choose_sandbox(name: str = "auto", environment: Environment | None = None) -> Sandbox:
    """Return a working sandbox for the environment, which must be built already.

    It blocks. "auto" takes the strongest that works, and never "none".
    """
    if name not in NAMES:
        raise InputError(
            f"There is no sandbox called {name!r}",
            f"{did_you_mean(name, NAMES)}Choose from {', '.join(NAMES)}.",
        )
    environment = environment or Environment()
    check_variables(environment.variables)
    if environment.image:
        from calibtui._sandbox.container import container_sandbox

        return container_sandbox(environment)
    if needs_building(environment):
        built = require_built(environment)
        plain = _choose_backend(name)
        with _lock:
            return _in_built(plain, build_folder(environment), built, environment.variables)
    plain = _choose_backend(name)
    return _with_variables(plain, environment.variables) if environment.variables else plain


@cache
def _with_variables(plain: Backend, variables: Variables) -> Backend:
    backend = Backend(plain.name, plain.launcher, None, dict(variables))
    backend.forks &= plain.forks
    return backend


@cache
def _in_built(plain: Backend, place: BuildFolder, built: Built, variables: Variables) -> Backend:
    runtime = built_runtime(place, built)
    bare = Backend(plain.name, plain.launcher, runtime)
    with Workspace() as workspace:
        result = bare.probe(workspace.path, forked=False)
        if result.status != 0:
            raise CalibError(
                f"The tasks' Python does not start in the sandbox: {result.output[-200:]}",
                f"Delete {place.folder} and run `calibtui tasks add SET`.",
            )
        runtime = msgspec.structs.replace(runtime, fonts=font_list(bare, place))
        backend = Backend(plain.name, plain.launcher, runtime, dict(variables))
        backend.forks = backend.forks and plain.forks and _can_fork(backend, workspace.path)
    return backend


def _can_fork(backend: Backend, folder: Path) -> bool:
    """Return whether a forked launcher can enter the sandbox.

    A setuid bubblewrap's namespaces cannot be joined, and a Python may lack ctypes.
    """
    try:
        return backend.probe(folder, forked=True).status == 0
    except CalibError:
        return False


def _choose_backend(name: str) -> Backend:
    native = [backend for backend, platform in _PLATFORM.items() if platform == sys.platform]
    notes = []
    for candidate in native if name == "auto" else [name]:
        with _lock:
            found = _probe(candidate)
        if isinstance(found, Backend):
            return found
        notes.append(f"{candidate}: {found}")
    raise CalibError(
        "No sandbox works here, so no code is run" if name == "auto" else "That sandbox cannot run",
        " ".join(notes or ["Use Linux (WSL 2 will do) or macOS."])
        + ("" if name == "none" else " To run code with no isolation, pass --sandbox none."),
    )


def survey() -> list[SandboxStatus]:
    """Try every backend, and return their statuses, strongest first. It blocks."""
    try:
        with _lock:
            found = {name: _probe(name) for name in BACKENDS}
    except DiskError as error:
        found = dict.fromkeys(BACKENDS, str(error))
    return [
        SandboxStatus(name, False, outcome)
        if isinstance(outcome, str)
        else SandboxStatus(name, True, _WHEN_WORKING[name])
        for name, outcome in found.items()
    ]


@cache
def _shared_launcher() -> Launcher:
    return Launcher()


@cache
def _probe(name: str) -> Backend | str:
    """Try a backend, and return it, or the reason why it does not work."""
    if _PLATFORM.get(name, sys.platform) != sys.platform:
        return f"Only on {'macOS' if name == 'sandbox-exec' else 'Linux'}."
    if name == "bubblewrap" and not shutil.which("bwrap"):
        return "Not installed. Install the package bubblewrap."
    backend = Backend(name, _shared_launcher())
    with Workspace() as workspace:
        try:
            result = backend.probe(workspace.path, forked=False)
        except DiskError:
            raise  # and so is not remembered as this sandbox's fault
        except CalibError as error:
            return str(CalibError(error.cause, _HINTS[name]))
        if result.status != 0:
            return str(CalibError(f"Python does not start: {result.output[-200:]}", _HINTS[name]))
        backend.forks = backend.forks and _can_fork(backend, workspace.path)
    if backend.forks:
        backend.launcher.import_pytest()
    return backend


_LIST_FONTS = """
import os
os.environ["MPLCONFIGDIR"] = os.getcwd()
import matplotlib.font_manager
"""


def font_list(backend: Backend, place: BuildFolder) -> Path | None:
    """Return the folder with matplotlib's font cache, making it if need be.

    It blocks. The cache is made inside the sandbox, so that it names only fonts that can be read
    there.
    """
    kept = place.folder / f"fonts-{backend.name}"
    if not kept.is_dir() and (backend.runtime.packages / "matplotlib").is_dir():
        with (
            contextlib.suppress(OSError),  # a read-only cache, or another process was first
            Workspace() as workspace,
            tempfile.TemporaryDirectory(dir=place.folder) as unfinished,
        ):
            if backend.probe(workspace.path, forked=False, code=_LIST_FONTS).status == 0:
                for file in workspace.path.glob("font[lL]ist*.json"):
                    if file.is_file() and not file.is_symlink():
                        Path(unfinished, file.name).write_bytes(file.read_bytes())
                Path(unfinished).rename(kept)
    return kept if kept.is_dir() else None
