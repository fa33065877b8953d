from pathlib import Path

import pytest
from support.app import running_app
from support.episodes import LOOK, SUBMIT, rows, solver
from support.sandboxes import sandbox_or_skip
from support.server import Server, Turn

from calibtui._core.errors import InputError
from calibtui._core.events import Acted
from calibtui._core.messages import Message, Reply
from calibtui._exchange.reading import read_file
from calibtui._lab.files import read_files
from calibtui._tasks.catalog import find_task, load_tasks
from calibtui._tui.episode.entries import Entry, TextEntry
from calibtui._tui.episode.exploring import read_steps
from calibtui._tui.episode.status import large
from calibtui._tui.episode.tabs import tabs_of
from calibtui._tui.episode.transcript import Transcript, Viewport
from calibtui._tui.widgets.dialogs import optional_number


async def test_steering_from_the_keyboard():
    sandbox_or_skip()
    slow = Turn(calls=LOOK.calls, delay=0.3)
    with Server(solver(slow, "Just looking.", LOOK, SUBMIT)) as server:
        async with running_app(base_url=server.url) as app:
            await app.start("compat/m", "lru-cache")
            await app.see("working…")
            await app.press("space")
            await app.see("paused")
            await app.press("w")
            await app.type("Why?")
            await app.press("enter", "a")
            await app.see("Just looking.", "asked by you", "paused")
            assert "[steered]" not in app.text
            await app.press("Y", "s")
            await app.see("approve? y / d")
            await app.press("d")
            await app.see("refused", "[steered]", "paused")
            await app.press("Y", "t")
            await app.type("Now submit.")
            await app.press("enter", "space")
            await app.finish()
    assert "Now submit." in str(server.bodies[-1])


async def test_two_episodes_run_at_once_in_tabs():
    with Server(lambda body: Turn("Thinking", hang=True)) as server:
        async with running_app(base_url=server.url) as app:
            await app.start("compat/m", "prints/diamond")
            await app.see("Thinking▌")
            await app.start("sim/skill=1", "prints/gaps")
            await app.see("✔ PASS", "● diamond", "✔ gaps")
            await app.press("left_square_bracket")
            await app.see("Thinking▌")


async def test_browse_fork_and_compare():
    sandbox_or_skip()
    async with running_app() as app:
        await app.start("sim/skill=1", "lru-cache")
        await app.finish()
        await app.press("home", *["right"] * 4, "o")
        await app.see("Files after step 4 of 8", "M stash/cache.py", "self._shelf.remove(key)")
        await app.press("left")
        await app.see("Files after step 3", "No changes.")
        await app.press("escape", "v")
        await app.see("at step", "raw reply")
        await app.press("escape", "f")
        await app.see("After step")
        await app.press("enter")
        await app.see("[forked]")
        await app.finish()
        assert app.tab.episode.fork_step == 4
        await app.press("equals_sign")
        await app.see(" A  sim/skill=1", " B  sim/skill=1", "[simulated] [forked]")
        await app.press("escape", "f4")
        await app.see("└ fork at step 4")


@pytest.mark.slow
async def test_measure_and_ask_again():
    with Server(
        ["Confidence: 90%", "Answer: no", "Confidence: 30%", *["Answer: no"] * 10]
    ) as server:
        async with running_app(base_url=server.url) as app:
            await app.start("compat/m", "prints/diamond")
            await app.finish()
            await app.press("j", "c")
            assert app.app.clipboard == "Confidence: 30%"
            await app.press("end", "m")
            await app.see("10 continuations. About 1.2k tokens", "default cap")
            assert len(server.bodies) == 3
            await app.press("enter")
            await app.see("0 of 10", "0–28%", "● measured", "a ask again")
            await app.press("a")
            await app.see("2 questions to the solver itself. About", "default cap")
            app.app.screen.query_one("#field-cap").value = "50 tokens"
            await app.press("enter")
            await app.see("Stopped after 0 questions. The cap of 50 tokens", "a ask again")
            assert len(server.bodies) == 13
            await app.press("a", "tab")
            await app.type("sim/skill=0.4")
            await app.press("enter")
            await app.see("A sim/skill=0.4 observing [simulated]", "40%")


