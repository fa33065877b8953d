import json
import os
import secrets
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support.episodes import LOOK, RIGHT, rows, solver
from support.sandboxes import processes_with, sandbox_or_skip, wait_until
from support.server import Turn

HANG = Turn("Answ", hang=True)


@pytest.fixture
def start():
    """Start calibtui in a process group of its own, as a shell would, with ./tmp for scratch."""
    Path("tmp").mkdir()
    started = []

    def start(*arguments):
        process = subprocess.Popen(
            [sys.executable, "-m", "calibtui", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            env={**os.environ, "TMPDIR": str(Path("tmp").absolute())},
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


def against(server, tasks="five.toml"):
    return "run", "--model", "compat/scripted", "--base-url", server.url, "--tasks", tasks


def test_ctrl_c_after_the_second_tool_call(start, serve):
    sandbox_or_skip()
    marker = f"300.{secrets.randbelow(10**9)}"
    slow = Turn(calls=[("shell", {"command": f"sleep {marker} & sleep {marker}"})])
    server = serve(solver(LOOK, Turn(calls=[("list_files", {})]), slow))
    process = start(*against(server, "repo"), "--json")
    wait_until(lambda: len(processes_with(marker)) >= 2)
    assert list(Path("tmp").iterdir())
    os.killpg(process.pid, signal.SIGINT)
    output, errors = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert json.loads(output)["outcome"] == "interrupted"
    assert rows("a.db", "SELECT outcome FROM outcomes") == [("interrupted",)]
    said = rows("a.db", "SELECT step, probability FROM forecasts ORDER BY seq")
    assert said == [(0, 0.8), (1, 0.8), (2, 0.8)]
    assert rows("a.db", "SELECT step FROM events WHERE type = 'toolran'") == [(1,), (2,)]
    wait_until(lambda: not processes_with(marker) and not list(Path("tmp").iterdir()), 10)


def test_killed_twice_then_resumed(start, serve, calibtui):
    server = serve(solver(RIGHT, RIGHT, RIGHT, HANG, RIGHT, HANG, RIGHT))
    command = against(server)
    for options in ((), ("--resume",)):
        server.hanging.clear()
        process = start(*command, *options)
        assert server.hanging.wait(60)
        meanwhile = calibtui(*command, "--resume")
        assert (meanwhile.exit_code, "still going" in meanwhile.stderr) == (2, True)
        process.kill()
        process.wait()
    assert calibtui(*command, "--resume").exit_code == 0
    outcomes = "SELECT task, outcome FROM episodes LEFT JOIN outcomes ON episode = id ORDER BY task"
    assert rows("a.db", outcomes) == [(f"q{n}", "pass") for n in range(1, 6)]
    assert rows("a.db", "SELECT count(*) FROM forecasts") == [(10,)]
    asked = [sum(f"Riddle {n}" in json.dumps(body) for body in server.bodies) for n in range(1, 6)]
    assert asked == [3, 3, 3, 4, 4]


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_a_closed_pipe_ends_the_run_quietly_with_nothing_left_running(start, serve, form):
    closed = threading.Event()

    def script(body):
        if "Riddle 1" not in json.dumps(body):
            closed.wait(60)
        return HANG if "Riddle 2" in json.dumps(body) else RIGHT

    process = start(*against(serve(script)), "--phases", "none", "--concurrency", "2", *form)
    assert "pass" in process.stdout.readline()
    process.stdout.close()
    closed.set()
    process.wait(60)
    usual = "[", "5 episodes to run.", "  so far:", "Spent "
    assert [line for line in process.stderr if not line.startswith(usual)] == []
    outcomes = "SELECT task, outcome FROM episodes LEFT JOIN outcomes ON episode = id ORDER BY task"
    assert rows("a.db", outcomes) == [("q1", "pass"), ("q2", "interrupted"), ("q3", "pass")]


def test_no_sdk_and_no_textual_is_loaded_until_needed():
    program = """
import sys
def check(*more):
    loaded = {"anthropic", "openai", "textual", *more} & sys.modules.keys()
    assert not loaded, loaded
import calibtui
check("numpy", "rich", "sqlite3")
from calibtui._cli.main import main
main(["--help"], standalone_mode=False)
check("numpy", "rich", "sqlite3")
main(["run", "--model", "sim/expert", "--tasks", "five.toml"], standalone_mode=False)
check()
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("[simulated]") == 5
