import json
import os
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

from calibtui._cli.main import main


@pytest.fixture
def riddles(private_environment, monkeypatch):
    """Writes riddles.toml. Of its twelve keys, the first `wrong` are 41 and the rest 42."""
    monkeypatch.setenv("CALIBTUI_DB", "a.db")
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0")

    def write(wrong=3):
        tasks = [
            f'[[task]]\nid = "q{n}"\nprompt = "Riddle {n}."\nanswer = "{41 + (n >= wrong)}"\n'
            f'tier = "{"easy" if n >= 6 else "hard"}"\n'
            for n in range(12)
        ]
        Path("riddles.toml").write_text("".join(tasks))

    write()
    return write


@pytest.fixture
def calibtui(riddles):
    """Runs a command and checks its exit status. With --json, returns what was printed."""

    def invoke(*arguments, status=0):
        with mock.patch.dict(os.environ):
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return invoke
