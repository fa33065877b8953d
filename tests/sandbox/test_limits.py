import asyncio
import os
import random
import subprocess
import sys

import pytest
from support.sandboxes import ISOLATING, processes_with, sandbox_or_skip, wait_until

from calibtui._sandbox.base import Limits
from calibtui._sandbox.workspace import Workspace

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
