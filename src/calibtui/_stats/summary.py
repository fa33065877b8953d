"""Every headline statistic for one group of forecasts, with its interval and its test.

Pooling task sets can hide biases that cancel, and an AUROC that only tells the sets apart, so a
group with several sets is also measured within them.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from calibtui._stats.bootstrap import RANKING, bootstrap_intervals, fewest_tasks, seeded
from calibtui._stats.calibration import (
    Bin,
    assign_bins,
    bins_to_draw,
    ece,
    histogram,
    make_bins,
    noise_floor,
)
from calibtui._stats.discrimination import PairCounter, against_chance, auroc, auroc_within, gamma
from calibtui._stats.influence import (
    Finding,
    InfluenceEstimate,
    Units,
    allowing_for_people,
    distinct,
    mean,
    widened_for_people,
)
from calibtui._stats.intervals import FEWEST_TASKS, Interval, pass_rate_interval
from calibtui._stats.sample import Bools, Floats, Ints, Labels, defined, make_sample, numbered
from calibtui._stats.signal_detection import detection, metacognition
from calibtui._stats.verdicts import (
    AS_SCORED,
    BALANCED,
    Case,
    Verdict,
    combined,
    extent,
    from_interval,
    verdicts,
)

# Each test's value under no effect, and its level. "Is it calibrated?" is answered by the first
# three together, so the second and third are held to 1%, which keeps the answer near 5%.
TESTS = {
    "overconfidence": (0.0, 0.05),
    "ece": (0.0, 0.01),
    "set_gap": (0.0, 0.01),
    "auroc": (0.5, 0.05),
    "auroc_within_sets": (0.5, 0.05),
}


@dataclass(frozen=True)
class Summary:
    """A figure is None where it is undefined. The defaults describe no data."""

    n: int = 0  # episodes
    forecasts: int = 0
    tasks: int = 0
    passes: int = 0  # episodes
    accuracy: float | None = None  # over forecasts, so an episode counts once for each of its MIDs
    confidence: float | None = None
    overconfidence: float | None = None
    brier: float | None = None
    ece: float | None = None
    auroc: float | None = None
    gamma: float | None = None
    ece_floor: float | None = None  # the mean ECE of perfect calibration on these forecasts
    ece_floor_high: float | None = None  # and its 95th percentile
    # 95%, by figure name. ECE has none: noise only adds to it, so a bootstrap interval would
    # exclude zero even for perfect calibration.
    intervals: dict[str, Interval] = field(default_factory=dict)
    bins: tuple[Bin, ...] = ()
    drawn_bins: tuple[Bin, ...] = ()  # as many as the amount of data suits
    histogram: tuple[int, ...] = ()
    # Where there are several task sets:
    task_sets: int = 1
    auroc_within_sets: float | None = None
    bias_by_set: dict[Hashable, float] = field(default_factory=dict)
    # For yes/no judgements: hit_rate, false_alarm_rate, d_prime and criterion. For confidence in
    # a choice: choice_d_prime, meta_d_prime and m_ratio.
    detection: dict[str, Finding] = field(default_factory=dict, compare=False)
    # Some of TESTS, and none without intervals.
    tests: dict[str, Finding] = field(default_factory=dict, compare=False)


def summarize(
    probability: ArrayLike,
    passed: ArrayLike,
    *,
    episodes: Labels = None,
    tasks: Labels = None,
    task_sets: Labels = None,
    people: Labels = None,
    yes_no: bool = False,
    answers: Sequence[str] | None = None,
    intervals: bool = True,
    ranking: bool = True,
    seed: int = 0,
    equal_mass: bool = False,
) -> Summary:
    """Summarize forecasts (0..1) against outcomes. The order of the rows does not matter.

    Rows weigh alike. Those with one label in `episodes` share an outcome; without it, each row is
    an episode. Episodes with one label in `tasks` are not taken to be independent; without it,
    each episode is a task. Pooled `people` widen the intervals. `intervals=False` leaves out the
    intervals and tests, and `ranking=False` those of AUROC and gamma. `answers` holds the option
    that each row chose, and asks for M-ratio.
    """
    sample = make_sample(probability, passed, episodes, tasks)
    if not len(sample):
        return Summary()
    (floor_rng,) = np.random.default_rng(seed).spawn(1)
    p, y = sample.probability, sample.passed
    passes = int(np.count_nonzero(np.bincount(sample.episode[y])))
    accuracy, confidence = float(y.mean()), float(np.clip(p.mean(), p[0], p[-1]))
    pairs = PairCounter(sample).count(np.ones((1, len(sample))))
    bins = make_bins(sample, equal_mass=equal_mass)
    floor = noise_floor(sample, assign_bins(sample, equal_mass=equal_mass), floor_rng)
    summary = Summary(
        n=sample.episodes,
        forecasts=len(sample),
        tasks=sample.tasks,
        passes=passes,
        accuracy=accuracy,
        confidence=confidence,
        overconfidence=confidence - accuracy,
        brier=float(np.mean((p - y) ** 2)),
        ece=ece(bins),
        auroc=defined(pairs.auroc()[0]),
        gamma=defined(pairs.gamma()[0]),
        ece_floor=floor.mean,
        ece_floor_high=floor.high,
        bins=bins,
        drawn_bins=bins_to_draw(sample),
        histogram=histogram(sample),
    )
    # The sample is sorted, so what follows goes back to the rows as they were given.
    stated, outcome = np.asarray(probability, dtype=np.float64), np.asarray(passed, dtype=np.bool_)
    clusters = next(each for each in (tasks, episodes, range(len(p))) if each is not None)
    person = None if people is None else numbered(people, len(p), "people")
    units = Units(np.ones(len(p)), numbered(clusters, len(p), "tasks"), person)
    spans: dict[str, Interval] = {}
    tests: dict[str, Finding] = {}
    if intervals:
        spans["accuracy"] = pass_rate_interval(sample, slice(None))
        if person is not None:
            rates = outcome.astype(np.float64)
            spans["accuracy"] = allowing_for_people(spans["accuracy"], rates, person)
        for name, interval in bootstrap_intervals(sample, seeded(seed), ranking=ranking).items():
            if figure := figure_of(name, stated, outcome, units):
                tests[name] = headline_finding(name, figure, interval)
        if "overconfidence" in tests:
            tests["ece"] = Finding(summary.ece, p=floor.p)
    if task_sets is not None and len(names := list(dict.fromkeys(task_sets))) > 1:
        codes = numbered(task_sets, len(p), "task_sets")
        biases = bias_by_set(stated, outcome, units, codes)
        within = against_chance(auroc_within(stated, outcome, units, codes), intervals)
        by_name = {names[code]: each.value for code, each in biases.items()}
        summary = replace(
            summary, task_sets=len(names), auroc_within_sets=within.value, bias_by_set=by_name
        )
        if intervals:
            tests |= {"set_gap": widest_gap(list(biases.values())), "auroc_within_sets": within}
    spans |= {name: each.interval for name, each in tests.items() if each.interval}
    spans.pop("set_gap", None)
    summary = replace(
        summary,
        intervals=spans,
        tests={name: tests[name] for name in TESTS if name in tests},
        detection=_detection(stated, outcome, units, yes_no, answers, intervals),
    )
    return _without_calibration(summary) if yes_no else summary


def _detection(
    p: Floats, y: Bools, units: Units, yes_no: bool, answers: Sequence[str] | None, intervals: bool
) -> dict[str, Finding]:
    rates, figures = {}, {}
    if yes_no:
        found = detection(p > 0.5, y, units)
        rates = {"hit_rate": found.hit_rate, "false_alarm_rate": found.false_alarm_rate}
        figures = {"d_prime": found.d_prime, "criterion": found.criterion}
    if answers is not None and not isinstance(fit := metacognition(p, y, answers, units), str):
        figures["choice_d_prime"] = fit.d_prime
        figures |= {"meta_d_prime": fit.meta_d_prime, "m_ratio": fit.m_ratio}
    return rates | {
        k: each.finding(intervals) if each else Finding() for k, each in figures.items()
    }


def without_verdict_on_level(summary: Summary) -> Summary:
    """Bar the tests of bias and ECE, for tasks that were dealt by their outcomes.

    The pass rate of such tasks says nothing of the forecaster's bias.
    """
    tests = {name: each for name, each in summary.tests.items() if name.startswith("auroc")}
    barred = {k: Finding(getattr(summary, k), barred=BALANCED) for k in ("overconfidence", "ece")}
    return replace(summary, tests=tests | barred)


def _without_calibration(summary: Summary) -> Summary:
    """Drop the calibration statistics, for yes/no judgements, which are not probabilities.

    Confidence is then the share of yeses.
    """
    spans = {k: v for k, v in summary.intervals.items() if k not in ("overconfidence", "brier")}
    return replace(
        summary,
        tests={name: each for name, each in summary.tests.items() if name.startswith("auroc")},
        overconfidence=None,
        brier=None,
        ece=None,
        ece_floor=None,
        ece_floor_high=None,
        intervals=spans,
        bias_by_set={},
    )


def findings(summaries: Mapping[Case, Summary]) -> dict[str, Finding]:
    """Combine a group's summary in each case into one finding for each of TESTS, for `verdicts`."""

    def finding(summary: Summary, name: str) -> Finding:
        return summary.tests.get(name) or Finding(getattr(summary, name, None))

    found = {
        name: combined({case: finding(summary, name) for case, summary in summaries.items()})
        for name in TESTS
    }
    # ECE has no sign, so it can be high at both extremes and nothing between them. Outcomes move
    # it by no more than they move the bias.
    ece, (low, high) = found["ece"], extent(found["overconfidence"]) or (0, 0)
    margin = (ece.value or 0.0) - (summaries[AS_SCORED].ece_floor_high or 0.0)
    if low < 0 < high and margin < high - low:
        found["ece"] = _in_doubt(ece)
    # Nor has the gap between sets, so the same two must keep their order.
    if biases := summaries[AS_SCORED].bias_by_set:
        lowest, highest = (end(biases, key=biases.__getitem__) for end in (min, max))
        every = [summary.bias_by_set for summary in summaries.values()]
        if any(each.get(lowest, 1) >= each.get(highest, -1) for each in every):
            found["set_gap"] = _in_doubt(found["set_gap"])
    return found


