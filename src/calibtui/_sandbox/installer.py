"""Running uv and Python for a build, so that it can be watched and cancelled."""

import errno
import os
import shutil
from pathlib import Path

import msgspec

from calibtui._core.background import OnProgress
from calibtui._core.errors import CalibError
from calibtui._sandbox.built import DESCRIBE, Interpreter
from calibtui._sandbox.launcher.folders import remove_tree
from calibtui._sandbox.uv_settings import index_options, uv_environment
from calibtui._sandbox.watching import run_watched

_NEWS = ("Resolved ", "Downloading ", "Building ", "Prepared ", "Installed ")
_ROOM_TO_SPARE = 2**20


class Installer:
    def __init__(self, folder: Path, lock: int, on_progress: OnProgress) -> None:
        self._folder = folder
        self._lock = lock
        self._on_progress = on_progress

    def find_python(self, version: str) -> Interpreter:
        """Return an installed Python of that version, or else one that uv downloads."""
        trial = self._folder / "trial"
        command = [*_uv(), "venv", "--no-project", "--python", version, str(trial)]
        status, output = self._run(command, f"Finding Python {version}")
        if status == 0:
            describe = [str(trial / "bin" / "python"), "-I", "-c", DESCRIBE]
            status, output = self._run(describe, f"Finding Python {version}")
        remove_tree(trial)
        if status != 0:
            raise CalibError(
                f"Python {version} is not installed, and uv could not get it: {_gist(output)}",
                f"Install Python {version}, on PATH or with pyenv, and try again.",
            )
        return msgspec.json.decode(output.splitlines()[-1], type=Interpreter)

    def install(self, requirements: list[str], venv: Path) -> None:
        command = [*_uv(), "pip", "install", "--python", str(venv / "bin" / "python")]
        # Links into uv's cache would dangle in the sandbox, and uv's compiling runs .pth files.
        command += ["--link-mode", "hardlink", "--no-compile-bytecode", *index_options()]
        status, output = self._run([*command, "--", *requirements], "Installing packages")
        if status != 0:
            raise CalibError(
                f"The packages could not be installed: {_gist(output)}",
                "Check their names and versions, the connection, and pip's or uv's index settings.",
            )

    def compile(self, interpreter: Interpreter, venv: Path) -> None:
        """Compile the packages to bytecode, which the sandbox cannot write.

        Files that do not compile are passed over.
        """
        command = [interpreter.executable, "-I", "-S", "-m", "compileall", "-q", "-j0"]
        # Libraries' own tests are a third of their source.
        command += ["-x", "/site-packages/.*/tests/", str(interpreter.packages(venv))]
        self._run(command, "Compiling packages")
        # Python cuts bytecode short without a word, and every import of it would then fail.
        if shutil.disk_usage(venv).free < _ROOM_TO_SPARE:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _run(self, command: list[str], doing: str) -> tuple[int, str]:
        def watch(output: str) -> None:
            lines = reversed([line.strip() for line in output.splitlines()])
            news = next((one for one in lines if one.startswith(_NEWS) and one.isprintable()), "")
            self._on_progress(f"{doing}: {news}" if news else doing)

        # It holds the lock too, so that if we are killed the next build waits for it to end.
        return run_watched(
            command, watch, cwd=self._folder, env=uv_environment(), pass_fds=[self._lock]
        )


def _uv() -> list[str]:
    try:
        from uv import find_uv_bin

        return [find_uv_bin(), "--color", "never"]
    except (ImportError, OSError):
        raise CalibError("Building an environment needs uv", "Reinstall calibtui.") from None


def _gist(output: str) -> str:
    """Extract uv's error, without its progress lines, box drawing or a compiler's whole log."""
    lines = [line.strip() for line in output.splitlines()]
    first = next((at for at, line in enumerate(lines) if line.startswith(("error", "×"))), 0)
    text = " ".join(line.lstrip("×├╰─▶│ ") for line in lines[first:]).removeprefix("error: ")
    text = "".join(filter(str.isprintable, " ".join(text.split()))) or "no reason was given"
    return text if len(text) <= 700 else f"{text[:350]} … {text[-350:]}"
