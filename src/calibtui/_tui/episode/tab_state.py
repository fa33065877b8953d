"""One open episode: what has happened in it, and where the reader is."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from calibtui._core.episode import Episode, is_human
from calibtui._core.events import Event, Finished, Forecast, Started, steers
from calibtui._core.grades import Grade
from calibtui._core.timeline import Spend, is_graded, opening, verdict
from calibtui._episodes.signals import Activity, Signal
from calibtui._lab.episodes import Note
from calibtui._runs.measured_chance import Measured, tally
from calibtui._tui.episode.cards import ForecastCard
from calibtui._tui.episode.player import Player
from calibtui._tui.episode.transcript import Viewport
from calibtui._tui.episode.transcript_builder import TranscriptBuilder

if TYPE_CHECKING:
    from calibtui._episodes.live import LiveEpisode
    from calibtui._forecasts.track_record import TrackRecord
    from calibtui._lab.runs import EpisodePlan

ELSEWHERE = "running elsewhere…"  # the progress of an episode that another process runs


class TabState:
    """One tab. Totals are kept as events arrive, so that step 1,000 costs what step 1 did."""

    def __init__(
        self, episode: Episode, events: Iterable[Event], on_change: Callable[[], None]
    ) -> None:
        self.episode = episode
        self.live: LiveEpisode | None = None
        self.work: asyncio.Task[None] | None = None  # playing it, or asking about it
        self.plan: EpisodePlan | None = None  # that plays it
        self.activity: Activity | None = None
        self.problem = ""  # why its events cannot be saved
        self.note = Note()
        self.track_record: TrackRecord | None = None
        self.player: Player | None = None
        self.withheld: Finished | None = None  # a live verdict, while a room votes
        self.next_recording = ""
        self.progress = ""  # of measuring, or of asking again
        self.stopped_short: set[str] = set()  # work, such as "measure", left unfinished
        self._continuations: dict[str, tuple[Episode, str]] = {}
        self._measured: list[Measured] = []
        self.spend = Spend()
        self.forecasts: list[Forecast] = []
        self.steered = False
        self.revision = 0  # rises with everything but a streamed fragment
        self.builder = TranscriptBuilder(episode, lambda: self.track_record)
        self.viewport = Viewport(self.builder.entries)
        self._on_change = on_change
        for event in events:
            self.receive(event)

    @property
    def events(self) -> list[Event]:
        return self.builder.events

    @property
    def start(self) -> Started | None:
        return opening(self.events)

    @property
    def steps(self) -> int:
        return self.builder.steps

    @property
    def extent(self) -> int:
        """How many steps an axis spans: the budget, unless the episode ended far short of it."""
        budget = self.start.budget if self.start else 0
        spare = is_graded(self.grade) and budget > 2 * self.steps
        return max(self.steps, 0 if spare else budget, 1)

    @property
    def grade(self) -> Grade | None:
        return verdict(self.events)

    @property
    def busy(self) -> bool:
        return self.work is not None and not self.work.done()

    @property
    def running(self) -> bool:
        return self.busy and self.live is not None and self.grade is None

    @property
    def holding(self) -> bool:
        """Whether all but the verdict has been shown."""
        return self.player.holding if self.player else self.withheld is not None

    def reveal(self) -> None:
        verdict, self.withheld, self.viewport.following = self.withheld, None, True
        if self.player:
            self.player.holding = False
        elif verdict:
            self.receive(verdict)

    @property
    def paused(self) -> bool:
        return self.running and self.live is not None and self.live.controls.paused

    @property
    def by_live_model(self) -> bool:
        """Whether a tab can run it. A person's needs their sitting, and a contract its game."""
        episode = self.episode
        elsewhere = is_human(episode.solver) or episode.purpose in ("contract", "practice")
        return episode.origin in ("live", "simulated") and not elsewhere

    @property
    def has_files(self) -> bool:
        return bool(self.start and self.start.snapshot)

    @property
    def can_be_located(self) -> bool:
        return bool(self.episode.task_hash and self.grade and self.grade.outcome == "fail")

    @property
    def measured(self) -> list[Measured]:
        """The measured chances. None during playback, since they would give the ending away."""
        return [] if self.player else self._measured

    @property
    def labels(self) -> list[str]:
        return self.episode.labels(steered=self.steered)

    @property
    def cursor(self) -> int | None:
        """The step of the selected entry, if one is selected."""
        entries, index = self.viewport.entries, self.viewport.selected
        return entries[index].step if index is not None and index < len(entries) else None

    @property
    def step(self) -> int:
        """The step that the reader is looking at."""
        return self.steps if self.cursor is None else min(self.cursor, self.steps)

    def receive(self, signal: Signal) -> None:
        self.builder.receive(signal)
        if isinstance(signal, Event):
            later = isinstance(signal, Forecast) and not signal.is_own
            if len(self.events) > self.episode.inherited and not later:
                self.spend.add(signal)
            if isinstance(signal, Forecast):
                self.forecasts.append(signal)
            self.steered = self.steered or steers(signal)
            self.viewport.last_step = self.steps + (self.grade is None)
            self.activity = None
            self.touch()
        elif isinstance(signal, Activity):
            self.activity = signal
            self.touch()
        else:
            self._on_change()

    @property
    def continuations(self) -> list[tuple[Episode, str]]:
        return list(self._continuations.values())

    def add_continuations(self, ended: Iterable[tuple[Episode, str]]) -> None:
        """Add continuations with their outcomes, replacing those of any that were resumed."""
        self._continuations |= {child.id: (child, outcome) for child, outcome in ended}
        self._measured = tally((child.fork_step or 0, end) for child, end in self.continuations)

    def report(self, progress: str) -> None:
        self.progress = progress
        self.touch()

    def stop(self) -> None:
        if self.work and not self.work.cancelling():
            self.work.cancel()

    def set_track_record(self, record: TrackRecord) -> None:
        self.track_record = record
        for entry in self.builder.entries:
            if isinstance(entry, ForecastCard):
                entry.changed()
        self.touch()

    def touch(self) -> None:
        self.revision += 1
        self._on_change()
