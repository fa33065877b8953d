import math
import random
from functools import partial
from itertools import pairwise

import pytest
from msgspec.structs import replace
from support.app import running_app
from support.episodes import bench  # noqa: F401
from support.games import play_out
from support.host import ScriptedHost, sit, sit_until_it_quits

from calibtui._core.condition import Condition
from calibtui._core.errors import InputError
from calibtui._core.games import Rules
from calibtui._episodes.play import play
from calibtui._experiments.games import dealing
from calibtui._experiments.people.host import Item
from calibtui._experiments.people.study import Arm, Study
from calibtui._forecasts.levels import estimate_ability
from calibtui._participants.simulated.traits import traits_of
from calibtui._runs import adaptive
from calibtui._runs.batch import plan_batch
from calibtui._runs.frontend import Frontend
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.scheduler import EpisodeJob, Scheduler
from calibtui._tasks.catalog import find_task, load_tasks
from calibtui._tasks.generators.sets import level_of
from calibtui._tui.episode.tabs import tabs_of

# ruff: noqa: F811

SOURCE = "trace:adaptive"
TRACE = load_tasks(SOURCE)
QUIET = Condition(phases=())
SURE, HOPELESS = Setup("sim/skill=1", None, QUIET), Setup("sim/skill=0", None, QUIET)


async def run(runner, setup, count, concurrency=1, *, resume=False):
    batch, ended = await plan_batch(runner, setup, TRACE, limit=count, resume=resume), []
    job = partial(EpisodeJob, runner=batch.runner, setup=setup, on_end=ended.append)
    jobs = (job(build=one) for one in batch.builds)
    await Scheduler(None, concurrency).run(jobs)
    return ended


def tasks_run(bench):
    return [task for (task,) in bench.rows("SELECT task FROM episodes ORDER BY number")]


@pytest.mark.parametrize("participant", ["sim/novice", "sim/expert"])
def test_simulated_solvers_settle_near_half_and_stay_put(participant):
    traits, rng, results, places = traits_of(participant), random.Random(1), [], []
    for number in range(1, 61):
        places.append(estimate_ability(results, 20).level)
        task = TRACE.difficulty.make(int(places[-1] + rng.random()), number)
        results.append((task.level, rng.random() < traits.chance(task)))
    there = [traits.chance(TRACE.difficulty.make(int(places[-1] + n / 200), n)) for n in range(200)]
    assert 0.4 < sum(there) / 200 < 0.6
    assert max(abs(a - b) for a, b in pairwise(places[40:])) < 0.3


def test_a_cliff_between_two_levels_is_met_by_mixing_them():
    results = [(7, True), (8, False)] * 30
    assert math.isclose(estimate_ability(results, 20).level, 7.5, abs_tol=0.1)


@pytest.mark.parametrize(("setup", "end"), [(SURE, "hardest level, 20"), (HOPELESS, "easiest")])
async def test_a_run_goes_to_the_end_of_the_dial_and_says_so_once(bench, setup, end):
    said = []
    await run(Runner(bench.store, "run", Frontend(said.append)), setup, 14, concurrency=3)
    await run(Runner(bench.store, "run"), setup, 1)  # as after a restart
    tasks = tasks_run(bench)
    assert len(set(tasks)) == 15 and level_of(tasks[-1]) == (20 if setup is SURE else 1)
    assert len(said) == 1 and end in said[0]


async def test_only_a_solvers_own_first_graded_attempts_move_the_dial(bench):
    async def counted(setup=SURE):
        return (
            await adaptive.ability_of(bench.store, TRACE, setup.participant, setup.condition)
        ).results

    await run(bench.runner, SURE, 1)
    await play(await bench.runner.prepare(SURE, find_task(TRACE, tasks_run(bench)[0]), SOURCE))
    assert await counted() == await counted(replace(SURE, condition=Condition())) == 1
    assert await counted(HOPELESS) == 0
    assert await counted(replace(SURE, condition=Condition(reasoning="high"))) == 0
    for table, column, other, usual in [
        ("outcomes", "outcome", "error", "pass"),
        ("outcomes", "outcome", "interrupted", "pass"),
        ("episodes", "purpose", "fork", "probe"),
        ("episodes", "purpose", "continuation", "probe"),
        ("episodes", "steered", 1, 0),
        ("episodes", "task_source", "/trace.csv", "trace"),
    ]:
        bench.rows(f"UPDATE {table} SET {column} = ?", other)
        assert await counted() == 0, other
        bench.rows(f"UPDATE {table} SET {column} = ?", usual)
    assert await counted() == 1


