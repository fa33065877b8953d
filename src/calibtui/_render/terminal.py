"""Draws any figure as terminal text."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, pairwise, product
from textwrap import wrap
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from calibtui._analysis.figure import (
    Axis,
    Blank,
    Figure,
    Interval,
    Matrix,
    Multiples,
    Plot,
    Series,
    Waterfall,
)
from calibtui._core.text import compact, one_line
from calibtui._render.canvas import Canvas, canvas, round_steps
from calibtui._render.layout import (
    NOTHING,
    Layout,
    bar_rows,
    broken,
    fitted,
    flow,
    lay_out,
    shortened,
    shortened_apart,
    tick_label,
    tick_unit,
    without_makers,
)
from calibtui._render.matrix import draw_matrix
from calibtui._render.palette import Palette
from calibtui._render.sketch import Pen, Sketch

_LEAST_WIDTH, _LEAST_HEIGHT = 24, 7
_LEAST_BARE_WIDTH, _LEAST_BARE_HEIGHT = 14, 5
_LEAST_MULTIPLE = 22, 11
_LONGEST_NAME, _SHORTEST_NAME = 40, 7  # of a category; cut any shorter, it says too little
_MARKERS = {
    "auto": "●▲■◆▼★○△□◇▽☆",
    "pass": "✔+",
    "fail": "✘×",
    "stated": "◆◇",
    "measured": "●○",
    "notable": "◉○",
    "plain": "◉○",
    "reference": "∘▫⋄◦",
}
# Each from nearly empty to full, for the top of a bar.
_FILLS = ("▁▂▃▄▅▆▇█", "⣀⣤⣶⣿", "╻┃", "⠄⢄⢔⢕", "▖▌", "⡀⡄⡆⡇", "▗▚", "⣀⣒")
_STEP_FILLS = {"auto": "█", "fail": "░", "pass": "▒"}


def draw_figure(
    figure: Figure, width: int, height: int, palette: Palette, *, bare: bool = False
) -> Text:
    """Draw a figure in exactly `width` by `height` cells, from any thread.

    A `bare` plot has no legend and no axis names, and shows its axes before it has any point.
    """
    width, height = max(width, 1), max(height, 1)
    least = (_LEAST_BARE_WIDTH, _LEAST_BARE_HEIGHT) if bare else (_LEAST_WIDTH, _LEAST_HEIGHT)
    if isinstance(figure, Blank):
        return _message(one_line(figure.reason, 1000), width, height, palette)
    if width < least[0] or height < least[1]:
        return _message("" if bare else "No room for the chart.", width, height, palette)
    if isinstance(figure, Waterfall):
        return _waterfall(figure, width, height, palette)
    if isinstance(figure, Multiples):
        return _multiples(figure, width, height, palette)
    if isinstance(figure, Matrix):
        if figure.names:
            return draw_matrix(figure, width, height, palette)
    elif (layout := lay_out(figure)).looks or bare:
        return _plot(figure, layout, width, height, palette, bare=bare)
    return _message(NOTHING, width, height, palette)


def legend(plot: Plot, palette: Palette) -> Text:
    """Draw a plot's keys on one line, to set beside it where it is drawn bare."""
    pens = [pen for pen in _pens(lay_out(plot), palette) if pen.look.name]
    return Text("  ").join(_key(pen, pen.look.name, palette, bars=True) for pen in pens)


