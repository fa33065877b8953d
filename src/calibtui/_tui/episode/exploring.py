"""Keys that put a stored episode to the test: fork it, measure it, ask about it again."""

from __future__ import annotations

import re
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from calibtui._core.condition import VARIANTS, Variant
from calibtui._core.episode import is_human
from calibtui._core.errors import InputError
from calibtui._core.events import Forecast
from calibtui._core.text import counted
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Notice
from calibtui._providers.metering import SpendingStopped, metered
from calibtui._runs.caps import Cap, cap_for, parse_limit
from calibtui._runs.cost_estimates import estimate_continuations
from calibtui._runs.forks import Change, check_fork, check_forkable, fork, last_changed_at
from calibtui._runs.measured_chance import (
    AT_ONCE,
    ROLLOUTS,
    UNFINISHED,
    Measurement,
    every_nth_step,
)
from calibtui._runs.retrospective import (
    BUG_HUNT,
    RetrospectiveQuery,
    ask_afterwards,
    check_query,
    estimate_query,
    every_nth_and_last,
    steps_to_ask,
)
from calibtui._tui.episode.chance import ChanceDialog
from calibtui._tui.episode.keys import TabScreen, command
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.widgets.dialogs import (
    Field,
    Form,
    Values,
    cap_field,
    optional_count,
    required,
)

if TYPE_CHECKING:
    from pathlib import Path

    from calibtui._experiments.studies.design import Design

T = TypeVar("T")

_STEPS_HINT = "one step, or: every 2"
_SUGGESTED_POINTS = 10
_EARLIER = ("add to them", "count them, and do only the rest")


def _stored(tab: TabState) -> bool:
    return tab.grade is not None and not (tab.busy or tab.problem)


def _branchable(tab: TabState) -> bool:
    return _stored(tab) and bool(tab.episode.task_hash)


