"""Linux system calls that the standard library lacks. It keeps to Python 3.7."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import struct
from functools import lru_cache

PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
PR_SET_CHILD_SUBREAPER = 36
_PR_CAPBSET_DROP = 24
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_NS_GET_USERNS = 0xB701


@lru_cache(None)
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def load(*functions: str) -> None:
    for function in functions:
        getattr(_libc(), function)


def call(function: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(_libc(), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def hide_from_proc() -> None:
    """Close this process's memory and descriptors to the others of its user.

    Not where /proc is out of reach anyway: there the broker needs them.
    """
    with contextlib.suppress(OSError), open("/proc/self/stat"):  # noqa: PTH123
        prctl(_PR_SET_DUMPABLE, 0)


def forbid_new_privileges() -> None:
    prctl(_PR_SET_NO_NEW_PRIVS, 1)


def drop_privileges() -> None:
    forbid_new_privileges()
    with contextlib.suppress(OSError):  # past the last capability, or we never had any
        for capability in range(64):
            prctl(_PR_CAPBSET_DROP, capability)
    call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))


def join_namespaces(pid: int, *kinds: str) -> None:
    spaces = [os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in kinds]
    # Not the process's own user namespace, which may be a nested one with no say over the rest.
    owner = fcntl.ioctl(spaces[0], _NS_GET_USERNS)
    if os.fstat(owner).st_ino != os.stat("/proc/self/ns/user").st_ino:  # noqa: PTH116
        call("setns", owner, 0)
    os.close(owner)
    for descriptor in spaces:
        call("setns", descriptor, 0)
        os.close(descriptor)
