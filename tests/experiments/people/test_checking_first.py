# ruff: noqa: F811
import pytest
from support.cohort import laptop, study, write_tasks  # noqa: F401

from calibtui._core.games import Rules
from calibtui._experiments.games.dealing import GameSetup, new_match
from calibtui._experiments.people.materials import gather
from calibtui._runs.frontend import Frontend
from calibtui._runs.runner import Runner, Setup
from calibtui._tasks.checking import TaskCheck, check_task


@pytest.fixture
def checked(monkeypatch):
    """The ids checked so far, where every task needs a check and q1 fails it."""
    ids = []

    async def check(task, sandbox, repeats):
        ids.append(task.id)
        if task.id == "q1":
            return TaskCheck("broken", "its reference fails")
        return await check_task(task, sandbox, repeats)

    monkeypatch.setattr("calibtui._runs.task_checks.may_break_here", lambda task: True)
    monkeypatch.setattr("calibtui._runs.task_checks.check_task", check)
    return ids


async def test_only_the_tasks_that_a_person_will_meet_are_checked(laptop, checked):
    shown = []
    frontend = Frontend(wait_on=lambda title, work: work(lambda text, *n: shown.append(n)))
    runner = Runner(laptop().store, "human", frontend)
    write_tasks(40)

    found = await gather(runner, study(limit=2, practice=1), to_deal=True)

    assert [one.task for one in (*found.practice, *found.items)] == ["q39", "q0", "q2"]
    assert checked == ["q39", "q0", "q1", "q2"]
    assert shown == [(0, 1), (1, 1), (0, 2), (1, 2), (2, 2), (0, 1), (1, 1)]


async def test_a_game_checks_only_what_it_deals_and_deals_nothing_broken(laptop, checked):
    runner, players = laptop().runner, (Setup("sim/expert"),)
    await new_match(runner, GameSetup(players, write_tasks(40), Rules(contracts=1), seed=0))
    assert len(checked) == 1

    checked.clear()
    match = await new_match(runner, GameSetup(players, write_tasks(3), Rules(contracts=2), seed=0))
    assert "q1" in checked
    assert {offer.task for offer in match.offers} == {"q0", "q2"}
