"""Keys for playback and for presenting."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from calibtui._tui.episode.commands import command
from calibtui._tui.episode.player import Player
from calibtui._tui.episode.tab_state import TabState

if TYPE_CHECKING:
    from calibtui._tui.episode.screen import EpisodeScreen


def _player(watch: TabState) -> Player:
    assert watch.player is not None
    return watch.player


def _rolling(watch: TabState) -> bool:
    return watch.player is not None and not watch.player.holding


@command(
    "space", "reveal the verdict", "Reveal the verdict", lambda w: w.player and w.player.holding
)
def reveal(screen: EpisodeScreen, watch: TabState) -> None:
    _player(watch).holding = False
    screen.transcript.action_follow()


@command("space", "pause", "Pause the playback", lambda w: _rolling(w) and not _player(w).paused)
def pause_playback(screen: EpisodeScreen, watch: TabState) -> None:
    _player(watch).paused = True


@command("space", "play", "Resume the playback", lambda w: _rolling(w) and _player(w).paused)
def resume_playback(screen: EpisodeScreen, watch: TabState) -> None:
    _player(watch).paused = False


@command("minus", "slower", "Play slower", _rolling)
def slower(screen: EpisodeScreen, watch: TabState) -> None:
    _player(watch).change_speed(-1)


@command("plus,equals_sign", "faster", "Play faster", _rolling)
def faster(screen: EpisodeScreen, watch: TabState) -> None:
    _player(watch).change_speed(1)


@command("x", "skip", "Skip to just before the verdict", _rolling)
def skip(screen: EpisodeScreen, watch: TabState) -> None:
    _player(watch).skip()


@command("n", "next", "Play the next recording", lambda watch: watch.next_recording)
def next_recording(screen: EpisodeScreen, watch: TabState) -> None:
    screen.desk.launch(partial(screen.desk.replay, watch.next_recording, over=watch))


@command(
    "space", "", "Play it back at its real pace, from this step", lambda w: w.grade and not w.busy
)
def play_back(screen: EpisodeScreen, watch: TabState) -> None:
    step = watch.step if watch.cursor is not None and watch.step < watch.steps else None
    screen.desk.launch(partial(screen.desk.replay, watch.episode.id, over=watch, after=step))


@command("l", "", "Switch the presenter view, with its large digits, on or off", lambda watch: True)
def present(screen: EpisodeScreen, watch: TabState) -> None:
    screen.toggle_class("-presenting")
    screen.repaint()


COMMANDS = (
    *(reveal, pause_playback, resume_playback, slower, faster, skip),
    *(next_recording, play_back, present),
)
