"""Finding, measuring and killing everything that descends from this process."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
from typing import NamedTuple

from . import linux


class Usage(NamedTuple):
    cpu: float = 0.0
    memory: int = 0
    threads: int = 0
    runnable: bool = False


def adopt_orphans() -> None:
    """Become the subreaper, so that a daemon that leaves its parent stays our descendant."""
    if sys.platform == "linux":
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)


def descendants() -> list[int]:
    found = [os.getpid()]
    if os.access(f"/proc/self/task/{found[0]}/children", os.F_OK):
        for pid in found:
            for thread in _threads(pid):
                found += map(int, _read(f"{thread}/children").split())
    elif sys.platform == "linux":
        children: dict[int, list[int]] = {}
        for name in os.listdir("/proc"):  # noqa: PTH208 (this is hot, and Path is slow)
            if name.isdigit() and (fields := _status(f"/proc/{name}")):
                children.setdefault(int(fields[1]), []).append(int(name))
        for pid in found:
            found += children.pop(pid, [])
    return found[1:]


def measure() -> Usage:
    """Total the descendants' usage.

    Without /proc this is all zeros, so that wall-clock time is what counts.
    """
    times = os.times()
    ticks = pages = threads = 0
    runnable = False
    for pid in descendants():
        if fields := _status(f"/proc/{pid}"):
            ticks += sum(map(int, fields[11:15]))  # its own, and its dead children's
            threads += int(fields[17])
            pages += int(fields[21])
            states = (_status(path)[:1] for path in _threads(pid))
            # D is a wait for the disk or a kernel lock, which is the machine's doing too.
            runnable = runnable or any(state in ([b"R"], [b"D"]) for state in states)
    cpu = ticks / os.sysconf("SC_CLK_TCK") + times.children_user + times.children_system
    return Usage(cpu, pages * os.sysconf("SC_PAGE_SIZE"), threads, runnable)


def reap(child: int) -> int | None:
    """Reap exited children, and return the status of `child` if it is among them."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return None
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code  # as a shell would give it


def kill_all(leader: int) -> None:
    """Kill every descendant.

    It returns when we have no child left, and so, having adopted orphans, no descendant.
    """
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    while True:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        for pid in descendants():
            # A group dies all at once, so one that forks faster than we can look cannot outrun us.
            with contextlib.suppress(OSError):
                if (group := os.getpgid(pid)) != os.getpgrp():
                    os.killpg(group, signal.SIGKILL)
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


def _threads(pid: int) -> list[str]:
    folder = f"/proc/{pid}/task"
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder)]  # noqa: PTH208
    except OSError:
        return []


def _status(folder: str) -> list[bytes]:
    """Return the fields of `stat` that follow the command's name."""
    return _read(f"{folder}/stat").rpartition(b")")[2].split()


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except OSError:
        return b""
