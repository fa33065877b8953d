"""Figures as matplotlib objects, PDF, SVG and PNG. matplotlib is optional, and imported late."""

from __future__ import annotations

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from calibtui._analysis.figure import Figure, Matrix, Multiples, Plot, Size
from calibtui._analysis.panel import Answer
from calibtui._core.errors import CalibError, InputError, to_install
from calibtui._core.text import one_line
from calibtui._files import writing
from calibtui._forecasts.groups import ON_REQUEST

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Sheet

FORMATS = ("pdf", "svg", "png")

_PNG_DOTS_PER_INCH = 220
_LABELS = re.compile(
    rf"(?:^|[(,·] ?)({'|'.join(('simulated', 'imported', *ON_REQUEST))})(?=[),]| ·|$)"
)
_SHARED_ORIGIN = re.compile(r"(\w+ f|F)orecasts \(")  # the note that `selection.answer` adds
_NO_METADATA = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "png": {},
    "pdf": dict.fromkeys(("Creator", "CreationDate")),
}
# matplotlib's settings and its fonts are shared by the whole process.
_lock = threading.Lock()


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise CalibError("Pictures and reports need matplotlib", to_install("report"))


def picture_format(path: Path) -> str:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise InputError(
            f"Cannot tell what kind of picture {path} is", "End it in .pdf, .svg or .png."
        )
    return kind


def matplotlib_figure(
    answer: Answer, title: str = "", *, bare: bool = False, size: Size | None = None
) -> Sheet:
    """Draw an answer as a matplotlib figure that pyplot does not manage.

    It stands alone, with its title, its data's labels and its notes, unless it is `bare`. Even
    then, simulated data says so.
    """
    title = title or answer.title
    labels = ", ".join(label for label in _labels_in(answer) if label not in title)
    heading = f"{title} ({labels})".strip() if labels else title
    caption = [answer.sentence, *answer.notes]
    if bare:
        heading, caption = "", ["Simulated"] * ("simulated" in f"{labels} {title}")
    with _drawing() as compose:
        return compose(answer.figure, heading, caption, size)


def save_figure(
    answer: Answer, title: str, path: Path, *, bare: bool = False, size: Size | None = None
) -> None:
    kind = picture_format(path)
    check_destination(path)
    write_whole(path, _encoded(matplotlib_figure(answer, title, bare=bare, size=size), kind))


def inline_svg(figure: Figure, prefix: str, description: str) -> str:
    """An <svg> element for a page. Its ids start with `prefix`, and it has no style sheet."""
    with _drawing() as compose:
        sheet = compose(figure, "", (), None)
    root = ElementTree.fromstring(_encoded(sheet, "svg"))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
    used = set()
    for element in root.iter():
        element[:] = [child for child in element if child.tag not in ("style", "metadata")]
        for name in ("href", "clip-path", "style"):
            if value := element.get(name):
                reference = r"(^#|url\(#)([\w-]+)"
                used |= {found for _, found in re.findall(reference, value)}
                element.set(name, re.sub(reference, rf"\g<1>{prefix}-\g<2>", value))
    for element in root.iter():
        if (own := element.attrib.pop("id", None)) in used:
            element.set("id", f"{prefix}-{own}")
    width = float(root.attrib.pop("width").removesuffix("pt"))
    del root.attrib["height"]
    root.attrib |= {
        "role": "img",
        "aria-label": one_line(description, 1000),
        "style": f"max-width:{width * 1.5:.0f}px;stroke-linejoin:round",
    }
    return ElementTree.tostring(root, encoding="unicode")


def _labels_in(answer: Answer) -> list[str]:
    """Origins named anywhere, since a legend may be shortened or absent and the table is."""
    names = [cell for row in answer.table.rows for cell in row.cells[: answer.table.names]]
    names += [note for note in answer.notes if _SHARED_ORIGIN.match(note)]
    if isinstance(answer.figure, Plot):
        names += [one.name for one in answer.figure.series]
        names += answer.figure.x.categories
    elif isinstance(answer.figure, Multiples):
        names += [name for name, _ in answer.figure.plots]
    elif isinstance(answer.figure, Matrix):
        names += answer.figure.names
    return sorted({label for name in set(names) for label in _LABELS.findall(name)})


@contextmanager
def _drawing() -> Iterator[Callable[[Figure, str, Sequence[str], Size | None], Sheet]]:
    """Hold matplotlib, under our settings, and give the function that draws with it."""
    require_matplotlib()
    with _lock, warnings.catch_warnings():
        import matplotlib.style

        from calibtui._render.matplotlib_sheet import compose, settings

        # An SVG keeps such a character as text, and its reader's fonts will have it.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        with matplotlib.style.context(["default", settings()]):
            yield compose


def _encoded(sheet: Sheet, kind: str) -> bytes:
    output = io.BytesIO()
    with _drawing():
        sheet.savefig(output, format=kind, dpi=_PNG_DOTS_PER_INCH, metadata=_NO_METADATA[kind])
    return output.getvalue()


_SQLITE = b"SQLite format 3\0"


def check_destination(path: Path) -> None:
    """Cheap, so that a slip is reported before the slow work and not after it."""
    try:
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}", "Make it, or choose another.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not an ordinary file", "Give the name of a file.")
        if path.exists():
            with path.open("rb") as file:
                if file.read(len(_SQLITE)) == _SQLITE:
                    raise InputError(f"{path} is a database", "Choose another name.")
    except OSError as error:
        raise _unwritable(path, error) from None


def write_whole(path: Path, data: bytes) -> None:
    check_destination(path)
    try:
        writing.write_whole(path, data)
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> CalibError:
    return CalibError(f"Cannot write {path}: {error.strerror}", "Choose another place for it.")
