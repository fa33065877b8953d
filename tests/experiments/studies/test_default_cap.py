"""Every paid command gives an estimate, a running total and a final cost, and has a cap."""

import asyncio
import json
import re
from contextlib import suppress

import pytest
from support.billing import SONNET, Crowd, player
from support.server import Server, Turn
from support.studies import outcomes, query, write_study

from calibtui._core.errors import InputError
from calibtui._core.messages import Usage
from calibtui._providers.catalog import PRESETS
from calibtui._providers.metering import Charge, Quote, SpendingStopped
from calibtui._providers.prices import price
from calibtui._runs.caps import Cap, CostEstimate, Limit, cap_for, parse_limit

LONGEST = 128_000  # tokens, which cost $1.28
COMMANDS = ("run", "game", "study", "fork", "ask")


def runaway(body):
    return Turn(player(body), usage=(100, LONGEST))


def twelve(calibtui, server, name, model=SONNET):
    """A command that makes twelve requests, and the flag that resumes it."""
    where = "--model", model, "--tasks", "riddles.toml", "--base-url", server.url
    if name == "study":
        write_study(models=[model], base_url=server.url, phases=[], concurrency=1)
        return ("study", "study.toml", "--json"), ()
    if name == "run":
        return ("run", *where, "--phases", "none", "--json"), ("--resume",)
    if name == "game":
        return ("game", *where, "--contracts", "3", "--games", "2", "--json"), ("--resume",)
    script, server.script = server.script, player
    episode = json.loads(calibtui("run", *where, "--limit", "1", "--json").stdout)["episode"]
    server.script = script
    server.bodies.clear()
    many = ("--times", "12") if name == "ask" else ("--rollouts", "12", "--concurrency", "1")
    return (name, episode, "--step", "0", *many, "--json"), ("--resume",)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    with Server(runaway, models=[SONNET.partition("/")[2], "scripted"]) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server


@pytest.mark.parametrize("name", COMMANDS)
def test_a_runaway_is_stopped_and_resuming_pays_for_nothing_twice(calibtui, server, name):
    command, resume = twelve(calibtui, server, name)
    stopped = calibtui(*command)
    assert re.search(
        r"About \$0\.\d+ .* high estimate .* The default cap is \$5.00", stopped.stderr
    )
    assert stopped.exit_code == 1 and len(server.bodies) in (2, 3)
    assert f"Spent ${1.2802 * len(server.bodies):.2f} " in stopped.stderr
    assert name == "study" or "so far: $1.28 (128.1k tokens) of $5.00" in stopped.stderr
    assert "has no room" in stopped.stderr and "--max-cost none removes it" in stopped.stderr

    done = calibtui(*command, *resume, "--max-cost", "none")
    assert done.exit_code == 0 and "There is no cap." in done.stderr
    assert len(server.bodies) == 12
    assert not query("SELECT 1 FROM outcomes WHERE outcome != 'pass'")
    printed = [json.loads(line) for line in (stopped.stdout + done.stdout).splitlines()]
    assert name != "fork" or (printed[-1]["rollouts"], printed[-1]["left_out"]) == (12, 0)


def test_a_model_with_no_price_is_capped_in_tokens_by_the_same_flag(calibtui, server):
    server.script = lambda body: Turn(player(body), usage=(400_000, 100))
    command, resume = twelve(calibtui, server, "run", "compat/scripted")
    assert "The default cap is 2.0M tokens" in calibtui(*command).stderr
    assert len(server.bodies) == 3
    assert "price of compat/scripted" in calibtui(*command, "--max-cost", "9").stderr
    resumed = calibtui(*command, *resume, "--max-cost", "5M tokens")
    assert "9 episodes to run" in resumed.stderr
    assert (resumed.exit_code, len(server.bodies)) == (0, 12)


@pytest.mark.parametrize("model", ["sim/expert", "ollama/scripted"])
def test_what_runs_free_is_not_bothered(calibtui, server, model):
    server.script = lambda body: Turn(player(body), usage=(10**6, 100))
    where = "--model", model, "--tasks", "riddles.toml", "--base-url", server.url
    ran = calibtui("run", *where, "--limit", "4", "--phases", "none")
    assert ran.exit_code == 0 and not re.search(r"cap|Spent|so far|\$", ran.stderr)


