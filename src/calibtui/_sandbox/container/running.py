"""One command in one container, held to its limits."""

import asyncio
import contextlib
import json
import os
import re
import secrets
import select
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from calibtui._core.errors import CalibError
from calibtui._core.machine import usable_cores
from calibtui._sandbox.base import AgentMounts, Environment, Limits, Result, Sandbox, Stopped
from calibtui._sandbox.container.engine import (
    LAUNCHER,
    Image,
    check_workdir,
    find_image,
    last_line,
    run_command,
)
from calibtui._sandbox.launcher.folders import DISK_IS_FULL, holds_more_than, is_full
from calibtui._sandbox.launcher.supervisor import MAX_REPORT_BYTES, TICK, Capture
from calibtui._sandbox.scratch import DiskError, disk_errors, new_folder, scratch_root

_GUARD = (sys.executable, "-IS", str(Path(__file__).with_name("guard.py")))
_START_SECONDS = 300  # for the container and `activate`, which are not the code's time
_PYTEST_START_SECONDS = 3.0
_RUN_PYTEST = (
    f"import sys; sys.path[0] = {LAUNCHER!r};"
    " from _calibtui_launcher.pytest_runner import main; main()"
)


def container_sandbox(environment: Environment) -> Sandbox:
    """Return a sandbox for the environment's image, which must be on this machine. It blocks."""
    check_workdir(environment.workdir)
    return Container(environment, find_image(environment.image), _launcher())


class Container:
    def __init__(self, environment: Environment, image: Image, launcher: Path) -> None:
        self.name = image.engine.name
        self._environment, self._image, self._launcher = environment, image, launcher

    async def run(
        self, argv: Sequence[str], folder: Path, limits: Limits, agent: AgentMounts | None = None
    ) -> Result:
        return await self._run(argv, None, folder, limits, agent)

    async def run_pytest(self, plan: Mapping[str, object], folder: Path, limits: Limits) -> Result:
        python = 'command -v python >/dev/null && exec python "$@"; exec python3 "$@"'
        argv = ("sh", "-c", python, "sh", "-c", _RUN_PYTEST)
        result = await self._run(argv, json.dumps(plan).encode(), folder, limits)
        if not (result.report.strip() or result.stopped):
            raise CalibError(
                f"pytest did not start in {self._environment.image}: {last_line(result.output)}",
                "Use an image with pytest and Python 3.7 or newer, or give the task a command.",
            )
        return result

    async def _run(
        self,
        argv: Sequence[str],
        plan: bytes | None,
        folder: Path,
        limits: Limits,
        agent: AgentMounts | None = None,
    ) -> Result:
        # A thread of its own, since a few long runs would fill the loop's pool.
        loop, cancelled = asyncio.get_running_loop(), threading.Event()
        done: asyncio.Future[Result | Exception] = loop.create_future()

        def supervise() -> None:
            outcome: Result | Exception
            try:
                outcome = self._supervise(argv, plan, folder, limits, agent, cancelled)
            except OSError as error:
                outcome = self._failure(error.strerror or str(error))
            except Exception as error:
                outcome = error
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(done.set_result, outcome)

        threading.Thread(target=supervise, daemon=True).start()
        try:
            outcome = await asyncio.shield(done)
        except asyncio.CancelledError:
            cancelled.set()
            await asyncio.shield(done)  # so that the caller may remove the folder
            raise
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _supervise(
        self,
        argv: Sequence[str],
        plan: bytes | None,
        folder: Path,
        limits: Limits,
        agent: AgentMounts | None,
        cancelled: threading.Event,
    ) -> Result:
        name = f"calibtui-{secrets.token_hex(8)}"
        mark = secrets.token_hex(8)
        engine = self._image.engine
        launcher = self._launcher if plan else None
        run = run_command(
            self._image, self._environment, name, mark, folder, limits, launcher, agent
        )
        endings = [[*engine.command, *words, name] for words in (["kill"], ["rm", "-f", "-v"])]
        output, report = Capture(limits.output_kept), Capture(MAX_REPORT_BYTES)
        theirs, line = os.pipe()
        with contextlib.ExitStack() as stack:
            for descriptor in (output.reader, report.reader):
                stack.callback(os.close, descriptor)
            hang_up = stack.enter_context(os.fdopen(line, "wb")).close
            try:
                with tempfile.TemporaryFile() as given:
                    given.write(plan or b"")
                    given.seek(0)
                    guard = subprocess.Popen(
                        [*_GUARD, str(theirs), json.dumps(endings), *run, *argv],
                        stdin=given,
                        stdout=output.writer,
                        stderr=report.writer,
                        pass_fds=[theirs],
                        cwd=scratch_root(),  # Podman leaves a file here when memory runs out
                        start_new_session=True,
                    )
            finally:
                for descriptor in (theirs, output.writer, report.writer):
                    os.close(descriptor)
            seconds = limits.seconds + _PYTEST_START_SECONDS * (plan is not None)
            watch = _LimitMonitor(folder, limits, seconds)
            stopped: Stopped = ""
            try:
                while guard.poll() is None and not (stopped or cancelled.is_set()):
                    _drain(output, report)
                    started = f"{mark}started".encode() in report.head[:20_000]
                    stopped = watch.broken_limit(started, output.total + report.total)
            finally:
                hang_up()
                while guard.poll() is None:
                    _drain(output, report)
            while output.read() or report.read():
                pass
        before, started_mark, after = report.text().partition(f"{mark}started")
        counters = dict(re.findall(rf"{mark}(oom_kill|max) (\d+)\n", report.text()))
        if not started_mark:
            raise self._failure(
                last_line(f"{before.partition(mark)[0]}\n{output.text()}")
                or "it, or `activate`, did not start"
            )
        if not stopped and is_full(str(folder)):
            raise DiskError.of(DISK_IS_FULL)
        if not stopped and int(counters.get("oom_kill", 0)):
            stopped = "memory"
        elif not stopped and int(counters.get("max", 0)):
            stopped = "processes"
        if not stopped and f"{mark}ended" not in after:
            raise self._failure(last_line(after) or "the container was ended from outside")
        status = 137 if stopped else guard.returncode
        return Result(status, output.text(), stopped, after.partition(mark)[0] if plan else "")

    def _failure(self, why: str) -> CalibError:
        return CalibError(
            f"The container of {self._environment.image} failed: {why}",
            "Run `calibtui doctor`, and check that the image has `sh` and that `activate` works.",
        )


