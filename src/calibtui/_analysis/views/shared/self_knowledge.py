"""Three panels on whether confidence knows a participant's own outcomes.

- Verdict holds difficulty fixed. It is the one test here that shared difficulty and unequal
  ability cannot pass by themselves.
- Consensus sets own confidence against the others', as a predictor of one's own outcomes.
- Pairs tests pairwise calibration, with its permutation null and its controls.
"""

import numpy as np

from calibtui._analysis.figure import Axis, Interval, Plot, Series
from calibtui._analysis.panel import Answer, Panel, Row, Table
from calibtui._analysis.views.shared.grid import (
    MOST_PAIRED,
    Claim,
    Grid,
    around,
    cell,
    on_grid,
    with_interval,
)
from calibtui._analysis.wording import decimal, p_value, score, span
from calibtui._core.text import counted, listed
from calibtui._stats.crossed import known_mean
from calibtui._stats.influence import Finding
from calibtui._stats.intervals import student_t
from calibtui._stats.sample import Bools, defined
from calibtui._stats.self_knowledge import (
    BLOCKS,
    FEWEST_ITEMS,
    FEWEST_OF_A_KIND,
    FEWEST_PARTICIPANTS,
    FEWEST_SHARED,
    PERMUTATIONS,
    Lead,
    PairTaus,
    PrivateSignal,
    Rivals,
    pair_taus,
    private_signal,
    rivals,
)
from calibtui._stats.verdicts import Verdict, from_interval, verdicts, why_withheld

MARGIN = 0.02  # outcomes that are not quite logistic in one difficulty can leave this much
SMALL = 0.1
_FOUND: dict[str | None, str] = {"some": "private"}  # either says that there is self-knowledge
_NEEDS = (
    f"{FEWEST_ITEMS} tasks that {FEWEST_PARTICIPANTS} or more participants met, with "
    f"{FEWEST_OF_A_KIND} passes, {FEWEST_OF_A_KIND} failures and {FEWEST_OF_A_KIND} confidences "
    "other than its usual one"
)


def _private_signal(grid: Grid) -> Answer | str:
    found = private_signal(grid.confidence, grid.passed, grid.rng())
    usable = ~np.isnan(found.private)
    if not usable.any():
        return f"Too little to tell. A participant needs {_NEEDS}."
    order = np.argsort(-found.private, kind="stable")[: usable.sum()].tolist()
    interval = _interval(found.mean_private, found.mean_error)
    spans = [_interval(*each) for each in zip(found.private, found.errors, strict=True)]
    verdict, sentence = _verdict(grid, found, interval)
    claim = Claim(_FOUND.get(verdict, verdict), found.mean_private)
    if why := grid.why_withheld(
        claim, _verdict_claim, "the correlation with difficulty held fixed"
    ):
        verdict, sentence = None, f"No verdict on self-knowledge: {why}."

    means = cell(found.mean_plain), cell(found.mean_private), span(interval)
    tasks = int((np.sum(~np.isnan(grid.passed), 0) >= FEWEST_PARTICIPANTS).sum())
    rows = [Row(("mean", *means, f"{tasks:,}"), grid.behind(*order))]
    each = []
    for who in [*order, *np.flatnonzero(~usable).tolist()]:
        name, items = grid.names[who], int(found.items[who])
        cells = cell(found.plain[who]), cell(found.private[who]), span(spans[who])
        rows.append(Row((name, *cells, f"{items:,}"), grid.behind(who)))
        figures = {"plain": defined(found.plain[who]), "private": defined(found.private[who])}
        each.append({"participant": name, "tasks": items, **figures, "interval": spans[who]})
    points = Series(
        "",
        found.plain[order].tolist(),
        found.private[order].tolist(),
        intervals=[spans[who] for who in order],
        labels=[grid.names[who] for who in order],
    )
    axes = Axis("plain correlation"), Axis("private: difficulty fixed")
    notes = [
        "Plain is the correlation of confidence ranks with outcomes. Private is the same with "
        f"difficulty held fixed: 0 if confidence knows only what all share. Tasks that fewer than "
        f"{FEWEST_PARTICIPANTS} met are not used."
    ]
    if not usable.all():
        notes.append(
            f"Not measured: {counted(int((~usable).sum()), 'participant')} without {_NEEDS}."
        )
    values = {
        "verdict": verdict,
        "plain": found.mean_plain,
        "private": found.mean_private,
        "interval": interval,
        "participants": each,
    }
    table = Table(("participant", "plain", "private", "95%", "tasks"), rows)
    return Answer(Plot(*axes, [points], levels=[0]), table, sentence, notes, values)


def _interval(value: float, error: float) -> Interval | None:
    return around(value, error, student_t(BLOCKS - 1))


def _verdict_claim(grid: Grid) -> Claim | None:
    found = private_signal(grid.confidence, grid.passed, grid.rng())
    if np.isnan(found.mean_private):
        return None
    verdict, _ = _verdict(grid, found, _interval(found.mean_private, found.mean_error))
    return Claim(_FOUND.get(verdict, verdict), found.mean_private)


