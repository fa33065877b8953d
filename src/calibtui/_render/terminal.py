"""Draws any figure as terminal text."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, groupby, pairwise
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.table import Table as RichTable
from rich.text import Text

from calibtui._analysis.figure import Axis, Blank, Figure, Interval, Matrix, Plot, Series
from calibtui._analysis.panel import Table
from calibtui._core.text import one_line
from calibtui._render.canvas import Canvas, canvas, round_steps
from calibtui._render.chart import fitted, flow, message
from calibtui._render.layout import (
    NOTHING,
    Layout,
    broken,
    lay_out,
    shortened,
    shortened_apart,
    tick_label,
    whole_numbers,
    without_makers,
)
from calibtui._render.matrix import draw_matrix
from calibtui._render.palette import Palette
from calibtui._render.sketch import Pen, Sketch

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


_MARKERS = {"auto": "●▲■◆▼★○△□◇▽☆", "pass": "✔+", "fail": "✘×", "reference": "∘▫⋄◦"}
# Each from nearly empty to full, for the top of a bar.
_FILLS = ("▁▂▃▄▅▆▇█", "⣀⣤⣶⣿", "╻┃", "⠄⢄⢔⢕", "▖▌", "⡀⡄⡆⡇", "▗▚", "⣀⣒")


def draw_plot(plot: Plot, layout: Layout, width: int, height: int, palette: Palette) -> Text:
    pens = _pens(layout, palette)
    # Bars become marks where they are too thin to tell apart, or to show behind their intervals.
    whiskered = any(
        one.kind == "bars" and any(one.intervals) for look in layout.looks for one in look.series
    )
    bars = layout.bar_width / (layout.x[1] - layout.x[0]) * (width - 9) >= 0.8 + whiskered * 1.2
    footer = _legend(pens, width, max(1, (height - 2) // 4), palette, bars=bars)
    y_name, x_name = one_line(plot.y.label), one_line(plot.x.label)
    roomy = height - len(footer) >= 12
    header = _axis_names(y_name, "" if roomy else x_name, width)
    below = roomy and bool(x_name)
    room = height - len(footer) - bool(header) - below
    lines = 3 if room >= 13 else 2 if room >= 9 else 1
    if plot.x.categories:  # the y labels are not yet known, so allow for wide ones
        lines = len(x_ticks(plot.x, layout.x, width - 8, lines, whole=True).lines)
    else:
        lines = 1

    with canvas(width, room - lines + 1, palette) as surface:
        _y_axis(surface, plot, layout)
        ticks = x_ticks(plot.x, layout.x, surface.columns, lines, whole=whole_numbers(plot, "x"))
        _x_axis(surface, layout, ticks)
        sketch = Sketch(surface, palette)
        sketch.references(plot, layout)
        discrete = bool(plot.x.categories) or whole_numbers(plot, "x")
        spaced = discrete and surface.columns >= 8 * (layout.x[1] - layout.x[0])
        sketch.series(pens, layout.bar_width if bars else None, spaced=spaced)
        words = sketch.labels(pens, layout)
        body = list(surface.text().split("\n"))[: surface.rows + 1]
    margin = width - surface.columns
    for column, row, word, colour in words:
        index = surface.rows - 1 - row
        body[index] = _overwritten(body[index], margin + column, word, colour)
    body += [Text(" " * margin + line, palette.muted) for line in [*ticks.lines, "", ""][:lines]]
    if below:
        name = shortened(x_name, surface.columns - 2) + " →"
        indent = margin + (surface.columns - cell_len(name)) // 2
        body.append(Text(" " * indent + name, palette.muted))
    return fitted([*[Text(header, palette.muted)] * bool(header), *body, *footer], width, height)


def _pens(layout: Layout, palette: Palette) -> list[Pen]:
    colours = {
        "auto": [palette.primary, palette.warning, palette.measured, palette.confidence],
        "pass": [palette.good],
        "fail": [palette.bad],
        "reference": [palette.muted],
    }
    if not any(look.tone in ("pass", "fail") for look in layout.looks):
        colours["auto"] += [palette.bad, palette.good]
    # References are dotted, and the others take what fills are left.
    barred = [look for look in layout.looks if "bars" in look.kinds]
    quiet = [look for look in barred if look.tone == "reference"]
    loud = [look for look in barred if look.tone != "reference"]
    fills = dict(
        zip(map(id, [*loud[:1], *quiet, *loud[1:]]), cycle(_FILLS[not loud :]), strict=False)
    )
    pens = []
    for look in layout.looks:
        own, markers = colours[look.tone], _MARKERS[look.tone]
        fill = fills.get(id(look), _FILLS[0])
        colour = own[(look.number + look.number // len(markers)) % len(own)]
        pens.append(Pen(look, colour, markers[look.number % len(markers)], fill))
    return pens


def _legend(
    pens: Sequence[Pen], width: int, lines: int, palette: Palette, *, bars: bool
) -> list[Text]:
    named = [pen for pen in pens if pen.look.name]
    listed = named[: lines * width // 4]  # no more could fit

    def keys(room: int, *, bare: bool = False) -> list[Text]:
        found = []
        names = [pen.look.name for pen in listed]
        names = shortened_apart(without_makers(names) if bare else names, room)
        for pen, name in zip(listed, names, strict=True):
            filled = bars and "bars" in pen.look.kinds
            sign = pen.marker * (not filled or len(pen.look.kinds) > 1) + pen.fill[-1] * filled
            found.append(Text.assemble((sign, pen.colour), (f" {name}", palette.muted)))
        return found

    longest = max((cell_len(pen.look.name) for pen in listed), default=0)
    for room in range(max(12, min(width - 3, longest)), 11, -1):
        found = min(flow(keys(room), width), flow(keys(room, bare=True), width), key=len)
        if len(found) <= lines:
            return found
    shortest = keys(12)
    for shown in range(len(listed) - 1, -1, -1):
        rest = Text(f"+{len(named) - shown} more", palette.muted)
        found = flow([*shortest[:shown], rest], width)
        if len(found) <= lines:
            return found
    return []


def _axis_names(up: str, across: str, width: int) -> str:
    if not (up and across):
        return f"{'↑' if up else '→'} {shortened(up or across, width - 2)}" if up or across else ""
    up = shortened(up, max((width - 6) // 2, width - 6 - cell_len(across)))
    return f"↑ {up}  → {shortened(across, width - 6 - cell_len(up))}"


def _y_axis(surface: Canvas, plot: Plot, layout: Layout) -> None:
    low, high = layout.y

    def label(value: float) -> str:
        impossible = (value < 0 <= low) or (plot.y.percent and value > 1 >= high)
        return "" if impossible else tick_label(plot.y, value)

    surface.y_axis(low, high, label, finest=float(whole_numbers(plot, "y") and high - low >= 2))


def _x_axis(surface: Canvas, layout: Layout, ticks: Ticks) -> None:
    """Ticks only, on the centres of cells. Their labels are written underneath afterwards."""
    left, right = x_limits(layout.x, surface.columns)
    unit = (right - left) / (surface.columns - 1)
    columns = sorted({round((value - left) / unit) for value in ticks.values}) or [0]
    surface.x_axis(left, right, [left + column * unit for column in columns], ["."] * len(columns))


def _overwritten(line: Text, start: int, word: str, colour: str) -> Text:
    """`start` counts cells, and what was written before may hold wide characters."""
    line = line.copy()
    line.pad_right(max(0, start + cell_len(word) - line.cell_len))
    first, last = (len(set_cell_size(line.plain, end)) for end in (start, start + cell_len(word)))
    return Text.assemble(line[:first], (word, colour), line[last:])


_LONGEST = 40
_SHORTEST = 7  # a name cut below this says too little


class Ticks(NamedTuple):
    values: Sequence[float]
    lines: Sequence[str]  # the labels, from the plot's first column


def x_limits(extent: Interval, columns: int) -> Interval:
    """A column wider on each side, which keeps marks off the axis."""
    margin = (extent[1] - extent[0]) / max(columns - 3, 1)
    return extent[0] - margin, extent[1] + margin


def x_ticks(axis: Axis, extent: Interval, columns: int, lines: int, *, whole: bool) -> Ticks:
    left, right = x_limits(extent, columns)

    def column(value: float) -> int:
        return round((value - left) / (right - left) * (columns - 1))

    if axis.categories:
        names = [one_line(name) for name in axis.categories]
        return _named(names, [column(index) for index in range(len(names))], columns, lines)
    low, high = extent
    for step in round_steps(max((high - low) / max(2, min(10, columns // 10)), whole)):
        numbers = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        values = [number * step for number in numbers]
        row = _row([(column(value), tick_label(axis, value)) for value in values], columns)
        if row and len(values) > 1:
            return Ticks(values, [row])
        if row is not None:
            break
    return _ends(axis, extent, column, columns)


def _ends(axis: Axis, extent: Interval, column: Callable[[float], int], columns: int) -> Ticks:
    """One tick gives no scale, so label a round value near each end."""
    low, high = extent
    step = next(round_steps((high - low) / 10))
    values = [math.ceil(low / step - 1e-9) * step, math.floor(high / step + 1e-9) * step]
    for chosen in (values, values[:1]):
        if row := _row([(column(value), tick_label(axis, value)) for value in chosen], columns):
            return Ticks(chosen, [row])
    return Ticks([], [""])


def _named(names: Sequence[str], places: Sequence[int], columns: int, lines: int) -> Ticks:
    """Whole names if they fit, on more lines if need be; then shorter ones; then fewer."""
    everything = range(len(names))
    for whole in (names, without_makers(names)):
        if row := _row(list(zip(places, whole, strict=True)), columns):
            return Ticks(everything, [row])
    if wrapped := _wrapped(without_makers(names), places, columns, lines):
        return Ticks(everything, wrapped)
    longest = max(map(cell_len, names))
    crowded = len(names) * 2 > (columns + 1) * lines
    for width in (
        () if crowded else range(min(longest, columns, _LONGEST), min(longest, _SHORTEST) - 1, -1)
    ):
        short = shortened_apart(names, width)
        if len(set(short)) < len(set(names)):
            continue
        for count in range(1, lines + 1):
            rows = [
                _row([(places[i], short[i]) for i in everything[first::count]], columns)
                for first in range(count)
            ]
            if None not in rows:
                return Ticks(everything, [row or "" for row in rows])
    short = shortened_apart(names, 16)
    for stride in range(2, len(names) + 1):
        chosen = everything[::stride]
        if row := _row([(places[i], short[i]) for i in chosen], columns):
            return Ticks(chosen, [row])
    return Ticks([], [""])


def _wrapped(names: Sequence[str], places: Sequence[int], columns: int, lines: int) -> list[str]:
    """Each name under its own tick, broken between words; or nothing if one does not fit."""
    room = min((b - a for a, b in pairwise(places)), default=columns) - 1
    rows: list[list[tuple[int, str]]] = [[] for _ in range(lines)]
    for place, name in zip(places, names, strict=True):
        parts = broken(name, room)
        if len(parts) > lines:
            return []
        for row, part in zip(rows, parts, strict=False):
            row.append((place, part))
    written = [_row(row, columns) for row in rows if row]
    return [] if None in written else [row or "" for row in written]


def _row(labels: Sequence[tuple[int, str]], columns: int) -> str | None:
    """Each label centred on its column, or None if two would touch."""
    row = ""
    for column, label in labels:
        size = cell_len(label)
        start = max(0, min(column - (size - 1) // 2, columns - size))
        if size > columns or (row and start <= cell_len(row)):
            return None
        row += " " * (start - cell_len(row)) + label
    return row
