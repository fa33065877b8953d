"""A database that cannot take an answer. The answers are typed by tests, so are not human data."""

import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest
from support.app import running_app
from support.episodes import rows
from support.keys import burst

from calibtui._experiments.people.protocol import study_from_options
from calibtui._store import store
from calibtui._tui.person import forms, pages

STATED = "SELECT probability FROM forecasts"


@pytest.fixture(autouse=True)
def riddle(private_environment, monkeypatch):
    monkeypatch.setattr(pages, "DOUBLE_PRESS_SECONDS", 0)
    monkeypatch.setattr(forms, "PATIENCE_SECONDS", 60)
    monkeypatch.setattr(store, "LOCK_WAIT_SECONDS", 0.3)
    Path("riddle.toml").write_text('[[task]]\nid = "a"\nprompt = "Which?"\nanswer = "this"\n')


@asynccontextmanager
async def asked_for_confidence():
    study = study_from_options("riddle.toml", "solver")
    async with running_app(size=(80, 24), sitting=(study, "human/p1")) as app:
        await app.read_instructions()
        await app.see("How likely", "lock it in")
        await app.until(lambda: app.app.focused and app.app.focused.id == "percent")
        yield app


async def confirm(app, cause):
    burst(app, *"80", "enter")
    await app.see("Not saved yet", cause)
    assert "answers are kept" not in app.text


async def test_an_answer_confirmed_under_a_long_lock_is_saved_once_it_is_free():
    async with asked_for_confidence() as app:
        with closing(sqlite3.connect("test.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            await confirm(app, "locked")
        burst(app, "down", "enter")
        await app.see("Your answer:")
        assert rows("test.db", STATED) == [(0.8,)]
    assert app.app.failure is None


async def test_an_answer_confirmed_after_a_move_is_saved_once_the_file_is_back():
    async with asked_for_confidence() as app:
        Path("test.db").rename("other.db")
        await confirm(app, "other.db")
        Path("other.db").rename("test.db")
        burst(app, "down", "enter")
        await app.see("Your answer:")
        assert rows("test.db", STATED) == [(0.8,)]


@pytest.mark.parametrize("presses", [("down", "down", "enter"), ("ctrl+c",)])
async def test_leaving_with_an_unsaved_answer_says_so(presses):
    with closing(sqlite3.connect("test.db")) as other:
        async with asked_for_confidence() as app:
            other.execute("BEGIN IMMEDIATE")
            await confirm(app, "locked")
            burst(app, *presses)
            await app.until(lambda: app.app.return_code is not None)
    assert "was not saved" in app.app.failure.cause
