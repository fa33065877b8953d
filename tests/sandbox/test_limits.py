import asyncio
import os
import random
import shutil
import stat
import subprocess
import sys

import pytest
from support.sandboxes import ISOLATING, processes_with, sandbox_or_skip, wait_until

from calibtui._sandbox.base import Limits
from calibtui._sandbox.workspace import Workspace
from calibtui._tasks.grading.pytest_run import run_pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
# For limits that the supervisor holds from outside, in one way whatever the backend.
once = pytest.mark.parametrize("name", ["auto"], indirect=True)


@pytest.fixture(params=[*ISOLATING, "none"])
def name(request):
    return sandbox_or_skip(request.param).name


@pytest.fixture
def shell(name):
    with Workspace() as workspace:
        yield lambda command, **limits: sandbox_or_skip(name).run(
            ["sh", "-c", command], workspace.path, Limits(**limits)
        )


@pytest.fixture
def nap():
    """A duration by which the test's own sleeping processes can be found."""
    return f"300.{random.randrange(10**9)}"


def sleepers(nap):
    return processes_with(f"sleep\0{nap}")


async def test_status_and_both_streams_come_back(shell):
    result = await shell("echo out; echo err >&2; cat; exit 3")
    assert (result.status, result.output, result.stopped) == (3, "out\nerr\n", "")


async def test_a_timeout_kills_the_whole_tree(shell, nap):
    result = await shell(f"echo before; sleep {nap} & sleep {nap}", seconds=0.4)
    assert (result.stopped, result.output) == ("time", "before\n")
    assert sleepers(nap) == []


async def test_a_daemon_does_not_outlive_its_command(shell, nap):
    daemon = f"(setsid sh -c 'touch up; exec sleep {nap}' &)"
    result = await shell(f"{daemon}; until [ -e up ]; do sleep 0.01; done")
    assert (result.status, result.stopped) == (0, "")
    assert processes_with(nap) == []


async def test_cancelling_kills_the_whole_tree(shell, nap):
    running = asyncio.create_task(shell(f"setsid sleep {nap} & sleep {nap}"))
    await asyncio.to_thread(wait_until, lambda: len(sleepers(nap)) >= 2)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert sleepers(nap) == []


@pytest.mark.parametrize(
    ("name", "killed"), [*((name, True) for name in ISOLATING), ("none", False)], indirect=["name"]
)
def test_nothing_is_left_behind_when_we_end(name, nap, tmp_path, killed):
    command = f"chmod 0 .; setsid sleep {nap} & " + (f"sleep {nap}" if killed else "true")
    script = f"""
import asyncio
from calibtui._sandbox.base import Limits
from calibtui._sandbox.choose import choose_sandbox
from calibtui._sandbox.workspace import Workspace
asyncio.run(choose_sandbox({name!r}).run(["sh", "-c", {command!r}], Workspace().path, Limits()))
"""
    app = subprocess.Popen([sys.executable, "-c", script], env=os.environ | {"TMPDIR": tmp_path})
    if killed:
        wait_until(lambda: len(sleepers(nap)) >= 2)
        assert list(tmp_path.iterdir())
        app.kill()
    assert app.wait(60) == (-9 if killed else 0)
    wait_until(lambda: not sleepers(nap) and not list(tmp_path.iterdir()))


def started_by_tests(command):
    """Tests are forked into a sandbox, which a command is not."""
    source = f"import os\nos.system({command!r})\ndef test_it(): pass\n"
    return Workspace.create({"test_it.py": source.encode()})


@pytest.mark.parametrize("ending", ["done", "time", "cancelled"])
async def test_tests_leave_no_process_and_no_file(name, nap, ending):
    deep = "import os\nfor _ in range(1500): os.mkdir('d'); os.chdir('d')"
    command = f'cd "$TMPDIR"; python -c "{deep}"; chmod 0 d; setsid sleep {nap} & '
    with started_by_tests(command + f"sleep {nap}" * (ending != "done")) as workspace:
        sandbox, limits = sandbox_or_skip(name), Limits(seconds=2 if ending == "time" else 60)
        before = set(workspace.path.parent.iterdir())
        running = asyncio.create_task(
            run_pytest(sandbox, workspace.path, ["test_it.py"], limits, own=())
        )
        if ending == "cancelled":
            await asyncio.to_thread(wait_until, lambda: len(sleepers(nap)) >= 2)
            running.cancel()
        (run,) = await asyncio.gather(running, return_exceptions=True)
        assert running.cancelled() or (run.result.stopped or "done") == ending
        assert set(workspace.path.parent.iterdir()) == before
    assert sleepers(nap) == []


def test_forking_works_where_bubblewrap_has_no_privileges_of_its_own():
    sandbox = sandbox_or_skip("bubblewrap")
    assert sandbox.forks or os.stat(shutil.which("bwrap")).st_mode & stat.S_ISUID  # noqa: PTH116


async def test_bubblewraps_own_processes_have_the_limits_of_the_tests():
    sandbox, limits = sandbox_or_skip("bubblewrap"), Limits(file_size=1_234_567)
    with started_by_tests("cat /proc/1/limits /proc/2/limits > seen") as workspace:
        await run_pytest(sandbox, workspace.path, ["test_it.py"], limits, own=())
        assert workspace.read("seen").count(b"1234567") == 4  # soft and hard


@once
async def test_a_flood_of_output_keeps_only_its_ends(shell):
    result = await shell("echo first; head -c 100000000 /dev/zero; echo last")
    assert result.output.startswith("first\n")
    assert result.output.endswith("last\n")
    assert "99,990,011 bytes left out" in result.output
    assert len(result.output) < 10_100
    assert (await shell("yes", output=10**6)).stopped == "output"


async def test_memory_is_limited(shell):
    result = await shell("python -c 'bytes(2**32)'")
    assert "MemoryError" in result.output
    hog = "python -c 'import time; held = b\"x\" * 40_000_000; time.sleep(99)'"
    assert (await shell(f"{hog} & {hog} & {hog}", memory=10**8)).stopped == "memory"


@once
async def test_files_are_limited(shell):
    result = await shell("head -c 9000 /dev/zero > big; wc -c < big", file_size=5000)
    assert result.output.split()[-1] == "5000"
    many = "for n in 1 2 3; do head -c 500000 /dev/zero > $TMPDIR/$n; done; sleep 99"
    assert (await shell(many, disk=10**6)).stopped == "disk"


async def test_processes_are_limited(shell, nap):
    result = await shell(f"for n in $(seq 30); do sleep {nap} & done; wait", processes=20)
    assert result.stopped == "processes"
    assert sleepers(nap) == []
