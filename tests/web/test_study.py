"""A study through HTTP. The answers are scripted, so none of it is human data."""

import asyncio
import csv
import io
import re
import signal
import subprocess
import sys
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import pytest
from support.browser import answer_all, browsers, protocol, served
from support.commands import cli, records
from support.episodes import rows
from support.host import ScriptedHost, toy_tasks

from calibtui._core.errors import InputError
from calibtui._lab.lab import Lab
from calibtui._web import host, serving
from calibtui._web import study as pages

TWO = 'tasks = "everyday"\nlimit = 2\nphases = ["post"]\n'
PID = "5f3a9c0e1b2d4a6c8e0f1a2b"
in_thread = partial(asyncio.to_thread, cli)


def forecasts():
    return rows("a.db", "SELECT probability, seconds FROM forecasts ORDER BY rowid")


async def at_first_task(new, address, who="participant=p1"):
    return await (await new(f"{address}/?{who}").begin()).send()


@pytest.mark.parametrize(
    "keys",
    [
        'limit = 6\nfeedback = "each"',
        'role = "forecaster"\nmodel = "sim/noisy"\nlimit = 3\nmodel_number = "revise"',
        'role = "contractor"\ncontracts = 4',
    ],
)
async def test_the_same_answers_give_the_same_figures_as_in_the_terminal(keys):
    await in_thread("run", "--model", "sim/noisy", "--tasks", "everyday", "--limit", 3)
    Path("b.db").write_bytes(Path("a.db").read_bytes())
    study = protocol(f'tasks = "everyday"\nbonus = 2\n{keys}')
    async with served(study) as (address, said), browsers() as new:
        tab = await answer_all(await new(f"{address}/?participant=P1").begin())
    assert "You have finished" in tab.text and said == ["p1 has begun.", "p1 has finished."]
    assert not re.search(r"\b(PRE|POST|ECE)\b|human/|sim/|the key is", " ".join(tab.seen))
    lab = Lab("b.db")
    await lab.people.sitting(study, "p1", ScriptedHost(lambda item: "Answer: A")).run()
    await lab.close()

    def figures(db):
        table = csv.DictReader(io.StringIO(cli("people", "export", "--keep-ids", db=db).stdout))
        kept = [
            {k: v for k, v in row.items() if not re.search("seconds|episode", k)} for row in table
        ]
        stats = records("stats", "--include", "contract,revised", db=db)
        return kept, stats, records("people", "bonus", db=db)

    in_browser, in_terminal = [await asyncio.to_thread(figures, db) for db in ("a.db", "b.db")]
    assert in_browser == in_terminal and len(in_browser[0]) >= 4


async def test_a_double_click_a_reload_and_a_second_tab_repeat_nothing():
    async with served(protocol(TWO)) as (address, _), browsers() as new:
        tab = await at_first_task(new, address)
        back, twin = tab.copy(), tab.copy()
        await asyncio.gather(tab.send(choice=0), twin.send(choice=0))
        assert "How likely" in tab.text and tab.hidden["screen"] == twin.hidden["screen"]
        await asyncio.sleep(0.3)
        used = float(re.search(r'data-used="([^"]+)"', (await tab.load()).html)[1])
        await back.send(choice=1, text=55)
        await tab.send(text=80, seconds=used)
        await twin.send(text=60)
        assert tab.title == twin.title == "Task 2 of 2"
    assert forecasts() == [(0.8, pytest.approx(used, abs=0.2))] and used >= 0.3


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("says, seconds", [(["left"], 0.1), ([], None), (["left", "back"], None)])
async def test_time_away_is_left_out_or_else_the_time_is_missing(
    monkeypatch, restarts, says, seconds
):
    """The page's script says when it is left. Without that, nobody knows how long it was read."""
    monkeypatch.setattr(host, "RELOAD_SECONDS", 0.2)
    async with browsers() as new, AsyncExitStack() as server:
        address, _ = await server.enter_async_context(served(protocol(TWO)))
        tab = await (await at_first_task(new, address)).send(choice=0)
        await asyncio.sleep(0.1)
        for action in says:
            await tab.copy().send(action=action, seconds=0.1)
        await asyncio.sleep(0.4)
        if restarts:
            await server.aclose()
            address, _ = await server.enter_async_context(served(protocol(TWO)))
            tab.url = f"{address}/?participant=p1"
        used = re.search(r'data-used="([^"]+)"', (await tab.load()).html)[1]
        await answer_all(await tab.send(text=80, seconds=used))
    assert forecasts() == [(0.8, pytest.approx(seconds, abs=0.02)), (0.7, 0)]


@pytest.mark.parametrize("claimed", ["nan", "-1", "1e9", "", "soon"])
async def test_a_time_that_cannot_be_true_gives_way_to_the_servers(claimed):
    async with served(protocol(TWO)) as (address, _), browsers() as new:
        tab = await (await at_first_task(new, address)).send(choice=0)
        await asyncio.sleep(0.05)
        await tab.send(text=80, seconds=claimed)
    assert 0.05 <= forecasts()[0][1] < 60


