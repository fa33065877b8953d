"""The files of a problem's folder, and the packages that they need."""

import os
import re
from pathlib import Path

from calibtui._core.errors import InputError
from calibtui._files.text import MEGABYTE, read_bytes, read_text
from calibtui._sandbox.base import Environment
from calibtui._sandbox.environments import check_requirement
from calibtui._tasks.checkpoints.config import Config
from calibtui._tasks.folders import refuse_link

MAX_PROBLEM_BYTES = 150 * MEGABYTE
PYTHON = "3.12"  # the benchmark's own
# What its harness gives to every problem's tests.
_ALWAYS = ("pytest-timeout", "jsonschema", "deepdiff")
# Less is passed over than in our own sets: a test's data may be called .gitkeep or notes~.
_LITTER = re.compile(r"__pycache__|__MACOSX|\.DS_Store|\._.*|\.(git|venv|pytest_cache|ruff_cache)")


class ProblemFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._room = MAX_PROBLEM_BYTES
        self._contents: dict[bytes, bytes] = {}  # checkpoints repeat most of their files

    def locate(self, relative: str) -> Path:
        path = self.path
        for part in relative.split("/"):
            path = refuse_link(path / part)
        return path

    def tree(self, relative: str, put_at: str = "") -> dict[str, bytes]:
        """The file, or the files under the folder, with `put_at` in place of its path."""
        files = {}
        pending = [(self.locate(relative), put_at)]
        while pending:
            path, name = pending.pop()
            if not path.is_dir():
                files[name] = self._read(path)
                continue
            with os.scandir(path) as entries:
                for entry in entries:
                    if _LITTER.fullmatch(entry.name):
                        continue
                    if not entry.name.isprintable():
                        raise InputError(f"{entry.path!r}: not a portable file name", "Rename it.")
                    child = refuse_link(Path(entry)) if entry.is_symlink() else Path(entry)
                    pending.append((child, f"{name}/{entry.name}" if name else entry.name))
        return dict(sorted(files.items()))

    def _read(self, path: Path) -> bytes:
        size = path.stat().st_size
        self._room -= size
        if self._room < 0:
            raise InputError(
                f"{self.path}: over the limit of {MAX_PROBLEM_BYTES // MEGABYTE} MB",
                "Remove what the problem does not need.",
            )
        content = read_bytes(path, size)
        return self._contents.setdefault(content, content)

    def environment(self, config: Config) -> Environment:
        """One for all checkpoints. Where solutions pin a package differently, the last decides."""
        wanted = [(text, "") for text in _ALWAYS]
        if "test_dependencies" in config.fields:
            where = config.fields.where("test_dependencies")
            wanted += [(text, where) for text in config.fields.texts("test_dependencies")]
        for checkpoint in config.checkpoints:
            path = self.locate(f"solutions/{checkpoint.name}/requirements.txt")
            lines = read_text(path, MEGABYTE).split("\n") if path.exists() else []
            for number, line in enumerate(lines, 1):
                if text := line.partition("#")[0].strip():
                    wanted.append((text, f"{path}, line {number}"))
        packages = {}
        for text, where in wanted:
            try:
                check_requirement(text)
            except InputError as error:
                raise InputError(f"{where}: {error.cause}", error.hint) from None
            name = re.split(r"[^\w.-]", text.strip())[0]
            packages[re.sub(r"[_.-]+", "-", name.lower())] = text.strip().lower()
        packages.pop("pytest", None)  # a pin is for the solution's own tests, which are not run
        return Environment(python=PYTHON, packages=tuple(sorted(packages.values())))