class _LimitMonitor:
    def __init__(self, folder: Path, limits: Limits, seconds: float) -> None:
        self._folder, self._limits, self._seconds = folder, limits, seconds
        self._began = self._looked = self._weighed = time.monotonic()
        self._charged = 0.0

    def broken_limit(self, has_started: bool, printed: int) -> Stopped:
        now = time.monotonic()
        if printed > self._limits.output:
            return "output"
        if now - self._looked < TICK:
            return ""
        if has_started:
            self._charged += (now - self._looked) * _share_of_a_core()
        elif now - self._began > _START_SECONDS:
            raise OSError(f"it had not started after {_START_SECONDS} s")
        self._looked = now
        if self._charged > self._seconds:
            return "time"
        if now - self._weighed > 2:
            if holds_more_than(self._limits.disk, str(self._folder)):
                return "disk"
            self._weighed = time.monotonic()
        if now - self._began > _START_SECONDS + 20 * self._seconds:
            raise OSError("the machine is too busy to give the code its time")
        return ""


def _share_of_a_core() -> float:
    """Estimate the share of a core that a runnable process gets now, from the machine's load.

    A container's own processor time cannot always be seen.
    """
    if sys.platform != "linux":
        return 1.0
    ready = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0]) - 1  # less us
    return min(1.0, usable_cores() / max(ready, 1))


def _drain(*captures: Capture) -> None:
    select.select([capture.reader for capture in captures], [], [], TICK)
    if not any([capture.read() for capture in captures]):  # noqa: C419 (each must be read)
        time.sleep(0.002)  # a pipe that has ended is always ready


@cache
def _launcher() -> Path:
    """Copy the pytest runner to a folder that an engine's virtual machine shares, and return it."""
    folder = new_folder("env-")
    with disk_errors():
        folder.chmod(0o755)
        shutil.copytree(Path(__file__).parents[1] / "launcher", folder / "_calibtui_launcher")
        # There is no launcher here to remove our workspaces if we are killed.
        theirs, _held_until_we_end = os.pipe()
        sweep = 'exec 3<&0; (read -r _ <&3; sleep 3; chmod -R u+rwX "$0"; rm -rf "$0") &'
        subprocess.run(
            ["sh", "-c", sweep, scratch_root()],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            check=False,
        )
        os.close(theirs)
    return folder
