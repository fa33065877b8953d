"""Keeps an outside agent running in a sandbox, where it can reach one port of ours."""

import asyncio
import json
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from calibtui._core.errors import CalibError, InputError
from calibtui._sandbox.base import (
    AGENT_DOOR,
    AGENT_HOME,
    AgentMounts,
    Installation,
    Limits,
    Result,
    Sandbox,
    project_limits,
)
from calibtui._sandbox.launcher.folders import remove_tree
from calibtui._sandbox.scratch import disk_errors, new_folder
from calibtui._sandbox.workspace import Workspace

PORT = 28471  # in the sandbox's own network. Fixed, so that a replay sees what the original saw
URL = f"http://127.0.0.1:{PORT}"

_CONFINING = ("bubblewrap", "podman", "docker")
_START = Path(__file__).with_name("launcher") / "start_agent.py"
_WITH_PYTHON = 'exec "$(command -v python3 || command -v python || echo python3)" -IS "$0"'
_UNTIMED = 1e8  # seconds. The caller times the agent, since only it knows when that is held
_OUTPUT_KEPT = 4000  # bytes


def require_confining(sandbox: str) -> None:
    """Refuse a sandbox that cannot give an agent a private network."""
    if sandbox not in _CONFINING or sys.platform != "linux":
        raise InputError(
            f"The sandbox '{sandbox}' cannot confine an outside agent to its proxy here",
            "On Linux, bubblewrap can, and so can Podman or Docker for a task with an image. "
            "To probe an agent with no sandbox, use `calibtui attach`.",
        )


@dataclass
class AgentProcess:
    listener: socket.socket  # bound to PORT inside the sandbox
    ended: asyncio.Task[Result]
    limits: Limits
    _output: int
    _printed: int = 0
    _tail: bytes = b""

    @property
    def output(self) -> str:
        """The end of what it has printed."""
        while self.read():
            pass
        return self._tail.decode(errors="replace")

    def read(self) -> bool:
        """Take in waiting output. Past the limit none is read, which makes a flood block."""
        try:
            data = os.read(self._output, 2**16) if self._printed < self.limits.output else b""
        except BlockingIOError:
            return False
        if not data:
            asyncio.get_running_loop().remove_reader(self._output)
        self._printed += len(data)
        self._tail = (self._tail + data)[-_OUTPUT_KEPT:]
        return bool(data)


@asynccontextmanager
async def agent_process(
    sandbox: Sandbox,
    workspace: Workspace,
    installation: Installation,
    argv: Sequence[str],
    variables: Mapping[str, str],
    stdin: str = "",
) -> AsyncIterator[AgentProcess]:
    """Start an agent in the workspace. On leaving, it and all that it started are gone."""
    require_confining(sandbox.name)
    loop, folder = asyncio.get_running_loop(), new_folder("door-")
    limits = project_limits(Limits(seconds=_UNTIMED), workspace.base_bytes)
    with ExitStack() as stack:
        stack.callback(remove_tree, folder)
        order = {"argv": argv, "variables": {"HOME": AGENT_HOME, **variables}, "port": PORT}
        with disk_errors():
            (folder / "empty").mkdir()  # covers hidden folders in a container
            shutil.copyfile(_START, folder / "start.py")
            (folder / "order.json").write_text(json.dumps(order))
            (folder / "stdin").write_text(stdin, "utf-8", "replace")
        door = stack.enter_context(_listening_in(folder))
        start = ("sh", "-c", _WITH_PYTHON, f"{AGENT_DOOR}/start.py")
        mounts = AgentMounts(folder, installation)
        ended = asyncio.create_task(sandbox.run(start, workspace.path, limits, mounts))
        handing = asyncio.create_task(_receive_descriptors(door))
        try:
            await asyncio.wait([ended, handing], return_when=asyncio.FIRST_COMPLETED)
            if ended.done():  # a quick agent may have come and gone
                await asyncio.wait([handing], timeout=1)
            if not handing.done():
                raise CalibError(
                    f"The agent's sandbox did not start: {ended.result().output[-200:]}",
                    "An image needs python3 for an outside agent. Run `calibtui doctor`.",
                )
            door.close()
            listener, output = handing.result()
            stack.callback(os.close, output)
            os.set_blocking(output, False)
            listening = stack.enter_context(socket.socket(fileno=listener))
            process = AgentProcess(listening, ended, limits, output)
            loop.add_reader(output, process.read)
            stack.callback(loop.remove_reader, output)
            yield process
        finally:
            handing.cancel()
            ended.cancel()
            await asyncio.gather(ended, handing, return_exceptions=True)


def _listening_in(folder: Path) -> socket.socket:
    door, place = socket.socket(socket.AF_UNIX), os.open(folder, os.O_RDONLY)
    try:
        door.bind(f"/proc/self/fd/{place}/door")  # the folder's own path may be too long
    finally:
        os.close(place)
    door.listen()
    door.setblocking(False)
    return door


async def _receive_descriptors(door: socket.socket) -> list[int]:
    line, _ = await asyncio.get_running_loop().sock_accept(door)
    with line:
        line.settimeout(30)
        received = await asyncio.to_thread(socket.recv_fds, line, 1, 2)
    return received[1]
