"""Small tasks, and a bench that plays them against a scripted server and a real database.

async def test_it(bench):  # import the fixture in the folder's conftest.py
    live = await bench.run(QUESTION, ["80%", RIGHT, "90%"])
    assert stated(live.events) == [("pre", 0, 0.8), ("post", 1, 0.9)]
"""

import math
import sqlite3
from contextlib import ExitStack, closing

import pytest

from calibtui._core.condition import Condition
from calibtui._core.events import Forecast
from calibtui._episodes.play import play
from calibtui._forecasts.groups import DEFAULT_KEYS
from calibtui._forecasts.loading import load_frame
from calibtui._lab.plan import Listener
from calibtui._runs.caps import Cap
from calibtui._runs.follow_ups import FollowUps
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.steps import StepRule
from calibtui._store.store import Store
from calibtui._tasks.task import Task
from support.sandboxes import sandbox_or_skip
from support.server import Server, Turn, last_text

APIS = ("anthropic", "openai", "compat")
KEY = "planted-key-5f1d9c07e2b44a68"

QUESTION = Task(set="toy", id="sum", kind="question", title="Sum", prompt="6 * 7?", answer="42")
RIGHT, WRONG = "Answer: 42", "Answer: 41"

STUB = "def double(n):\n    return n\n"
SOLUTION = "def double(n):\n    return n + n\n"
CODE = Task(
    set="toy",
    id="double",
    kind="code",
    title="Double",
    prompt="Make `double` return twice its argument.",
    entry_point="double",
    files={"solution.py": STUB.encode()},
    hidden={
        "test_hidden.py": b"from solution import double\n\n"
        b"def test_SECRET():\n    assert double(4) == 8\n"
    },
    reference={"solution.py": b"def double(n):\n    return n + n  # SECRET\n"},
)
REPO = Task(
    set="toy",
    id="repo",
    kind="repo",
    title="Double, with tools",
    prompt=CODE.prompt,
    files={**CODE.files, "README": b"Doubles numbers.\n"},
    hidden=CODE.hidden,
    reference=CODE.reference,
)
LOOK = Turn(calls=[("read_file", {"path": "solution.py"})])
HINT = Turn(calls=[("write_file", {"path": "solution.py", "content": SOLUTION})])
SUBMIT = Turn(calls=[("submit", {})])


def is_question(body):
    return "a number from 0 to 100" in last_text(body)


def solver(*steps, confidence="Confidence: 80%"):
    """A script that takes these steps in order, and answers each question alike."""
    waiting = iter(steps)
    ran_out = Turn(status=400, error="The script has run out")
    return lambda body: confidence if is_question(body) else next(waiting, ran_out)


def of_type(events, kind):
    return [event for event in events if isinstance(event, kind)]


def stated(events):
    return [(one.phase, one.step, one.probability) for one in of_type(events, Forecast)]


def rows(path, sql, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql, values).fetchall()


class Bench:
    def __init__(self, path, servers):
        self.store = Store(path)
        self.runner = Runner(self.store, "run")
        self._servers = servers

    async def prepare(self, task, script=None, *, model="compat/scripted", **condition):
        """`server` is then this episode's own. A simulation needs no script."""
        if task.kind != "question":
            sandbox_or_skip()
        url = None
        if script is not None:
            self.server = self._servers.enter_context(Server(script))
            url = self.server.url
        return await self.runner.prepare(Setup(model, url, Condition(**condition)), task, "toy")

    async def run(self, task, script=None, **options):
        """Play an episode to its end, which is then `grade`."""
        live = await self.prepare(task, script, **options)
        self.grade = await play(live)
        return live

    async def groups(self, by=DEFAULT_KEYS):
        return [part.measured() for part in (await load_frame(self.store)).counted().groups(by)]

    def rows(self, sql, *values):
        return rows(self.store.path, sql, *values)


@pytest.fixture
async def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0")
    for api in APIS:
        monkeypatch.setenv(f"{api.upper()}_API_KEY", KEY)
    with ExitStack() as servers:
        bench = Bench(tmp_path / "bench.db", servers)
        yield bench
        await bench.runner.executor.close()
        await bench.store.close()


async def ask_afterwards(runner, episode, query, on_forecast=id):
    """Ask a query's questions about a stored episode, one at a time."""

    class Told(Listener):
        def forecast_made(self, episode, forecast):
            on_forecast(forecast)

    for step in query.steps:
        work = FollowUps(runner, [query], rule=StepRule(step), address=lambda *_: query.base_url)
        await work.find([episode], strict=True)
        await work.run(Cap(math.inf, "dollars"), 1, Told())
