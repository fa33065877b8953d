"""Running a slow program of the machine's, so that it can be watched and cancelled."""

import contextlib
import os
import select
import signal
import subprocess
from collections.abc import Callable, Sequence
from typing import Any

from calibtui._files.writing import raise_if_disk_is_full

_KEPT_BYTES = 2**16
_SECONDS_TO_TIDY_UP = 5


def run_watched(
    command: Sequence[str], watch: Callable[[str], object], **options: Any
) -> tuple[int, str]:
    """Run a command, and return its status and the end of its output. It blocks.

    `watch` is given the output so far several times a second, and raises to cancel. A full disk
    raises OSError.
    """
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        **options,
    ) as process:
        assert process.stdout
        said = b""
        try:
            while True:
                watch(said.decode(errors="replace"))
                if select.select([process.stdout], [], [], 0.2)[0]:
                    if not (piece := os.read(process.stdout.fileno(), _KEPT_BYTES)):
                        break
                    said = (said + piece)[-_KEPT_BYTES:]
                elif process.poll() is not None:
                    break  # and something that it left behind holds the pipe
            process.wait()
        except BaseException:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)  # it may drop what it has half stored
                process.wait(_SECONDS_TO_TIDY_UP)
            raise
        finally:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
    output = said.decode(errors="replace")
    if process.returncode:
        raise_if_disk_is_full(output)
    return process.returncode, output
