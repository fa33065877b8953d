"""What this data can answer, and the few answers that come first in the app and in a report."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from calibtui._analysis.figure import Blank
from calibtui._analysis.panel import Answer, Options, Panel, View
from calibtui._analysis.selection import Selection, answer
from calibtui._forecasts.frame import Frame

MOST_FINDINGS = 5
# In this order, whatever their results. Any other view is a way to look further.
LEADING = ("calibration", "chance", "ranking", "phases", "prompt", "capability", "shared")
# What a view's question is about, where its panels would draw something even without that.
_NEEDS: dict[str, Callable[[Frame], bool]] = {
    "phases": lambda rows: len(rows.values("phase")) > 1,
    "prompt": lambda rows: len(rows.values("condition")) > 1,
    "capability": lambda rows: len(rows.values("participant")) > 2,
    "shared": lambda rows: len(rows.values("participant")) > 2,
}


class Finding(NamedTuple):
    view: View
    panel: Panel
    answer: Answer


def says_something(found: Answer) -> bool:
    return not isinstance(found.figure, Blank) or bool(found.table.rows)


def answerable(
    view: View, frame: Frame, selection: Selection, options: Options
) -> Iterator[Finding]:
    """Yield the panels that have something to say, each with its answer less the intervals."""
    for panel in view.panels:
        found, _ = answer(panel, frame, selection, replace(options, intervals=False))
        if says_something(found) and (len(found.table.rows) > 1 or not panel.compares):
            yield Finding(view, panel, found)


def is_raised_by(view: View, scored: Frame) -> bool:
    """Whether the data has what the view's question is about."""
    return bool(_NEEDS.get(view.name, len)(scored))