def _message(words: str, width: int, height: int, palette: Palette) -> Text:
    lines = [Text(line.center(width), palette.muted) for line in wrap(words, min(width, 60))]
    return fitted([Text()] * max(0, (height - len(lines)) // 2) + lines, width, height)


def _waterfall(figure: Waterfall, width: int, height: int, palette: Palette) -> Text:
    steps = figure.steps
    keys = [
        Text.assemble((_STEP_FILLS[tone], palette.of_tone(tone)), (f" {key}", palette.muted))
        for key, tone in {step.key: step.tone for step in steps}.items()
    ]
    footer = flow([*keys, *(Text(note, palette.muted) for note in figure.notes)], width)
    names, digits = max(len(step.name) for step in steps), max(len(step.label) for step in steps)
    cells = max(1, width - names - digits - 2)
    ends = [0.0, *(end for step in steps for end in (step.start, step.end))]
    scale = cells / (max(ends) - min(ends) or 1)
    room = height - len(footer)
    lines = [Text()] * (room > len(steps))  # keeps the first bar off whatever is above
    each = max(1, (room - len(lines)) // len(steps))
    for step in steps:
        left, right = sorted(round((end - min(ends)) * scale) for end in (step.start, step.end))
        length = max(right - left, step.end != step.start)
        fill = _STEP_FILLS[step.tone] * length, palette.of_tone(step.tone)
        bar = Text.assemble(" " * min(left, cells - length), fill)
        if min(ends) < 0:  # or a loss would look like a profit
            zero = min(round(-min(ends) * scale), cells - 1)
            bar = _overwritten(bar, zero, "│", palette.text)
        label = f"{step.name:<{names}} {step.label:>{digits}} "
        colour = palette.text if step.tone == "auto" else palette.muted
        lines.append(Text.assemble((label, colour), bar))
        lines += [Text.assemble(" " * len(label), bar)] * (min(each, 3) - 2)
        lines += [Text()] * (each > 1)
    return fitted([*lines, *footer], width, height)


def _multiples(figure: Multiples, width: int, height: int, palette: Palette) -> Text:
    """Draw the plots as large as lets all fit, or else as many as fit at the smallest size."""
    count, (least_width, least_height) = len(figure.plots), _LEAST_MULTIPLE

    def footer(shown: int) -> list[Text]:
        first = figure.plots[0][1]
        words = [f"↑ {one_line(first.y.label)}", f"→ {one_line(first.x.label)}"]
        words += [f"{shown} of {count} shown; filter for others"] * (shown < count)
        return flow([Text(word, palette.muted) for word in words], width)

    room, most = height - len(footer(max(count - 1, 1))), max(width // least_width, 1)
    grids = [
        (rows, min(-(-count // rows), most)) for rows in range(1, max(room // least_height, 1) + 1)
    ]
    rows, columns = max(
        grids,
        key=lambda grid: (
            min(grid[0] * grid[1], count),
            min(width // grid[1], 2 * room // grid[0]),
        ),
    )
    shown, each = figure.plots[: rows * columns], width // columns
    names = shortened_apart([one_line(name) for name, _ in figure.plots], each - 2)
    # Any taller, a square would leave a gap under its name.
    tall = min(room // rows - 1, each // 2 + 2)
    cells = [
        [
            Text(name.center(each), "bold"),
            *draw_figure(plot, each, tall, palette, bare=True).split("\n"),
        ]
        for name, (_, plot) in zip(names, shown, strict=False)
    ]
    lines = [
        Text().join(fitted([part], each, 1) for part in parts)
        for first in range(0, len(cells), columns)
        for parts in zip(*cells[first : first + columns], strict=False)
    ]
    lines += footer(len(shown))
    return fitted([Text()] * ((height - len(lines)) // 2) + lines, width, height)


def _plot(
    plot: Plot, layout: Layout, width: int, height: int, palette: Palette, *, bare: bool
) -> Text:
    pens = _pens(layout, palette)
    series = [one for look in layout.looks for one in look.series]
    # Bars become marks where they are too thin to tell apart, or to show behind their intervals.
    whiskered = any(one.kind == "bars" and any(one.intervals) for one in series)
    bars = layout.bar_width / (layout.x[1] - layout.x[0]) * (width - 9) >= 0.8 + whiskered * 1.2
    counted = any(one.counts for one in series) and (height >= 16 or not plot.histogram)
    beneath = bool(plot.histogram) * ((height >= 9) + (height >= 22))
    footer = [] if bare else _legend(pens, plot.notes, width, height, palette, bars=bars)
    room = height - len(footer) - counted - beneath
    y_name, x_name = one_line(plot.y.label), one_line(plot.x.label)
    if bare or (len(footer) > 1 and room <= _LEAST_HEIGHT):  # the legend matters more
        y_name = x_name = ""
    below = room >= 12 and bool(x_name)
    header = _axis_names(y_name, "" if below else x_name, width)
    room -= bool(header) + below
    lines, unit = 1, tick_unit(plot, "x")
    if plot.x.categories:  # the y labels are not yet known, so allow for wide ones
        most = 3 if room >= 13 else 2 if room >= 9 else 1
        lines = len(_x_ticks(plot.x, layout.x, width - 8, most, unit).lines)

    whole = width
    if plot.sides and room >= 9:  # any lower, a square would have no room for its marks
        room, width = _square(room, width)

    with canvas(width, room - lines + 1, palette) as surface:
        _y_axis(surface, plot, layout)
        ticks = _x_ticks(plot.x, layout.x, surface.columns, lines, unit)
        surface.x_axis(*_x_limits(layout.x, surface.columns), ticks.values)
        pens, counts = _counted_apart(pens, surface)
        sketch = Sketch(surface, palette)
        sketch.references(plot, layout)
        discrete = bool(plot.x.categories) or unit == 1
        spaced = discrete and surface.columns >= 8 * (layout.x[1] - layout.x[0])
        sketch.series(pens, layout.bar_width if bars else None, spaced=spaced)
        words = sketch.labels(pens, layout) + sketch.sides(plot.sides)
        bars_beneath = _histogram(plot.histogram, surface, beneath) if beneath else []
        body = list(surface.text().split("\n"))[: surface.rows + 1]
    margin = width - surface.columns
    for column, row, word, colour in words:
        index = surface.rows - 1 - row
        body[index] = _overwritten(body[index], margin + column, word, colour)
    body += [Text(" " * margin + line, palette.muted) for line in [*ticks.lines, "", ""][:lines]]
    body += [Text(" " * margin + row, palette.primary) for row in bars_beneath]
    if counted:
        body.append(Text(counts and "n ".rjust(margin) + counts, palette.muted))
    if below:
        name = shortened(x_name, surface.columns - 2) + " →"
        indent = margin + (surface.columns - cell_len(name)) // 2
        body.append(Text(" " * indent + name, palette.muted))
    drawn = [*[Text(header, palette.muted)] * bool(header), *body]
    drawn = [Text(" " * ((whole - width) // 2)) + line for line in drawn] + footer
    return fitted([Text()] * ((height - len(drawn)) // 2) + drawn, whole, height)


def _square(height: int, width: int) -> tuple[int, int]:
    """Shrink a plot until its axes are of one length, with ticks evenly apart.

    A cell is twice as tall as it is wide.
    """
    gaps = max(min(height - 3, (width - 8) // 2), 2)
    gaps -= gaps % (4 if gaps >= 12 and gaps % 4 < 2 else 2)
    return gaps + 3, 2 * gaps + 8


def _histogram(counts: Sequence[int], surface: Canvas, rows: int) -> list[str]:
    """Where two bars fall in one column, it shows the taller, since a sum would be a false peak."""
    columns = [0] * surface.columns
    for at, count in enumerate(counts):
        column = round(surface.place((at / (len(counts) - 1), 0))[0])
        columns[column] = max(columns[column], count)
    return bar_rows(columns, rows, max(*columns, 1))


def _pens(layout: Layout, palette: Palette) -> list[Pen]:
    tones = {look.tone for look in layout.looks}
    tones |= {"pass", "fail"} if tones & {"pass", "fail"} else set()
    spare = [one for one in ("notable", "measured", "stated", "fail", "pass") if one not in tones]
    # References are dotted, and the others take what fills are left.
    barred = [look for look in layout.looks if "bars" in look.kinds]
    quiet = [look for look in barred if look.tone == "reference"]
    loud = [look for look in barred if look.tone != "reference"]
    fills = dict(
        zip(map(id, [*loud[:1], *quiet, *loud[1:]]), cycle(_FILLS[not loud :]), strict=False)
    )
    pens = []
    for look in layout.looks:
        own = ["auto", *spare] if look.tone == "auto" else [look.tone]
        markers = look.series[0].marker or ("┄" if "guide" in look.kinds else _MARKERS[look.tone])
        turn = look.number + look.number // len(_MARKERS[look.tone])
        colour, marker = palette.of_tone(own[turn % len(own)]), markers[look.number % len(markers)]
        pens.append(Pen(look, colour, marker, fills.get(id(look), _FILLS[0])))
    return pens


def _key(pen: Pen, name: str, palette: Palette, *, bars: bool) -> Text:
    filled = bars and "bars" in pen.look.kinds
    sign = pen.marker * (not filled or len(pen.look.kinds) > 1) + pen.fill[-1] * filled
    return Text.assemble((sign, pen.colour), (f" {name}", palette.muted))


def _legend(
    pens: Sequence[Pen],
    notes: Sequence[str],
    width: int,
    height: int,
    palette: Palette,
    *,
    bars: bool,
) -> list[Text]:
    """Fit the keys to a quarter of the height: by shorter names, then more lines, then fewer."""
    lines = max(1, (height - 2) // 4)
    named = [pen for pen in pens if pen.look.name]
    listed = named[: max(lines, 3) * width // 4]  # no more could fit
    remarks = [Text(one_line(note), palette.muted) for note in notes]

    def keys(names: Sequence[str], room: int) -> list[Text]:
        short = zip(listed, shortened_apart(names, room), strict=True)
        return [_key(pen, name, palette, bars=bars) for pen, name in short]

    whole = [pen.look.name for pen in listed]
    brief = [pen.look.series[0].short_name or pen.look.name for pen in listed]
    longest = max(12, min(width - 3, max(map(cell_len, whole), default=0)))
    generous = max(lines, min(3, height - _LEAST_BARE_HEIGHT))
    for most, room in product([generous] if notes else [lines, generous], range(longest, 11, -1)):
        ways = [*[whole] * (room == longest), brief, without_makers(brief)]
        found = min((flow([*keys(names, room), *remarks], width) for names in ways), key=len)
        if len(found) <= most:
            return found
    shortest = keys(brief, 12)
    for shown in range(len(listed) - 1, -1, -1):
        rest = Text(f"+{len(named) - shown} more", palette.muted)
        found = flow([*shortest[:shown], rest, *remarks], width)
        if len(found) <= lines:
            return found
    return flow(remarks, width)


def _axis_names(up: str, across: str, width: int) -> str:
    if not (up and across):
        return f"{'↑' if up else '→'} {shortened(up or across, width - 2)}" if up or across else ""
    up = shortened(up, max((width - 6) // 2, width - 6 - cell_len(across)))
    return f"↑ {up}  → {shortened(across, width - 6 - cell_len(up))}"


def _y_axis(surface: Canvas, plot: Plot, layout: Layout) -> None:
    low, high = layout.y
    up_to_one = plot.y.percent or ((plot.y.limits or (0, 0))[1] == 1 and not plot.y.signed)

    def label(value: float) -> str:
        impossible = (value < 0 <= low) or (up_to_one and value > 1 >= high)
        return "" if impossible else tick_label(plot.y, value)

    unit = tick_unit(plot, "y")
    if (low, high, unit) == (0, 1, 0.25):
        surface.y_axis_in_quarters(label)
    else:
        surface.y_axis(low, high, label, finest=unit * (high - low >= 2 * unit))


def _counted_apart(pens: list[Pen], surface: Canvas) -> tuple[list[Pen], str]:
    """Give each point that has a count its own column, and write the counts under them.

    The line of counts is empty if they cannot all fit, since half a count would mislead.
    """
    series = [one for pen in pens for one in pen.look.series]
    points = sorted(pair for one in series for pair in zip(one.x, one.counts, strict=False))
    if not points:
        return pens, ""
    wanted = [round(surface.place((x, 0))[0]) for x, _ in points]
    columns = [max(0, at) for at in _packed(wanted, [1] * len(points), surface.columns)]
    moved = {x: surface.point(at, 0)[0] for (x, _), at in zip(points, columns, strict=True)}

    def apart(one: Series) -> Series:
        return replace(one, x=[moved[x] for x in one.x]) if one.counts else one

    pens = [
        pen._replace(look=replace(pen.look, series=list(map(apart, pen.look.series))))
        for pen in pens
    ]
    words = [compact(count) for _, count in points]
    wanted = [at - (len(word) - 1) // 2 for word, at in zip(words, columns, strict=True)]
    starts, row = _packed(wanted, [len(word) + 1 for word in words], surface.columns + 1), ""
    for word, start in zip(words, starts, strict=True):
        row = row.ljust(start) + word
    return pens, row if starts[0] >= 0 else ""


def _packed(wanted: Sequence[int], sizes: Sequence[int], room: int) -> list[int]:
    """Move things in a row until none overlaps. The first starts below 0 if they do not fit."""
    starts, edge = [], 0
    for start, size in zip(wanted, sizes, strict=True):
        starts.append(max(edge, start))
        edge = starts[-1] + size
    for index in reversed(range(len(starts))):
        room = starts[index] = min(starts[index], room - sizes[index])
    return starts


def _overwritten(line: Text, start: int, word: str, colour: str) -> Text:
    """Write a word over a line. `start` counts cells, since the line may hold wide characters."""
    line = line.copy()
    line.pad_right(max(0, start + cell_len(word) - line.cell_len))
    first, last = (len(set_cell_size(line.plain, end)) for end in (start, start + cell_len(word)))
    return Text.assemble(line[:first], (word, colour), line[last:])


class _Ticks(NamedTuple):
    values: Sequence[float]
    lines: Sequence[str]  # the labels, from the plot's first column


def _x_limits(extent: Interval, columns: int) -> Interval:
    """Widen a range by a column on each side, which keeps marks off the axis."""
    margin = (extent[1] - extent[0]) / max(columns - 3, 1)
    return extent[0] - margin, extent[1] + margin


def _x_ticks(axis: Axis, extent: Interval, columns: int, lines: int, unit: float) -> _Ticks:
    left, right = _x_limits(extent, columns)

    def column(value: float) -> int:
        return round((value - left) / (right - left) * (columns - 1))

    if axis.categories:
        names = [one_line(name) for name in axis.categories]
        return _named(names, [column(index) for index in range(len(names))], columns, lines)
    low, high = extent
    room = max(len(tick_label(axis, end)) for end in extent) + 2 if axis.unit else 10
    least = (high - low) / max(2, min(20 if axis.unit else 10, columns // room))
    steps = (unit * n for n in round_steps(max(least / unit, 1))) if unit else round_steps(least)
    for step in steps:
        numbers = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        values = [number * step for number in numbers]
        row = _row([(column(value), tick_label(axis, value)) for value in values], columns)
        if row and len(values) > 1:
            return _Ticks(values, [row])
        if row is not None:
            break
    return _ends(axis, extent, column, columns)


def _ends(axis: Axis, extent: Interval, column: Callable[[float], int], columns: int) -> _Ticks:
    """Label a round value near each end, since one tick gives no scale."""
    low, high = extent
    step = next(round_steps((high - low) / 10))
    values = [math.ceil(low / step - 1e-9) * step, math.floor(high / step + 1e-9) * step]
    for chosen in (values, values[:1]):
        if row := _row([(column(value), tick_label(axis, value)) for value in chosen], columns):
            return _Ticks(chosen, [row])
    return _Ticks([], [""])


def _named(names: Sequence[str], places: Sequence[int], columns: int, lines: int) -> _Ticks:
    """Label categories by whole names, on more lines if need be; then shorter ones; then fewer."""
    everything = range(len(names))
    for whole in (names, without_makers(names)):
        if row := _row(list(zip(places, whole, strict=True)), columns):
            return _Ticks(everything, [row])
    if wrapped := _wrapped(without_makers(names), places, columns, lines):
        return _Ticks(everything, wrapped)
    longest = max(map(cell_len, names))
    crowded = len(names) * 2 > (columns + 1) * lines
    for width in (
        ()
        if crowded
        else range(min(longest, columns, _LONGEST_NAME), min(longest, _SHORTEST_NAME) - 1, -1)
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
                return _Ticks(everything, [row or "" for row in rows])
    short = shortened_apart(names, 16)
    for stride in range(2, len(names) + 1):
        chosen = everything[::stride]
        if row := _row([(places[i], short[i]) for i in chosen], columns):
            return _Ticks(chosen, [row])
    return _Ticks([], [""])


def _wrapped(names: Sequence[str], places: Sequence[int], columns: int, lines: int) -> list[str]:
    """Break each name between words under its own tick, or give nothing if one does not fit."""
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
    """Centre each label on its column, or return None if two would touch."""
    row = ""
    for column, label in labels:
        size = cell_len(label)
        start = max(0, min(column - (size - 1) // 2, columns - size))
        if size > columns or (row and start <= cell_len(row)):
            return None
        row += " " * (start - cell_len(row)) + label
    return row
