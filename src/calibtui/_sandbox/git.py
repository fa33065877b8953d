"""Running git so that no hook, filter or helper of a repository runs with it."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from calibtui._core.errors import CalibError
from calibtui._files.writing import raise_if_disk_is_full
from calibtui._sandbox.scratch import disk_errors

INERT = ("git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


class GitError(CalibError):
    """git ran, and refused. The cause is in its own words."""


def offline(folder: Path, *, own_settings: bool = False) -> dict[str, str]:
    """Return variables under which git reaches no remote, and no repository above `folder`.

    `own_settings` keeps the user's, which say whose repositories may be read.
    """
    kept = ("PATH", "HOME", "XDG_CONFIG_HOME") if own_settings else ("PATH",)
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        "LC_ALL": "C",
        "GIT_ALLOW_PROTOCOL": "none",
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_NO_REPLACE_OBJECTS": "1",
        "GIT_CEILING_DIRECTORIES": str(folder.resolve().parent),
        **({} if own_settings else {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}),
    }


def git(folder: Path, *arguments: str, given: bytes = b"", own_settings: bool = False) -> bytes:
    with needing_git():
        done = subprocess.run(
            [*INERT, "-C", folder, *arguments],
            input=given,
            capture_output=True,
            env=offline(folder, own_settings=own_settings),
            check=False,
        )
    if done.returncode:
        said = done.stderr.decode(errors="replace")
        with disk_errors():
            raise_if_disk_is_full(said)
        raise GitError(error_summary(said))
    return done.stdout


def error_summary(said: str) -> str:
    lines = said.splitlines()
    faults = [line.partition(" ")[2] for line in lines if line.startswith(("fatal: ", "error: "))]
    return "; ".join(faults[:2] or lines[-1:])[:300] or "git failed"


@contextmanager
def needing_git() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise CalibError("git is not installed, and this task needs it", "Install git.") from None
