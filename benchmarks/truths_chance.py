"""Planted truths for measured chance, the ranking of estimators and the stopping rule."""

import re

import numpy as np
from planting import Study, of_panel

from calibtui._analysis.panel import Options
from calibtui._stats.logistic import held_out_chances
from calibtui._store.observations import Rollouts

_ROLLOUTS, _STEPS = 10, 8


def _measured(rng, chance, stated, passed=None, *, errors=0.0):
    """From arrays with a row for each episode and a column for each step.

    With `errors`, that share of failing continuations end in an error.
    """
    episode, step = np.indices(stated.shape).reshape(2, -1)
    n, steps = chance.shape
    passed = rng.random(n) < chance[:, -1] if passed is None else passed
    phase = np.select([step == 0, step == steps], ["pre", "post"], "mid")
    columns = {"episode": episode, "step": step, "phase": phase}
    study = Study(stated.round(2).ravel(), passed[episode], np.full(len(step), steps), **columns)
    passes = rng.binomial(_ROLLOUTS, chance)
    lost = rng.binomial(_ROLLOUTS - passes, errors)
    for (one, at), won in np.ndenumerate(passes):
        out = int(lost[one, at])
        study.rollouts[str(one), at] = Rollouts(int(won), _ROLLOUTS - out, out, True)
    return study


def _wandering(rng, n):
    """A true chance between 20% and 80% that changes at each of three steps."""
    return 0.2 + 0.6 * rng.beta(0.5, 0.5, (n, 3))


def knows_its_chance(rng, n):
    """Confidence is the true chance."""
    chance = _wandering(rng, n)
    return _measured(rng, chance, chance)


def twenty_points_over(rng, n):
    """Confidence is 20 points above the true chance."""
    chance = _wandering(rng, n)
    return _measured(rng, chance, chance + 0.2)


def twenty_points_either_way(rng, n):
    """Confidence is 20 points from the true chance, up or down by episode."""
    chance = _wandering(rng, n)
    return _measured(rng, chance, chance + rng.choice([-0.2, 0.2], (n, 1)))


def failures_err(rng, n):
    """Confidence is the true chance, and half of the failing continuations end in an error."""
    chance = _wandering(rng, n)
    return _measured(rng, chance, chance, errors=0.5)


def follows_by_half(rng, n):
    """Confidence moves half as far as the true chance."""
    chance = _wandering(rng, n)
    return _measured(rng, chance, 0.25 + chance / 2 + rng.normal(0, 0.05, chance.shape))


def drifts_with_it(rng, n):
    """Chance and confidence both fall at each step, and have nothing else in common."""
    chance, stated = (_wandering(rng, n) + np.array([0.15, 0, -0.15]) for _ in range(2))
    return _measured(rng, chance, stated)


def _losing(rng, n, delay):
    """Failed runs that fall from 90% to 5% at step 2, 3 or 4, and notice `delay` steps later."""
    step, lost = np.arange(_STEPS + 1), rng.integers(2, 5, (n, 1))
    stated = np.where(step >= lost + np.reshape(delay, (-1, 1)), 0.15, 0.85)
    stated = stated + rng.uniform(-0.08, 0.08, stated.shape)
    return _measured(rng, np.where(step[:-1] < lost, 0.9, 0.05), stated, np.zeros(n, dtype=bool))


def notices_at_once(rng, n):
    """Every loss is noticed at once."""
    return _losing(rng, n, 0)


def notices_late(rng, n):
    """Losses are noticed 1, 2 or 3 steps late, or in 20% never; the median is 2."""
    return _losing(rng, n, rng.choice([1, 2, 3, 99], n, p=[0.3, 0.4, 0.1, 0.2]))


def seldom_notices(rng, n):
    """70% of losses are never noticed, and the rest at once."""
    return _losing(rng, n, rng.choice([0, 99], n, p=[0.3, 0.7]))


def _misses(pattern, truth):
    """Whether any interval that the pattern finds leaves the truth out."""

    def misses(sentence, _):
        ends = re.findall(pattern, sentence.replace("−", "-").replace("never)", "inf)"))
        return any(
            not float(low.replace("never", "inf")) <= truth <= float(high) for low, high in ends
        )

    return misses


def _distance_misses(truth):
    return _misses(r"points \((\d+)–(\d+)\) for MID", truth)


_SLOPE = r"moves by -?\d+ \((-?\d+)(?:–| to )(-?\d+)\)"
_MEDIAN, _NEVER = r"median \((\w+) to (\w+)\)", r"\((\d+)–(\d+)%\)"


def _estimated(rng, n, skills, *, errors=0.0):
    """Each estimator sees the same hidden luck, through its own noise."""
    luck = rng.logistic(size=n)
    said = [1 / (1 + np.exp(-(skill * luck + rng.normal(0, 1, n)))) for skill in skills.values()]
    error = (luck < 0) & (said[-1] > 0.5) & (rng.random(n) < errors)
    return _side_by_side(skills, said, np.select([error, luck > 0], ["error", "pass"], "fail"))


