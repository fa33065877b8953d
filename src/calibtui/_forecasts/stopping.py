"""Reads attempts and their MID forecasts out of a frame, for a stopping rule."""

import numpy as np

from calibtui._forecasts.frame import Frame
from calibtui._stats.stopping import Runs


def runs_in(mids: Frame) -> tuple[Runs, Frame]:
    """Return one forecaster's runs, and a row for each. One with no MID is never stopped."""
    rows = mids.take(np.lexsort((mids.step, mids.episode)))
    _, first, run = np.unique(rows.episode, return_index=True, return_inverse=True)
    each = rows.take(first)
    outcome = np.where(each.graded, each.passed, np.nan)
    probability = np.nan_to_num(rows.probability, nan=np.inf)
    return Runs(run, rows.step, probability, outcome, each.task, each.steps.clip(0)), each
