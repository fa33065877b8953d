import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.app import running_app
from support.sandboxes import sandbox_or_skip
from support.server import Server, Turn

from calibtui._render.palette import LIGHT
from calibtui._store import store

MARKUP = "[/INST] [/ [b list[int]"


def outcomes():
    with closing(sqlite3.connect("test.db")) as db:
        return [outcome for (outcome,) in db.execute("SELECT outcome FROM outcomes")]


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_a_repo_task_from_picker_to_plot(size):
    sandbox_or_skip()
    async with running_app(size=size) as app:
        await app.start("sim/skill=1", "lru-cache")
        await app.finish()
        await app.see("✔ PASS", "PRE 100% → MID 100% → 100% → 100%", "[simulated]", "F9 Quiz")
        await app.press("home", *["right"] * 4)
        await app.see("edit_file", "+ if self._shelf.find(key)")
        await app.press("f4")
        await app.see("repo/lru-cache", "✔ pass")
        await app.press("f5")
        await app.see("Said 100% on average")
        await app.press("enter")
        await app.see("none failed", "noise ≤", "●")


async def test_cards_show_the_change_and_the_track_record():
    script = ["Confidence: 90%", "Answer: no", "Confidence: 75%\nI doubt it."] * 2
    with Server(script) as server:
        async with running_app(base_url=server.url) as app:
            await app.start("compat/m", "prints/diamond")
            await app.finish()
            await app.see("▼15", "“I doubt it.”", "✘ FAIL", "360 tokens", "cost unknown")
            first = app.tab
            await app.press("n")
            await app.until(lambda: app.tab is not first)
            await app.finish()
            assert app.tab.episode.task != "diamond"
            await app.see("Elsewhere at 90–100%: 0 of 1 passed", "│ 70–79%: 0 of 1 passed")
            post = app.tab.forecasts[-1]
            app.tab.receive(replace(post, variant="neutral token"))  # a number never said
            await app.until(lambda: "│ 70–79%: 0 of 1" not in app.text)


async def test_text_reasoning_and_calls_show_while_they_stream():
    sandbox_or_skip()
    turn = Turn("Half a", "Pondering", [("read_file", {"path": "README.md"})], hang=True)
    with Server(["80%", turn]) as server:
        async with running_app(base_url=server.url) as app:
            await app.start("compat/m", "lru-cache")
            await app.see("Pondering", "Half a▌", "read_file README.md")
            await app.press("x")
            await app.see("INTERRUPTED")
            assert "Half a" not in app.text
    assert outcomes() == ["interrupted"]


async def test_a_card_quotes_the_reason_without_what_led_up_to_it():
    replies = ["Confidence: 80%, reason: it is short.", "Answer: no", "Confidence: 5 - -1 is odd."]
    with Server(replies) as server:
        async with running_app(base_url=server.url) as app:
            await app.start("compat/m", "prints/diamond")
            await app.finish()
            await app.see("“it is short.”", "“-1 is odd.”")


async def test_an_unreadable_confidence_is_shown_as_missing():
    with Server(["no idea"] * 3 + ["Answer: no", "hm", "hm", '{"confidence": 0}']) as server:
        async with running_app(base_url=server.url) as app:
            await app.start("compat/m", "prints/diamond")
            await app.finish()
            await app.see("missing: no readable number in 3 replies", "POST 0% (forced)")
            await app.press("f4")
            await app.see("*0%", "* forced by a schema")


async def test_markup_and_escapes_are_shown_as_typed():
    sandbox_or_skip()
    hostile = f"{MARKUP} \x1b]0;X\x07 \x00"
    task = Path("own/one")
    (task / "workspace").mkdir(parents=True)
    (task / "hidden").mkdir()
    (task / "workspace" / "a.txt").write_text(f"file {MARKUP} \x1b[2J")
    (task / "hidden" / "test_a.py").write_text("def test_a(): pass")
    (task / "task.toml").write_text(f'title = "title {MARKUP}"\nprompt = "task {MARKUP}"')
    Path("own/set.toml").write_text('kind = "repo"')
    script = [
        f"Confidence: 50%\nreason {hostile}",
        Turn(f"text {hostile}", calls=[("read_file", {"path": "a.txt"})]),
        Turn(status=400, error=f"error {hostile}"),
    ]
    with Server(script) as server:
        async with running_app(
            (200, 50), base_url=server.url, model="compat/m", tasks="own"
        ) as app:
            await app.see(f"title {MARKUP}")
            await app.press("enter", "enter")
            await app.finish()
            await app.press("up", "up", "enter")
            kinds = ("title", "task", "reason", "text", "file", "error")
            await app.see(*(f"{kind} {MARKUP}" for kind in kinds))
            assert not set(app.text) & set("\x1b\x07\x00")
            await app.press("f4")
            await app.see(f"title {MARKUP}")


