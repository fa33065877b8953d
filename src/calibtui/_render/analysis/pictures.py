"""Figures as SVG and PNG. matplotlib is an optional extra, and is imported only here and below."""

import io
import re
import threading
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from calibtui._analysis.figure import Figure, Matrix, Plot
from calibtui._analysis.panel import Answer
from calibtui._core.errors import CalibError, InputError, to_install
from calibtui._core.text import one_line
from calibtui._forecasts.groups import ON_REQUEST
from calibtui._render.analysis.files import check_destination, write_whole

FORMATS = ("svg", "png")

_PNG_DOTS_PER_INCH = 220
_LABELS = re.compile(
    rf"(?:^|[(,·] ?)({'|'.join(('simulated', 'imported', *ON_REQUEST))})(?=[),]| ·|$)"
)
_SHARED_ORIGIN = re.compile(r"(\w+ f|F)orecasts \(")  # the note that `selection.answer` adds
_NO_METADATA = {"svg": dict.fromkeys(("Creator", "Date", "Format", "Type")), "png": {}}
# matplotlib's settings and its fonts are shared by the whole process.
_lock = threading.Lock()


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise CalibError("Pictures and reports need matplotlib", to_install("report"))


def picture_format(path: Path) -> str:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise InputError(f"Cannot tell what kind of picture {path} is", "End it in .svg or .png.")
    return kind


def save_figure(answer: Answer, title: str, path: Path) -> None:
    """The picture stands alone: it carries its title, its data's labels, and its notes."""
    kind = picture_format(path)
    check_destination(path)
    labels = [label for label in _labels_in(answer) if label not in title]
    heading = f"{title} ({', '.join(labels)})" if labels else title
    write_whole(path, _render(answer.figure, kind, heading, [answer.sentence, *answer.notes]))


def inline_svg(figure: Figure, prefix: str, description: str) -> str:
    """An <svg> element for a page. Its ids start with `prefix`, and it has no style sheet."""
    root = ElementTree.fromstring(_render(figure, "svg"))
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
    elif isinstance(answer.figure, Matrix):
        names += answer.figure.names
    return sorted({label for name in set(names) for label in _LABELS.findall(name)})


def _render(figure: Figure, kind: str, title: str = "", caption: Sequence[str] = ()) -> bytes:
    require_matplotlib()
    with _lock, warnings.catch_warnings():
        import matplotlib.style

        from calibtui._render.analysis import picture_page

        # An SVG keeps such a character as text, and its reader's fonts will have it.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        with matplotlib.style.context(["default", picture_page.settings()]):
            output = io.BytesIO()
            picture_page.compose(figure, title, caption).savefig(
                output,
                format=kind,
                dpi=_PNG_DOTS_PER_INCH,
                bbox_inches="tight",
                pad_inches=0.12 if title else 0.03,
                metadata=_NO_METADATA[kind],
            )
    return output.getvalue()
