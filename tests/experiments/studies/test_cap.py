import asyncio
import shutil

import pytest
from support.billing import HAIKU, Billing, player
from support.server import Server, Turn
from support.studies import outcomes, query, riddler, write_study

from calibtui._core.errors import InputError
from calibtui._lab.lab import Lab
from calibtui._providers.metering import Charge, Quote, SpendingStopped
from calibtui._runs.caps import Cap

LISTED = [HAIKU.partition("/")[2], "scripted"]
CHARGED = "SELECT spent_tokens, estimated_tokens FROM studies"


def exactly(tokens, cost):
    return Quote(Charge(tokens, cost), Charge(tokens, cost), limited=True)


@pytest.fixture
def study(calibtui, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")

    def run(server, extra="", *flags, **keys):
        write_study(extra, **{"models": ["compat/scripted"], "base_url": server.url, **keys})
        return calibtui("study", "study.toml", *flags)

    return run


@pytest.mark.parametrize(
    ("extra", "keys"),
    [
        ("", {"token_cap": 25_000}),
        ("", {"max_cost": 0.04, "models": [HAIKU]}),
        ("[game]\ncontracts = 2", {"token_cap": 25_000}),
    ],
)
def test_the_server_never_serves_more_than_the_cap(study, extra, keys):
    script = Billing(3, player, faults=0.3)
    with Server(script, models=LISTED) as server:
        for _ in range(2):
            ran = study(server, extra, concurrency=16, repeats=50, max_tokens=1000, **keys)
            assert "has no room for more" in ran.stderr and "unreported" in ran.stderr
    cap = keys.get("token_cap") or keys["max_cost"]
    assert script.cut and cap / 5 < (script.tokens if cap > 1 else script.dollars) <= cap
    ((reported, estimated),) = query(CHARGED)
    assert reported < script.tokens <= reported + estimated


def test_a_cap_is_spent_on_whole_episodes_and_can_be_raised(study):
    with Server(lambda body: Turn(riddler(body), usage=(500, 100))) as server:
        for episodes in (5, 5, 7):  # of three replies; the last needs room for its worst case
            study(server, concurrency=12, max_tokens=100, token_cap=episodes * 1800 + 2200)
            assert outcomes() == {"pass": episodes, None: 12 - episodes}
    assert query(CHARGED) == [(7 * 1800, 0)]


def test_a_reask_is_checked_and_what_it_follows_stays_charged(study):
    with Server(lambda body: Turn("Who can say?", usage=(1000, 100))) as server:
        for _ in range(2):
            study(server, max_tokens=100, token_cap=2000)
    assert len(server.bodies) == 1 and outcomes()["interrupted"] == 1
    assert query(CHARGED) == [(1100, 0)]


def test_a_merge_brings_what_a_copy_of_the_study_was_charged(study, calibtui):
    with Server(lambda body: Turn(riddler(body), usage=None)) as server:
        study(server, limit=1, phases=[], max_tokens=100)
        shutil.copy("a.db", "earlier.db")
        study(server, limit=2, phases=[], max_tokens=100)
    charged = query(CHARGED)
    assert calibtui("merge", "earlier.db").exit_code == 0 and query(CHARGED) == charged
    assert calibtui("--db", "earlier.db", "merge", "a.db").exit_code == 0
    shutil.copy("earlier.db", "a.db")
    assert query(CHARGED) == charged


def test_a_request_is_charged_on_disk_before_it_is_sent(study):
    seen = []

    def script(body):
        seen.extend(query(CHARGED))
        return riddler(body)

    with Server(script) as server:
        study(server, limit=1, phases=[], max_tokens=5000, token_cap=10_000)
    assert seen[0][1] > 5000 and query(CHARGED) == [(120, 0)]


def test_a_cap_too_small_for_one_request_is_refused_while_max_tokens_can_be_changed(study):
    with Server(riddler) as server:
        ran = study(server, token_cap=8000)
        assert ran.exit_code == 2 and "or set a lower max_tokens" in ran.stderr
        ran = study(server, token_cap=8000, max_tokens=500, limit=1)
        assert ran.exit_code == 0
    assert {body["max_tokens"] for body in server.bodies} == {500}


async def test_a_request_waits_for_those_under_way_and_stops_only_if_it_can_never_fit():
    cap = Cap(100, "tokens")
    settle = await cap.reserve(exactly(60, None))
    second, third = (asyncio.create_task(cap.reserve(exactly(60, None))) for _ in range(2))
    await asyncio.sleep(0)
    assert not second.done()
    settle(Charge(10, None))
    (await second)(None)
    with pytest.raises(SpendingStopped, match="An estimated 60 tokens"):
        await third
    assert (cap.spent, cap.estimated) == (10, 60)


async def test_under_a_cap_in_dollars_an_unknown_price_goes_alone_and_free_requests_always():
    cap = Cap(1, "dollars")
    settle = await cap.reserve(exactly(60, None))
    second = asyncio.create_task(cap.reserve(exactly(60, None)))
    await asyncio.sleep(0)
    settle(Charge(10, None))
    with pytest.raises(SpendingStopped, match="price is unknown"):
        await second
    (await cap.reserve(exactly(60, 0.0)))(Charge(10, 0.0))
    assert cap.spend.tokens == 20


def test_under_a_cap_no_more_run_at_once_than_have_finished():
    budget, widths = Cap(10**6, "tokens"), []
    for _ in range(5):
        tickets = list(filter(None, [budget.admit("kind", 10) for _ in range(64)]))
        widths.append(len(tickets))
        for ticket in tickets:
            budget.release(ticket, finished=True)
    assert widths == [1, 1, 2, 4, 8]


def test_a_changed_server_is_found_with_no_connection(study):
    async def check():
        lab = Lab("a.db")
        try:
            await lab.studies.plan(await lab.studies.design("study.toml"), dry_run=True)
        finally:
            await lab.close()

    with Server(riddler) as server:
        study(server, limit=1, phases=[])
    keys = {"models": ["compat/scripted"], "limit": 2, "phases": []}
    write_study(base_url=server.url, **keys)
    asyncio.run(check())
    write_study(base_url=f"{server.url}/other", **keys)
    with pytest.raises(InputError, match="--moved"):
        asyncio.run(check())