def _verdict(grid: Grid, found: PrivateSignal, interval: Interval | None) -> tuple[str | None, str]:
    figures = (
        f"confidence correlates {cell(found.mean_plain)} with a participant's own outcomes on "
        f"average, and {with_interval(found.mean_private, interval)} with difficulty held fixed."
    )
    if interval is None:
        return None, f"No verdict without intervals: {figures}"
    if interval[0] > MARGIN:
        claim = f"There is {'a little ' * (interval[1] < SMALL)}self-knowledge"
        return "private", f"{claim} beyond shared difficulty: {figures}{_caveat(grid)}"
    if names := _standing_out(grid, found):
        claim = f"Self-knowledge is clear only in {listed(names)}"
        return "some", f"{claim}: {figures}{_caveat(grid)}"
    if interval[1] < -MARGIN:
        return "inverse", f"Beyond shared difficulty, confidence points the wrong way: {figures}"
    if interval[1] < SMALL:
        return "shared", f"Little or no self-knowledge beyond shared difficulty: {figures}"
    return "unclear", f"These data cannot tell self-knowledge from shared difficulty: {figures}"


def _standing_out(grid: Grid, found: PrivateSignal) -> list[str]:
    """Name the participants who show self-knowledge individually, which a mean can hide.

    Misfit does not cancel for one alone, so the bar is higher.
    """
    tested = np.count_nonzero(~np.isnan(found.private))
    t = student_t(BLOCKS - 1, 0.025 / tested)
    return [grid.names[who] for who in np.flatnonzero(found.private - t * found.errors > SMALL)]


def _caveat(grid: Grid) -> str:
    if grid.rows.values("phase") != ["pre"]:
        return " These forecasts saw the attempt, so this is not foresight."
    if grid.rows.tally.reasoned:
        return " Some were made with reasoning on, and may come from solving the task first."
    return ""


VERDICT = Panel(
    "Verdict",
    "What confidence knows beyond shared difficulty",
    "Each participant's confidence ranks are correlated with its outcomes, holding fixed the "
    "others' mean confidence and a weighted count of everyone who passed the task, itself "
    "included. Among tasks with the same count, who passed says nothing more about difficulty, so "
    "a confidence that knows only difficulty and its own general ability scores 0. The mean "
    f"weighs participants by their tasks. Intervals are from a jackknife over {BLOCKS} blocks of "
    f"tasks, and self-knowledge is claimed only where the mean's lies above {MARGIN}.",
    on_grid(_private_signal, fewest=FEWEST_PARTICIPANTS),
)


def _consensus(grid: Grid) -> Answer | str:
    found = rivals(grid.confidence, grid.passed)
    crowd, another = found.over_consensus, found.over_another
    usable = np.flatnonzero(~np.isnan(found.own))
    if not len(usable):
        return (
            f"Too little to tell. A participant needs {FEWEST_SHARED} shared tasks, with "
            f"{FEWEST_OF_A_KIND} passes and {FEWEST_OF_A_KIND} failures."
        )

    def interval(value: float, error: float) -> Interval | None:
        return around(value, error) if grid.options.intervals and error > 0 else None

    tests = grid.tested(
        _lead_tests(grid, found),
        lambda case: _lead_tests(case, rivals(case.confidence, case.passed)),
    )
    over_crowd, over_another = (test.interval for test in tests.values())
    own, consensus = float(known_mean(found.own)), float(known_mean(found.consensus))
    means = [cell(own), cell(consensus), cell(crowd.mean, signed=True), span(over_crowd)]
    means.append(cell(another.mean, signed=True))
    rows, each = [Row(("mean", *means), grid.behind(*usable))], []
    for who in np.argsort(-crowd.each, kind="stable").tolist():
        lead = interval(crowd.each[who], crowd.errors[who])
        cells = [grid.names[who], cell(found.own[who]), cell(found.consensus[who])]
        cells += [cell(crowd.each[who], signed=True), span(lead)]
        rows.append(Row([*cells, cell(another.each[who], signed=True)], grid.behind(who)))
        each.append(
            {
                "participant": grid.names[who],
                "tasks": int(found.items[who]),
                "own": defined(found.own[who]),
                "consensus": defined(found.consensus[who]),
                "over_consensus_interval": lead,
                "over_another": defined(another.each[who]),
                "over_another_interval": interval(another.each[who], another.errors[who]),
            }
        )
    sentence = f"On average, own confidence has an AUROC of {cell(own)}."
    for (rival, test), sign in zip(tests.items(), verdicts(list(tests.values())), strict=True):
        sentence += _compared(test, sign, rival)
    points = Series(
        "",
        found.consensus[usable].tolist(),
        found.own[usable].tolist(),
        labels=[grid.names[who] for who in usable],
    )
    # One scale for both, so that the diagonal is always in view.
    scale = min(*points.x, *points.y), max(*points.x, *points.y)
    axes = Axis("AUROC of the others' consensus", scale), Axis("own AUROC", scale)
    figure = Plot(*axes, [points], diagonal=True)
    notes = [
        "Lead is own AUROC less the consensus's. Over one is own AUROC less that of one "
        "other participant's confidence, averaged over the others.",
        "This says whose forecast to use, and does not test self-knowledge: a consensus averages "
        "noise away, and whoever reads difficulty best leads without knowing itself.",
    ]
    values = {
        "own": own,
        "consensus": consensus,
        "over_consensus": crowd.mean,
        "over_consensus_interval": over_crowd,
        "over_another": defined(another.mean),
        "over_another_interval": over_another,
        "participants": each,
    }
    table = Table(("participant", "own", "consensus", "lead", "95%", "over one"), rows)
    return Answer(figure, table, sentence, notes, values)


