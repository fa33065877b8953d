"""Keys for playback and for presenting."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from calibtui._tui.episode.commands import command
from calibtui._tui.episode.player import Player
from calibtui._tui.episode.tab_state import TabState

if TYPE_CHECKING:
    from calibtui._tui.episode.screen import EpisodeScreen


def _player(tab: TabState) -> Player:
    assert tab.player is not None
    return tab.player


def _rolling(tab: TabState) -> bool:
    return tab.player is not None and not tab.player.holding


@command(
    "space", "reveal the verdict", "Reveal the verdict", lambda w: w.player and w.player.holding
)
def reveal(screen: EpisodeScreen, tab: TabState) -> None:
    _player(tab).holding = False
    screen.transcript.action_follow()


@command("space", "pause", "Pause the playback", lambda w: _rolling(w) and not _player(w).paused)
def pause_playback(screen: EpisodeScreen, tab: TabState) -> None:
    _player(tab).paused = True


@command("space", "play", "Resume the playback", lambda w: _rolling(w) and _player(w).paused)
def resume_playback(screen: EpisodeScreen, tab: TabState) -> None:
    _player(tab).paused = False


@command("minus", "slower", "Play slower", _rolling)
def slower(screen: EpisodeScreen, tab: TabState) -> None:
    _player(tab).change_speed(-1)


@command("plus,equals_sign", "faster", "Play faster", _rolling)
def faster(screen: EpisodeScreen, tab: TabState) -> None:
    _player(tab).change_speed(1)


@command("x", "skip", "Skip to just before the verdict", _rolling)
def skip(screen: EpisodeScreen, tab: TabState) -> None:
    _player(tab).skip()


@command("n", "next", "Play the next recording", lambda tab: tab.next_recording)
def next_recording(screen: EpisodeScreen, tab: TabState) -> None:
    screen.tabs.launch(partial(screen.tabs.replay, tab.next_recording, over=tab))


@command(
    "space", "", "Play it back at its real pace, from this step", lambda w: w.grade and not w.busy
)
def play_back(screen: EpisodeScreen, tab: TabState) -> None:
    step = tab.step if tab.cursor is not None and tab.step < tab.steps else None
    screen.tabs.launch(partial(screen.tabs.replay, tab.episode.id, over=tab, after=step))


@command("l", "", "Switch the presenter view, with its large digits, on or off", lambda tab: True)
def present(screen: EpisodeScreen, tab: TabState) -> None:
    screen.toggle_class("-presenting")
    screen.repaint()


COMMANDS = (
    *(reveal, pause_playback, resume_playback, slower, faster, skip),
    *(next_recording, play_back, present),
)
