"""Finds, plans and runs studies, and reads what they came to."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from calibtui._core.condition import Condition
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.text import counted
from calibtui._estimators.named import beside
from calibtui._experiments.studies import ready_made
from calibtui._experiments.studies.design import MOST_CONCURRENCY, Design, Model
from calibtui._experiments.studies.file import MOST_REPEATS, check_participant
from calibtui._experiments.studies.follow_ups import (
    confirm_code,
    follow_ups_of,
    price_follow_ups,
    untrusted_code,
)
from calibtui._experiments.studies.layout import MOST_JOBS, Cell, lay_out
from calibtui._experiments.studies.preflight import plan_lines, preflight, refuse_changed_servers
from calibtui._experiments.studies.progress import StudyProgress, read_progress
from calibtui._experiments.studies.run import StudyRun
from calibtui._experiments.studies.writing import add_prediction, check_prediction
from calibtui._lab.figures import report_file
from calibtui._lab.plan import Listener, MaxCost, Plan, chosen_limit
from calibtui._store import studies
from calibtui._store.predictions import Prediction
from calibtui._store.studies import CellFigures, StudyListing
from calibtui._tasks.catalog import exists

if TYPE_CHECKING:
    from calibtui._analysis.panel import Answer
    from calibtui._analysis.views.debrief.series import SeriesDebrief
    from calibtui._forecasts.frame import Frame
    from calibtui._lab.lab import Lab
    from calibtui._runs.follow_ups import FollowUps
    from calibtui._runs.runner import Runner
    from calibtui._store.games import FinishedGame

__all__ = ["CellFigures", "Prediction", "Studies", "StudyListing", "StudyPlan"]


class StudyPlan(StudyRun, Plan[StudyProgress]):
    """What a study has left to run. Plan it afresh to run it again."""

    def __init__(
        self, runner: Runner, progress: StudyProgress, follow_ups: FollowUps, *, moved: bool
    ) -> None:
        super().__init__(runner, progress, follow_ups)
        self.noun = "game" if progress.design.game else "episode"
        self.jobs = progress.left
        self._moved, self._checked = moved, False

    @property
    def lines(self) -> list[str]:
        """The models, tasks, conditions, count and cost, as shown before it starts."""
        return plan_lines(self.progress, self.cap, self.follow_ups)

    @property
    def left(self) -> int:
        """The jobs and follow-ups that are known to be left."""
        later = self.follow_ups
        return self.progress.left + (
            0 if self.following_up and not later.stops else later.jobs - later.done
        )

    @property
    def status(self) -> tuple[str, int, int]:
        """The outcomes so far in words, and how far the present stage has got."""
        stage, later = self.progress.stage, self.follow_ups
        if self.following_up and later.jobs:
            return f"{self.progress.tally} · now {later.name}", later.done, later.jobs
        return self.progress.tally, stage.done, stage.layout.size

    @property
    def summary(self) -> str:
        return "\n".join([self.progress.name, *self.lines])

    async def check_models(self) -> None:
        """Connect, and refuse a model that cannot be run. `run` does this if it is not done."""
        if not self._checked:
            if untrusted_code(self.progress.design):
                await confirm_code(self._runner, self.progress.design)
                layout = self.progress.layout
                self.follow_ups = await follow_ups_of(self._runner, layout, with_code=True)
            await preflight(self._runner, self.progress, moved=self._moved)
            for cell in self.progress.layout.cells if self.progress.left else ():
                await self.follow_ups.connect(cell.setup)
            self._checked = True

    async def run(self, listener: Listener) -> StudyProgress:
        await self.check_models()
        await self.run_jobs(listener)
        progress, stops = self.progress, self.scheduler.stops
        self.errors = progress.errors + self.follow_ups.errors
        self.remarks = self.follow_ups.remarks
        if self.refused or progress.left > (0 if stops else progress.total["error"]):
            done = f"{progress.done:,} of {counted(progress.layout.size, self.noun)} done"
            self.stopped = " ".join([f"Stopped with {done}.", *map(str, stops)])
        elif self.following_up:
            self.stopped = self.follow_ups.shortfall
        return progress


class Studies:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._store = lab, lab.store

    async def design(
        self,
        source: str | os.PathLike[str],
        *,
        original: bool = False,
        model: str | Sequence[str] = (),
        agent: Sequence[str] = (),
        estimator: Sequence[str] = (),
        rollouts: int | None = None,
        name: str | None = None,
        limit: int | None = None,
        repeats: int | None = None,
        concurrency: int | None = None,
        max_cost: MaxCost = None,
        token_cap: int | None = None,
        base_url: str | None = None,
    ) -> Design:
        """Read a study, with these options in place of its file's values."""
        for option, value, most in (
            ("limit", limit, MOST_JOBS),
            ("repeats", repeats, MOST_REPEATS),
            ("concurrency", concurrency, MOST_CONCURRENCY),
        ):
            if value is not None and not (isinstance(value, int) and 1 <= value <= most):
                raise InputError(f"{option} cannot be {value!r}", f"Give 1 to {most:,}.")
        design = await self._find(os.fspath(source), name or "", original=original)
        if design.game and (estimator or rollouts):
            raise InputError("A study of games takes no estimator or rollouts", "Leave it out.")
        typed = tuple(beside(Path.cwd(), one.strip()) for one in estimator)
        names = dict.fromkeys([model] if isinstance(model, str) else model)
        for one in names:
            check_participant(one)
        filed = {one.participant: one for one in design.models}
        models = [filed.get(one, Model(one, design.base_url)) for one in names] or design.models
        return replace(
            design.with_limit(chosen_limit(max_cost, token_cap)),
            models=tuple(replace(one, base_url=base_url or one.base_url) for one in models),
            task_sets=tuple(
                replace(choice, sample=min(limit, choice.sample or limit)) if limit else choice
                for choice in design.task_sets
            ),
            concurrency={"": concurrency} if concurrency else design.concurrency,
            repeats=repeats or design.repeats,
            estimators=tuple(dict.fromkeys([*design.estimators, *typed])),
            trusted=typed,
            rollouts=design.rollouts if rollouts is None else rollouts,
            agents=tuple(Condition().with_agent(one) for one in agent) or design.agents,
        )

    async def plan(
        self,
        design: Design,
        *,
        moved: bool = False,
        dry_run: bool = False,
        pace: float | None = None,
    ) -> StudyPlan:
        """Count and price what a study has left. A dry run writes nothing and connects nowhere."""
        runner = self._lab.new_runner("study", pace)
        if not dry_run:
            await runner.close_abandoned()
        progress = await read_progress(self._store, await lay_out(runner, design))
        follow_ups = await follow_ups_of(runner, progress.layout, with_code=False)
        await price_follow_ups(follow_ups, progress)
        plan = StudyPlan(runner, progress, follow_ups, moved=moved)
        if dry_run and not moved:
            await refuse_changed_servers(runner, progress)
        return plan

    async def stored(self) -> list[StudyListing]:
        """List the studies in the database, newest first."""
        return await self._store.read(studies.list_studies)

    async def models_of(self, name: str) -> list[str]:
        return await self._store.read(studies.models_of, name)

    async def episode_ids(self, name: str, cell: Cell | None = None) -> list[str]:
        """List the episodes of a study, or of one of its cells. A game gives its attempts."""
        study = await self._store.read(studies.find_study, name)
        return await self._store.read(studies.episode_ids, study.id, *(cell.names if cell else ()))

    async def cell_figures(self, name: str) -> list[CellFigures]:
        """Return n, accuracy and confidence for each model, set, condition and phase."""
        study = await self._store.read(studies.find_study, name)
        return await self._store.read(studies.cell_figures, study.id)

    async def mean_profits(self, name: str) -> dict[tuple[str, str, str], float]:
        study = await self._store.read(studies.find_study, name)
        return await self._store.read(studies.mean_profits, study.id)

    async def levels_note(self, name: str) -> str:
        """Say which difficulty levels a study's adaptive sets came to."""
        from calibtui._forecasts.levels import levels_note

        return levels_note(await self._lab.analysis.frame(name))

    async def frame(self, name: str) -> Frame:
        return await self._lab.analysis.frame(name)

    async def finished_games(self, name: str, player: str | None = None) -> list[FinishedGame]:
        study = await self._store.read(studies.find_study, name)
        return await self._store.read(studies.finished_games, study.id, player)

    async def debriefs(self, name: str) -> list[SeriesDebrief]:
        """Debrief each series of a study's finished games, in order of player."""
        found = await self._lab.analysis.debriefs_of(await self.finished_games(name))
        return sorted(found, key=lambda one: one.series.player)

    def check_figures(self, design: Design) -> None:
        """Refuse a mistake in `figures`. A file that names none pays for no import."""
        if design.figures:
            from calibtui._analysis.study_figures import figures_of

            figures_of(design)

    async def figures(self, design: Design) -> list[Answer]:
        """Answer the figures that a study's file names. A debrief's come once for each series."""
        from calibtui._analysis.study_figures import StudyFigure, figures_of

        frame, debriefs = await self.frame(design.name), await self.debriefs(design.name)
        answers = []
        for figure in figures_of(design):
            if isinstance(figure, StudyFigure):
                answers.append(replace(figure.answer(frame), title=figure.title))
                continue
            for series in debriefs:
                found = figure.answer(series.measures)
                title, notes = f"{series.title} · {found.title}", (*series.caveats, *found.notes)
                answers.append(replace(found, title=title, notes=notes))
        return answers

    def report_path(self, name: str | os.PathLike[str], design: Design) -> Path:
        """Check, before the study runs, that its report can be written there."""
        path = report_file(self._lab, name)
        if design.file and path.resolve() == design.file.resolve():
            raise InputError(f"{path} is the study's own file", "Choose another name.")
        return path

    async def write_report(self, design: Design, path: Path) -> None:
        from calibtui._analysis.panel import Options
        from calibtui._analysis.selection import Selection
        from calibtui._analysis.study_figures import apart_by_condition
        from calibtui._render.report import Chapter, write_chapters, write_report

        if design.game:
            debriefs = await self.debriefs(design.name)
            chapters = [Chapter(one.title, one.caveats, one.sections()) for one in debriefs]
            about = "The finished games of this study, as it now stands."
            write_chapters(design.name, about, chapters, path)
        else:
            frame = await self.frame(design.name)
            options = Options(apart_by_condition(frame, ("participant",)))
            write_report(frame, Selection(), options, path, own=await self.figures(design))

    async def stored_design(self, name: str) -> Design:
        """Read the file from which a stored study was run."""
        file = ready_made.stored_file((await self._store.read(studies.find_study, name)).file)
        return ready_made.design_named(file, name)

    async def is_stored(self, name: str) -> bool:
        return bool(await self._store.read(studies.study_named, name))

    async def predict(self, progress: StudyProgress, prediction: Prediction, file: Path) -> None:
        """Add a prediction to a study's file, or to a new copy of it if `file` is another."""
        design = progress.design
        assert design.file is not None
        study = progress.study.id if file == design.file else ""
        await check_prediction(self._store, progress.layout, study, prediction)
        if file != design.file:
            await asyncio.to_thread(ready_made.copy_ready, design.file, file)
        await asyncio.to_thread(add_prediction, file, prediction, on_original=design.on_original)

    async def _find(self, source: str, name: str, *, original: bool) -> Design:
        """Read a file if there is one, or else a ready-made study, or else a stored one."""
        is_file = exists(source) and not Path(source).expanduser().is_dir()
        if is_file or source.endswith(".toml") or "/" in source:
            return ready_made.design_named(Path(source).expanduser(), name, original=original)
        file = ready_made.ready_file(source)
        if file is None:
            stored = {one.name: one.file for one in await self.stored()}
            if source not in stored:
                known = ready_made.ready_names()
                raise InputError(
                    f"There is no study or file called {source!r}",
                    f"{did_you_mean(source, [*known, *stored])}Give a TOML file, or one of "
                    f"{', '.join(known)}.",
                )
            file = ready_made.stored_file(stored[source])
        original = original or ready_made.design_named(file, source).on_original
        return ready_made.design_named(file, name or source, original=original)
