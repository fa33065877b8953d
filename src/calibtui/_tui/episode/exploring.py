"""Keys that put a stored episode to the test: fork it, measure it, ask about it again."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from calibtui._core.condition import BUG_HUNT, VARIANTS, Variant
from calibtui._core.episode import Episode, is_human
from calibtui._core.errors import InputError
from calibtui._core.events import Forecast
from calibtui._core.text import counted
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Notice, Signal
from calibtui._lab.follow_ups import FollowUpPlan
from calibtui._lab.plan import Listener, Plan
from calibtui._lab.runs import EpisodePlan, ForkPlan, outcome_of
from calibtui._runs.forks import Change, check_forkable, last_changed_at
from calibtui._runs.locating import MOST_ROLLOUTS
from calibtui._runs.measured_chance import AT_ONCE, ROLLOUTS, UNFINISHED
from calibtui._runs.retrospective import holds_conversation
from calibtui._tui.episode.chance import ChanceDialog
from calibtui._tui.episode.keys import TabScreen, command
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.picker.estimators import ABOUT, estimators_field, read_estimators
from calibtui._tui.widgets.dialogs import Field, Form, Values, cap_field, optional_count, required

if TYPE_CHECKING:
    from pathlib import Path

    from calibtui._experiments.studies.design import Design

_STEPS_HINT = "one step, or: every 2"
_SUGGESTED_POINTS = 10
_MOST_AT_ONCE = 64
_EARLIER = ("add to them", "count them, and do only the rest")


def _stored(tab: TabState) -> bool:
    return tab.grade is not None and not (tab.busy or tab.problem)


def _forkable(tab: TabState) -> bool:
    return _stored(tab) and bool(tab.episode.task_hash)


@command("f", "fork", "Fork from this step, changing the model, wording or a message", _forkable)
def fork_here(screen: TabScreen, tab: TabState) -> None:
    tabs, episode, runs = screen.tabs, tab.episode, screen.app.lab.runs

    def read(values: Values) -> EpisodePlan:
        step = optional_count(values, "step", "The step", least=0) or 0
        model = required(values, "model", "The model")
        variant = msgspec.convert(values["variant"], Variant)
        change = Change(
            model, variant, values.get("message", ""), tabs.base_url_for(episode, model)
        )
        return runs.plan_one_fork(episode, tab.events, step, change, max_cost=values["cap"])

    def start(plan: EpisodePlan | None) -> None:
        if plan:
            tabs.launch(partial(tabs.play, plan))

    half_way = max(tab.steps // 2, last_changed_at(tab.events))
    step = half_way if tab.cursor is None else tab.step
    fields = [
        Field("step", "After step", str(step), "0 is the start"),
        Field("model", "Model", episode.solver),
        Field("variant", "Wording", episode.condition.variant, options=VARIANTS),
        *[Field("message", "Message", hint="none")] * (not episode.condition.has_outside_agent),
        cap_field(screen.app.preferences.cap),
    ]
    about = "Continues in a new tab, with the conversation and the files as they were at that step."
    form = Form("Fork", fields, read, about=about, verb="Fork", preview=lambda one: one.cap.plan)
    screen.app.push_screen(form, start)


@command("m", "measure", "Measure the true chance, by continuing from a step many times", _forkable)
def measure(screen: TabScreen, tab: TabState) -> None:
    episode, stored = tab.episode, tab.continuations

    async def read(values: Values) -> ForkPlan:
        step, every = read_steps(values["steps"])
        at_once = optional_count(values, "concurrency", "The number at once") or AT_ONCE
        return await screen.app.lab.runs.plan_fork(
            (episode, tab.events),
            step=step,
            every=every,
            rollouts=optional_count(values, "rollouts", "The number of rollouts") or ROLLOUTS,
            concurrency=min(at_once, _MOST_AT_ONCE),
            max_cost=values["cap"],
            resume=values.get("earlier") == _EARLIER[True],
            base_url=screen.tabs.base_url_for(episode, episode.solver),
        )

    resume = "measure" in tab.stopped_short or any(end in UNFINISHED for _, end in stored)
    fields = [
        Field("steps", "From step", _suggested_steps(tab), _STEPS_HINT),
        Field("rollouts", "Rollouts per step", str(ROLLOUTS), str(ROLLOUTS)),
        Field("concurrency", "Rollouts at once", str(AT_ONCE), str(AT_ONCE)),
        cap_field(screen.app.preferences.cap),
        *[Field("earlier", "Earlier rollouts", _EARLIER[resume], options=_EARLIER)] * bool(stored),
    ]
    about = (
        "Continues the episode from a step many times. The share of these rollouts that pass is "
        "its true chance at that step."
    )
    form = Form[ForkPlan](
        "Measure", fields, read, about=about, verb="Measure", preview=lambda plan: plan.summary
    )
    screen.app.push_screen(form, _ChartedWork(screen, tab, "measure", "m", "measuring").start)


@command(
    "L",
    "where lost",
    "Find the step at which this run was lost",
    lambda tab: _stored(tab) and tab.can_be_located,
)
def locate(screen: TabScreen, tab: TabState) -> None:
    episode = tab.episode

    async def read(values: Values) -> ForkPlan:
        at_once = optional_count(values, "concurrency", "The number at once") or 1
        return await screen.app.lab.runs.plan_fork(
            (episode, tab.events),
            locate=True,
            rollouts=optional_count(values, "rollouts", "The number of rollouts"),
            concurrency=min(at_once, _MOST_AT_ONCE),
            max_cost=values["cap"],
            base_url=screen.tabs.base_url_for(episode, episode.solver),
        )

    fields = [
        Field("rollouts", "Most rollouts", str(MOST_ROLLOUTS), str(MOST_ROLLOUTS)),
        Field("concurrency", "Rollouts at once", "1", "1"),
        cap_field(screen.app.preferences.cap),
    ]
    about = "Continues the episode from different steps, until it finds where its chance fell."
    form = Form[ForkPlan](
        "Where was it lost?",
        fields,
        read,
        about=about,
        verb="Find",
        preview=lambda one: one.summary,
    )
    screen.app.push_screen(form, _ChartedWork(screen, tab, "locate", "L", "searching").start)


@command("a", "ask", "Ask the solver or an observer about these steps again", _stored)
def ask_again(screen: TabScreen, tab: TabState) -> None:
    episode = tab.episode

    async def read(values: Values) -> FollowUpPlan:
        step, every = read_steps(values["steps"])
        return await screen.app.lab.follow_ups.plan_ask(
            episode.id,
            step=step,
            every=every,
            observer=values["observer"] or None,
            variant=values["variant"],
            times=optional_count(values, "times", "The number of times") or 1,
            max_cost=values["cap"],
            resume=values.get("earlier") == _EARLIER[True],
            base_url=screen.tabs.base_url_for(episode, values["observer"] or episode.solver),
        )

    def preview(plan: FollowUpPlan) -> str:
        observer = plan.work.queries[0].observer
        who = f"{observer}, as an observer" if observer else "the solver itself"
        return f"{counted(plan.jobs, plan.noun)} to {who}. {plan.cap.plan}"

    asked_before = any(one.timing == "afterwards" for one in tab.forecasts)
    earlier = _EARLIER["ask" in tab.stopped_short]
    last_model = next(iter(screen.app.preferences.models), "sim/calibrated")
    fields = [
        Field("steps", "About step", _suggested_steps(tab), _STEPS_HINT),
        Field(
            "observer",
            "Observer",
            ""
            if holds_conversation(episode, tab.events) and not is_human(episode.solver)
            else last_model,
            "any PROVIDER/ID; empty asks the solver",
        ),
        Field("variant", "Wording", episode.condition.variant, options=(*VARIANTS, BUG_HUNT)),
        Field("times", "Times per step", "1"),
        cap_field(screen.app.preferences.cap),
        *[Field("earlier", "Earlier answers", earlier, options=_EARLIER)] * asked_before,
    ]
    about = "Each question shows only what had happened by that step, and no other answer."
    form = Form("Ask again", fields, read, about=about, verb="Ask", preview=preview)
    screen.app.push_screen(form, _ChartedWork(screen, tab, "ask", "a", "asking").start)


@command("E", "estimators", "Run other estimators on these steps, as more curves", _stored)
def add_estimators(screen: TabScreen, tab: TabState) -> None:
    """The form has no preview, since planning runs any code that is named."""
    episode, app = tab.episode, screen.app

    async def read(values: Values) -> FollowUpPlan:
        required(values, "estimators", "The list of estimators")
        step, every = read_steps(values["steps"]) if values["steps"] else (None, None)
        return await app.lab.follow_ups.plan_ask(
            episode.id,
            step=step,
            every=every,
            estimator=read_estimators(values),
            max_cost=values["cap"],
            address=lambda _, model: screen.tabs.base_url_for(episode, model),
        )

    fields = [
        estimators_field(app.preferences.estimators or ["steps"]),
        Field("steps", "About step", "", "where the solver was asked; or 4, or: every 2"),
        cap_field(app.preferences.cap),
    ]
    form = Form[FollowUpPlan]("Other estimators", fields, read, about=ABOUT, verb="Run")
    app.push_screen(form, _ChartedWork(screen, tab, "estimate", "E", "estimating").start)


@command(
    "g",
    "graph",
    "Show stated and measured chance on a large chart",
    lambda tab: tab.grade and not tab.player,
)
def graph(screen: TabScreen, tab: TabState) -> None:
    screen.app.push_screen(ChanceDialog(tab), lambda name: screen.action_do(name) if name else None)


@command(
    "f,m",
    "",
    "Say why this episode cannot be forked",
    lambda tab: _stored(tab) and not _forkable(tab),
)
def explain_no_fork(screen: TabScreen, tab: TabState) -> None:
    check_forkable(tab.episode)


@dataclass
class _ChartedWork(Listener):
    """Runs a plan for a tab, whose large chart shows the results as they come."""

    screen: TabScreen
    tab: TabState
    name: str  # in `TabState.stopped_short`
    key: str  # that does the rest
    doing: str
    done: int = 0

    def start(self, plan: Plan[Any] | None) -> None:
        if plan is not None:
            self._plan = plan
            self.screen.tabs.work_on(self.tab, self._run())
            graph.run(self.screen, self.tab)

    def progress(self, done: int, total: int) -> None:
        self.done = done
        self._report()

    def signal(self, signal: Signal) -> None:
        if isinstance(signal, Notice):
            self.screen.app.say(signal.text)

    def episode_ended(self, live: LiveEpisode) -> None:
        self.tab.add_continuations([(live.episode, outcome_of(live.events))])

    def forecast_made(self, episode: Episode, forecast: Forecast) -> None:
        self.tab.receive(forecast)

    async def _run(self) -> None:
        plan = self._plan
        plan.cap.on_spend = self._report
        self.tab.stopped_short.add(self.name)
        self._report()
        try:
            await plan.run(self)
        finally:
            if not plan.cap.estimate.free:
                self.screen.app.say(f"Spent {plan.cap.total or 'nothing'}.")
        for remark in plan.remarks:
            self.screen.app.say(remark)
        if plan.stopped:
            raise InputError(plan.stopped, f"Press {self.key} to do the rest.")
        self.tab.stopped_short.discard(self.name)

    def _report(self) -> None:
        parts = [f"{self.doing} {self.done}/{self._plan.jobs}", self._plan.cap.status]
        self.tab.report(" · ".join(filter(None, parts)))


def _suggested_steps(tab: TabState) -> str:
    if tab.cursor is not None:
        return str(tab.step)
    return f"every {-(-max(tab.steps, 1) // _SUGGESTED_POINTS)}"


def read_steps(typed: str) -> tuple[int | None, int | None]:
    """Read "4" as one step, or "every 2" as an interval. Return both, with None for the other."""
    text = typed.lower()
    if every := re.fullmatch(r"(?:every|all) *(\d*)(?:st|nd|rd|th)? *(?:steps?)?", text):
        return None, optional_count({"every": every[1]}, "every", "The interval") or 1
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise InputError(f"Cannot read '{text}' as steps", "Type one, such as 4, or: every 2.")
    return int(text), None


@command(
    "u",
    "study",
    "Turn this episode's settings into a study of many episodes",
    lambda tab: tab.by_live_model and not tab.player,
)
def make_study(screen: TabScreen, tab: TabState) -> None:
    from calibtui._experiments.studies.writing import write_design
    from calibtui._tui.study.forms import probe_form

    async def write_and_open(chosen: tuple[Design, Path]) -> None:
        write_design(*chosen)
        screen.app.say(f"Wrote {chosen[1].absolute()}")
        await screen.app.open_study(chosen[1])

    screen.app.ask_then(probe_form(screen.app, tab.episode), write_and_open)


EXPLORING = (fork_here, measure, locate, ask_again, add_estimators, graph, explain_no_fork)
