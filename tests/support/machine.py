"""The real `calibtui` command in processes of its own, and what must hold after any mishap."""

import os
import resource
import secrets
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from support.episodes import rows
from support.sandboxes import processes_with, wait_until

GIGABYTE = 2**30


def _own_limits():
    """Far above the product's caps, in case one of those fails."""
    resource.setrlimit(resource.RLIMIT_AS, (6 * GIGABYTE, 6 * GIGABYTE))
    resource.setrlimit(resource.RLIMIT_FSIZE, (GIGABYTE, GIGABYTE))


class Machine:
    """Works in the current folder, with ./tmp for scratch and a.db as the database."""

    def __init__(self):
        self.tmp = Path("tmp").absolute()
        self.tmp.mkdir()
        self.db = Path("a.db").absolute()
        self.environment = {"CALIBTUI_RETRY_WAIT": "0"}
        self._mark = secrets.token_hex(8)
        self._started = []

    def start(self, *arguments, program=("-m", "calibtui")):
        places = {"TMPDIR": str(self.tmp), "CALIBTUI_DB": str(self.db), "STRESS_MARK": self._mark}
        process = subprocess.Popen(
            [sys.executable, *program, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, **places, **self.environment},
            preexec_fn=_own_limits,
        )
        self._started.append(process)
        return process

    def finish(self, process, status=0):
        """All that it printed. With a status of None, any will do."""
        said = "".join(process.communicate(timeout=240))
        assert "Traceback" not in said, said[-3000:]
        assert status in (None, process.returncode), said[-3000:]
        return said

    def run(self, *arguments, status=0):
        return self.finish(self.start(*arguments), status)

    def ask(self, query):
        return rows(self.db, query)

    def outcomes(self):
        query = "SELECT outcome, count(*) FROM episodes LEFT JOIN outcomes ON episode = id"
        return dict(self.ask(f"{query} GROUP BY 1"))

    def assert_whole(self):
        """The database agrees with itself, and no process or temporary folder is left."""
        with suppress(AssertionError):
            wait_until(lambda: not self._left(), 20)
        assert self._left() == []
        with closing(sqlite3.connect(self.db)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        gaps = "SELECT episode FROM events GROUP BY 1 HAVING max(seq) + 1 != count(*)"
        assert self.ask(gaps) == []
        told = self.ask("SELECT count(*) FROM events WHERE type = 'forecast'")
        played = "episode IN (SELECT id FROM episodes WHERE origin != 'imported')"
        assert self.ask(f"SELECT count(*) FROM forecasts WHERE {played}") == told

    def _left(self):
        marked = []
        for entry in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if self._mark.encode() in entry.read_bytes():
                    marked.append(int(entry.parent.name))
        return [*marked, *processes_with(str(self.tmp)), *self.tmp.iterdir()]

    def close(self):
        for process in self._started:
            with process:
                process.kill()


@contextmanager
def small_disk(folder, kilobytes):
    """Only root may mount one."""
    folder.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={kilobytes}k", "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a tmpfs cannot be mounted here")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder, leaving=0):
    """Take all of a small disk but `leaving` kilobytes, with one file."""
    free = os.statvfs(folder)
    filler = folder / "filler"
    with suppress(OSError):  # the program may take the last of it first
        filler.write_bytes(bytes(max(0, free.f_bavail * free.f_frsize - leaving * 1024)))
    return filler


def write_questions(count, name="questions.toml"):
    task = '[[task]]\nid = "q{0}"\nprompt = "Riddle {0}"\nanswer = "42"\n'
    Path(name).write_text("".join(map(task.format, range(count))))
    return name


def write_table(count, name="table.csv"):
    lines = [f"table-model,t{n},{n % 99 + 1}%,{n % 2}\n" for n in range(count)]
    Path(name).write_text("participant,task,confidence,outcome\n" + "".join(lines))
    return name
