"""What a participant can reach. The answers are typed by tests, so none of it is human data."""

import asyncio
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from support.app import running_app
from support.episodes import rows
from support.host import toy_tasks
from support.keys import burst
from support.sandboxes import sandbox_or_skip

from calibtui._core.stopwatch import Stopwatch
from calibtui._experiments.people.protocol import study_from_options
from calibtui._tui.person.panel import PersonPanel
from calibtui._tui.person.sitting import SittingScreen

KEY = "planted-key-of-the-user"


@pytest.mark.parametrize("allowed", [False, True])
async def test_an_editor_opens_only_if_the_protocol_allows_it_and_gets_no_key(monkeypatch, allowed):
    sandbox_or_skip()
    for name in ("OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("COMPAT_BASE_URL", f"http://127.0.0.1/v1?key={KEY}")
    monkeypatch.setenv("INDEX", f"http://me:{KEY}@127.0.0.1")
    monkeypatch.setenv("NVIM_APPNAME", "mine")
    Path("editor.py").write_text("import os, sys; open(sys.argv[1], 'w').write(str(os.environ))")
    monkeypatch.setenv("VISUAL", f"{sys.executable} -IS editor.py")
    options = {"name": "does-praise-inflate", "phases": "post", "outside_editor": allowed}
    study = study_from_options("easy", limit=1, **options)
    async with running_app(size=(80, 24)) as app:
        monkeypatch.setattr(app.app, "suspend", nullcontext)
        app.app.copy_to_clipboard("a hidden test")
        await app.app.push_screen(SittingScreen(study, "human/p1"))
        await app.read_instructions()
        await app.see("Your attempt", "submit", "Study · p1")
        app.app.say("does-praise-inflate is finished.")
        editor = app.app.focused
        stub = editor.text
        await app.press("ctrl+v")
        assert editor.text == stub and not app.app._notifications and "praise" not in app.text
        assert ("$EDITOR" in app.text) == allowed
        await app.press("ctrl+l")
        if allowed:
            await app.until(lambda: "NVIM_APPNAME" in editor.text)
            assert KEY not in editor.text
        else:
            assert not await app.app.run_action("own_editor", editor)  # as the palette would
            assert editor.text == stub
        await app.press("f1", "pagedown")
        await app.see("Help")
        assert ("your own editor" in app.text) == allowed


async def test_an_unlocked_sitting_ends_on_the_rest_of_the_app():
    study = study_from_options(toy_tasks(Path()), limit=1, locked=False)
    async with running_app(size=(80, 24), sitting=(study, "human/p1")) as app:
        await app.read_instructions()
        await app.see("lock it in")
        burst(app, "escape")
        await app.see("Stop for now")
        burst(app, "down", "enter")
        await app.see("F7 People", "✔ simulated", "repo/lru-cache")


async def test_a_long_pre_leaves_the_whole_limit_for_the_answer():
    study = study_from_options(toy_tasks(Path()), limit=1, time_limit=90)
    async with running_app(size=(80, 24), sitting=(study, "human/p1")) as app:
        await app.read_instructions()
        await app.see("lock it in", "clock stopped · 1:30 left for the task")
        panel = app.app.screen.query_one(PersonPanel)
        panel.stopwatch = Stopwatch(500, clock=lambda: 0.0)
        burst(app, *"100", "enter")
        await app.see("Your answer:", "1:30 left")
        burst(app, *"42", "enter")
        await app.see("is over", "lock it in")
        assert "left" not in panel.border_subtitle


async def test_a_preview_hides_the_task_pauses_run_out_and_withdrawing_erases():
    study = study_from_options("everyday", limit=1, preview=0.5, max_pauses=1)
    async with running_app(size=(80, 24), sitting=(study, "human/p1")) as app:
        await app.read_instructions()
        await app.see("The task is hidden until", "lock it in", "50 ─")
        assert "further north" not in app.text
        burst(app, *"60", "enter")
        await app.see("further north", "Your choice, A or B")
        for words in ("You have 0 pauses left", "the clock runs on"):
            burst(app, "escape")
            await app.see(words)
            assert app.app.screen_stack[-2].query_one(PersonPanel).stopwatch.paused == (
                "0" in words
            )
            burst(app, "escape")
            await app.see("Your choice")
        assert rows("test.db", "SELECT seconds >= 0.5 FROM forecasts") == [(1,)]
        burst(app, "escape")
        await app.see("Withdraw and delete")
        burst(app, "down", "down", "enter")
        await app.see("cannot be undone")
        burst(app, "down", "down", "enter")
        await app.see("your answers are deleted")
        assert not app.app.screen_stack[-2]._work.cancelling()  # or quitting would leave it running
    assert b"human/p1" not in Path("test.db").read_bytes()


async def test_quitting_while_a_withdrawal_is_under_way_still_erases(monkeypatch):
    async def slowly(person):
        app.app.exit()
        await asyncio.sleep(0.3)
        await erase(person)

    study = study_from_options("everyday", limit=1)
    async with running_app(size=(80, 24), sitting=(study, "human/p1")) as app:
        erase = app.app.lab.people.erase
        monkeypatch.setattr(app.app.lab.people, "erase", slowly)
        await app.read_instructions()
        await app.see("lock it in")
        burst(app, *"60", "enter")
        await app.see("Your choice")
        work = app.app.screen._work
        burst(app, "escape")
        await app.see("Withdraw and delete")
        burst(app, "down", "down", "enter")
        await app.see("cannot be undone")
        burst(app, "down", "down", "enter")
        await app.until(lambda: app.app.quitting)
    assert work.result() is None and b"human/p1" not in Path("test.db").read_bytes()
