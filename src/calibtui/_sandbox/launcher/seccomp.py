"""System-call filters, for x86-64 and arm64: they close what mounts and file rules leave open."""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import struct
from functools import cache

from . import landlock, linux

# Numbers on x86-64 and on arm64, which lacks the oldest calls.
# fmt: off
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "socket": (41, 198), "socketpair": (53, 199), "connect": (42, 203), "bind": (49, 200),
    "io_uring_setup": (425, 425), "io_uring_enter": (426, 426), "io_uring_register": (427, 427),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219),
    "ptrace": (101, 117), "process_vm_readv": (310, 270), "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438), "bpf": (321, 280), "perf_event_open": (298, 241),
    "userfaultfd": (323, 282), "syslog": (103, 116), "unshare": (272, 97), "setns": (308, 268),
    "clone": (56, 220), "clone3": (435, 435), "seccomp": (317, 277),
    "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195),
    "semget": (64, 190), "semop": (65, 193), "semctl": (66, 191), "semtimedop": (220, 192),
    "msgget": (68, 186), "msgsnd": (69, 189), "msgrcv": (70, 188), "msgctl": (71, 187),
    "mq_open": (240, 180), "mq_unlink": (241, 181),
    "inotify_add_watch": (254, 27), "fanotify_init": (300, 262),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "prlimit64": (302, 261), "setpriority": (141, 140), "ioprio_set": (251, 30),
    "sched_setaffinity": (203, 122), "sched_setparam": (142, 118),
    "sched_setscheduler": (144, 119), "sched_setattr": (314, 274),
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240), "pidfd_send_signal": (424, 424),
    "fcntl": (72, 25), "ioctl": (16, 29),
    "truncate": (76, 45), "open": (2, None), "openat": (257, 56), "openat2": (437, 437),
}
# fmt: on
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_LAST_KNOWN_CALL = 452  # later ones, such as setxattrat, and x32's, read as not implemented

_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_ALLOW, _ASK_BROKER, _ERROR = 0x7FFF0000, 0x7FC00000, 0x00050000
_DENY, _ABSENT = _ERROR | errno.EPERM, _ERROR | errno.ENOSYS
_CLONE_NEWUSER = 0x10000000
_F_SETOWN, _F_SETOWN_EX, _FIOSETOWN, _SIOCSPGRP = 8, 15, 0x8901, 0x8902
_FS_IOC_SETFLAGS, _FS_IOC_FSSETXATTR = 0x40086602, 0x401C5820


def number(call: str) -> int | None:
    return _NUMBERS[call][_machine()[0]]


@cache
def bubblewrap_filter(*, sockets: bool) -> bytes:
    """Build the filter for a run under bubblewrap.

    With `sockets`, it allows the families that the private network and mounts keep in, which leaves
    out vsock, for example.
    """
    families = (socket.AF_INET, socket.AF_INET6, socket.AF_UNIX)
    allowed = [_when("socket", 0, family, _ALLOW) for family in families]
    allowed.append(_always("connect bind socketpair", _ALLOW))
    return _program([*(allowed if sockets else ()), *_common_rules()])