def test_a_free_model_takes_nothing_from_the_default_cap_of_its_study(calibtui, server):
    sizes = {"free": 10**6, "scripted": 100}
    server.script = lambda body: Turn(player(body), usage=(sizes[body["model"]], 10))
    write_study(models=["ollama/free", "compat/scripted"], base_url=server.url, phases=[], limit=6)
    assert calibtui("study", "study.toml").exit_code == 0 and outcomes() == {"pass": 12}


@pytest.mark.parametrize("name", ["run", "study", "fork"])
def test_the_default_cap_holds_no_request_back(calibtui, server, name):
    command, _ = twelve(calibtui, server, name)
    server.script = crowd = Crowd(11, alone=name == "study")  # whose first tries the key
    assert calibtui(*command, "--concurrency", "11").exit_code == 0
    assert crowd.peak == 11


def test_the_default_cap_is_not_spent_by_a_server_that_reports_no_usage(calibtui, server):
    server.script = lambda body: Turn(player(body), usage=None)
    ran = calibtui(*twelve(calibtui, server, "run")[0], "--max-tokens", "100000")
    assert ran.exit_code == 0 and re.search(r"an estimated \$0.0\d+ unreported", ran.stderr)


def test_a_small_cap_of_ones_own_works_although_one_reply_could_pass_it(calibtui, server):
    server.script = player
    ran = calibtui(*twelve(calibtui, server, "run")[0], "--max-cost", "0.25")
    assert (ran.exit_code, len(server.bodies)) == (0, 12)


@pytest.mark.parametrize(("default", "most"), [(False, 500 + 100), (True, 16 * 100)])
async def test_how_far_a_cap_can_be_passed_when_every_reply_is_the_longest(default, most):
    cap = Cap(500, "tokens", default=default)

    async def worker():
        with suppress(SpendingStopped):
            while True:
                settle = await cap.reserve(Quote(Charge(100, None), Charge(5, None), False))
                await asyncio.sleep(0)
                settle(Charge(100, None))

    await asyncio.gather(*(worker() for _ in range(16)))
    assert 500 <= cap.spent <= most + 500 * default


async def test_a_server_that_prices_replies_only_afterwards_is_not_held_to_one_at_a_time():
    cap, unpriced = Cap(5, "dollars", default=True), Charge(100, None)
    under_way = [await cap.reserve(Quote(unpriced, unpriced, False)) for _ in range(3)]
    for settle, paid in zip(under_way, (None, Charge(10, 3.0), Charge(10, 3.0)), strict=True):
        settle(paid)
    with pytest.raises(SpendingStopped, match="has no room"):
        await cap.reserve(Quote(unpriced, unpriced, False))


def test_the_default_is_three_times_the_high_estimate_and_counts_only_this_run():
    cap = cap_for(CostEstimate(1000, 10.0, 4000, 40.0), None)
    assert (cap.limit, cap.unit) == (120, "dollars")
    cap.spend.cost = 100
    assert cap_for(CostEstimate(10, 0.1, 40, 0.4), None, cap.spend).limit == 105
    assert cap_for(CostEstimate(10, 0.1, 40, 0.4), Limit(110, "dollars"), cap.spend).limit == 110


def test_a_cap_is_read_as_people_type_it():
    for text in ("1500", "$1,500", " 1500.00 ", "1500,0", "1.5e3"):
        assert parse_limit(text) == (1500, "dollars")
    for text in ("2M tokens", "2,000,000 tokens", "2000k Tokens"):
        assert parse_limit(text) == (2_000_000, "tokens")
    assert (parse_limit(""), parse_limit("None").amount) == (None, float("inf"))
    for text in ("0", "-1", "nan", "inf", "1e999", "5M", "five"):
        with pytest.raises(InputError, match="5M tokens"):
            parse_limit(text)


def test_every_hosted_model_that_is_suggested_has_a_price():
    hosted = [preset for preset in PRESETS.values() if preset.needs_key]
    names = [f"{preset.name}/{model}" for preset in hosted for model in preset.suggested]
    assert names and [name for name in names if not price(name, Usage(1, 1))] == []
