"""The app asks before a key goes to an address that the user did not choose."""

from support.app import running_app
from support.keys import burst
from support.server import Server

from calibtui._providers import trust, variables

KEY = "planted-key-of-the-user"


async def test_it_asks_about_a_folders_address_but_never_a_participant(monkeypatch):
    monkeypatch.setenv("COMPAT_API_KEY", KEY)
    with Server() as server, Server() as own:
        trust.typed.clear()
        monkeypatch.setitem(variables.dotenv, "COMPAT_BASE_URL", server.url)
        async with running_app(size=(80, 24), model="compat/") as app:
            for answer in (("enter",), ("shift+tab", "enter")):  # it opens on Cancel
                assert not server.gets
                app.app.clear_notifications()
                burst(app, "enter")
                await app.see("Trust this address?", "COMPAT_API_KEY", server.url, "enter cancel")
                await app.press(*answer)
                await app.until(lambda: server.gets or app.app._notifications)
            await app.see("compat/scripted")
            assert trust.is_trusted("compat", server.url)

            lab = app.app.lab
            app.app.lock_title = "human/p1"
            assert not await lab.frontend.ask_trust(
                trust.Question("compat", own.url, "COMPAT_API_KEY")
            )
            app.app.screen._set_base_url("compat", own.url)  # as the settings do
            assert await lab.models.list("compat", own.url)
