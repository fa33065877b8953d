import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support.frames import ask, frame_of

from calibtui._analysis.views.checks import VIEW
from calibtui._stats.discrimination import without_each_task


def test_what_was_left_out_is_counted_and_bounds_the_pass_rate():
    frame = frame_of([0.9, 0.8, None, 0.5, 0.5], [True, True, False, "error", None])
    found = ask(VIEW, "Sample", frame)
    (row,) = found.table.rows
    assert row.cells == ["model", "2", "2", "1", "1", "1", "100%", "40–80%"]
    assert frame.episode_ids(row.behind) == ["e2", "e3", "e4"]
    assert found.sentence == "model has 3 of 5 episodes left out (60%)."


def test_repeated_failures_of_one_task_are_said_to_be_one_task():
    frame = frame_of([0.2] * 3 + [0.9] * 20, [0] * 3 + [1] * 20, task=[0] * 3 + [*range(1, 21)])
    found = ask(VIEW, "Failures", frame)
    assert found.sentence.startswith("model has 3 failures on 1 task. With under 10 tasks")
    assert found.values["groups"][0]["auroc_without_one_task"] is None
    assert found.table.rows[0].behind.tolist() == [0, 1, 2]


@pytest.mark.parametrize("seed", range(3))
def test_dropping_each_task_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    p, y = rng.random(60).round(1), rng.random(60) < 0.6
    task = np.arange(60) % 12
    expected = [roc_auc_score(y[kept], p[kept]) for kept in (task != each for each in range(12))]
    assert without_each_task(p, y, task) == pytest.approx(expected)


def test_ceilings_are_named_only_where_they_are():
    high = ask(VIEW, "Ceilings", frame_of([0.95] * 15 + [0.6] * 5, [1] * 19 + [0]))
    assert high.table.rows[0].cells == ["model", "95%", "75%", "0%", "2", "95%", "75%"]
    assert "needs harder tasks" in high.sentence
    spread = ask(VIEW, "Ceilings", frame_of([0.2, 0.4, 0.6, 0.8], [0, 1, 0, 1]))
    assert spread.sentence.startswith("No pass rate or confidence")


def test_a_yes_or_no_is_at_a_ceiling_only_if_it_hardly_varies():
    def sentence(yeses):
        said = [1] * yeses + [0] * (20 - yeses)
        return ask(VIEW, "Ceilings", frame_of(said, [0, 1] * 10, variant="neutral yes-no")).sentence

    assert sentence(12).startswith("No pass rate or confidence")
    assert sentence(19) == "Gives one answer, yes or no, on 95% or more: model."


def test_a_few_hard_items_stand_out_from_chance_and_even_ones_do_not():
    who, task = np.divmod(np.arange(1000), 100)

    def items(passed):
        frame = frame_of([0.9] * 1000, passed, participant=list(map(str, who)), task=task)
        return ask(VIEW, "Items", frame).values["groups"][0]

    hard, even = items(task >= 4), items(np.random.default_rng(0).random(1000) < 0.8)
    assert [item["task"] for item in hard["items"]] == [f"set/{n}" for n in range(4)]
    assert (hard["tasks_holding_half"], hard["failures"]) == (2, 40)
    assert hard["by_chance"] > 10
    assert abs(even["tasks_holding_half"] - even["by_chance"]) <= 3


def test_the_episodes_needed_match_the_textbook_and_repeats_count_for_less():
    def needed(copies, **options):
        task = np.arange(100).repeat(copies)
        found = ask(VIEW, "Precision", frame_of([0.5] * len(task), task < 50, task=task), **options)
        return found.values["groups"][0]["accuracy"]["more_episodes"]

    assert 100 + needed(1) == pytest.approx(1.96**2 * 0.25 / 0.05**2, rel=0.03)
    assert needed(3) == pytest.approx(3 * needed(1), abs=3)
    assert needed(1, precision=0.2) == 0


def test_running_that_many_more_gives_about_the_wanted_width():
    rng = np.random.default_rng(0)

    def found(size):
        p = rng.random(size)
        return ask(VIEW, "Precision", frame_of(p, rng.random(size) < p), precision=0.02).values

    more = found(400)["groups"][0]["auroc"]["more_episodes"]
    assert found(400 + more)["groups"][0]["auroc"]["half_width"] == pytest.approx(0.02, rel=0.15)
