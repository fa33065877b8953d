"""A laptop on which scripted people sit real studies. Nothing here is human data."""

import asyncio
import json
import re
from contextlib import ExitStack
from pathlib import Path

import pytest
from msgspec.structs import replace

from calibtui._core.condition import Condition
from calibtui._episodes.play import play
from calibtui._experiments.people.protocol import load_study
from calibtui._lab.lab import Lab
from calibtui._runs.runner import Runner, Setup
from calibtui._store import reading
from calibtui._tasks.catalog import load_tasks
from support.episodes import rows
from support.host import ScriptedHost, sit
from support.server import Server

MODEL = "compat/scripted"
CHECK = '[[check]]\nquestion = "Type 42."\nanswer = "42"\n'
TWO_CONDITIONS = '[[condition]]\nname = "bold"\n[[condition]]\nname = "wary"\n'


def write_tasks(count=4, name="riddles.toml"):
    tasks = [
        f'[[task]]\nid = "q{n}"\nprompt = "Riddle {n}."\nanswer = "42"\n' for n in range(count)
    ]
    Path(name).write_text("".join(tasks))
    return name


def study(more="", *, name="pilot", tasks="riddles.toml", **keys):
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in {"tasks": tasks, **keys}.items()]
    Path(f"{name}.toml").write_text("".join(lines) + more)
    return load_study(f"{name}.toml")


def riddle_in(text):
    found = re.search(r"Riddle (\d+)", text)
    return int(found[1]) if found else None


def even_riddles(body):
    """A model that says 90%, and solves the even riddles."""
    if "0 to 100" in json.dumps(body["messages"][-1]):
        return "90%"
    return f"Answer: {41 if riddle_in(json.dumps(body)) % 2 else 42}"


class Person(ScriptedHost):
    """Solves the riddles in `solves`. `says` gives a probability from the riddle and the prompt."""

    def __init__(self, solves=range(99), says=0.7, *, attentive=True, wrong="41", **options):
        def work(item):
            riddle = riddle_in(item.brief.prompt)
            return f"Answer: {42 if (attentive if riddle is None else riddle in solves) else wrong}"

        super().__init__(work, **options)
        self._says = says if callable(says) else lambda riddle, prompt: says

    async def ask(self, prompt):
        if self.item.role == "contractor":
            self.probability, self.work = self._says(None, prompt), lambda item: "Answer: 42"
        elif prompt.wants != "work":
            self.probability = self._says(riddle_in(self.item.brief.prompt), prompt)
        if self.probability is not None or prompt.wants == "work":
            return await super().ask(prompt)
        self.probability = 0
        return replace(await super().ask(prompt), text="", probability=None)


class Laptop:
    def __init__(self, path, servers):
        self.path, self.lab, self._servers = path, Lab(path), servers
        self.store, self.people = self.lab.store, self.lab.people
        self.runner = Runner(self.store, "human")

    async def sit(self, study, person, host=None):
        host = host or Person()
        sitting = asyncio.ensure_future(sit(self.runner, study, person, host))
        await asyncio.wait([sitting])
        return None if sitting.cancelled() else sitting.result()

    async def run_model(self, tasks="riddles.toml", script=even_riddles, model=MODEL, **condition):
        self.server = self._servers.enter_context(Server(script))
        task_set, episodes = load_tasks(tasks), []
        for task in task_set.tasks:
            setup = Setup(model, self.server.url, Condition(**condition))
            live = await self.runner.prepare(setup, task, task_set.source)
            await play(live)
            episodes.append(live.episode)
        return episodes

    def rows(self, sql, *values):
        return rows(self.path, sql, *values)

    def copy_to(self, other):
        self.rows("VACUUM INTO ?", str(other.path))
        return other

    def tables(self):
        names = self.rows(
            """SELECT name FROM sqlite_master WHERE type = 'table'
            AND name NOT GLOB 'search_*' AND name NOT GLOB '*sqlite_*'"""
        )
        return {name for (name,) in names}

    def dump(self):
        return {t: sorted(self.rows(f"SELECT * FROM {t}"), key=repr) for t in self.tables()}

    async def histories(self):
        episodes = await self.store.read(reading.episodes_where, "1")
        return {one.id: await self.store.read(reading.all_events, one) for one in episodes}


@pytest.fixture
async def laptop(private_environment, tmp_path):
    """`laptop()` or `laptop("b")`, with four riddles in riddles.toml."""
    write_tasks()
    made = {}
    with ExitStack() as servers:

        def named(name="a"):
            if name not in made:
                (tmp_path / name).mkdir()
                made[name] = Laptop(tmp_path / name / f"{name}.db", servers)
            return made[name]

        yield named
        for one in made.values():
            await one.runner.executor.close()
            await one.lab.close()