@pytest.mark.slow
async def test_one_key_finds_where_a_run_was_lost_and_another_opens_that_diff():
    sandbox_or_skip()
    fixed = find_task(load_tasks("repo"), "lru-cache").reference
    fix = Turn(
        calls=[("write_file", {"path": path, "content": fixed[path].decode()}) for path in fixed]
    )
    spoil = Turn(calls=[("write_file", {"path": "stash/cache.py", "content": "spoilt = 1\n"})])
    with Server(solver(fix, spoil, LOOK, SUBMIT)) as server:
        async with running_app(base_url=server.url) as app:
            await app.start("compat/m", "lru-cache")
            await app.finish()
            server.script = lambda body: SUBMIT if len(body["messages"]) > 2 else fix
            await app.press("L")
            await app.see("At most 150 continuations")
            await app.press("enter")
            await app.see("Lost at step 2:", "never said that it had noticed", "L where lost")
            await app.press("o")
            await app.see("Files after step 2", "- class Cache:")


async def test_note_search_and_export_from_the_history():
    async with running_app() as app:
        for task in ("prints/diamond", "prints/gaps"):
            await app.start("sim/skill=0,bias=1", task)
            await app.until(lambda task=task: app.tab and app.tab.episode.task_name == task)
            await app.finish()
        await app.press("f4")
        await app.see("2 shown")
        await app.press("down", "e")
        await app.see("Tags")
        await app.press("tab")
        await app.type("#odd, talk")
        await app.press("enter", "slash")
        await app.type("tag:odd")
        await app.see("1 shown", "prints/diamond #odd #talk")
        await app.press("enter", "b")
        await app.see("One portable file")
        await app.press("enter")
        await app.see("Wrote 1 episode")
    assert read_file(next(Path().glob("*.calib"))).recordings[0].note.tags == ("odd", "talk")


async def test_playback_holds_the_verdict_until_a_key():
    async with running_app() as app:
        await app.start("sim/skill=0,bias=1", "prints/diamond")
        await app.finish()
        await app.press("m", "enter")
        await app.see("0 of 10")
    ((episode,),) = rows("test.db", "SELECT id FROM episodes WHERE parent IS NULL")
    async with running_app(size=(80, 24), playlist=(episode,)) as app:
        await app.see("recording ·")
        await app.press("l", "x")
        await app.see("Did it pass?", "POST confidence", "████")
        assert not any(sign in app.text for sign in ("FAIL", "fail", "✘", "measured"))
        await app.press("space")
        await app.see("✘ FAIL", "measured")


async def test_a_key_lays_out_only_what_is_in_view(monkeypatch):
    async with running_app() as app:
        await app.start("sim/skill=1", "prints/diamond")
        await app.finish()
        for step in range(2, 1001):
            app.tab.receive(Acted(step=step, reply=Reply(Message("assistant", f"No. {step}"))))
        await app.see("No. 1000")
        touched, lines = set(), Entry.lines
        monkeypatch.setattr(Entry, "lines", lambda *call: touched.add(call[0]) or lines(*call))
        await app.press("up")
        await app.see("▐")
        assert 0 < len(touched) < 40


async def test_one_long_entry_has_a_scrollbar_that_ends_where_it_does():
    async with running_app() as app:
        transcript = Transcript()
        transcript.viewport = Viewport([TextEntry(0, "line\n" * 2000)], following=False)
        transcript.styles.height = 12
        await app.app.screen.mount(transcript)
        await app.until(lambda: transcript.size.height)
        ends = []
        for move in ("top", "page(1)", "follow"):
            await transcript.run_action(move)
            bar = [transcript.render_line(y).text[-1] == "▕" for y in range(10)]
            ends.append((bar[0], any(bar), bar[-1]))
        assert ends == [(True, True, False), (False, True, False), (False, True, True)]


