"""How forecasts change from one phase to another: slopegraphs, and movement toward the truth.

Each forecast is paired with the same forecaster's at another phase of the episode.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series, Tone
from calibtui._analysis.measures import bootstrapped_figure, non_empty, tested, units_of
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import NONE, empty_answer, gap, heading, plotted, sample_notes
from calibtui._core.condition import PHASES
from calibtui._core.text import counted, listed, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.influence import Finding, distinct, mean
from calibtui._stats.movement import Movement, movement
from calibtui._stats.sample import Bools, Floats, Ints, ratio
from calibtui._stats.verdicts import verdicts
from calibtui._store.columns import distinct as combinations

PHASE_PAIRS = (("pre", "post"), ("pre", "mid"), ("mid", "post"))


@dataclass(frozen=True, eq=False)
class ForecastPairs:
    """Pairs of forecasts at two phases. An episode gives one pair for each of its MIDs."""

    pairs: Frame  # a row for each entry, with its task and outcome
    before: Floats
    after: Floats
    rows: Frame  # every forecast in some pair


def pair_forecasts(rows: Frame, first: str, last: str) -> ForecastPairs | None:
    """Pair scored forecasts at `first` and `last`, or return None if no episode has both.

    Other phases play no part in which episodes count.
    """
    own, other = (first, last) if first == "mid" else (last, first)
    entry, _ = entries(rows)
    is_own, is_other = rows.has("phase", [own]), rows.has("phase", [other])
    partner = ratio(np.bincount(entry, is_other * rows.probability), np.bincount(entry, is_other))
    paired = is_own & ~np.isnan(partner[entry])
    if not paired.any():
        return None
    ends = {own: rows.probability[paired], other: partner[entry[paired]]}
    used = np.isin(entry, entry[paired]) & (is_own | is_other)
    return ForecastPairs(rows.take(paired), ends[first], ends[last], rows.take(used))


def entries(rows: Frame) -> tuple[Ints, Ints]:
    """Number each (episode, forecaster).

    Returns each row's number, and the first row with each number.
    """
    return combinations(rows.episode, rows.column("participant").codes)


NEEDS = (
    "This needs episodes with forecasts at two phases, such as PRE and POST. Run some, or import "
    "a table with a phase column."
)
OUTCOMES: dict[str, Tone] = {"passed": "pass", "failed": "fail"}
MOST_SPLIT = 3  # groups drawn, at two lines each
_MOST_EPISODES = 24  # drawn one by one


class _Path(NamedTuple):
    """One group's episodes that have both of the phases that its sentence compares."""

    part: Part
    ends: tuple[str, str]
    move: ForecastPairs
    rows: Frame  # their forecasts, at every phase


