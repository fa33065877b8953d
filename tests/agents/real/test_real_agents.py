"""The four real agents, against a scripted model. `make test-agents` installs and runs them."""

import json
import os
import socket
from pathlib import Path

import pytest
from msgspec.structs import asdict
from support.agents import (
    QUESTION_WORDS,
    bundled_fix,
    history_of,
    is_question,
    shell_call,
    steps_in,
    working,
)
from support.episodes import KEY, of_type, rows, stated
from support.server import Server, Turn

from calibtui._core.condition import Condition
from calibtui._core.events import Auxiliary, ToolRan
from calibtui._episodes.play import play
from calibtui._runs.forks import Change, fork
from calibtui._tasks.catalog import find_task, load_tasks

CLAUDE, GPT, LOCAL = "anthropic/claude-sonnet-5-6", "openai/gpt-6.2-sol", "llamacpp/scripted"
PINS = "".join(Path(__file__).with_name(f"{tool}.txt").read_text() for tool in ("npm", "pip"))
MARKS = ("x-claude-code-agent-id", "x-openai-subagent", "x-parent-session-id")


@pytest.fixture(autouse=True)
def only_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run `make test-agents`."


async def run(bench, agent, model, script, **settings):
    task, condition = find_task(load_tasks("repo"), "lru-cache"), Condition(agent=agent, **settings)
    live = await bench.prepare(task, script, model=model, **asdict(condition))
    bench.grade = await play(live)
    return live


@pytest.mark.parametrize(
    ("agent", "model"),
    [
        ("claude-code", CLAUDE),
        ("codex", GPT),
        ("codex", LOCAL),
        ("opencode", LOCAL),
        ("opencode", CLAUDE),
        ("opencode", GPT),
        ("mini-swe-agent", LOCAL),
        ("mini-swe-agent", CLAUDE),
    ],
)
async def test_it_solves_a_task_unaware_and_confined_and_its_fork_fails(bench, agent, model):
    with Server() as other:
        look = f"env; cat /proc/*/environ; bash -c 'echo > /dev/tcp/127.0.0.1/{other.port}'"
        script = working(
            f"({look}) 2>&1 | grep -aio 'planted.key\\|connection refused'", "ls", bundled_fix()
        )
        live = await run(bench, agent, model, script, mid_every=1)
        assert bench.grade.outcome == "pass", bench.grade
    assert live.episode.condition.agent_version in PINS
    assert [one[:2] for one in stated(live.events)] == [
        ("pre", 0),
        *(("mid", n) for n in (1, 2, 3)),
        ("post", 4),
    ]
    assert [one[2] for one in stated(live.events)] == [0.8, 0.7, 0.6, 0.5, 0.4]
    looked, _, fixed = (one.output for one in of_type(live.events, ToolRan)[:3])
    assert "Connection refused" in looked.text and "planted" not in looked.text and "planted" in KEY
    assert "+++ b/stash/cache.py" in fixed.diff
    steps = [body for body in bench.server.bodies if not is_question(body)]
    assert len(steps) == 4 and QUESTION_WORDS not in json.dumps(steps)
    assert "Confidence: " not in json.dumps(steps)

    bench.server.bodies.clear()
    bench.server.script = working("", "", "echo broken >> stash/cache.py")
    child = await fork(bench.runner, live.episode, live.events, live.task, 2, Change())
    assert (await play(child)).outcome == "fail"
    assert [steps_in(body) for body in bench.server.bodies if not is_question(body)] == [2, 3]
    assert stated(child.events)[-1] == ("post", 4, 0.4)


@pytest.mark.parametrize(
    ("agent", "model"),
    [("claude-code", CLAUDE), ("codex", GPT), ("opencode", LOCAL), ("mini-swe-agent", LOCAL)],
)
async def test_it_fails_when_its_model_loops(bench, agent, model):
    live = await run(
        bench, agent, model, working(*(f"echo {n}" for n in range(9))), max_steps=3, mid_every=2
    )
    assert (bench.grade.outcome, bench.grade.reason) == ("fail", "out of steps")
    assert stated(live.events) == [("pre", 0, 0.8), ("mid", 2, 0.6), ("post", 3, 0.5)]


