"""Starts launcher processes, with the slow libraries that a test run needs already imported.

Any more would change grades: `import sklearn` alone would then be enough for `sklearn.base`.
"""

import atexit
import contextlib
import re
import socket
import subprocess
import threading
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from calibtui._sandbox.runtime import Runtime, build_runtime

DRAWING = ("matplotlib.pyplot", "seaborn")
LIBRARIES = ("numpy", "pandas", "scipy.stats", "sklearn", *DRAWING)

_BROUGHT_BY_SEABORN = ("pandas", "matplotlib.pyplot")
_MAX_FILES, _MAX_BYTES = 8, 2**17
_LONG_STRING = re.compile(r"(\"{3}|'{3}).*?\1", re.DOTALL)
_IMPORT = re.compile(r"^(?:from ([\w.]+) )?import ([\w., ]+)", re.MULTILINE)


def libraries_for(folder: Path, tests: Iterable[str], own: Collection[str]) -> tuple[str, ...]:
    """Choose the libraries to import before forking.

    They come from the unconditional imports of the tests and of the few files at the top of
    `folder`.
    """
    files = {*folder.glob("*.py"), *(folder / test.partition("::")[0] for test in tests)}
    if len(files) > _MAX_FILES or any(name.partition(".")[0] in own for name in LIBRARIES):
        return ()
    imported = {f"{module}." for file in files for module in _imports(file)}
    found = {name for name in LIBRARIES if any(each.startswith(f"{name}.") for each in imported)}
    if found:
        found.add("numpy")
    if "seaborn" in found:
        found.update(_BROUGHT_BY_SEABORN)
    return tuple(name for name in LIBRARIES if name in found)


def _imports(file: Path) -> Iterator[str]:
    source = ""
    with contextlib.suppress(OSError):
        if not file.is_symlink() and file.is_file() and file.stat().st_size <= _MAX_BYTES:
            source = file.read_bytes().decode(errors="replace")
    for package, names in _IMPORT.findall(_LONG_STRING.sub("", source)):
        for name in names.split(","):
            module = name.strip().partition(" ")[0]
            yield f"{package}.{module}" if package else module


_MAX_LAUNCHERS = 12  # for one environment; each holds its libraries in memory


class Launcher:
    """A handle on one launcher process, which is started on first use.

    It ends, with all that it runs, when our end of its socket closes.
    """

    def __init__(self, runtime: Runtime | None = None, libraries: tuple[str, ...] = ()) -> None:
        self.runtime = runtime or build_runtime()
        self._libraries = libraries
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        atexit.register(self._stop)

    def hand_over(self, line: socket.socket, *, wants_pytest: bool) -> None:
        """Have a new supervisor listen on the other end of `line`."""
        with self._lock:
            socket.send_fds(self._door(), [b"p" if wants_pytest else b"c"], [line.fileno()])

    def import_pytest(self) -> None:
        """Have the launcher import pytest now, so that the first run of tests need not wait."""
        with self._lock, contextlib.suppress(OSError):  # that run would say what is wrong
            self._door().send(b"p")

    def _door(self) -> socket.socket:
        if self._running is None or self._running[0].poll() is not None:
            self._stop()
            self._running = self._start()
        return self._running[1]

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        runtime = self.runtime
        # Not a built environment's own Python, which would run its .pth files as it started.
        command: list[str | Path] = [
            runtime.scratch / "bin" / "python",
            "-m",
            "_calibtui_launcher.server",
        ]
        variables = runtime.environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        variables["PATH"] = "/usr/bin:/bin"
        if runtime.built:
            command += ["", runtime.folder, runtime.packages, *self._libraries]
            variables |= {"HOME": str(runtime.scratch), "MPLCONFIGDIR": str(runtime.fonts or "")}
        else:
            command.append(runtime.scratch.parent)
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=runtime.launcher_folder,
                env=variables,
                start_new_session=True,  # Ctrl-C is for us to handle
            )
        return process, ours

    def _stop(self) -> None:
        if self._running is not None:
            process, door = self._running
            door.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)


class LauncherPool:
    """One environment's launchers, by the libraries that each has imported."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lock = threading.Lock()
        self._launchers = {tuple[str, ...](): Launcher(runtime)}

    def with_at_most(self, libraries: tuple[str, ...]) -> Launcher:
        """Return the launcher that has imported the most of these libraries, and no others."""
        if self._runtime.fonts is None:  # matplotlib would list fonts that the sandbox cannot read
            libraries = tuple(name for name in libraries if name not in DRAWING)
        with self._lock:
            if libraries not in self._launchers and len(self._launchers) < _MAX_LAUNCHERS:
                self._launchers[libraries] = Launcher(self._runtime, libraries)
            fitting = (held for held in self._launchers if set(held) <= set(libraries))
            return self._launchers[max(fitting, key=len)]
