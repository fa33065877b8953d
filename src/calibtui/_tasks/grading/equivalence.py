"""Compares two answers as mathematics, in a process that can be stopped.

SymPy can spend for ever on 9^9^9^9, inside one call that no thread can interrupt.
"""

import atexit
import json
import selectors
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from signal import SIGPROF

from calibtui._core.errors import CalibError, InputError, to_install

CPU_SECONDS = 5.0  # for one comparison; being processor time, a busy machine changes no grade
_WAIT_SECONDS = 300.0
_WORKER = Path(__file__).with_name("equivalence_worker.py")
_INSTALL = to_install("math")

_lock = threading.Lock()
_worker: subprocess.Popen[bytes] | None = None


class TooCostly(Exception):
    """The answer used up the time or memory for a comparison, as an endless loop would."""


def require_math(where: str) -> None:
    if find_spec("math_verify") is None:
        raise InputError(
            f"{where}: comparing its answers as mathematics needs math-verify", f"{_INSTALL}."
        )


def equivalent(answer: str, key: str) -> bool:
    """Compare two formulas. Blocks, and raises TooCostly, or CalibError for a fault of ours."""
    with _lock:
        verdict = _ask(answer, key)
        if verdict is None and _ask("0", key) is None:
            raise CalibError(f"The key {key[:80]} is too costly to compare", "Simplify it.")
    if verdict is None:
        raise TooCostly
    return verdict


def _ask(answer: str, key: str) -> bool | None:
    """Ask the worker for a comparison. None if it cost too much."""
    global _worker
    if _worker is None or _worker.poll() is not None:
        _stop()
        _worker = _start()
    assert _worker.stdin and _worker.stdout
    line = b""
    with suppress(OSError), selectors.DefaultSelector() as selector:
        _worker.stdin.write(json.dumps([answer, key, CPU_SECONDS]).encode() + b"\n")
        _worker.stdin.flush()
        selector.register(_worker.stdout, selectors.EVENT_READ)
        if selector.select(_WAIT_SECONDS):
            line = _worker.stdout.readline().strip()
    if line in (b"true", b"false"):
        return line == b"true"
    status = _stop()
    if line == b"null" or status == -SIGPROF:
        return None
    raise CalibError(
        f"The process that compares mathematics ended, with status {status}",
        f"{_INSTALL}, and try again.",
    )


def _start() -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            [sys.executable, "-P", str(_WORKER)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"PYTHONPATH": ":".join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is ours to handle
        )
    except OSError as error:
        raise CalibError(f"Mathematics cannot be compared ({error})", "Try again.") from None


@atexit.register
def _stop() -> int | None:
    global _worker
    worker, _worker = _worker, None
    if worker is None:
        return None
    worker.kill()
    with suppress(OSError), worker:  # closes its pipes
        pass
    return worker.wait()
