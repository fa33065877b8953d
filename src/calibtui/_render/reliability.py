"""The reliability diagram: what was said, against how often it came true."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from calibtui._analysis.wording import bin_name
from calibtui._core.text import compact, percent
from calibtui._render.canvas import Y_LABELS_WIDTH, canvas
from calibtui._render.palette import Palette

if TYPE_CHECKING:
    from calibtui._stats.calibration import Bin

MARK = "●"


def reliability_diagram(
    bins: Sequence[Bin], width: int, height: int, palette: Palette, highlight: Bin | None = None
) -> Text:
    """A mark and a 95% interval for each bin that has forecasts, and its count underneath."""
    with canvas(width, height - 1, palette) as plot:
        ticks = [0, 0.25, 0.5, 0.75, 1] if width >= 40 else [0, 0.5, 1]
        plot.x_axis(0, 1, ticks, [f"{tick * 100:.0f}" for tick in ticks])
        plot.line([(0, 0), (1, 1)], palette.faint)
        columns = _columns(bins, plot.columns)
        xs = [column / (plot.columns - 1) for column in columns]
        for x, found in zip(xs, bins, strict=True):
            plot.whisker(x, found.interval, palette.muted)
        for x, found in zip(xs, bins, strict=True):
            chosen = found == highlight
            colour = palette.warning if chosen else palette.confidence
            plot.marks([(x, found.accuracy)], "◉" if chosen else MARK, colour)
        chart = plot.text()
    chart.append("\n")
    chart.append(_counts_row(bins, columns, plot.columns), palette.muted)
    return chart


def bin_table(bins: Sequence[Bin], palette: Palette, *, means: bool = True) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1), header_style=palette.muted)
    for heading in ("said", "n", *["mean"] * means, "passed", "95% CI"):
        table.add_column(heading, justify="right", no_wrap=True)
    for found in bins:
        table.add_row(
            bin_label(found),
            f"{found.episodes:,}",
            *[percent(found.confidence)] * means,
            percent(found.accuracy),
            Text(rate_interval(found.interval), palette.muted),
        )
    return table


def bin_label(found: Bin) -> str:
    return bin_name(found.low, found.high)


def rate_interval(interval: tuple[float, float]) -> str:
    return f"{percent(interval[0]).removesuffix('%')}–{percent(interval[1])}"


def _columns(bins: Sequence[Bin], available: int) -> list[int]:
    """Where each mark goes. Neighbours that would share a cell move apart, so none is hidden."""
    columns = [round(found.confidence * (available - 1)) for found in bins]
    for index in range(1, len(columns)):
        columns[index] = max(columns[index], columns[index - 1] + 1)
    limit = available
    for index in reversed(range(len(columns))):
        limit = columns[index] = max(0, min(columns[index], limit - 1))
    return columns


def _counts_row(bins: Sequence[Bin], columns: Sequence[int], available: int) -> str:
    """Counts under their marks, or nothing if they cannot all fit: half a count would mislead."""
    counts = [compact(found.episodes) for found in bins]
    starts, edge = [], 0
    for count, column in zip(counts, columns, strict=True):
        starts.append(max(edge, column - (len(count) - 1) // 2))
        edge = starts[-1] + len(count) + 1
    edge = available + 1
    for index in reversed(range(len(starts))):
        edge = starts[index] = min(starts[index], edge - len(counts[index]) - 1)
    if not counts or starts[0] < 0:
        return ""
    row = ""
    for count, start in zip(counts, starts, strict=True):
        row = row.ljust(start) + count
    return "n".rjust(Y_LABELS_WIDTH - 1) + " " + row