def slopes(frame: Frame, options: Options) -> Answer:
    parts = non_empty(comparing.across_phases(frame, options.by))
    paths = [path for part in parts if (path := _path(part))]
    if not paths:
        return empty_answer(frame, NEEDS if parts else "")
    phases = [str(p) for p in PHASES if any(p in path.rows.values("phase") for path in paths)]
    drawn = sorted(paths, key=lambda path: -path.rows.episodes)[:MOST_SPLIT]
    singly = len(paths) == 1 and len(entries(paths[0].rows)[1]) <= _MOST_EPISODES
    table, series, values, changes = [], [], [], []
    for path in paths:
        move, sides = path.move, dict[str, object]()
        for outcome, chosen in by_outcome(move.pairs.passed):
            rows = path.rows.take(path.rows.passed == (outcome == "passed"))
            at = {phase: each for phase in phases if len(each := rows.only(phase=phase))}
            means = {
                phase: bootstrapped_figure("confidence", each, options)
                for phase, each in at.items()
            }
            change = mean((move.after - move.before)[chosen], units_of(move.pairs)[chosen])
            moved = change.finding(options.intervals, (-1, 1))
            cells = [path.part.title, outcome, f"{rows.episodes:,}"]
            cells += [_cell(means[p], at[p], rows) if p in at else NONE for p in phases]
            table.append(Row([*cells, *comparing.cells(moved, gap)], rows.rows))
            reached = {phase: each.episodes for phase, each in at.items()}
            sides[outcome] = comparing.record(
                {}, n=rows.episodes, **means, change=moved, n_at=reached
            )
            tone = OUTCOMES[outcome] if len(paths) == 1 else "auto"
            name = outcome if len(paths) == 1 else f"{path.part.title} {outcome}"
            if singly:
                lines = _episode_lines(rows, phases)
                series += [Series(name, x, y, "line and points", tone=tone) for x, y in lines]
            elif path in drawn:
                y = [each.value or 0.0 for each in means.values()]
                spans = [each.interval for each in means.values()]
                x = [phases.index(phase) for phase in means]
                series.append(Series(name, x, y, "line and points", spans, tone=tone))
        changes.append(tested(partial(_brier_change, path.ends, options), options, path.part.frame))
        compared = {"compared": list(path.ends), "brier_change": changes[-1]}
        values.append(comparing.record(path.part.keys, **sides, **compared))
    first, last = map(str.upper, paths[0].ends)
    if len({path.ends for path in paths}) > 1:
        first, last = "the first forecast", "the last"
    subject = last[0].upper() + last[1:]
    sentence = comparing.verdict(
        [path.part.title for path in paths],
        changes,
        options.intervals,
        up=f"{subject} has a worse Brier score than {first} for {{}}.",
        down=f"{subject} has a better Brier score than {first} for {{}}.",
        neither=f"{subject} does not score clearly better or worse than {first}.",
        tasks="tasks with both phases",
        show=comparing.fine,
        name="the change in Brier score",
    )
    notes = sample_notes(frame)
    if lacking := sum(path.part.scored.episodes - path.rows.episodes for path in paths):
        notes.append(f"Not drawn, lacking {first} or {last}: {counted(lacking, 'episode')}.")
    if single := [part.title for part in parts if all(path.part is not part for path in paths)]:
        notes.append(f"Not drawn, with one phase: {listed(single)}.")
    notes.append(f"A line is {'one episode' if singly else 'a mean'}; change is last minus first.")
    if any("(" in cell for row in table for cell in row.cells[3:]):
        notes.append("In brackets is how many of the episodes have that phase.")
    name = heading(comparing.without(options.by, "phase", "step"))
    shown = [phase.upper() for phase in phases]
    return Answer(
        Plot(Axis("phase", categories=shown), Axis("confidence", (0, 1), percent=True), series),
        Table([name, "ended", "n", *shown, "change", "95%"], table, 2),
        sentence,
        [*notes, *comparing.corrected(changes), *crowding(len(paths))],
        {"groups": values},
    )


def _path(part: Part) -> _Path | None:
    """Compare PRE with POST, unless another pair of phases has over twice as many episodes."""
    rows = part.scored
    moves = {ends: move for ends in PHASE_PAIRS if (move := pair_forecasts(rows, *ends))}
    most = max((move.pairs.episodes for move in moves.values()), default=0)
    for ends, move in moves.items():
        if 2 * move.pairs.episodes >= most:
            return _Path(part, ends, move, rows.take(np.isin(rows.episode, move.pairs.episode)))
    return None


def _cell(mean: Finding, at_phase: Frame, rows: Frame) -> str:
    return percent(mean.value) + f" ({at_phase.episodes:,})" * (at_phase.episodes < rows.episodes)


def _episode_lines(rows: Frame, phases: list[str]) -> Iterator[tuple[list[int], list[float]]]:
    """Yield a line for each episode, through its own phases. Its MIDs are drawn as their mean."""
    entry, first = entries(rows)
    for number in range(len(first)):
        own = rows.take(entry == number)
        at = {x: each for x, phase in enumerate(phases) if len(each := own.only(phase=phase))}
        yield list(at), [float(each.probability.mean()) for each in at.values()]


def by_outcome(passed: Bools) -> Iterator[tuple[str, Bools]]:
    sides = zip(OUTCOMES, (passed, ~passed), strict=True)
    return ((outcome, chosen) for outcome, chosen in sides if chosen.any())


def crowding(groups: int) -> list[str]:
    note = f"The figure shows the {MOST_SPLIT} largest of {groups:,} groups; filter for others."
    return [note] * (groups > MOST_SPLIT)


def _brier_change(ends: tuple[str, str], options: Options, rows: Frame) -> Finding:
    if (move := pair_forecasts(rows, *ends)) is None:
        return Finding()
    passed, swing = move.pairs.passed, 2 * float(np.sqrt(np.mean((move.after - move.before) ** 2)))
    change = (move.after - passed) ** 2 - (move.before - passed) ** 2
    return mean(change, units_of(move.pairs), swing).finding(options.intervals, (-1, 1))


