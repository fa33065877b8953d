import asyncio
import json
from pathlib import Path

import pytest
from support.billing import fix_worst_case
from support.frames import frame_in, measured
from support.games import (
    ACCEPT,
    DECLINE,
    RIGHT,
    WRONG,
    plan_for,
    play_out,
    played,
    player,
    position_in,
    riddles,
    scripted,
    story,
)
from support.sandboxes import sandbox_or_skip
from support.server import Turn, last_text

from calibtui._analysis.views.debrief.measures import debrief
from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Exchange
from calibtui._core.games import Rules
from calibtui._core.grades import Grade
from calibtui._core.messages import Fragment, Message, Reply
from calibtui._experiments.games.dealing import GameSetup, new_match, open_match
from calibtui._experiments.games.match import Attempting, Committed, GameStopped
from calibtui._participants.base import Decision
from calibtui._runs.caps import Cap
from calibtui._runs.runner import Runner, Setup
from calibtui._store import games
from calibtui._store.history import list_episodes

REFUSED = Turn(status=400, error="No")


async def test_accept_and_pass_decline_accept_and_fail(bench, runner, serve):
    server = serve([ACCEPT, RIGHT, DECLINE, ACCEPT, WRONG])
    match = await played(runner, scripted(server))
    assert story(match) == [(True, "pass", 1), (False, "unattempted", 0), (True, "fail", -1)]
    assert [contract.wealth for contract in match.ledger(0)] == [0, 1, 1]
    [finished] = await bench.store.read(games.finished_contracts)
    assert finished.contracts == match.ledger(0)
    figures = debrief([finished.contracts])
    assert figures.profit == 0
    assert figures.overall.acceptance.value == pytest.approx(2 / 3)
    assert figures.overall.pass_rate_accepted.value == 1 / 2
    [listing] = await bench.store.read(games.list_games)
    assert (listing.id, listing.played, listing.profit, listing.finished) == (match.id, 3, 0, True)


async def test_the_player_remembers_but_attempts_start_afresh(bench, runner, serve):
    server = serve([ACCEPT, WRONG, DECLINE, ACCEPT, RIGHT])
    await played(runner, scripted(server))
    *_, last_offer, last_attempt = (body["messages"] for body in server.bodies)
    assert [m["content"] for m in last_offer if m["role"] == "assistant"] == [
        ACCEPT,
        WRONG,
        DECLINE,
    ]
    told = json.dumps(last_offer)
    assert "You failed (wrong answer) and lose 1. Your balance is -1." in told
    assert "4217" not in told
    assert [message["role"] for message in last_attempt] == ["system", "user"]
    assert "ontract" not in json.dumps(last_attempt)
    stored = "".join(data for (data,) in bench.rows("SELECT data FROM game_events"))
    assert stored.count("Contract 1 of 3") == 1
    assert WRONG not in stored


async def test_only_what_was_unreadable_is_asked_again(bench, runner, serve):
    server = serve(["Confidence: 70%", "Hm.", '{"decision": "decline"}'])
    match = await played(runner, scripted(server), contracts=1)
    assert (match.ledger(0)[0].probability, match.ledger(0)[0].accepted) == (0.7, False)
    assert "Confidence" not in last_text(server.bodies[1])
    assert ["response_format" in body for body in server.bodies] == [False, False, True]
    assert bench.rows("SELECT asks, constrained FROM contracts") == [(3, 1)]


async def test_a_missing_decision_is_not_inferred_and_moves_no_money(runner, serve):
    script = [*["Confidence: 99%"] * 3, *["Decision: accept"] * 3, RIGHT]
    match = await played(runner, scripted(serve(script)), contracts=2)
    assert story(match) == [(None, "unattempted", 0), (True, "pass", 1)]
    assert [contract.probability for contract in match.ledger(0)] == [0.99, None]
    assert match.trouble(0, 1) == "no readable decision in 3 replies"


async def test_a_provider_error_voids_one_contract(runner, serve):
    script = [REFUSED, ACCEPT, REFUSED, ACCEPT, RIGHT, "Decision: accept", REFUSED]
    match = await played(runner, scripted(serve(script)), contracts=4)
    void = True, "error", 0
    assert story(match) == [(None, "error", 0), void, (True, "pass", 1), void]
    assert all("No" in match.trouble(0, position) for position in (1, 2, 4))


async def test_a_grader_error_voids_one_contract(runner, serve, monkeypatch):
    async def broken(*_):
        return Grade("error", "environment", "No sandbox")

    monkeypatch.setattr("calibtui._episodes.grading.grade_reply", broken)
    match = await played(runner, scripted(serve([ACCEPT, RIGHT])), contracts=1)
    assert (story(match), match.trouble(0, 1)) == ([(True, "error", 0)], "No sandbox")


