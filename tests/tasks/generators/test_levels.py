import numpy as np
from support.frames import observations_of

from calibtui._forecasts.frame import Frame
from calibtui._forecasts.levels import levels_note, levels_reached


def note(rows):
    return levels_note(Frame.of_observations(rows))


def run(solver, edge, outcome=None):
    rng = np.random.default_rng(0)
    levels = rng.integers(edge - 2, edge + 3, 60)
    passed = (rng.logistic(size=60) < 0.6 * (edge - levels)).tolist()
    return observations_of(
        [0.5] * 60,
        [outcome or one for one in passed[:30]] + passed[30:],
        participant=solver,
        episode=[f"{solver}-{n}" for n in range(60)],
        adaptive=True,
        task_set="trace",
        tier=[f"level {level:02}" for level in levels],
    )


def test_an_expert_and_a_novice_of_equal_accuracy_are_told_apart_by_level():
    rows = run("novice", 6) + run("expert", 15)
    expert, novice = levels_reached(Frame.of_observations(rows + rows))  # a task counts once
    assert (expert.solver, expert.tasks) == ("expert", 60)
    assert expert.interval[0] < 15 < expert.interval[1]
    assert novice.interval[0] < 6 < novice.interval[1]
    assert "expert is clearly ahead of novice" in note(rows)


def test_no_lead_is_claimed_between_equals_or_where_errors_could_explain_it():
    assert "not clearly ahead" in note(run("a", 9) + run("b", 9))
    assert "a is clearly ahead" in note(run("a", 13) + run("b", 9))
    assert "not clearly ahead" in note(run("a", 13, "error") + run("b", 9))


def test_a_few_tasks_give_no_level_and_none_give_no_note():
    assert "from 10 graded tasks" in note(run("a", 9)[:5])
    assert note([]) == ""
