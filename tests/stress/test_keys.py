"""Random keys, clicks and resizes on every screen, while episodes stream.

    STRESS_SEEDS="1 2 3" STRESS_MOVES=300 STRESS_OPENINGS="live game" pytest -s THIS_FILE

Each seed opens the app once for each opening. A seed fixes the draws but not the timing, so a
race may need several runs to come back. With -s it prints what was not reached.
"""

import asyncio
import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import fence, reach
from support.episodes import HINT, LOOK, SUBMIT, is_question
from support.host import ScriptedHost, sit_until_it_quits, toy_tasks
from support.openings import OPENINGS
from support.sandboxes import sandbox_or_skip
from support.server import Server, Turn
from support.studies import query, write_study

from calibtui._cli.main import main
from calibtui._experiments.people.protocol import study_from_options
from calibtui._runs.runner import Runner
from calibtui._store.store import Store

SEEDS = os.environ.get("STRESS_SEEDS", "1").split()
MOVES = os.environ.get("STRESS_MOVES", "100")
CHOSEN = os.environ.get("STRESS_OPENINGS", "").split() or list(OPENINGS)

_MISHAPS = [
    Turn(status=500, error="Broken [/bold]"),
    Turn("Half a rep", hang=True),
    Turn("Cut", stop="length"),
    Turn(""),
    Turn(calls=[("no_such_tool", "{")]),
]


def erratic(rng):
    def reply(body):
        if body["model"] == "wary":  # never attempts, so that its game's table can be watched
            return Turn("Confidence: 20%\nDecision: decline", delay=0.1)
        if rng.random() < 0.12:
            return rng.choice(_MISHAPS)
        if body.get("tools") and not is_question(body):
            return rng.choice([LOOK, LOOK, HINT, SUBMIT])
        text = f"# 漢 [/b]\n```python\nx = 1\n```\nAnswer: 42\nConfidence: {rng.randrange(101)}%"
        return Turn(f"{text}\nDecision: accept", reasoning="Hm. " * 20, delay=0.01)

    return reply


def stock_the_database():
    """Episodes of each kind, forks, games, a sitting, a near miss and an unfinished study."""
    key = Path(toy_tasks(Path(), 4))
    games = {"models": ["compat/wary", "compat/scripted"], "tasks": ["prints"], "repeats": 40}
    write_study("[game]\ncontracts = 9", name="games", **games)
    Path("study.toml").rename("games.toml")
    write_study(name="fresh", tasks=["toy.toml"])
    Path("study.toml").rename("fresh.toml")
    elsewhere = {"models": ["openai/scripted"], "base_url": "http://127.0.0.1:1/untrusted"}
    write_study(name="untrusted", tasks=["toy.toml"], **elsewhere)
    Path("study.toml").rename("untrusted.toml")
    write_study(models=["sim/expert", "compat/scripted"], tasks=["toy.toml"], repeats=3)

    def run(line):
        result = CliRunner().invoke(main, ["--db", "a.db", *line.split()])
        assert result.exit_code == 0, result.output

    right = key.read_text()
    key.write_text(right.replace('"42"', '"41"'))
    run("run --model sim/expert --tasks toy.toml")
    key.write_text(right)  # so that there is something to correct
    run("run --model sim/expert --tasks repo --limit 2")
    run("run --model sim/expert --tasks prints --limit 12")
    run("run --model sim/overconfident --tasks prints --limit 12")
    run("game --model sim/learner --opponent sim/expert --tasks prints --contracts 3")
    run("study study.toml --model sim/expert --limit 1 --no-figures")
    Path("capitals.csv").write_text("question,answer\nWhich capital?,Ottawa\n")
    with Server(lambda body: "Answer: Ottowa") as server:  # a near miss, which awaits review
        run(f"run --model compat/near --base-url {server.url} --tasks capitals.csv --phases none")
    run(f"import {Path(__file__).parents[2] / 'sessions/3-agent.calib'}")

    async def sit():
        store = Store(Path("a.db"))
        study = study_from_options("toy.toml")
        await sit_until_it_quits(Runner(store, "human"), study, "human/p1", ScriptedHost())
        await store.close()

    asyncio.run(sit())


@pytest.fixture
def folder(private_environment, tmp_path, stocked):
    sandbox_or_skip()
    if not any(stocked.iterdir()):
        os.chdir(stocked)
        stock_the_database()
    shutil.copytree(stocked, tmp_path, dirs_exist_ok=True)
    (tmp_path / "tmp").mkdir()
    os.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    return tmp_path_factory.mktemp("stocked")


@pytest.fixture(scope="module")
def reached():
    return set()


def left_behind(folder):
    """Temporary files, and processes that work in the folder or were told of it."""
    left = [str(path) for path in (folder / "tmp").iterdir()]
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            command = (process / "cmdline").read_text(errors="replace")
            ours = f"{folder}/" in f"{command} {(process / 'cwd').readlink()}/"
            if ours and int(process.name) != os.getpid():
                left.append(f"{process.name}: {command}")
    return left


@pytest.mark.parametrize("seed", SEEDS)
def test_random_keys_break_nothing(seed, folder, reached):
    with Server(erratic(random.Random(seed))) as server:
        done = subprocess.run(
            [sys.executable, "-m", "support.monkey", str(server.port), seed, MOVES, *CHOSEN],
            env=fence.variables(folder, server),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=len(CHOSEN) * (200 + int(MOVES)),
        )
    assert done.returncode == 0, f"Seed {seed}: {done.stderr[-4000:]}"
    visits = [json.loads(line) for line in Path("visits.jsonl").read_text().splitlines()]
    reached.update(visits[-1]["reached"])
    clean = sum(visit["presses"] for visit in visits if not visit["faults"])
    print(f"\nSeed {seed}: {clean:,} keys ran clean, with {len(server.bodies):,} requests")
    faults = [
        f"Seed {seed}, {visit['opening']}, after: {' '.join(visit['last'])}\n{fault}"
        for visit in visits
        for fault in visit["faults"]
    ]
    for visit in visits:
        for where in visit["lost"]:
            print(f"The way of {visit['opening']} did not lead to {where}")
    assert not faults, "\n".join(faults)
    assert not re.search("Traceback|Warning", done.stderr), f"Seed {seed}: {done.stderr[-4000:]}"

    assert query("PRAGMA integrity_check") == [("ok",)]
    assert not query("PRAGMA foreign_key_check")
    assert not query(
        "SELECT id, solver FROM episodes WHERE id NOT IN (SELECT episode FROM outcomes)"
    )
    deadline = time.monotonic() + 10
    while left_behind(folder) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not left_behind(folder)


@pytest.mark.skipif(list(OPENINGS) != CHOSEN, reason="only some openings were chosen")
def test_the_keys_reached_every_screen(reached):
    for kind, every in (("dialogs", reach.dialogs()), ("actions", reach.actions())):
        missed = sorted(every - reached)
        print(f"\n{len(missed)} of {len(every)} {kind} were not reached: {' '.join(missed)}")
    assert not reach.screens() - reached
