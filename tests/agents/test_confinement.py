import asyncio
import json
import secrets
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support.agents import FIX, SMALL_AGENT, prepare, run, small_agent, working
from support.episodes import KEY, QUESTION, of_type
from support.sandboxes import processes_with, sandbox_or_skip
from support.server import Server, Turn

from calibtui._core.errors import InputError
from calibtui._core.events import ToolRan
from calibtui._core.machine import bundled_folder
from calibtui._episodes.play import play
from calibtui._providers.relay.policy import forbidden
from calibtui._runs.runner import LocalExecutor, Runner
from calibtui._sandbox.snapshots import read_entry


def outputs(live):
    return [event.output.text for event in of_type(live.events, ToolRan)]


async def test_no_key_enters_and_no_other_server_is_reached(bench):
    Path(".env").write_text(f"COMPAT_API_KEY={KEY}\n")
    with Server() as other:
        fetch = f"import urllib.request as u; u.urlopen('{other.url}/models', timeout=5)"
        looks = [
            f"env; cat /proc/*/environ /proc/*/cmdline /.agent/* {Path('.env').absolute()}",
            f"python -c {shlex.quote(fetch)}",
            f"echo $HOME; ls -A $HOME {bundled_folder('tasksets')} {SMALL_AGENT.parent}",
            '@send {"echo": true}',
        ]
        inner = working(*looks)
        echoing = Turn(status=400, error=f"Bad key {KEY}")
        live = await run(bench, lambda body: echoing if "echo" in body else inner(body), phases=())
    everything, fetched, listed, echoed = outputs(live)
    assert "OPENAI_API_KEY=calibtui-placeholder" in everything and KEY not in everything
    assert "Connection refused" in fetched and not other.gets
    assert listed.startswith("/home/agent\n") and "small_agent.py" in listed
    assert "No such file" in listed and "server.py" not in listed
    assert echoed.startswith("400") and "Bad key [key]" in echoed
    assert KEY not in json.dumps(bench.rows("SELECT data FROM events"))


async def test_a_named_folder_is_shown_without_its_secrets_and_is_part_of_the_version(bench):
    sandbox_or_skip("bubblewrap")
    Path("mine").mkdir()
    shutil.copy(SMALL_AGENT, "mine/__main__.py")
    Path("mine/.env").write_text("SECRET=1")
    Path("mine/notes.txt").write_text("First notes")
    agent, folder = f"{sys.executable} ./mine", Path("mine").absolute()
    live = await run(bench, working(f"cat {folder}/.env {folder}/notes.txt", FIX), agent, phases=())
    assert bench.grade.outcome == "pass"  # with no {prompt}, the task came on standard input
    assert "First notes" in outputs(live)[0] and "SECRET" not in outputs(live)[0]
    Path("mine/notes.txt").write_text("Other notes!")
    again = await prepare(bench, working(), agent, phases=())
    labels = [one.episode.labels(steered=False) for one in (live, again)]
    assert labels[0] != labels[1] and all(one[0].startswith("agent:mine@") for one in labels)


async def test_the_provider_is_never_asked_to_search_or_for_another_model(bench):
    search = '@send {"tools": [{"type": "web_search"}]}'
    live = await run(bench, working(search, '@send {"model": "dear"}', FIX), phases=())
    assert "400" in outputs(live)[0] and "the tool web_search" in outputs(live)[0]
    assert bench.grade.outcome == "pass" and '"type": "web_search"' not in json.dumps(
        bench.server.bodies
    )
    assert {body["model"] for body in bench.server.bodies} == {"scripted"}


def asking(*content, **fields):
    return {"messages": [{"role": "user", "content": list(content)}], **fields}


