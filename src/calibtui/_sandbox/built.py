"""Where an environment is kept, and the record that says that it is whole."""

import hashlib
import json
import os
import platform
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from calibtui._core.machine import cache_folder
from calibtui._sandbox.base import Environment
from calibtui._sandbox.interpreters import Interpreter

_LAYOUT = 1


class Built(Struct, frozen=True):
    interpreter: Interpreter
    pins: tuple[str, ...]
    plugins: tuple[str, ...] = ()  # pytest's, as modules


class Place(Struct, frozen=True):
    folder: Path

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def record(self) -> Path:
        """Written last, and outside the virtual environment, where no package can put a file."""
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


def place_of(environment: Environment) -> Place:
    """Variables are no part of what is built. The path is, since scripts name their Python."""
    root = cache_folder("environments").resolve()
    python = environment.python or "{}.{}".format(*sys.version_info)
    packages = sorted({text.strip() for text in environment.packages})
    key = [_LAYOUT, str(root), sys.platform, platform.machine(), python, packages]
    return Place(root / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16])
