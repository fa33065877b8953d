"""Starts a run's process: arranges its descriptors, confines it, and becomes the command."""

import contextlib
import fcntl
import json
import os
import resource
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from . import REPORT_FD, guest, landlock, linux, seccomp

# The first thing on the report channel. Without it, the failure was the sandbox's own.
STARTED = b"started\n"
_BROKER_FD = 4
_ANNOUNCE = ["/bin/sh", "-c", 'echo started >&3 && exec "$@"', "sh"]
_ANNOUNCE_AND_CLOSE = ["/bin/sh", "-c", 'echo started >&3 && exec "$@" 3>&-', "sh"]


def get_ready() -> None:
    """Load system calls and build filters once, before forking, so that each run need not."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # the run that needs it fails again, with a report
            linux.load("prctl", "capset", "setns", "syscall")
            for sockets in (False, True):
                seccomp.bubblewrap_filter(sockets=sockets)


def launch(order: dict[str, Any], output: int, report: int, broker: int) -> int:
    """Start the run, and return its process. After this, the caller can start no other."""
    sandbox = None
    if order["backend"] == "bubblewrap" and not order["argv"]:
        bubblewrap, sandbox = _start_bubblewrap(order, output)
        if sandbox is None:
            return bubblewrap
        linux.join_namespaces(sandbox, "pid")  # which holds only for our children
    if child := os.fork():
        return child
    try:
        os.setsid()
        if sys.platform == "linux":
            linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
        _keep_only(output, report, broker)
        _become(order, sandbox)
    except BaseException as error:
        os.write(2, f"{error}\n".encode(errors="replace"))
    finally:
        os._exit(126)


def _keep_only(output: int, report: int, broker: int) -> None:
    spare = [fcntl.fcntl(fd, fcntl.F_DUPFD, 10) for fd in (output, output, report, broker)]
    for place, descriptor in enumerate(spare, start=1):
        os.dup2(descriptor, place)
    os.closerange(_BROKER_FD + 1, max(spare) + 256)


def _become(order: dict[str, Any], sandbox: int | None) -> NoReturn:
    argv, plan, wrapper = order["argv"], order["plan"], order.get("wrapper", [])
    os.chdir(order["folder"])
    os.umask(0o022)
    os.environ.update(order["environment"])
    if argv and plan is not None:
        with tempfile.TemporaryFile(dir=order["temp"]) as file:
            file.write(json.dumps(plan).encode())
            file.seek(0)
            os.dup2(file.fileno(), 0)
    with socket.socket(fileno=_BROKER_FD) as broker:
        if order["backend"] == "landlock":
            _enter_landlock(order, broker)
    _set_limits(order, resource.setrlimit)
    if sandbox is not None:
        _enter_bubblewrap(order, sandbox)
    elif order["backend"] == "bubblewrap":
        wrapper = [*wrapper, "--seccomp", str(seccomp.as_descriptor(_calls(order)))]
    if argv:
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        command = [*wrapper, *(_ANNOUNCE_AND_CLOSE if plan is None else _ANNOUNCE), *argv]
        os.execv(command[0], command)
    os.write(REPORT_FD, STARTED)
    if plan is not None:
        guest.start_afresh()
        from .pytest_runner import run

        run(plan)
    os._exit(0)


def _set_limits(order: dict[str, Any], set_one: Callable[[int, tuple[int, int]], object]) -> None:
    limits = order["limits"]
    # Large libraries map gigabytes of code and reserve more, without using it. An agent's runtime
    # reserves more than any limit, so only the supervisor watches its memory.
    memory = [(resource.RLIMIT_DATA if order["built"] else resource.RLIMIT_AS, limits["memory"])]
    for kind, value in (
        *([] if order["agent"] else memory),
        (resource.RLIMIT_FSIZE, limits["file_size"]),
        (resource.RLIMIT_NOFILE, 1024),
        (resource.RLIMIT_CORE, 0),
    ):
        # macOS refuses a memory limit, and any system refuses one above what is already in force.
        with contextlib.suppress(ValueError, OSError):
            set_one(kind, (value, value))


def _enter_landlock(order: dict[str, Any], broker: socket.socket) -> None:
    abi = landlock.abi()
    landlock.restrict(order["rules"], [order["folder"], order["temp"]], abi)
    linux.drop_privileges()
    listener = seccomp.install(seccomp.landlock_filter(abi), listen=True)
    socket.send_fds(broker, [b"."], [listener])
    os.close(listener)


def _start_bubblewrap(order: dict[str, Any], output: int) -> tuple[int, int | None]:
    """Have bubblewrap build a sandbox around an idle `cat`, which lasts as long as we do.

    Returns its own process, and the sandbox's first unless it has failed.
    """
    (info, info_end), (echo, echo_end) = os.pipe(), os.pipe()
    (hold_end, hold), (options_end, options) = os.pipe(), os.pipe()
    calls = seccomp.as_descriptor(_calls(order))
    program, *policy = order["wrapper"]
    os.set_inheritable(info_end, True)
    os.set_inheritable(options_end, True)
    bubblewrap = os.posix_spawn(
        program,
        [program, "--args", str(options_end), "cat"],
        os.environ | order["environment"],
        file_actions=[
            (os.POSIX_SPAWN_DUP2, each, at) for at, each in enumerate((hold_end, echo_end, output))
        ],
        setsid=True,
    )
    for theirs in (info_end, echo_end, options_end, calls):
        os.close(theirs)
    # It waits for its options, so these hold for all that it starts.
    _set_limits(order, partial(resource.prlimit, bubblewrap))
    with os.fdopen(options, "wb") as file:
        policy += ["--seccomp", str(calls), "--info-fd", str(info_end), ""]
        file.write(os.fsencode("\0".join(policy)))
    os.write(hold, b".")
    is_built = os.read(echo, 1)  # the echo proves that the mounts are finished
    return bubblewrap, json.loads(os.read(info, 4096))["child-pid"] if is_built else None


def _enter_bubblewrap(order: dict[str, Any], sandbox: int) -> None:
    linux.join_namespaces(sandbox, "ipc", "uts", "net", "mnt")
    os.chdir(order["inside"])
    linux.drop_privileges()
    seccomp.install(_calls(order))


def _calls(order: dict[str, Any]) -> bytes:
    return seccomp.bubblewrap_filter(sockets=order["built"] or order["agent"])