def _lead_tests(grid: Grid, found: Rivals) -> dict[str, Finding]:
    def test(lead: Lead) -> Finding:
        if not (grid.options.intervals and lead.mean_error > 0):
            return Finding(defined(lead.mean))
        tasks = int(found.items.max())
        half = student_t(tasks - 1) * lead.mean_error
        return from_interval(lead.mean, (lead.mean - half, lead.mean + half), tasks)

    return {
        "the others' consensus": test(found.over_consensus),
        "a typical other participant": test(found.over_another),
    }


def _compared(lead: Finding, sign: Verdict, rival: str) -> str:
    if lead.value is None:
        return ""
    if sign is None:
        return f" No verdict against {rival}: {why_withheld(lead, decimal, 'its lead')}."
    how = {1: "It beats", -1: "It trails", 0: "It is not clearly apart from"}[sign]
    if lead.interval is None:
        how = "It differs from"
    return f" {how} {rival}: {with_interval(lead.value, lead.interval, signed=True)}."


CONSENSUS = Panel(
    "Consensus",
    "Own confidence against the others'",
    "A participant's outcomes are ranked by its own confidence, by each other participant's on "
    "the tasks that the two share, and by the mean of the others' confidence ranks. Differences "
    "in AUROC are paired, with intervals over tasks by DeLong's method.",
    on_grid(_consensus, most=MOST_PAIRED),
)


SIMILAR = 0.03  # the widest gap in accuracy
_LEVEL = 0.025  # the sentence makes two tests
_ALL, _ALIKE, _UNLIKE = "all", "similar accuracy", "unlike accuracy"


def _pairs(grid: Grid) -> Answer | str:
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
        tau, band, p = _tau_test(found, chosen)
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
    if why := grid.why_withheld(_tau_claim(found), _tau_claim_again, "mean tau"):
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


def _tau_test(found: PairTaus, chosen: Bools) -> tuple[float, Interval | None, float | None]:
    """Return the chosen pairs' mean tau, its shuffled range, and the one-sided p."""
    tau, null = float(found.tau[chosen].mean()), found.null[:, chosen].mean(1)
    if not len(null):
        return tau, None, None
    low, high = np.quantile(null, [0.025, 0.975], method="weibull").tolist()
    return tau, (low, high), float(1 + (null >= tau - 1e-12).sum()) / (1 + len(null))


def _tau_claim(found: PairTaus) -> Claim:
    sets = [_sets(found)[name] for name in (_ALL, _ALIKE)]
    above = tuple(bool(s.any()) and (_tau_test(found, s)[2] or 1) <= _LEVEL for s in sets)
    return Claim(above, float(found.tau.mean()))


def _tau_claim_again(grid: Grid) -> Claim | None:
    found = pair_taus(grid.confident, grid.passed, grid.rng())
    return _tau_claim(found) if len(found.tau) else None


def _by_reasoning(grid: Grid, found: PairTaus) -> dict[str, Bools]:
    reasons = known_mean(grid.spread(grid.rows.where(lambda row: row.reasoned)), 1) > 0.5
    if reasons.all() or not reasons.any():
        return {}
    how_many = reasons[found.first] * 1 + reasons[found.second]
    names = "neither reasoned", "one reasoned", "both reasoned"
    return {name: how_many == number for number, name in enumerate(names)}


PAIRS = Panel(
    "Pairs",
    "Is the more confident of two the one that passes?",
    "For each pair, Kendall's tau-b between the difference in yes-or-no confidence and the "
    f"difference in outcome, over the tasks that it shares. The null is {PERMUTATIONS} shuffles "
    "of which task the confidences belong to. Shuffling also removes difficulty, and a strong and "
    "a weak participant differ most, in both respects, on tasks of middling difficulty: so tau "
    "can beat this null with no self-knowledge. Pairs of similar accuracy are the control. A "
    "participant reasoned if most of its forecasts record reasoning.",
    on_grid(_pairs, most=MOST_PAIRED),
)