async def test_a_resumed_run_makes_up_the_count(bench):
    await run(bench.runner, SURE, 2)
    before = tasks_run(bench)
    ended = await run(Runner(bench.store, "run"), SURE, 3, resume=True)
    assert [live.task.id for live in ended] == tasks_run(bench) == [*before, ended[2].task.id]
    assert bench.rows("SELECT count(DISTINCT session) FROM episodes") == [(1,)]


async def test_a_game_is_dealt_at_each_players_edge_and_can_be_reopened(bench):
    for setup in (SURE, HOPELESS):
        await run(bench.runner, setup, 8)
    plan = dealing.GameSetup((SURE, HOPELESS), SOURCE, Rules(4), seed=1)
    dealt = [(await dealing.new_match(bench.runner, plan)).id for _ in range(2)]
    matches = [await dealing.open_match(bench.runner, match) for match in dealt]
    tasks = [match.task_at(position) for match in matches for position in range(1, 5)]
    assert sum(task.level < 4 for task in tasks) == sum(task.level > 16 for task in tasks) == 4
    assert len({task.id for task in tasks} - set(tasks_run(bench))) == 8
    await play_out(matches[0])
    assert matches[0].profit(0) == 4
    with pytest.raises(InputError, match="adaptive set deals only new tasks"):
        await dealing.new_match(bench.runner, replace(plan, rules=Rules(4, dealing="balanced")))


@pytest.mark.parametrize(("feedback", "alike"), [("each", 1), ("end", 3)])
async def test_a_persons_next_task_does_not_tell_a_withheld_result(bench, feedback, alike):
    def key_of(item):
        [(task,)] = bench.rows("SELECT task FROM items WHERE position = ?", item.id)
        return f"Answer: {find_task(TRACE, task).answer}"

    arm = Arm(phases=(), feedback=feedback)
    study = Study(name="s", tasks=SOURCE, limit=4, practice=1, conditions=(arm,))
    host = ScriptedHost(key_of)
    assert (
        await sit_until_it_quits(bench.runner, study, "p1", ScriptedHost(key_of, quit_at=5)) is None
    )
    assert (await sit(bench.runner, study, "p1", host)).completed
    practice, *levels = map(level_of, tasks_run(bench))
    assert practice == 1 and len(levels) == 4
    assert max(levels[:alike]) - min(levels[:alike]) <= 1 < levels[alike] - levels[0]
    assert [task for (task,) in bench.rows("SELECT task FROM items")] == tasks_run(bench)
    assert {item.brief.title for item in host.of_type(Item)} == {"Trace a program"}


@pytest.mark.parametrize(
    "role",
    [
        {"role": "forecaster", "model": SURE.participant, "live": True, "limit": 2},
        {"role": "forecaster", "model": SURE.participant},
        {"role": "contractor", "rules": Rules(2)},
    ],
)
async def test_the_other_roles_take_an_adaptive_set(bench, role):
    await run(bench.runner, SURE, 2)
    study = Study(name="s", tasks=SOURCE, **role)
    assert (await sit(bench.runner, study, "p1", ScriptedHost())).completed
    tasks = {task for (task,) in bench.rows("SELECT task FROM items")}
    assert len(tasks) == 2 and tasks <= set(tasks_run(bench))


async def test_the_probe_screen_follows_the_level():
    async with running_app() as app:
        await app.app.load_engine()
        tabs, levels = tabs_of(app.app), []
        await tabs.start(SURE, TRACE.tasks[-1], SOURCE)
        for key in "rn":
            await app.finish()
            before = app.tab
            levels.append(level_of(before.episode.task))
            await app.press(key)
            await app.until(lambda before=before: app.tab is not before)
        await app.finish()
        assert levels[0] == levels[1] < level_of(app.tab.episode.task) < 20
