"""Lines against whole-number x values, with a legend, in exactly the space given."""

import math
from collections.abc import Callable, Sequence
from textwrap import wrap
from typing import NamedTuple

from rich.text import Text

from calibtui._render.canvas import Canvas, Point, canvas, round_steps
from calibtui._render.palette import Palette

_LEAST_PLOT = 5  # lines, with the x axis


class Trace(NamedTuple):
    name: str
    marker: str
    colour: str
    points: Sequence[Point]
    whiskers: Sequence[tuple[float, tuple[float, float]]] = ()  # each an x and an interval
    line: str = "braille"  # what joins the points; "" for nothing
    marked: bool = True


def amount(value: float | None, places: int = 2, *, signed: bool = True) -> str:
    """Money, without needless zeros, and with enough places that a small sum is not 0."""
    if value is None:
        return "–"
    if abs(value) < 1e-9:
        return "0"
    places = max(places, 1 - math.floor(math.log10(abs(value))))
    digits = f"{abs(value):,.{places}f}"
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return ("−" if value < 0 else "+" if signed else "") + digits


def tick_amount(value: float) -> str:
    return amount(value, 6)


def line_chart(
    traces: Sequence[Trace],
    x_range: tuple[float, float],
    notes: Sequence[str],
    width: int,
    height: int,
    palette: Palette,
    *,
    y_range: tuple[float, float] | None = None,
    y_label: Callable[[float], str] = tick_amount,
    x_label: Callable[[float], str] = lambda x: f"{x:.0f}",
    finest: tuple[float, float] = (1, 0),
    axes: str = "",
    whiskers: str = "95% CI",
) -> Text:
    """Earlier traces are drawn over later ones. The y axis covers `y_range` and every point.

    `axes` names the axes, and is the first thing dropped when room is short.
    """
    traces = [trace for trace in traces if trace.points]
    keys = [
        Text.assemble((trace.marker, trace.colour), (f" {trace.name}", palette.muted))
        for trace in traces
        if trace.name
    ]
    if any(trace.whiskers for trace in traces):
        notes = [f"│ {whiskers}", *notes]
    keys += [Text(note, palette.muted) for note in notes]
    footer = flow(keys, width)
    header = [Text(axes, palette.muted)] if axes and height - len(footer) > _LEAST_PLOT + 2 else []
    if "→" in axes and not header:
        named = flow([*keys, Text(axes[axes.index("→") :], palette.muted)], width)
        footer = named if len(named) == len(footer) else footer
    ys = [y for trace in traces for _, y in trace.points]
    ys += [y for trace in traces for _, interval in trace.whiskers for y in interval]
    ys += y_range or ()
    with canvas(width, max(_LEAST_PLOT, height - len(footer) - len(header)), palette) as plot:
        plot.y_axis(min(ys, default=0), max(ys, default=1), y_label, finest[1])
        _x_axis(plot, *x_range, finest[0], x_label)
        for trace in reversed(traces):
            if trace.line:
                plot.line(trace.points, trace.colour, trace.line)
        for trace in reversed(traces):
            for x, interval in trace.whiskers:
                plot.whisker(x, interval, trace.colour)
        for trace in reversed(traces):
            if trace.marked:
                plot.marks(trace.points, trace.marker, trace.colour)
        drawn = plot.text()
    return fitted([*header, *drawn.split("\n"), *footer], width, height)


def message(words: str, width: int, height: int, palette: Palette) -> Text:
    """What stands in for a chart that the data cannot support."""
    lines = [Text(line.center(width), palette.muted) for line in wrap(words, min(width, 60))]
    return fitted([Text()] * max(0, (height - len(lines)) // 2) + lines, width, height)


def flow(items: Sequence[Text], width: int) -> list[Text]:
    """Items side by side, on as many lines as they need."""
    lines: list[Text] = []
    for item in items:
        if lines and lines[-1].cell_len + 2 + item.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], "  ", item)
        else:
            lines.append(item)
    return lines


def fitted(lines: Sequence[Text], width: int, height: int) -> Text:
    kept = [line.copy() for line in [*lines, *[Text()] * height][: max(height, 0)]]
    for line in kept:
        line.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return Text("\n", no_wrap=True).join(kept)


def _x_axis(
    plot: Canvas, low: float, high: float, finest: float, label: Callable[[float], str]
) -> None:
    if high <= low:
        low, high = low - finest, high + finest
    room = max(1, plot.columns // (max(len(label(low)), len(label(high))) + 2))
    step = finest * next(round_steps(max(1, (high - low) / finest / room)))
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    ticks = [number * step for number in range(first, last + 1)]
    margin = (high - low) / max(plot.columns - 3, 1)  # keeps the first mark off the axis
    plot.x_axis(low - margin, high + margin, ticks, [label(tick) for tick in ticks])
