"""A disk that really fills: each test has a small one, mounted where only it can see."""

import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.sandboxes import sandbox_or_skip
from support.wheels import install_only_from, write_wheel

MOUNT = 'mount -t tmpfs -o size=8m small "$0" && exec "$@"'
START = """
import os, shutil, sys
from pathlib import Path
from calibtui._core.errors import CalibError

disk = Path(sys.argv[1])

def leave(kilobytes):
    (disk / "ballast").write_bytes(b"")
    (disk / "ballast").write_bytes(bytes(max(0, shutil.disk_usage(disk).free - kilobytes * 1024)))

def refused(work):
    try:
        work()
    except CalibError as error:
        assert "Free some space" in error.hint, error
    else:
        raise AssertionError("it went through")

def left():
    return [one for one in disk.rglob("*") if one.is_file() and one.stat().st_size
            and one.name != "ballast"]
"""


@pytest.fixture
def on_small_disk(tmp_path):
    disk = tmp_path / "cache"
    disk.mkdir()
    alone = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, disk]
    if sys.platform != "linux" or subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")

    def run(code, variable="CALIBTUI_CACHE"):
        command = [*alone, sys.executable, "-c", START + code, disk]
        done = subprocess.run(command, env=os.environ | {variable: disk}, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()

    return run


def test_a_download(on_small_disk, tmp_path, monkeypatch):
    (tmp_path / "gsm8k").mkdir()
    (tmp_path / "gsm8k/test.jsonl").write_bytes(b"{}\n" * 100_000)
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    monkeypatch.setenv("CALIBTUI_MIRROR", f"http://127.0.0.1:{server.server_port}")
    with server:
        on_small_disk("""
from calibtui._tasks.downloads import download
from calibtui._tasks.benchmarks import BENCHMARKS, RemoteFile, is_downloaded, path_of
benchmark = BENCHMARKS["gsm8k"]._replace(files=(RemoteFile("test.jsonl", ""),))
for kilobytes in (0, 100, 296):  # the last holds all but the receipt
    leave(kilobytes)
    refused(lambda: download(benchmark))
    assert not is_downloaded(benchmark) and not left()
leave(1000)
download(benchmark)
assert path_of(benchmark).stat().st_size == 300_000
""")
        server.shutdown()


def test_an_environment(on_small_disk, tmp_path, monkeypatch):
    write_wheel(tmp_path / "wheels", "pytest", {"pytest.py": f"LONG = '{'x' * 400_000}'"})
    install_only_from(tmp_path / "wheels", monkeypatch)
    on_small_disk("""
from calibtui._sandbox.environments import Environment, build, is_built
environment = Environment(packages=("pytest",))

def room_again_after_compiling(text, *counts):
    if text.startswith("Compiling"):
        from calibtui._sandbox import environments
        take = environments.take_inventory
        environments.take_inventory = lambda *given: leave(4000) or take(*given)

for kilobytes, on_progress in ((0, print), (200, print), (600, room_again_after_compiling)):
    leave(kilobytes)
    refused(lambda: build(environment, on_progress))
    assert not is_built(environment) and not left()
leave(4000)
build(environment)
assert is_built(environment)
""")


def test_a_clone_and_a_later_fetch(on_small_disk):
    on_small_disk("""
import subprocess
from calibtui._tasks import checkouts
from calibtui._tasks.task import Checkout

def commit():
    script = "git init -q origin && cd origin && head -c 300000 /dev/urandom > a && git add a"
    script += " && git -c user.name=a -c user.email=a@invalid commit -qm a && git rev-parse HEAD"
    name = subprocess.check_output(script, shell=True, text=True).strip()
    return Checkout(Path("origin").resolve().as_uri(), name)

for _ in ("clone", "fetch"):
    checkout, before = commit(), left()
    leave(100)
    refused(lambda: checkouts.fetch(checkout))
    assert not checkouts.is_fetched(checkout) and left() == before
    leave(4000)
    checkouts.fetch(checkout)
    assert checkouts.is_fetched(checkout)
""")


def test_neither_the_task_nor_the_solver_is_blamed(on_small_disk):
    sandbox_or_skip()
    code = """
import asyncio
from calibtui._runs.task_checks import Checker
from calibtui._sandbox.choose import choose_sandbox
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.grading.grade import grade_files

sandbox, tasks, found = choose_sandbox(), load_tasks("easy").tasks[:1], []
checker = Checker(lambda task: asyncio.sleep(0, sandbox))

def check():
    asyncio.run(checker.check(tasks, lambda task, check, earlier: found.append(check.problem)))

asyncio.run(grade_files(tasks[0], tasks[0].files, sandbox))  # so that the sandbox is ready
for kilobytes in (0, 32):  # too little for the workspace, and for the run
    leave(kilobytes)
    refused(check)
    assert not asyncio.run(checker.known_problems(tasks))
    grade = asyncio.run(grade_files(tasks[0], tasks[0].files, sandbox))
    assert (grade.outcome, grade.reason) == ("error", "environment")
leave(4000)
check()
assert found == [""]
"""
    on_small_disk(code, "TMPDIR")
