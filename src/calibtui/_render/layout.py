"""The layout that both renderers share: styles, ranges, tick labels and short names."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from rich.cells import cell_len
from rich.text import Text

from calibtui._analysis.figure import Axis, Interval, Mark, Plot, Series, Tone
from calibtui._core.text import one_line

NOTHING = "There is nothing to draw."
_LARGEST = 1e100  # beyond it, the arithmetic of ticks overflows
_SLOT = 0.8  # how much of the space between two positions their bars fill
_DODGE = 0.45  # likewise for marks with intervals
_MAKER = re.compile(r"^(?!sim/|human/)([a-z][\w.-]*/)+(?=\w)")  # those two say what it is
_RELEASE = re.compile(r"[-@](20\d\d-?\d\d-?\d\d|default|latest)(?= |$)")
_BREAK = re.compile(r"(?<=[ /])(?!·)|(?<=[A-Za-z]-)|(?<=-)(?=[A-Za-z])|(?=@)")
_FIRST_WORD = re.compile(r"[A-Za-z]{3,}[- ]")
_UNBREAKABLE = re.compile(r"[-−+]?\d+(?:[.,-]\d+)*%?|.")


@dataclass(frozen=True)
class Look:
    """The series that share a colour, a marker and a key."""

    name: str
    tone: Tone
    number: int  # among the looks of its tone
    series: Sequence[Series]
    beside: float = 0  # how many widths its bars were moved to the right

    @property
    def kinds(self) -> set[str]:
        return {one.kind for one in self.series}


@dataclass(frozen=True)
class Layout:
    looks: Sequence[Look]  # with every number finite, and bars and intervals moved side by side
    x: Interval
    y: Interval
    bar_width: float
    levels: Sequence[float]
    marks: Sequence[Mark]


def lay_out(plot: Plot) -> Layout:
    """Group the series into looks, and find the axes' ranges. With no point, there is no look."""
    members: dict[tuple[str, Tone], list[Series]] = {}
    for one in map(_finite, plot.series):
        if one.x:
            members.setdefault((one.name, one.tone), []).append(one)
    looks: list[Look] = []
    for (name, tone), series in members.items():
        looks.append(Look(one_line(name), tone, sum(look.tone == tone for look in looks), series))
    looks, bar_width = _bars_side_by_side(looks)
    if plot.x.categories:
        looks = _intervals_side_by_side(looks)
    levels = [level for level in plot.levels if _drawable(level)]
    marks = [Mark(*mark)._replace(word=one_line(mark[1])) for mark in plot.marks]
    marks = [mark for mark in marks if _drawable(mark.x)]

    xs, ys = [mark.x for mark in marks], list(levels)
    for one in (one for look in looks for one in look.series):
        half = bar_width / 2 if one.kind == "bars" else 0
        xs += [min(one.x) - half, max(one.x) + half]
        ys += [min(one.y), max(one.y), *[0] * (one.kind == "bars")]
        ys += [end for interval in one.intervals if interval for end in interval]
    return Layout(looks, _extent(plot.x, xs), _extent(plot.y, ys), bar_width, levels, marks)


def tick_label(axis: Axis, value: float) -> str:
    shown = float(f"{value * 100 if axis.percent else value:.12g}") + 0.0
    plain = shown == 0 or 1e-4 <= abs(shown) < 1e9
    digits = f"{shown:,.12g}" if plain else f"{shown:.12g}"
    return "+" * (axis.signed and shown > 0) + digits.replace("-", "−") + "%" * axis.percent


def correlation(value: float | None) -> str:
    if value is None:
        return "–"
    digits = f"{abs(value):.2f}".removeprefix("0").replace("1.00", "1.0")
    return "−" + digits if round(value, 2) < 0 else digits


def points_of(one: Series) -> list[tuple[float, float]]:
    return list(zip(one.x, one.y, strict=True))


def tick_unit(plot: Plot, name: str) -> float:
    """Return the unit of axis "x" or "y": its own, or 1 if it counts things, or else 0."""
    axis: Axis = getattr(plot, name)
    if axis.unit or axis.percent:
        return axis.unit
    values = [value for one in plot.series for value in getattr(one, name) if _drawable(value)]
    return float(all(float(value).is_integer() for value in values) and max(values, default=0) > 1)


def shortened(name: str, width: int, ending: float = 0.5) -> str:
    """Cut a name, but never a number. `ending` is the share of the width kept for its end."""
    if cell_len(name) <= width:
        return name
    parts = _UNBREAKABLE.findall(name)
    tail = "".join(reversed(_leading(reversed(parts), min(width - 1, int(width * ending)))))
    head = "".join(_leading(parts, width - 1 - cell_len(tail)))
    return f"{head.rstrip().removesuffix('…')}…{tail.lstrip()}" if width > 0 else ""


def broken(name: str, width: int) -> list[str]:
    """Break a name into lines, between words and never inside a version. A long word overruns."""
    lines = [""]
    for word in _BREAK.split(name):
        if lines[-1] and cell_len((lines[-1] + word).strip()) > width:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines]


def without_makers(names: Sequence[str]) -> list[str]:
    """Drop each name's "maker/" prefix, unless that is what tells two of them apart."""
    return _without(_MAKER, names)


def _without(part: re.Pattern[str], names: Sequence[str]) -> list[str]:
    bare = [part.sub("", name) for name in names]
    return bare if len(set(bare)) == len(set(names)) else list(names)


