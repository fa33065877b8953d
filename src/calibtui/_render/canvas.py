"""A thin, safe way to draw one plotext figure and get Rich text back."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from rich.color import Color
from rich.style import Style
from rich.text import Text

from calibtui._render.palette import Palette

Point = tuple[float, float]

# plotext has one global figure, and sharing it between threads crashes the process.
_figure_lock = threading.Lock()

_Y_LABELS_WIDTH = 4  # "100" and the axis
_X_LABELS_HEIGHT = 2


class Canvas:
    """A grid of cells with two axes. Call `y_axis` and then `x_axis` before drawing on it."""

    def __init__(self, plotext: Any, width: int, height: int, palette: Palette) -> None:
        self._plotext = plotext
        self._palette = palette
        self._limits: dict[str, tuple[float, float]] = {}
        self._width = max(width, _Y_LABELS_WIDTH + 2)
        self.columns = max(width - _Y_LABELS_WIDTH, 2)
        self.rows = max(height - _X_LABELS_HEIGHT, 2)
        plotext.terminal.limit(False, False)
        self._figure = figure = plotext.figure
        figure.clear()
        figure.theme("colorless")
        figure.plot_size(self.columns + _Y_LABELS_WIDTH, self.rows + _X_LABELS_HEIGHT)
        figure.axes(True, pixel=self._pixel(palette.faint))
        figure.axes(False, side=1)

    def x_axis(self, low: float, high: float, ticks: Sequence[float]) -> None:
        """Set the range, with each tick on the centre of a cell. The caller labels them."""
        unit = (high - low) / (self.columns - 1)
        columns = sorted({round((value - low) / unit) for value in ticks}) or [0]
        self._ruler("x", low, high, [low + at * unit for at in columns], ["."] * len(columns))

    def y_axis(
        self, low: float, high: float, label: Callable[[float], str], finest: float = 0
    ) -> None:
        """Cover `low`..`high` with round ticks, at least `finest` apart, each exactly on a row.

        A tick whose label is empty is left out.
        Wider labels leave fewer columns, so call this before reading `columns`.
        """
        low, high, ticks = _ticks_on_rows(low, high, max(self.rows - 1, 2), finest)
        self._y_ruler(low, high, ticks, label)

    def y_axis_in_quarters(self, label: Callable[[float], str]) -> None:
        """Run from 0 to 1 over the whole height, with ticks on the rows nearest to the quarters."""
        gaps = self.rows - 1
        quarters = gaps >= 20 or gaps in (12, 16)  # or they would be plainly uneven
        ticks = (
            (0, 0.25, 0.5, 0.75, 1) if quarters else (0, 0.5, 1) if gaps not in (1, 3) else (0, 1)
        )
        snapped = {round(round(tick * gaps) / gaps, 12): tick for tick in ticks}
        self._y_ruler(0, 1, list(snapped), lambda at: label(snapped[at]))

    def _y_ruler(
        self, low: float, high: float, ticks: Sequence[float], label: Callable[[float], str]
    ) -> None:
        named = {tick: label(round(tick, 12)) for tick in ticks}
        ticks = [tick for tick in ticks if named[tick]]  # plotext fails on a blank label
        labels = [named[tick].rjust(_Y_LABELS_WIDTH - 1) for tick in ticks]
        self.columns = self._width - 1 - max(map(len, labels), default=0)
        self._ruler("y", low, high, ticks, labels)

    def place(self, point: Point) -> Point:
        """Return the column and row, from the bottom left. Both are whole at a cell's centre."""
        (left, right), (bottom, top) = self._limits["x"], self._limits["y"]
        return (
            (point[0] - left) / (right - left) * (self.columns - 1),
            (point[1] - bottom) / (top - bottom) * (self.rows - 1),
        )

    def point(self, column: float, row: float) -> Point:
        """The reverse of `place`."""
        (left, right), (bottom, top) = self._limits["x"], self._limits["y"]
        return (
            left + (right - left) * column / (self.columns - 1),
            bottom + (top - bottom) * row / (self.rows - 1),
        )

    def line(self, points: Sequence[Point], colour: str, marker: str = "braille") -> None:
        if len(points) > 1:
            self._figure.draw(self._signal(points, marker, colour).lines())

    def marks(self, points: Sequence[Point], marker: str, colour: str) -> None:
        if points:
            self._figure.draw(self._signal(points, marker, colour))

    def text(self) -> Text:
        drawn = Text.from_ansi(self._figure.build().string().rstrip("\n"))
        drawn.no_wrap = True
        # plotext puts a coloured axis on white, and has no way to ask for no background.
        drawn.spans = [
            span._replace(style=Style(color=span.style.color))
            for span in drawn.spans
            if isinstance(span.style, Style)
        ]
        return drawn

    def _ruler(
        self, axis: str, low: float, high: float, ticks: Sequence[float], labels: Sequence[str]
    ) -> None:
        self._limits[axis] = (low, high)
        ruler = self._figure.ruler(axis)
        ruler.lim(low, high)
        ruler.ticks(list(ticks), list(labels))
        ruler.pixel(self._pixel(self._palette.muted))

    def _signal(self, points: Sequence[Point], marker: str, colour: str) -> Any:
        if not all(math.isfinite(value) for point in points for value in point):
            raise ValueError("plotext aborts the process on a point that is not finite")
        xs, ys = zip(*points, strict=True)
        style = self._plotext.marker(marker, self._pixel(colour))
        return self._figure.signal(list(xs), list(ys), marker=style)

    def _pixel(self, colour: str) -> Any:
        triplet = Color.parse(colour).triplet
        return self._plotext.pixel(tuple(triplet)) if triplet else self._plotext.pixel()


def round_steps(least: float) -> Iterator[float]:
    """Yield 1, 2 and 5 times the powers of ten, from `least` up."""
    start = math.floor(math.log10(least))
    steps = (factor * 10.0**power for power in range(start, start + 9) for factor in (1, 2, 5))
    return (step for step in steps if step >= least * (1 - 1e-9))


def _ticks_on_rows(
    low: float, high: float, gaps: int, finest: float
) -> tuple[float, float, list[float]]:
    """Find the tightest limits around `low`..`high` that put two or more round ticks on rows."""
    fits = []
    for step in islice(round_steps(max(finest, (high - low) / min(gaps, 9))), 5):
        for stride in range(1 if gaps < 8 else 2, gaps + 1):  # rows from tick to tick
            unit = step / stride
            first, last = math.floor(low / unit + 1e-9), math.ceil(high / unit - 1e-9)
            spare = gaps - (last - first)
            first -= spare // 2 if low else 0
            ticks = [row * unit for row in range(first, first + gaps + 1) if row % stride == 0]
            if spare >= 0 and len(ticks) > 1:
                # Two ticks are hard to read between, so a third is worth some height.
                inside = sum(low - unit / 2 <= tick <= high + unit / 2 for tick in ticks)
                slack = round(unit / (high - low) * (1 if inside > 2 else 1.25), 9)
                fits.append((slack, stride, first * unit, unit, ticks))
    *_, bottom, unit, ticks = min(fits)
    return bottom, bottom + gaps * unit, ticks


@contextmanager
def canvas(width: int, height: int, palette: Palette) -> Iterator[Canvas]:
    with _figure_lock:
        import plotext  # slow to import

        yield Canvas(plotext, width, height, palette)
