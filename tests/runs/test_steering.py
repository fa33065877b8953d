import asyncio

from support.episodes import HINT, LOOK, REPO, SUBMIT, of_type, solver, stated

from calibtui._core.events import Aside
from calibtui._episodes.controls import Order
from calibtui._episodes.play import play
from calibtui._episodes.signals import AwaitingApproval, Paused


async def paused_episode(bench, *steps):
    live = await bench.prepare(REPO, solver(*steps))
    pauses = asyncio.Queue()
    live.show = lambda signal: isinstance(signal, Paused) and pauses.put_nowait(live.step)
    live.controls.pause()
    playing = asyncio.create_task(play(live))
    assert await pauses.get() == 0
    return live, pauses, playing


def steered(bench):
    return bench.rows("SELECT steered FROM episodes") == [(1,)]


async def test_stepping_and_side_questions_leave_the_episode_unsteered(bench):
    live, pauses, playing = await paused_episode(bench, LOOK, "Because.", SUBMIT)
    live.controls.step()
    assert await pauses.get() == 1
    live.controls.order(Order("forecast"))
    live.controls.order(Order("aside", "Why that file?"))
    assert await pauses.get() == 1
    live.controls.resume()
    await playing
    assert stated(live.events) == [("pre", 0, 0.8), ("mid", 1, 0.8), ("post", 2, 0.8)]
    assert of_type(live.events, Aside)[0].exchange.reply.message.text == "Because."
    assert "Why that file?" not in str(bench.server.bodies[-2:])
    assert not steered(bench)
    assert [group.summary.n for group in await bench.groups()] == [1, 0, 1]


async def test_a_message_reaches_the_solver_and_steers_the_episode(bench):
    live, _, playing = await paused_episode(bench, SUBMIT)
    live.controls.order(Order("message", "Mind the sign."))
    live.controls.resume()
    await playing
    assert "Mind the sign." in str(bench.server.bodies[1])
    assert steered(bench)
    assert await bench.groups() == []


async def test_a_refused_call_does_not_run_and_steers_the_episode(bench):
    live = await bench.prepare(REPO, solver(HINT, SUBMIT))
    live.controls.approving = True
    live.show = lambda signal: (
        isinstance(signal, AwaitingApproval) and live.controls.decide(signal.call.name == "submit")
    )
    assert (await play(live)).outcome == "fail"
    assert "refused this call" in str(bench.server.bodies[-1])
    assert steered(bench)
