"""Decides the system calls that Landlock does not cover and that a filter cannot judge.

A filter sees no paths, so it could only forbid chmod everywhere, and `shutil.copy` with it. The
supervisor makes such changes itself, for files inside the run's own folders.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import socket
import struct
from pathlib import Path

from . import linux, processes, seccomp

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_CARRY_ON = 1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100


class Broker:
    def __init__(self, *writable: str) -> None:
        self._writable = writable
        self._ours, theirs = socket.socketpair()
        self.theirs = theirs.detach()
        self.listener: int | None = None
        self._pinned: int | None = None

    def connect(self) -> None:
        """Receive the seccomp listener from the child, which just hangs up if it has none."""
        os.close(self.theirs)
        with self._ours:
            self.listener = next(iter(socket.recv_fds(self._ours, 1, 1)[1]), None)

    def answer(self) -> bool:
        """Answer one call. False once there is nobody left to ask."""
        assert self.listener is not None
        waiting = select.poll()
        waiting.register(self.listener, select.POLLIN)
        events = sum(event for _, event in waiting.poll(0))
        if events & select.POLLIN:
            with contextlib.suppress(OSError):  # the caller has died
                request = bytearray(80)
                fcntl.ioctl(self.listener, _RECEIVE, request)
                ticket, pid, _, call, _, _, *arguments = struct.unpack("QIIiIQ6Q", request)
                try:
                    error, flags = 0, self._decide(pid, call, arguments)
                except (OSError, OverflowError) as refusal:
                    error, flags = getattr(refusal, "errno", None) or errno.EFAULT, 0
                fcntl.ioctl(self.listener, _SEND, struct.pack("QqiI", ticket, 0, -error, flags))
        return not events & select.POLLHUP

    def _decide(self, pid: int, call: int, arguments: list[int]) -> int:
        first, second, third, fourth = arguments[:4]
        if call == seccomp.number("chmod"):
            self._target(pid, _AT_FDCWD, first).chmod(second & 0o777)
        elif call == seccomp.number("fchmod"):
            self._target(pid, first, 0).chmod(second & 0o777)
        elif call == seccomp.number("fchmodat"):
            self._target(pid, first, second).chmod(third & 0o777)
        elif call == seccomp.number("utimensat"):
            target = self._target(pid, first, second, follow=not fourth & _AT_SYMLINK_NOFOLLOW)
            times = _memory(pid, third, 32).ljust(32, b"\0") if third else None
            linux.call("utimensat", _AT_FDCWD, bytes(target), times, 0)
        else:
            _check_signal(ctypes.c_int(first).value)
            return _CARRY_ON
        return 0

    def _target(self, pid: int, base: int, address: int, *, follow: bool = True) -> Path:
        """Resolve a call's path, and raise unless it is inside the run's folders.

        The result is pinned to a descriptor, so that the file cannot be swapped after the check.
        """
        base = ctypes.c_int(base).value
        path = f"/proc/{pid}/cwd" if base == _AT_FDCWD else f"/proc/{pid}/fd/{base}"
        if address:
            name = os.fsdecode(_memory(pid, address, 4096).partition(b"\0")[0])
            name = name.replace("/proc/self/", f"/proc/{pid}/", 1)
            path = name if name.startswith("/") else f"{path}/{name}"
        descriptor = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        if self._pinned is not None:
            os.close(self._pinned)
        self._pinned = descriptor
        pinned = Path(f"/proc/self/fd/{descriptor}")
        if not any(pinned.readlink().is_relative_to(folder) for folder in self._writable):
            raise OSError(errno.EPERM, "outside the workspace")
        return pinned


def _check_signal(target: int) -> None:
    # 0 is the sender's own group, which lies within the run's own session.
    if target != 0 and (target == -1 or abs(target) not in processes.descendants()):
        there = target == -1 or Path(f"/proc/{abs(target)}").exists()
        raise OSError(errno.EPERM if there else errno.ESRCH, "not a process of this run")


def _memory(pid: int, address: int, size: int) -> bytes:
    descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, size, address)
    finally:
        os.close(descriptor)
