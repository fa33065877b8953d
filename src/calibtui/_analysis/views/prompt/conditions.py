"""Which rows were asked in which way, and on which items."""

from typing import NamedTuple

import numpy as np

from calibtui._analysis.frame import Frame
from calibtui._analysis.measures import units_of
from calibtui._core.text import one_line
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
    """An observer's wording is its own, so it can differ within one condition of the solver's."""
    condition, variant = rows.column("condition"), rows.column("variant")
    codes, first = combinations(condition.codes, variant.codes)
    pairs = [
        (str(condition.values[condition.codes[row]]), str(variant.values[variant.codes[row]]))
        for row in first.tolist()
    ]
    labels = [label for label, _ in pairs]
    names = [label if labels.count(label) == 1 else f"{label}/{word}" for label, word in pairs]

    def precedence(code: int) -> tuple[bool, bool, int]:
        label, word = (each.lower() for each in pairs[code])
        word = word.removesuffix(" with-answer").removesuffix(" yes-no").removesuffix(" token")
        return label not in _BASELINES, word not in _BASELINES, -distinct(rows.task[codes == code])

    order = sorted(range(len(names)), key=precedence)
    return Prompts(np.argsort(order)[codes], [one_line(names[code]) or "none" for code in order])


def items_of(rows: Frame) -> Ints:
    """What is paired: a participant's task. Pooled people seldom meet one twice, so just a task."""
    if units_of(rows).person is not None:
        return dense(rows.task)
    return combinations(rows.column("participant").codes, rows.task)[0]


def item_weights(rows: Frame, item: Ints) -> Floats:
    """Each item weighs 1, so that uneven repeats do not pass for an effect."""
    weights: Floats = rows.weight / np.bincount(item, rows.weight)[item]
    return weights