_MOVES = (("pre", "mid"), ("pre", "post"), ("mid", "post"))


def movement_answer(frame: Frame, options: Options) -> Answer:
    found = [
        (part, ends, move)
        for part in non_empty(comparing.across_phases(frame, options.by))
        for ends in _MOVES
        if (move := pair_forecasts(part.scored, *ends))
    ]
    if not found:
        return empty_answer(frame, NEEDS if len(frame.scored) else "")
    groups = list(dict.fromkeys(part for part, _, _ in found))
    drawn, crowded = plotted(groups)
    table, series, values, titles, partings, middles = [], [], [], [], [], []
    for part, ends, move in found:
        truth = _movement(move).truth.finding(options.intervals)
        middle, parting = (
            tested(partial(_movement_finding, name, ends, options), options, part.frame)
            for name in ("middle", "parting")
        )
        name, n = "→".join(ends).upper(), move.pairs.episodes
        cells = [part.title, name, f"{n:,}", gap(truth.value), gap(middle.value)]
        table.append(Row([*cells, *comparing.cells(parting, gap)], move.rows.rows))
        figures = {"truth": truth, "middle": middle, "parting": parting}
        values.append(comparing.record(part.keys, move=list(ends), n=n, **figures))
        titles.append(f"{part.title} {name}" if len(groups) > 1 else name)
        partings.append(parting)
        middles.append(middle)
        if part in drawn:
            x, y = [middle.value or 0.0], [truth.value or 0.0]
            series.append(Series(part.title, x, y, intervals=[truth.interval], labels=[name]))
    paired = np.concatenate([move.pairs.episode for _, _, move in found])
    single = frame.scored.episodes - distinct(paired)
    notes = [
        *sample_notes(frame),
        "All are in points. Truth is the move toward the outcome, and middle the move toward 50%. "
        "Gap is how much more passes rose than failures that began at the same confidence.",
        "Each move is on the episodes that have both its phases."
        + f" Left out, with one phase: {counted(single, 'episode')}." * bool(single),
        *comparing.corrected([*partings, *middles]),
    ]
    name = heading(comparing.without(options.by, "phase", "step"))
    return Answer(
        Plot(
            Axis("toward 50%", percent=True),
            Axis("toward the truth", percent=True),
            series,
            levels=[0.0],
            marks=[(0.0, "")],
        ),
        Table([name, "move", "n", "truth", "middle", "gap", "95%"], table, 2),
        _movement_sentence(titles, partings, middles, options),
        [*notes, *crowded],
        {"moves": values},
    )


def _movement(move: ForecastPairs) -> Movement:
    return movement(move.before, move.after, move.pairs.passed, units_of(move.pairs))


def _movement_finding(name: str, ends: tuple[str, str], options: Options, rows: Frame) -> Finding:
    move = pair_forecasts(rows, *ends)
    figure = getattr(_movement(move), name) if move else None
    return figure.finding(options.intervals, (-2, 2)) if figure else Finding()


def _movement_sentence(
    titles: list[str], partings: list[Finding], middles: list[Finding], options: Options
) -> str:
    if not options.intervals:
        return comparing.PENDING
    if all(each.p is None for each in (*partings, *middles)):
        return comparing.too_little(middles, "tasks with both phases")
    signs = verdicts([*partings, *middles])
    pairs = list(zip(titles, signs[: len(titles)], signs[len(titles) :], strict=True))
    said = {
        "Confidence rises more for passes than for failures: {}.": [
            t for t, a, _ in pairs if a == 1
        ],
        "Confidence rises more for failures than for passes: {}.": [
            t for t, a, _ in pairs if a == -1
        ],
        "Confidence drifts toward 50%, and no clear gap opens between passes and failures: {}.": [
            title for title, parted, drifted in pairs if drifted == 1 and parted == 0
        ],
    }
    claims = [words.format(listed(who)) for words, who in said.items() if who]
    claims += comparing.withheld(titles, partings, signs[: len(titles)], gap, "the gap")
    return " ".join(claims) or (
        "No clear gap opens between passes and failures, and there is no clear drift toward 50%."
    )
