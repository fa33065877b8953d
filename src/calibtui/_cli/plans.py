"""Shows any plan as it runs: its estimate, progress and cost, and how to resume."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from rich.text import Text

from calibtui._cli import common
from calibtui._core.background import OnProgress
from calibtui._core.episode import Episode, short_id
from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Event, Forecast, steers
from calibtui._core.review import waiting_for_review
from calibtui._core.text import counted, one_line
from calibtui._core.timeline import own_forecasts, verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Signal
from calibtui._lab.follow_ups import FollowUpPlan
from calibtui._lab.plan import Listener, Plan, SignalNotes
from calibtui._lab.runs import ForkPlan, LocatePlan, RunPlan, episode_record, outcome_of
from calibtui._render.palette import EITHER
from calibtui._render.summary_line import forecast_chain, grade_text, said
from calibtui._runs.caps import Cap
from calibtui._runs.follow_ups import FollowUps
from calibtui._runs.measured_chance import tally

R = TypeVar("R")

_SECONDS_BETWEEN_TOTALS = 30.0


class Printer(Listener):
    """Prints a plan's progress on stderr. Each command extends it to print its results."""

    how_to_resume = "The same command with --resume goes on from where each stopped."

    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        self.done = 0
        self._notes = SignalNotes(lambda words: common.note(f"  {words}"))

    def begin(self, plan: Plan[Any]) -> None:
        common.note(plan.summary)

    def progress(self, done: int, total: int) -> None:
        self.done = done

    def signal(self, signal: Signal) -> None:
        self._notes(signal)

    def conclude(self) -> None:
        """Print what is known only once the plan has run, to its end or to a stop."""


async def show_plan(plan: Plan[R], printer: Printer) -> int:
    """Run a plan, and return the command's exit status."""
    cap = plan.cap

    def say_how_to_resume() -> None:
        common.note(printer.how_to_resume + how_to_raise(cap))

    printer.begin(plan)
    try:
        with showing_total(cap):
            await plan.run(printer)
    except CalibError as error:
        if plan.resumable or (printer.done and not isinstance(error, InputError)):
            say_how_to_resume()
        raise
    printer.conclude()
    for remark in filter(None, [*plan.remarks, plan.stopped]):
        common.note(remark)
    if plan.resumable:
        say_how_to_resume()
    # A script that asked for no cap must not take part of the work for all of it.
    return common.EXIT_ERROR if plan.errors or (cap.stopped and cap.default) else 0


def how_to_raise(cap: Cap) -> str:
    """Return a sentence to append, with its leading space, if the cap stopped the work."""
    amount = "USD" if cap.unit == "dollars" else "'N tokens'"
    return f" --max-cost {amount} raises the cap, and --max-cost none removes it." * bool(
        cap.stopped
    )


@contextmanager
def showing_total(cap: Cap) -> Iterator[None]:
    """Print the running total as it grows, and the final cost however the work ends."""
    shown, when = 0.0, time.monotonic()
    likely = cap.guess_from(cap.estimate)

    def show() -> None:
        nonlocal shown, when
        grown = cap.spent + cap.estimated - shown
        overdue = grown and time.monotonic() - when >= _SECONDS_BETWEEN_TOTALS
        if overdue or grown > max(likely / 10, shown / 4):
            shown, when = shown + grown, time.monotonic()
            common.note(f"  so far: {cap.total}")

    if paid := cap.applies or not cap.estimate.free:
        cap.on_spend = show
    try:
        yield
    finally:
        if paid and (cap.spend.tokens or cap.spend.estimated_tokens):
            common.note(f"Spent {cap.total}.")


def estimate_record(cap: Cap) -> dict[str, object]:
    """Return the estimate and the cap, for the JSON of a dry run."""
    estimate = cap.estimate
    return {
        "tokens": round(estimate.tokens),
        "cost": None if estimate.unpriced else estimate.cost,
        "high_cost": None if estimate.unpriced else estimate.high_cost,
        "unpriced": estimate.unpriced,
        "cap": cap.limit if cap.limit < math.inf else None,
        "unit": cap.unit,
    }


def print_episode(episode: Episode, events: Sequence[Event], *, as_json: bool) -> None:
    grade = verdict(events)
    if as_json:
        common.print_json(episode_record(episode, events))
    else:
        labels = episode.labels(steered=any(map(steers, events)))
        parts = [
            Text(short_id(episode.id), EITHER.muted),
            Text(one_line(episode.task_name)),
            grade_text(grade, EITHER),
            Text("restated" if grade and grade.restated else "", EITHER.warning),
            forecast_chain(events, EITHER),
            Text(f"[{', '.join(labels)}]" if labels else "", EITHER.warning),
        ]
        out = common.console()
        # On a closed pipe Rich exits on the spot, before other episodes can record their end.
        with out.capture() as line:
            out.print(Text("  ").join(part for part in parts if part))
        print(line.get(), end="", flush=True)
    if grade and grade.detail and grade.outcome in ("error", "interrupted"):
        common.note(f"calibtui: {grade.detail}")


