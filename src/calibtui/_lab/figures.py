"""Where a figure or a report goes. It is checked before the slow work, and loads no numpy."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from calibtui._analysis.figure import Size
from calibtui._core.errors import InputError

if TYPE_CHECKING:
    from calibtui._analysis.panel import Answer
    from calibtui._lab.lab import Lab

FileName = str | os.PathLike[str]
_SIZE = re.compile(r"(\d+\.?\d*)(?:[x×](\d+\.?\d*))?(in|cm|mm)?", re.ASCII)
_PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4}


class FigureFile(NamedTuple):
    path: Path
    bare: bool = False  # with no title or notes
    size: Size | None = None

    def save(self, answer: Answer, title: str = "") -> None:
        from calibtui._render.pictures import save_figure

        save_figure(answer, title, self.path, bare=self.bare, size=self.size)


def figure_file(
    lab: Lab, name: FileName | None, bare: bool = False, size: str | float | None = None
) -> FigureFile | None:
    """Check that a chart can be saved there, if one is wanted."""
    if name is None:
        if bare or size:
            option = "--bare" if bare else "--size"
            raise InputError(f"{option} applies only to a saved chart", "Add --figure FILE.")
        return None
    from calibtui._render import pictures

    path = _output_path(name, lab.path)
    pictures.picture_format(path)
    pictures.require_matplotlib()
    return FigureFile(path, bare, None if size is None else _size(str(size)))


def report_file(lab: Lab, name: FileName) -> Path:
    """Check that a report can be written there."""
    from calibtui._render.pictures import FORMATS
    from calibtui._render.report import require_libraries

    path = _output_path(name, lab.path)
    if path.suffix.lower().removeprefix(".") in FORMATS:
        raise InputError(
            f"A report is a web page, so it cannot be {path.name}",
            "End its name in .html. A browser can print it as a PDF, and --figure saves one chart.",
        )
    require_libraries()
    return path


def _size(typed: str) -> Size:
    found = _SIZE.fullmatch(typed.lower().replace(" ", "").replace(",", "."))
    if found:
        inches = [float(one) / _PER_INCH[found[3] or "in"] for one in found.group(1, 2) if one]
        if all(1 <= one <= 30 for one in inches):
            return inches[0], inches[1] if inches[1:] else None
    raise InputError(
        f"--size cannot be '{typed}'", "Give 1 to 30 inches, as in 3.3, 3.3x2.5 or 85x60mm."
    )


def _output_path(name: FileName, database: Path) -> Path:
    """Check that a figure or a report can be written there, and would not replace the database."""
    from calibtui._render.pictures import check_destination

    path = Path(os.path.expanduser(name))  # noqa: PTH111  Path's raises on an unknown user
    stem = os.path.realpath(database)
    if os.path.realpath(path) in (stem + ending for ending in ("", "-wal", "-shm", "-journal")):
        raise InputError(f"{path} is the database", "Choose another name.")
    check_destination(path)
    return path