async def test_bad_answers_are_asked_again_and_text_stays_text():
    Path("t.csv").write_text(
        'question,answer\n"<script>x()</script> 2*3*4 ![a](http://a.test/i)",24'
    )
    study = protocol('tasks = "t.csv"\nphases = ["post"]')
    async with served(study) as (address, _), browsers() as new:
        tab = await at_first_task(new, address)
        assert "<script>x()</script> 2*3*4 ![a](http://a.test/i)" in tab.text
        assert "Type an answer" in (await tab.send(text=" ")).text
        assert "2,000 characters" in (await tab.send(text="x" * 2001)).text
        await tab.send(text='<b>"é"</b>')
        assert 'Your answer: <b>"é"</b>' in tab.text
        for typed, problem in (("101", "0 to 100"), ("0.8", "Do you mean 80%"), ('"><i>', "Type")):
            assert problem in (await tab.send(text=typed)).text
        assert not re.search(
            '<(i|img|script)>|<img|<b>&|<b>"é', "".join(tab.seen).replace("<b>&lt;", "")
        )
        assert "default-src 'none'" in tab.headers["Content-Security-Policy"]
        await tab.send(text="０")
    assert forecasts()[0][0] == 0


async def test_an_id_is_not_enough_and_a_new_link_works_once():
    async with served(protocol(TWO)) as (address, _), browsers() as new:
        url = f"{address}/?participant=p1"
        await new(url).load()  # a chat program's preview of the link
        early = await new(url).load()
        first = await at_first_task(new, address)
        assert (await new(url).load()).status == 403
        assert (await early.send(action="begin")).status == 403
        assert (await early.send(action="withdraw", proof=first.hidden["proof"])).status == 400
        link = address + (await in_thread("people", "link", "P1")).stdout.strip()
        assert (await new(f"{url}&key=guessed").begin()).status == 403
        assert (await new(link).begin()).title == "Task 1 of 2"
        assert (await first.load()).status == (await new(link).begin()).status == 403


async def test_someone_from_the_terminal_cannot_be_taken_over():
    lab = Lab("a.db")
    await lab.people.sitting(protocol(TWO), "p1", ScriptedHost(lambda item: "Answer: A")).run()
    await lab.close()
    async with served(protocol(TWO)) as (address, _), browsers() as new:
        assert (await new(f"{address}/?participant=p1").load()).status == 403


async def test_prolific_gets_its_redirect_and_bonus_list_and_its_id_stays_apart():
    back = "https://recruiter.test/complete?cc=ABC"
    study = protocol(f'{TWO}bonus = 2\ncurrency = "£"\ncompletion_url = "{back}"')
    async with served(study) as (address, said), browsers() as new:
        unfilled = await new(f"{address}/?PROLIFIC_PID=%7B%7B%25PROLIFIC_PID%25%7D%7D").load()
        assert unfilled.status == 400 and "Open the study from Prolific" in unfilled.text
        tab = new(f"{address}/?PROLIFIC_PID={PID}&STUDY_ID=s&SESSION_ID=t")
        await answer_all(await tab.begin(), percent=50)
        assert tab.headers["Location"] == back and "up to £2.00" in "".join(tab.seen)
        assert back in (await tab.load()).html
    (right,) = rows("a.db", "SELECT avg(outcome = 'pass') FROM outcomes")[0]
    owed = await in_thread("people", "bonus", "--prolific", "--max", 9)
    assert owed.stdout == f"{PID},{0.75 + right:.2f}\n"
    for words in (["people"], ["people", "export", "--keep-ids", "--background"], ["export"]):
        assert PID not in (await in_thread(*words)).output + "".join(said)
    await in_thread("merge", "a.db", db="b.db")
    assert (await in_thread("people", "bonus", "--prolific", db="b.db")).stdout == owed.stdout
    await in_thread("people", "erase", PID, "--yes")
    assert PID.encode() not in Path("a.db").read_bytes()


@pytest.mark.parametrize("keys", [TWO, 'tasks = "everyday"\nrole = "contractor"\n'])
async def test_declining_and_withdrawing_leave_nothing(keys):
    study = protocol(f'{keys}consent = "Will you?"\n[[background]]\nquestion = "Your town?"')
    async with served(study) as (address, _), browsers() as new:
        declined = await (await new(f"{address}/?PROLIFIC_PID={PID}").begin()).send(choice=1)
        assert "Nothing about you was kept" in declined.text
        tab = await new(f"{address}/?participant=zanzibar").begin()
        for fields in ({"choice": 0}, {}, {"text": "Timbuktu"}, *[{"choice": 0, "text": 90}] * 2):
            await tab.send(**fields)
        assert rows("a.db", "SELECT 1 FROM outcomes")
        await (await tab.load(f"{tab.url}&withdraw=1")).send(action="withdraw")
        assert tab.title == "Withdrawn" and (await tab.load()).title == "Welcome"
    stored = b"".join(path.read_bytes() for path in Path().glob("a.db*"))
    assert not re.search(f"zanzibar|Timbuktu|{PID}".encode(), stored) and not forecasts()


