# ruff: noqa: F811
"""The answers here are typed by tests, so none of it is human data."""

from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.app import running_app
from support.cohort import MODEL, laptop  # noqa: F401
from support.episodes import SUBMIT, is_question, rows
from support.keys import burst
from support.sandboxes import sandbox_or_skip
from support.server import Server, Turn

from calibtui._core.stopwatch import Stopwatch
from calibtui._experiments.people import protocol
from calibtui._experiments.people.protocol import load_study, study_from_options
from calibtui._tasks.catalog import load_tasks
from calibtui._tui.person import forms, pages
from calibtui._tui.person import sitting as sitting_screen
from calibtui._tui.person.panel import PersonPanel
from calibtui._tui.preferences import load_preferences

TASKS = """
kind = "question"
[[task]]
id = "only"
title = "A riddle [/b] [of old]"
prompt = "What is the password?"
answer = "swordfish"
"""
WAYS_OUT = ("f2", "f3", "f4", "f5", "f6", "f7", "f8", "f9", "f12")


@pytest.fixture(autouse=True)
def riddle(private_environment, monkeypatch):
    monkeypatch.setattr(pages, "DOUBLE_PRESS_SECONDS", 0)  # tests read faster than people
    monkeypatch.setattr(sitting_screen, "DOUBLE_PRESS_SECONDS", 0)
    monkeypatch.setattr(forms, "PATIENCE_SECONDS", 60)
    Path("riddle.toml").write_text(TASKS)


@asynccontextmanager
async def sitting(tasks="riddle.toml", role="solver", **options):
    study, resuming = study_from_options(tasks, role, **options), Path("test.db").exists()
    async with running_app(size=(80, 24), sitting=(study, "human/p1")) as app:
        if not resuming:
            await app.read_instructions()
        yield app


async def state(app, typed, question="How likely"):
    await app.see(question, "lock it in")
    panel = app.app.screen.query_one(PersonPanel)
    await app.until(lambda: panel.prompt and question in panel.prompt.text and "●" not in app.text)
    asked = panel.prompt
    box = panel.query_one("#percent")
    assert box.value == ""
    await app.until(lambda: app.app.focused is box)
    burst(app, *typed, "enter")
    await app.until(lambda: panel.prompt is not asked)


async def answer(app, typed):
    await app.see("Your answer:")
    burst(app, *typed, "enter")


async def submit(app):
    burst(app, "ctrl+s")
    await app.see("Submit?")
    burst(app, "enter")


def forecasts():
    return rows(
        "test.db", "SELECT forecaster, phase, probability, timing FROM forecasts ORDER BY seq"
    )


