"""Stated against measured chance, with every other opinion of the same steps."""

from collections.abc import Sequence
from itertools import cycle
from statistics import fmean

from rich.table import Table
from rich.text import Text

from calibtui._core.episode import is_simulated
from calibtui._core.events import Event, Forecast
from calibtui._core.text import counted, one_line, percent, stated_percent
from calibtui._core.timeline import is_graded, own_forecasts, steps_taken, verdict
from calibtui._render.curve import Series, forecast_points
from calibtui._render.palette import OUTCOME_MARKS, Palette
from calibtui._render.reliability import rate_interval
from calibtui._runs.measured_chance import Measured
from calibtui._runs.turning_point import Loss

Opinions = dict[str, dict[int, list[float | None]]]  # by who was asked and how, then by step

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def later_opinions(forecasts: Sequence[Event]) -> Opinions:
    opinions: Opinions = {}
    for one in forecasts:
        if isinstance(one, Forecast) and not own_forecasts([one]) and one.timing != "practice":
            who = f"{one.forecaster} observing" if one.observer else "solver again"
            wording = "" if one.variant == "neutral" else f", {one.variant}"
            label = " [simulated]" if one.observer and is_simulated(one.forecaster) else ""
            name = one_line(f"{who}{wording}{', revised' * (one.timing == 'revised')}{label}")
            opinions.setdefault(name, {}).setdefault(one.step, []).append(one.probability)
    return opinions


def chance_series(
    events: Sequence[Event], measured: Sequence[Measured], palette: Palette
) -> list[Series]:
    """From the back of the chart to the front."""
    series = []
    if (grade := verdict(events)) and is_graded(grade):
        ending = [(steps_taken(events), float(grade.outcome == "pass"))]
        colour = palette.of_outcome(grade.outcome)
        series.append(Series(grade.outcome, OUTCOME_MARKS[grade.outcome], colour, ending))
    colours = cycle([palette.primary, palette.warning, palette.good, palette.muted])
    for letter, (name, by_step) in zip(_LETTERS, later_opinions(events).items(), strict=False):
        said = {
            step: _numbers(by_step[step]) for step in sorted(by_step) if _numbers(by_step[step])
        }
        points = [(step, fmean(values)) for step, values in said.items()]
        ranges = [(min(values), max(values)) for values in said.values()]
        spread = " (mean, range)" if any(low < high for low, high in ranges) else ""
        series.append(Series(name + spread, letter, next(colours), points, ranges, "╎"))
    graded = [(one.step, one.chance, one.interval) for one in measured]
    chances = [(step, chance) for step, chance, _ in graded if chance is not None]
    intervals = [interval for _, _, interval in graded if interval]
    stated = forecast_points(own_forecasts(events))
    return [
        *series,
        Series("measured", "●", palette.measured, chances, intervals),
        Series("stated", "◆", palette.confidence, stated),
    ]


def loss_flags(loss: Loss | None, palette: Palette) -> list[tuple[int, str, str]]:
    if loss is None or loss.shape != "drop":
        return []
    flags = [(loss.by_step, "lost", palette.bad)]
    if loss.noticed is None or loss.doubted_already:
        return flags
    if loss.noticed == loss.by_step:
        return [(loss.by_step, "lost, noticed", palette.bad)]
    return [*flags, (loss.noticed, "noticed", palette.warning)]


def left_out_sentence(measured: Sequence[Measured]) -> str:
    left_out = sum(one.left_out for one in measured)
    return f"{counted(left_out, 'continuation')} left out as errors or cut short." * bool(left_out)


def axis_end(events: Sequence[Event], kind: str) -> int:
    """An axis of one step reads PRE and POST, which a repo task stopped there has not reached."""
    return max(steps_taken(events), 2 * (kind == "repo" and not is_graded(verdict(events))))


def loss_sentence(events: Sequence[Event], measured: Sequence[Measured], loss: Loss | None) -> str:
    grade, caveat = verdict(events), f" {left_out_sentence(measured)}".rstrip()
    if loss:
        return f"{_fall(loss)}{caveat}"
    if not measured or grade is None or grade.outcome != "fail":
        return caveat.strip()
    if len(measured) == 1:
        return f"Measure more steps to find where the run was lost.{caveat}"
    return f"No clear fall in the chance yet. More rollouts may show one.{caveat}"


def chance_table(events: Sequence[Event], measured: Sequence[Measured], palette: Palette) -> Table:
    opinions = dict(zip(_LETTERS, later_opinions(events).values(), strict=False))
    stated = {one.step: one for one in own_forecasts(events)}
    by_step = {one.step: one for one in measured}
    table = Table(box=None, pad_edge=False, header_style=palette.muted)
    chance_headings = ["measured", "passed", "95% CI"] if measured else []
    for heading in ("step", "stated", *chance_headings, *opinions):
        table.add_column(heading, justify="right", no_wrap=True)
    for step in sorted({*stated, *by_step, *(at for said in opinions.values() for at in said)}):
        said = _opinion([stated[step].probability]) if step in stated else ""
        cells = [Text(str(step)), Text(said, palette.confidence)]
        if step in stated and stated[step].constrained:
            cells[1].append(" forced", palette.warning)
        if one := by_step.get(step):
            cells += [
                Text(percent(one.chance), palette.measured),
                Text(f"{one.passes} of {one.rollouts}", palette.muted),
                Text(rate_interval(one.interval) if one.interval else "", palette.muted),
            ]
        else:
            cells += [Text()] * len(chance_headings)
        table.add_row(*cells, *(_opinion(said.get(step, [])) for said in opinions.values()))
    return table


def _numbers(answers: Sequence[float | None]) -> list[float]:
    return [answer for answer in answers if answer is not None]


def _opinion(answers: Sequence[float | None]) -> str:
    """One answer as it was given; several as their mean, range and number."""
    values = _numbers(answers)
    if not values:
        return "missing" if answers else ""
    if len(answers) == 1:
        return stated_percent(values[0])
    spread = rate_interval((min(values), max(values)))
    count = len(values) if len(values) == len(answers) else f"{len(values)}/{len(answers)}"
    return f"{percent(fmean(values))} ({spread}, n={count})"


def _fall(loss: Loss) -> str:
    before, after = _chance(loss.before, loss.pooled_before), _chance(loss.after, loss.pooled_after)
    fell = f"from {before} to {after}"
    if loss.shape == "gradual":
        return f"The fall was gradual, {fell}: no one step lost the run."
    if loss.shape == "unclear":
        return f"The chance fell {fell}, but no one step is shown to have lost the run."
    exact = loss.by_step == loss.after_step + 1
    place = f"at step {loss.by_step}" if exact else f"in steps {loss.after_step + 1}–{loss.by_step}"
    return f"Lost {place}: the chance fell {fell}. {_when(loss)}"


def _chance(chance: float, steps: Sequence[int]) -> str:
    """A pooled chance is in no row of the table, so it says where it is from."""
    if len(steps) > 1:
        return f"{percent(chance)} (steps {steps[0]}–{steps[-1]} pooled)"
    return percent(chance) if steps else f"{percent(chance)} (the failure itself)"


def _when(loss: Loss) -> str:
    if loss.doubted_already:
        return "The solver had little hope even before."
    if not loss.asked_since:
        return "The solver gave no forecast after that."
    if loss.noticed is None:
        return "The solver never said that it had noticed."
    delay = loss.noticed - loss.by_step
    later = f"{counted(delay, 'step')} later" if delay > 0 else "without delay"
    return f"The solver had noticed by step {loss.noticed}, {later}."
