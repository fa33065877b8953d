"""A built environment: its Python, where it is kept, and what it holds."""

import hashlib
import json
import os
import platform
import sys
import sysconfig
from importlib.metadata import distributions
from pathlib import Path

import msgspec
from msgspec import Struct
from packaging.utils import canonicalize_name

from calibtui._core.machine import cache_folder
from calibtui._sandbox.base import Environment

# Prints an Interpreter. It has to run on Python 3.6.
DESCRIBE = """
import json, os, sys, sysconfig
base = {"base": sys.base_prefix, "installed_base": sys.base_prefix}
base["platbase"] = base["installed_platbase"] = sys.base_exec_prefix
print(json.dumps({
    "executable": os.path.realpath(sys.executable),
    "version": sys.version_info[:3],
    "prefix": sys.base_prefix,
    "libraries": [sysconfig.get_path(name, vars=base) for name in ("stdlib", "platstdlib")],
    "framework": sysconfig.get_config_var("PYTHONFRAMEWORK") or "",
}))
"""


class Interpreter(Struct, frozen=True):
    executable: str
    version: tuple[int, int, int]
    prefix: str
    libraries: tuple[str, ...]  # the standard library's folders
    framework: str

    def packages(self, venv: Path) -> Path:
        return venv / "lib" / Path(self.libraries[0]).name / "site-packages"

    def make_venv(self, venv: Path) -> None:
        self.packages(venv).mkdir(parents=True)
        (venv / "pyvenv.cfg").write_text(
            f"home = {Path(self.executable).parent}\ninclude-system-site-packages = false\n"
        )
        (venv / "bin").mkdir()
        for name in ("python", "python3", "python{}.{}".format(*self.version)):
            (venv / "bin" / name).symlink_to(self.executable)


def our_interpreter() -> Interpreter:
    base = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    return Interpreter(
        str(Path(getattr(sys, "_base_executable", sys.executable)).resolve()),
        sys.version_info[:3],
        sys.base_prefix,
        tuple(sysconfig.get_path(name, vars=base) for name in ("stdlib", "platstdlib")),
        sysconfig.get_config_var("PYTHONFRAMEWORK") or "",
    )


_LAYOUT = 1


class Built(Struct, frozen=True):
    """The record of a finished build."""

    interpreter: Interpreter
    pins: tuple[str, ...]
    plugins: tuple[str, ...] = ()  # pytest's, as modules


class BuildFolder(Struct, frozen=True):
    """The folder in the cache where one environment is built."""

    folder: Path

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def record(self) -> Path:
        """The file that marks a finished build.

        It is written last, and outside the virtual environment, where no package can put a file.
        """
        return self.folder / "built.json"

    def read(self) -> Built | None:
        try:
            built = msgspec.json.decode(self.record.read_bytes(), type=Built)
        except (OSError, msgspec.DecodeError):
            return None
        # The interpreter may have been uninstalled since.
        return built if os.path.exists(self.venv / "bin" / "python") else None  # noqa: PTH110


def needs_building(environment: Environment) -> bool:
    return not environment.image and bool(environment.packages or not is_our_python(environment))


def is_our_python(environment: Environment) -> bool:
    ours = "{}.{}.{}.".format(*sys.version_info)
    return not environment.python or ours.startswith(f"{environment.python}.")


def build_folder(environment: Environment) -> BuildFolder:
    """Return the environment's cache folder, named by a hash of what is built.

    Variables are not in the hash. The cache's path is, since installed scripts name their Python by
    path.
    """
    root = cache_folder("environments").resolve()
    python = environment.python or "{}.{}".format(*sys.version_info)
    packages = sorted({text.strip() for text in environment.packages})
    key = [_LAYOUT, str(root), sys.platform, platform.machine(), python, packages]
    return BuildFolder(root / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16])


def take_inventory(interpreter: Interpreter, venv: Path) -> Built:
    packages = interpreter.packages(venv)
    found = {canonicalize_name(each.name): each for each in distributions(path=[str(packages)])}
    # Not those that come along with other libraries: Faker's would slow every run.
    plugins = {
        point.module
        for name, each in found.items()
        if name.startswith("pytest-")
        for point in each.entry_points.select(group="pytest11")
    }
    pins = [f"{name}=={found[name].version}" for name in sorted(found)]
    return Built(interpreter, tuple(pins), tuple(sorted(plugins)))
