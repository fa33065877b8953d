import random

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import roc_auc_score
from support.crowds import coverage

from calibtui._stats.paired import Row, compare, pull


def rows(person, said, passed):
    pairs = enumerate(zip(said, passed, strict=True))
    return [Row(f"t{n}", person, f"{person}{n}", p, bool(y)) for n, (p, y) in pairs]


def test_each_task_weighs_alike_however_many_did_it():
    people = [
        *rows("a", [0.9, 0.2, 0.6], [1, 0, 0]),
        *rows("b", [0.5], [0]),
        Row("t0", "b", "again", 0.7, True),
        Row("t0", "b", "again", 0.1, True),
    ]
    weights = np.array([1 / 2, 1, 1, 1 / 4, 1 / 4, 1 / 4])
    p, y = np.array([r.probability for r in people]), np.array([r.passed for r in people])
    found = compare(people, rows("", [0.8] * 3, [1, 1, 0])).figures
    assert found["accuracy"].value == pytest.approx(1 / 3.25 - 2 / 3)
    assert found["confidence"].first == pytest.approx(np.average(p, weights=weights))
    assert found["brier"].first == pytest.approx(np.average((p - y) ** 2, weights=weights))
    assert found["auroc"].first == pytest.approx(roc_auc_score(y, p, sample_weight=weights))
    assert found["auroc"].second == 0.5
    assert not any(figure.interval for figure in found.values())


def test_with_one_person_it_is_the_paired_t_interval():
    ours, theirs = np.random.default_rng(0).random((2, 30))
    found = compare(rows("a", ours, ours > 0.5), rows("", theirs, ours > 0.4))
    expected = ttest_rel(ours, theirs).confidence_interval()
    assert found.figures["confidence"].interval == pytest.approx(tuple(expected), abs=0.01)
    assert not found.generalises


def test_people_who_differ_widen_the_interval_however_many_tasks_there_are():
    model = rows("", [0.5] * 60, [1, 0] * 30)
    levels = (0.3, 0.5, 0.8, 0.9)
    people = [row for p in levels for row in rows(str(p), [p] * 60, [1, 0] * 30)]
    low, high = compare(people, model).figures["confidence"].interval
    assert high - low == pytest.approx(2 * 3.182 * np.std(levels, ddof=1) / 2, rel=0.1)


def test_agreeing_on_every_task_leaves_doubt_and_one_class_has_no_auroc():
    found = compare(rows("a", [0.9] * 10, [1] * 10), rows("", [0.9] * 10, [1] * 10)).figures
    assert found["accuracy"].interval == pytest.approx((-0.226, 0.226), abs=0.001)
    assert found["confidence"].interval is None
    assert (found["auroc"].value, found["auroc"].interval) == (None, None)


def test_the_order_of_the_rows_changes_nothing():
    rng = np.random.default_rng(1)
    people = [row for name in "abcde" for row in rows(name, rng.random(12), rng.random(12) < 0.5)]
    model = rows("", rng.random(12), rng.random(12) < 0.5)
    found = compare(people, model)
    for seed in range(8):
        assert compare(random.Random(seed).sample(people, 60), model[::-1]) == found


def test_unshared_tasks_are_refused():
    with pytest.raises(ValueError, match="same tasks"):
        compare(rows("a", [0.5] * 3, [1] * 3), rows("", [0.5] * 2, [1] * 2))


def test_pull_is_the_share_of_the_gap_that_was_closed():
    first, shown = np.random.default_rng(2).random((2, 100))
    before = rows("a", first, first > 0.5)
    assert pull(before, first + (shown - first) / 4, shown).value == pytest.approx(0.25)
    assert pull(before, shown, first).value is None


def test_answering_loosely_is_not_taken_for_being_swayed():
    first, second, shown = np.random.default_rng(3).random((3, 400))
    assert np.polyfit(shown - first, second - first, 1)[0] > 0.4
    low, high = pull(rows("a", first, first > 0.5), second, shown).interval
    assert low < 0 < high < 0.25


@pytest.mark.parametrize("watching", [False, True])
def test_intervals_hold_the_truth_with_few_people(watching):
    held = coverage(4, 15, 50, watching=watching)
    assert len(held) == 5
    assert min(held.values()) >= 0.85
