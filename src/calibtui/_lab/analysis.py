"""Answers questions about the stored forecasts. It only reads, so it needs no write access.

Loading is async. Figures are worked out when they are first asked for, which blocks: the app asks
from a thread, and a command can be interrupted.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from calibtui._analysis import selection as selecting
from calibtui._analysis.findings import LEADING, Finding, answerable, is_raised_by
from calibtui._analysis.options import options_from, refuse_unknown, selection_from
from calibtui._analysis.panel import Answer, Options, Panel, View
from calibtui._analysis.selection import Selection, answer_record, filters_in_words
from calibtui._core.background import OnProgress, unwatched
from calibtui._core.condition import PHASES
from calibtui._core.errors import InputError
from calibtui._forecasts.frame import Frame, Part
from calibtui._forecasts.groups import DEFAULT_KEYS, KEYS, ON_REQUEST, Group, Names, parse_names
from calibtui._forecasts.levels import levels_note
from calibtui._forecasts.loading import load_frame
from calibtui._lab.figures import FigureFile, FileName, figure_file, report_file
from calibtui._stats.intervals import FEWEST_TASKS
from calibtui._store.freezes import SHOWN_DIGITS
from calibtui._store.games import FinishedGame, finished_contracts, in_series
from calibtui._store.history import latest_forecaster
from calibtui._store.scopes import (
    Games,
    Provenance,
    Scope,
    finished_games_in,
    list_scopes,
    read_scope,
    snapshot_of,
    with_caveats,
)

if TYPE_CHECKING:
    from calibtui._analysis.views.debrief.series import SeriesDebrief
    from calibtui._exchange.tables.tidy import Value
    from calibtui._lab.lab import Lab

__all__ = ["Analysis", "PanelAnswer", "Query", "Scope", "Stats", "Who"]

Who = tuple[str, str]  # a participant and an origin


class Analysis:
    """`study` and `freeze` choose the records. `options` are those of `calibtui analyse`."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    async def scopes(self) -> list[Scope]:
        """List the studies and freezes that can be analysed."""
        return await self._lab.store.read(list_scopes)

    async def newest(self) -> str:
        """Return the participant who made the latest forecast."""
        return await self._lab.store.read(latest_forecaster)

    async def frame(self, study: str = "", freeze: str = "") -> Frame:
        return await load_frame(self._lab.store, Scope(study, freeze))

    async def episode_ids(self, *, study: str = "", **filters: Any) -> list[str]:
        """List the ordinary ended episodes that match, with forecasts or without."""
        from calibtui._store.columns import episode_columns

        frame = Frame.of((await self._lab.store.read(read_scope, Scope(study), episode_columns))[0])
        return selecting.select(frame, selection_from(filters, frame)).episode_ids()

    async def stats(self, *, study: str = "", freeze: str = "", **options: Names | None) -> Stats:
        """Group the forecasts for their headline figures. `options` are those of `Stats`."""
        return Stats(await self.frame(study, freeze), "--{}", **options)

    async def export(
        self, *, study: str = "", freeze: str = ""
    ) -> tuple[Iterator[dict[str, Value]], Provenance]:
        """Return a tidy row for each forecast, and where they came from."""
        from calibtui._forecasts.export import tidy_rows

        snapshot = await self._lab.store.read(snapshot_of, Scope(study, freeze))
        return tidy_rows(snapshot), snapshot.provenance

    async def query(self, *, study: str = "", freeze: str = "", **options: Any) -> Query:
        """Check the options, and load the forecasts that they choose among."""
        how = options_from(options)
        frame = await self.frame(study, freeze)
        return Query(frame, await asyncio.to_thread(selection_from, options, frame), how)

    async def analyse(
        self,
        view: str,
        *,
        panel: str | None = None,
        figure: FileName | None = None,
        bare: bool = False,
        size: str | float | None = None,
        **options: Any,
    ) -> Iterator[PanelAnswer]:
        """Answer a view's first panel, the one named, or "all", each as it is iterated over.

        `figure` names a file for the chart.
        """
        from calibtui._analysis.catalog import panels_named, view_named

        chosen = view_named(view.lower())
        panels = panels_named(chosen, panel)
        if figure is not None and len(panels) > 1:
            raise InputError("--figure saves one chart", "Name one panel with --panel.")
        file, query = figure_file(self._lab, figure, bare, size), await self.query(**options)
        return (query.published(chosen, one, file) for one in panels)

    async def chart(self, episode: str, file: FigureFile | None = None) -> Answer:
        """Chart one episode's stated, estimated and measured chance, and perhaps save it."""
        from calibtui._analysis.views.episode_chance import episode_answer
        from calibtui._runs.measured_chance import tally

        found, events = await self._lab.episodes.load(episode)
        ended = await self._lab.episodes.continuations(found.id)
        measured = tally((child.fork_step, outcome) for child, outcome in ended)
        answer = await asyncio.to_thread(episode_answer, found, events, measured)
        if file:
            file.save(answer)
        return answer

    async def report(self, output: FileName, **options: Any) -> tuple[Query, Path]:
        """Check that a report can be written. `query.write_report(path)` then writes it.

        That of a whole study leads with the figures that its file names.
        """
        path, query = report_file(self._lab, output), await self.query(**options)
        study, freeze, _ = query.frame.background.provenance
        if study and not freeze and query.selection == Selection():
            with suppress(InputError):  # its file has gone
                design = await self._lab.studies.stored_design(study)
                query = replace(query, own_figures=await self._lab.studies.figures(design))
        return query, path

    async def debriefs(
        self,
        game: str | None = None,
        *,
        model: str | None = None,
        study: str = "",
        freeze: str = "",
    ) -> tuple[list[SeriesDebrief], int]:
        """Debrief one game, or each series of finished ones, and count the unfinished games."""
        from calibtui._analysis.views.debrief.series import debrief_each

        if game is None:
            games = await self._lab.store.read(finished_games_in, Scope(study, freeze), model)
        elif study or freeze:
            raise InputError(
                "A study or a freeze chooses many games", "Give that or one game, not both."
            )
        else:
            games = await self._one_game(game, model)
        return await asyncio.to_thread(debrief_each, games), games.unfinished

    async def debriefs_with_series(
        self, game_ids: Sequence[str]
    ) -> tuple[list[SeriesDebrief], list[SeriesDebrief]]:
        """Debrief each of these finished games alone, and then each one's series of several."""
        finished = await self._lab.store.read(finished_contracts)
        chosen = [one for game_id in game_ids for one in finished if one.game.id == game_id]
        if not chosen:
            raise InputError("That game is not over", "Open it, and play it to the end.")
        wanted = {one.series for one in chosen}
        series = await self.debriefs_of([one for one in finished if one.series in wanted])
        alone = [found for one in chosen for found in await self.debriefs_of([one])]
        return alone, [one for one in series if one.measures.games > 1]

    async def debriefs_of(self, games: Sequence[FinishedGame]) -> list[SeriesDebrief]:
        """Debrief each series among games that have been read already."""
        from calibtui._analysis.views.debrief.series import debrief_each

        found = await self._lab.store.read(with_caveats, in_series(games), 0)
        return await asyncio.to_thread(debrief_each, found)

    async def _one_game(self, game: str, model: str | None) -> Games:
        match = await self._lab.games.open(game)
        if model and model not in match.players:
            players = " and ".join(match.players)
            raise InputError(f"{model} did not play that game", f"{players} did.")
        sides = [
            FinishedGame(side, match.ledger(player)[: match.position - 1])
            for player, side in enumerate(match.games)
            if model in (None, side.player)
        ]
        return await self._lab.store.read(with_caveats, in_series(sides), not match.finished)


