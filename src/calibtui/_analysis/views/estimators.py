"""Ranks the estimators of the same episodes, paired step by step, with what each costs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.measures import units_of
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import MOST_PLOTTED, NONE, decimal, empty_answer, score
from calibtui._core.text import compact, counted, dollars, listed
from calibtui._forecasts.frame import Frame, Part
from calibtui._forecasts.tally import caveats
from calibtui._stats import verdicts
from calibtui._stats.discrimination import auroc
from calibtui._stats.influence import Finding, InfluenceEstimate
from calibtui._stats.intervals import FEWEST_OF_EACH_OUTCOME, FEWEST_TASKS
from calibtui._stats.logistic import WIDENING
from calibtui._stats.sample import Bools, Ints

_MOST_NAMED = 3
_BASELINES = {"stated": "the stated number", "steps": "counting steps"}
_NONE_TO_COMPARE = (
    "No episodes have forecasts by two estimators. Add one with `calibtui ask --all --estimator"
    " steps`, or `estimators` in a study."
)


@dataclass(frozen=True, eq=False)
class _Entrant:
    name: str
    rows: Frame  # one at each of the contest's steps, in the same order for all
    auroc: Finding
    gain: Finding | None


@dataclass(frozen=True, eq=False)
class _Contest:
    """One solver's episodes at one phase."""

    part: Part
    entrants: Sequence[_Entrant]  # the best first
    lead: Finding  # of the first, over whichever other it beats least clearly
    left_out: Sequence[str]


def estimators(frame: Frame, options: Options) -> Answer:
    by = comparing.without(options.by, "participant", "estimator", "origin", "variant", "numbers")
    keys = list(dict.fromkeys(["solver", *by, "attempt", "phase"]))
    parts = frame.partition(keys, titled=["phase"])
    baseline = "stated" if "stated" in frame.scored.values("estimator") else "steps"
    if not (contests := [found for part in parts if (found := _contest(part, baseline, options))]):
        return empty_answer(frame, _NONE_TO_COMPARE)
    table, values = [], []
    for contest in contests:
        for one in contest.entrants:
            rows, costs = one.rows.scored, one.rows.costs()
            brier = (
                None if rows.tally.binary else float(((rows.probability - rows.passed) ** 2).mean())
            )
            price, tokens = (_known_mean(each) for each in (costs.dollars, costs.tokens))
            versus = comparing.cells(one.gain or Finding(), comparing.signed)
            cells = [contest.part.title, one.name, *comparing.cells(one.auroc), *versus]
            table.append(Row([*cells, score(brier), _cost(price, tokens)], rows.rows))
            which = contest.part.keys | {"estimator": one.name}
            figures = {"auroc": one.auroc, "gain": one.gain, "brier": brier}
            values.append(
                comparing.record(which, n=len(rows), **figures, cost=price, tokens=tokens)
            )
    names = list(dict.fromkeys(one.name for each in contests[::-1] for one in each.entrants))
    series = [
        Series(
            contest.part.title,
            [names.index(one.name) for one in drawn],
            [one.auroc.value or 0.0 for one in drawn],
            intervals=[one.auroc.interval for one in drawn],
        )
        for contest in contests[:MOST_PLOTTED]
        for drawn in [[one for one in contest.entrants if one.auroc.value is not None]]
    ]
    return Answer(
        Plot(Axis("", categories=names), Axis("AUROC"), series, levels=[0.5]),
        Table(
            ["at", "estimator", "AUROC", "95%", f"vs {baseline}", "95%", "Brier", "cost"], table, 2
        ),
        _sentence(contests, _BASELINES[baseline]) if options.intervals else comparing.PENDING,
        _notes(frame, contests),
        {"baseline": baseline, "groups": values},
    )


def _contest(part: Part, baseline: str, options: Options) -> _Contest | None:
    found = part.frame.take(~np.isnan(part.frame.probability))
    everyone = found.partition(["estimator", "participant", "origin"])
    if not (paired := _paired(everyone)):
        return None
    names = dict(zip(everyone, _names(everyone, str(part.keys["solver"])), strict=True))
    first = next(iter(paired.values()))
    if not len(first.scored):
        return None
    outcome, units = np.where(first.graded, first.passed, np.nan), units_of(first)
    forced = np.any([rows.where(lambda row: row.constrained) for rows in paired.values()], axis=0)

    def area(one: Part, counted: Bools, passed: Bools) -> InfluenceEstimate | None:
        return auroc(paired[one].probability[counted], passed[counted], units[counted])

    def tested(one: Part, other: Part | None = None) -> Finding:
        def measure(counted: Bools, passed: Bools) -> Finding:
            own = area(one, counted, passed) if counted.any() else None
            if own and other and (theirs := area(other, counted, passed)):
                own = own.minus(theirs)
            if own and "fitted" in (one.keys["estimator"], other and other.keys["estimator"]):
                own = replace(own, influence=own.influence * WIDENING)
            return own.finding(options.intervals, (-1 if other else 0, 1)) if own else Finding()

        return verdicts.tested(outcome, forced, measure)

    areas = {one: replace(tested(one), p=None) for one in paired}
    best, *rest = order = sorted(paired, key=lambda one: -(areas[one].value or 0))
    base = next((one for one in paired if names[one] == baseline), None)
    entrants = [
        _Entrant(names[one], paired[one], areas[one], gain)
        for one in order
        for gain in [None if base in (None, one) else tested(one, base)]
    ]
    leads = [tested(best, other) for other in rest]
    lead = max(leads, key=lambda one: (verdicts.verdict(one) != 1, 1 if one.p is None else one.p))
    return _Contest(part, entrants, lead, [names[one] for one in everyone if one not in paired])


