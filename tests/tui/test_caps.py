"""The app shows what paid work costs, and stops a runaway where it can go on."""

import pytest
from support.app import running_app
from support.billing import SONNET, player
from support.server import Server, Turn

from calibtui._tui.preferences import Preferences, load_preferences


@pytest.fixture
def server(monkeypatch):
    """Its every request costs $3."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    with Server(lambda body: Turn(player(body), usage=(0, 300_000))) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server


async def test_an_episode_stops_at_the_default_cap_and_goes_on_without_one(server):
    async with running_app() as app:
        await app.start(SONNET, "prints/diamond")
        await app.see("INTERRUPTED", "The default cap of $5.00", "$6.00", "Press r")
        assert len(server.bodies) == 2
        await app.press("dollar_sign")
        await app.see("Spending cap")
        await app.type("none")
        await app.press("enter", "r")
        await app.see("FAIL", "$9.00")


async def test_an_opponent_is_capped_too(server):
    async with running_app() as app:
        await app.press("f6")
        await app.see("Press n to play")
        await app.press("n")
        await app.see("Spending cap")
        game = {"player": "sim/expert", "opponent": SONNET, "contracts": "2", "tasks": "prints"}
        for name, value in game.items():
            app.app.screen.query_one(f"#field-{name}").value = value
        await app.press("enter")
        await app.see("$0.00 of about $0.0", "cap $5.00")
        await app.press("greater_than_sign")
        await app.see("The default cap of $5.00")
        app.app.clear_notifications()
        await app.see("$6.00 of about")
        assert len(server.bodies) == 2
        await app.press("greater_than_sign")
        await app.see("game over", "Spent $12.00")


def test_a_cap_is_remembered_but_its_removal_is_not():
    for typed, remembered in (("2", "2"), ("none", "")):
        Preferences(cap=typed).save()
        assert load_preferences().cap == remembered
