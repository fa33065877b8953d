"""A task found broken is not dealt, but whoever was dealt it already goes on."""

from support.episodes import bench  # noqa: F401
from support.host import ScriptedHost, sit, sit_until_it_quits, toy_tasks

from calibtui._core.games import Rules
from calibtui._experiments.games import dealing
from calibtui._experiments.people.study import Arm, Study
from calibtui._runs.frontend import Frontend
from calibtui._runs.runner import Runner, Setup
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.checking import CheckLog, TaskCheck

# ruff: noqa: F811


async def test_a_broken_task_is_left_out_of_new_sittings_and_games(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("CALIBTUI_CACHE", str(tmp_path / "cache"))
    source = toy_tasks(tmp_path, 3)
    study = Study(name="s", tasks=source, limit=2, conditions=(Arm(phases=()),))
    plan = dealing.GameSetup((Setup("sim/skill=1"),), source, Rules(3))
    assert await sit_until_it_quits(bench.runner, study, "p1", ScriptedHost(quit_at=0)) is None
    await dealing.new_match(bench.runner, plan)

    broken = load_tasks(source).tasks[0]
    CheckLog(broken.set).add(broken, "", TaskCheck("flaky", "it is flaky"))
    said = []
    runner = Runner(bench.store, "run", Frontend(said.append))
    for person, dealt in (("p1", ["q0", "q1"]), ("p2", ["q1", "q2"])):
        assert (await sit(runner, study, person, ScriptedHost())).completed
        query = "SELECT task FROM episodes WHERE solver = ? ORDER BY task"
        assert [task for (task,) in bench.rows(query, f"human/{person}")] == dealt
    assert len(said) == 1 and "q0" in said[0]
    (resumed,) = await dealing.resumed_matches(runner, plan, 1)
    assert broken in map(resumed.task_at, (1, 2, 3))
    fresh = await dealing.deal_matches(runner, dealing.GameSetup(plan.players, source, Rules(2)), 8)
    assert {offer.task for match in fresh for offer in match.offers} == {"q1", "q2"}