def landlock_filter(abi: int) -> bytes:
    """Build the stricter filter for a run under Landlock.

    Without namespaces, other processes and the metadata of every file are within reach.
    """
    rules = [
        *_common_rules(),
        _always("shmget shmat shmctl semget semop semctl semtimedop", _DENY),
        _always("msgget msgsnd msgrcv msgctl mq_open mq_unlink", _DENY),
        _always("inotify_add_watch fanotify_init setpriority ioprio_set", _DENY),
        _always("chmod fchmod fchmodat utimensat", _ASK_BROKER),
        _always("fchmodat2 utime utimes futimesat", _ABSENT),
        _always("chown fchown lchown fchownat", _DENY),
        _always("setxattr lsetxattr fsetxattr", _ERROR | errno.ENOTSUP),
        _always("removexattr lremovexattr fremovexattr", _ERROR | errno.ENOTSUP),
        _when("ioctl", 1, _FS_IOC_SETFLAGS, _DENY),
        _when("ioctl", 1, _FS_IOC_FSSETXATTR, _DENY),
    ]
    scheduling = "prlimit64 sched_setaffinity sched_setparam sched_setscheduler sched_setattr"
    rules += [_when(scheduling, 0, 0, _ALLOW), _always(scheduling, _DENY)]  # 0 is oneself
    if abi < landlock.ABI_WITH_SIGNALS:
        rules += [
            _always("kill tkill tgkill", _ASK_BROKER),
            _always("rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal", _ABSENT),
            *(_when("fcntl", 1, command, _DENY) for command in (_F_SETOWN, _F_SETOWN_EX)),
            *(_when("ioctl", 1, command, _DENY) for command in (_FIOSETOWN, _SIOCSPGRP)),
        ]
    if abi < landlock.ABI_WITH_TRUNCATE:
        rules += [_always("truncate", _DENY), _always("openat2", _ABSENT)]
        for call, flags in (("open", 1), ("openat", 2)):
            for not_writing in (os.O_RDONLY, os.O_ACCMODE):
                mask = os.O_TRUNC | os.O_ACCMODE
                rules.append(_when(call, flags, os.O_TRUNC | not_writing, _DENY, mask))
    return _program(rules)


def install(program: bytes, *, listen: bool = False) -> int:
    """Install a filter in this process.

    With `listen`, returns the descriptor on which the broker is asked.
    """
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    return linux.call("syscall", number("seccomp"), 1, 8 if listen else 0, header)


def as_descriptor(program: bytes) -> int:
    reader, writer = os.pipe()
    os.write(writer, program)
    os.close(writer)
    os.set_inheritable(reader, True)
    return reader


def _common_rules() -> list[bytes]:
    return [
        _always("socket connect bind", _DENY),
        # asyncio needs a stream pair. A datagram pair could send to any socket that has a path.
        _when("socketpair", 1, 1, _ALLOW, mask=0xF),
        _always("socketpair", _DENY),
        _always("io_uring_setup io_uring_enter io_uring_register clone3", _ABSENT),
        _always("add_key request_key keyctl bpf perf_event_open userfaultfd syslog", _DENY),
        _always("ptrace process_vm_readv process_vm_writev pidfd_getfd unshare setns", _DENY),
        _when("clone", 0, _CLONE_NEWUSER, _DENY, mask=_CLONE_NEWUSER),
    ]


def _machine() -> tuple[int, int]:
    machine = os.uname().machine
    if machine not in _MACHINES or struct.calcsize("P") != 8:
        raise OSError(f"there is no system-call filter for this Python on {machine}")
    return _MACHINES[machine]


def _step(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _program(rules: list[bytes]) -> bytes:
    """Assemble rules into a BPF program.

    The first rule that matches decides, and each starts with the call's number loaded.
    """
    start = [_step(_LOAD, 4), _step(_IF_EQUAL, _machine()[1], 1), _step(_RETURN, _ABSENT)]
    start += [_step(_LOAD, 0), _step(_IF_ABOVE, _LAST_KNOWN_CALL, 0, 1), _step(_RETURN, _ABSENT)]
    return b"".join([*start, *rules, _step(_RETURN, _ALLOW)])


def _for_each(calls: str, *steps: bytes) -> bytes:
    numbers = [found for call in calls.split() if (found := number(call)) is not None]
    return b"".join(_step(_IF_EQUAL, found, 0, len(steps)) + b"".join(steps) for found in numbers)


def _always(calls: str, action: int) -> bytes:
    return _for_each(calls, _step(_RETURN, action))


def _when(calls: str, argument: int, value: int, action: int, mask: int = 0xFFFFFFFF) -> bytes:
    return _for_each(
        calls,
        _step(_LOAD, 16 + 8 * argument),
        _step(_AND, mask),
        _step(_IF_EQUAL, value, 0, 1),
        _step(_RETURN, action),
        _step(_LOAD, 0),
    )
