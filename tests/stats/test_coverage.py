"""Do 95% intervals hold the truth? Run this file as a script for the full table."""

from collections import defaultdict

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from calibtui._stats.summary import summarize

DESIGNS = [(5, 1), (10, 1), (50, 1), (200, 1), (10, 5), (30, 5)]  # tasks, repeats


def study(rng, tasks, repeats, power):
    """Forecasts of 50-95% that come true with chance p**power. A task's repeats are alike."""
    p = np.repeat(rng.integers(10, 20, size=tasks) / 20, repeats)
    chance = p[::repeats] ** power
    own_chance = np.repeat(rng.beta(chance, 1 - chance), repeats)
    return p, rng.random(len(p)) < own_chance, np.repeat(np.arange(tasks), repeats)


def true_figures(power):
    p, y = np.tile(np.arange(10, 20) / 20, 2), np.repeat([True, False], 10)
    mass = np.where(y, p**power, 1 - p**power) / 10
    signs = np.sign(p[y][:, None] - p[~y]) * np.outer(mass[y], mass[~y])
    return {
        "accuracy": mass @ y,
        "confidence": mass @ p,
        "overconfidence": mass @ (p - y),
        "brier": mass @ (p - y) ** 2,
        "auroc": roc_auc_score(y, p, sample_weight=mass),
        "gamma": signs.sum() / np.abs(signs).sum(),
    }


def coverage(tasks, repeats, power, runs):
    rng = np.random.default_rng(0)
    truth, hits = true_figures(power), defaultdict(list)
    for seed in range(runs):
        p, y, task = study(rng, tasks, repeats, power)
        summary = summarize(p, y, tasks=task, seed=seed)
        for name, (low, high) in summary.intervals.items():
            hits[name].append(low <= truth[name] <= high)
        if power == 1:
            hits["under the floor"].append(summary.ece <= summary.ece_floor_high)
    return {name: float(np.mean(each)) for name, each in sorted(hits.items())}


@pytest.mark.parametrize(("tasks", "repeats", "power"), [(10, 1, 3), (20, 4, 1)])
def test_intervals_hold_the_truth(tasks, repeats, power):
    rates = coverage(tasks, repeats, power, runs=100)
    assert set(true_figures(power)) <= set(rates)
    assert min(rates.values()) >= 0.89, rates


if __name__ == "__main__":
    for design in DESIGNS:
        for power in (1, 3):
            rates = coverage(*design, power, runs=1000)
            print(design, f"p**{power}", *(f"{name} {rate:.1%}" for name, rate in rates.items()))