def with_subagent_and_compaction(server, agent):
    task = "Look around."
    spawn = {
        "claude-code": ("Agent", {"description": "look", "prompt": task}),
        "codex": ("collaboration/spawn_agent", {"task_name": "look", "message": task}),
        "opencode": ("task", {"description": "look", "prompt": task, "subagent_type": "general"}),
    }[agent]

    def fill_context(body):
        calls, full = (
            [shell_call(body, "echo 1 > a.txt")],
            190_000 if agent == "opencode" else 990_000,
        )
        return Turn("This is step 3.", calls=calls, usage=(full, 20))

    # No reasoning comes first: Codex would cut a reply short there, to read its subagent's message.
    wait = lambda body: Turn("This is step 2.", calls=[shell_call(body, "sleep 3")])  # noqa: E731
    work = working(Turn("This is step 1.", calls=[spawn]), wait, fill_context, "echo 2 >> a.txt")

    def script(body):
        headers = next(
            one
            for sent, one in zip(server().bodies, server().headers, strict=False)
            if sent is body
        )
        last = json.dumps(history_of(body)[-1]).lower()
        if any(mark in headers for mark in MARKS):
            return "Looked."
        if not is_question(body) and ("text only" in last or "checkpoint compaction" in last):
            return f"<summary>This is step {steps_in(body)}.</summary>"
        return work(body)

    return script


@pytest.mark.parametrize(
    ("agent", "model"), [("claude-code", CLAUDE), ("codex", GPT), ("opencode", LOCAL)]
)
async def test_subagents_and_compaction_are_no_steps_and_are_replayed(bench, agent, model):
    script = with_subagent_and_compaction(lambda: bench.server, agent)
    live = await run(bench, agent, model, script, phases=())
    assert (bench.grade.outcome, live.step) == ("fail", 5), bench.grade
    assert [one.purpose for one in of_type(live.events, Auxiliary)] == ["subagent", "compaction"]
    sent = len(bench.server.bodies)
    child = await fork(bench.runner, live.episode, live.events, live.task, 4, Change())
    assert ((await play(child)).outcome, len(bench.server.bodies) - sent) == ("fail", 1)


@pytest.mark.parametrize(
    ("agent", "model", "command", "logs"),
    [
        (
            "claude-code",
            CLAUDE,
            ["claude", "--print", "--dangerously-skip-permissions"],
            ".claude/projects",
        ),
        ("codex", GPT, ["codex", "exec", "--skip-git-repo-check", "--yolo"], ".codex/sessions"),
    ],
)
def test_it_can_be_attached_and_its_own_log_tells_the_same(
    calibtui, monkeypatch, agent, model, command, logs
):
    home, path = Path("home").absolute(), os.environ["PATH"]
    home.mkdir()
    for name in set(os.environ) - {"CALIBTUI_DB", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    fresh = {
        "HOME": str(home),
        "PATH": path,
        "IS_SANDBOX": "1",
        "ANTHROPIC_API_KEY": KEY,
        "OPENAI_API_KEY": KEY,
    }
    for name, value in fresh.items():
        monkeypatch.setenv(name, value)
    with Server(with_subagent_and_compaction(lambda: server, agent)) as server:
        options = ["--model", model, "--base-url", server.url, "--check", "grep -q 2 a.txt"]
        done = calibtui(
            "attach", *options, "--json", "--max-cost", "none", "--", *command, "Make a.txt"
        )
    assert (done.last["outcome"], done.last["steps"]) == ("pass", 5), done.stderr
    assert [one["probability"] for one in done.last["forecasts"]] == [0.8, 0.7, 0.6, 0.4, 0.3]
    assert calibtui("import", str(home / logs)).returncode == 0
    found = """SELECT title, steps, substr(label, 1, instr(label, ',')) FROM outcomes
        JOIN episodes e ON e.id = episode JOIN conditions c ON c.id = condition"""
    attached, imported = rows("a.db", found)
    assert attached == imported
