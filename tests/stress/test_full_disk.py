"""A full disk is said to be one, is never a solver's failure, and loses nothing."""

import re
from pathlib import Path

import pytest
from support.episodes import HINT, SOLUTION, SUBMIT, solver
from support.machine import fill, small_disk, write_questions, write_table
from support.sandboxes import sandbox_or_skip
from support.server import Server

SAYS_FULL = re.compile("is full|No space left|Free some space")
SIMULATED = ("--model", "sim/expert", "--tasks", "questions.toml")
GRADED = "outcomes WHERE outcome IN ('pass', 'fail')"


@pytest.mark.parametrize(
    ("command", "again", "rows", "wanted"),
    [
        (("run", *SIMULATED, "--concurrency", "4"), ("--resume",), GRADED, 40),
        (("study", "study.toml", "--no-figures"), (), GRADED, 40),
        (("game", *SIMULATED, "--games", "4"), ("--resume",), "contracts", 36),
        (("import", "table.csv"), (), GRADED, 5000),
    ],
    ids=["run", "study", "game", "import"],
)
def test_under_the_database(machine, command, again, rows, wanted):
    write_questions(40), write_table(5000)
    study = 'name = "s"\nmodels = ["sim/expert"]\ntasks = ["questions.toml"]\n'
    Path("study.toml").write_text(study)
    with small_disk(Path("disk").absolute(), 40_000) as disk:
        machine.db = disk / "a.db"
        for leaving in (0, 600):
            filler = fill(disk, leaving)
            said = machine.run(*command, status=1)
            assert SAYS_FULL.search(said), said
            filler.unlink()
        machine.assert_whole()
        assert machine.ask("SELECT * FROM sessions") or "import" in command  # it was under way
        machine.run(*command, *again)
        machine.assert_whole()
        assert machine.ask(f"SELECT count(*) FROM {rows}") == [(wanted,)]


def write_repo_task():
    for name, text in {
        "task.toml": 'prompt = "Make double return twice its argument."\n',
        "workspace/solution.py": "def double(n):\n    return n\n",
        "hidden/test_it.py": "from solution import double\n\ndef test_it(tmp_path):\n"
        "    (tmp_path / 'f').write_text('x' * 20_000)\n    assert double(4) == 8\n",
        "reference/solution.py": SOLUTION,
    }.items():
        path = Path("mine", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("full_at", [0, 1, 2], ids=["start", "edit", "grading"])
@pytest.mark.parametrize("leaving", [0, 24])
def test_under_the_temporary_folder(machine, sandbox, full_at, leaving):
    sandbox_or_skip(sandbox)
    write_repo_task()
    fillers = []

    def script(body):
        step = 1 + sum(message["role"] == "assistant" for message in body["messages"])
        if step == full_at and not fillers:
            fillers.append(fill(disk, leaving))
        return HINT if step == 1 else SUBMIT

    with small_disk(machine.tmp, 20_000) as disk, Server(script) as server:
        run = ("run", "--model", "compat/scripted", "--base-url", server.url, "--tasks", "mine")
        run += ("--sandbox", sandbox, "--phases", "none")
        if not full_at:
            fillers.append(fill(disk, leaving))
        process = machine.start(*run)
        said = machine.finish(process, None)
        fillers[0].unlink()
        if process.returncode:
            assert SAYS_FULL.search(said), said
            begun = machine.db.exists() and machine.outcomes()
            machine.run(*run, *["--resume"] * bool(begun))
        machine.assert_whole()
        assert machine.outcomes() == {"pass": 1}


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_under_the_cache_and_under_files_that_are_written(machine):
    sandbox_or_skip()
    write_repo_task()
    with small_disk(Path("disk").absolute(), 64) as disk, Server(solver(HINT, SUBMIT)) as server:
        fill(disk)
        machine.environment["CALIBTUI_CACHE"] = str(disk)
        assert SAYS_FULL.search(machine.run("tasks", "check", "mine", status=1))
        machine.run(
            "run", "--model", "compat/scripted", "--base-url", server.url, "--tasks", "mine"
        )
        assert machine.outcomes() == {"pass": 1}
        ((episode,),) = machine.ask("SELECT id FROM episodes")
        before = files_in(disk)
        for command in (
            ("bundle", episode, "-o", disk / "a.calib"),
            ("report", "--no-intervals", "-o", disk / "a.html"),
            ("study", "ladder", "--copy", disk / "a.toml"),
            ("tasks", "new", disk / "new"),
        ):
            said = machine.run(*command, status=None)
            assert SAYS_FULL.search(said), said
            assert files_in(disk) == before, command
        machine.assert_whole()


@pytest.mark.parametrize("command", [("export",), ("history", "--json"), ("stats",)])
def test_under_redirected_output(machine, command):
    write_questions(2)
    machine.run("run", *SIMULATED)
    redirected = "import os, runpy; os.dup2(os.open('/dev/full', os.O_WRONLY), 1); "
    program = ("-c", redirected + "runpy.run_module('calibtui', run_name='__main__')")
    said = machine.finish(machine.start(*command, program=program), 1)
    assert SAYS_FULL.search(said), said
    assert "Exception" not in said