class RunPrinter(Printer):
    def __init__(self, plan: RunPlan, *, as_json: bool) -> None:
        super().__init__(as_json=as_json)
        self._plan = plan
        self._started = self._numbers = self._reasked = self._restated = 0
        self._lost = ""  # the latest episode that failed after several steps

    def begin(self, plan: Plan[Any]) -> None:
        if not plan.cap.estimate.free:
            super().begin(plan)

    def episode_started(self, live: LiveEpisode) -> None:
        self._started += 1
        place = f"[{self._started + len(self._plan.left_out)}/{len(self._plan.batch.builds)}]"
        sandbox = f", sandbox: {live.sandbox.name}" if live.sandbox else ""
        common.note(f"{place} {one_line(live.episode.task_name)}{sandbox}")

    def episode_ended(self, live: LiveEpisode) -> None:
        forecasts, grade = own_forecasts(live.events), verdict(live.events)
        self._numbers += sum(one.probability is not None for one in forecasts)
        self._reasked += sum(one.reasked for one in forecasts)
        self._restated += bool(grade and grade.restated)
        if grade and grade.outcome == "fail" and live.step > 1:
            self._lost = short_id(live.episode.id)
        print_episode(live.episode, live.events, as_json=self.as_json)

    def conclude(self) -> None:
        outcomes, left_out = self._plan.outcomes, len(self._plan.left_out)
        counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
        rest = f" {counted(left_out, 'task')} left out." if left_out else ""
        common.note(f"{counted(outcomes.total(), 'episode')}: {counts}.{rest}")
        if self._reasked:
            numbers = counted(self._numbers, "number")
            common.note(f"{self._reasked:,} of {numbers} took a second ask.")
        if self._restated:
            common.note(f"{counted(self._restated, 'answer')} could be read only when restated.")
        if outcomes["ungraded"]:
            common.note(f"Left out: {waiting_for_review(outcomes['ungraded'])}.")
        if self._lost:
            common.note(f"`calibtui fork {self._lost} --locate` finds where that run was lost.")
        say_followed_up(self._plan.estimators)


class ForkPrinter(Printer):
    def __init__(self, plan: ForkPlan, *, as_json: bool, many: bool) -> None:
        super().__init__(as_json=as_json)
        self._plan, self._many = plan, many

    def episode_ended(self, live: LiveEpisode) -> None:
        out_of = " of at most " if isinstance(self._plan, LocatePlan) else "/"
        place, child = f"[{self.done + 1}{out_of}{self._plan.jobs}]", live.episode
        ending = f"from step {child.fork_step}: {outcome_of(live.events)}"
        common.note(f"{place} {short_id(child.id)} {ending}")

    def conclude(self) -> None:
        if self.as_json:
            plan, records = self._plan, self._plan.records()
            if isinstance(plan, LocatePlan):
                common.print_json(plan.finding() | {"steps": records})
            else:
                common.print_json(records if self._many else records[0])
            return
        from calibtui._cli.steps import print_chances

        found = self._plan.measurement
        changes = found.change.differences(found.episode)
        print_chances(found.episode, found.events, tally(found.all_outcomes), changes)


class FollowUpPrinter(Printer):
    """Prints each answer about one episode, or the progress through a selection."""

    how_to_resume = "The same command with --resume does only the rest."
    _FIELDS = ("forecaster", "phase", "step", "probability", "variant", "observer", "constrained")

    def __init__(self, plan: FollowUpPlan, bar: OnProgress, *, as_json: bool, one: bool) -> None:
        super().__init__(as_json=as_json)
        self._plan, self._bar, self._one = plan, bar, one

    def progress(self, done: int, total: int) -> None:
        super().progress(done, total)
        self._bar(f"{done:,} of {counted(total, self._plan.noun)}", done, total)

    def forecast_made(self, episode: Episode, forecast: Forecast) -> None:
        if self._one:
            name = f"{forecast.estimator}, " * bool(self._plan.work.queries[0].estimator)
            common.note(f"{name}step {forecast.step}: {said(forecast)}")
        if self.as_json:
            fields = (*self._FIELDS, "estimator", "missing")
            common.print_json(
                {"episode": episode.id} | {one: getattr(forecast, one) for one in fields}
            )

    def conclude(self) -> None:
        if not self._one:
            say_followed_up(self._plan.work)


def say_followed_up(work: FollowUps) -> None:
    """Say what was added, and where to see it."""
    if work.made:
        counts = ", ".join(f"{count:,} by {name}" for name, count in work.made.items())
        common.note(f"New forecasts: {counts}.")
    if any(query.timing == "alongside" for query in work.queries):
        common.note("`calibtui analyse ranking --panel estimators` compares the estimators.")
    if work.rollouts:
        common.note("`calibtui analyse chance` compares the stated chance with the measured one.")
