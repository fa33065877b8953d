"""Run as a script for a longer simulation of coverage and false positives."""

import math
from itertools import permutations

import numpy as np
import pytest

from calibtui._stats.decisions import area_under_risk, deal_folds, fit_rule, sweep
from calibtui._stats.influence import Units
from calibtui._stats.intervals import wilson
from calibtui._stats.recalibration import meaning, recalibrate

LEVELS = np.arange(1, 20) / 20
CHANCES = {
    "calibrated": LEVELS,
    "overconfident": LEVELS**2,
    "weak": 0.35 + 0.3 * LEVELS,
    "blind": np.full(19, 0.5),
}


def study(rng, chances, tasks, repeats=1):
    task = np.repeat(np.arange(tasks), repeats)
    level = rng.integers(19, size=tasks)[task]
    luck = np.where(rng.random(len(task)) < 0.7, rng.random(tasks)[task], rng.random(len(task)))
    return LEVELS[level], luck < chances[level], Units(np.ones(len(task)), task)


def simulate(studies, kind, tasks, repeats=1):
    """How often each interval holds the true gain of what was fitted, and claims a gain."""
    rng, chances, results = np.random.default_rng(4), CHANCES[kind], []
    worth = 2 * chances - 1
    for _ in range(studies):
        p, y, units = study(rng, chances, tasks, repeats)
        rule, fit = fit_rule(p, 2.0 * y - 1, units, swing=2), recalibrate(p, y, units)
        truth = (worth * (rule.threshold <= LEVELS)).mean() - max(0, worth.mean())
        mapped = np.interp(LEVELS, fit.stated, fit.meant)
        saved = ((LEVELS - chances) ** 2 - (mapped - chances) ** 2).mean()
        (a, b), (c, d) = rule.gain.interval, fit.gain.interval
        results.append((a <= truth <= b, a > 0, c <= saved <= d, c > 0))
    names = ("rule covers", "rule claims", "map covers", "map claims")
    return dict(zip(names, np.mean(results, axis=0).round(3).tolist(), strict=True))


def test_meaning_is_the_pass_rate_near_that_confidence():
    p = [0.85, 0.95, 0.9, 0.9, 0.9, 0.84, 0.2]
    y = [1, 0, 0, 1, 0, 1, 1]
    value, interval = meaning(p, y, None, None, 0.9)
    assert (value, *interval) == pytest.approx((0.4, *wilson(2, 5)))
    assert meaning(p, y, None, None, 0.2) is None
    assert meaning(p, y, None, list("aabcdef"), 0.9) is None
    assert meaning([], [], [], [], 0.9) is None


def test_meaning_weighs_forecasts_alike():
    episodes = ["long"] * 20 + list("abcd")
    value, _ = meaning([0.9] * 24, [0] * 20 + [1] * 4, episodes, episodes, 0.9)
    assert value == pytest.approx(4 / 24)


def test_area_under_risk_is_the_mean_over_orders_of_ties():
    score, failed = np.array([0.9, 0.9, 0.5, 0.5, 0.5]), np.array([0, 1, 1, 1, 0.0])
    grid = (np.arange(5000) + 0.5) / 1000
    risks = [
        np.interp(grid, range(6), np.append(0, failed[list(order)].cumsum())) / grid
        for order in permutations(range(5))
        if (np.diff(score[list(order)]) <= 0).all()
    ]
    found = area_under_risk(sweep(score, failed))
    assert found == pytest.approx(np.mean(risks), abs=1e-6)


def test_the_map_and_its_held_out_score_match_scikit_learn():
    isotonic = pytest.importorskip("sklearn.isotonic")
    p, y, units = study(np.random.default_rng(0), CHANCES["overconfident"], 50, 3)
    found, fold = recalibrate(p, y, units), deal_folds(units.task, 0)
    model = isotonic.IsotonicRegression(out_of_bounds="clip")
    assert np.interp(p, found.stated, found.meant) == pytest.approx(model.fit(p, y).predict(p))
    errors = [
        model.fit(p[fold != k], y[fold != k]).predict(p[fold == k]) - y[fold == k]
        for k in range(10)
    ]
    assert found.held_out == pytest.approx((np.concatenate(errors) ** 2).mean())


@pytest.mark.parametrize("cost", [0.3, 1, 4])
def test_a_rule_is_the_best_by_brute_force_without_each_fold(cost):
    p, y, units = study(np.random.default_rng(1), CHANCES["calibrated"], 60, 2)
    payoff = np.where(y, 1.0, -cost)
    rule, fold = fit_rule(p, payoff, units, swing=1 + cost), deal_folds(units.task, 0)

    def best(rows):
        return max([*np.unique(p), math.inf], key=lambda t: round(payoff[rows & (p >= t)].sum(), 9))

    assert ((p >= rule.threshold) == (p >= best(fold >= 0))).all()
    assert (rule.kept == (p >= np.array([best(fold != k) for k in range(10)])[fold])).all()
    assert rule.gain.value == pytest.approx((payoff * rule.kept).mean() - max(0, payoff.mean()))


def test_a_tasks_own_outcomes_never_decide_its_fate():
    p, y, units = study(np.random.default_rng(2), CHANCES["blind"], 12, 5)
    kept = fit_rule(p, 2.0 * y - 1, units, swing=2).kept
    for task in range(12):
        own = units.task == task
        flipped = fit_rule(p, 2.0 * (y ^ own) - 1, units, swing=2)
        assert (flipped.kept[own] == kept[own]).all()


def test_the_luckiest_of_many_alternatives_gets_no_credit_for_its_luck():
    rng = np.random.default_rng(3)
    p, _, units = study(rng, CHANCES["blind"], 40)
    trials = rng.choice([-1.0, 1.0], (40, 30, 40))
    assert trials.mean(axis=2).min(axis=1).mean() < -0.25
    rules = [fit_rule(p, each, units, swing=2, intervals=False) for each in trials]
    assert abs(np.mean([rule.always for rule in rules])) < 0.1


def test_gains_are_covered_and_not_invented():
    blind, informed = simulate(80, "blind", 40), simulate(80, "calibrated", 200)
    assert blind["rule claims"] <= 0.03 and informed["map claims"] <= 0.03
    assert informed["rule claims"] > 0.9
    assert min(each[f"{n} covers"] for each in (blind, informed) for n in ("rule", "map")) >= 0.9


if __name__ == "__main__":
    for kind in CHANCES:
        for size in ((12, 1), (50, 3), (400, 1)):
            print(kind, size, simulate(1000, kind, *size))
