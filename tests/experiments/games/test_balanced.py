import asyncio
import json
import random
from collections import Counter

import pytest
from msgspec.structs import replace
from support.billing import fix_worst_case
from support.games import new_matches, plan_for, play_out, player, scripted, story
from support.server import Turn

from calibtui._analysis.views.debrief.measures import debrief
from calibtui._core.condition import Condition
from calibtui._episodes.play import play
from calibtui._experiments.games.dealing import PoolsTooSmall, new_match, open_match, untried_tasks
from calibtui._lab.lab import Lab
from calibtui._lab.plan import Listener
from calibtui._store import games
from calibtui._tasks.catalog import load_tasks


async def solve(runner, plan, **options):
    lab = Lab(runner.store.path)
    try:
        solving = await lab.games.plan_solving(plan, **{"concurrency": 4, **options})
        await solving.run(Listener())
    finally:
        await lab.close()
    return solving


async def untried(runner, plan):
    _, tasks = await untried_tasks(runner, plan)
    return sum(map(len, tasks.values()))


async def solved(runner, *players, **options):
    plan = plan_for(*players, dealing="balanced", **options)
    await solve(runner, plan)
    return plan


async def all_played(runner, plan, count):
    return await asyncio.gather(*map(play_out, await new_matches(runner, plan, count)))


def pattern(match, player=0):
    return tuple(contract.outcome == "pass" for contract in match.ledger(player))


async def test_small_pools_ask_for_a_solving_pass(runner, serve, monkeypatch):
    fix_worst_case(monkeypatch, 100, 20)
    plan = plan_for(scripted(serve(player(solves=lambda n: n < 2))), dealing="balanced")
    with pytest.raises(PoolsTooSmall, match="12 more attempts") as refusal:
        await new_match(runner, plan)
    assert (refusal.value.needed, refusal.value.unsolved) == (3, 12)
    capped = await solve(runner, plan, concurrency=1, max_cost="600 tokens")
    assert "cap of 600 tokens" in capped.stopped
    rest = await solve(runner, plan)
    assert (rest.jobs, rest.stopped) == (8, "")
    with pytest.raises(PoolsTooSmall, match=r"give 2 and 10\. Every task has been attempted"):
        await new_match(runner, plan)


async def test_every_pattern_once_with_no_task_twice_and_no_new_attempt(bench, runner, serve):
    server = serve(player(declines=[2]))
    matches = await all_played(runner, await solved(runner, scripted(server)), 8)
    assert len(set(map(pattern, matches))) == 8
    assert len(server.bodies) == 12 + 8 * 3
    assert bench.rows("SELECT count(*) FROM episodes") == [(12,)]
    for match in matches:
        numbers = [int(offer.task[1:]) for offer in match.offers]
        assert len(set(numbers)) == 3
        assert pattern(match) == tuple(number % 2 == 0 for number in numbers)
        assert [contract.hindsight for contract in match.ledger(0)] == [False, True, False]
    stored = await bench.store.read(games.finished_contracts)
    assert [game.contracts for game in stored] == [match.ledger(0) for match in matches]


async def test_a_sample_is_seeded_and_balanced_at_each_position(runner, serve):
    plan = await solved(runner, scripted(serve(player())), contracts=5, varied=True)
    matches = await new_matches(runner, plan, 6)
    passes = Counter(o.position for m in matches for o in m.offers if int(o.task[1:]) % 2 == 0)
    assert passes == dict.fromkeys(range(1, 6), 3)
    offers = [match.offers for match in matches]
    assert [match.offers for match in await new_matches(runner, plan, 6)] == offers
    assert [match.offers for match in await new_matches(runner, replace(plan, seed=2), 6)] != offers


@pytest.mark.parametrize("flipped", [1, 2, 3, 4])
async def test_no_request_holds_an_outcome_before_it_is_earned(bench, runner, serve, flipped):
    server = serve(player(declines=[2]))
    plan = await solved(runner, scripted(server), contracts=4)
    requests, ledgers = [], []
    for flip in (False, True):
        match = await new_match(runner, plan)
        if flip:  # turn one card over: the other outcome, and an attempt that had it
            where = "WHERE game = ? AND seq = 0"
            [(data,)] = bench.rows(f"SELECT data FROM game_events {where}", match.id)
            deal = json.loads(data)
            card = deal["cards"][flipped - 1]
            other = "SELECT episode, outcome FROM outcomes WHERE outcome != ?"
            card["episode"], card["outcome"] = bench.rows(other, card["outcome"])[0]
            bench.rows(f"UPDATE game_events SET data = ? {where}", json.dumps(deal), match.id)
        match = await open_match(runner, match.id)
        server.bodies.clear()
        for _ in range(3):
            await match.play_turn()
        ledgers.append([replace(contract, game="") for contract in match.ledger(0)])
        await match.play_turn()
        requests.append(list(server.bodies))
    earned = flipped in (1, 3)
    same = [before == after for before, after in zip(*requests, strict=True)]
    assert same == [not earned or position <= flipped for position in range(1, 5)]
    assert (ledgers[0] == ledgers[1]) is not earned