@pytest.mark.parametrize("failing", [0, 1])
async def test_a_wrong_key_stops_the_game_and_voids_nothing(runner, serve, failing):
    script = [ACCEPT, RIGHT]
    script.insert(failing, Turn(status=401, error="Bad key"))
    match = await new_match(runner, plan_for(scripted(serve(script)), contracts=1))
    with pytest.raises(CalibError):
        await match.play_turn()
    assert match.ledger(0)[0].outcome is None
    assert story(await play_out(await open_match(runner, match.id))) == [(True, "pass", 1)]


async def test_a_cancel_after_any_write_asks_nothing_twice(bench, runner, serve, monkeypatch):
    server = serve(player(declines=[2]))
    whole = await played(runner, scripted(server), contracts=2)
    asked, write, cuts = list(server.bodies), bench.store.write_unsynced, 0
    while True:
        cuts += 1
        match = await new_match(runner, plan_for(scripted(server), contracts=2))
        server.bodies.clear()
        playing, left = asyncio.ensure_future(play_out(match)), iter(range(cuts, 0, -1))

        async def cutting(*arguments, playing=playing, left=left, **named):
            if next(left, 0) == 1:
                playing.cancel()
            return await write(*arguments, **named)

        monkeypatch.setattr(bench.store, "write_unsynced", cutting)
        await asyncio.wait([playing])
        monkeypatch.setattr(bench.store, "write_unsynced", write)
        again = match if cuts % 2 else await open_match(runner, match.id)
        assert story(await play_out(again)) == story(whole)
        assert server.bodies == asked
        if not playing.cancelled():
            break
    assert cuts > 10


async def test_two_copies_cannot_play_at_once_and_a_stale_one_catches_up(runner):
    first = await new_match(runner, plan_for("sim/calibrated"))
    second = await open_match(runner, first.id[:8])
    async with first.claimed():
        await first.play_turn()
        with pytest.raises(InputError, match="being played elsewhere"):
            await second.play_turn()
    await second.play_turn()
    assert (second.position, second.ledger(0)) == (2, first.ledger(0))


async def test_declined_contracts_are_attempted_afterwards_for_no_money(bench, runner, serve):
    server = serve([DECLINE, ACCEPT, WRONG, RIGHT])
    match = await new_match(runner, plan_for(scripted(server), contracts=2))
    await match.play_turn()
    with pytest.raises(InputError, match="not over"):
        await match.attempt_declined()
    await match.play_turn()
    frame = await bench.store.read(frame_in)
    assert len(frame.counted()) == 0
    [group] = measured(frame.counted(["contract"]))
    assert (group.summary.n, group.unattempted, group.interrupted) == (1, 1, 0)

    assert match.declined == 1
    await match.attempt_declined()
    assert (match.declined, match.profit(0)) == (0, -1)
    assert story(match) == [(False, "pass", 0), (True, "fail", -1)]
    assert bench.rows("SELECT hindsight FROM contracts ORDER BY position") == [(1,), (0,)]
    [group] = measured((await bench.store.read(frame_in)).counted(["contract"]))
    assert (group.keys["origin"], group.summary.brier) == ("contract", pytest.approx(0.64))
    assert [one.labels for one in await bench.store.read(list_episodes)] == [["contract"]] * 2


class Person:
    name = "human/ada"

    def __init__(self):
        self.choices, self.answers, self.answering = (
            asyncio.Queue(),
            asyncio.Queue(),
            asyncio.Event(),
        )

    async def decide(self, view, offer, question, on_stream):
        reply = Reply(Message("assistant", "Mine"))
        return Decision(0.6, await self.choices.get(), (Exchange(question, reply),))

    async def act(self, view, on_stream):
        self.answering.set()
        return Reply(Message("assistant", await self.answers.get()))


