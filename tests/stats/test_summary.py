import dataclasses
import math

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import brier_score_loss, roc_auc_score

from calibtui._stats.calibration import bin_index
from calibtui._stats.intervals import student_t, wilson
from calibtui._stats.summary import Summary, summarize


def random_rows(seed):
    """Tied forecasts, several to an episode, with several episodes to a task."""
    rng = np.random.default_rng(seed)
    episode = rng.integers(40, size=120)
    passed = (rng.random(40) < 0.6)[episode]
    return rng.integers(21, size=120) / 20, passed, episode, episode // 3


def test_certainty_shares_the_last_bin():
    summary = summarize([0.95, 1], [1, 0])
    assert [each.count for each in summary.bins] == [2]
    assert summary.ece == pytest.approx(0.475)


def test_zero_is_counted():
    summary = summarize([0, 0.9], [1, 1])
    assert sum(each.count for each in summary.bins) == 2
    assert summary.ece == pytest.approx(0.55)


def test_each_edge_opens_its_own_bin():
    for percent in range(101):
        assert bin_index(percent / 100) == min(percent // 10, 9)
    assert bin_index(1 - 0.9) == 1
    assert [each.low for each in summarize([0.3, 0.6, 0.7], [1, 0, 1]).bins] == [0.3, 0.6, 0.7]


@pytest.mark.parametrize("passed", [[1] * 5 + [0] * 5, [0, 1] * 5])
def test_equal_mass_bins_keep_ties_together(passed):
    summary = summarize([0.9] * 10, passed, equal_mass=True)
    assert (summary.ece, summary.auroc, summary.gamma) == (pytest.approx(0.4), 0.5, None)
    assert not {"auroc", "gamma", "confidence"} & set(summary.intervals)


def test_equal_mass_bins_are_equal():
    summary = summarize(np.linspace(0, 1, 50) ** 3, [0, 1] * 25, equal_mass=True)
    assert [each.count for each in summary.bins] == [5] * 10


def test_empty_bins_are_left_out():
    bins = summarize([0.2, 0.8, 0.8], [0, 1, 0]).bins
    assert [(each.confidence, each.accuracy) for each in bins] == [(0.2, 0), (0.8, 0.5)]
    assert bins[1].interval == pytest.approx(wilson(1, 2))


def test_one_class_is_not_taken_for_certainty():
    summary = summarize([1] * 10, [True] * 10)
    assert (summary.ece, summary.auroc, summary.gamma) == (0, None, None)
    assert summary.intervals["overconfidence"][1] > 0.2
    assert summary.intervals["brier"][1] > 0.2


def test_perfect_separation_is_not_taken_for_certainty():
    low, high = summarize([0.1, 0.2, 0.3, 0.7, 0.8, 0.9], [0, 0, 0, 1, 1, 1]).intervals["auroc"]
    assert low < 0.6
    assert high == 1


def test_no_rows_and_one_row():
    assert summarize([], [], episodes=[], tasks=[]) == Summary()
    one = summarize([0.7], [True])
    assert (one.n, one.passes, one.auroc, one.brier) == (1, 1, None, pytest.approx(0.09))
    assert one.intervals == {"accuracy": wilson(1, 1)}


@pytest.mark.parametrize("seed", range(10))
def test_figures_match_independent_implementations(seed):
    p, y, episode, task = random_rows(seed)
    summary = summarize(p, y, episodes=episode, tasks=task, intervals=False)
    assert (summary.n, summary.tasks) == (len(set(episode)), len(set(task)))
    assert (summary.forecasts, summary.passes) == (120, len(set(episode[y])))
    assert summary.overconfidence == pytest.approx(np.mean(p - y))
    assert summary.brier == pytest.approx(brier_score_loss(y, p))
    assert summary.auroc == pytest.approx(roc_auc_score(y, p))
    signs = np.sign(p[y][:, None] - p[~y])
    assert summary.gamma == pytest.approx(signs.sum() / np.abs(signs).sum())
    gaps = np.bincount(np.minimum(np.rint(p * 100).astype(int) // 10, 9), p - y)
    assert summary.ece == pytest.approx(np.abs(gaps).sum() / 120)


@pytest.mark.parametrize("seed", range(5))
def test_row_order_and_label_names_change_nothing(seed):
    p, y, episode, task = random_rows(seed)
    p = p.round() * 0.5 + 0.2 if seed % 2 else p
    order = np.random.default_rng(seed).permutation(len(p))
    renamed = [("episode", label) if label % 2 else str(label) for label in episode[order]]
    shuffled = summarize(p[order], y[order], episodes=renamed, tasks=-task[order])
    assert shuffled == summarize(p, y, episodes=episode, tasks=task)


def test_intervals_are_seeded_and_optional():
    p, y, _, _ = random_rows(0)
    full = summarize(p, y)
    assert full.intervals != summarize(p, y, seed=1).intervals
    assert summarize(p, y, intervals=False) == dataclasses.replace(full, intervals={})


def test_repeating_a_forecast_or_a_task_adds_no_evidence():
    p, y, _, _ = random_rows(0)
    once = summarize(p, y)
    p, y, label = np.tile(p, 5), np.tile(y, 5), list(range(120)) * 5
    for repeated in summarize(p, y, episodes=label), summarize(p, y, tasks=label):
        assert repeated.ece_floor == pytest.approx(once.ece_floor, rel=0.05)
        for name, interval in once.intervals.items():
            assert repeated.intervals[name] == pytest.approx(interval, abs=0.05)
        assert repeated.intervals["accuracy"] == pytest.approx(once.intervals["accuracy"])


@pytest.mark.parametrize("seed", range(100))
def test_small_samples_give_sane_figures(seed):
    rng = np.random.default_rng(seed)
    episode = rng.integers(12, size=rng.integers(1, 25))
    p = rng.choice(rng.choice([0, 0.3, 0.95, 1], size=3), size=len(episode))
    y = (rng.random(12) < rng.random())[episode]
    summary = summarize(p, y, episodes=episode, tasks=episode // rng.integers(1, 3))
    assert all(math.isfinite(x) for x in vars(summary).values() if isinstance(x, float))
    assert sum(each.count for each in summary.bins) == summary.forecasts
    for name, (low, high) in summary.intervals.items():
        assert -1 <= low < high <= 1
        assert low - 1e-12 <= getattr(summary, name) <= high + 1e-12


def test_large_samples_agree_with_scipys_bootstrap():
    rng = np.random.default_rng(0)
    p = rng.random(1000)
    y = rng.random(1000) < p**2
    theirs = stats.bootstrap([(p - y) ** 2], np.mean, n_resamples=2000, method="percentile")
    assert summarize(p, y).intervals["brier"] == pytest.approx(
        tuple(theirs.confidence_interval), abs=0.004
    )


@pytest.mark.parametrize(("n", "floor"), [(9, 0.23), (50, 0.10)])
def test_noise_floor_of_a_forecaster_saying_50_to_95(n, floor):
    rng = np.random.default_rng(0)
    forecasts = rng.integers(10, 20, size=(120, n)) / 20
    runs = [summarize(p, rng.random(n) < p, intervals=False) for p in forecasts]
    assert np.mean([run.ece_floor for run in runs]) == pytest.approx(floor, abs=0.015)
    assert np.mean([run.ece for run in runs]) == pytest.approx(floor, abs=0.02)
    assert 0.01 < np.mean([run.ece > run.ece_floor_high for run in runs]) < 0.09


def test_wilson_and_t_match_scipy():
    for successes, n in [(0, 1), (0, 10), (3, 10), (10, 10), (499, 1000)]:
        theirs = stats.binomtest(successes, n).proportion_ci(method="wilson")
        assert wilson(successes, n) == pytest.approx(tuple(theirs))
    assert wilson(0, 0) == (0, 1)
    for degrees in [*range(1, 12), 1000]:
        assert student_t(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: summarize([0.5], [1, 0]), "one length"),
        (lambda: summarize([85], [1]), "0..1"),
        (lambda: summarize([None], [1]), "0..1"),
        (lambda: summarize([0.5], [None]), "true or false"),
        (lambda: summarize([0.5], [1], tasks="ab"), "2 labels for 1"),
        (lambda: summarize([0.5, 0.5], [1, 0], episodes="aa"), "two outcomes"),
        (lambda: summarize([0.5, 0.5], [1, 1], episodes="aa", tasks="ab"), "two tasks"),
        (lambda: wilson(3, 2), "between 0 and n"),
        (lambda: bin_index(math.nan), "0..1"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
