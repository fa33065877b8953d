"""`calibtui.Lab`: the commands as blocking calls, over the same Lab that the front ends use."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Literal, Self, TypeVar

from calibtui._api import results
from calibtui._api.calls import checks_keywords, read_options, run_blocking, text_of
from calibtui._api.results import (
    Answer,
    Entry,
    Episode,
    Estimate,
    Forecast,
    Game,
    Measurement,
    Stopped,
    Study,
)
from calibtui._cli import plans
from calibtui._cli.analyse_options import SELECTION
from calibtui._cli.common import note
from calibtui._cli.progress import progress_bar, wait_with_bar
from calibtui._configuration.environment import load_settings
from calibtui._core import episode as header
from calibtui._core import events
from calibtui._core.background import OnProgress, unwatched, wait_unwatched
from calibtui._core.condition import Phase, Scale, Schedule, ToolMode, Variant
from calibtui._core.errors import InputError
from calibtui._core.messages import Reasoning
from calibtui._core.text import counted
from calibtui._core.timeline import verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._lab import lab as engine
from calibtui._lab.figures import figure_file
from calibtui._lab.follow_ups import check_chart, check_one_or_many
from calibtui._lab.plan import Plan
from calibtui._lab.runs import ForkPlan, LocatePlan
from calibtui._runs.frontend import Frontend
from calibtui._store.store import database_path

T = TypeVar("T")
FileName = str | os.PathLike[str]
Names = str | Iterable[str]
Sandbox = Literal["auto", "bubblewrap", "landlock", "sandbox-exec", "none"]

_ALL = 2**62


class Lab:
    """A database, and the commands that fill and read it.

    Each method takes its command's options as keywords: `--max-cost 2` is `max_cost=2`, and
    `calibtui run --help` explains those of `run`. The calls block, in a notebook too. They raise
    CalibError for bad input, and Stopped if a cap or a provider ends the work early. After
    Ctrl-C, what has finished is stored, and `resume=True` does the rest.
    """

    @checks_keywords
    def __init__(self, path: FileName | None = None, *, progress: bool = True) -> None:
        """With no path, use the command line's database. `progress` shows bars on stderr."""
        load_settings(note)
        chosen = None if path is None else text_of("path", path)
        if chosen == "":
            raise InputError("The database's path is empty", "Give a file, or no path at all.")
        self.path = database_path(chosen).absolute()
        self.progress = progress
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"calibtui.Lab({str(self.path)!r})"

    def close(self) -> None:
        """Refuse further calls. Nothing is held open between calls, so this is optional."""
        self._closed = True

    @checks_keywords
    def run(
        self,
        *,
        model: str,
        tasks: FileName,
        task: Names = (),
        limit: int | None = None,
        phases: Names = "pre,mid,post",
        mid: Schedule | None = None,
        mid_every: int | None = None,
        inline: bool = False,
        variant: Variant | None = None,
        scale: Scale | None = None,
        with_answer: bool = False,
        token_probability: bool = False,
        track_record: bool = False,
        template: FileName | None = None,
        estimator: Names = (),
        agent: str | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        reasoning: Reasoning | None = None,
        max_steps: int | None = None,
        max_tokens: int | None = None,
        max_episode_cost: float | None = None,
        tools: ToolMode | None = None,
        concurrency: int = 1,
        max_cost: float | str | None = None,
        token_cap: int | None = None,
        resume: bool = False,
        base_url: str | None = None,
        cluster: str | None = None,
        sandbox: Sandbox = "auto",
    ) -> list[Episode]:
        """Run a model on a task set, and return the episodes in the order in which they began."""
        options = read_options("run", locals())
        options["phases"] = options["phases"] or "none"

        async def work(lab: engine.Lab) -> list[Episode]:
            plan, collector = await lab.runs.plan_run(**options), _Collector()
            await self._run(plan, collector)
            return _whole(plan, collector.episodes)

        return self._call(work, options)

    @checks_keywords
    def fork(
        self,
        episode: str | Episode | None = None,
        *,
        step: int | None = None,
        every: int | None = None,
        locate: bool = False,
        rollouts: int | None = None,
        concurrency: int | None = None,
        max_cost: float | str | None = None,
        token_cap: int | None = None,
        resume: bool = False,
        model: str | None = None,
        variant: Variant | None = None,
        message: str = "",
        tasks: FileName | None = None,
        dry_run: bool = False,
        figure: FileName | None = None,
        bare: bool = False,
        size: str | float | None = None,
        all: bool = False,
        study: str | None = None,
        participant: Names = (),
        solver: Names = (),
        task_set: Names = (),
        tier: Names = (),
        domain: Names = (),
        kind: Names = (),
        condition: Names = (),
        session: Names = (),
        origin: Names = (),
        base_url: str | None = None,
        cluster: str | None = None,
        sandbox: Sandbox = "auto",
    ) -> Measurement:
        """Measure the true chance at a step, or every n-th, by running on from there many times.

        In place of an episode, `all`, `study` or a filter chooses many.
        """
        options, name = read_options("fork", locals()), _id_of(episode) if episode else None
        for option in ("dry_run", "figure", "bare", "size"):
            options.pop(option, None)
        selection = {key: options.pop(key) for key in SELECTION if key in options}
        check_one_or_many(name, selection)
        check_chart(figure, name, options)

        async def work(lab: engine.Lab) -> Measurement:
            file = figure_file(lab, figure, bare, size)
            plan: Any = await (
                lab.runs.plan_fork(name, **options)
                if name
                else lab.follow_ups.plan_rollouts(**options, **selection)
            )
            estimate = _estimate_of(plan)
            if dry_run:
                return Measurement((), estimate)
            await self._run(plan)
            if file and name:
                await lab.analysis.chart(name, file)
            records = plan.records() if isinstance(plan, ForkPlan) else await plan.records()
            finding = plan.finding() if isinstance(plan, LocatePlan) else None
            return _whole(plan, Measurement(results.chances_of(records), estimate, finding))

        return self._call(work, options)

    @checks_keywords
    def ask(
        self,
        episode: str | Episode | None = None,
        *,
        step: int | None = None,
        every: int | None = None,
        estimator: Names = (),
        observer: str | None = None,
        variant: Variant | Literal["bug-hunt"] = "neutral",
        times: int = 1,
        concurrency: int | None = None,
        max_cost: float | str | None = None,
        token_cap: int | None = None,
        resume: bool = False,
        dry_run: bool = False,
        all: bool = False,
        study: str | None = None,
        participant: Names = (),
        solver: Names = (),
        task_set: Names = (),
        tier: Names = (),
        domain: Names = (),
        kind: Names = (),
        condition: Names = (),
        session: Names = (),
        origin: Names = (),
        base_url: str | None = None,
        cluster: str | None = None,
        sandbox: Sandbox = "auto",
    ) -> list[Forecast]:
        """Ask the solver, an observer or other estimators about stored steps. Return the answers.

        In place of an episode, `all`, `study` or a filter chooses many.
        """
        options, name = read_options("ask", locals()), _id_of(episode) if episode else None
        del options["dry_run"]

        async def work(lab: engine.Lab) -> list[Forecast]:
            plan, collector = await lab.follow_ups.plan_ask(name, **options), _Collector()
            if dry_run:
                note(plan.summary)
                return []
            await self._run(plan, collector)
            return _whole(plan, collector.forecasts)

        return self._call(work, options)

    @checks_keywords
    def chart(
        self,
        episode: str | Episode,
        *,
        figure: FileName | None = None,
        bare: bool = False,
        size: str | float | None = None,
    ) -> Answer:
        """Chart an episode's stated and measured chance, with any other estimators."""
        options = read_options("chart", locals())

        async def work(lab: engine.Lab) -> Answer:
            file = figure_file(lab, options.get("figure"), bare, size)
            return Answer(await lab.analysis.chart(_id_of(episode), file))

        return self._call(work)

    @checks_keywords
    def game(
        self,
        *,
        model: str,
        tasks: FileName,
        contracts: int = 9,
        games: int | Literal["all"] = 1,
        reward: float = 1.0,
        penalty: float = 1.0,
        varied: bool = False,
        balanced: bool = False,
        pool_of: Names = (),
        solve: bool = False,
        opponent: str | None = None,
        opponent_url: str | None = None,
        attempt_declined: bool = False,
        seed: int | None = None,
        temperature: float | None = None,
        reasoning: Reasoning | None = None,
        max_steps: int | None = None,
        max_tokens: int | None = None,
        max_cost: float | str | None = None,
        token_cap: int | None = None,
        concurrency: int = 1,
        resume: bool = False,
        base_url: str | None = None,
        cluster: str | None = None,
        sandbox: Sandbox = "auto",
    ) -> list[Game]:
        """Offer a model contracts to accept or decline, and return each player's games."""
        options = read_options("game", locals())
        from calibtui._lab.games import game_record

        async def work(lab: engine.Lab) -> list[Game]:
            plan = await lab.games.plan_game(**options)
            games = [
                results.game_of(game_record(match, player))
                for match in await self._run(plan)
                for player in range(len(match.players))
            ]
            return _whole(plan, games)

        return self._call(work, options)

    @checks_keywords
    def study(
        self,
        source: FileName,
        *,
        model: Names = (),
        agent: Names = (),
        estimator: Names = (),
        rollouts: int | None = None,
        original: bool = False,
        name: str | None = None,
        limit: int | None = None,
        repeats: int | None = None,
        concurrency: int | None = None,
        max_cost: float | str | None = None,
        token_cap: int | None = None,
        dry_run: bool = False,
        moved: bool = False,
        figures: bool = True,
        report: FileName | None = None,
        figure: FileName | None = None,
        bare: bool = False,
        size: str | float | None = None,
        base_url: str | None = None,
        cluster: str | None = None,
        sandbox: Sandbox = "auto",
    ) -> Study:
        """Run what is left of a study, given its file or its name."""
        options, file = read_options("study", locals()), text_of("source", source)

        async def work(lab: engine.Lab) -> Study:
            for option in ("dry_run", "moved", "figures", "report", "figure", "bare", "size"):
                options.pop(option, None)
            design = await lab.studies.design(file, **options)
            lab.studies.check_figures(design)
            path = lab.studies.report_path(report, design) if report else None
            picture = figure_file(lab, figure, bare, size)
            plan = await lab.studies.plan(design, moved=moved, dry_run=dry_run)
            estimate, progress, answers = _estimate_of(plan), plan.progress, []
            if not dry_run:
                await self._run(plan)
                if figures and design.figures and not plan.left:
                    answers = await lab.studies.figures(design)
                if picture and (drawn := answers or await lab.studies.figures(design)):
                    picture.save(drawn[0])
                if path:
                    await lab.studies.write_report(design, path)
            counts = progress.layout.size, progress.done, dict(+progress.total)
            study = Study(progress.name, *counts, estimate, tuple(map(Answer, answers)))
            return _whole(plan, study, "The same call does the rest.")

        return self._call(work, options)

    @checks_keywords
    def analyse(
        self,
        view: str,
        *,
        panel: str | None = None,
        figure: FileName | None = None,
        bare: bool = False,
        size: str | float | None = None,
        study: str | None = None,
        freeze: str | None = None,
        participant: Names = (),
        solver: Names = (),
        task_set: Names = (),
        tier: Names = (),
        domain: Names = (),
        kind: Names = (),
        condition: Names = (),
        variant: Names = (),
        session: Names = (),
        origin: Names = (),
        numbers: Names = (),
        estimator: Names = (),
        phase: Phase | None = None,
        include: Names = (),
        by: Names | None = None,
        intervals: bool = True,
        resample: Literal["tasks", "seeds"] = "tasks",
        equal_mass: bool = False,
        threshold: float | None = None,
        failure_cost: float | None = None,
        handover_cost: float | None = None,
        escalate_to: str | None = None,
        precision: float | None = None,
        promise: float | None = None,
        seed: int | None = None,
    ) -> Answer:
        """Answer one panel of a view, by default its first. `calibtui analyse` lists them."""
        options, name = read_options("analyse", locals()), text_of("view", view)
        if options.get("panel", "").strip().lower() == "all":
            raise InputError("A call answers one panel", "Make one for each that you want.")
        (found,) = self._call(lambda lab: lab.analysis.analyse(name, **options))
        return Answer(found.answer, found.panel.title)

    @checks_keywords
    def debrief(
        self,
        game: str | Game | None = None,
        *,
        model: str | None = None,
        study: str | None = None,
        freeze: str | None = None,
        panel: str = "losses",
    ) -> list[Answer]:
        """Say where profit was lost: in one game, or in each series of finished games."""
        options, name = read_options("debrief", locals()), None if game is None else _id_of(game)
        series, unfinished = self._call(lambda lab: lab.analysis.debriefs(name, **options))
        if unfinished:
            games = counted(unfinished, "unfinished game")
            note("This game is unfinished." if name else f"Left out: {games}.")
        return [Answer(one.answer(text_of("panel", panel))) for one in series]

    @checks_keywords
    def people(
        self,
        *,
        study: str | None = None,
        person: str | None = None,
        pool_conditions: bool = False,
        keep_inattentive: bool = False,
    ) -> list[Answer]:
        """Compare people with each model on shared items, or give one person's own results."""
        read_options("people results", locals())
        from calibtui._analysis.views.people import comparison_answers, left_out_reading

        if person is not None:
            if pool_conditions or keep_inattentive:
                raise InputError("One person's results are never pooled", "Give only the study.")
            return list(map(Answer, self._call(lambda lab: lab.people.results(person, study))))
        found = self._call(
            lambda lab: lab.people.compare(
                study, attentive_only=not keep_inattentive, pooled=pool_conditions
            )
        )
        notes = list(filter(None, [left_out_reading(found)]))
        return [Answer(replace(one, notes=notes)) for one in comparison_answers(found)]

    @checks_keywords
    def episodes(
        self, search: str = "", *, limit: int | None = None, surprise: bool = False
    ) -> list[Episode]:
        """Return the stored episodes, newest first. `search` is that of `calibtui history`."""
        options, words = read_options("history", locals()), text_of("search", search)

        async def work(lab: engine.Lab) -> list[Episode]:
            order: Any = "surprise" if surprise else "newest"
            found = await lab.episodes.search(words, order, options.get("limit", _ALL))
            return [await _stored(lab, one.id) for one in found]

        return self._call(work)

    @checks_keywords
    def episode(self, episode: str | Episode) -> Episode:
        """Return a stored episode, by its id or the beginning of it."""
        return self._call(lambda lab: _stored(lab, _id_of(episode)))

    @checks_keywords
    def transcript(self, episode: str | Episode) -> list[Entry]:
        """Return what happened in an episode, in order, with any forecasts asked afterwards."""
        found, stored = self._call(lambda lab: lab.episodes.load(_id_of(episode)))
        return [entry for event in stored for entry in results.entries_of(found.id, event)]

    def _call(
        self, work: Callable[[engine.Lab], Awaitable[T]], options: dict[str, Any] | None = None
    ) -> T:
        """Do some work as a command would. It takes out of `options` those that set up the Lab."""
        if self._closed:
            raise InputError("This Lab is closed", "Make another with calibtui.Lab(path).")
        load_settings()  # again, since the user may have just added a key
        options = {} if options is None else options
        sandbox, cluster = options.pop("sandbox", "auto"), options.pop("cluster", None)
        frontend = Frontend(note, wait_with_bar if self.progress else wait_unwatched)

        async def session() -> T:
            lab = engine.Lab(self.path, frontend, sandbox=sandbox, cluster=cluster)
            lab.note_typed(options.get("base_url"))
            lab.note_typed(options.get("opponent_url"))
            try:
                return await work(lab)
            finally:
                await lab.close()

        return run_blocking(session)

    async def _run(self, plan: Plan[T], listener: _BarListener | None = None) -> T:
        listener = listener or _BarListener()
        if not plan.cap.estimate.free:
            note(plan.summary)
        bar = progress_bar() if self.progress else nullcontext(unwatched)
        with plans.showing_total(plan.cap), bar as show:
            listener.attach(plan, show)
            result = await plan.run(listener)
        for remark in plan.remarks:
            note(remark)
        if plan.errors:
            failed = counted(plan.errors, "contract" if plan.noun == "game" else plan.noun)
            note(f"{failed} ended in an error, which is not a failure. {listener.last_error}")
        return result


