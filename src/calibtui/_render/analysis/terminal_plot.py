"""A plot in the terminal: its axes and legend, fitted around what `terminal_sketch` draws."""

from collections.abc import Sequence
from itertools import cycle

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from calibtui._analysis.figure import Plot
from calibtui._core.text import one_line
from calibtui._render.analysis.layout import (
    Layout,
    shortened,
    shortened_apart,
    tick_label,
    whole_numbers,
    without_makers,
)
from calibtui._render.analysis.terminal_axes import Ticks, x_limits, x_ticks
from calibtui._render.analysis.terminal_sketch import Pen, Sketch
from calibtui._render.canvas import Canvas, canvas
from calibtui._render.chart import fitted, flow
from calibtui._render.palette import Palette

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
