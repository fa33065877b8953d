"""Ticks and their labels in the terminal. A label is shown whole, shortened or not at all."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len

from calibtui._analysis.figure import Axis, Interval
from calibtui._core.text import one_line
from calibtui._render.analysis.layout import broken, shortened_apart, tick_label, without_makers
from calibtui._render.canvas import round_steps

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
