"""Finds the parts of this machine that a command needs, so that a sandbox shows no others.

Those are each program's installation, and the files and folders that the command names. A script's
neighbours are not among them: they often include a .env, a task set or a database.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path, user_data_path

from calibtui._core.errors import InputError
from calibtui._core.machine import bundled_folder, cache_folder
from calibtui._sandbox.base import Installation, is_system
from calibtui._sandbox.workspace import MOUNT_POINT

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")

_PYTHON = re.compile(r"python[\d.]*")
INTERPRETERS = re.compile(r"python[\d.]*|node|(ba|da)?sh|env")
_SANDBOXS_OWN = (MOUNT_POINT, "/dev", "/proc", "/sys")
_PRIVATE_FILES = re.compile(r"\.env(\..*)?|\.git|__pycache__|.*\.(db|db-wal|db-shm|calib)")
_MOST_FILES = 50_000


def find_program(name: str) -> Path | None:
    """Find a program on PATH or by its path, looking behind a version manager's shim."""
    found = shutil.which(os.path.expanduser(name))  # noqa: PTH111 (Path's raises)
    if found is None:
        return None
    folder = Path(found).absolute().parent
    manager = folder.parent.name.lstrip(".")  # pyenv, asdf, mise and their like
    if folder.name == "shims" and (
        tool := shutil.which(manager) or shutil.which(folder.parent / "bin" / manager)
    ):
        which = [str(tool), "which", Path(found).name]
        found = subprocess.run(which, capture_output=True, text=True, check=False).stdout.strip()
    return Path(found).absolute() if found else None


def named_path(word: str, folder: Path = Path()) -> Path | None:
    """Return the file or folder of this machine that an argument, or its `=` value, names."""
    value = word.rpartition("=")[2]
    if not (re.search(r"[./]", value) and value.strip("./")) or value.rstrip("/") == "/tmp":
        return None
    path = Path(os.path.abspath(folder / os.path.expanduser(value)))  # noqa: PTH100, PTH111
    inside = value.startswith("/") and any(path.is_relative_to(one) for one in _SANDBOXS_OWN)
    exists = os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113 (Path's raise)
    # This machine may have a /workspace too. A file there is meant; the folder is the task's.
    return path if exists and not (inside and not os.path.isfile(path)) else None  # noqa: PTH113


def split_command(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split a command into the variables that it sets first, and the rest."""
    words = words[1:] if words[0] == "env" else words
    count = next((at for at, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
    return list(words[:count]), list(words[count:])


def installed(
    words: Sequence[str], private: Iterable[Path] = (), *, in_image: bool = False
) -> tuple[list[str], Installation]:
    """Return a command as a sandbox must run it, and what that must show. It blocks.

    The program is given by its full path. `private` is never shown, wherever it lies.
    """
    settings, (program, *arguments) = split_command(words)
    command = _with_interpreter(Path(program))
    own, interpreters = set[Path](), set[Path]()
    for path in (Path(word) for word in command if word.startswith("/")):
        shown = interpreters if INTERPRETERS.fullmatch(path.name) else own
        shown.update(
            _python_files(path) if _PYTHON.fullmatch(path.name) else [path, path.resolve()]
        )
        real = path.resolve()
        if "node_modules" in real.parts:
            own.add(Path(*real.parts[: real.parts.index("node_modules") + 1]))
        elif (venv := path.parent.parent / "pyvenv.cfg").is_file():
            own.add(venv.parent)
            interpreters.update(_python_files(path.with_name("python")))
    if _PYTHON.fullmatch(Path(command[0]).name):
        if not any(setting.startswith("PYTHON") for setting in settings):
            command.insert(
                1, "-EuB"
            )  # PYTHONPATH is for the task's code, which could shadow its own
        if (
            len(command) > 2
            and (beside := Path(command[-1]).parent.parent) == Path.home() / ".local"
        ):
            own.update(beside.glob("lib/python*/site-packages"))
            settings.append(f"PYTHONUSERBASE={beside}")
    if in_image and INTERPRETERS.fullmatch(Path(command[0]).name) and is_system(Path(command[0])):
        command[0] = Path(command[0]).name  # the image's own
    named = set(filter(None, map(named_path, [*settings, *arguments])))
    hidden = {path.resolve() for path in (*private, *_own_folders()) if os.path.lexists(path)}
    for folder in filter(Path.is_dir, named):
        hidden.update(_walk(folder)[1])
    installation = Installation(
        *(tuple(sorted(one)) for one in (own | named, interpreters, hidden))
    )
    return [*(["env", *settings] if settings else []), *command, *arguments], installation


def _with_interpreter(program: Path) -> list[str]:
    """Put a script's interpreter before it, since the sandbox's PATH is the task's."""
    if INTERPRETERS.fullmatch(program.name):
        return [str(program)]  # not resolved: a Python link's place says which environment it is
    real = program.resolve()
    with suppress(OSError), real.open("rb") as file:
        first = file.readline(500)
        words = os.fsdecode(first[2:]).split() if first.startswith(b"#!") else []
        words = [word for word in words if Path(word).name != "env" and word != "-S"]
        if words and (interpreter := find_program(words[0])):
            return [*_with_interpreter(interpreter), *words[1:], str(real)]
    return [str(real)]


def _python_files(python: Path) -> list[Path]:
    """Return each link on the way to a Python, and its libraries."""
    links = [python]
    while links[-1].is_symlink() and len(links) < 10:
        links.append(Path(os.path.normpath(links[-1].parent / links[-1].readlink())))
    real = python.resolve()
    # A conda or pyenv Python keeps its libraries beside it. The system's are shown already.
    libraries = {place.parent.parent / "lib" for place in (real, links[-1])} - {Path("/lib")}
    found = [one for place in libraries for one in place.glob("python3*") if one.is_dir()]
    if (venv := python.parent.parent / "pyvenv.cfg").is_file():
        links = [link for link in links if not link.is_relative_to(venv.parent)]
    else:
        found += [one for place in found for one in place.glob("*-packages")]
    shared = [one for place in libraries - {Path("/usr/lib")} for one in place.glob("*.so*")]
    return [path for path in (*links, real, *found, *shared) if path.exists()]


def _own_folders() -> list[Path]:
    """Return the folders that hold hidden tests, references, keys and results."""
    package, tasks = Path(__file__).parents[1], bundled_folder("tasksets")
    return [
        package,
        tasks,
        cache_folder(""),
        user_config_path("calibtui"),
        user_data_path("calibtui"),
    ]


def files_in(path: Path) -> list[Path]:
    """List the files that an agent is shown of a file or a folder that its command names."""
    return _walk(path)[0] if path.is_dir() else [path]


def _walk(folder: Path) -> tuple[list[Path], list[Path]]:
    """List a named folder's files, and what it must not show. Refuse one that is too much."""
    if Path.home().is_relative_to(folder):
        raise InputError(
            f"The agent's command names {folder}, which holds more than the agent",
            "Name only the folder that has its code.",
        )
    shown, private = list[Path](), list[Path]()
    for parent, folders, files in os.walk(folder.resolve()):
        for path in (Path(parent, name) for name in sorted([*folders, *files])):
            if _PRIVATE_FILES.fullmatch(path.name) and not path.is_symlink():
                private.append(path)
            elif path.is_file() and not path.is_symlink():
                shown.append(path)
        folders[:] = sorted(name for name in folders if not _PRIVATE_FILES.fullmatch(name))
        if len(shown) > _MOST_FILES:
            raise InputError(
                f"The agent's command names {folder}, which holds over {_MOST_FILES:,} files",
                "Name only the folder that has its code.",
            )
    return shown, private
