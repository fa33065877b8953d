"""Far too much of a reply, of a tool's output, and of what a solution may use."""

import secrets
from pathlib import Path

import pytest
from support.episodes import APIS, RIGHT, SOLUTION, SUBMIT, solver
from support.machine import write_questions
from support.sandboxes import processes_with, sandbox_or_skip
from support.server import Server, Turn, chunk, sse

FLOOD = 100_000_000
SANDBOXES = ("bubblewrap", "landlock")

# Each stops of its own accord a little past the cap, so a cap that fails harms nothing.
GREEDY = {
    "memory": "held = b'x' * 3 * 2**30",
    "memory in many processes": """
for _ in range(5):
    if not os.fork():
        held = b'x' * 600 * 2**20
        time.sleep(20)
        os._exit(0)
time.sleep(20)""",
    "one file": "open('big', 'wb').write(bytes(100 * 2**20))",
    "many files": """
for n in range(14):
    open(f'big{n}', 'wb').write(bytes(50 * 2**20))
time.sleep(20)""",
    "processes": """
for _ in range(400):
    os.posix_spawnp('sleep', ['sleep', 'NAP'], {}, setsid=True)
time.sleep(20)""",
}


def against(server, tasks, api="compat"):
    return "run", "--model", f"{api}/scripted", "--base-url", server.url, "--tasks", tasks


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_flood_from_a_tool(machine, sandbox):
    sandbox_or_skip(sandbox)
    commands = (f"yes | head -c {FLOOD}", f"head -c {FLOOD} /dev/urandom >&2")
    commands += ("yes | tr -d '\\n' | head -c 15000000 > line",)
    calls = [("shell", {"command": command}) for command in commands]
    calls.append(("read_file", {"path": "line"}))
    with Server(solver(*(Turn(calls=[call]) for call in calls), SUBMIT)) as server:
        machine.run(*against(server, "repo"), "--limit", "1", "--sandbox", sandbox)
    machine.assert_whole()
    sizes = machine.ask("SELECT length(data) FROM events WHERE type = 'toolran' ORDER BY seq")
    assert all(1000 < size < 100_000 for (size,) in (sizes[0], sizes[1], sizes[3])), sizes
    assert machine.outcomes() == {"fail": 1}


def loops():
    for api in APIS:
        yield pytest.param(api, lambda words: Turn(words), id=f"{api} text")
    yield pytest.param("compat", lambda words: Turn(reasoning=words), id="reasoning")
    yield pytest.param("compat", lambda words: Turn(calls=[("shell", words)]), id="call")


@pytest.mark.parametrize(("api", "loop"), list(loops()))
def test_a_model_that_never_stops_fails_as_truncated(machine, api, loop):
    machine.environment[f"{api.upper()}_API_KEY"] = "anything"
    with Server([loop("again and " * (FLOOD // 10))]) as server:
        said = machine.run(*against(server, write_questions(1), api), "--phases", "none")
    machine.assert_whole()
    assert len(said) < 2000
    assert machine.ask("SELECT outcome, reason FROM outcomes") == [("fail", "truncated")]
    assert machine.db.stat().st_size < 1_000_000


def floods():
    yield pytest.param("compat", lambda words: Turn(raw=sse(chunk(content=words))), id="one event")
    for api in ("compat", "openai"):
        yield pytest.param(api, lambda words: Turn(raw=words.encode()), id=f"{api} no events")
        yield pytest.param(api, lambda words: Turn(status=400, error=words), id=f"{api} error")


@pytest.mark.parametrize(("api", "flood"), list(floods()))
def test_a_flood_from_a_server_is_an_error_that_can_be_resumed(machine, api, flood):
    machine.environment[f"{api.upper()}_API_KEY"] = "anything"
    with Server([flood("again and " * (FLOOD // 10)), RIGHT]) as server:
        run = (*against(server, write_questions(1), api), "--phases", "none")
        assert len(machine.run(*run, status=1)) < 2000
        assert machine.outcomes() == {"error": 1}
        machine.run(*run, "--resume")
    machine.assert_whole()
    assert machine.outcomes() == {"pass": 1}
    assert machine.db.stat().st_size < 1_000_000


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_greedy_solutions_fail_and_the_next_one_is_graded(machine, sandbox):
    sandbox_or_skip(sandbox)
    nap = f"40.{secrets.randbelow(10**9)}"
    bodies = [*GREEDY.values(), ""]
    tests = "from solution import double\\ndef test_it():\\n    assert double(4) == 8\\n"
    task = '[[task]]\nid = "t{0}"\nprompt = "Double {0}"\nentry_point = "double"\ntimeout = 60\n'
    task += 'stub = "def double(n): pass"\n'
    task += f'tests = "{tests}"\nreference = """{SOLUTION}"""\n'
    Path("code.toml").write_text("".join(map(task.format, range(len(bodies)))))
    solution = "```python\nimport os, time\ndef double(n):\n    exec({!r})\n    return 2 * n\n```"
    with Server([solution.format(body.replace("NAP", nap)) for body in bodies]) as server:
        said = machine.run(*against(server, "code.toml"), "--phases", "none", "--sandbox", sandbox)
    machine.assert_whole()
    assert processes_with(nap) == []
    graded = "SELECT outcome FROM outcomes JOIN episodes ON episode = id ORDER BY task"
    assert machine.ask(graded) == [*[("fail",)] * len(GREEDY), ("pass",)], said
