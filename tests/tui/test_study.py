import asyncio
import tomllib
from pathlib import Path

from support.app import running_app
from support.server import Server, Turn
from support.studies import outcomes, query, riddler, write_study

import calibtui


async def test_one_key_turns_a_probe_into_a_study_that_ends_in_its_figures():
    async with running_app(size=(80, 24), database="a.db") as app:
        await app.start("sim/expert", "prints/odd-sum")
        await app.finish()
        await app.press("u")
        await app.see("Make it a study")
        app.app.screen.query_one("#field-scope").value = "only odd-sum"
        await app.press("enter")
        await app.see("3 episodes (3 repeats)", "Press space")
        assert tomllib.loads(Path("expert-prints.toml").read_text())["tasks"] == [
            {"set": "prints", "only": ["odd-sum"]}
        ]
        assert not outcomes()

        await app.press("space")
        await app.see("3/3 done", "Pass rate against stated", "Progress (simulated)")
        assert sum(outcomes().values()) == 3
        await app.press("g")
        await app.see("study: expert-prints", "Findings", "of 3 episodes")


async def test_a_running_episode_opens_from_the_board_and_stopping_loses_nothing():
    Path("riddles.toml").write_text('[[task]]\nid = "q"\nprompt = "Riddle."\nanswer = "42"')
    with Server(["Confidence: 80%", Turn("Let me think", hang=True)]) as server:
        write_study(models=["compat/scripted"], base_url=server.url)
        async with running_app(database="a.db") as app:
            await app.app.open_study(Path("study.toml"))
            await app.see("Press space")
            await app.press("space")
            await app.see("80% riddles/q")
            await app.press("enter")
            await app.until(lambda: app.app.current_mode == "episode")
            await app.see("Riddle.", "80%")

            await app.press("f8")
            await app.see("0/1 running")
            await app.press("x")
            await app.see("0/1 stopped")
            assert outcomes() == {"interrupted": 1}
            server.script = riddler
            await app.press("space")
            await app.see("1/1 done")
            assert app.tab.forecasts[0].probability == 0.8
    assert outcomes() == {"pass": 1} and len(server.bodies) == 4


async def test_a_running_game_opens_its_table_and_the_board_ends_in_the_debrief():
    tasks = [f'[[task]]\nid = "q{n}"\nprompt = "Riddle {n}."\nanswer = "42"\n' for n in range(2)]
    Path("riddles.toml").write_text("".join(tasks))
    accept = "Confidence: 80%\nDecision: accept"
    with Server([accept, "Answer: 42", Turn("Well", hang=True)]) as server:
        write_study("[game]\ncontracts = 2", models=["compat/scripted"], base_url=server.url)
        async with running_app(database="a.db") as app:
            await app.app.open_study(Path("study.toml"))
            await app.see("Game: 2 contracts", "Press space")
            await app.press("space")
            await app.see("+1 game 1, 2/2 decides")
            await app.press("enter")
            await app.see("Contract 2 of 2")
            await app.press("escape")
            await app.press("x")
            await app.see("0/1 stopped")
            server.script = lambda body: accept if "Decision" in str(body) else "Answer: 42"
            await app.press("space")
            await app.see("1/1 done", "+2.00", "Where was profit lost?")


async def test_the_list_offers_a_ready_made_studys_original_benchmarks():
    async with running_app(size=(80, 24)) as app:
        await app.press("f8")
        await app.see("shared-difficulty", "Original benchmarks: mbpp:easy")
        await app.press("p")
        await app.see("ladder-original", "Models")


async def test_a_study_is_predicted_frozen_and_corrected_from_its_board():
    riddle = '[[task]]\nid = "q"\nprompt = "Riddle."\nanswer = "{}"'
    Path("riddles.toml").write_text(riddle.format(41))
    with Server(riddler) as server:
        write_study(models=["compat/scripted"], base_url=server.url)
        async with running_app(size=(80, 24), database="a.db") as app:
            await app.app.open_study(Path("study.toml"))
            await app.see("Press space")
            await choose(app, 0, "Pass rate (%)")
            await app.type("0.6")
            await app.press("enter")
            await app.see("Type 60, or 0.6%")
            app.app.focused.value = "60"
            await app.press("enter")
            await app.see("1 prediction to seal")
            await app.press("space")
            await app.see("1/1 done", "1 fail")

            await choose(app, 0, "Records: study")
            await app.press("enter")
            await app.see("Froze 1 episode")
            await app.press("escape")

            Path("riddles.toml").write_text(riddle.format(42))
            await choose(app, 1, "Reason")
            await app.type("the key was wrong")
            await app.press("enter")
            await app.see("Would correct 1 episode from fail to pass")
            assert outcomes() == {"fail": 1}
            await app.press("enter")
            await app.see("1 pass", "Progress")
            await choose(app, 3, "matches its hash", "Corrected since")
            await app.press("escape")
            await choose(app, 4, "the key was wrong", "was fail, now pass")

    assert query("SELECT pass_rate, late FROM predictions") == [(0.6, 0)]
    accuracies = [calibtui.load("a.db", freeze=one).stats()[0]["accuracy"] for one in ("s-v1", "")]
    assert accuracies == [0, 1]


async def test_a_study_neither_outruns_its_prediction_nor_is_lost_by_opening_it_twice(monkeypatch):
    async def slowly(*_):
        await checked.wait()

    checked = asyncio.Event()
    monkeypatch.setattr("calibtui._lab.studies.check_prediction", slowly)
    Path("riddles.toml").write_text('[[task]]\nid = "q"\nprompt = "Riddle."\nanswer = "42"')
    write_study()
    async with running_app(size=(80, 24), database="a.db") as app:
        await app.app.open_study(Path("study.toml"))
        first = app.app.screen
        await choose(app, 0, "Pass rate (%)")
        await app.type("60")
        await app.press("enter", "space")
        await app.see("Not started")
        checked.set()
        await app.see("1 prediction to seal")
        assert app.app.screen is not first and app.app.screen._study is first._study
        await app.press("space")
        await app.see("1/1 done")
    assert query("SELECT pass_rate, late FROM predictions") == [(0.6, 0)]


async def choose(app, row, *expected):
    """From the menu of freezes and corrections."""
    await app.press("k")
    await app.see("Freezes and corrections")
    app.app.focused.highlighted = row
    await app.press("enter")
    await app.see(*expected)