def shortened_apart(names: Sequence[str], width: int) -> list[str]:
    """Shorten names but keep them distinct. The maker goes, then a date, then a first word."""
    for part in (_MAKER, _RELEASE):
        if all(cell_len(name) <= width for name in names):
            return list(names)
        names = _without(part, names)
    first = _FIRST_WORD.match(names[0]) if len(set(names)) > 1 else None
    too_long = any(cell_len(name) > width for name in names)
    if first and too_long and all(name.startswith(first[0]) for name in names):
        names = ["…" + name.removeprefix(first[0]) for name in names]
    # What follows a name, such as its origin, is worth more than the name's own ending.
    qualified = any(" · " in name or name.endswith(")") for name in names)
    endings = (0.5, 0.7, 0.3, 1, 0) if qualified else (0, 0.3, 0.5, 0.7, 1)
    ways = [[shortened(name, width, ending) for name in names] for ending in endings]
    return max(ways, key=lambda way: len(set(way)))


def flow(items: Sequence[Text], width: int) -> list[Text]:
    """Set items side by side, on as many lines as they need."""
    lines: list[Text] = []
    for item in items:
        if lines and lines[-1].cell_len + 2 + item.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], "  ", item)
        else:
            lines.append(item)
    return lines


def fitted(lines: Sequence[Text], width: int, height: int) -> Text:
    """Pad or crop lines to exactly this size."""
    kept = [line.copy() for line in [*lines, *[Text()] * height][: max(height, 0)]]
    for line in kept:
        line.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return Text("\n", no_wrap=True).join(kept)


def _leading(parts: Iterable[str], width: int) -> list[str]:
    kept = []
    for part in parts:
        width -= cell_len(part)
        if width < 0:
            break
        kept.append(part)
    return kept


def _drawable(value: float) -> bool:
    return math.isfinite(value) and abs(value) < _LARGEST


def _finite(one: Series) -> Series:
    xs, ys = list(map(float, one.x)), list(map(float, one.y))
    kept = [i for i, (x, y) in enumerate(zip(xs, ys, strict=False)) if _drawable(x) & _drawable(y)]
    intervals = {
        index: (float(min(interval)), float(max(interval)))
        for index, interval in enumerate(one.intervals)
        if interval is not None and all(map(_drawable, interval))
    }
    labels = dict(enumerate(one.labels))
    return replace(
        one,
        x=[xs[index] for index in kept],
        y=[ys[index] for index in kept],
        intervals=[intervals.get(index) for index in kept] if intervals else (),
        labels=[labels.get(index, "") for index in kept] if labels else (),
        counts=[one.counts[index] for index in kept] if one.counts else (),
    )


def _bars_side_by_side(looks: list[Look]) -> tuple[list[Look], float]:
    places = [_places(one for one in look.series if one.kind == "bars") for look in looks]
    gap = min((b - a for a, b in pairwise(sorted(set().union(*places)))), default=1.0)
    slots, count = _slots(places)
    width = gap * _SLOT / count
    shifts = [slot - (count - 1) / 2 for slot in slots]
    return [
        replace(_moved(look, shift * width, bars=True), beside=shift)
        for look, shift in zip(looks, shifts, strict=True)
    ], width


def _intervals_side_by_side(looks: list[Look]) -> list[Look]:
    places = [
        _places(one for one in look.series if one.kind != "bars" and one.intervals)
        for look in looks
    ]
    slots, count = _slots(places)
    step = min(0.1, _DODGE / count)
    return [
        _moved(look, (slot - (count - 1) / 2) * step, bars=False) if own else look
        for look, slot, own in zip(looks, slots, places, strict=True)
    ]


def _places(series: Iterable[Series]) -> set[float]:
    return {round(x, 12) for one in series for x in one.x}


def _slots(places: Sequence[set[float]]) -> tuple[list[int], int]:
    """Give each look a slot, and count the slots. Looks that never meet share one."""
    taken: list[set[float]] = [set()]
    slots = []
    for own in places:
        slot = next((i for i, used in enumerate(taken) if used.isdisjoint(own)), len(taken))
        if slot == len(taken):
            taken.append(set())
        taken[slot] |= own
        slots.append(slot)
    return slots, len(taken)


def _moved(look: Look, by: float, *, bars: bool) -> Look:
    series = [
        replace(one, x=[x + by for x in one.x]) if by and (one.kind == "bars") == bars else one
        for one in look.series
    ]
    return replace(look, series=series)


def _extent(axis: Axis, values: list[float]) -> Interval:
    """Return an axis's range. Limits give way to the data, since a hidden point would mislead."""
    if axis.limits:
        values = [*values, *filter(_drawable, axis.limits)]
    elif axis.categories:
        values = [*values, -0.4, len(axis.categories) - 0.6]
    low, high = min(values, default=0), max(values, default=1)
    if high - low > 1e-9 * max(1, abs(high)):
        return low, high
    spread = 0.05 if axis.percent else abs(high) / 10 if abs(high) > 1e-6 else 1
    top = 1 if axis.percent and high <= 1 else math.inf
    return max(low - spread, 0 if low >= 0 else -math.inf), min(high + spread, top)


def bar_rows(values: Sequence[float], rows: int, top: float) -> list[str]:
    """Draw a column for each value, top row first. Any value above zero shows."""
    eighths = [max(round(one / top * rows * 8), one > 0) for one in values]
    return [
        "".join(" ▁▂▃▄▅▆▇█"[min(max(one - 8 * row, 0), 8)] for one in eighths)
        for row in reversed(range(rows))
    ]
