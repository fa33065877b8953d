"""A whole picture through matplotlib: the figure, with its legend, title and caption around it."""

import math
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure as Sheet
from matplotlib.transforms import Bbox

from calibtui._analysis.figure import Blank, Figure, Matrix
from calibtui._render.analysis.layout import NOTHING, correlation, lay_out
from calibtui._render.analysis.picture_plot import INK, MUTED, Key, draw_plot, words

_WIDE, _SQUARE = (5.4, 3.2), (4.2, 4.2)  # inches, of the axes alone
_OTHER_SCRIPTS = ("Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS")
_BOUNDS = (-1, -0.7, -0.5, -0.3, -0.1, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
_SHADES = (
    *("#b35806", "#e08214", "#fdb863", "#fee0b6", "#f7f7f7"),
    *("#d3e3f3", "#9ecae1", "#529dcc", "#1f69ac", "#08306b"),
)
_MOST_NUMBERED = 14


def settings() -> dict[str, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return {
        "font.family": ["sans-serif", *(name for name in _OTHER_SCRIPTS if name in installed)],
        "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
        "font.size": 9.5,
        "text.parse_math": False,
        "text.color": INK,
        "axes.labelcolor": INK,
        "axes.labelpad": 6,
        "axes.edgecolor": MUTED,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "xtick.color": MUTED,
        "ytick.color": MUTED,
        "hatch.linewidth": 0.6,
        "svg.fonttype": "none",  # text stays text, to be searched and edited
        "svg.hashsalt": "calibtui",  # the same data gives the same file
    }


def compose(figure: Figure, title: str, caption: Sequence[str]) -> Sheet:
    """The axes fill the sheet, and all else lies outside it. Saving crops to what was drawn."""
    sheet = Sheet(figsize=_WIDE, dpi=72)  # so that a pixel is a point
    FigureCanvasAgg(sheet)
    axes = sheet.add_axes((0, 0, 1, 1))
    keys: list[Key] = []
    if isinstance(figure, Blank):
        _blank(sheet, axes, figure.reason)
    elif isinstance(figure, Matrix):
        _matrix(sheet, axes, figure) if figure.names else _blank(sheet, axes, NOTHING)
    elif layout := lay_out(figure):
        if figure.diagonal:
            sheet.set_size_inches(_SQUARE)
        elif len(figure.x.categories) > 24:
            sheet.set_size_inches(min(11, 0.22 * len(figure.x.categories)), _WIDE[1])
        keys = draw_plot(axes, figure, layout)
    else:
        _blank(sheet, axes, NOTHING)

    drawn = Bbox.union([part.get_tightbbox() or part.bbox for part in sheet.axes])
    bottom = _legend(sheet, keys, drawn) if keys else drawn.y0
    across = max(drawn.width, 400)
    if title:
        heading = fill(words(title, 400), int(across / 7.4))
        _write(sheet, drawn.x0, drawn.y1 + 12, heading, size=11.5, weight="bold", va="bottom")
    if lines := [fill(words(line, 700), int(across / 4.1)) for line in caption if line]:
        text = "\n".join(lines)
        _write(sheet, drawn.x0, bottom - 10, text, size=7.5, color=MUTED, va="top", linespacing=1.4)
    return sheet


def _write(sheet: Sheet, x: float, y: float, text: str, **style: Any) -> None:
    sheet.text(x / sheet.bbox.width, y / sheet.bbox.height, text, **style)


def _legend(sheet: Sheet, keys: Sequence[Key], drawn: Bbox) -> float:
    """Underneath, in as many columns as fit. Gives back its lower edge."""
    handles, names = zip(*keys, strict=True)
    for rows in range(1, len(keys) + 1):
        legend = sheet.legend(
            handles,
            [" "] * len(names),  # matplotlib hides a name that starts with an underscore
            loc="upper center",
            bbox_to_anchor=(
                (drawn.x0 + drawn.x1) / 2 / sheet.bbox.width,
                drawn.y0 / sheet.bbox.height,
            ),
            ncols=math.ceil(len(keys) / rows),
            frameon=False,
            fontsize=8.5,
            handlelength=2.4,
            columnspacing=1.4,
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)
        extent = legend.get_window_extent()
        if extent.width <= max(drawn.width, 460) or rows == len(keys):
            break
        legend.remove()
    return float(extent.y0)


def _blank(sheet: Sheet, axes: Axes, reason: str) -> None:
    sheet.set_size_inches(_WIDE[0], 1)
    axes.set_axis_off()
    axes.text(0.5, 0.5, fill(words(reason, 1000), 70), ha="center", va="center", color=MUTED)


def _matrix(sheet: Sheet, axes: Axes, matrix: Matrix) -> None:
    count = len(matrix.names)
    side = min(7.5, max(2.2, min(0.55 * count, 4.6), 0.15 * count))
    sheet.set_size_inches(side, side)
    cell = side * 72 / count
    values = np.array(matrix.values, dtype=float)
    np.fill_diagonal(values, np.nan)
    shades = ListedColormap(_SHADES)
    mesh = axes.pcolormesh(
        np.ma.masked_invalid(values),
        cmap=shades,
        norm=BoundaryNorm(_BOUNDS, shades.N, clip=True),
        edgecolors="white",
        linewidth=0.4,
    )
    axes.plot([0, count], [0, count], color="#c8ccd4", linewidth=0.7)
    holes = ~np.isfinite(values) & ~np.eye(count, dtype=bool)
    if count <= _MOST_NUMBERED:
        for (row, column), value in np.ndenumerate(values):
            if row != column:
                text = correlation(None if holes[row, column] else float(value))
                style: dict[str, Any] = {"color": "white" if abs(value) >= 0.7 else INK}
                style |= {"size": min(9, cell / 3), "ha": "center", "va": "center"}
                axes.text(column + 0.5, row + 0.5, text, **style)
    else:  # in grey, a negative shade looks like a positive one
        for where, marker in ((values < -0.1, "_"), (holes, "x")):
            rows, columns = np.nonzero(where)
            axes.plot(columns + 0.5, rows + 0.5, marker, color=INK, ms=cell / 2.5, mew=0.6)
        signs = ["– negative"] * bool((values < -0.1).any()) + ["× undefined"] * bool(holes.any())
        axes.set_xlabel("    ".join(signs), color=MUTED, size=8)

    centres, size = np.arange(count) + 0.5, min(9, cell * 0.7)
    names = [f"{words(name, 44)} ({index + 1})" for index, name in enumerate(matrix.names)]
    axes.set_yticks(centres, names, size=size, color=INK)
    axes.set_xticks(centres, [str(index + 1) for index in range(count)], size=min(9, cell * 0.6))
    axes.set(xlim=(0, count), ylim=(count, 0))
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    bar = sheet.colorbar(
        mesh, cax=sheet.add_axes((1 + 0.15 / side, 0, 0.12 / side, 1)), spacing="proportional"
    )
    ticks = (-1, -0.5, 0, 0.5, 1)
    bar.set_ticks(ticks, labels=[f"{tick:g}".replace("-", "−") for tick in ticks], size=8)
    bar.minorticks_off()
    bar.ax.spines[:].set_visible(False)
