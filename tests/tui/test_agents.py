import asyncio
import subprocess
import sys
from pathlib import Path

from support.agents import FIX, SMALL_AGENT, bundled_fix, small_agent, working
from support.app import running_app
from support.episodes import rows
from support.server import Server


async def test_an_agent_is_picked_watched_and_measured(monkeypatch):
    monkeypatch.setattr("calibtui._lab.agents.find_program", lambda name: None)
    with Server(working("@subagent Look.", bundled_fix())) as server:
        async with running_app(model="compat/m", base_url=server.url) as app:
            await app.see("agent: tool-loop")
            await app.press("ctrl+g")
            await app.see("Codex, not installed")
            await app.type("codex")
            await app.press("enter")
            await app.see("npm install -g @openai/codex")
            app.app.focused.value = small_agent()
            await app.press("enter")
            await app.start("compat/m", "lru-cache")
            assert (await app.finish()).outcome == "pass"
            await app.see("[agent:small_agent@", "POST", "PASS")
            await app.press("home")
            await app.see("subagent", "1 call, not counted as steps")


async def test_an_attached_agent_appears_live_and_takes_a_verdict_by_key():
    with Server(working("while [ ! -f go ]; do sleep 0.05; done", FIX)) as server:
        options = ["--db", "test.db", "--model", "compat/m", "--base-url", server.url]
        command = [sys.executable, "-m", "calibtui", "attach", *options, "--"]
        with subprocess.Popen(
            [*command, sys.executable, SMALL_AGENT, "Double it."], stdin=subprocess.DEVNULL
        ) as attached:
            try:
                async with running_app() as app:
                    await app.see("[attached]", "80%", "This is step 1.", "running elsewhere")
                    Path("go").touch()
                    assert (await app.finish()).outcome == "ungraded"
                    await app.see("it passed")
                    await app.press("P")
                    await app.see("PASS", "judged")
            finally:
                Path("go").touch()
                await asyncio.to_thread(attached.wait, 60)
    assert rows("test.db", "SELECT outcome, reason FROM outcomes") == [("pass", "judged")]
