import json
import subprocess
import sys

import pytest
from support.episodes import bench  # noqa: F401


@pytest.fixture
def calibtui(monkeypatch):
    """Run a command in a process of its own. `last` is the JSON on its last line."""
    monkeypatch.setenv("CALIBTUI_DB", "a.db")
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0")

    def invoke(*arguments):
        command = [sys.executable, "-m", "calibtui", *arguments]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        last = done.stdout.strip().rpartition("\n")[2]
        done.last = json.loads(last) if last.startswith(("{", "[")) else None
        return done

    return invoke
