"""A view's figure and table as Rich renderables."""

from dataclasses import replace
from itertools import groupby

from rich.table import Table as RichTable
from rich.text import Text

from calibtui._analysis.figure import Blank, Figure, Matrix, Plot, Series
from calibtui._analysis.panel import Table
from calibtui._core.text import one_line
from calibtui._render.analysis.layout import NOTHING, lay_out
from calibtui._render.analysis.terminal_matrix import draw_matrix
from calibtui._render.analysis.terminal_plot import draw_plot
from calibtui._render.chart import message
from calibtui._render.palette import Palette

_LEAST_WIDTH, _LEAST_HEIGHT = 30, 7
_VAGUE = 0.6  # the interval of a rate from one or two episodes is always wider


def draw_figure(figure: Figure, width: int, height: int, palette: Palette) -> Text:
    """Exactly `width` by `height` cells. It may be called from any thread."""
    width, height = max(width, 1), max(height, 1)
    if isinstance(figure, Blank):
        return message(one_line(figure.reason, 1000), width, height, palette)
    if width < _LEAST_WIDTH or height < _LEAST_HEIGHT:
        return message("No room for the chart.", width, height, palette)
    if isinstance(figure, Matrix):
        if figure.names:
            return draw_matrix(figure, width, height, palette)
    elif layout := lay_out(figure := _uncluttered(figure)):
        return draw_plot(figure, layout, width, height, palette)
    return message(NOTHING, width, height, palette)


def _uncluttered(plot: Plot) -> Plot:
    """Among several curves, the lines and bars of vague marks would bury the rest."""
    curves = [one for one in plot.series if one.kind == "line and points" and one.intervals]
    if not (plot.diagonal and plot.y.percent and len(curves) > 1):
        return plot
    series: list[Series] = []
    for one in plot.series:
        vague = [bool(ends and ends[1] - ends[0] > _VAGUE) for ends in one.intervals]
        if one not in curves or not any(vague):
            series.append(one)
            continue
        # No line passes over a vague mark: rates near a half are vaguest, so it would be biased.
        for loose, run in groupby(range(len(vague)), vague.__getitem__):
            part = _only(one, list(run))
            series.append(replace(part, kind="points", intervals=()) if loose else part)
    if series == list(plot.series):
        return plot
    label = f"{plot.y.label} (a loose mark's interval is over {_VAGUE * 100:.0f} points)"
    return replace(plot, series=series, y=replace(plot.y, label=label))


def _only(one: Series, kept: list[int]) -> Series:
    return replace(
        one,
        x=[one.x[at] for at in kept],
        y=[one.y[at] for at in kept],
        intervals=[one.intervals[at] for at in kept],
        labels=[one.labels[at] for at in kept if one.labels],
    )


def answer_table(table: Table, palette: Palette) -> RichTable:
    """Where room is short, names and numbers run on to another line. Neither is cropped."""
    drawn = RichTable(box=None, pad_edge=False, padding=(0, 1), header_style=palette.muted)
    for index, heading in enumerate(table.headings):
        name = index < table.names
        drawn.add_column(
            Text(one_line(heading)), justify="left" if name else "right", overflow="fold"
        )
    for row in table.rows:
        drawn.add_row(*(Text(one_line(cell, 1000)) for cell in row.cells))
    return drawn