class Stats:
    """What `calibtui stats` prints."""

    def __init__(
        self,
        frame: Frame,
        spelling: str,  # how an error names an option, such as "--{}"
        *,
        by: Names | None = DEFAULT_KEYS,
        phase: Names | None = None,
        include: Names | None = None,
        numbers: Names | None = None,
        **filters: Names | None,
    ) -> None:
        refuse_unknown(filters, selecting.FILTERS)
        chosen = selection_from(filters, frame)
        frame = selecting.filtered(frame, chosen)
        self.by = parse_names(by or "", KEYS, spelling.format("by"))
        self.include = parse_names(include or "", ON_REQUEST, spelling.format("include"))
        self.include += tuple(one for one in ON_REQUEST if one in selecting.included(chosen))
        self.phases = parse_names(phase or "", PHASES, spelling.format("phase"))
        self.numbers = parse_names(
            numbers or "", ("forced", "unforced"), spelling.format("numbers")
        )
        for key, wanted in (("phase", self.phases), ("numbers", self.numbers)):
            frame = frame.take(frame.has(key, wanted)) if wanted else frame
        self.matching = frame  # with those that come only on request
        self.counted = frame.counted(self.include).rebased()
        self.provenance = frame.background.provenance

    @cached_property
    def _parts(self) -> list[Part]:
        return self.counted.groups(self.by)

    @cached_property
    def groups(self) -> list[Group]:
        return [part.measured(m_ratio=True) for part in self._parts]

    def records(self) -> list[dict[str, object]]:
        from calibtui._analysis.views.summary import group_record

        estimators = (part.frame.values("estimator")[0] for part in self._parts)
        return [
            group_record(group) | {"estimator": name} | self.provenance.record
            for group, name in zip(self.groups, estimators, strict=True)
        ]

    def forced_apart(self) -> list[Group]:
        """Split in two each group that has both forced and unforced numbers."""
        parts = zip(self._parts, self.groups, strict=True)
        mixed = [part.frame.rows for part, group in parts if group.unforced and group.unforced.n]
        rows = self.counted.take(np.concatenate(mixed)) if mixed else None
        return [part.measured() for part in rows.groups([*self.by, "numbers"])] if rows else []


