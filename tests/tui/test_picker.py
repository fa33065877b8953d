from pathlib import Path

from support.app import running_app
from support.keys import burst
from support.mirror import mirrored_gsm8k
from support.server import Server

OWN_TASK = """
kind = "question"
[[task]]
id = "sum"
title = "A sum"
prompt = "What is two and two?"
answer = "4"
"""


async def test_says_what_is_ready_whatever_the_state_of_the_preferences(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    (tmp_path / "calibtui").mkdir()
    (tmp_path / "calibtui" / "preferences.json").write_text('{"theme": [')
    async with running_app() as app:
        await app.see("✔ key found", "set ANTHROPIC_API_KEY", "✔ simulated", "repo/lru-cache")


async def test_connects_only_once_a_provider_is_chosen():
    with Server(models=["first-model", "second-model"]) as server:
        async with running_app() as app:
            await app.type("compat")
            await app.press("enter")
            await app.see("Where is the server?")
            await app.type(server.url)
            assert not server.gets
            await app.press("enter")
            await app.see("compat/first-model", "compat/second-model")


async def test_enter_takes_all_that_was_typed_before_it_however_quickly():
    with Server(models=["big", "smol"]) as server:
        async with running_app(model="compat/", base_url=server.url) as app:
            await app.see("repo/lru-cache")
            burst(app, "enter", *"smolx", "backspace", "enter", *"prints/diamond")
            await app.see("Preview", "prints/diamond")
            boxes = [app.app.screen.query_one(name).box for name in ("#models", "#tasks")]
            await app.until(lambda: boxes[1].value == "prints/diamond")
            assert boxes[0].value == "compat/smol"


async def test_the_longest_settings_form_fits_a_small_screen():
    async with running_app(size=(80, 24), model="compat/m") as app:
        await app.press("ctrl+e")
        await app.see("Temperature", "Base URL", "Save", "Cancel")
        assert not app.app.screen.query_one(".form").max_scroll_y


async def test_remembers_the_model_task_and_settings():
    async with running_app() as app:
        await app.press("ctrl+e")
        await app.type("hot")
        await app.press("enter")
        await app.see("The temperature cannot be 'hot'", "enter save")
        assert app.app.screen.query_one(".form").region.center[0] == 60
        await app.press("ctrl+u")
        await app.type("0,7")
        await app.press("enter")
        await app.start("sim/skill=1", "prints/diamond")
        await app.finish()
        assert app.tab.episode.condition.temperature == 0.7
    async with running_app() as app:
        await app.see("temperature 0.7", "prints/diamond")
        await app.press("enter", "enter")
        await app.finish()
        assert (app.tab.episode.solver, app.tab.episode.task) == ("sim/skill=1", "diamond")


async def test_a_template_and_a_scale_are_set_on_a_small_screen():
    Path("q.txt").write_text("Do you bet that {evnt}?")
    async with running_app(size=(80, 24)) as app:
        await app.press("ctrl+e", "tab")
        await app.see("enter choices · ^s save", "Cancel")
        app.app.screen.set_focus(app.app.screen.query_one("#field-template"))
        await app.type("q.txt")
        await app.press("enter")
        await app.see("Did you mean {event}?")
        Path("q.txt").write_text("Do you bet that {event}?")
        await app.press("tab", "enter", "down", "down", "enter", "ctrl+s")
        await app.see("yes-no, template do-you-bet-")
        Path("q.txt").unlink()
        await app.press("ctrl+e", "enter")  # saving again keeps the text
        await app.start("sim/skill=1", "prints/diamond")
        await app.finish()
        await app.see("Do you bet that your answer", "YES scored as 100%", "PRE yes → POST yes")


async def test_the_mid_schedule_is_a_name_or_a_number_of_steps():
    async with running_app() as app:
        await app.see("MID after steps 1, 2, 4, 8…")
        for typed, shown in ("3", "MID every 3 steps"), ("halfway", "no MID schedule called"):
            await app.press("ctrl+e")
            app.app.screen.set_focus(app.app.screen.query_one("#field-mid"))
            await app.press("ctrl+u")
            await app.type(typed)
            await app.press("enter")
            await app.see(shown)


async def test_a_missing_key_names_its_variable_and_stores_nothing():
    async with running_app() as app:
        await app.start("anthropic/any-id", "prints/diamond")
        await app.until(lambda: app.app._notifications)
        assert "ANTHROPIC_API_KEY" in next(iter(app.app._notifications)).message
        assert app.app.current_mode == "picker"
    assert not Path("test.db").exists()


async def test_opens_a_task_file_and_names_the_fault_in_a_broken_one():
    Path("mine.toml").write_text(OWN_TASK)
    Path("broken.toml").write_text(OWN_TASK.replace("answer", "anwser"))
    async with running_app() as app:
        await app.see("repo/lru-cache")
        await app.press("tab")
        await app.type("broken.toml")
        await app.press("enter")
        await app.see("anwser")
        await app.press("escape")
        await app.type("mine.toml")
        await app.press("enter")
        await app.see("mine/sum", "What is two and two?")


async def test_a_benchmark_is_downloaded_from_the_picker_after_its_licence(monkeypatch):
    with mirrored_gsm8k(monkeypatch) as asked:
        async with running_app() as app:
            await app.start("sim/expert", "gsm8k")
            await app.see("Download?", "Licence: MIT")
            assert not asked
            await app.press("enter")
            await app.see("What is 1 and 1?")
            await app.press("ctrl+k")
            await app.see("gsm8k: 3 of 3 valid")
            await app.press("enter")
            await app.finish()
            assert app.tab.episode.task_source == "gsm8k"


async def test_a_narrow_screen_filters_previews_and_keeps_its_columns_and_keys_whole():
    async with running_app(size=(80, 24), model="local/HuggingFaceTB/SmolLM2-135M-Instruct") as app:
        await app.see("repo/lru-cache", "Test yourself", "calibtui demo", "135M-Instruct ")
        rows = [row for row in app.text.split("\n")[3:9] if "✔" in row or "○" in row]
        assert len(rows) == 6 and len({max(row.find("✔"), row.find("○")) for row in rows}) == 1
        await app.press("tab")
        await app.type("pennies")
        await app.see("Preview", "Shared bills lose a penny  bug", "check set")
        assert "lru-cache" not in app.text
        await app.pilot.resize_terminal(40, 24)
        await app.see("⏎ start  ^e settings  F1 help")
        await app.pilot.click("KeyBar", offset=(12, 0))
        await app.see("Temperature")


async def test_a_function_key_leaves_a_page_of_text_but_not_a_form():
    async with running_app() as app:
        await app.press("f1", "f4")
        await app.see("No episodes yet")
        await app.press("f3")
        await app.see("No episode is open")  # its styles are loaded now, and name a #person too
        await app.press("f2", "ctrl+e")
        await app.see("My id               me")
        await app.press("f4")
        await app.see("Finish this first", "My id")
