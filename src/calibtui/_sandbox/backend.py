"""The client side of a sandbox: sends each run to a launcher process, and reads its result."""

import asyncio
import contextlib
import json
import shutil
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec

from calibtui._core.errors import CalibError
from calibtui._sandbox import policies
from calibtui._sandbox.base import AgentMounts, Limits, Result
from calibtui._sandbox.launcher.folders import DISK_IS_FULL
from calibtui._sandbox.launchers import Launcher, LauncherPool, libraries_for
from calibtui._sandbox.runtime import Runtime
from calibtui._sandbox.scratch import DiskError, disk_errors
from calibtui._sandbox.workspace import MOUNT_POINT, Workspace, opened

_HINT = "Run `calibtui doctor` to see which sandboxes work here."
_PYTEST_START_SECONDS = 2.0  # not the solver's time, where pytest has to be imported afresh
# The workspace stays off the path until pytest is imported.
_START_PYTEST = """
import os, sys
ours = ["", *map(os.path.abspath, os.environ["PYTHONPATH"].split(os.pathsep))]
theirs = [path for path in sys.path if path and path in ours]
sys.path[:] = [sys.argv.pop(), *(path for path in sys.path if path not in ours)]
from _calibtui_launcher.pytest_runner import main
sys.path[:1] = theirs
main()
"""


