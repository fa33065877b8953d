"""What a view gives back: a figure, a table and a sentence, and the same as plain values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from calibtui._analysis.figure import Blank, Figure, Tone

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from calibtui._forecasts.frame import Frame


class Styled(str):
    """A table cell that the terminal shows in a tone's colour, or in bold."""

    style: Tone | Literal["bold", ""]

    def __new__(cls, text: str, style: Tone | Literal["bold", ""] = "") -> Styled:
        cell = super().__new__(cls, text)
        cell.style = style
        return cell


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]  # already formatted
    behind: NDArray[np.intp] | None = None  # which rows of the frame that the panel was given


@dataclass(frozen=True)
class Table:
    headings: Sequence[str] = ()  # none, for a list of names and values
    rows: Sequence[Row] = ()
    names: int = 1  # how many of the first columns hold names; the rest hold numbers
    prose: Collection[int] = ()  # later columns that hold words all the same
    widths: Mapping[int, int] = field(default_factory=dict)  # at which a column's words wrap


@dataclass(frozen=True)
class Answer:
    figure: Figure
    table: Table
    sentence: str  # claims no more than the intervals bear
    notes: Sequence[str] = ()  # n, what was left out, and what was assumed
    values: Mapping[str, object] = field(default_factory=dict)  # for JSON: unrounded, no NaN
    title: str = ""  # empty where its panel's title says all

    @property
    def figure_beside_sentence(self) -> Figure:
        """The figure, unless it is a blank that would only repeat the sentence."""
        return Blank("Nothing to draw.") if self.figure == Blank(self.sentence) else self.figure


@dataclass(frozen=True)
class Options:
    by: tuple[str, ...] = ("participant",)  # phases and origins are kept apart whatever this says
    intervals: bool = True  # False gives a quick first answer with the same point values
    resample: str = "tasks"  # or "seeds": repeats of the whole set
    equal_mass: bool = False
    threshold: float | None = None  # splits graded confidences; None takes each one's median
    failure_cost: float = 1.0  # of trusting a failure, where a success gains 1
    handover_cost: float = 0.1  # if it were free, the stronger should simply take every task
    escalate_to: str | None = None  # the participant that takes over; None picks the most accurate
    precision: float = 0.05  # the wanted half-width of an interval
    promise: float = 0.05  # the most that a stopping rule may stop of the runs that would pass
    seed: int = 0


@dataclass(frozen=True)
class Panel:
    name: str  # a word or two, for a tab
    title: str
    method: str  # a short paragraph, for the report and for help
    answer: Callable[[Frame, Options], Answer]  # blocking, and never raises on any frame
    # A panel that sets phases side by side gets them all; any other gets the one that is chosen.
    all_phases: bool = False
    # "grouped" as `Options.by` says; "pooled" whatever it says; or the panel's "own" business.
    conditions: Literal["grouped", "pooled", "own"] = "grouped"
    needs_probabilities: bool = False  # it is never given yes/no judgements
    over_seeds: bool = False  # it follows `Options.resample`
    equal_width: bool = False  # it has bins, which do not follow `Options.equal_mass`
    compares: bool = False  # it is not offered for a single group


@dataclass(frozen=True)
class View:
    name: str  # one lower-case word, for a tab and for the command line
    question: str
    panels: Sequence[Panel]


def slug(name: str) -> str:
    return "-".join(name.lower().replace("_", " ").replace("-", " ").split())
