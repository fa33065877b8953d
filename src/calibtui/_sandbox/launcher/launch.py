"""The child's side of a run: arrange its descriptors, confine it, and become the command."""

import contextlib
import fcntl
import json
import os
import resource
import signal
import socket
import sys
import tempfile
from typing import Any, NoReturn

from . import REPORT_FD, guest, landlock, linux, seccomp
from .processes import shell_status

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
    if child := os.fork():
        return child
    try:
        os.setsid()
        if sys.platform == "linux":
            linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
        _keep_only(output, report, broker)
        _become(order)
    except BaseException as error:
        os.write(2, f"{error}\n".encode(errors="replace"))
    finally:
        os._exit(126)


def _keep_only(output: int, report: int, broker: int) -> None:
    spare = [fcntl.fcntl(fd, fcntl.F_DUPFD, 10) for fd in (output, output, report, broker)]
    for place, descriptor in enumerate(spare, start=1):
        os.dup2(descriptor, place)
    os.closerange(_BROKER_FD + 1, max(spare) + 256)


def _become(order: dict[str, Any]) -> NoReturn:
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
    built = order.get("built", False)
    _set_limits(order["limits"], built, order["agent"])
    if order["backend"] == "bubblewrap":
        calls = seccomp.bubblewrap_filter(sockets=built or order["agent"])
        wrapper = [*wrapper, "--seccomp", str(seccomp.as_descriptor(calls))]
        if not argv:
            _enter_bubblewrap(wrapper, order["inside"], calls)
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


def _set_limits(limits: dict[str, Any], built: bool, agent: bool) -> None:
    # Large libraries map gigabytes of code and reserve more, without using it. An agent's runtime
    # reserves more than any limit, so only the supervisor watches its memory.
    memory = [(resource.RLIMIT_DATA if built else resource.RLIMIT_AS, limits["memory"])]
    for kind, value in (
        *([] if agent else memory),
        (resource.RLIMIT_FSIZE, limits["file_size"]),
        (resource.RLIMIT_NOFILE, 1024),
        (resource.RLIMIT_CORE, 0),
    ):
        # macOS refuses a memory limit, and any system refuses one above what is already in force.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(kind, (value, value))


def _enter_landlock(order: dict[str, Any], broker: socket.socket) -> None:
    abi = landlock.abi()
    landlock.restrict(order["rules"], [order["folder"], order["temp"]], abi)
    linux.drop_privileges()
    listener = seccomp.install(seccomp.landlock_filter(abi), listen=True)
    socket.send_fds(broker, [b"."], [listener])
    os.close(listener)


def _enter_bubblewrap(wrapper: list[str], folder: str, calls: bytes) -> None:
    """Have bubblewrap build a sandbox around an idle `cat`, and return as a process inside it."""
    info, info_end = os.pipe()
    echo, echo_end = os.pipe()
    hold_end, hold = os.pipe()
    os.set_inheritable(info_end, True)
    os.posix_spawn(
        wrapper[0],
        [*wrapper, "--info-fd", str(info_end), "cat"],
        os.environ,
        file_actions=[
            (os.POSIX_SPAWN_DUP2, hold_end, 0),
            (os.POSIX_SPAWN_DUP2, echo_end, 1),
            (os.POSIX_SPAWN_CLOSE, REPORT_FD),
        ],
    )
    os.close(info_end)
    os.close(echo_end)
    os.write(hold, b".")
    if not os.read(echo, 1):  # the echo proves that the mounts are finished
        os._exit(126)
    linux.join_namespaces(json.loads(os.read(info, 4096))["child-pid"])
    os.chdir(folder)
    linux.drop_privileges()
    seccomp.install(calls)
    if child := os.fork():  # only a child lands in the new process namespace
        os._exit(shell_status(os.waitpid(child, 0)[1]))
    os.setsid()
    os.closerange(REPORT_FD + 1, 256)
