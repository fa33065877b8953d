"""Which rows were asked in which way, and on which items."""

from typing import NamedTuple

import numpy as np

from calibtui._core.text import one_line
from calibtui._forecasts.frame import Frame
from calibtui._stats.influence import distinct
from calibtui._stats.sample import Floats, Ints, dense
from calibtui._store.columns import distinct as combinations

NEEDS = (
    "This needs a participant who met the same tasks under two conditions. Run them again with "
    "another --variant, or import a table with a condition column."
)
_BASELINES = ("default", "neutral", "baseline", "control", "none", "")


class Prompts(NamedTuple):
    codes: Ints  # of each row; the lower, the better its claim to be a baseline
    names: list[str]


def prompts_of(rows: Frame) -> Prompts:
    """Number the distinct (condition, variant) pairs, with the likeliest baseline first.

    An observer's wording is its own, so it can differ within one condition of the solver's.
    """
    condition, variant = rows.column("condition"), rows.column("variant")
    codes, first = combinations(condition.codes, variant.codes)
    pairs = [
        (str(condition.values[condition.codes[row]]), str(variant.values[variant.codes[row]]))
        for row in first.tolist()
    ]
    labels = [label for label, _ in pairs]
    names = [label if labels.count(label) == 1 else f"{label}/{word}" for label, word in pairs]

    def precedence(code: int) -> tuple[bool, bool, int, int]:
        label, word = (each.lower() for each in pairs[code])
        word = word.removesuffix(" with-answer").removesuffix(" yes-no").removesuffix(" token")
        tasks = distinct(rows.task[codes == code])
        return label not in _BASELINES, word not in _BASELINES, label.count(", "), -tasks

    order = sorted(range(len(names)), key=precedence)
    return Prompts(np.argsort(order)[codes], [one_line(names[code]) or "none" for code in order])


def items_of(rows: Frame) -> Ints:
    """Return the code on which each row is paired: its participant and task.

    Pooled people seldom meet a task twice, so for them it is the task alone.

    The codes mean the same in every sub-frame.
    """
    if rows.people is not None:
        return rows.task
    return rows.column("participant").codes * (int(rows.whole.task.max()) + 1) + rows.task


def item_weights(rows: Frame, item: Ints) -> Floats:
    """Weight rows so that an item's episodes share a weight of 1.

    Uneven repeats then do not pass for an effect.
    An episode's forecasts do not share its weight, since their number depends on how it went.
    """
    item = dense(item)
    attempts = combinations(rows.episode, rows.column("participant").codes)[1]
    return 1 / np.bincount(item[attempts])[item]
