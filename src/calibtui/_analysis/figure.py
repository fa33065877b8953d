"""A figure as data, so that the terminal and SVG draw the same thing. Every number is finite."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Interval = tuple[float, float]
# "auto" takes the next colour and marker. The others mean the same in every figure.
Tone = Literal["auto", "pass", "fail", "reference"]


@dataclass(frozen=True)
class Axis:
    label: str
    limits: Interval | None = None  # None fits the data
    percent: bool = False  # the values are fractions, and are shown as percentages
    categories: Sequence[str] = ()  # the names of positions 0, 1, 2…; for x only


@dataclass(frozen=True)
class Series:
    """Series of one name share a look and a key in the legend. One with no name has no key."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    kind: Literal["points", "line", "line and points", "bars"] = "points"
    intervals: Sequence[Interval | None] = ()  # of y; one for each point, or none
    labels: Sequence[str] = ()  # likewise; drawn only where there is room
    tone: Tone = "auto"


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    series: Sequence[Series]
    diagonal: bool = False  # the line y = x
    levels: Sequence[float] = ()  # horizontal reference lines
    marks: Sequence[tuple[float, str]] = ()  # vertical ones, each with a word


@dataclass(frozen=True)
class Matrix:
    names: Sequence[str]  # of the rows, and of the columns
    values: Sequence[Sequence[float | None]]  # from -1 to 1; None where undefined


@dataclass(frozen=True)
class Blank:
    """There is nothing to draw."""

    reason: str  # why not, and what would fill it


Figure = Plot | Matrix | Blank
