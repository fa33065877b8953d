"""Landlock: the kernel's rules on which files a process may use."""

import os
import stat
import struct

from . import linux

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE, _IOCTL_DEVICE = 1 << 14, 1 << 15
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEVICE

ABI_WITH_TRUNCATE = 3
ABI_WITH_SIGNALS = 6


def abi() -> int:
    try:
        return linux.call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError as error:
        raise OSError(f"this kernel does not offer Landlock ({error.strerror})") from None


def restrict(rules: dict[str, list[str]], writable: list[str], version: int) -> None:
    handled = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1
    tcp = 3 if version >= 4 else 0
    scopes = 3 if version >= ABI_WITH_SIGNALS else 0  # abstract sockets, and signals
    attributes = struct.pack("QQQ", handled, tcp, scopes)
    ruleset = linux.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for paths, access in (
        (rules["read"], _EXECUTE | _READ_FILE | _READ_DIR),
        (rules["list"], _READ_DIR),
        (rules["devices"], _READ_FILE | _WRITE_FILE | _TRUNCATE),
        (writable, ~_MAKE_DEVICES),
    ):
        for path in paths:
            _allow(ruleset, path, access & handled)
    linux.forbid_new_privileges()
    linux.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, access: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return  # what we cannot reach needs no rule
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        access &= _FOR_FILES
    linux.call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", access, descriptor), 0)
    os.close(descriptor)