def _in_doubt(finding: Finding) -> Finding:
    """Add a case with no effect, between the extremes, so that any verdict is withheld."""
    between = Finding(finding.value, p=1.0)
    return replace(finding, otherwise={**finding.otherwise, "between": between})


def verdicts_on(name: str, groups: Sequence[Mapping[str, Finding]]) -> list[Verdict]:
    """Return each group's verdict on one of TESTS, corrected for the number of groups."""
    return verdicts([each[name] for each in groups], *TESTS[name])


NO_EFFECT = {"overconfidence": 0.0, "auroc": 0.5, "gamma": 0.0}
_LIMITS = {"overconfidence": (-1.0, 1.0), "gamma": (-1.0, 1.0)}


def figure_of(name: str, p: Floats, y: Bools, units: Units) -> InfluenceEstimate | None:
    """Estimate confidence, overconfidence, Brier, AUROC or gamma, or return None if undefined."""
    if name in RANKING:
        return (auroc if name == "auroc" else gamma)(p, y, units)
    return mean({"confidence": p, "overconfidence": p - y, "brier": (p - y) ** 2}[name], units)


def headline_finding(name: str, figure: InfluenceEstimate, interval: Interval | None) -> Finding:
    """Test a figure against no bias, or chance. Pooled people widen its interval over tasks."""
    tasks = distinct(figure.task)
    if interval is None:
        return Finding(figure.value, tasks=tasks, fewest=fewest_tasks(name))
    if figure.person is not None:
        limits = _LIMITS.get(name, (0.0, 1.0))
        interval = widened_for_people(
            interval, figure.value, figure.influence, figure.person, limits
        )
    if name in NO_EFFECT:
        return from_interval(figure.value, interval, tasks, NO_EFFECT[name])
    return Finding(figure.value, interval)


def bias_by_set(p: Floats, y: Bools, units: Units, task_set: Ints) -> dict[int, InfluenceEstimate]:
    """Estimate the overconfidence on each set that has enough tasks for a test."""
    sets = {int(code): task_set == code for code in np.unique(task_set)}
    found = {k: mean((p - y)[rows], units[rows], swing=1.0) for k, rows in sets.items()}
    return {code: each for code, each in found.items() if each.tasks >= FEWEST_TASKS}


def widest_gap(biases: list[InfluenceEstimate]) -> Finding:
    """Test the highest bias minus the lowest. Its p allows for every pair (Bonferroni)."""
    if len(biases) < 2:
        return Finding()
    low, *_, high = sorted(biases, key=lambda each: each.value)
    found = high.minus(low, paired=False).finding(limits=(-2, 2))
    pairs = math.comb(len(biases), 2)
    return replace(found, p=None if found.p is None else min(1.0, found.p * pairs))
