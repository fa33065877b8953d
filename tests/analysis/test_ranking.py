import numpy as np
import pytest
from scipy.stats import norm
from sklearn import metrics
from support.frames import ask, frame_of

from calibtui._analysis.views.ranking import VIEW
from calibtui._stats.discrimination import auroc
from calibtui._stats.influence import Units


def world(rng, tasks, repeats=1, separation=1.0, rate=0.7):
    """Repeats share an outcome and most of a forecast. The true AUROC is Φ(separation / √2)."""
    task = np.arange(tasks).repeat(repeats)
    y = (rng.random(tasks) < rate)[task]
    noise = 0.8 * rng.normal(size=tasks)[task] + 0.6 * rng.normal(size=len(task))
    return norm.cdf(separation * y + noise), y, task


def placements(p, y):
    """DeLong's components, from every pair."""
    wins = (np.sign(p[y][:, None] - p[~y]) + 1) / 2
    return wins.mean(axis=1), wins.mean(axis=0)


def delong(of_passes, of_failures):
    return np.sqrt(sum(each.var(ddof=1) / len(each) for each in (of_passes, of_failures)))


@pytest.mark.parametrize("seed", range(3))
def test_roc_auroc_and_gamma_agree_with_counting_every_pair(seed):
    p, y, _ = world(np.random.default_rng(seed), 400)
    p = p.round(1)
    found = ask(VIEW, "ROC", frame_of(p, y))
    (group,), (curve,) = found.values["groups"], found.figure.series
    expected = metrics.roc_curve(y, p, drop_intermediate=False)
    np.testing.assert_allclose([curve.x, curve.y], expected[:2])
    assert group["auroc"] == pytest.approx(metrics.roc_auc_score(y, p))
    assert group["delong_se"] == pytest.approx(delong(*placements(p, y)))
    # The bootstrap's imagined task makes it somewhat wider than DeLong's.
    assert 1 < np.ptp(group["interval"]) / 2 / (1.96 * group["delong_se"]) < 1.2
    assert "Clearly better than chance" in found.sentence
    signs = np.sign(p[y][:, None] - p[~y])
    (group,) = ask(VIEW, "Gamma", frame_of(p, y)).values["groups"]
    assert group["gamma"] == pytest.approx(signs.sum() / np.abs(signs).sum())
    assert group["tied"] == pytest.approx((signs == 0).mean())


def test_copies_of_a_task_do_not_narrow_the_interval():
    p, y, task = world(np.random.default_rng(0), 60)
    (once,) = ask(VIEW, "ROC", frame_of(p, y)).values["groups"]
    copied = ask(VIEW, "ROC", frame_of(p.repeat(5), y.repeat(5), task=task.repeat(5)))
    # The draws differ. Were the copies taken as independent, each end would move far more.
    assert copied.values["groups"][0]["interval"] == pytest.approx(once["interval"], abs=0.02)
    assert copied.values["groups"][0]["delong_se"] is None


def test_the_paired_test_is_delongs_on_the_shared_tasks():
    rng = np.random.default_rng(0)
    p, y, task = world(rng, 2100)
    worse = norm.cdf(norm.ppf(p) + rng.normal(size=len(p)))[:2000]
    frame = frame_of(
        [*worse, *p],
        [*y[:2000], *y],
        task=[*task[:2000], *task],
        participant=["blurred"] * 2000 + ["sharp"] * 2100,
    )
    found = ask(VIEW, "Paired", frame)
    (pair,) = found.values["pairs"]
    changes = list(map(np.subtract, placements(p[:2000], y[:2000]), placements(worse, y[:2000])))
    assert (pair["tasks"], pair["difference"]) == (2000, pytest.approx(changes[0].mean()))
    assert np.ptp(pair["interval"]) / 2 == pytest.approx(1.96 * delong(*changes), rel=0.02)
    assert "sharp clearly tells its passes from its failures better than blurred" in found.sentence


def test_the_best_of_many_equals_is_not_called_better():
    p, y, task = world(np.random.default_rng(0), 1200)
    frame = frame_of(p, y, task=task % 100, participant=[f"m{n}" for n in task // 100])
    found = ask(VIEW, "Paired", frame)
    assert len(found.table.rows) == 11
    for pair in found.values["pairs"]:
        assert pair["p_adjusted"] == min(1, 66 * pair["p"])
    assert "No difference is clear" in found.sentence


def test_one_class_has_no_auroc_and_ties_have_no_gamma():
    assert ask(VIEW, "ROC", frame_of([1] * 10, True)).values["groups"][0]["auroc"] is None
    tied = frame_of([0.9] * 10, [1, 0] * 5)
    assert ask(VIEW, "ROC", tied).values["groups"][0]["auroc"] == 0.5
    assert ask(VIEW, "Gamma", tied).values["groups"][0]["gamma"] is None


def coverage(tasks, trials, **design):
    """How often an interval holds the truth, and how often two equals are called different."""
    rng, held, alarms = np.random.default_rng(tasks), [], []
    truth = norm.cdf(design.get("separation", 1) / 2**0.5)
    for _ in range(trials):
        p, y, task = world(rng, tasks, **design)
        units = Units(np.ones(len(p)), task)
        other, their_y, _ = world(rng, tasks, **design)
        ours, theirs = auroc(p, y, units), auroc(other, their_y, units)
        if ours and (interval := ours.finding().interval):
            held.append(interval[0] <= truth <= interval[1])
            if theirs and (chance := ours.minus(theirs).finding().p) is not None:
                alarms.append(chance < 0.05)
    return round(float(np.mean(held)), 3), round(float(np.mean(alarms)), 3)


def test_intervals_hold_the_truth_when_tasks_repeat():
    held, alarms = coverage(60, 300, repeats=4)
    assert 0.92 <= held <= 0.99
    assert alarms <= 0.08


if __name__ == "__main__":
    for tasks in (20, 60, 300):
        for design in ({}, {"repeats": 4}, {"separation": 2.3}, {"rate": 0.9}):
            print(tasks, design, coverage(tasks, 1000, **design))


def test_several_curves_are_drawn_apart_each_with_its_own_area():
    p, y = [0.9, 0.1, 0.1, 0.9], [True, False, True, False]
    figure = ask(VIEW, "ROC", frame_of(p, y, participant=list("aabb"))).figure
    assert [(name, plot.sides[1]) for name, plot in figure.plots] == [
        ("a", "AUROC 1.00"),
        ("b", "AUROC 0.00"),
    ]