class PanelAnswer(NamedTuple):
    view: View
    panel: Panel
    answer: Answer
    record: dict[str, object]  # what `--json` prints
    figure_file: Path | None
    nothing_recorded: bool


@dataclass(frozen=True)
class Query:
    """Everything that an answer depends on. It is immutable, so any thread can use it."""

    frame: Frame = field(default_factory=lambda: Frame.of_observations([]))
    selection: Selection = field(default_factory=Selection)
    options: Options = field(default_factory=Options)
    newest: str = ""  # a participant whom the phase must not leave out, unless one is chosen
    own_figures: Sequence[Answer] = ()  # a study's, for its report
    _first_answers: dict[str, Finding | None] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def with_frame(self, frame: Frame) -> Query:
        """Change the frame, dropping any chosen value that has gone, as an erased person has."""
        selection = self.selection
        for name, values in selection.filters.items():
            selection = selection.having(name, *set(values) & set(selecting.values_of(frame, name)))
        if selection.phase not in selecting.values_of(frame, "phase"):
            selection = replace(selection, phase=None)
        return replace(self, frame=frame, selection=selection)

    def answer(self, panel: Panel, intervals: bool) -> tuple[Answer, Frame]:
        options = replace(self.options, intervals=intervals)
        return selecting.answer(panel, self.frame, self._phased, options)

    def panels_of(self, view: View) -> list[Panel]:
        """List the view's panels that have something to say."""
        return [one.panel for one in answerable(view, self.frame, self._phased, self.options)]

    def views(self, views: Sequence[View]) -> list[View]:
        """List the views in which some panel has something to say."""
        return list(filter(self._first_answer, views))

    def finding(self, view: View, who: Who | None, intervals: bool) -> Finding | None:
        """Give a view's first answer, if it may lead. That on calibration is about `who` alone."""
        from calibtui._analysis.views.summary import group_answer

        if view.name == LEADING[0]:
            return who and Finding(
                view, view.panels[0], group_answer(*self.figures(who, intervals))
            )
        rows = selecting.select(self.frame, self.selection).scored
        if rows.tasks < FEWEST_TASKS or not is_raised_by(view, rows):
            return None
        first = self._first_answer(view)
        if first and intervals:
            return first._replace(answer=self.answer(first.panel, True)[0])
        return first

    def phase(self, who: Who | None) -> str:
        """Return the chosen phase, or else one that this participant has."""
        chosen = self._of(who).having("origin", who[1]) if who else self._phased
        return selecting.phase_of(self.frame, chosen)

    def figures(self, who: Who, intervals: bool) -> tuple[Group, str]:
        """Return one participant's figures, and a sentence on the forecasts that they leave out."""
        rows = selecting.select(self.frame, self._of(who))
        counts = selecting.set_aside(self.frame, self._of(who))
        group = selecting.group_of(rows, *who, self.phase(who), intervals=intervals)
        notes = [
            levels_note(rows.only(origin=who[1])),
            selecting.not_shown(counts) if counts else "",
        ]
        return group, " ".join(filter(None, notes))

    def episodes_of(self, who: Who) -> list[str]:
        rows = selecting.select(self.frame, self.selection)
        return rows.only(participant=who[0], origin=who[1]).episode_ids()

    def narrowing(self, *, grouped: bool) -> list[str]:
        """List each way in which this is not simply the whole database."""
        study, freeze, digest = self.frame.background.provenance
        named = {"study": study, "freeze": freeze, "hash": digest[:SHOWN_DIGITS]}
        parts = [f"{name}: {value}" for name, value in named.items() if value]
        for name, values in self.selection.filters.items():
            chosen = ", ".join(sorted(values)) if len(values) <= 2 else f"{len(values)} chosen"
            parts.append(f"{name}: {chosen}")
        if self.selection.include:
            parts.append(f"with {', '.join(self.selection.include)}")
        if grouped and self.options.by != Options().by:
            parts.append(f"by {', '.join(self.options.by)}")
        return parts

    def published(self, view: View, panel: Panel, figure: FigureFile | None = None) -> PanelAnswer:
        """Answer for a reader who cannot see the filters, and perhaps save the chart."""
        selection = replace(self.selection, phase=self.phase(None))
        found, _ = selecting.answer(panel, self.frame, selection, self.options)
        if only := filters_in_words(selection):
            found = replace(found, notes=(f"Only {only}.", *found.notes))
        if figure:
            figure.save(found, panel.title)
        record = answer_record(view, panel, found, selection, self.options)
        record |= self.frame.background.provenance.record
        return PanelAnswer(
            view, panel, found, record, figure.path if figure else None, not len(self.frame)
        )

    def write_report(
        self, path: Path, show: OnProgress = unwatched, *, whole: bool = False
    ) -> None:
        from calibtui._render.report import write_report

        frame, own = self.frame, self.own_figures
        write_report(frame, self.selection, self.options, path, show, whole=whole, own=own)

    @cached_property
    def _phased(self) -> Selection:
        if self.selection.phase or not self.newest:
            return self.selection
        theirs = selecting.select(self.frame, self.selection).scored.only(participant=self.newest)
        phases = theirs.values("phase")
        if not phases or selecting.phase_of(self.frame, self.selection) in phases:
            return self.selection
        return replace(self.selection, phase=str(phases[0]))

    def _first_answer(self, view: View) -> Finding | None:
        """Give the first panel that has something to say, without intervals, worked out once."""
        if view.name not in self._first_answers:
            found = answerable(view, self.frame, self._phased, self.options)
            self._first_answers[view.name] = next(found, None)
        return self._first_answers[view.name]

    def _of(self, who: Who) -> Selection:
        return self.selection.having("participant", who[0])