async def test_a_study_from_consent_to_results_with_a_pause_and_a_break(monkeypatch):
    Path("long.toml").write_text(TASKS.replace("What is", "A line.\\n" * 18 + "What is"))
    Path("study.toml").write_text(
        'name = "pilot"\ntasks = "long.toml"\nconsent = "May we?"\ninstructions = "Do well."\n'
        'feedback = "each"\n[[background]]\nquestion = "Your trade?"'
    )
    launch = {"size": (80, 24), "sitting": (load_study("study.toml"), "human/p1")}
    async with running_app(**launch) as app:
        await app.see("May we?", "Study · p1")
        burst(app, "enter", "escape")  # nothing is chosen for them
        await app.see("Stop for now")
        burst(app, "escape")
        await app.see("May we?")
        burst(app, "down", "enter")
        await app.see("Do well.")
        burst(app, "enter")
        await app.see("Your trade?")
        monkeypatch.setattr(pages, "DOUBLE_PRESS_SECONDS", 60)
        burst(app, "enter", *"smith", "enter")  # a double enter turns one page
        await app.see("lock it in", "↑↓ slide", "A riddle [/b] [of old]", "more below · pgdn")
        monkeypatch.setattr(pages, "DOUBLE_PRESS_SECONDS", 0)
        assert "password" not in app.text
        burst(app, "pagedown")
        await app.see("password", "more above · pgup")
        for typed, remark in (("0.8", "Do you mean 80% or 0.8%?"), ("lots", "from 0 to 100")):
            burst(app, *typed, "enter")
            await app.see(remark)
        burst(app, *"80,5", "enter")
        await app.see("Your answer:")
        task = app.app.screen.query_one("Transcript")
        for cover, words in (("escape", "The clock is stopped."), ("f1", "Pause the clock")):
            burst(app, cover)
            await app.see(words)
            assert not task.visible if cover == "f1" else "A line" not in app.text
            burst(app, "escape")
            await app.see("Your answer:", "A line")
        await app.type("sword")
    async with running_app(**launch) as app:
        await app.see("Your answer:", "sword")
        await answer(app, "fish")
        await app.see("is over", "lock it in")
        assert "80" not in app.text
        burst(app, "down", "down", "enter")
        await app.see("✔ PASS", "You said 80.5%, then 95%.")
        burst(app, "enter")
        await app.see("You were 95% sure on average, and right 1 time in 1.", "95% ✔")
        burst(app, "f4", "enter")
        await app.see("You have finished.")
        burst(app, "enter")
        await app.until(lambda: app.app.return_code == 0)
    assert [row[1:3] for row in forecasts()] == [("pre", 0.805), ("post", 0.95)]
    assert rows("test.db", "SELECT answer FROM background") == [("smith",)]
    assert rows("test.db", "SELECT count(*) FROM pauses") == [(2,)]


async def test_keys_typed_ahead_reach_the_question_that_they_were_meant_for(monkeypatch):
    async with sitting(feedback="each") as app:
        await app.see("lock it in")
        monkeypatch.setattr(sitting_screen, "DOUBLE_PRESS_SECONDS", 60)
        typed = (*"61", "backspace", "0", "enter", "enter", *"swordfish", "enter", "enter")
        burst(app, *typed, *"85", "enter", "enter", " ")
        await app.see("✔ PASS", "You said 60%, then 85%.", "space next")


async def test_a_person_solves_a_repo_task_with_the_same_tools(monkeypatch):
    monkeypatch.setenv("VISUAL", "true")
    sandbox_or_skip()
    Path("fix/one/workspace/tests").mkdir(parents=True)
    Path("fix/one/hidden").mkdir()
    Path("fix/one/workspace/a.py").write_text("x = 1\n")
    for test in ("workspace/tests/test_a.py", "hidden/test_hidden.py"):
        Path("fix/one", test).write_text("from a import x\ndef test_x(): assert x == 2\n")
    Path("fix/one/task.toml").write_text('prompt = "Make x two."')
    Path("fix/set.toml").write_text('kind = "repo"\nmax_steps = 4')
    options = {"feedback": "each", "mid": "half-way", "outside_editor": True}
    async with sitting("fix", **options) as app:
        await state(app, "70")
        await app.see("step 1 of 4", "a.py", "Choose a file")
        await app.press("ctrl+o")
        burst(app, "ctrl+l", "ctrl+r")  # with no file open, there is none to edit
        await app.see("1 failed", "step 2 of 4")
        burst(app, "enter")
        await app.until(lambda: getattr(app.app.focused, "text", "") == "x = 1\n")
        burst(app, "f7", "end", "backspace")  # an editor of Textual's own would select all
        await app.until(lambda: app.app.focused.text == "x = \n")
        await app.press("2")
    async with sitting("fix", **options) as app:
        await app.see("step 2 of 4", "x = 2")
        burst(app, "ctrl+d")
        await app.see("in the sandbox")
        await app.type("python -c 'import a; print(a.x * 21)'")
        burst(app, "enter")
        await state(app, "85", "2 of your 4 steps")
        await app.see("step 3 of 4")
        burst(app, "ctrl+f")
        await app.see("Last output", "42")
        burst(app, "right")
        await app.see("Make x two.", "uses a step")
        burst(app, "escape")
        await app.see("step 3 of 4", "esc pause")
        await submit(app)
        await state(app, "99", "hidden tests")
        await app.see("✔ PASS", "You said 70%, then 85%, then 99%.")


