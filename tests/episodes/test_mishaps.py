import asyncio
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace
from support.episodes import (
    APIS,
    CODE,
    HINT,
    LOOK,
    QUESTION,
    REPO,
    RIGHT,
    SOLUTION,
    SUBMIT,
    of_type,
    solver,
    stated,
)
from support.server import Turn

from calibtui._core.errors import StoreError
from calibtui._core.events import Acted, Event, ToolRan
from calibtui._core.timeline import verdict
from calibtui._episodes.play import play
from calibtui._episodes.signals import Acting
from calibtui._runs.runner import setup_of
from calibtui._store import reading, store


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("fault", [{"stop": None}, {"error": "Internal server error"}])
async def test_a_broken_stream_is_retried_then_an_error_and_runs_no_call(bench, api, fault):
    broken = Turn(calls=HINT.calls, **fault)
    live = await bench.run(REPO, lambda body: broken, model=f"{api}/scripted", phases=())
    assert len(bench.server.bodies) > 1
    assert (bench.grade.outcome, bench.grade.reason) == ("error", "provider")
    assert not of_type(live.events, Acted | ToolRan)


async def test_a_call_cut_by_the_token_limit_does_not_run(bench):
    cut = Turn(calls=[("write_file", '{"path": "solution.py", "content": "def')], stop="length")
    live = await bench.run(REPO, [cut], phases=())
    assert len(of_type(live.events, Acted)) == 1
    assert not of_type(live.events, ToolRan)


async def test_tests_that_import_a_missing_package_are_an_error(bench):
    task = replace(CODE, hidden={"test_it.py": b"import not_installed\ndef test_it(): pass\n"})
    await bench.run(task, solver(f"```python\n{SOLUTION}```"))
    assert (bench.grade.outcome, bench.grade.reason) == ("error", "environment")
    assert [(group.summary.n, group.errors) for group in await bench.groups()] == [(0, 1)] * 2


async def test_an_episode_goes_on_when_the_server_is_back(bench):
    live = await bench.prepare(REPO, solver(HINT, LOOK, SUBMIT))
    live.show = lambda signal: signal == Acting(2) and bench.server.stop()
    grade = await play(live)
    assert (grade.outcome, live.fault) == ("error", "unreachable")
    assert "\n" not in grade.detail
    assert await bench.store.read(reading.all_events, live.episode) == live.events

    bench.server.start()
    live.show = lambda signal: None
    assert (await play(live)).outcome == "pass"
    assert live.fault == ""
    assert stated(live.events) == [("pre", 0, 0.8), ("post", 3, 0.8)]
    assert bench.rows("SELECT outcome, steps FROM outcomes") == [("pass", 3)]


async def test_an_event_is_committed_before_it_is_shown(bench):
    live = await bench.prepare(QUESTION, solver(RIGHT))
    counts = []
    live.show = lambda signal: (
        isinstance(signal, Event) and counts.extend(bench.rows("SELECT count(*) FROM events")[0])
    )
    await play(live)
    assert counts == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("cancels", [1, 3])
@pytest.mark.parametrize("during", range(5))
async def test_cancelling_during_a_commit_neither_loses_nor_repeats_it(bench, during, cancels):
    live = await bench.prepare(QUESTION, model="sim/skill=1")
    save = live.save

    async def save_while_cancelled(event, blobs):
        await save(event, blobs)
        for _ in range(cancels if len(live.events) == during else 0):
            playing.cancel()
            await asyncio.sleep(0.001)

    live.save = save_while_cancelled
    playing = asyncio.create_task(play(live))
    with pytest.raises(asyncio.CancelledError):
        await playing
    assert verdict(live.events).outcome == ("pass" if during == 4 else "interrupted")
    assert await bench.store.read(reading.all_events, live.episode) == live.events
    live.save = save
    assert (await play(live)).outcome == "pass"
    assert bench.rows("SELECT phase FROM forecasts ORDER BY seq") == [("pre",), ("post",)]


async def test_what_could_not_be_saved_is_saved_next_time(bench, monkeypatch):
    monkeypatch.setattr(store, "LOCK_WAIT_SECONDS", 0.05)
    live = await bench.prepare(QUESTION, ["80%", Turn(RIGHT, delay=0.01), "90%"])
    with closing(sqlite3.connect(bench.store.path)) as other:
        live.show = lambda signal: signal == Acting(1) and other.execute("BEGIN IMMEDIATE")
        for _ in range(2):
            with pytest.raises(StoreError, match="locked"):
                await play(live)
        assert len(await bench.store.read(reading.all_events, live.episode)) == 2
    assert (await play(live)).outcome == "pass"
    assert len(bench.server.bodies) == 3
    assert await bench.store.read(reading.all_events, live.episode) == live.events
    times = [event.at for event in live.events]
    assert times == sorted(times)


@pytest.mark.parametrize("elsewhere", [[RIGHT, "90%"], [RIGHT], []])
async def test_an_episode_that_went_on_elsewhere_is_not_continued_from_an_old_copy(
    bench, elsewhere
):
    stale = await bench.run(QUESTION, [])
    episode = stale.episode
    other = await bench.runner.build_episode(
        episode, setup_of(episode), QUESTION, list(stale.events)
    )
    bench.server.script = ["80%", *elsewhere]
    await play(other)
    bench.server.script = ["10%", RIGHT, "10%"]
    with pytest.raises(StoreError, match="continued elsewhere"):
        await play(stale)
    assert await bench.store.read(reading.all_events, episode) == other.events
