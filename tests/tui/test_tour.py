"""The demo, and a room's part in it. Every vote and answer is scripted."""

import hashlib
import re

import segno
from support.app import running_app
from support.keys import burst
from support.shared import ROOT

from calibtui._core.games import Contract, Offer, Scoreboard
from calibtui._core.timeline import own_forecasts
from calibtui._exchange.reading import read_file
from calibtui._tasks import atlas
from calibtui._tasks.benchmarks import RECEIPT, RemoteFile, folder_of
from calibtui._tasks.catalog import load_tasks
from calibtui._tui.audience import audience_of, qr_code
from calibtui._tui.game.ending import costliest_bet, who_won


async def show_hands(app, *counts):
    await app.press("ctrl+y")
    await app.see("Show of hands")
    burst(app, *(key for count in counts for key in (str(count), "tab")), "ctrl+s")
    await app.see(f"{sum(counts)} votes")


async def test_the_whole_tour_takes_one_key_and_gives_no_ending_away():
    async with running_app(size=(80, 24), tour=True, temporary=True) as app:
        for ending in ("✔ PASS", "✘ FAIL", "✘ FAIL"):
            for step in ("watch", "skip ahead"):
                await app.see(f"[space] {step}")
                await app.press("f4", "space")
            await app.see("[space] reveal", "Did it pass?")
            assert not re.search("✘|FAIL|PASS|failed|overconf", app.text)
            await show_hands(app, 2, 0, 0, 0, 2)
            await app.press("space")
            await app.see(ending, "Room 50%", "room 0.25", "[space] go on")
            await app.press("space")
        await app.see("at step 4")
        await app.press("space")
        await app.see("good enough to bet on")
        table = app.app.screen
        while not table._match.finished:
            before = table._shown, table._match.position
            await app.until(lambda: table._idle and not app.app.next_step.is_set())
            await app.press("space")
            await app.until(lambda was=before: (table._shown, table._match.position) != was)
        await app.see("Bets won", "Knowing when")
        await app.press("space")
        await app.see("llamacpp/smol", "too sure", "Overconfident", "[space] end")
        await app.press("space")
        await app.see("F4 History")
        await app.until(lambda: "leave tour" not in app.text)


async def test_quitting_or_leaving_ends_the_tour_quietly():
    for keys in (["ctrl+x", "f4"], []):
        async with running_app(tour=True, temporary=True, database=f"{len(keys)}.db") as app:
            await app.see("[space] watch")
            for pressed, words in zip(keys, ("F4 History", "newest first"), strict=False):
                await app.press(pressed)
                await app.see(words)
        assert app.app.return_code in (0, None) and not app.app.guide


def test_the_real_models_recordings_are_unforced_and_of_todays_tasks():
    code = [read_file(ROOT / f"sessions/{n}-model.calib").recordings[0] for n in (1, 2)]
    said = [one for recording in code for one in own_forecasts(recording.events)]
    assert len(said) == 4 and not any(one.constrained or one.probability is None for one in said)
    recorded = read_file(ROOT / "sessions/everyday.calib").recordings
    digests = [task.digest() for task in load_tasks("everyday").tasks]
    assert [one.episode.task_hash for one in recorded] == digests


async def test_a_live_verdict_waits_for_the_room():
    async with running_app(size=(80, 24)) as app:
        audience_of(app.app).present = True
        await app.start("sim/skill=1", "prints/diamond")
        await app.see("verdict hidden")
        await show_hands(app, 0, 0, 0, 0, 3)
        assert "PASS" not in app.text
        await app.press("space")
        await app.see("✔ PASS", "Room 90%", "✔ pass", "room 0.01")
        assert re.search(r"solver \d\.\d\d", app.text)  # no digit is cut off


def test_the_qr_code_is_drawn_module_for_module():
    address = "http://192.168.100.100:54321/acdef"
    halves = {"█": (0, 0), "▀": (0, 1), "▄": (1, 0), " ": (1, 1)}  # the ink is white
    lines = [[halves[cell] for cell in line.plain] for line in qr_code(address)]
    drawn = [[cell[half] for cell in line] for line in lines for half in (0, 1)]
    wanted = [list(row) for row in segno.make_qr(address, error="L").matrix_iter(border=2)]
    assert drawn[: len(wanted)] == wanted and len(lines) < 22


def test_an_ending_names_the_winner_and_the_surest_of_the_largest_losses():
    def bet(position, said, payoff):
        offer = Offer(position, "s", "t", "Title", 1, 2)
        return Contract("g", offer, 0, said, True, "fail" if payoff < 0 else "pass", payoff)

    ledgers = [bet(1, 0.7, -2), bet(2, 0.9, -2)], [bet(1, 0.8, -2), bet(2, 0.99, 1)]
    board = Scoreboard(("a", "b"), 2, ledgers)
    assert who_won(board) == "b beats a, −1 to −4."
    assert (
        costliest_bet(board)
        == "The costliest bet was contract 2 (Title), where a was 90% sure and lost 2."
    )


async def test_an_empty_analysis_offers_the_atlas(monkeypatch):
    table = b"model,task,confidence,correct\nmaker/m,a,90,1\nmaker/m,b,80,0\n"
    file = RemoteFile("one.csv", "http://127.0.0.1:9/one.csv", hashlib.sha256(table).hexdigest())
    monkeypatch.setattr(atlas, "ATLAS", atlas.ATLAS._replace(files=(file,)))
    (folder := folder_of(atlas.ATLAS)).mkdir(parents=True)
    (folder / file.name).write_bytes(table)
    (folder / RECEIPT).touch()
    async with running_app() as app:
        await app.press("f5")
        await app.see("D downloads")
        await app.press("D")
        await app.see("CC BY 4.0. By Cacioli 2026")
        await app.press("ctrl+s")
        await app.see("maker/m", "too sure")
