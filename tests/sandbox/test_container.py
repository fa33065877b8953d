import asyncio
import secrets
import shutil
import subprocess
import sys

import pytest
from support.agents import SMALL_AGENT, run, working
from support.episodes import KEY, SUBMIT, bench, of_type, solver  # noqa: F401
from support.images import make_image
from support.repositories import ShellCheck, repo_task
from support.sandboxes import processes_with, wait_until
from support.server import Turn

from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import ToolRan
from calibtui._episodes.play import play
from calibtui._runs.caps import Cap
from calibtui._runs.forks import Change, fork
from calibtui._runs.measured_chance import Measurement
from calibtui._sandbox.base import Environment, Limits
from calibtui._sandbox.container import container_sandbox, engine_status, has_image, pull
from calibtui._sandbox.container.engine import find_image
from calibtui._sandbox.workspace import Workspace
from calibtui._tasks.grading.pytest_run import run_pytest

pytestmark = pytest.mark.slow

TREE = {"/app/n": b"5\n", "/app/built": b"#!/bin/sh\necho built\n", "/app/.git/future": b"n = 1"}
HANG = """
import asyncio, pathlib, sys
from calibtui._sandbox.base import Environment, Limits
from calibtui._sandbox.container import container_sandbox
sandbox = container_sandbox(Environment(image=sys.argv[1]))
asyncio.run(sandbox.run(["sh", "-c", sys.argv[2]], pathlib.Path(sys.argv[3]), Limits()))
"""


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    """Where Podman keeps images for a user who is not root."""
    return str(tmp_path_factory.mktemp("images"))


@pytest.fixture(scope="module")
def made(storage):
    if not (sys.platform == "linux" and shutil.which("podman")):
        pytest.skip("Podman is not installed")
    name = f"localhost/calibtui-test:{secrets.token_hex(4)}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", storage)
        try:
            try:
                make_image(name, TREE)
                # Without our options, so that a fault in them fails and does not skip.
                plain = ["run", "--rm", "--pull=never", "--network=none"]
                plain += ["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024", name, "ls"]
                command = find_image(name).engine.command
                subprocess.run([*command, *plain], check=True, capture_output=True)
            except (CalibError, subprocess.CalledProcessError) as error:
                pytest.skip(f"No container starts here: {error}")
            yield name
        finally:
            subprocess.run(["podman", "rmi", "-f", name], capture_output=True, check=False)


@pytest.fixture
def image(made, storage, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", storage)
    return made


async def test_an_episode_is_played_and_measured_on_an_images_tree(image, bench):  # noqa: F811
    environment = Environment(image=image, workdir="/app", activate="export READY=yes")
    task = repo_task(environment=environment, grader=ShellCheck("./built && grep -q 1 /app/n"))
    look = "env; ./built; ls .git /sys/class/net; grep CapEff /proc/self/status; echo 1 > n"
    calls = [("shell", {"command": look}), ("read_file", {"path": "/app/n"})]
    live = await bench.run(task, solver(Turn(calls=calls), SUBMIT, SUBMIT, SUBMIT), phases=())
    looked, read, _ = (event.output for event in of_type(live.events, ToolRan))
    assert (bench.grade.outcome, live.start.sandbox, read.text) == ("pass", "podman", "1\n")
    for expected in ("READY=yes", "built\n", "net:\nlo\nCapEff:\t0000000000000000"):
        assert expected in looked.text
    assert "future" not in looked.text
    assert "API_KEY" not in looked.text
    assert looked.diff.endswith("-5\n+1\n")
    measurement = Measurement(live.episode, live.events, [0, 1], 1, 1)
    await measurement.run(bench.runner, task, Cap(1e6, "tokens"), lambda live: None)
    assert measurement.outcomes == [(0, "fail"), (1, "pass")]


@pytest.mark.parametrize("ending", ["time", "cancel", "kill"])
async def test_nothing_is_left_running(image, tmp_path, ending):
    marker = f"900.{secrets.randbelow(10**9)}"
    script = f"sleep {marker} & : > started; sleep {marker}"
    if ending == "kill":
        with subprocess.Popen([sys.executable, "-c", HANG, image, script, tmp_path]) as ours:
            wait_until((tmp_path / "started").exists, 60)
            ours.kill()
        wait_until(lambda: not processes_with(marker), 60)
        return
    limits = Limits(seconds=0.2 if ending == "time" else 60)
    sandbox = container_sandbox(Environment(image=image))
    running = asyncio.create_task(sandbox.run(["sh", "-c", script], tmp_path, limits))
    if ending == "time":
        assert (await running).stopped == "time"
    else:
        await asyncio.to_thread(wait_until, (tmp_path / "started").exists, 60)
        running.cancel()
        await asyncio.wait([running])
    wait_until(lambda: not processes_with(f"sleep\0{marker}"), 0.1)


async def test_an_image_that_cannot_do_the_job_is_an_error(image):
    with Workspace() as workspace:
        with pytest.raises(CalibError, match=r"pytest did not start in localhost/.*not found"):
            sandbox = container_sandbox(Environment(image=image))
            await run_pytest(sandbox, workspace.path, [], Limits(), own=())
        with pytest.raises(CalibError, match="/absent: No such file"):
            sandbox = container_sandbox(Environment(image=image, activate="source /absent"))
            await sandbox.run(["ls"], workspace.path, Limits())
    with pytest.raises(CalibError, match="not on this machine"):
        container_sandbox(Environment(image="localhost/calibtui-absent"))


def test_without_an_engine_it_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not has_image("localhost/calibtui-absent")
    assert not engine_status().works
    assert "Install Podman or Docker" in engine_status().note
    for name in ("--privileged", "docker-archive:/etc/x"):
        with pytest.raises(InputError, match="not an image's name"):
            pull(name)


async def test_an_outside_agent_works_in_an_image_and_reaches_only_its_proxy(image, bench):  # noqa: F811
    with_python = f"{image}-python"
    make_image(with_python, TREE, with_python=True)
    try:
        environment = Environment(image=with_python, workdir="/app", activate="export READY=yes")
        task = repo_task(environment=environment, grader=ShellCheck("grep -q 1 /app/n"))
        script = working("env; ls /sys/class/net; echo 1 > n")
        agent = f"sh -c 'exec python \"$@\"' sh {SMALL_AGENT} {{prompt}}"
        live = await run(bench, script, agent, task=task, phases=("post",))
        assert (bench.grade.outcome, live.start.sandbox) == ("pass", "podman"), bench.grade
        (looked,) = (event.output for event in of_type(live.events, ToolRan))
        assert "READY=yes" in looked.text and looked.text.endswith("\nlo\n")
        assert KEY not in looked.text and looked.diff.endswith("-5\n+1\n")
        child = await fork(bench.runner, live.episode, live.events, task, 1, Change())
        assert (await play(child)).outcome == "pass"
    finally:
        subprocess.run(["podman", "rmi", "-f", with_python], capture_output=True, check=False)
    task = repo_task(environment=Environment(image=image, workdir="/app"), grader=task.grader)
    await run(bench, script, agent, task=task)
    assert bench.grade.outcome == "error" and "An image needs python3" in bench.grade.detail