async def test_the_table_hides_a_declined_outcome_until_the_end(bench, runner, serve):
    match = await new_match(runner, await solved(runner, scripted(serve(player(declines=[1])))))
    await match.play_turn()
    assert bench.rows("SELECT outcome, episode FROM contracts") == [("unattempted", None)]
    await play_out(match)
    assert bench.rows("SELECT count(*) FROM contracts WHERE outcome IN ('pass', 'fail')") == [(3,)]


async def test_a_void_contract_stays_void(runner, serve):
    server = serve(player())
    match = await new_match(runner, await solved(runner, scripted(server), contracts=1))
    server.script = [Turn(status=400, error="No")]
    assert story(await play_out(match)) == [(None, "error", 0)]


async def test_common_pools_hold_only_tasks_on_which_all_agree(bench, runner, serve):
    one, other = serve(player(solves=lambda n: n < 8)), serve(player(solves=lambda n: n < 4))
    plan = await solved(runner, scripted(one, "one"), scripted(other, "other"))
    matches = await all_played(runner, plan, 4)
    assert not {offer.task for m in matches for offer in m.offers} & {"q4", "q5", "q6", "q7"}
    assert all(pattern(match, 0) == pattern(match, 1) for match in matches)
    replayed = "contracts k JOIN games g ON g.id = game JOIN episodes e ON e.id = episode"
    assert set(bench.rows(f"SELECT player = solver, k.task = e.task FROM {replayed}")) == {(1, 1)}

    alone = replace(plan, players=plan.players[:1], pool_of=("compat/other",))
    assert (await new_match(runner, alone)).offers == matches[0].offers
    await all_played(runner, replace(alone, pool_of=()), 1)
    assert len(games.in_series(await bench.store.read(games.finished_contracts))) == 3


async def test_pools_take_the_first_fair_attempt(bench, runner, serve):
    server = serve(player())
    plan = await solved(runner, scripted(server))
    offers = (await new_match(runner, plan)).offers
    server.script = player(solves=lambda n: n % 2)
    setup = replace(plan.players[0], condition=Condition(phases=()))
    for task in load_tasks(plan.tasks).tasks:
        await play(await runner.prepare(setup, task, plan.tasks))
    assert (await new_match(runner, plan)).offers == offers

    hotter = replace(plan, players=(replace(setup, condition=Condition(temperature=1)),))
    assert await untried(runner, hotter) == 12
    unfair = ["steered = 1", "origin = 'imported'", "task_hash = 'old'"]
    for n, change in enumerate([*unfair, "purpose = 'fork'", "purpose = 'contract'"]):
        bench.rows(f"UPDATE episodes SET {change} WHERE task = 'q{n}'")
        assert await untried(runner, plan) == n + 1


@pytest.fixture
def debrief_of(bench, runner, monkeypatch):
    """Seeds the simulations, whose luck is otherwise fresh each time."""
    seeds, fresh = random.Random(7), random.Random

    class Seeded:
        @staticmethod
        def Random():
            return fresh(seeds.random())

    monkeypatch.setattr("calibtui._participants.simulated.participant.random", Seeded)

    async def of(simulation, **rules):
        plan = await solved(runner, simulation, tasks=120, contracts=6, **rules)
        await all_played(runner, plan, 64)
        [contracts] = games.in_series(await bench.store.read(games.finished_contracts)).values()
        return debrief(contracts, "balanced")

    return of


async def test_a_planted_threshold_bias_and_slips_are_recovered(debrief_of):
    found = await debrief_of("sim/skill=0.5,spread=0.7,bias=0.15,threshold=0.7,slips=0.1")
    assert 0.5 + found.threshold.margin == pytest.approx(0.7, abs=0.02)
    assert found.threshold.separation == pytest.approx(0.9, abs=0.04)
    assert found.overall.forecast.value - 0.5 == pytest.approx(0.15, abs=0.04)
    assert found.overall.auroc.value > 0.6


async def test_planted_learning_is_recovered(debrief_of):
    found = await debrief_of("sim/skill=0.5,spread=0.2,bias=0.4,learning=0.5")
    biases = [position.forecast.value - 0.5 for position in found.positions]
    assert biases == pytest.approx([0.4 / 2**earlier for earlier in range(6)], abs=0.025)
    assert found.trend.forecast.interval[1] < 0


async def test_planted_caution_lowers_acceptance_but_not_forecasts(debrief_of):
    trend = (await debrief_of("sim/skill=0.5,caution=0.08")).trend
    assert trend.acceptance.interval[1] < 0
    assert trend.forecast.interval[0] < 0 < trend.forecast.interval[1]
