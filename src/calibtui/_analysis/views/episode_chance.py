"""One episode's chance of success at each step: stated, measured, and as others see it."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Literal

from calibtui._analysis.figure import Axis, Mark, Plot, Series, Tone, probability_axis
from calibtui._analysis.panel import Answer, Row, Styled, Table
from calibtui._analysis.wording import rate_span
from calibtui._core.condition import estimator_in
from calibtui._core.episode import Episode, is_simulated, short_id
from calibtui._core.events import Event, Forecast, steers
from calibtui._core.text import counted, one_line, percent, stated_percent
from calibtui._core.timeline import is_graded, own_forecasts, steps_taken, verdict
from calibtui._forecasts.track_record import TrackRecord
from calibtui._runs.measured_chance import Measured
from calibtui._runs.turning_point import Loss, find_loss

Opinions = dict[str, dict[int, list[float | None]]]  # by who was asked and how, then by step

SIDES: Mapping[str, Tone] = {"A": "stated", "B": "measured"}  # of two episodes compared
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def later_opinions(forecasts: Sequence[Event]) -> Opinions:
    opinions: Opinions = {}
    for one in forecasts:
        if isinstance(one, Forecast) and not one.is_own and one.timing != "practice":
            who = f"{one.forecaster} observing" if one.from_outside else "solver again"
            wording = "" if one.variant == "neutral" else f", {one.variant}"
            label = " [simulated]" if one.from_outside and is_simulated(one.forecaster) else ""
            if estimator_in(one.variant):
                who, wording = (
                    (who, f", {one.estimator}") if one.from_outside else (one.estimator, "")
                )
            name = one_line(f"{who}{wording}{', revised' * (one.timing == 'revised')}{label}")
            opinions.setdefault(name, {}).setdefault(one.step, []).append(one.probability)
    return opinions


def chance_figure(
    events: Sequence[Event],
    measured: Sequence[Measured],
    last_step: int,
    marks: Sequence[Mark] = (),
) -> Plot:
    """Chart the stated chance, then the measured one, other opinions, and the outcome."""
    graded = [one for one in measured if one.chance is not None]
    series = [
        _stated("stated", events, "stated"),
        Series(
            "measured",
            [one.step for one in graded],
            [one.chance or 0.0 for one in graded],
            "line and points",
            [one.interval for one in graded],
            tone="measured",
        ),
    ]
    for letter, (name, by_step) in zip(_LETTERS, later_opinions(events).items(), strict=False):
        said = {step: found for step in sorted(by_step) if (found := _numbers(by_step[step]))}
        means = [fmean(values) for values in said.values()]
        ranges = [(min(values), max(values)) for values in said.values()]
        name += " (mean, range)" * any(low < high for low, high in ranges)
        series.append(
            Series(name, list(said), means, "line and points", ranges, ranges=True, marker=letter)
        )
    if (grade := verdict(events)) and is_graded(grade):
        passed = grade.outcome == "pass"
        tone: Tone = "pass" if passed else "fail"
        series.append(Series(tone, [steps_taken(events)], [float(passed)], tone=tone))
    return _by_step(series, last_step, marks)


def episode_answer(
    episode: Episode,
    events: Sequence[Event],
    measured: Sequence[Measured],
    changes: Sequence[str] = (),
) -> Answer:
    """Gather the chart, the table and the finding. `changes` are those of forks that measured."""
    loss = None if changes else find_loss(events, measured)
    changed = one_line(f"Measured with {', '.join(changes)}; stated by the original, without.")
    labels = "".join(f" [{label}]" for label in episode.labels(steered=any(map(steers, events))))
    figure = chance_figure(events, measured, axis_end(events, episode.task_kind), loss_marks(loss))
    rollouts = counted(sum(one.rollouts for one in measured), "continuation")
    how = f"Measured by {rollouts}, with 95% intervals." if measured else "Nothing is measured yet."
    return Answer(
        figure,
        chance_table(events, measured),
        changed if changes else loss_sentence(events, measured, loss),
        [f"Episode {short_id(episode.id)}. {how}"],
        title=one_line(f"{episode.solver} on {episode.task_name}{labels}"),
    )


def comparison_figure(sides: Mapping[str, Sequence[Event]], last_step: int, cursor: int) -> Plot:
    """Chart the stated chances of the episodes, each under its letter in `SIDES`."""
    series = [_stated(letter, events, SIDES[letter], letter) for letter, events in sides.items()]
    return _by_step(series, last_step, [Mark(cursor)])


def _stated(name: str, events: Sequence[Event], tone: Tone, marker: str = "") -> Series:
    said = [one for one in own_forecasts(events) if one.probability is not None]
    steps, chances = [one.step for one in said], [one.probability or 0.0 for one in said]
    # With no MID, a line would claim to know what came between.
    joined = any(one.phase == "mid" for one in said)
    kind: Literal["points", "line and points"] = "line and points" if joined else "points"
    return Series(name, steps, chances, kind, tone=tone, marker=marker)


def _by_step(series: Sequence[Series], last_step: int, marks: Sequence[Mark]) -> Plot:
    steps = Axis("step", (0, last_step), unit=1)
    if last_step <= 1:
        steps = Axis("", (0, 1), categories=("PRE", "POST"))
    return Plot(steps, probability_axis("chance of success"), series, marks=marks)


def loss_marks(loss: Loss | None) -> list[Mark]:
    """Mark the step by which a run was lost, and the one by which its solver had noticed."""
    if loss is None or loss.shape != "drop":
        return []
    lost = Mark(loss.by_step, "lost", "fail")
    if loss.noticed is None or loss.doubted_already:
        return [lost]
    if loss.noticed == loss.by_step:
        return [lost._replace(word="lost, noticed")]
    return [lost, Mark(loss.noticed, "noticed", "notable")]


def stop_marks(record: TrackRecord | None, events: Sequence[Event]) -> list[Mark]:
    fired = record and record.would_stop(events)
    return [Mark(fired.step, "would stop", "notable")] if fired else []


def left_out_sentence(measured: Sequence[Measured]) -> str:
    left_out = sum(one.left_out for one in measured)
    return f"{counted(left_out, 'continuation')} left out as errors or cut short." * bool(left_out)


def axis_end(events: Sequence[Event], kind: str) -> int:
    """Return the last step to chart. An ungraded repo task gets two, lest step 1 read as POST."""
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


def chance_table(events: Sequence[Event], measured: Sequence[Measured]) -> Table:
    opinions = dict(zip(_LETTERS, later_opinions(events).values(), strict=False))
    stated = {one.step: one for one in own_forecasts(events)}
    by_step = {one.step: one for one in measured}
    chance_headings = ["measured", "passed", "95% CI"] if measured else []
    rows = []
    for step in sorted({*stated, *by_step, *(at for said in opinions.values() for at in said)}):
        said = _opinion([stated[step].probability]) if step in stated else ""
        forced = step in stated and stated[step].constrained
        cells = [
            str(step),
            Styled(f"{said} forced", "notable") if forced else Styled(said, "stated"),
        ]
        if one := by_step.get(step):
            cells += [
                Styled(percent(one.chance), "measured"),
                Styled(f"{one.passes} of {one.rollouts}", "reference"),
                Styled(rate_span(one.interval) if one.interval else "", "reference"),
            ]
        else:
            cells += [""] * len(chance_headings)
        rows.append(Row([*cells, *(_opinion(said.get(step, [])) for said in opinions.values())]))
    return Table(["step", "stated", *chance_headings, *opinions], rows, names=0)


def _numbers(answers: Sequence[float | None]) -> list[float]:
    return [answer for answer in answers if answer is not None]


def _opinion(answers: Sequence[float | None]) -> str:
    """Show one answer as it was given, and several as their mean, range and number."""
    values = _numbers(answers)
    if not values:
        return "missing" if answers else ""
    if len(answers) == 1:
        return stated_percent(values[0])
    spread = rate_span((min(values), max(values)))
    count = len(values) if len(values) == len(answers) else f"{len(values)}/{len(answers)}"
    return f"{percent(fmean(values))} ({spread}, n={count})"


def _fall(loss: Loss) -> str:
    before, after = _chance(loss.before, loss.pooled_before), _chance(loss.after, loss.pooled_after)
    fell = f"from {before} to {after}"
    if loss.shape == "none":
        return f"No drop: no step was found to lose the run. The chance averaged {before}."
    if loss.shape == "gradual":
        return f"The fall was gradual, {fell}: no one step lost the run."
    if loss.shape == "unclear":
        return f"The chance fell {fell}, but no one step is shown to have lost the run."
    first, last = loss.steps[0], loss.steps[-1]
    place = f"at step {last}" if first == last else f"in steps {first}–{last}"
    return f"Lost {place}: the chance fell {fell}. {_when(loss)}"


def _chance(chance: float, steps: Sequence[int]) -> str:
    """Show a chance. A pooled one is in no row of the table, so name its steps."""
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
    later = f"{counted(loss.delay, 'step')} later" if loss.delay else "without delay"
    return f"The solver had noticed by step {loss.noticed}, {later}."
