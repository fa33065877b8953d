"""The reliability diagram: what was said, against how often it came true. It loads no numpy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from calibtui._analysis.figure import Axis, Plot, Series, Tone, probability_axis
from calibtui._analysis.panel import Row, Styled, Table
from calibtui._analysis.wording import bin_name, rate_span
from calibtui._core.text import percent, stated_percent

if TYPE_CHECKING:
    from calibtui._stats.calibration import Bin


def reliability_plot(series: Sequence[Series], histogram: Sequence[int]) -> Plot:
    """Set one forecaster's series on the axes that every reliability diagram has."""
    x, y = probability_axis("stated confidence"), probability_axis("pass rate")
    return Plot(x, y, series, diagonal=True, sides=("too modest", "too sure"), histogram=histogram)


def reliability_figure(
    bins: Sequence[Bin], histogram: Sequence[int] = (), stated: float | None = None
) -> Plot:
    """Chart a mark, a 95% interval and a count for each bin. That which holds `stated` is lit."""

    def marks(chosen: Sequence[Bin], tone: Tone, marker: str) -> Series:
        return Series(
            "",
            [one.confidence for one in chosen],
            [one.accuracy for one in chosen],
            intervals=[one.interval for one in chosen],
            counts=[one.episodes for one in chosen],
            tone=tone,
            marker=marker,
        )

    lit = [one for one in bins if stated is not None and one.low <= stated <= one.high][:1]
    rest = [one for one in bins if one not in lit]
    return reliability_plot([marks(lit, "notable", "◆"), marks(rest, "stated", "")], histogram)


def yes_no_figure(bins: Sequence[Bin]) -> Plot:
    """Chart the four counts of yes/no judgements, which have no reliability diagram."""
    places = [int(one.confidence < 0.5) for one in bins]
    passes = [round(one.accuracy * one.count) for one in bins]
    fails = [one.count - passed for one, passed in zip(bins, passes, strict=True)]

    def bars(name: str, counts: list[int], tone: Tone) -> Series:
        return Series(name, places, counts, "bars", labels=[f"{n:,}" for n in counts], tone=tone)

    return Plot(
        Axis("", categories=("said yes", "said no")),
        Axis("forecasts", (0, 1.2 * max([*passes, *fails, 2])), unit=1),  # room for the labels
        [bars("passed", passes, "pass"), bars("failed", fails, "fail")],
    )


def bin_table(bins: Sequence[Bin], *, means: bool = True) -> Table:
    rows = [
        [
            extent(one.low, one.high),
            f"{one.episodes:,}",
            *[percent(one.confidence)] * means,
            percent(one.accuracy),
            Styled(rate_span(one.interval), "reference"),
        ]
        for one in bins
    ]
    return Table(["said", "n", *["mean"] * means, "passed", "95% CI"], list(map(Row, rows)), 0)


def extent(lowest: float, highest: float) -> str:
    low, high = stated_percent(lowest), stated_percent(highest)
    return high if low == high else f"{low.removesuffix('%')}–{high}"


def bin_label(found: Bin) -> str:
    return bin_name(found.low, found.high)
