"""Reads a task's folders without following anything out of them."""

import re
from pathlib import Path, PurePosixPath

from calibtui._core.errors import InputError
from calibtui._files.text import MEGABYTE, read_bytes

MAX_FILE_BYTES = 2 * MEGABYTE
MAX_TREE_BYTES = 20 * MEGABYTE
MAX_TREE_FILES = 2000

# What editors, file managers, Python and version control leave behind.
_LITTER = re.compile(
    r"__pycache__|__MACOSX|\.DS_Store|Thumbs\.db|desktop\.ini|\.(git|hg|svn|idea|vscode|venv)"
    r"|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.ipynb_checkpoints|\.gitkeep"
    r"|\.[_#].*|#.*#|.*(\.py[co]|\.sw[op]|~|:Zone\.Identifier)",
    re.IGNORECASE,
)


def entries(folder: Path) -> list[Path]:
    """List a folder, less editors' leftovers, with task-2 before task-10."""
    found = [path for path in folder.iterdir() if not _LITTER.fullmatch(path.name)]
    return sorted(found, key=_natural_order)


def refuse_link(path: Path) -> Path:
    # A link in somebody else's set could send a private file to a model.
    if path.is_symlink():
        raise InputError(
            f"{path}: a task set cannot hold a symbolic link", "Put a copy in its place."
        )
    return path


def file_inside(folder: Path, written: str) -> Path | None:
    """Resolve a relative path, or return None if it is not a file within the folder."""
    relative = PurePosixPath(written.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts or not written.isprintable():
        return None
    path = folder
    for part in relative.parts:
        path = refuse_link(path / part)
    return path if path.is_file() else None


def read_tree(root: Path) -> dict[str, bytes]:
    """Read every file under root by relative path, or nothing if there is no root."""
    files: dict[str, bytes] = {}
    size = 0
    pending = [root] if refuse_link(root).is_dir() else []
    while pending:
        for path in entries(pending.pop()):
            if "\\" in path.name or not path.name.isprintable():
                raise InputError(f"{str(path)!r}: not a portable file name", "Rename it.")
            if refuse_link(path).is_dir():
                pending.append(path)
                continue
            content = read_bytes(path, MAX_FILE_BYTES)
            files[path.relative_to(root).as_posix()] = content
            size += len(content)
            if size > MAX_TREE_BYTES or len(files) > MAX_TREE_FILES:
                raise InputError(
                    f"{root}: over the limit of {MAX_TREE_FILES} files "
                    f"or {MAX_TREE_BYTES // MEGABYTE} MB",
                    "Remove what the task does not need.",
                )
    return dict(sorted(files.items()))


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
