"""What checking has found on this machine. A finding lapses when its task or sandbox changes."""

import hashlib
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from calibtui import __version__
from calibtui._core.errors import CalibError
from calibtui._core.machine import cache_folder
from calibtui._sandbox import environments
from calibtui._sandbox.base import Environment
from calibtui._tasks.checking import Check
from calibtui._tasks.task import Task


class _Entry(Struct):
    task: str
    stamp: str
    check: Check


class CheckLog:
    """One set's findings, in a file that is only ever appended to."""

    def __init__(self, set_name: str) -> None:
        self._path = _path_for(set_name)
        self._found: dict[str, dict[str, Check]] = {}
        self._packages = cache(_packages_of)
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # cut short by a kill
                    self._note(msgspec.json.decode(line, type=_Entry))

    def finding(self, task: Task, sandbox: str) -> Check | None:
        found = self._found.get(task.id)
        return found.get(self._stamp(task, sandbox)) if found else None

    def is_suspect(self, task: Task) -> bool:
        """Whether any version of it had a problem. Far quicker than `finding`."""
        return any(check.problem for check in self._found.get(task.id, {}).values())

    def add(self, task: Task, sandbox: str, check: Check) -> None:
        entry = _Entry(task.id, self._stamp(task, sandbox), check)
        self._note(entry)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(entry))
        except OSError as error:
            raise CalibError(
                f"Cannot keep the check's result in {self._path.parent}: {error.strerror}",
                "Set CALIBTUI_CACHE to a folder that you may write to.",
            ) from None

    def _note(self, entry: _Entry) -> None:
        self._found.setdefault(entry.task, {})[entry.stamp] = entry.check

    def _stamp(self, task: Task, sandbox: str) -> str:
        task_itself = (task.digest(), task.reference, task.reference_patch)
        machine = (sandbox, sys.version_info[:2], __version__, self._packages(task.environment))
        return hashlib.sha256(msgspec.json.encode((task_itself, machine))).hexdigest()[:16]


def _packages_of(environment: Environment) -> list[str]:
    if environment.image:
        from calibtui._sandbox.container.engine import find_image

        return [find_image(environment.image).id]
    return environments.installed(environment)


def _path_for(set_name: str) -> Path:
    plain = re.sub(r"[^\w-]", "_", set_name, flags=re.ASCII)[:60]
    digest = hashlib.sha256(set_name.encode(errors="replace")).hexdigest()[:8]
    return cache_folder("checks") / f"{plain}-{digest}.jsonl"
