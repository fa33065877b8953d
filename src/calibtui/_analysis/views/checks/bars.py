"""Bars for the groups that a check finds worst."""

from collections.abc import Sequence

from calibtui._analysis.figure import Axis, Plot, Series, Tone
from calibtui._analysis.wording import (
    MOST_PLOTTED,
)

Bars = list[tuple[str, Sequence[float], Tone]]  # each has a height for every group


def worst_bars(
    names: Sequence[str],
    y: Axis,
    bars: Bars,
    worst: Sequence[float],
) -> tuple[Plot, list[str]]:
    """Plot bars for the groups that are highest in `worst`, with a note if any is left off."""
    kept = sorted(sorted(range(len(names)), key=lambda n: -worst[n])[:MOST_PLOTTED])
    x = list(range(len(kept)))
    series = [
        Series(name, x, [all_[n] for n in kept], "bars", tone=tone) for name, all_, tone in bars
    ]
    note = f"The figure shows the {len(kept)} of {len(names):,} groups that fare worst."
    plot = Plot(Axis("", categories=[names[n] for n in kept]), y, series)
    return plot, [note] if len(kept) < len(names) else []