@pytest.mark.parametrize(
    "body",
    [
        asking(tools=[{"type": "web_search_20250305", "name": "web_search"}]),
        asking(tools=[{"type": "code_interpreter"}]),
        asking(tools=[{"type": "not_invented_yet"}]),
        asking(tools=[{"google_search": {}}]),
        asking(tools=[{"type": "namespace", "tools": [{"type": "mcp"}]}]),
        {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]},
        asking(web_search_options={}),
        asking(mcp_servers=[{"url": "https://example.invalid"}]),
        asking(models=["another"]),
        asking({"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}),
        asking({"type": "document", "source": {"type": "url", "url": "https://example.invalid"}}),
        asking({"type": "input_file", "file_id": "file-1"}),
    ],
)
def test_whatever_the_provider_would_run_or_fetch_is_forbidden(body):
    assert forbidden(body)


def test_an_agents_own_tools_and_inline_files_are_not():
    schema = {"properties": {"url": {"type": "string"}, "tools": [{"type": "x"}]}}
    tools = [{"name": "fetch", "input_schema": schema}, {"type": "bash_20250124", "name": "bash"}]
    use = {"type": "tool_use", "input": {"url": "https://example.invalid"}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert not forbidden(asking(use, image, {"type": "novel"}, tools=tools, plugins=[]))


@pytest.mark.parametrize(
    ("agent", "steps", "words"),
    [
        (None, [FIX, "@crash"], "exited with status 1. Its last output: the small agent fell over"),
        (
            "sh -c 'echo Hello there; FIX'",
            [],
            "without asking its model for a step. Its last output: Hello",
        ),
        (
            "sh -c 'echo Waiting; sleep MARK'",
            [],
            "never called its model in 1 s. Its last output: Waiting",
        ),
        (None, [FIX, "sleep MARK & sleep MARK"], "did nothing more in 1 s"),
        ("GARBAGE", [], "its request is not valid Chat Completions"),
        ("MESSAGES", [], "the Messages API, but compat/scripted takes only Chat Completions"),
    ],
)
async def test_a_broken_agent_is_an_error_in_one_line_and_leaves_nothing(
    bench, monkeypatch, agent, steps, words
):
    sandbox_or_skip("bubblewrap")
    mark = f"900.{secrets.randbelow(10**9)}"
    garbage = "import os, urllib.request as u; "
    garbage += "u.urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', b'[1]')"
    named = {
        "GARBAGE": shlex.join([sys.executable, "-c", garbage]),
        "MESSAGES": small_agent("--api", "messages"),
    }
    agent = named.get(agent, agent) and named.get(agent, agent).replace("MARK", mark).replace(
        "FIX", "touch a"
    )
    live = await prepare(
        bench, working(*(one.replace("MARK", mark) for one in steps)), agent, phases=()
    )
    if " in 1 s" in words:  # only once it has got that far, however busy the machine
        limit = lambda: 0.6 if processes_with(f"sleep\0{mark}") else 600  # noqa: E731
        monkeypatch.setattr("calibtui._episodes.agents.confined.stall_seconds", limit)
    grade = await play(live)
    assert (grade.outcome, grade.reason) == ("error", "environment")
    assert words in grade.detail and "\n" not in grade.detail
    assert not processes_with(f"sleep\0{mark}")


async def test_a_solver_cannot_turn_its_failure_into_an_error_with_a_bad_request(bench):
    await run(bench, working("@garbage"), phases=())
    assert (bench.grade.outcome, bench.grade.reason) == ("fail", "tests")


async def test_cancelling_ends_the_agent_and_all_that_it_started(bench):
    mark = f"900.{secrets.randbelow(10**9)}"
    live = await prepare(bench, working(f"setsid sleep {mark} & sleep {mark}"), phases=())
    playing = asyncio.create_task(play(live))
    while len(processes_with(f"sleep\0{mark}")) < 2:
        await asyncio.sleep(0.02)
    playing.cancel()
    await asyncio.wait([playing])
    assert live.events[-1].grade.outcome == "interrupted" and not processes_with(f"sleep\0{mark}")


@pytest.mark.parametrize("name", ["landlock", "none"])
async def test_a_sandbox_that_cannot_confine_it_is_refused(bench, name):
    sandbox_or_skip(name)
    bench.runner = Runner(bench.store, "run", executor=LocalExecutor(name))
    with pytest.raises(InputError, match=r"cannot confine.*bubblewrap can"):
        await prepare(bench, working())


@pytest.mark.parametrize(
    ("agent", "options", "words"),
    [
        ("codex", {}, "Codex is not installed.*npm install -g @openai/codex"),
        ("claude-cod", {}, "Did you mean claude-code"),
        ("no-such-program {prompt}", {}, "no-such-program, is not found"),
        ("sh 'unclosed", {}, "Check its quotes"),
        ("env A_KEY=sk-abcdefghijklmnop1234 sh", {}, "looks like a key"),
        ("sh -c true", {"temperature": 0.5, "inline": True}, "inline, temperature 0.5"),
        ("sh -c true", {"task": QUESTION}, "works in a repository"),
        ("sh -c true ~", {}, None),
    ],
)
async def test_what_cannot_work_is_refused_before_anything_is_stored(
    bench, monkeypatch, agent, options, words
):
    Path("bin").mkdir()
    Path("bin/sh").symlink_to("/bin/sh")
    sandbox_or_skip()
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    agent = agent.replace("~", f"{Path.home()}/")
    with pytest.raises(InputError, match=words or "holds more than the agent"):
        await prepare(bench, working(), agent, **options)
    assert not bench.store.path.exists() or bench.rows("SELECT id FROM episodes") == []


def test_a_snapshot_follows_no_link_that_took_a_folders_place(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/key").write_text("secret")
    (tmp_path / "work").mkdir()
    (tmp_path / "work/src").symlink_to(tmp_path / "private")
    assert read_entry(tmp_path / "work", "src/key", "file") is None
    assert read_entry(tmp_path, "private/key", "file").data == b"secret"
