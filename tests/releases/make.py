"""Write the files that every later version must open whole. All that they hold is simulated.

python tests/releases/make.py v3
"""
# ruff: noqa: E402

import asyncio
import getpass
import gzip
import json
import os
import re
import shutil
import socket
import sqlite3
import sys
import zlib
from contextlib import chdir, closing
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import get_args

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from releases import holdings, inputs, surface
from releases.holdings import BUNDLE, DATABASE, calibtui, running, sql
from support.agents import SMALL_AGENT, working
from support.browser import answer_all, browsers, served
from support.host import ScriptedHost, sit_until_it_quits
from support.server import Server, Turn

from calibtui import __version__
from calibtui._core.corrections import key_of
from calibtui._core.episode import new_id, now
from calibtui._core.events import Batch, Event, Reread, ToolRan
from calibtui._core.games import GameEvent
from calibtui._core.timeline import latest_snapshot, own_forecasts, verdict
from calibtui._episodes.controls import Order
from calibtui._episodes.play import play
from calibtui._experiments.people.protocol import load_study
from calibtui._forecasts.export import COLUMNS
from calibtui._forecasts.groups import ON_REQUEST
from calibtui._lab.people import choose_study
from calibtui._runs.runner import Setup
from calibtui._store import history, workspaces, writing
from calibtui._tasks.catalog import find_task, load_tasks

ABOUT = "Simulated. Made to check that later versions of calibtui can read it."
AGENT = "python3 agent.py --title '{prompt}'"
MOST_BYTES = 600_000
TRIES = 10  # simulations are random
STATS = "stats", "--by", "solver,condition,phase", "--include", ",".join(ON_REQUEST)
ANALYSES = (
    STATS,
    ("stats", "--freeze", "paper"),
    ("stats", "--freeze", "everything-2", "--by", "phase"),
    ("debrief",),
    ("people", "results"),
    ("people", "bonus", "--max", "5"),
)


async def probes():
    """What only the app can do to an episode. Returns facts about the one that gets forked."""
    tasks = load_tasks("./toy")

    async def prepared(task, model="sim/expert"):
        return await runner.prepare(Setup(model), find_task(tasks, task), tasks.source)

    async def cut_short(live):
        playing = asyncio.ensure_future(play(live))
        live.show = lambda signal: isinstance(signal, ToolRan) and playing.cancel()
        await asyncio.wait([playing])
        return live

    async with running("app") as runner:
        store = runner.store
        for _ in range(TRIES):  # a pass, so that a fork from its end passes only if restored
            plain = await prepared("greeting")
            if (await play(plain)).outcome == "pass":
                break
        await store.write(history.set_note, plain.episode.id, history.Note(ABOUT, ("simulated",)))

        steered = await prepared("greeting", "sim/overconfident")
        for order in Order("message", "Look first."), Order("aside", "Why?"), Order("forecast"):
            steered.controls.order(order)
        await play(steered)

        await cut_short(await prepared("greeting"))
        stopped = await cut_short(await prepared("greeting"))
        await play(await runner.reopen(stopped.episode))

        # `correct --replies` leaves simulations alone, so this one is put in as it would be.
        misread = await prepared("q1")
        await play(misread)
        said = own_forecasts(misread.events)[0]
        reread = Reread(
            step=misread.step,
            batch=Batch(new_id(), now(), "all", "A simulated correction."),
            round=1,
            forecast=key_of(said),
            phase=said.phase,
            asked_at=said.step,
            was=said.probability,
            probability=0.125,
        )
        made = [(misread.episode, len(misread.events), [reread])]
        await store.write(writing.append_corrections, made)

        assert verdict(plain.events).outcome == "pass"
        last = await store.read(workspaces.files_at, latest_snapshot(plain.events))
        contents = {name: content.decode() for name, content in last.items()}
        return {"id": plain.episode.id, "steps": plain.step, "files": contents}


class Dawdler(ScriptedHost):
    async def ask(self, prompt):
        if prompt.wants == "work":
            await self.keep_draft(inputs.DRAFT, 2.0)
            await self.record_pause(3.0)
            asyncio.current_task().cancel()
        return await super().ask(prompt)


async def sittings():
    async with running("human") as runner:
        for protocol, person, host in (
            ("solving", "scripted-1", ScriptedHost()),
            ("solving", "scripted-2", Dawdler()),
            ("watching", "scripted-3", ScriptedHost()),
            ("watching", "scripted-4", ScriptedHost()),
        ):
            await sit_until_it_quits(runner, load_study(f"{protocol}.toml"), person, host)


async def in_a_browser():
    async with served(choose_study("served.toml"), db=DATABASE) as (address, _), browsers() as new:
        await answer_all(await new(f"{address}/?PROLIFIC_PID={inputs.OUTSIDE_ID}").begin())


def outside_agent():
    """Our own small agent, on a scripted model: in the sandbox, and attached. Returns the first."""
    shutil.copy(SMALL_AGENT, "agent.py")
    with Server(
        working(["ls", "touch notes"], "sed -i 's/name$/name + \"!\"/' hello.py")
    ) as server:
        model = "--model", "compat/simulated", "--base-url", server.url
        calibtui("run", *model, "--agent", AGENT, "--tasks", "./toy", "--task", "greeting")
        server.script = working("true")
        calibtui("attach", *model, "--check", "true", "--", "python3", "agent.py", "Do nothing.")
        server.script = working("ls", Turn(status=400, error="maximum context length is 9 tokens"))
        calibtui("run", *model, "--tasks", "./toy", "--task", "greeting", "--phases", "none")
    return sql("SELECT id FROM episodes WHERE solver = 'compat/simulated' ORDER BY number")[0][0]