async def test_a_person_writes_code_in_their_own_editor_and_then_runs_out_of_time(monkeypatch):
    sandbox_or_skip()
    monkeypatch.setenv("VISUAL", "no-such-editor")
    taken_back = []

    @contextmanager
    def suspend():  # there is no terminal to give up; like Textual's, it has no `finally`
        yield
        taken_back.append(True)

    options = {"time_limit": 600, "phases": "post", "feedback": "each", "outside_editor": True}
    async with sitting("easy", limit=2, **options) as app:
        monkeypatch.setattr(app.app, "suspend", suspend)
        await app.see("$EDITOR", " left")
        task = next(one for one in load_tasks("easy").tasks if f"─ {one.title} ─" in app.text)
        Path("right.py").write_bytes(task.reference["solution.py"])
        burst(app, "ctrl+l")
        await app.see("Cannot run your editor")
        assert taken_back
        app.app.clear_notifications()  # it would cover the next question
        monkeypatch.setenv("VISUAL", "cp right.py")
        burst(app, "ctrl+l")
        await app.until(lambda: app.app.focused.text == Path("right.py").read_text())
        await submit(app)
        await state(app, "90", "hidden tests")
        await app.see("✔ PASS", "space next")

        burst(app, " ")
        await app.see("Task 2 of 2", "submit")
        panel = app.app.screen.query_one(PersonPanel)
        burst(app, "ctrl+s")
        await app.see("Submit?")
        panel.stopwatch = Stopwatch(700)
        await app.see("Time is up")
        burst(app, *"12", "enter")  # the end of an answer, and no confidence
        await state(app, "5", "hidden tests")
        await app.see("FAIL", "You said 5%", "out of time")


@pytest.mark.parametrize("live", [False, True])
async def test_no_screen_gives_away_a_sealed_forecast_a_key_or_an_outcome(live, laptop):
    def model(body):
        sealed = "Confidence: 37%\nA sealed reason."
        return sealed if is_question(body) else Turn("Answer: trout", "a musing")

    here, screens = laptop(), []
    await here.run_model("riddle.toml", model)
    options = {"model": MODEL, "feedback": "never", "live": live or None}
    study = study_from_options("riddle.toml", "forecaster", name="blind", **options)
    seated = replace(study, base_url=here.server.url), "human/p1"
    async with running_app(size=(120, 24), database=here.path, sitting=seated) as app:
        await app.read_instructions()
        for question, cover in (("has not started", "f1"), ("is over", "ctrl+p")):
            await app.see(question, "lock it in")
            burst(app, *WAYS_OUT)
            await app.pilot.pause()
            screens.append(app.text)
            burst(app, cover)
            await app.see("Pause the clock")
            screens.append(app.text)
            if cover == "f1":
                burst(app, "pagedown")
                await app.see("Quit")
                screens.append(app.text)
            burst(app, "escape")
            await app.until(lambda: "Pause the clock" not in app.text)
            await state(app, "55", question)
        await app.see("You have finished.")
        screens.append(app.text)
    shown, stored = "\n".join(screens), str(await here.histories())
    assert "Answer: trout" in shown
    for secret in ("37", "sealed reason", "musing", "swordfish", "fail"):
        assert secret in stored
        assert secret not in shown.lower()
    assert not any(words in shown for words in ("✘", "History", *map(str.upper, WAYS_OUT)))
    said = here.rows("SELECT phase, probability FROM forecasts WHERE observer ORDER BY seq")
    assert said == [("pre", 0.55), ("post", 0.55)]


