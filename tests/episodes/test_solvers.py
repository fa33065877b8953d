"""Episodes that a named agent drives."""

from types import SimpleNamespace

import pytest
from support.episodes import CODE, HINT, LOOK, REPO, SOLUTION, SUBMIT, of_type, solver, stated
from support.server import Turn

from calibtui._core.condition import Condition
from calibtui._core.errors import InputError
from calibtui._core.events import Checkpoint, Finished
from calibtui._core.grades import Grade
from calibtui._core.timeline import latest_snapshot
from calibtui._episodes.play import play
from calibtui._episodes.signals import Notice
from calibtui._episodes.solvers.registry import SOLVERS
from calibtui._runs.forks import Change, fork
from calibtui._store import transfer, workspaces
from calibtui._tasks.workspaces import restore_workspace
from calibtui.extend import Submission

REFUSED = Turn(status=400, error="No")


@pytest.fixture
def agent(monkeypatch):
    def register(solve, resumable=False):
        found = SimpleNamespace(solve=solve, resumable=resumable)
        monkeypatch.setitem(SOLVERS._loaded, "mine", found)
        return {"agent": "mine"}

    return register


async def step(context):
    await context.checkpoint()
    calls = (await context.act()).message.tool_calls
    for call in calls:
        await context.run_tool(call)
    return [call.name for call in calls]


async def until_submitted(context):
    while "submit" not in await step(context):
        pass
    return Submission()


async def test_files_written_directly_are_stored_and_graded(bench, agent):
    async def solve(context):
        await step(context)
        context.workspace.write("solution.py", SOLUTION.encode())
        await step(context)
        return Submission()

    live = await bench.run(REPO, solver(LOOK, LOOK), mid="first-edit", **agent(solve))
    assert bench.grade.outcome == "pass"
    assert [(phase, at) for phase, at, _ in stated(live.events)] == [
        ("pre", 0),
        ("mid", 1),
        ("post", 2),
    ]
    written, ended = of_type(live.events, Checkpoint)
    assert (ended.snapshot, ended.ending) == ("", "submitted")
    assert latest_snapshot(live.events[: live.events.index(written) + 1]) == written.snapshot
    assert written.snapshot in transfer.snapshots_in([SimpleNamespace(events=[written])])
    blobs = await bench.store.read(workspaces.blobs_of, written.snapshot)
    with restore_workspace(REPO, written.snapshot, blobs.__getitem__) as restored:
        assert restored.read("solution.py") == SOLUTION.encode()


async def test_the_step_budget_holds_and_is_the_solvers_own_failure(bench, agent):
    await bench.run(REPO, solver(*[LOOK] * 5), max_steps=2, phases=(), **agent(until_submitted))
    assert (bench.grade.outcome, bench.grade.reason) == ("fail", "out of steps")
    assert len(bench.server.bodies) == 2


async def crashes(context):
    return 1 / 0


async def forgets(context):
    pass


async def grades_itself(context):
    await context.record(Finished(grade=Grade("pass")))


async def ignores_a_call(context):
    await context.act()
    return Submission()


@pytest.mark.parametrize(
    "solve, words",
    [
        (crashes, "mine raised ZeroDivisionError"),
        (forgets, "returned None, not a Submission"),
        (grades_itself, "cannot record a Finished"),
        (ignores_a_call, "left its call to read_file without a result"),
    ],
)
async def test_an_agents_bug_is_an_error_and_never_a_failure(bench, agent, solve, words):
    await bench.run(REPO, solver(LOOK), phases=(), **agent(solve))
    assert bench.grade.outcome == "error"
    assert words in bench.grade.detail


async def test_one_that_is_not_resumable_is_left_as_it_stopped(bench, agent):
    live = await bench.run(REPO, [LOOK, REFUSED, HINT], phases=(), **agent(until_submitted))
    before, shown = [*live.events], []
    live.show = shown.append
    assert (await play(live)).outcome == "error"
    assert (live.events, len(bench.server.bodies)) == (before, 2)
    assert "cannot be forked or resumed" in of_type(shown, Notice)[0].text


async def test_but_its_finished_work_can_still_be_graded(bench, agent):
    script = [HINT, SUBMIT, REFUSED, "Confidence: 60%"]
    live = await bench.run(REPO, script, phases=("post",), **agent(until_submitted))
    assert bench.grade.outcome == "error"
    assert (await play(live)).outcome == "pass"
    assert stated(live.events) == [("post", 2, 0.6)]


async def test_a_resumable_one_is_resumed_and_forked(bench, agent):
    script = [LOOK, REFUSED, SUBMIT, HINT, SUBMIT]
    live = await bench.run(REPO, script, phases=(), **agent(until_submitted, resumable=True))
    assert (await play(live)).outcome == "fail"
    child = await fork(bench.runner, live.episode, live.events, REPO, 1, Change())
    assert ((await play(child)).outcome, child.step) == ("pass", 3)
    assert child.episode.labels(steered=False) == ["forked", "agent:mine"]


async def test_an_agent_needs_a_repo_task_and_the_default_has_no_name(bench, agent):
    with pytest.raises(InputError, match="a code task has none"):
        await bench.prepare(CODE, [], **agent(until_submitted))
    with pytest.raises(InputError, match="There is no agent called 'one-shot'"):
        await bench.prepare(REPO, [], agent="one-shot")
    assert Condition().with_agent("tool-loop") == Condition()
