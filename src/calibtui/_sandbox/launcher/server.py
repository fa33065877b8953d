"""Forks one supervisor for each socket that arrives on stdin, until stdin closes.

It never reads an order itself, so no run can find another's in the memory that it inherits.
Its arguments are a folder to remove at the end, if any, and for a built environment its folder, its
packages' folder and the libraries to import.
"""

import contextlib
import gc
import os
import signal
import socket
import sys
from pathlib import Path

from . import guest
from .folders import remove_tree
from .launch import get_ready
from .supervisor import supervise


def serve(scratch: str, *environment: str) -> None:
    own_folder = Path(sys.prefix)
    if environment:
        guest.adopt(*environment[:2])
    os.chdir("/")
    door = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    alive, holding_alive = os.pipe()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps supervisors
    get_ready()
    has_pytest = False
    while True:
        kind, lines, _, _ = socket.recv_fds(door, 1, 1)
        if not kind:
            break
        if kind == b"p" and not has_pytest:
            has_pytest = True
            _import_pytest(own_folder.parent, environment[2:], ours=not environment)
        for line in lines:
            with contextlib.suppress(OSError):  # the caller sees its line close, and says so
                if os.fork() == 0:
                    try:
                        door.close()
                        os.close(holding_alive)
                        os.set_inheritable(line, False)
                        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                        supervise(socket.socket(fileno=line), alive)
                    finally:
                        os._exit(0)
            os.close(line)
    os.close(holding_alive)
    with contextlib.suppress(ChildProcessError):
        os.wait()  # with SIGCHLD ignored, this waits for them all
    if scratch:
        remove_tree(Path(scratch))


def _import_pytest(scratch: Path, libraries: tuple[str, ...], *, ours: bool) -> None:
    """Import pytest and the libraries, for forks to inherit.

    This also writes any missing bytecode, which a sandboxed interpreter could not.
    """
    with contextlib.suppress(Exception):  # the run that needs it fails again, with a report
        from .pytest_runner import preload

        preload(scratch, ours=ours)
    guest.import_libraries(libraries)
    gc.freeze()  # or a child's first collection copies every page


if __name__ == "__main__":
    del sys.path[0]  # the folder that we were started in
    serve(*sys.argv[1:])
    os._exit(0)
