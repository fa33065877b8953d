import json

import pytest
from support.episodes import HINT, LOOK, REPO, SUBMIT, ask_afterwards, solver
from support.server import Server, Turn

from calibtui._core.errors import InputError
from calibtui._runs.retrospective import (
    RetrospectiveQuery,
    estimate_query,
    request_bodies,
)
from calibtui._store import reading


async def asked(bench, live, **inquiry):
    answers = []
    await ask_afterwards(bench.runner, live.episode, RetrospectiveQuery(**inquiry), answers.append)
    return answers


@pytest.mark.parametrize("inline", [False, True])
async def test_the_solver_is_asked_exactly_what_it_was_asked_then(bench, inline):
    live = await bench.run(REPO, solver(LOOK, HINT, SUBMIT), mid_every=1, inline=inline)
    questions = bench.server.bodies[::2]
    answers = await asked(bench, live, steps=[0, 1, 2, 3], times=2)
    assert bench.server.bodies[7:] == [body for body in questions for _ in range(2)]
    assert [one.phase for one in answers[::2]] == ["pre", "mid", "mid", "post"]
    assert [group.summary.forecasts for group in await bench.groups()] == [1, 2, 1]


async def test_an_observer_sees_neither_the_future_nor_the_solvers_mind(bench):
    musing = Turn("Looking.", "private musing", LOOK.calls)
    script = solver(musing, HINT, SUBMIT, confidence="Confidence: 83%")
    live = await bench.run(REPO, script, inline=True)
    with Server(lambda body: "Bugs: none.\nConfidence: 40%") as server:
        inquiry = {"observer": "compat/other", "base_url": server.url, "variant": "bug-hunt"}
        answers = await asked(bench, live, steps=[1, 3], **inquiry)
    early, late = map(str, server.bodies)
    assert "read_file" in early
    assert "write_file" not in early
    assert "write_file" in late
    for secret in ("private musing", "83%", "40%", "SECRET", "passed"):
        assert secret not in early + late
    assert [(one.forecaster, one.probability) for one in answers] == [("compat/other", 0.4)] * 2
    events = await bench.store.read(reading.all_events, live.episode)
    assert [request_bodies(events, one)[0] for one in events[-2:]] == server.bodies


async def test_the_estimate_is_near_what_is_then_sent(bench):
    live = await bench.run(REPO, solver(Turn("word " * 4000, calls=LOOK.calls), SUBMIT))
    sent = len(bench.server.bodies)
    await asked(bench, live, steps=[0, 1, 2], times=2)
    tokens = len(json.dumps(bench.server.bodies[sent:])) / 4

    def estimate(**inquiry):
        return estimate_query(
            live.episode, live.events, RetrospectiveQuery([0, 1, 2], times=2, **inquiry)
        )

    assert estimate().tokens == pytest.approx(tokens, rel=0.1)
    assert str(estimate()).endswith("The price of compat/scripted is unknown.")
    priced = estimate(observer="anthropic/claude-haiku-4-5")
    assert priced.cost == pytest.approx(tokens * 1e-6, rel=0.2)  # $1 a million
    assert str(estimate(observer="sim/expert")) == "It costs nothing."


async def test_only_an_observer_hunts_for_bugs(bench):
    live = await bench.run(REPO, solver(SUBMIT))
    with pytest.raises(InputError, match="only for an observer"):
        await asked(bench, live, steps=[0], variant="bug-hunt")
