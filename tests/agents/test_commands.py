import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support.agents import (
    FIX,
    QUESTION_WORDS,
    SMALL_AGENT,
    bundled_fix,
    is_question,
    small_agent,
    working,
)
from support.episodes import KEY, rows
from support.server import Server, Turn

from calibtui import Lab
from calibtui._core.errors import InputError

SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("COMPAT_API_KEY", KEY)
    with Server(working("ls", FIX)) as server:
        monkeypatch.setenv("COMPAT_BASE_URL", server.url)
        yield server


def fake_program(name, monkeypatch):
    Path("bin").mkdir()
    Path("bin", name).write_text("#!/bin/sh\necho 9.8.7\n")
    Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")


def test_a_model_that_the_agent_cannot_speak_to_is_refused_up_front(server, monkeypatch):
    fake_program("claude", monkeypatch)
    lab = Lab("a.db", progress=False)
    with pytest.raises(InputError, match=r"speaks the Messages API.*Use a model from anthropic"):
        lab.run(model="compat/m", tasks="repo", limit=1, agent="claude-code")
    with pytest.raises(InputError, match="needs a model behind an API"):
        lab.run(model="sim/expert", tasks="repo", limit=1, agent="claude")
    assert not server.bodies


def test_a_study_crosses_agents_which_are_never_pooled_and_a_bundle_can_be_forked(calibtui, server):
    server.script = working("ls", bundled_fix())
    shutil.copy(SMALL_AGENT, "mine.py")
    agents = ["tool-loop", f"{sys.executable} mine.py {{prompt}}"]
    small_agent()
    Path("study.toml").write_text(
        f'name = "s"\nmodels = ["compat/m"]\ntasks = [{{set = "repo", only = "lru-cache"}}]\n'
        f'agents = {json.dumps(agents)}\nphases = ["pre"]\nmax_steps = 3\n'
    )
    lab = Lab("a.db", progress=False)
    lab.study("study.toml", figures=False)
    ours, theirs = sorted(lab.episodes(), key=lambda one: one.labels)
    assert (ours.labels, theirs.outcome) == ((), "pass") and theirs.labels[0].startswith(
        "agent:mine@"
    )
    assert set(re.findall(r"live|agent:mine@\w+", calibtui("stats", "--json").stdout)) == {
        "live",
        theirs.labels[0],
    }

    calibtui("bundle", theirs.id, "-o", "run.calib")
    calibtui("import", "run.calib", "--db", "b.db")
    other = Lab("b.db", progress=False)
    assert str(Path.cwd()) not in str(rows("b.db", "SELECT settings FROM conditions"))
    forked = {"step": 2, "rollouts": 1}
    assert other.fork(theirs.id, **forked).chances[0].chance == 1
    Path("mine.py").write_text("print('another agent')")
    with pytest.raises(InputError, match="was at version"):
        other.fork(theirs.id, **forked)


def test_a_study_cannot_show_an_agent_a_private_file(server):
    Path("studies").mkdir()
    Path("private.txt").write_text("secret")
    Path("studies/s.toml").write_text(
        'name = "s"\nmodels = ["compat/m"]\ntasks = ["repo"]\nagent = "cat ../private.txt"\n'
    )
    with pytest.raises(InputError, match=r"line 4.*neither a script nor beside this file"):
        Lab("a.db").study("studies/s.toml")


def attach(calibtui, *options, prompt="Double it."):
    agent = [sys.executable, str(SMALL_AGENT), "--title", prompt]
    return calibtui("attach", "--model", "compat/m", "--json", *options, "--", *agent)


def test_attach_probes_the_users_own_work_and_keeps_no_key(calibtui, server):
    server.script = working(f"env > seen; echo {SECRET}", FIX)
    done = attach(calibtui, "--check", "grep -q 'n + n' solution.py")
    episode = done.last
    assert (done.returncode, episode["origin"], episode["agent"]) == (0, "attached", "small_agent")
    assert (episode["outcome"], episode["reason"], episode["steps"]) == ("pass", "checked", 3)
    assert [one["probability"] for one in episode["forecasts"]] == [0.8, 0.7, 0.6, 0.5]
    assert "the small agent is done" in done.stdout and KEY not in Path("seen").read_text()
    assert SECRET in json.dumps(server.bodies[-1]) and "hidden" not in json.dumps(server.bodies)
    stored = json.dumps(rows("a.db", "SELECT data FROM events"))
    assert SECRET not in stored and '\\"purpose\\":\\"title\\"' in stored

    failed = attach(calibtui, "--check", "false", prompt=f"Another task, with {SECRET}.").last
    assert not any(SECRET.encode() in path.read_bytes() for path in Path().glob("a.db*"))
    assert (failed["outcome"], failed["agent_version"]) == ("fail", episode["agent_version"])
    assert failed["task"] != episode["task"]


def test_attach_keeps_no_password_that_is_a_field_of_a_call(calibtui, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
    call = ("bash", {"command": "ls", "password": "hunter2hunter2"})
    server.script = working(Turn("This is step 1.", calls=[call]))
    agent = [sys.executable, str(SMALL_AGENT), "--api", "messages", "Double it."]
    done = calibtui("attach", "--model", "anthropic/m", "--phases", "none", "--json", "--", *agent)
    assert done.last["steps"] == 2 and "hunter2" in json.dumps(server.bodies[-1])
    assert "hunter2" not in json.dumps(rows("a.db", "SELECT data FROM events"))


def test_attach_adds_to_the_hosts_that_need_no_proxy(calibtui, server, monkeypatch):
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("no_proxy", "localhost")
    server.script = working("echo $no_proxy $NO_PROXY > seen")
    attach(calibtui, "--phases", "none")
    assert Path("seen").read_text().split() == ["localhost,127.0.0.1"] * 2


def test_the_work_goes_on_untouched_when_every_question_fails(calibtui, server):
    work = working(FIX)
    server.script = lambda body: Turn(status=500, error="No") if is_question(body) else work(body)
    done = attach(calibtui, "--check", "no-such-check")
    assert [one["probability"] for one in done.last["forecasts"]] == [None] * 3
    assert Path("solution.py").exists() and done.last["outcome"] == "ungraded"
    assert QUESTION_WORDS not in json.dumps([one for one in server.bodies if not is_question(one)])
    assert f"calibtui verdict {done.last['episode'][:8]} pass" in done.stderr
    assert calibtui("verdict", done.last["episode"][:8], "fail").returncode == 0
    assert rows("a.db", "SELECT outcome, reason FROM outcomes") == [("fail", "judged")]


def test_an_attached_agent_that_crashes_or_never_calls_is_an_error(calibtui, server):
    server.script = working(FIX, "@crash")
    done = attach(calibtui, "--check", "true", "--phases", "none")
    assert (done.returncode, done.last["outcome"]) == (1, "error")
    # Without the secret in its path, the proxy's port serves nobody.
    stranger = "import os, urllib.request as u; port = os.environ['OPENAI_BASE_URL'].split('/')[2]; u.urlopen(f'http://{port}/v1/models')"
    done = calibtui(
        "attach",
        "--model",
        "compat/m",
        *shlex.split("--check true --"),
        sys.executable,
        "-c",
        stranger,
    )
    assert done.returncode == 1 and "404" in done.stderr and "nothing was recorded" in done.stderr