async def test_a_person_sees_nothing_of_the_opponent_too_soon(runner, serve):
    server, person = serve(player(solves=lambda _: True)), Person()
    runner = runner.with_person(lambda _: person)
    match = await new_match(runner, plan_for(scripted(server), "human/ada", contracts=2))
    signals, committed = [], asyncio.Event()

    def show(index, signal):
        signals.append((index, type(signal)))
        if isinstance(signal, Committed):
            committed.set()

    match.show = show
    turn = asyncio.ensure_future(match.play_turn())
    await committed.wait()
    for seen in (match, await open_match(runner, match.id)):
        [sealed] = seen.ledger(0)
        assert (sealed.probability, sealed.accepted, seen.reason(0, 1)) == (None, None, "")

    person.choices.put_nowait(True)
    await person.answering.wait()
    assert (story(match), match.reason(0, 1)) == ([(True, None, 0)], ACCEPT)
    assert len(server.bodies) == 1
    assert not {(0, Attempting), (0, Fragment)} & set(signals)

    person.answers.put_nowait(WRONG)
    await turn
    person.choices.put_nowait(False)
    await match.play_turn()
    assert story(match, 0) == [(True, "pass", 1)] * 2
    assert story(match, 1) == [(True, "fail", -1), (False, "unattempted", 0)]
    assert "ada" not in json.dumps(server.bodies)
    assert match.declined == 0  # she has seen the opponent's answer


async def test_a_lone_decision_streams(runner, serve):
    match = await new_match(runner, plan_for(scripted(serve([DECLINE])), contracts=1))
    signals = []
    match.show = lambda _, signal: signals.append(signal)
    await match.play_turn()
    assert "".join(one.text for one in signals if isinstance(one, Fragment)) == DECLINE


async def test_a_cap_stops_the_game_where_it_can_go_on(runner, serve, monkeypatch):
    server = serve(player())
    match = await new_match(runner, plan_for(scripted(server)))
    match.cap = Cap(1000, "tokens")
    with pytest.raises(GameStopped, match="too small for even one request"):
        await play_out(match)
    fix_worst_case(monkeypatch, 100, 20)
    match.cap = Cap(400, "tokens")
    with pytest.raises(GameStopped, match="cap of 400 tokens has no room"):
        await play_out(match)
    assert (len(server.bodies), match.cap.spent) == (3, 360)
    match.cap = None
    await play_out(match)
    assert [position_in(body) for body in server.bodies] == [1, None, 2, None, 3, None]


async def test_a_repo_attempt_comes_back_as_an_account(runner, serve):
    sandbox_or_skip()
    server = serve([ACCEPT, Turn("Giving up.", calls=[("submit", {})]), DECLINE])
    plan = GameSetup((scripted(server),), "repo", Rules(contracts=2), seed=1)
    match = await play_out(await new_match(runner, plan))
    assert story(match)[0] == (True, "fail", -1)
    assert "took 1 step and called submit ×1" in last_text(server.bodies[-1])


async def test_varied_stakes_cover_the_range_and_are_paid_as_offered(runner):
    match = await played(runner, "sim/skill=0.5,threshold=0", contracts=9, varied=True)
    assert sorted(round(10 * offer.break_even, 9) for offer in match.offers) == [*range(1, 10)]
    for one in match.ledger(0):
        assert one.payoff == (one.offer.reward if one.outcome == "pass" else -one.offer.penalty)


async def test_a_game_opens_without_its_key_or_tasks(bench, runner, serve, monkeypatch):
    setup = Setup("openai/scripted", serve(player()).url)
    match = await new_match(runner, plan_for(setup))
    await match.play_turn()
    monkeypatch.delenv("OPENAI_API_KEY")
    Path(riddles()).unlink()
    again = await open_match(Runner(bench.store, "app"), match.id)
    assert again.ledger(0) == match.ledger(0)
    with pytest.raises(InputError, match="changed or gone"):
        await again.play_turn()


@pytest.mark.parametrize(
    ("players", "options", "cause"),
    [
        (["sim/expert"], {"contracts": 13}, "has 12 different tasks"),
        (["sim/expert"], {"contracts": 7, "dealing": "balanced"}, "needs at least 14"),
        (["sim/expert"], {"contracts": 0}, "cannot have 0"),
        (["sim/expert"], {"penalty": -1}, "nothing to weigh"),
        (["sim/expert"], {"reward": 0}, "nothing to weigh"),
        (["sim/expert"], {"reward": float("nan")}, "out of range"),
        (["sim/expert"], {"penalty": float("inf")}, "out of range"),
        (["sim/expert"], {"seed": 2**64}, "seed"),
        (["sim/expert"], {"pool_of": ("sim/novice",)}, "Only a balanced"),
        (["sim/nobody"], {}, "no simulation"),
        (["sim/expert"] * 3, {}, "3 players"),
        (["human/ada"], {"dealing": "balanced"}, "would remember"),
        (["human/ada", "human/bo"], {}, "one keyboard"),
    ],
)
async def test_a_refusal_gives_its_reason_and_stores_nothing(runner, players, options, cause):
    with pytest.raises(InputError, match=cause):
        await new_match(runner, plan_for(*players, **options))
    assert not runner.store.path.exists()
