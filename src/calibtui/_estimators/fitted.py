"""A logistic regression on the other estimators' numbers and a few features of the trajectory."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from calibtui._core.errors import InputError
from calibtui._core.events import ToolRan
from calibtui._core.visibility import EstimatorView
from calibtui._estimators.agreement import calls_in

_SUREST = 0.99  # so that one flat "100%" cannot outweigh everything else


class Example(NamedTuple):
    """One episode at one step."""

    task: str
    features: Sequence[float]
    numbers: Mapping[object, float]  # by estimator
    passed: bool | None  # None if it is not to be learnt from, as when it was not graded


def features_of(view: EstimatorView) -> list[float]:
    calls = calls_in(view)
    errors = [one.output.is_error for one in view.events if isinstance(one, ToolRan)]
    sizes = view.step, len(calls), len(view.prompt), len(view.reply), len(view.transcript)
    return [
        *map(math.log1p, sizes),
        sum(errors) / max(len(errors), 1),
        float(any(errors[-1:])),
        1 - len(set(calls)) / len(calls) if calls else 0.0,
    ]


def fitted_chances(examples: Sequence[Example]) -> list[float]:
    """Score each example with a fit that never saw its task. Raises InputError with too few."""
    import numpy as np  # slow to import

    from calibtui._stats.logistic import FEWEST_OF_A_KIND, held_out_chances

    tasks = [len({one.task for one in examples if one.passed is end}) for end in (True, False)]
    if min(tasks) < FEWEST_OF_A_KIND:
        raise InputError(
            f"it needs {FEWEST_OF_A_KIND} tasks with a pass and {FEWEST_OF_A_KIND} with a failure "
            f"to learn from, and has {tasks[0]} and {tasks[1]}"
        )
    given = Counter(name for one in examples for name in one.numbers)
    names = [name for name in given if 2 * given[name] >= len(examples)]
    numbers = np.array([[one.numbers.get(name, np.nan) for name in names] for one in examples])
    numbers = numbers.clip(1 - _SUREST, _SUREST)
    odds = np.log(numbers / (1 - numbers))
    odds = np.where(np.isnan(odds), np.nanmean(odds, axis=0), odds)
    columns = np.column_stack([np.array([one.features for one in examples]), odds])
    passed = np.array([np.nan if one.passed is None else one.passed for one in examples])
    task = np.unique([one.task for one in examples], return_inverse=True)[1]
    chances: list[float] = held_out_chances(columns, passed, task).tolist()
    return chances
