"""Pairwise calibration, with its permutation null and its controls."""

import numpy as np

from calibtui._analysis.figure import Axis, Interval, Plot, Series
from calibtui._analysis.panel import Answer, Panel, Row, Table
from calibtui._analysis.views.shared.grid import MOST_PAIRED, Claim, Grid, on_grid
from calibtui._analysis.wording import p_value, score, span
from calibtui._core.text import counted
from calibtui._stats.crossed import known_mean
from calibtui._stats.pairwise_tau import FEWEST_SHARED, PERMUTATIONS, PairTaus, pair_taus
from calibtui._stats.sample import Bools

SIMILAR = 0.03  # the widest gap in accuracy
_LEVEL = 0.025  # the sentence makes two tests
_ALL, _ALIKE, _UNLIKE = "all", "similar accuracy", "unlike accuracy"


def _answer(grid: Grid) -> Answer | str:
    found = pair_taus(grid.confident, grid.passed, grid.rng())
    if not len(found.tau):
        return (
            f"No pair has a tau. A pair needs {FEWEST_SHARED} shared tasks, and must differ on "
            "some of them in confidence and on some in outcome."
        )
    sets = _sets(found)
    by_reasoning = _by_reasoning(grid, found)
    rows, words = [], {}
    values: dict[str, object] = {}
    for name, chosen in (sets | by_reasoning).items():
        if not chosen.any():
            continue
        tau, band, p = _test(found, chosen)
        cells = name, score(tau), span(band, score), p_value(p), f"{chosen.sum():,}"
        rows.append(Row(cells, grid.behind(*found.first[chosen], *found.second[chosen])))
        values[name] = {"pairs": int(chosen.sum()), "tau": tau, "null": band, "p": p}
        test = (
            "" if p is None else f" ({'above' if p <= _LEVEL else 'not above'} its shuffled range)"
        )
        words[name] = f"{score(tau)} over {counted(int(chosen.sum()), 'pair')}", test
    values["pairs"] = [
        {"first": grid.names[a], "second": grid.names[b], "tasks": n, "accuracy_gap": gap, "tau": t}
        for a, b, n, gap, t in zip(
            *(column.tolist() for column in (found.first, found.second, found.items)),
            *(column.tolist() for column in (found.accuracy_gap, found.tau)),
            strict=True,
        )
    ]
    control = " of similar accuracy".join(words[_ALIKE]) if _ALIKE in words else ""
    sentence = (
        f"Mean tau is {''.join(words[_ALL])}"
        + (f", and {control}." if control else ", and no pair is of similar accuracy.")
        + " Unequal ability alone can raise it, so it does not prove self-knowledge."
    )
    if why := grid.why_withheld(_claim(found), _claim_again, "mean tau"):
        sentence = f"No verdict on whether the more confident of a pair passes: {why}."
    notes = [
        grid.split_note,
        f"Similar means accuracies within {SIMILAR * 100:.0f} points on the pair's shared tasks. "
        f"Each p is one-sided, for its row alone, and cannot fall below {1 / (1 + PERMUTATIONS)}; "
        "a tau is above its shuffled range at 0.025.",
    ]
    if not by_reasoning:
        notes.append("No split by reasoning: the records show it for all of these or for none.")
    if lost := len(grid.names) * (len(grid.names) - 1) // 2 - len(found.tau):
        notes.append(f"Left out: {counted(lost, 'pair')} with too few shared tasks or differences.")
    drawn = by_reasoning or {name: sets[name] for name in (_ALIKE, _UNLIKE)}
    series = [
        Series(name, found.accuracy_gap[chosen].tolist(), found.tau[chosen].tolist())
        for name, chosen in drawn.items()
        if chosen.any()
    ]
    figure = Plot(Axis("gap in accuracy", percent=True), Axis("pair's tau-b"), series, levels=[0])
    table = Table(("pairs", "mean tau", "shuffled (95%)", "p", "n"), rows)
    return Answer(figure, table, sentence, notes, values)


def _sets(found: PairTaus) -> dict[str, Bools]:
    similar = found.accuracy_gap.round(9) <= SIMILAR
    return {_ALL: np.ones_like(similar), _ALIKE: similar, _UNLIKE: ~similar}


def _test(found: PairTaus, chosen: Bools) -> tuple[float, Interval | None, float | None]:
    """Return the chosen pairs' mean tau, its shuffled range, and the one-sided p."""
    tau, null = float(found.tau[chosen].mean()), found.null[:, chosen].mean(1)
    if not len(null):
        return tau, None, None
    low, high = np.quantile(null, [0.025, 0.975], method="weibull").tolist()
    return tau, (low, high), float(1 + (null >= tau - 1e-12).sum()) / (1 + len(null))


def _claim(found: PairTaus) -> Claim:
    sets = [_sets(found)[name] for name in (_ALL, _ALIKE)]
    above = tuple(bool(s.any()) and (_test(found, s)[2] or 1) <= _LEVEL for s in sets)
    return Claim(above, float(found.tau.mean()))


def _claim_again(grid: Grid) -> Claim | None:
    found = pair_taus(grid.confident, grid.passed, grid.rng())
    return _claim(found) if len(found.tau) else None


def _by_reasoning(grid: Grid, found: PairTaus) -> dict[str, Bools]:
    reasons = known_mean(grid.spread(grid.rows.where(lambda row: row.reasoned)), 1) > 0.5
    if reasons.all() or not reasons.any():
        return {}
    how_many = reasons[found.first] * 1 + reasons[found.second]
    names = "neither reasoned", "one reasoned", "both reasoned"
    return {name: how_many == number for number, name in enumerate(names)}


PANEL = Panel(
    "Pairs",
    "Is the more confident of two the one that passes?",
    "For each pair, Kendall's tau-b between the difference in yes-or-no confidence and the "
    f"difference in outcome, over the tasks that it shares. The null is {PERMUTATIONS} shuffles "
    "of which task the confidences belong to. Shuffling also removes difficulty, and a strong and "
    "a weak participant differ most, in both respects, on tasks of middling difficulty: so tau "
    "can beat this null with no self-knowledge. Pairs of similar accuracy are the control. A "
    "participant reasoned if most of its forecasts record reasoning.",
    on_grid(_answer, most=MOST_PAIRED),
)
