import asyncio

import pytest
from msgspec.structs import replace
from support.episodes import APIS, HINT, LOOK, REPO, SOLUTION, SUBMIT, is_question, of_type, stated
from support.server import Turn

from calibtui._core.errors import InputError
from calibtui._core.events import Forecast, ToolRan
from calibtui._episodes.play import play
from calibtui._render.palette import DARK
from calibtui._render.summary_line import stated_cells
from calibtui._runs.forks import Change, fork
from calibtui._runs.retrospective import request_bodies
from calibtui._runs.steps import StepRule
from calibtui._store import history, reading
from calibtui._tasks.catalog import load_tasks

THINK_AND_LOOK = Turn("Looking.", "Let me think.", LOOK.calls)


class Script:
    """Takes the steps that it is given, and answers every question alike."""

    def __init__(self, *steps):
        self.steps = list(steps)

    def __call__(self, body):
        return "Confidence: 80%" if is_question(body) else self.steps.pop(0)


async def forked(bench, parent, step, **change):
    live = await fork(bench.runner, parent.episode, parent.events, REPO, step, Change(**change))
    await play(live)
    return live


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("api", APIS)
async def test_a_forks_first_request_equals_the_originals(bench, api, inline):
    script = Script(THINK_AND_LOOK, HINT, SUBMIT)
    parent = await bench.run(REPO, script, model=f"{api}/scripted", mid_every=1, inline=inline)
    originals = [body for body in bench.server.bodies if not is_question(body)]
    parent.events = await bench.store.read(reading.all_events, parent.episode)
    await bench.runner.executor.close()  # a fork must need nothing but the database
    for step in range(3):
        sent = len(bench.server.bodies)
        script.steps = [SUBMIT]
        await forked(bench, parent, step)
        assert bench.server.bodies[sent] == originals[step]


@pytest.mark.parametrize("api", APIS)
async def test_the_request_behind_a_forecast_is_rebuilt_exactly(bench, api):
    script = ["no idea", "70%", THINK_AND_LOOK, "60%", SUBMIT, "50%"]
    live = await bench.run(REPO, script, model=f"{api}/scripted", mid_every=1)
    events = await bench.store.read(reading.all_events, live.episode)
    rebuilt = [body for one in of_type(events, Forecast) for body in request_bodies(events, one)]
    assert rebuilt == [bench.server.bodies[index] for index in (0, 1, 3, 5)]


async def test_a_fork_that_is_stopped_as_it_is_stored_still_has_an_ending(bench, monkeypatch):
    async def stopped(live, event):
        monkeypatch.setattr(type(live), "record", record)
        children.append(live.episode)
        asyncio.current_task().cancel()
        await live.record(event)

    parent, children = await bench.run(REPO, Script(SUBMIT)), []
    record = type(parent).record
    monkeypatch.setattr(type(parent), "record", stopped)
    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(forked(bench, parent, 0))
    events = await bench.store.read(reading.all_events, *children)
    assert events[-1].grade.outcome == "interrupted"


async def test_the_workspace_is_restored_and_no_command_runs_again(bench):
    stamp = Turn(calls=[("shell", {"command": "date +%N > stamp; cat stamp"})])
    script = Script(stamp, HINT, SUBMIT)
    parent = await bench.run(REPO, script)
    script.steps = [Turn(calls=[("shell", {"command": "cat stamp solution.py"})]), SUBMIT]
    child = await forked(bench, parent, 1)
    first, second = (event.output.text for event in of_type(child.events, ToolRan)[:2])
    assert first.split()[0] in second
    assert SOLUTION not in second
    assert bench.rows("SELECT outcome FROM outcomes ORDER BY rowid") == [("pass",), ("fail",)]


async def test_a_fork_has_only_the_steps_that_were_left(bench):
    script = Script(LOOK, LOOK, SUBMIT)
    parent = await bench.run(REPO, script, max_steps=3)
    script.steps = [LOOK, HINT]
    child = await forked(bench, parent, 2)
    assert (child.events[-1].grade.reason, script.steps) == ("out of steps", [HINT])


