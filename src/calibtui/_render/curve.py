"""Confidence against step, for one episode or several."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.text import Text

from calibtui._core.events import Forecast
from calibtui._render.canvas import Point, canvas
from calibtui._render.palette import Palette


class Series(NamedTuple):
    name: str
    marker: str
    colour: str
    points: Sequence[Point]
    intervals: Sequence[tuple[float, float]] = ()  # one for each point, or none
    bar: str = "│"  # what they are drawn with


def forecast_points(forecasts: Iterable[Forecast]) -> list[Point]:
    return [(one.step, one.probability) for one in forecasts if one.probability is not None]


def confidence_curve(
    series: Sequence[Series],
    last_step: int,
    width: int,
    height: int,
    palette: Palette,
    cursor: int | None = None,
    flags: Sequence[tuple[int, str, str]] = (),
) -> Text:
    """Later series are drawn over earlier ones. A flag is a step, a word and a colour."""
    last_step = max(last_step, 1)
    with canvas(width, height, palette) as plot:
        ticks = _step_ticks(last_step, plot.columns)
        plot.x_axis(
            0, last_step, ticks, ["PRE", "POST"] if last_step == 1 else list(map(str, ticks))
        )
        if cursor is not None:
            plot.line([(cursor, 0), (cursor, 1)], palette.faint, "┊")
        for step, _, colour in flags:
            plot.line([(step, 0), (step, 1)], colour, "┆")
        for one in series:
            plot.line(one.points, one.colour)
            for point, interval in zip(one.points, one.intervals, strict=False):
                if interval[0] < interval[1]:
                    plot.line([(point[0], end) for end in interval], one.colour, one.bar)
        for row, (step, word, colour) in enumerate(flags):
            place = (step, 1 - row / (plot.rows - 1))
            if step > last_step / 2:
                plot.label(place, f"{word}┆", colour, "right")
            else:
                plot.label(place, f"┆{word}", colour)
        for one in series:
            crowded = len(one.points) > plot.columns // 2
            plot.marks(one.points[-1:] if crowded else one.points, one.marker, one.colour)
        return plot.text()


def legend(series: Sequence[Series], palette: Palette) -> Text:
    keys = [
        Text.assemble((one.marker, one.colour), (f" {one.name}", palette.muted))
        for one in reversed(series)
        if one.points
    ]
    return Text("  ").join(keys)


def _step_ticks(last_step: int, columns: int) -> list[int]:
    room = max(1, columns // (len(str(last_step)) + 3))
    strides = (factor * 10**power for power in range(9) for factor in (1, 2, 5))
    return list(range(0, last_step + 1, next(one for one in strides if last_step / one <= room)))