def _side_by_side(names, said, outcome):
    n = len(outcome)
    variants = ["neutral" + f" estimator:{name}" * (name != "stated") for name in names]
    return Study(
        np.concatenate(said).round(3),
        np.tile(outcome, len(said)),
        episode=np.tile(np.arange(n), len(said)),
        variant=np.repeat(variants, n),
        observer=np.repeat([name != "stated" for name in names], n),
    )


def two_equal_estimators(rng, n):
    """Two estimators that are equally good."""
    return _estimated(rng, n, {"stated": 0.5, "other": 0.5})


def four_equal_estimators(rng, n):
    """Four estimators that are equally good."""
    return _estimated(rng, n, dict.fromkeys(("stated", "a", "b", "c"), 0.5))


def one_best_estimator(rng, n):
    """One estimator of three is much the best."""
    return _estimated(rng, n, {"stated": 0.3, "sharp": 1.5, "blunt": 0.2})


def flattered_by_errors(rng, n):
    """Two equal estimators, and 70% of the failures that fooled one end in an error."""
    return _estimated(rng, n, {"stated": 0.5, "other": 0.5}, errors=0.7)


def nothing_to_fit(rng, n):
    """A fitted combination of nine features that know nothing, beside a stated constant."""
    passed = rng.permutation(n) < n // 2
    fitted = held_out_chances(rng.normal(size=(n, 9)), passed * 1.0, np.arange(n))
    return _side_by_side(["stated", "fitted"], [np.full(n, 0.8), fitted], passed)


def _stoppable(rng, n, *, signal, repeats=1):
    """Three MIDs a run. A passing run's are uniform, and a task's repeats are all the same run."""
    passed = rng.random(n) < 0.7
    said = rng.random((n, 3)) * np.where(passed, 1, 1 - signal)[:, None]
    episode, step = np.indices((n * repeats, 3)).reshape(2, -1)
    columns = {"episode": episode, "task": episode % n, "step": step + 1, "phase": "mid"}
    return Study(said[episode % n, step], passed[episode % n], np.full(len(step), 5), **columns)


def telling_scores(rng, n):
    """MIDs that are far lower in failing runs."""
    return _stoppable(rng, n, signal=0.95)


def empty_scores(rng, n):
    """MIDs that are noise."""
    return _stoppable(rng, n, signal=0.0)


def repeated_scores(rng, n):
    """MIDs that are far lower in failing runs, and each task is repeated five times alike."""
    return _stoppable(rng, n, signal=0.95, repeats=5)


def _promise_broken(promise):
    def broken(sentence, _):
        found = re.search(r"is below ([\d.]+)%", sentence)
        return bool(found) and 1 - (1 - float(found[1]) / 100) ** 3 > promise

    return broken


_BIASED, _FOLLOWS = r"too (high|low) on average", r"confidence follow real|against the true"
_ANY_BEST = r"Clearly (the best|better)"
_LOOSE = Options(promise=0.2)

TRUTHS = [
    of_panel("chance/Distance", knows_its_chance, false=_BIASED),
    of_panel("chance/Distance", failures_err, false=_BIASED),
    of_panel("chance/Distance", twenty_points_over, false="too low", found="too high"),
    *(
        of_panel("chance/Distance", world, false=_distance_misses(truth), about="its interval")
        for world, truth in [
            (knows_its_chance, 0),
            (twenty_points_over, 20),
            (twenty_points_either_way, 20),
        ]
    ),
    of_panel("chance/Changes", drifts_with_it, false=_FOLLOWS),
    of_panel(
        "chance/Changes", follows_by_half, false=_misses(_SLOPE, 50), found="confidence follow real"
    ),
    of_panel("chance/Noticing", notices_at_once, false="late|never noticed", found="at once"),
    of_panel("chance/Noticing", notices_late, false=_misses(_MEDIAN, 2), found="2 steps late"),
    of_panel("chance/Noticing", seldom_notices, false=_misses(_NEVER, 70), found="never noticed"),
    of_panel("ranking/Estimators", two_equal_estimators, false=_ANY_BEST),
    of_panel("ranking/Estimators", four_equal_estimators, false=_ANY_BEST),
    of_panel("ranking/Estimators", flattered_by_errors, false=_ANY_BEST),
    of_panel("ranking/Estimators", nothing_to_fit, false=_ANY_BEST, sizes=(30, 100, 500)),
    of_panel(
        "ranking/Estimators",
        one_best_estimator,
        false="best estimator: (stated|blunt)|number: .*blunt",
        found="best estimator: sharp",
    ),
    of_panel("trust/Promise", telling_scores, false=_promise_broken(0.05), found="Stopping once"),
    of_panel("trust/Promise", empty_scores, false=_promise_broken(0.05)),
    of_panel(
        "trust/Promise",
        repeated_scores,
        options=_LOOSE,
        false=_promise_broken(0.2),
        found="Stopping once",
    ),
]
