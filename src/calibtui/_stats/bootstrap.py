"""95% intervals from resampling whole tasks.

A plain percentile interval knows only the outcomes that were seen: after ten passes at 90% it
is sure that no failure can happen. So each interval is widened to cover four more bootstraps,
each with one imagined task to draw: a pass or a failure, at the lowest or the highest forecast
given. That matters in small samples and fades in large ones.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from calibtui._stats.discrimination import PairCounter, Pairs
from calibtui._stats.intervals import Interval, effective_size, wilson
from calibtui._stats.sample import Floats, Sample

FEWEST_TASKS = 5
RANKING = ("auroc", "gamma")
_FEWEST_FOR_CONFIDENCE = 10  # with five tasks its interval holds the truth only 87% of the time
_FEWEST_OF_EACH_OUTCOME = 2  # tasks, for AUROC and gamma
_DRAWS = 1000
_BATCH = 65_536  # weights held at once


def seeded(seed: int) -> np.random.Generator:
    """Return the generator for a group's bootstrap, so that every view shows the same interval."""
    return np.random.default_rng(seed).spawn(2)[1]


def fewest_tasks(name: str) -> int:
    return _FEWEST_FOR_CONFIDENCE if name == "confidence" else FEWEST_TASKS


def resampled_weights(sample: Sample, rng: np.random.Generator) -> Iterator[Floats]:
    """Yield batches of row weights, with a line for each resample of the tasks."""
    step = max(1, _BATCH // len(sample))
    for done in range(0, _DRAWS, step):
        size = min(step, _DRAWS - done)
        drawn = rng.integers(sample.tasks, size=(size, sample.tasks))
        drawn += np.arange(size)[:, None] * sample.tasks
        times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        yield times.astype(np.float64).take(sample.task, axis=1)


def bootstrap_intervals(
    sample: Sample, rng: np.random.Generator, *, ranking: bool = True
) -> dict[str, Interval]:
    """Return intervals for confidence, overconfidence, Brier, AUROC and gamma, where data allow.

    Without `ranking`, the last two are left out, which is quicker and changes no other.
    """
    if sample.tasks < FEWEST_TASKS:
        return {}
    totals = _resampled_totals(sample, rng, ranking)
    imagined = rng.poisson(size=_DRAWS).astype(np.float64) * (len(sample) / sample.tasks)
    lowest, highest = sample.probability[[0, -1]]
    variants = [_figures(totals, np.zeros(_DRAWS), lowest, passed=True, at_top=False)]
    for passed, at_top in product((False, True), repeat=2):
        p = highest if at_top else lowest
        variants.append(_figures(totals, imagined, p, passed=passed, at_top=at_top))

    means = "overconfidence", "brier", "confidence"
    names = [name for name in means if sample.tasks >= fewest_tasks(name)]
    tasks_with = [np.unique(sample.task[sample.passed == outcome]) for outcome in (False, True)]
    if ranking and min(map(len, tasks_with)) >= _FEWEST_OF_EACH_OUTCOME and lowest < highest:
        names += RANKING
    ends = {name: _ends(variants, name) for name in dict.fromkeys([*names, "confidence"])}
    stated = ends["confidence"] if "confidence" in names else (float(lowest), float(highest))
    ends["overconfidence"] = _narrowed(ends["overconfidence"], stated, sample)
    return {name: ends[name] for name in names if ends[name][1] - ends[name][0] > 1e-9}


def _ends(variants: list[dict[str, Floats]], name: str) -> Interval:
    draws = np.array([variant[name] for variant in variants])
    quantile = np.nanquantile if np.isnan(draws).any() else np.quantile
    ends = quantile(draws, [0.025, 0.975], axis=1)
    return float(ends.min()), float(ends.max())


def _narrowed(overconfidence: Interval, confidence: Interval, sample: Sample) -> Interval:
    """Clip the overconfidence interval to what those of confidence and the pass rate allow.

    A resample often misses a few failures altogether, so the bootstrap alone cannot rule out a
    pass rate of 100%. Wilson's interval, here with a continuity correction, can.
    """
    n = effective_size(sample.passed, np.ones(len(sample)), sample.episode, sample.task)
    passes = float(sample.passed.mean()) * n
    least, most = wilson(max(0, passes - 0.5), n)[0], wilson(min(n, passes + 0.5), n)[1]
    return (
        max(overconfidence[0], confidence[0] - most),
        min(overconfidence[1], confidence[1] - least),
    )


def _resampled_totals(sample: Sample, rng: np.random.Generator, ranking: bool) -> dict[str, Floats]:
    p, y = sample.probability, sample.passed
    columns = {"passes": y * 1.0, "failures": ~y * 1.0, "confidence": p, "brier": (p - y) ** 2}
    # An imagined task ties with the rows at its end of the scale, and is ranked against the rest.
    ends = {"bottom": slice(int(p.searchsorted(p[0], "right")), None)}
    ends["top"] = slice(int(p.searchsorted(p[-1], "left")))
    counter = PairCounter(sample)
    batches = []
    for weights in resampled_weights(sample, rng):
        batch = {name: np.einsum("ij,j->i", weights, column) for name, column in columns.items()}
        if ranking:
            for outcome, (end, rest) in product(("passes", "failures"), ends.items()):
                batch[f"{outcome} off {end}"] = np.einsum(
                    "ij,j->i", weights[:, rest], columns[outcome][rest]
                )
            pairs = counter.count(weights)
            batch |= {"concordant": pairs.concordant, "discordant": pairs.discordant}
        batches.append(batch)
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _figures(
    totals: dict[str, Floats], extra: Floats, p: float, *, passed: bool, at_top: bool
) -> dict[str, Floats]:
    """Compute each resample's statistics, with `extra` episodes at one end of the forecasts."""
    passes = totals["passes"] + extra * passed
    failures = totals["failures"] + extra * (not passed)
    n = passes + failures
    confidence = (totals["confidence"] + extra * p) / n
    means = {
        "confidence": np.minimum(confidence, 1),
        "overconfidence": np.clip(confidence - passes / n, -1, 1),
        "brier": np.minimum((totals["brier"] + extra * (p - passed) ** 2) / n, 1),
    }
    if "concordant" not in totals:
        return means
    rivals = totals[f"{'failures' if passed else 'passes'} off {'top' if at_top else 'bottom'}"]
    pairs = Pairs(
        concordant=totals["concordant"] + extra * rivals * (passed == at_top),
        discordant=totals["discordant"] + extra * rivals * (passed != at_top),
        total=passes * failures,
    )
    return means | {"auroc": pairs.auroc(), "gamma": pairs.gamma()}
