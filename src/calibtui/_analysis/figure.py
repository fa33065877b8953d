"""A chart as data, which the terminal and matplotlib both draw. It loads no numpy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

Interval = tuple[float, float]
Size = tuple[
    float, float | None
]  # of a saved picture, in inches; with no height, it keeps its shape
# "auto" takes the next colour and marker. The others look the same in every figure.
Tone = Literal["auto", "pass", "fail", "stated", "measured", "notable", "plain", "reference"]


@dataclass(frozen=True)
class Axis:
    label: str
    limits: Interval | None = None  # None fits the data
    percent: bool = False  # the values are fractions, and are shown as percentages
    categories: Sequence[str] = ()  # the names of positions 0, 1, 2…; for x only
    unit: float = 0  # ticks fall on multiples of it; 0 leaves them free
    signed: bool = False  # positive values are shown with a plus


def probability_axis(label: str) -> Axis:
    """Return an axis from 0% to 100%, with ticks at the quarters."""
    return Axis(label, (0, 1), percent=True, unit=0.25)


@dataclass(frozen=True)
class Series:
    """Series of one name and tone share a style and a key. One with no name has no key.

    A "guide" is a dashed line to compare the others with. Earlier series are drawn on top.
    """

    name: str
    x: Sequence[float]
    y: Sequence[float]
    kind: Literal["points", "line", "line and points", "bars", "guide"] = "points"
    intervals: Sequence[Interval | None] = ()  # of y; one for each point, or none
    labels: Sequence[str] = ()  # likewise; drawn only where there is room
    tone: Tone = "auto"
    counts: Sequence[int] = ()  # likewise; how many observations each point rests on
    ranges: bool = False  # its intervals run from the least to the most, and are not inferred
    marker: str = ""  # a character for the terminal, in place of its tone's
    short_name: str = ""  # for a legend that is short of room


class Mark(NamedTuple):
    """A vertical reference line."""

    x: float
    word: str = ""
    tone: Tone = "reference"


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    series: Sequence[Series]
    diagonal: bool = False  # the line y = x
    levels: Sequence[float] = ()  # horizontal reference lines
    marks: Sequence[Mark | tuple[float, str]] = ()
    notes: Sequence[str] = ()  # a few words each, after the legend's keys
    # Words for above and below the diagonal, which make it square. With both, below is shaded.
    sides: Sequence[str] = ()
    histogram: Sequence[int] = ()  # drawn beneath, evenly spaced from x = 0 to x = 1


@dataclass(frozen=True)
class Multiples:
    """Small plots on like axes, side by side, each under its name."""

    plots: Sequence[tuple[str, Plot]]


def one_or_multiples(plots: Sequence[tuple[str, Plot]]) -> Plot | Multiples:
    """Set named plots side by side. One alone is drawn large, with its name as a note."""
    return replace(plots[0][1], notes=[plots[0][0]]) if len(plots) == 1 else Multiples(plots)


class Step(NamedTuple):
    """One bar of a waterfall."""

    name: str
    start: float
    end: float
    label: str  # its size, already formatted
    key: str  # its kind, for the legend
    tone: Literal["auto", "pass", "fail"]  # a total, a rise or a fall


@dataclass(frozen=True)
class Waterfall:
    """Horizontal bars that lead from one total to another."""

    label: str  # of the axis
    steps: Sequence[Step]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Matrix:
    names: Sequence[str]  # of the rows, and of the columns
    values: Sequence[Sequence[float | None]]  # from -1 to 1; None where undefined


@dataclass(frozen=True)
class Blank:
    """There is nothing to draw."""

    reason: str  # why not, and what would fill it


Figure = Plot | Multiples | Waterfall | Matrix | Blank
