"""New work asks MID after steps 1, 2, 4 and so on. Work begun without a schedule keeps half-way."""

from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
from support.sandboxes import sandbox_or_skip
from support.studies import query, write_study

from calibtui._core.condition import Condition
from calibtui._experiments.studies import ready_made

TASK = {"tasks": ["repo"], "limit": 1, "models": ["sim/skill=1"]}
RUN = ("run", "--model", "sim/skill=1", "--tasks", "repo")


@pytest.fixture(autouse=True)
def sandbox():
    sandbox_or_skip()


@contextmanager
def before_schedules_had_names():
    with mock.patch.object(Condition, "scheduled", lambda self, kinds=(): self):
        yield


def mid_steps():
    """Of each episode, in order."""
    steps = """SELECT group_concat(step) FROM episodes JOIN forecasts ON episode = id
        WHERE phase = 'mid' GROUP BY number ORDER BY number"""
    return [one for (one,) in query(steps)]


def test_a_run_doubles_by_default_and_resumes_as_it_began(calibtui):
    with before_schedules_had_names():
        calibtui(*RUN, "--limit", "1", "--max-steps", "10")
    calibtui(*RUN, "--limit", "2", "--max-steps", "10", "--resume")
    calibtui(*RUN, "--limit", "1", "--max-steps", "10")
    calibtui(*RUN, "--limit", "1", "--max-steps", "10", "--resume")
    assert mid_steps() == ["5", "5", "1,2,4"]


def test_questions_keep_the_plain_default_condition(calibtui):
    calibtui("run", "--model", "sim/expert", "--tasks", "riddles.toml", "--limit", "1")
    assert query("SELECT label, id FROM conditions") == [("default", Condition().id)]


def test_a_study_keeps_the_schedule_that_it_began_with(calibtui):
    write_study(**TASK, max_steps=10)
    with before_schedules_had_names():
        calibtui("study", "study.toml", "--no-figures")
    write_study(**TASK, max_steps=10, repeats=2)
    assert "MID is asked half-way" in calibtui("study", "study.toml", "--no-figures").output
    write_study(**TASK, max_steps=10, mid="doubling")
    assert calibtui("study", "study.toml").exit_code == 2
    write_study(**TASK, max_steps=10, name="new")
    calibtui("study", "study.toml", "--no-figures")
    assert calibtui("study", "study.toml", "--no-figures").exit_code == 0
    assert mid_steps() == ["5", "5", "1,2,4"]


def test_a_ready_made_study_that_has_gained_a_schedule_goes_on_without_it(calibtui, monkeypatch):
    monkeypatch.setattr(ready_made, "_files", lambda: {"s": Path("study.toml").absolute()})
    write_study(**TASK, max_steps=10)
    with before_schedules_had_names():
        calibtui("study", "s", "--no-figures")
    write_study(**TASK, max_steps=10, mid="first-edit", repeats=2)
    calibtui("study", "s", "--no-figures")
    assert mid_steps() == ["5", "5"]


@pytest.mark.parametrize(
    "keys, cause",
    [
        ('mid = "halfway"', "Did you mean half-way?"),
        ('mid = "doubling"\nmid_every = 2', "Keep one of them"),
        ('[conditions.a]\n[conditions.b]\nmid = "doubling"', "is the same as 'a'"),
    ],
)
def test_a_schedule_that_makes_no_sense_is_refused(calibtui, keys, cause):
    write_study(keys, **TASK)
    assert cause in calibtui("study", "study.toml").stderr