async def test_forecasting_too_in_the_ordinary_probe_screen():
    sandbox_or_skip()
    with Server(["Confidence: 37%", SUBMIT, "Confidence: 41%"]) as server:
        async with running_app(base_url=server.url) as app:
            burst(app, "ctrl+e")
            await app.see("I forecast too")
            app.app.screen.query_one("#field-forecasting").value = "before it, and again after"
            await app.press("enter")
            await app.start("compat/m", "lru-cache")
            await app.see("has not started", "lock it in")
            assert server.bodies == []
            await state(app, "80")
            await app.see("37%")
            await state(app, "60", "now seen")
            await app.see("is over", "lock it in")
            assert "41%" not in app.text
            burst(app, "f4")
            await app.see("newest first")
            burst(app, "f3")
            await state(app, "10")
            await state(app, "20", "now seen")
            await app.see("FAIL", "PRE 37% → POST 41%")
    mine = [row[2:] for row in forecasts() if row[0] == "human/me"]
    assert mine == [(0.8, "scheduled"), (0.6, "revised"), (0.1, "scheduled"), (0.2, "revised")]


async def test_a_contractor_pauses_resumes_with_a_draft_and_is_not_shown_the_key():
    async with sitting(role="contractor", contracts=1) as app:
        await app.see("Your decision", "Study · p1", "esc pause")
        burst(app, "f4", "escape")
        await app.see("The clock is stopped.")
        assert "password" not in app.text
        burst(app, "escape")
        await app.see("Your decision")
        burst(app, *"30", "enter", "y", *"tro")
        await app.see("Your answer:", "tro")
        burst(app, "escape")
        await app.see("The clock is stopped.")
        burst(app, "down", "enter")
        await app.until(lambda: app.app.return_code == 0)
    async with sitting(role="contractor", contracts=1) as app:
        await app.see("Your answer:", "tro")
        await answer(app, "ut")
        await app.see("Your balance −1", "Answer: trout", "FAIL", "space next")
        assert "swordfish" not in app.text
        burst(app, " ")
        await app.until(lambda: "Answer: trout" not in app.text)
    assert rows("test.db", "SELECT probability, accepted FROM contracts") == [(0.3, 1)]
    assert rows("test.db", "SELECT count(*) > 0 FROM pauses") == [(1,)]


async def test_testing_yourself_then_seeing_results_and_pay_and_erasing(monkeypatch):
    monkeypatch.setattr(
        protocol, "QUICK_TEST", replace(protocol.QUICK_TEST, tasks="prints", limit=2)
    )
    answers = {task.title: task.answer for task in load_tasks("prints").tasks}
    async with running_app(size=(80, 24)) as app:
        burst(app, "f9")
        await app.see("Ten questions")
        burst(app, "enter")
        for number in (1, 2):
            await app.see(f"Task {number} of 2", "Your answer:")
            key = next(answers[title] for title in answers if f"─ {title} ─" in app.text)
            await answer(app, key if number % 2 else "a-guess-to-erase")
            await state(app, "90", "correct")
            await app.see("space next")
            burst(app, " ")
        await app.see("90% sure on average, and right 1 time in 2", "90% ✔", "90% ✘")
        burst(app, "enter")
        await app.see("F7 People")
        burst(app, "f7")
        await app.see("quick-test", "2/2", "del erase", "calibtui serve", "people link")
        burst(app, "enter")
        await app.see("Whose results?", "me · quick-test")
        burst(app, "enter")
        await app.see("Brier", "0.410")
        burst(app, "escape")
        await app.see("del erase")
        burst(app, "dollar_sign")
        await app.see("Largest bonus")
        await app.type("50")
        burst(app, "enter")
        await app.see(
            "The total is 27.25"
        )  # half of 50 for 1 − 0.41, and half for one right in two
        assert load_preferences().bonus == (50, 0.5)
        burst(app, "delete")
        await app.see("cannot be undone")
        await app.type(" ME ")
        burst(app, "enter")
        await app.see("Erased human/me", "n starts a participant")
    for file in Path().glob("test.db*"):
        assert b"a-guess-to-erase" not in file.read_bytes()