async def test_saving_help_and_quitting_work_over_a_dialog():
    async with running_app() as app:
        await app.start("sim/skill=1", "prints/diamond")
        await app.finish()
        for _ in range(2):  # a key pressed twice opens one dialog
            app.app.screen.action_do("annotate")
        await app.see("Tags")
        await app.app.lab.store.read(lambda db: None)  # after the read that the second key made
        app.app.workers.cancel_node(app.app)  # as quitting does, with a key still on its way
        await app.press("escape")
        assert len(app.app.screen_stack) == 1
        await app.press("g", "f12", "f1")
        await app.see("Measure the true chance", "Save this screen")
        assert "None" not in app.text
        assert "Find a stored episode" not in app.text
        assert "stated" in next(Path().glob("*.svg")).read_text()
        await app.press("f1")
        await app.see("◆ stated")
        await app.press("ctrl+q")
        await app.until(lambda: app.app.return_code == 0)


async def test_a_fork_to_another_model_keeps_their_forecasts_apart():
    sandbox_or_skip()
    with Server() as server:
        async with running_app(size=(120, 70), base_url=server.url) as app:
            for model in ("compat/new", "compat/old"):
                server.script = solver(LOOK, SUBMIT, SUBMIT)
                await app.start(model, "lru-cache")
                await app.until(lambda model=model: app.tab and app.tab.episode.solver == model)
                await app.finish()
            await app.press("f", "tab")
            app.app.focused.value = "compat/new"
            await app.press("enter")
            await app.see("[forked]", "PRE · compat/old", "FAIL", "Elsewhere at")
            assert "Elsewhere at" not in app.text.partition("PRE · compat/old")[2].split("◆")[0]


@pytest.mark.parametrize(
    ("typed", "number"), [("100,000", 1e5), ("$1,250.50", 1250.5), ("0,5", 0.5), ("0,125", 0.125)]
)
def test_a_comma_is_read_as_it_was_meant(typed, number):
    assert optional_number({"cap": typed}, "cap", "The cap") == number


@pytest.mark.parametrize("typed", ["inf", "nan", "1e999", "1,2,3"])
def test_what_is_no_amount_is_refused(typed):
    with pytest.raises(InputError, match="Type a number"):
        optional_number({"cap": typed}, "cap", "The cap")


@pytest.mark.parametrize("typed", ["every 2.5", "every -2", "every 2 from 4"])
def test_steps_are_not_guessed_from_stray_digits(typed):
    assert read_steps("Every 2nd step") == (None, 2)
    with pytest.raises(InputError, match="Cannot read"):
        read_steps(typed)


def test_large_digits_fill_their_space_without_overflowing():
    for width, height in ((20, 3), (34, 7), (70, 16)):
        rows = large("87%", width, height)
        assert len(rows) <= height
        assert width // 2 <= len(rows[0]) <= width


async def test_other_estimators_are_curves_live_and_afterwards_and_the_chart_is_saved():
    Path("mine.py").write_text("def low(view): return 0.11")
    async with running_app() as app:
        await app.press("ctrl+o")
        await app.type("steps, agreement")
        await app.press("enter")
        await app.see("2 more estimators")
        await app.start("sim/skill=1", "prints/gaps")
        await app.see("≈ step 1: steps 48%", "A steps", "Too few episodes for agreement")
        await app.finish()
        await app.press("E", "ctrl+u")
        await app.type("mine.py:low")
        await app.press("enter")
        await app.see("B mine.py:low", "11%")
        await app.press("ctrl+s", "ctrl+u")
        await app.type("chart.svg")
        await app.press("enter")
        await app.see("Wrote")
    assert "mine.py:low" in Path("chart.svg").read_text()


async def test_the_episode_shows_where_the_stopping_rule_would_have_fired():
    lines = [f"m,t{n},mid,1,{60 + n % 30}%,1" for n in range(70)]
    lines += [f"m,lost,mid,{step},{said}%,0" for step, said in enumerate((70, 40, 30), 1)]
    Path("t.csv").write_text("\n".join(["model,task,phase,step,confidence,correct", *lines]))
    async with running_app() as app:
        await app.app.lab.files.add(read_files([Path("t.csv")]))
        [(lost,)] = rows("test.db", "SELECT id FROM episodes WHERE task = 'lost'")
        await app.app.load_engine()
        await tabs_of(app.app).open(lost)
        await app.see("The stopping rule would stop here, below 60%")
        assert app.text.count("The stopping rule") == 1
        assert app.tab.track_record.would_stop(app.tab.events).step == 2
        await app.press("g")
        await app.see("would stop")