class _BarListener(plans.Printer):
    def __init__(self) -> None:
        super().__init__(as_json=False)
        self.last_error = ""

    def attach(self, plan: Plan[Any], show: OnProgress) -> None:
        self._plan, self._show = plan, show
        self.progress(0, plan.jobs)

    def progress(self, done: int, total: int) -> None:
        spent = "" if self._plan.cap.estimate.free else self._plan.cap.total
        self._show(" · ".join(filter(None, [f"{done:,} of {total:,}", spent])), done, total)

    def episode_ended(self, live: LiveEpisode) -> None:
        if (grade := verdict(live.events)) and grade.outcome == "error":
            self.last_error = f"The last: {grade.detail}"


class _Collector(_BarListener):
    def __init__(self) -> None:
        super().__init__()
        self._by_id: dict[str, Episode | None] = {}
        self.forecasts: list[Forecast] = []

    @property
    def episodes(self) -> list[Episode]:
        later: dict[str, list[Forecast]] = defaultdict(list)
        for forecast in self.forecasts:
            later[forecast.episode].append(forecast)
        ended = filter(None, self._by_id.values())
        return [replace(one, estimates=(*one.estimates, *later[one.id])) for one in ended]

    def forecast_made(self, episode: header.Episode, forecast: events.Forecast) -> None:
        self.forecasts.append(results.forecast_of(episode.id, forecast))

    def episode_started(self, live: LiveEpisode) -> None:
        self._by_id[live.episode.id] = None

    def episode_ended(self, live: LiveEpisode) -> None:
        super().episode_ended(live)
        self._by_id[live.episode.id] = results.episode_of(live.episode, live.events)


async def _stored(lab: engine.Lab, name: str) -> Episode:
    found, stored = await lab.episodes.load(name)
    return results.episode_of(found, stored, await lab.episodes.continuations(found.id))


def _whole(plan: Plan[Any], result: T, remedy: str = "resume=True does the rest.") -> T:
    """Return the result of a plan that ran to its end. Raise Stopped with that of any other."""
    if not plan.stopped:
        return result
    raising = ' max_cost raises the cap, and max_cost="none" removes it.' * bool(plan.cap.stopped)
    stop = Stopped(plan.stopped, f"What finished is stored. {remedy}{raising}")
    stop.partial = result
    raise stop


def _estimate_of(plan: Plan[Any]) -> Estimate:
    record: dict[str, Any] = plans.estimate_record(plan.cap)
    return Estimate(plan.jobs, **record)


def _id_of(named: str | Episode | Game) -> str:
    return named.id if isinstance(named, Episode | Game) else text_of("The id", named)
