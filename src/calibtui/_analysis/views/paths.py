"""Pairs each forecast with the same forecaster's at another phase of the episode."""

from dataclasses import dataclass

import numpy as np

from calibtui._forecasts.frame import Frame
from calibtui._stats.sample import Floats, Ints, ratio
from calibtui._store.columns import distinct as combinations

MOVES = (("pre", "post"), ("pre", "mid"), ("mid", "post"))


@dataclass(frozen=True, eq=False)
class Move:
    """Pairs of forecasts at two phases. An episode gives one pair for each of its MIDs."""

    pairs: Frame  # a row for each entry, with its task and outcome
    before: Floats
    after: Floats
    rows: Frame  # every forecast in some pair


def move_of(rows: Frame, first: str, last: str) -> Move | None:
    """Pair scored forecasts at `first` and `last`, or return None if no episode has both.

    Other phases play no part in which episodes count.
    """
    own, other = (first, last) if first == "mid" else (last, first)
    entry, _ = entries(rows)
    is_own, is_other = rows.has("phase", [own]), rows.has("phase", [other])
    partner = ratio(np.bincount(entry, is_other * rows.probability), np.bincount(entry, is_other))
    paired = is_own & ~np.isnan(partner[entry])
    if not paired.any():
        return None
    ends = {own: rows.probability[paired], other: partner[entry[paired]]}
    used = np.isin(entry, entry[paired]) & (is_own | is_other)
    return Move(rows.take(paired), ends[first], ends[last], rows.take(used))


def entries(rows: Frame) -> tuple[Ints, Ints]:
    """Number each (episode, forecaster).

    Returns each row's number, and the first row with each number.
    """
    return combinations(rows.episode, rows.column("participant").codes)
