"""A key on the episode screen: what it says, when it works and what it does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibtui._tui.episode.screen import EpisodeScreen
    from calibtui._tui.episode.tab_state import TabState

    When = Callable[[TabState], object]
    Run = Callable[[EpisodeScreen, TabState], None]


@dataclass(frozen=True)
class Command:
    keys: str
    label: str  # for the footer; without one, the key is only in help and the palette
    meaning: str
    when: When
    run: Run

    @property
    def name(self) -> str:
        return self.run.__name__


def command(keys: str, label: str, meaning: str, when: When) -> Callable[[Run], Command]:
    return lambda run: Command(keys, label, meaning, when, run)
