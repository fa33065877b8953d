import os
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

from calibtui._cli.main import main


@pytest.fixture(autouse=True)
def riddles(private_environment, monkeypatch):
    """riddles.toml, whose twelve answers are all 42, and a.db as the database."""
    monkeypatch.setenv("CALIBTUI_DB", "a.db")
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0")
    tasks = [f'[[task]]\nid = "q{n}"\nprompt = "Riddle {n}."\nanswer = "42"\n' for n in range(12)]
    Path("riddles.toml").write_text("".join(tasks))


@pytest.fixture
def calibtui():
    def invoke(*arguments):
        with mock.patch.dict(os.environ):
            return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return invoke
