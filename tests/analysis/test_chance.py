"""Measured chance across episodes, and the stopping rule, against planted truths."""

import sys

import numpy as np
import pytest
from support.commands import cli, records
from support.shared import DATA, ROOT, needs_shared_data

from calibtui._analysis.catalog import panels_named, view_named
from calibtui._analysis.panel import Options
from calibtui._analysis.selection import Selection, answer
from calibtui._forecasts.frame import Frame
from calibtui._stats.stopping import Runs, tasks_needed

sys.path.insert(0, str(ROOT / "benchmarks"))
import truths_chance as worlds


def answered(place, world, n, frame=lambda study: study.frame):
    view, panel = place.split("/")
    study = world(np.random.default_rng(0), n)
    return answer(*panels_named(view_named(view), panel), frame(study), Selection(), Options())[0]


@pytest.mark.parametrize(
    "world, bias, distance",
    [
        (worlds.knows_its_chance, 0, 0),  # with the rollouts' noise left in, it would be 0.14
        (worlds.twenty_points_over, 0.2, 0.2),
        (worlds.twenty_points_either_way, 0, 0.2),
    ],
)
def test_the_planted_error_is_recovered(world, bias, distance):
    _, mid = answered("chance/distance", world, 1500).values["groups"]
    assert mid["bias"]["value"] == pytest.approx(bias, abs=0.015)
    assert mid["distance"]["value"] == pytest.approx(distance, abs=0.04 if not distance else 0.01)


def test_continuations_that_err_withhold_a_verdict_that_they_could_explain():
    found = answered("chance/distance", worlds.failures_err, 200)
    assert "No verdict" in found.sentence and "that erred" in found.notes[1]


def test_the_slope_is_not_flattened_by_the_rollouts_noise():
    (group,) = answered("chance/changes", worlds.follows_by_half, 1500).values["groups"]
    assert group["slope"]["value"] == pytest.approx(0.5, abs=0.03)  # uncorrected, 0.35


def test_planted_delays_are_recovered_with_the_runs_that_never_notice():
    found = answered("chance/noticing", worlds.notices_late, 600)
    (group,) = found.values["groups"]
    shares = [group["delays"].count(delay) / group["n"] for delay in (0, 1, 2, 3, None)]
    assert shares == pytest.approx([0, 0.3, 0.4, 0.1, 0.2], abs=0.06) and group["n"] > 500
    assert "noticed the loss 2 steps late at the median" in found.sentence
    assert (
        "never noticed the loss in 7"
        in answered("chance/noticing", worlds.seldom_notices, 300).sentence
    )


@pytest.mark.parametrize(
    "place, world, needs",
    [
        ("chance/distance", worlds.knows_its_chance, "10 tasks with measured steps, and no group"),
        ("chance/changes", worlds.knows_its_chance, "10 tasks measured at two steps, and has 6"),
        ("chance/noticing", worlds.notices_late, "10 tasks with a lost run, and has 4"),
        ("ranking/estimators", worlds.one_best_estimator, "needs 10 tasks"),
        ("trust/promise", worlds.telling_scores, "needs 66 tasks with a pass"),
    ],
)
def test_too_little_data_says_how_much_is_needed(place, world, needs):
    sentence = answered(place, world, 6).sentence
    assert "too few to tell" in sentence and needs in sentence


def runs(lowest, outcome, task=None):
    n = len(lowest)
    task = np.arange(n) if task is None else task
    return Runs(np.arange(n), np.ones(n, int), lowest, outcome, task, np.full(n, 4))


def test_the_threshold_is_wilkss_limit():
    def threshold(n, **more):
        return runs(np.arange(1, n + 1) / 1000, np.ones(n), **more).threshold(0.05)

    # The tabled sample sizes for 95% coverage with 95% confidence.
    assert [threshold(n) for n in (58, 59, 92, 93, 124)] == [None, 0.001, 0.001, 0.002, 0.003]
    assert threshold(124, task=np.arange(124) // 4) is None and tasks_needed(0.05) == 66


def test_runs_that_erred_might_have_passed_so_they_lower_the_threshold():
    lowest = np.append(np.linspace(0.5, 1, 100), [0.1] * 20)
    erred, failed = (runs(lowest, np.append(np.ones(100), [end] * 20)) for end in (np.nan, 0))
    assert erred.threshold(0.05) == 0.1 and failed.threshold(0.05) > 0.5
    assert failed.steps_saved(0.5).tolist() == [0] * 100 + [3] * 20


def test_dollars_saved_are_each_runs_cost_times_its_share_of_steps():
    def priced(study):
        data = study.frame._source.data
        return Frame.of(data, read_costs=lambda index: np.full((3, len(index)), 2.0))

    (group,) = answered("trust/promise", worlds.telling_scores, 300, priced).values["groups"]
    assert group["dollars_saved"] == pytest.approx(2.0 * group["steps_saved"] / 5) != 0


@needs_shared_data
def test_the_promise_is_kept_on_held_out_math_problems():
    columns = "task=uq_problem_idx", "step=num_steps", "confidence=judge_probability"
    table = DATA / "confidence/step-scores/math.csv.gz"
    cli("import", table, "--phase", "mid", *(f"--column={one}" for one in columns))
    (group,) = records("analyse", "trust", "--panel", "promise")[0]["values"]["groups"]
    assert group["n"] == 5000 and 0.03 < group["passes_stopped"]["value"] <= 0.05
    assert group["failures_stopped"]["value"] > 0.1