class Backend:
    """A `Sandbox` that uses bubblewrap, Landlock, sandbox-exec or no isolation, by `name`."""

    def __init__(
        self,
        name: str,
        launcher: Launcher,
        runtime: Runtime | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.launcher = launcher
        self.runtime = runtime or launcher.runtime
        self.variables = dict(sorted((variables or {}).items() - self.runtime.environment.items()))
        # Whether pytest is forked ready-imported, not started afresh. Probing may turn it off.
        # Variables come too late for a fork, and a launcher needs Python 3.9.
        self.forks = sys.platform == "linux" and not self.variables
        self.forks &= self.runtime.interpreter.version >= (3, 9)
        self._launchers = LauncherPool(self.runtime) if self.runtime.built else None

    async def run(
        self, argv: Sequence[str], folder: Path, limits: Limits, agent: AgentMounts | None = None
    ) -> Result:
        return await self._run(argv, None, folder, limits, agent)

    async def run_pytest(self, plan: Mapping[str, object], folder: Path, limits: Limits) -> Result:
        if self.runtime.interpreter.version < (3, 7):
            raise CalibError("The grader needs Python 3.7 or newer", "Raise the set's `python`.")
        return await self._run((), plan, folder, limits)

    async def _run(
        self,
        argv: Sequence[str],
        plan: Mapping[str, object] | None,
        folder: Path,
        limits: Limits,
        agent: AgentMounts | None = None,
    ) -> Result:
        async with opened(partial(self._temporary_folders, agent)) as temp:
            prepare = partial(self._prepare, argv, plan, folder, temp.path, limits, agent)
            return self._result(await self._exchange(prepare), folder)

    async def _exchange(self, prepare: Callable[[socket.socket], bytes]) -> bytes:
        loop = asyncio.get_running_loop()
        ours, theirs = socket.socketpair()
        with ours:
            ours.setblocking(False)
            order = b""
            try:
                order = await asyncio.to_thread(prepare, theirs)
                await loop.sock_sendall(ours, order)
                return await _receive(ours)
            except OSError as error:
                raise self._failure(error.strerror or str(error)) from error
            except asyncio.CancelledError:
                # Hanging up is the order to kill. Wait, so that the caller may remove the folder.
                with contextlib.suppress(OSError):
                    ours.shutdown(socket.SHUT_WR)
                    if order:
                        await asyncio.wait_for(_receive(ours), 5)
                raise

    def probe(self, folder: Path, *, forked: bool, code: str = "pass") -> Result:
        """Start Python in the sandbox, or with `forked`, only enter it by forking. It blocks."""
        ours, theirs = socket.socketpair()
        argv = () if forked else ("python", "-c", code)
        try:
            with ours, ours.makefile("rb") as answer, self._temporary_folders(None) as temp:
                limits = Limits(seconds=60)
                ours.sendall(self._prepare(argv, None, folder, temp.path, limits, None, theirs))
                return self._result(answer.read(), folder)
        except OSError as error:
            raise self._failure(error.strerror or str(error)) from error

    def _temporary_folders(self, agent: AgentMounts | None) -> Workspace:
        """Make a folder that holds what one run may write to, other than its workspace."""
        with disk_errors(), contextlib.ExitStack() as on_failure:
            temp, fonts = on_failure.enter_context(Workspace()), self.runtime.fonts
            for name in ("tmp", "shm", agent and "home", self.runtime.built and "cache"):
                if name:
                    (temp.path / name).mkdir()
            if fonts and fonts.is_dir():
                shutil.copytree(fonts, temp.path / "cache", dirs_exist_ok=True)
            on_failure.pop_all()
        return temp

    def _prepare(
        self,
        argv: Sequence[str],
        plan: Mapping[str, Any] | None,
        folder: Path,
        temp: Path,
        limits: Limits,
        agent: AgentMounts | None,
        line: socket.socket,
    ) -> bytes:
        """Hand `line` to a launcher, and return the encoded request to send down it."""
        runtime = self.runtime
        with line:
            if self._launchers is None:
                self.launcher.hand_over(line, wants_pytest=plan is not None)
            elif argv or not self.forks:
                self.launcher.hand_over(line, wants_pytest=False)
            else:
                libraries = libraries_for(folder, plan["paths"], plan["own"]) if plan else ()
                self._launchers.with_at_most(libraries).hand_over(line, wants_pytest=bool(plan))
        if plan is not None and not self.forks:
            argv = (str(runtime.python), "-c", _START_PYTEST, str(runtime.launcher_folder))
            limits = msgspec.structs.replace(limits, seconds=limits.seconds + _PYTEST_START_SECONDS)
        if plan is not None and runtime.built:
            plan = {**plan, "plugins": runtime.built.plugins}
        if argv and self.variables:
            # Set inside: LD_PRELOAD would otherwise act on bubblewrap itself.
            settings = (f"{name}={value}" for name, value in self.variables.items())
            argv = ("/usr/bin/env", "--", *settings, "/bin/sh", "-c", 'exec "$@"', "sh", *argv)
        moved = self.name == "bubblewrap"
        inside = MOUNT_POINT if moved else str(folder)
        home = "/tmp" if moved else f"{temp}/tmp"
        order: dict[str, Any] = {
            "backend": self.name,
            "argv": list(argv),
            "plan": plan,
            "agent": agent is not None,
            "built": runtime.built is not None,
            "folder": str(folder),
            "inside": inside,
            "temp": str(temp),
            "limits": msgspec.structs.asdict(limits),
            "environment": {
                **runtime.environment,
                "HOME": home,
                "TMPDIR": home,
                "PYTHONPATH": f"{inside}:{inside}/src",
                "PYTHONUNBUFFERED": "1",  # or what was printed before a timeout is lost
                "PYTHONDONTWRITEBYTECODE": "1",  # a .pyc can outlive an edit in the same second
            },
        }
        if runtime.built:
            cache = policies.CACHE if moved else f"{temp}/cache"
            order["environment"]["MPLCONFIGDIR"] = cache
        if moved:
            options = policies.bubblewrap_options(runtime, folder, temp, agent)
            order["wrapper"] = [shutil.which("bwrap") or "bwrap", *options]
        elif self.name == "sandbox-exec":
            profile = policies.seatbelt_profile(runtime, folder, temp)
            order["wrapper"] = ["/usr/bin/sandbox-exec", "-p", profile]
        elif self.name == "landlock":
            order["rules"] = self._landlock_rules
        return json.dumps(order).encode() + b"\n"

    @cached_property
    def _landlock_rules(self) -> dict[str, list[str]]:
        return policies.landlock_rules(self.runtime)

    def _result(self, answer: bytes, folder: Path) -> Result:
        try:
            fields = json.loads(answer)
        except ValueError:
            raise self._failure("its supervisor ended without an answer") from None
        if fields.get("failure") == DISK_IS_FULL:
            raise DiskError.of(DISK_IS_FULL)
        if "failure" in fields:
            raise self._failure(fields["failure"])
        for name in ("output", "report"):
            fields[name] = self._without_host_paths(fields[name], folder)
        return Result(**fields)

    def _without_host_paths(self, text: str, folder: Path) -> str:
        prefix = self.runtime.interpreter.prefix
        text = text.replace(f"{folder}/", "").replace(str(folder), ".")
        text = text.replace(str(self.runtime.folder), "<venv>")
        if prefix not in ("/", "/usr", "/usr/local"):
            text = text.replace(f"{prefix}/", "<python>/")
        return text

    def _failure(self, why: str) -> CalibError:
        return CalibError(f"The sandbox ({self.name}) failed: {why}", _HINT)


async def _receive(line: socket.socket) -> bytes:
    loop = asyncio.get_running_loop()
    pieces = []
    while piece := await loop.sock_recv(line, 2**16):
        pieces.append(piece)
    return b"".join(pieces)
