"""What the command line tells the app."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibtui._experiments.people.study import Study


@dataclass(frozen=True)
class Launch:
    database: Path
    sandbox: str = "auto"
    model: str | None = None
    base_url: str | None = None
    tasks: str | None = None
    pace: float = 0.025  # seconds between a simulation's fragments
    playlist: tuple[str, ...] = ()  # episodes to play back, in place of opening the picker
    captions: Mapping[str, str] = field(default_factory=dict)  # what produced each of them
    sitting: tuple["Study", str] | None = None  # a study, and the person who is to sit it
    presenting: bool = False
    temporary: bool = False  # the database goes when the app does, and nothing is remembered
