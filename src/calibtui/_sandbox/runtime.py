"""The Python that sandboxed code gets, and the few parts of this machine that it may read.

Our own site-packages holds hidden tests and reference solutions, and often lies beside a .env, so
the sandbox gets a virtual environment of its own with links to pytest and nothing else, or
else the one that was built for the task.
"""

import importlib.util
import os
import site
import sys
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from calibtui._core.errors import CalibError
from calibtui._core.machine import cache_folder
from calibtui._sandbox.built import BuildFolder, Built, Interpreter, our_interpreter
from calibtui._sandbox.scratch import disk_errors, new_folder

PYTEST_MODULES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
NETWORK_FILES = {
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "hosts: files\n",
}

# Not all of /usr: containers keep their application in /usr/src.
_SYSTEM = (
    *(f"{top}/{name}" for top in ("", "/usr") for name in ("bin", "sbin", "lib", "lib32", "lib64")),
    *("/usr/libexec", "/usr/local/lib", "/nix/store", "/etc/alternatives", "/etc/ld.so.cache"),
    *(f"/usr/share/{name}" for name in ("zoneinfo", "terminfo", "locale", "git-core", "misc")),
)
_LAUNCHER = Path(__file__).resolve().with_name("launcher")
# A pool of threads for each core would reserve memory, and make sums depend on the machine.
_THREADS = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")
_FOR_LIBRARIES = {
    **{f"{library}_NUM_THREADS": "1" for library in _THREADS},
    "VECLIB_MAXIMUM_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "JOBLIB_MULTIPROCESSING": "0",  # it would decide on import, perhaps outside the sandbox
    "MPLBACKEND": "Agg",
    "USER": "sandbox",  # there is no /etc/passwd to ask
}


class Runtime(Struct, frozen=True):
    folder: Path  # a virtual environment
    readable: tuple[Path, ...]
    hidden: tuple[Path, ...]  # folders inside readable ones
    interpreter: Interpreter
    scratch: Path  # a virtual environment in our temporary folder, with nothing of a task's
    built: Built | None = None
    fonts: Path | None = None  # a folder with matplotlib's list of them

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def packages(self) -> Path:
        return self.interpreter.packages(self.folder)

    @property
    def launcher_folder(self) -> Path:
        """The folder that holds `_calibtui_launcher`."""
        return self.interpreter.packages(self.scratch)

    @property
    def environment(self) -> dict[str, str]:
        return {
            "PATH": f"{self.folder}/bin:/usr/bin:/bin",
            "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
            "TZ": "UTC",
            "TERM": "dumb",
            "GIT_CONFIG_NOSYSTEM": "1",  # git gives up if /etc/gitconfig is there but unreadable
            "MALLOC_ARENA_MAX": "2",  # or each thread reserves 64 MB of the memory limit
            "PYTHONHASHSEED": "0",
            "PYTHONUTF8": "1",
            **(_FOR_LIBRARIES if self.built else {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}),
        }


def build_runtime() -> Runtime:
    interpreter = our_interpreter()
    modules = {name: _find(name) for name in PYTEST_MODULES}
    # pytest's header asks pluggy's metadata for its version.
    found = [*modules.values(), *modules["pluggy"].parent.glob("pluggy-*-info")]
    links = {path.name: path.resolve() for path in found} | {"_calibtui_launcher": _LAUNCHER}
    folder = new_folder("env-")
    shared, hidden = _system_files(interpreter)
    runtime = Runtime(folder, (*shared, *links.values(), folder), hidden, interpreter, folder)
    with disk_errors():
        interpreter.make_venv(folder)
        for name, target in links.items():
            (runtime.packages / name).symlink_to(target)
        script = runtime.python.with_name("pytest")
        script.write_text('#!/bin/sh\nexec python -m pytest "$@"\n')
        script.chmod(0o755)
    return runtime


def built_runtime(place: BuildFolder, built: Built) -> Runtime:
    scratch = new_folder("env-")
    with disk_errors():
        built.interpreter.make_venv(scratch)
        (built.interpreter.packages(scratch) / "_calibtui_launcher").symlink_to(_LAUNCHER)
        for name, text in NETWORK_FILES.items():
            (scratch / name).write_text(text)
    shared, hidden = _system_files(built.interpreter)
    readable = (*shared, _LAUNCHER, scratch, place.venv)
    return Runtime(place.venv, readable, hidden, built.interpreter, scratch, built)


def _find(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise CalibError(f"The grader needs the module {module}", "Reinstall calibtui.")
    origin = Path(spec.origin)
    return origin.parent if spec.submodule_search_locations else origin


def _system_files(interpreter: Interpreter) -> tuple[list[Path], tuple[Path, ...]]:
    """Return the paths that the sandbox may read, and the folders hidden inside them."""
    shared = [*map(Path, _SYSTEM), *_interpreter_files(interpreter)]
    shared = [path for path in dict.fromkeys(shared) if path.exists()]
    return shared, _private_folders(shared, interpreter)


def _interpreter_files(interpreter: Interpreter) -> list[Path]:
    paths = [Path(interpreter.executable), *map(Path, interpreter.libraries)]
    libraries = Path(interpreter.prefix, "lib")
    if not any(libraries.is_relative_to(folder) for folder in _SYSTEM):
        # The prefix may be ~/.local, so take only the shared libraries from it.
        paths += sorted([*libraries.glob("*.so*"), *libraries.glob("*.dylib")])
    if interpreter.framework:
        paths += [Path(interpreter.prefix, name) for name in (interpreter.framework, "Resources")]
    return [*paths, *(path.resolve() for path in paths)]


def _private_folders(shared: Iterable[Path], interpreter: Interpreter) -> tuple[Path, ...]:
    """Find installed packages, and the user's own folders, that lie inside something shared."""
    real = {path.resolve() for path in shared if path.is_dir()}
    candidates = [Path(__file__).parents[1], Path(sys.prefix), Path(os.path.expanduser("~"))]  # noqa: PTH111
    candidates += [*map(Path, site.getsitepackages()), Path(), cache_folder("")]
    for folder in real:
        candidates += [*folder.glob("*-packages"), *folder.glob("python*/*-packages")]
    private = {path.resolve() for path in candidates if path.is_dir()}
    inside = {path for path in private - real if real.intersection(path.parents)}
    inside -= {Path(interpreter.prefix).resolve()}
    return tuple(sorted(path for path in inside if not inside.intersection(path.parents)))
