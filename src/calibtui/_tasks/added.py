"""The files and folders that the user has given a name to with `calibtui tasks add`."""

import json
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_data_path

from calibtui._core.errors import CalibError, InputError
from calibtui._files.writing import locked, write_whole


def added_sets() -> dict[str, str]:
    """Absolute paths, with any options, by name."""
    try:
        return _read()
    except (OSError, ValueError):
        return {}


def remember(name: str, source: str) -> None:
    _change(lambda sets: {**sets, name: source})


def forget(name: str) -> None:
    _change(lambda sets: {other: source for other, source in sets.items() if other != name})


def _read() -> dict[str, str]:
    path = _path()
    found = json.loads(path.read_bytes()) if path.exists() else {}
    if not (isinstance(found, dict) and all(isinstance(one, str) for one in found.values())):
        raise ValueError("it must give a path for each name")
    return found


def _change(changed: Callable[[dict[str, str]], dict[str, str]]) -> None:
    path = _path()
    try:
        with locked(path.with_suffix(".lock"), lambda: None):
            write_whole(path, json.dumps(changed(_read()), indent=1).encode())
    except ValueError as error:  # writing over it would lose every other name
        raise InputError(f"{path} cannot be read: {error}", "Mend it, or delete it.") from None
    except OSError as error:
        raise CalibError(
            f"Cannot write {path}: {error.strerror}", "Give the set's path to --tasks instead."
        ) from None


def _path() -> Path:
    return user_data_path("calibtui") / "tasksets.json"