@command("f", "fork", "Fork from this step, changing the model, wording or a message", _branchable)
def fork_here(screen: TabScreen, tab: TabState) -> None:
    tabs, episode = screen.tabs, tab.episode

    def read(values: Values) -> tuple[int, Change, Cap]:
        step = optional_count(values, "step", "The step", least=0) or 0
        model = required(values, "model", "The model")
        variant = msgspec.convert(values["variant"], Variant)
        change = Change(model, variant, values["message"], tabs.base_url_for(episode, model))
        check_fork(episode, tab.events, step, change)
        estimate = estimate_continuations(episode, tab.events, change)[step]
        return step, change, cap_for(estimate, parse_limit(values["cap"]))

    async def start(step: int, change: Change, cap: Cap) -> None:
        task = await tabs.runner.task_of(episode)
        await tabs.adopt(await fork(tabs.runner, episode, tab.events, task, step, change), cap=cap)

    def go(chosen: tuple[int, Change, Cap] | None) -> None:
        if chosen:
            tabs.launch(partial(start, *chosen))

    half_way = max(tab.steps // 2, last_changed_at(tab.events))
    step = half_way if tab.cursor is None else tab.step
    fields = [
        Field("step", "After step", str(step), "0 is the start"),
        Field("model", "Model", episode.solver),
        Field("variant", "Wording", episode.condition.variant, options=VARIANTS),
        Field("message", "Message", hint="none"),
        cap_field(screen.app.preferences.cap),
    ]
    about = "Goes on in a new tab, with the conversation and the files as they were at that step."
    form = Form("Fork", fields, read, about=about, verb="Fork", preview=lambda one: one[2].plan)
    screen.app.push_screen(form, go)


@command(
    "m", "measure", "Measure the true chance, by running on from a step many times", _branchable
)
def measure(screen: TabScreen, tab: TabState) -> None:
    tabs, episode, events = screen.tabs, tab.episode, list(tab.events)
    change = Change(base_url=tabs.base_url_for(episode, episode.solver))
    stored = tab.continuations

    def read(values: Values) -> tuple[Measurement, Cap]:
        planned = Measurement(
            episode,
            events,
            _steps(values, partial(every_nth_step, events, episode.task_kind)),
            optional_count(values, "rollouts", "The number of rollouts") or ROLLOUTS,
            min(optional_count(values, "concurrency", "The number at once") or AT_ONCE, 64),
            change,
            stored if values.get("earlier") == _EARLIER[True] else (),
        )
        return planned, cap_for(planned.estimate, parse_limit(values["cap"]))

    def preview(planned: tuple[Measurement, Cap]) -> str:
        return f"{counted(len(planned[0].to_run), 'continuation')}. {planned[1].plan}"

    async def run(chosen: tuple[Measurement, Cap]) -> None:
        planned, cap = chosen

        def report(live: LiveEpisode | None = None) -> None:
            if live:
                tab.add_continuations([(live.episode, planned.outcomes[-1][1])])
            _report(tab, f"measuring {len(planned.outcomes)}/{len(planned.to_run)}", cap)

        tab.stopped_short.add("measure")
        with _showing_cost(screen, cap, report):
            task = await tabs.runner.task_of(episode)
            await planned.run(tabs.runner, task, cap, report, partial(_say_why_waiting, screen))
        if planned.trouble:
            raise InputError(
                f"Not every continuation was graded. {planned.trouble}", _to_go_on("m")
            )
        tab.stopped_short.discard("measure")

    resume = "measure" in tab.stopped_short or any(end in UNFINISHED for _, end in stored)
    fields = [
        Field("steps", "From step", _suggested_steps(tab), _STEPS_HINT),
        Field("rollouts", "Rollouts a step", str(ROLLOUTS), str(ROLLOUTS)),
        Field("concurrency", "At once", str(AT_ONCE), str(AT_ONCE)),
        cap_field(screen.app.preferences.cap),
        *[Field("earlier", "Earlier rollouts", _EARLIER[resume], options=_EARLIER)] * bool(stored),
    ]
    about = "Runs the episode on from a step many times. How often it passes is the true chance."
    form = Form("Measure", fields, read, about=about, verb="Measure", preview=preview)
    screen.app.push_screen(form, partial(_chart, screen, tab, run))


@command("a", "ask", "Ask the solver or an observer about these steps again", _stored)
def ask_again(screen: TabScreen, tab: TabState) -> None:
    tabs, episode, events = screen.tabs, tab.episode, list(tab.events)

    def read(values: Values) -> tuple[RetrospectiveQuery, Cap]:
        observer = values["observer"] or None
        inquiry = RetrospectiveQuery(
            _steps(values, partial(every_nth_and_last, tab.steps)),
            observer,
            values["variant"],
            optional_count(values, "times", "The number of times") or 1,
            tabs.base_url_for(episode, observer or episode.solver),
            resume=values.get("earlier") == _EARLIER[True],
        )
        check_query(episode, events, inquiry)
        estimate = estimate_query(episode, events, inquiry)
        return inquiry, cap_for(estimate, parse_limit(values["cap"]))

    def preview(planned: tuple[RetrospectiveQuery, Cap]) -> str:
        inquiry, cap = planned
        who = f"{inquiry.observer}, as an observer" if inquiry.observer else "the solver itself"
        count = len(steps_to_ask(episode, events, inquiry))
        return f"{counted(count, 'question')} to {who}. {cap.plan}"

    async def run(planned: tuple[RetrospectiveQuery, Cap]) -> None:
        (inquiry, cap), before = planned, len(tab.forecasts)
        count, waiting = (
            len(steps_to_ask(episode, events, inquiry)),
            partial(_say_why_waiting, screen),
        )

        def report(forecast: Forecast | None = None) -> None:
            if forecast:
                tab.receive(forecast)
            _report(tab, f"asking {len(tab.forecasts) - before}/{count}", cap)

        tab.stopped_short.add("ask")
        try:
            with _showing_cost(screen, cap, report), metered(cap):
                await ask_afterwards(tabs.runner, episode, events, inquiry, report, waiting)
        except SpendingStopped as stop:
            asked = len(tab.forecasts) - before
            raise InputError(f"Stopped after {asked} of {count}. {stop}", _to_go_on("a")) from None
        tab.stopped_short.discard("ask")

    asked_before = any(one.timing == "afterwards" for one in tab.forecasts)
    earlier = _EARLIER["ask" in tab.stopped_short]
    last_model = next(iter(screen.app.preferences.models), "sim/calibrated")
    fields = [
        Field("steps", "About step", _suggested_steps(tab), _STEPS_HINT),
        Field(
            "observer",
            "Observer",
            "" if episode.task_hash and not is_human(episode.solver) else last_model,
            "any PROVIDER/ID; empty asks the solver",
        ),
        Field("variant", "Wording", episode.condition.variant, options=(*VARIANTS, BUG_HUNT)),
        Field("times", "Times a step", "1"),
        cap_field(screen.app.preferences.cap),
        *[Field("earlier", "Earlier answers", earlier, options=_EARLIER)] * asked_before,
    ]
    about = "Each question shows only what had happened by that step, and no other answer."
    form = Form("Ask again", fields, read, about=about, verb="Ask", preview=preview)
    screen.app.push_screen(form, partial(_chart, screen, tab, run))


@command(
    "g",
    "graph",
    "Show stated and measured chance on a large chart",
    lambda w: w.grade and not w.player,
)
def graph(screen: TabScreen, tab: TabState) -> None:
    screen.app.push_screen(ChanceDialog(tab), lambda name: screen.action_do(name) if name else None)


@command(
    "f,m", "", "Say why this episode cannot be forked", lambda w: _stored(w) and not _branchable(w)
)
def explain_no_fork(screen: TabScreen, tab: TabState) -> None:
    check_forkable(tab.episode)


def _chart(
    screen: TabScreen,
    tab: TabState,
    run: Callable[[T], Coroutine[Any, Any, None]],
    planned: T | None,
) -> None:
    if planned is not None:
        screen.tabs.work_on(tab, run(planned))
        graph.run(screen, tab)


@contextmanager
def _showing_cost(screen: TabScreen, cap: Cap, report: Callable[[], None]) -> Iterator[None]:
    cap.on_spend = report
    report()
    try:
        yield
    finally:
        if not cap.estimate.free:
            screen.app.say(f"Spent {cap.total or 'nothing'}.")


def _report(tab: TabState, progress: str, cap: Cap) -> None:
    tab.report(" · ".join(filter(None, [progress, cap.status])))


def _say_why_waiting(screen: TabScreen, signal: object) -> None:
    if isinstance(signal, Notice):
        screen.app.say(signal.text)


def _to_go_on(key: str) -> str:
    return f"Press {key} to do the rest."


def _suggested_steps(tab: TabState) -> str:
    if tab.cursor is not None:
        return str(tab.step)
    return f"every {-(-max(tab.steps, 1) // _SUGGESTED_POINTS)}"


def _steps(values: Values, every_nth: Callable[[int], list[int]]) -> list[int]:
    text = values["steps"].lower()
    if every := re.fullmatch(r"(?:every|all) *(\d*)(?:st|nd|rd|th)? *(?:steps?)?", text):
        number = {"every": every[1]}
        return every_nth(optional_count(number, "every", "The interval") or 1)
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise InputError(f"Cannot read '{text}' as steps", "Type one, such as 4, or: every 2.")
    return [int(text)]


@command(
    "u",
    "study",
    "Turn this probe into a study, to see whether it is always so",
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


EXPLORING = (fork_here, measure, ask_again, graph, explain_no_fork)
