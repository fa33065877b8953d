"""What the app remembers from one run to the next. Losing it costs nothing."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from platformdirs import user_state_path

from calibtui._core.condition import Condition
from calibtui._files.writing import write_whole

Forecasting = Literal["no", "before", "twice"]

_MOST_RECENT = 5
_MODULE = re.compile(r"(?!observer:)[\w.]+:\w+")


class Preferences(Struct):
    theme: str = "dark"
    person: str = "me"  # the id of whoever usually has the keyboard
    forecasting: Forecasting = "no"  # whether they forecast too, before the model and after
    models: list[str] = []  # most recent first
    base_urls: dict[str, str] = {}  # by provider
    task: str = ""
    task_files: list[str] = []
    condition: Condition = Condition()
    agent: str = ""  # a name or a command, as it was typed; empty for our own
    estimators: list[str] = []  # run live, beside the stated number
    cap: str = ""  # on spending, as it was typed; empty for the default
    # The app quits after each participant, and the next is set up and paid alike.
    seating: dict[str, str] = {}
    bonus: tuple[float, float] | None = None  # the largest, and accuracy's share

    def save(self) -> None:
        path = _path()
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, msgspec.json.encode(self))


def load_preferences() -> Preferences:
    try:
        preferences = msgspec.json.decode(_path().read_bytes(), type=Preferences)
    except (OSError, msgspec.DecodeError):
        return Preferences()
    if preferences.cap.lower() == "none":  # a cap stays removed only until the app is closed
        preferences.cap = ""
    # A module's name could mean other code in the next folder, so only files are remembered.
    preferences.estimators = [one for one in preferences.estimators if not _MODULE.fullmatch(one)]
    return preferences


def with_newest(items: list[str], newest: str) -> list[str]:
    return list(dict.fromkeys([newest, *items]))[:_MOST_RECENT]


def _path() -> Path:
    return user_state_path("calibtui") / "preferences.json"