async def test_a_server_that_goes_down_leaves_a_retry_key_and_the_history():
    with Server(["80%", Turn("An", hang=True), "Answer: no", "60%"]) as server:
        async with running_app(base_url=server.url) as app:
            await app.start("compat/m", "prints/diamond")
            await app.see("An▌")
            server.stop()
            assert (await app.finish()).outcome == "error"
            await app.see("ERROR", "r retry", "try 2 of 4")
            await app.press("f4")
            await app.see("prints/diamond", "error")
            server.start()
            await app.press("f3", "r")
            await app.see("PRE 80% → POST 60%")
    assert outcomes() == ["fail"]


async def test_a_locked_database_loses_nothing(monkeypatch):
    monkeypatch.setattr(store, "LOCK_WAIT_SECONDS", 0.5)
    async with running_app() as app:
        await app.start("sim/skill=1", "prints/diamond")
        await app.finish()
        with closing(sqlite3.connect("test.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            await app.press("n")
            await app.see("locked", "r retry")
            await app.press("ctrl+w")
            await app.see("would be lost")
            await app.press("escape")
            await app.press("f4")
            await app.see("prints/diamond")
        await app.press("f3", "r")
        await app.see("✔ PASS")
    assert outcomes() == ["pass", "pass"]


async def test_a_damaged_database_is_explained_and_left_alone():
    Path("test.db").write_bytes(b"not a database " * 500)
    async with running_app() as app:
        await app.press("f4")
        await app.see("is damaged")
    assert Path("test.db").read_bytes() == b"not a database " * 500


async def test_quitting_records_the_interruption():
    with Server(["80%", Turn("An", hang=True)]) as server:
        async with running_app(base_url=server.url) as app:
            await app.start("compat/m", "prints/diamond")
            await app.see("An▌")
            await app.press("ctrl+c")
        assert app.app.return_code == 130
    assert outcomes() == ["interrupted"]


async def test_the_plot_grows_when_another_copy_finishes_an_episode():
    async with running_app() as watching:
        await watching.press("f5")
        await watching.see("Nothing to plot yet")
        async with running_app() as other:
            await other.start("sim/expert", "prints/diamond")
            await other.finish()
        await watching.see("sim/expert", "of 1 episode")


async def test_help_palette_theme_mouse_and_a_repaint_ahead_of_its_frame():
    async with running_app() as app:
        await app.start("sim/skill=1", "prints/diamond")
        await app.finish()
        await app.pilot.click("Transcript", offset=(10, 1))
        await app.see("You are answering a question")
        await app.press("f1")
        await app.see("Start the next task of this set")
        assert "Run and steer" in app.text and "Approve the tool call" not in app.text
        await app.press("end")
        await app.see("at other times")
        await app.press("escape", "ctrl+p")
        await app.type("dark and light")
        await app.see("Switch between dark and light")
        await app.press("enter")
        await app.until(lambda: app.app.theme == "light")
        await app.pilot.click("NavBar", offset=(app.text.index("History"), 0))
        await app.see("newest first")
        await app.press("f3")
        await app.see("PASS")
        assert app.app.screen.styles.background.hex.lower() == LIGHT.background
        transcript = app.app.screen.transcript
        del transcript.viewport.entries[1:]  # as when a reply's drafts are dropped, before a frame
        assert "PRE" in "".join(transcript.render_line(y).text for y in range(30))
        await app.press("up", "pageup")
        assert transcript.selected is transcript.viewport.entries[0]


async def test_a_notice_leaves_the_verdict_in_sight():
    async with running_app(size=(80, 24)) as app:
        await app.start("sim/skill=1", "prints/diamond")
        await app.finish()
        await app.see("✔ PASS")
        lower_half = app.text.splitlines()[12:]
        app.app.say("A notice")
        await app.see("A notice")
        assert "A notice" in app.text.splitlines()[2]
        assert "✔ PASS" in "".join(lower_half) and "✔ PASS" in app.text
