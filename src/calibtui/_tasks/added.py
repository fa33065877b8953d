"""The files and folders that the user has given a name to with `calibtui tasks add`."""

import json
from pathlib import Path

from platformdirs import user_data_path

from calibtui._core.errors import CalibError
from calibtui._core.files import write_whole


def added_sets() -> dict[str, str]:
    """Absolute paths, with any options, by name."""
    try:
        found = json.loads(_path().read_bytes())
    except (OSError, ValueError):
        return {}
    entries = found.items() if isinstance(found, dict) else ()
    return {name: source for name, source in entries if isinstance(source, str)}


def remember(name: str, source: str) -> None:
    _save({**added_sets(), name: source})


def forget(name: str) -> None:
    _save({other: source for other, source in added_sets().items() if other != name})


def _save(sets: dict[str, str]) -> None:
    path = _path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, json.dumps(sets, indent=1).encode())
    except OSError as error:
        raise CalibError(
            f"Cannot write {path}: {error.strerror}", "Give the set's path to --tasks instead."
        ) from None


def _path() -> Path:
    return user_data_path("calibtui") / "tasksets.json"