def fill():
    holdings.write_files(inputs.FILES | inputs.WITH_A_WRONG_KEY)
    calibtui("study", "study.toml", "--no-figures")
    holdings.write_files(inputs.FILES)
    calibtui("correct", "--grades", "--all", "--reason", "A simulated mistake in a key.")
    calibtui("run", "--model", "sim/calibrated", "--tasks", "./toy", "--task", "double", "--inline")
    repo = asyncio.run(probes())
    calibtui("ask", repo["id"], "--step", "1", "--observer", "sim/noisy")
    calibtui("fork", repo["id"], "--step", "1", "--rollouts", "1")
    calibtui("fork", repo["id"], "--step", "1", "--rollouts", "1", "--message", "Take care.")
    for _ in range(TRIES):  # until a contract is declined
        calibtui(*inputs.GAME)
        if sql("SELECT 1 FROM game_events WHERE type = 'reviewed'"):
            break
    asyncio.run(sittings())
    asyncio.run(in_a_browser())
    calibtui("import", "forecasts.csv")
    calibtui("study", "measured.toml", "--no-figures")
    agent = outside_agent()

    # Paths are stored in full. From the files' own folder, they hold on any machine.
    portable = "UPDATE conditions SET settings = json_set(settings, '$.agent_command', ?)"
    sql(f"{portable} WHERE settings LIKE '%agent.py --title%'", AGENT)
    for table, column in ("episodes", "task_source"), ("studies", "file"):
        sql(f"UPDATE {table} SET {column} = replace({column}, ?, '.')", str(Path.cwd()))
    calibtui("freeze", "everything")
    calibtui("people", "erase", "scripted-4", "--yes")  # which withdraws it, for everything-2
    calibtui("freeze", "paper", "--study", "simulated")
    calibtui("bundle", repo["id"], "-o", BUNDLE, "--about", ABOUT)
    return repo, agent


def expectations(repo, agent):
    tables = {name: holdings.table(name, of) for name, of in holdings.columns_by_table().items()}
    histories = holdings.histories()
    assert not [name for name in tables if not tables[name]["rows"]], tables
    kinds = {kind.__name__.lower() for kind in get_args(Event | GameEvent)}
    lacking = kinds - {line.split()[0] for lines in histories.values() for line in lines}
    assert not lacking, f"Add an episode or a game that has {lacking}"
    family = sql("SELECT id FROM episodes WHERE ?1 IN (id, parent)", repo["id"])
    return {
        "about": ABOUT,
        "version": __version__,
        "files": inputs.FILES,
        "game": inputs.GAME,
        "draft": inputs.DRAFT,
        "repo": repo,
        "agent": agent,
        "outside_id": inputs.OUTSIDE_ID,
        "bundled": [one for (one,) in family],
        "tables": tables,
        "histories": histories,
        "figures": [(command, holdings.figures(command)) for command in ANALYSES],
        "export": {"columns": COLUMNS, "digest": holdings.exported(COLUMNS)},
    }


def refuse_local_names(expected):
    """In the text, since compressed bytes can spell a short name by chance."""
    texts = [json.dumps(expected), gzip.decompress(Path(BUNDLE).read_bytes()).decode()]
    for table in expected["tables"]:
        for value in chain.from_iterable(sql(f"SELECT * FROM {table}")):
            texts.append(zlib.decompress(value).decode() if type(value) is bytes else str(value))
    places = gettempdir(), sys.prefix, sys.base_prefix, HERE.parents[1], Path.home()
    user = getpass.getuser()  # which may be a common word, so it is sought as a path or an address
    names = [*(f"{place}/" for place in places), f"/{user}/", f"{user}@"]
    host = rf"\b{re.escape(socket.gethostname())}\b"
    found = re.search("|".join([host, *map(re.escape, names)]), "\n".join(texts))
    assert not found, f"The files hold {found.string[found.start() - 80 : found.end() + 80]!r}"


def make(target):
    expected = expectations(*fill())
    with closing(sqlite3.connect(DATABASE)) as db:
        db.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 1024; VACUUM")
    refuse_local_names(expected)
    assert Path(DATABASE).stat().st_size < MOST_BYTES
    target.mkdir(exist_ok=True)
    for name in DATABASE, BUNDLE:
        shutil.copyfile(name, target / name)
    public = {"formats": surface.formats(), "surface": surface.surface()}
    for name, content in ("expected", expected), ("surface", public):
        (target / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not re.fullmatch(r"v\d+", sys.argv[1]):
        sys.exit(__doc__)
    with TemporaryDirectory() as scratch, chdir(scratch):
        for name in [name for name in os.environ if name.startswith("CALIBTUI_")]:
            del os.environ[name]
        for name in "DATA", "STATE", "CONFIG", "CACHE":
            os.environ[f"XDG_{name}_HOME"] = str(Path(scratch, name))
        make(HERE / sys.argv[1])