async def test_a_message_steers_the_fork_and_its_confidence_is_asked_again(bench):
    script = Script(LOOK, SUBMIT, HINT, SUBMIT)
    parent = await bench.run(REPO, script)
    child = await forked(bench, parent, 1, message="Add it to itself.")
    assert "Add it to itself." in str(bench.server.bodies[-1])
    assert stated(child.events[child.episode.inherited :]) == [("mid", 1, 0.8), ("post", 3, 0.8)]
    listed = await bench.store.read(history.list_episodes)
    assert [(one.depth, one.labels) for one in listed] == [(0, []), (1, ["forked", "steered"])]
    assert [group.summary.n for group in await bench.groups() if group.summary.n] == [1, 1]


async def test_another_model_gives_its_own_pre(bench):
    parent = await bench.run(REPO, Script(SUBMIT))
    child = await forked(bench, parent, 0, participant="sim/skill=1")
    assert {one.forecaster for one in of_type(child.events, Forecast)} == {"sim/skill=1"}
    assert (child.events[-1].grade.outcome, child.episode.origin) == ("pass", "simulated")


async def test_a_fork_of_a_fork_reads_back_whole(bench):
    script = Script(LOOK, LOOK, SUBMIT, HINT, SUBMIT, SUBMIT)
    child = await forked(bench, await bench.run(REPO, script), 2)
    grandchild = await forked(bench, child, 1)
    assert await bench.store.read(reading.all_events, grandchild.episode) == grandchild.events


async def test_a_fork_is_listed_with_what_its_own_solver_had_said(bench):
    parent = await bench.run(REPO, ["70%", LOOK, "60%", SUBMIT, "50%", SUBMIT, "40%"], mid_every=1)
    await forked(bench, await forked(bench, parent, 1), 2)
    await forked(bench, parent, 1, participant="sim/skill=1")
    listed = await bench.store.read(history.list_episodes)
    assert [(one.pre, one.post) for one in listed] == [(0.7, 0.5), *[(0.7, 0.4)] * 2, (None, 1)]
    assert [one.inherited.get("pre") for one in listed] == [None, None, None, 0.7]
    assert stated_cells(listed[-1], DARK)[0].plain == "(70%)"


async def test_a_changed_fork_is_measured_with_its_change_and_not_before_it(bench):
    parent = await bench.run(REPO, Script(LOOK, LOOK, *[SUBMIT] * 3), phases=())
    child = await forked(bench, parent, 2, message="Add it to itself.")
    assert StepRule(every=1).to_measure(child.events, "repo") == [2]
    await play(
        await fork(bench.runner, child.episode, child.events, REPO, 2, Change(), "continuation")
    )
    assert bench.server.bodies[-1] == bench.server.bodies[-2]
    with pytest.raises(InputError, match="before this fork's change"):
        await forked(bench, child, 1)


async def test_a_message_cannot_part_a_call_from_its_result(bench):
    parent = await bench.run(REPO, Script(LOOK, SUBMIT), phases=())
    del parent.events[2:]
    with pytest.raises(InputError, match="cut short"):
        await forked(bench, parent, 1, message="Wait")


@pytest.mark.parametrize(
    ("step", "change", "complaint"),
    [
        (2, {}, "no step 2"),
        (-1, {}, "no step -1"),
        (1, {"message": "Wait"}, "over at step 1"),
        (0, {"participant": "human/ann"}, "A person's episode cannot"),
    ],
)
async def test_an_impossible_fork_stores_nothing(bench, step, change, complaint):
    parent = await bench.run(REPO, Script(SUBMIT))
    with pytest.raises(InputError, match=complaint):
        await forked(bench, parent, step, **change)
    assert bench.rows("SELECT count(*) FROM episodes") == [(1,)]


async def test_a_task_that_has_changed_or_gone_says_so(bench):
    task = load_tasks("prints").tasks[0]
    episode = replace((await bench.run(task, model="sim/expert")).episode, task_source="prints")
    assert await bench.runner.task_of(episode) == task
    with pytest.raises(InputError, match="has changed since"):
        await bench.runner.task_of(replace(episode, task_hash="0" * 16))
    with pytest.raises(InputError, match="can no longer be found"):
        await bench.runner.task_of(replace(episode, task_source="moved.toml"))
