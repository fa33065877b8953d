"""Where a figure or a report goes. It is checked before the slow work, and loads no numpy."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from calibtui._core.errors import InputError

if TYPE_CHECKING:
    from calibtui._analysis.panel import Answer
    from calibtui._lab.lab import Lab

FileName = str | os.PathLike[str]


class FigureFile(NamedTuple):
    path: Path
    bare: bool = False  # with no title or notes

    def save(self, answer: Answer, title: str = "") -> None:
        from calibtui._render.pictures import save_figure

        save_figure(answer, title, self.path, bare=self.bare)


def figure_file(lab: Lab, name: FileName | None, bare: bool = False) -> FigureFile | None:
    """Check that a chart can be saved there, if one is wanted."""
    if name is None:
        if bare:
            raise InputError("--bare is a way to save a chart", "Add --figure FILE.")
        return None
    from calibtui._render import pictures

    path = output_path(name, lab.path)
    pictures.picture_format(path)
    pictures.require_matplotlib()
    return FigureFile(path, bare)


def output_path(name: FileName, database: Path) -> Path:
    """Check that a figure or a report can be written there, and would not replace the database."""
    from calibtui._render.pictures import check_destination

    path = Path(os.path.expanduser(name))  # noqa: PTH111  Path's raises on an unknown user
    stem = os.path.realpath(database)
    if os.path.realpath(path) in (stem + ending for ending in ("", "-wal", "-shm", "-journal")):
        raise InputError(f"{path} is the database", "Choose another name.")
    check_destination(path)
    return path
