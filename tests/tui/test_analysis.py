import asyncio
import random
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.app import running_app
from support.commands import cli

from calibtui._cli.main import main
from calibtui._tui.analysis.sheet import fitted_widths


@pytest.fixture
def imported(private_environment):
    """Made-up forecasts by three participants on sixty tasks."""
    rng, lines = random.Random(0), ["participant,task,domain,confidence,correct"]
    for name in ("[/bold] one", "two", "three"):
        for task in range(60):
            stated = rng.choice([35, 65, 95])
            lines.append(f"{name},t{task},d{task % 2},{stated},{rng.random() < stated / 130}")
    Path("made-up.csv").write_text("\n".join(lines))
    assert CliRunner().invoke(main, ["--db", "test.db", "import", "made-up.csv"]).exit_code == 0


async def test_every_panel_answers_on_the_smallest_screen(imported):
    async with running_app(size=(80, 24)) as app:
        await app.press("f5")
        await app.see("Is it calibrated?", "Said ", "1 of 4", "Checks")
        assert "Chance" not in app.text  # nothing here was measured
        await app.press("tab")
        await app.see("[/bold] one [imported]", "AUROC")
        screen = app.app.screen
        for view in screen._views:
            await app.press("tab")
            panels = screen._query.panels_of(view)
            await app.until(lambda panels=panels: screen._sheet._listed == panels)
            for panel in panels:
                await app.until(lambda: app.app.screen._answer)
                await app.see(
                    view.question, f" {panel.name} ", app.app.screen._answer[0].sentence[:12]
                )
                await app.press("right")


async def test_a_finding_opens_its_panel_on_a_phase_with_the_newest_results(imported):
    rows = (f"late,t{task},{30 + task},{task % 2},pre" for task in range(12))
    Path("late.csv").write_text("\n".join(["participant,task,confidence,correct,phase", *rows]))
    await asyncio.to_thread(cli, "import", "late.csv", db="test.db")
    async with running_app() as app:
        await app.press("f5")
        await app.see("late", "passed 50% of 12", "Can it tell", "Checks")
        await app.press("down", "enter")
        await app.see(" ROC ", "PRE forecasts", "late")


async def test_a_key_that_follows_a_turn_at_once_meets_the_new_page(imported):
    async with running_app() as app:
        await app.press("f5")
        await app.see("Is it calibrated?", "Checks")
        screen = app.app.screen
        await app.press("shift+tab")
        await app.until(lambda: screen._answer)
        screen.action_question(1)
        assert not screen.check_action("save_figure", ())
        await app.press("slash")
        await app.see("none ticked means all")
        await app.press("left", "end")  # the longest list
        app.app.screen.action_turn(-1)
        app.app.screen.action_tick()
        await app.press("enter")
        await app.see("session: ")


async def analyse_only_two(app):
    await app.press("f5")
    await app.see("Is it calibrated?", "Checks")
    await app.press("tab")
    await app.see("AUROC")
    await app.press("slash")
    await app.see("none ticked means all")
    await app.press("end", "space", "enter")
    await app.see("participant: two")


async def test_a_row_opens_the_episodes_behind_it(imported):
    async with running_app() as app:
        await analyse_only_two(app)
        await app.press("tab")
        await app.see("Is it calibrated?", "⏎ open")
        await app.press("enter")
        await app.see("newest first", "35%")
        assert not any(other in app.text for other in ("65%", "95%", "three"))
        await app.press("enter")
        await app.see("POST", "35%", "[imported]", "Elsewhere within 5 points of 35%")
        await app.press("escape")
        await app.see("newest first")
        await app.press("escape")
        await app.see("Is it calibrated?")


async def test_grouping_and_saving_a_figure(imported):
    async with running_app() as app:
        await analyse_only_two(app)
        await app.press("tab", "tab", "e")
        await app.see("Group by")
        await app.press(*"domian", "enter")
        await app.see("Did you mean domain?")
        await app.press("ctrl+u", *"domain", "enter")
        await app.see("by domain", "d0", "d1")
        await app.press("ctrl+s")
        await app.see("Save the figure")
        await app.press("enter")
        await app.see("Wrote")
    picture = next(Path().glob("*.svg")).read_text()
    assert "d1" in picture
    assert "Only participant" in picture


def test_a_table_gives_up_letters_and_then_columns_but_never_digits():
    rows = [["participant", "n", "95%"], ["a" * 40, "1,500", "15–85%"]]
    assert fitted_widths(rows, 1, 80) == [40, 5, 6]
    assert fitted_widths(rows, 1, 40) == [23, 5, 6]
    assert fitted_widths(rows, 1, 30) == [18, 5]


async def test_a_freeze_keeps_what_the_filters_match(imported):
    async with running_app() as app:
        await analyse_only_two(app)
        await app.press("k")
        await app.see("Freezes and corrections")
        await app.press("enter")
        await app.see("Records: participant two")
        await app.press("enter")
        await app.see("Froze 60 episodes as paper-v1")
