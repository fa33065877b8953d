"""Composes a matplotlib sheet: a figure with its legend, title and caption, at a given size."""

import math
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Sheet
from matplotlib.transforms import Bbox, BboxTransformFrom

from calibtui._analysis.figure import (
    Blank,
    Figure,
    Matrix,
    Multiples,
    Plot,
    Size,
    Waterfall,
)
from calibtui._core.errors import InputError
from calibtui._render.layout import (
    NOTHING,
    lay_out,
)
from calibtui._render.matplotlib_drawing import (
    INK,
    MUTED,
    Key,
    draw_matrix,
    draw_multiples,
    draw_plot,
    draw_waterfall,
    plain_words,
    square_shape,
)

_WIDE, _SQUARE = (5.4, 3.2), (4.2, 4.2)  # inches, of the axes alone
_OTHER_SCRIPTS = ("Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS")
_PAGE_WIDTH = 6.6
_FITTING_PASSES = 6
_SCREEN_DOTS_PER_INCH = 110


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
        "pdf.fonttype": 42,  # publishers refuse Type 3
        "svg.hashsalt": "calibtui",  # the same data gives the same file
    }


def compose(figure: Figure, title: str, caption: Sequence[str], size: Size | None = None) -> Sheet:
    """Draw the figure with its legend, title and caption, on a sheet that just holds them.

    With a `size`, the axes grow or shrink until the whole has it, and the type stays as it is.
    """
    if size is None:
        return _compose(figure, title, caption)
    width, height = size
    scale = np.ones(2)
    for _ in range(_FITTING_PASSES):
        sheet = _compose(figure, title, caption, scale, width * 72)
        whole = np.array(sheet.get_size_inches())
        axes = np.multiply(sheet.axes[0].get_position().size, whole)
        spare = np.array([width, height or whole[1]]) - whole
        if spare.min() >= 0 and spare.max() < 0.03:
            break
        growth = np.maximum((axes + spare - 0.01) / axes, 0.2)
        keeps_shape = height is None or not isinstance(figure, Plot) or figure.sides
        scale *= growth[: 1 + bool(height)].min() if keeps_shape else growth
    if spare.min() < -0.005 or axes.min() < 0.5:
        raise InputError(
            "The figure's labels do not fit in that size", "Make it larger, or add --bare."
        )
    spare = np.maximum(spare, 0)
    _resize(sheet, Bbox([-spare / 2, whole + spare / 2]))
    return sheet


def _compose(
    figure: Figure,
    title: str,
    caption: Sequence[str],
    scale: Any = (1, 1),
    widest: float | None = None,
) -> Sheet:
    """`scale` stretches the axes each way, and words keep within `widest`, in points."""
    sheet = Sheet(figsize=np.multiply(_WIDE, scale), dpi=72)  # so that a pixel is a point
    FigureCanvasAgg(sheet)
    axes = sheet.add_axes((0, 0, 1, 1))
    keys: list[Key] = []
    if isinstance(figure, Blank):
        _blank(sheet, axes, figure.reason)
    elif isinstance(figure, Matrix):
        draw_matrix(sheet, axes, figure, scale[0]) if figure.names else _blank(sheet, axes, NOTHING)
    elif isinstance(figure, Waterfall):
        keys = draw_waterfall(axes, figure)
    elif isinstance(figure, Multiples):
        keys = draw_multiples(sheet, axes, figure, _PAGE_WIDTH * scale[0])
    elif (layout := lay_out(figure)).looks:
        if figure.diagonal:
            sheet.set_size_inches(np.multiply(_SQUARE, (1, square_shape(figure))) * scale)
        elif len(figure.x.categories) > 24:
            sheet.set_size_inches(
                np.multiply((min(11, 0.22 * len(figure.x.categories)), _WIDE[1]), scale)
            )
        keys = draw_plot(axes, figure, layout)
    else:
        _blank(sheet, axes, NOTHING)

    drawn = Bbox.union([part.get_tightbbox() or part.bbox for part in sheet.axes])
    across = widest - 30 if widest else max(drawn.width, 400)
    bottom = _legend(sheet, keys, drawn, across + 60 * (not widest)) if keys else drawn.y0
    if title:
        heading = fill(plain_words(title, 400), int(across / 7.4))
        _write(sheet, drawn.x0, drawn.y1 + 12, heading, size=11.5, weight="bold", va="bottom")
    if lines := [fill(plain_words(line, 700), int(across / 4.1)) for line in caption if line]:
        text = "\n".join(lines)
        _write(sheet, drawn.x0, bottom - 10, text, size=7.5, color=MUTED, va="top", linespacing=1.4)
    whole = Bbox.union([drawn, *(one.get_window_extent() for one in sheet.texts + sheet.legends)])
    _resize(
        sheet, whole.transformed(sheet.dpi_scale_trans.inverted()).padded(0.12 if title else 0.03)
    )
    return sheet


def _resize(sheet: Sheet, whole: Bbox) -> None:
    """Move the sheet's edges to these, in inches, leaving all that is on it in place."""
    to_fraction = sheet.dpi_scale_trans.inverted() + BboxTransformFrom(whole)
    for axes in sheet.axes:
        axes.set_position(axes.bbox.transformed(to_fraction))
    sheet.set_size_inches(whole.width, whole.height)
    sheet.set_dpi(_SCREEN_DOTS_PER_INCH)


def _write(sheet: Sheet, x: float, y: float, text: str, **style: Any) -> None:
    place = x / sheet.bbox.width, y / sheet.bbox.height
    sheet.text(*place, text, transform=sheet.axes[0].transAxes, **style)


def _legend(sheet: Sheet, keys: Sequence[Key], drawn: Bbox, widest: float) -> float:
    """Draw the legend underneath, in as many columns as fit, and return its lower edge."""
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
            bbox_transform=sheet.axes[0].transAxes,
            ncols=math.ceil(len(keys) / rows),
            frameon=False,
            fontsize=8.5,
            handlelength=2.4,
            columnspacing=1.4,
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)
        extent = legend.get_window_extent()
        if extent.width <= widest or rows == len(keys):
            break
        legend.remove()
    return float(extent.y0)


def _blank(sheet: Sheet, axes: Axes, reason: str) -> None:
    sheet.set_size_inches(_WIDE[0], 1)
    axes.set_axis_off()
    axes.text(0.5, 0.5, fill(plain_words(reason, 1000), 70), ha="center", va="center", color=MUTED)