def _paired(everyone: Sequence[Part]) -> dict[Part, Frame]:
    """Keep the steps that all share. One that would cost the others half of theirs is dropped."""

    def places(one: Part) -> Ints:
        return one.frame.episode * 2**20 + one.frame.step

    stated = [one for one in everyone if one.keys["estimator"] == "stated"]
    others = sorted((one for one in everyone if one not in stated), key=lambda one: -len(one.frame))
    if not others:
        return {}
    kept, shared = others[:1], np.unique(places(others[0]))
    for one in [*stated, *others[1:]]:
        both = np.intersect1d(shared, places(one))
        if 2 * len(both) >= min(len(shared), len(one.frame) if one in stated else len(shared)):
            kept, shared = [*kept, one], both
    return {
        one: one.frame.take(np.intersect1d(places(one), shared, return_indices=True)[1])
        for one in (kept if kept[1:] else ())
    }


def _names(everyone: Sequence[Part], solver: str) -> list[str]:
    """Name each by its estimator, with only as much more as tells it from the others."""
    short = [
        f"{one.keys['estimator']}"
        + f" {one.keys['participant']}" * (one.keys["participant"] not in (solver, "estimator"))
        for one in everyone
    ]
    labels = [str(one.keys["origin"]).split(", ") for one in everyone]
    names = []
    for name, own in zip(short, labels, strict=True):
        alike = [set(theirs) for other, theirs in zip(short, labels, strict=True) if other == name]
        apart = [
            word.rpartition("@")[2]
            for word in own
            if word not in {"live"}.union(set.intersection(*alike))
        ]
        names.append(f"{name} ({', '.join(apart)})" if apart else name)
    return names


def _sentence(contests: Sequence[_Contest], baseline: str) -> str:
    tested = [one for one in contests if one.lead.p is not None]
    if not tested:
        most = max(one.entrants[0].rows.scored.tasks for one in contests)
        if all(one.lead.tasks and one.lead.tasks >= FEWEST_TASKS for one in contests):
            return "The leading estimators order the episodes alike."
        return (
            f"There are too few to tell: it needs {FEWEST_TASKS} tasks, {FEWEST_OF_EACH_OUTCOME}"
            f" with a pass and {FEWEST_OF_EACH_OUTCOME} with a failure, and has {most}."
        )
    signs = verdicts.verdicts([one.lead for one in tested])
    winners = [
        f"{best.name} for {one.part.title} (AUROC {decimal(best.auroc.value)})"
        for one, sign in zip(tested, signs, strict=True)
        if sign == 1
        for best in one.entrants[:1]
    ]
    said = [
        f"Clearly the best estimator: {listed(winners, _MOST_NAMED)}."
        if winners
        else "No estimator is clearly the best."
    ]
    titles, leads = [one.part.title for one in tested], [one.lead for one in tested]
    said += comparing.withheld(titles, leads, signs, comparing.signed, "the lead")
    rivals = [(each, one) for each in tested for one in each.entrants if one.gain]
    gains = verdicts.verdicts([one.gain or Finding() for _, one in rivals])
    better = [
        f"{one.name} for {each.part.title}"
        for (each, one), sign in zip(rivals, gains, strict=True)
        if sign == 1
    ]
    if better:
        said.append(f"Clearly better than {baseline}: {listed(better, _MOST_NAMED)}.")
    elif rivals and None not in gains:
        said.append(f"None clearly beats {baseline}.")
    return " ".join(said)


def _notes(frame: Frame, contests: Sequence[_Contest]) -> list[str]:
    sizes = [
        f"{each.part.title} {counted(len(rows), 'step')} on {counted(rows.tasks, 'task')}"
        for each in contests
        for rows in [each.entrants[0].rows.scored]
    ]
    dropped = list(dict.fromkeys(name for each in contests for name in each.left_out))
    return [
        f"n, at the steps where every estimator gave a number: {listed(sizes, MOST_PLOTTED)}.",
        *caveats(frame.tally),
        *[f"Left out, sharing too few of those steps: {listed(dropped)}."] * bool(dropped),
        "Cost is for each forecast, and blank where no request was seen. Agreement also needs the"
        " other attempts, and fitted the estimators that it combines.",
    ]


def _known_mean(values: np.ndarray) -> float | None:
    return None if np.isnan(values).any() else float(values.mean())


def _cost(price: float | None, tokens: float | None) -> str:
    if price or (price == 0 and not tokens):
        return dollars(price)
    return f"{compact(round(tokens))} tokens" if tokens else NONE


ESTIMATORS = Panel(
    "Estimators",
    "Which estimator tells passes from failures best?",
    "Each solver's estimators are compared by AUROC at each phase, on the steps where all gave a "
    "number, with paired intervals over tasks. One is the best only if it clearly beats every "
    "other. The intervals of the fitted combination are 1.6 times as wide, since each task both "
    "trains and tests it. Brier is of the numbers as given, so it means little for a bare score.",
    estimators,
    all_phases=True,
)
