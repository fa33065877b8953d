"""Finds, plans and runs studies, and reads what they came to."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.text import counted
from calibtui._experiments.studies import ready_made
from calibtui._experiments.studies.design import MOST_CONCURRENCY, Design, Model
from calibtui._experiments.studies.file import MOST_REPEATS, check_participant
from calibtui._experiments.studies.layout import MOST_JOBS, Cell, lay_out
from calibtui._experiments.studies.preflight import plan_lines, preflight, refuse_changed_servers
from calibtui._experiments.studies.progress import StudyProgress, read_progress
from calibtui._experiments.studies.run import StudyRun
from calibtui._experiments.studies.writing import add_prediction, check_prediction
from calibtui._lab.plan import Listener, MaxCost, Plan, chosen_limit
from calibtui._store import studies
from calibtui._store.predictions import Prediction
from calibtui._store.studies import CellFigures, StudyListing
from calibtui._tasks.catalog import exists

if TYPE_CHECKING:
    from calibtui._forecasts.frame import Frame
    from calibtui._lab.lab import Lab
    from calibtui._runs.runner import Runner
    from calibtui._store.games import FinishedGame

__all__ = ["CellFigures", "Prediction", "Studies", "StudyListing", "StudyPlan"]


class StudyPlan(StudyRun, Plan[StudyProgress]):
    """What a study has left to run. Plan it afresh to run it again."""

    def __init__(self, runner: Runner, progress: StudyProgress, *, moved: bool) -> None:
        super().__init__(runner, progress)
        self.noun = "game" if progress.design.game else "episode"
        self.jobs = progress.left
        self._moved, self._checked = moved, False

    @property
    def lines(self) -> list[str]:
        """The models, tasks, conditions, count and cost, as shown before it starts."""
        return plan_lines(self.progress, self.cap)

    @property
    def summary(self) -> str:
        return "\n".join([self.progress.name, *self.lines])

    async def check_models(self) -> None:
        """Connect, and refuse a model that cannot be run. `run` does this if it is not done."""
        if not self._checked:
            await preflight(self._runner, self.progress, moved=self._moved)
            self._checked = True

    async def run(self, listener: Listener) -> StudyProgress:
        await self.check_models()
        await self.run_jobs(listener)
        progress, stops = self.progress, self.scheduler.stops
        self.errors = progress.errors
        if self.refused or progress.left > (0 if stops else progress.total["error"]):
            done = f"{progress.done:,} of {counted(progress.layout.size, self.noun)} done"
            self.stopped = " ".join([f"Stopped with {done}.", *map(str, stops)])
        return progress


class Studies:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._store = lab, lab.store

    async def plan_study(
        self,
        source: str | os.PathLike[str],
        *,
        moved: bool = False,
        dry_run: bool = False,
        **options: Any,
    ) -> StudyPlan:
        """Plan a study from its file or its name. `options` are those of `design`."""
        return await self.plan(await self.design(source, **options), moved=moved, dry_run=dry_run)

    async def design(
        self,
        source: str | os.PathLike[str],
        *,
        original: bool = False,
        model: str | Sequence[str] = (),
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
        plan = StudyPlan(runner, progress, moved=moved)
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