async def test_a_late_answer_is_not_taken(monkeypatch):
    monkeypatch.setattr(host, "GRACE_SECONDS", 0)
    study = protocol(f'tasks = "{toy_tasks(Path())}"\nlimit = 1\nphases = []\ntime_limit = 0.2')
    async with served(study) as (address, _), browsers() as new:
        tab = await at_first_task(new, address)
        await asyncio.sleep(0.3)
        assert "Time is up" in (await tab.send(text="42", seconds=0.1)).text
    assert rows("a.db", "SELECT outcome FROM outcomes") == [("fail",)]


async def test_a_preview_ends_and_is_not_given_again():
    study = protocol('tasks = "everyday"\nlimit = 1\npreview = 0.3\nmax_pauses = 1')
    async with browsers() as new:
        async with served(study) as (address, _):
            tab = await at_first_task(new, address)
            assert "further north" in tab.text and "How likely" not in tab.text
            await asyncio.sleep(0.35)
            await tab.load()
            assert "further north" not in tab.text and "50%: a guess" in tab.text
            assert (await tab.send(action="pause")).title == "Paused"
            assert (await tab.send(text=90)).title == "Paused"
            assert "Pause" not in (await tab.send(action="resume")).text
        async with served(study) as (address, _):
            tab.url = f"{address}/?participant=p1"
            assert "further north" not in (await tab.load()).text and "How likely" in tab.text
            assert (await tab.send(action="pause")).title != "Paused"
            assert "Even a guess" in (await tab.send(text=49)).text
            assert "further north" in (await tab.send(text=60)).text
    assert forecasts()[0][1] >= 0.3 and rows("a.db", "SELECT count(*) FROM pauses") == [(1,)]


async def test_an_idle_sitting_is_put_away_and_comes_back(monkeypatch):
    monkeypatch.setattr(host, "RELOAD_SECONDS", 0)
    monkeypatch.setattr(pages, "_TIDY_SECONDS", 0.02)
    async with served(protocol(TWO)) as (address, _), browsers() as new:
        tab = await (await at_first_task(new, address)).send(choice=0)
        with monkeypatch.context() as patch:
            patch.setattr(pages, "IDLE_SECONDS", 0.1)
            while rows("a.db", "SELECT 1 FROM sittings WHERE owner IS NOT NULL"):
                await asyncio.sleep(0.02)
        await asyncio.sleep(0.1)  # the server forgets the visit just after that write
        assert "last saved answer" in (await tab.send(text=80)).text
        await tab.send(text=80)
    assert forecasts() == [(0.8, None)]


async def test_limits_are_refused(monkeypatch):
    async with served(protocol(TWO), most=1) as (address, _), browsers() as new:
        tab = await at_first_task(new, address)
        assert (await new(f"{address}/?participant=p2").begin()).title == "The study is full"
        assert (await new(f"{address}/?participant={'x' * 41}").load()).status == 400
        assert (await tab.copy().send(text="x" * 40_000)).status == 413
        monkeypatch.setattr(serving, "WINDOW_SECONDS", 1e9)
        monkeypatch.setattr(serving, "MOST_FROM_A_BROWSER", 3)
        assert [(await tab.load()).status for _ in range(4)] == [200, 200, 200, 429]
        assert (await new(address).load()).title == "Take part"


@pytest.mark.parametrize(
    "keys, refusal",
    [
        ('tasks = "easy"', "people answer only questions"),
        ('tasks = "everyday"\nrole = "forecaster"\nmodel = "compat/m"\nlive = true', "anyone with"),
    ],
)
async def test_what_strangers_must_not_run_is_refused_at_the_start(keys, refusal):
    with pytest.raises(InputError, match=refusal):
        async with served(protocol(keys)):
            pass


async def test_a_kill_loses_no_confirmed_answer():
    protocol(TWO)
    command = [sys.executable, "-m", "calibtui", "serve", "--protocol", "p.toml", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--db", "a.db"], **pipes) as server:
        try:
            url = (await asyncio.to_thread(server.stdout.readline)).strip()
            assert "Only this machine" in server.stderr.readline()
            async with browsers() as new:
                tab = await at_first_task(new, url.partition("/?")[0])
                await (await tab.send(choice=0)).send(text=85)
                server.send_signal(signal.SIGKILL)
                server.wait()
                async with served(protocol(TWO)) as (address, _):
                    tab.url = f"{address}/?participant=p1"
                    assert (await tab.load()).title == "Task 2 of 2"
                    await answer_all(tab)
        finally:
            server.kill()
    assert [said for said, _ in forecasts()] == [0.85, 0.7]
