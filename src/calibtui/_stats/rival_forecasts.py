"""Whose confidence best predicts a participant's outcomes: its own, another's, or everyone's?"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from calibtui._stats.crossed import consensus, known_mean
from calibtui._stats.discrimination import auroc_with_influence
from calibtui._stats.sample import Floats, dense

FEWEST_SHARED = 20
FEWEST_OF_A_KIND = 5  # passes, and failures
_auroc = partial(auroc_with_influence, fewest=FEWEST_OF_A_KIND)


@dataclass(frozen=True, eq=False)
class Lead:
    """Own AUROC less a rival's on the same items, for each participant; NaN where undefined."""

    each: Floats
    errors: Floats
    mean: float
    mean_error: float


@dataclass(frozen=True, eq=False)
class Rivals:
    items: Floats  # that someone else met too
    own: Floats
    consensus: Floats
    over_consensus: Lead
    over_another: Lead  # averaged over the others, each on the items shared with it


def rivals(confidence: Floats, passed: Floats) -> Rivals:
    """Compare each participant's own AUROC with each other's, and with their consensus's."""
    others = consensus(confidence)
    known = ~np.isnan(passed) & ~np.isnan(others)
    levels = [dense(np.nan_to_num(row)) for row in confidence]
    own, crowd, another = np.full((3, len(passed)), np.nan)
    crowd_influence, another_influence = np.zeros((2, *passed.shape))
    for who, mine in enumerate(known):
        if mine.sum() < FEWEST_SHARED:
            continue
        own[who], influence = _auroc(levels[who][mine], passed[who, mine])
        crowd[who], against = _auroc(dense(others[who, mine]), passed[who, mine])
        crowd_influence[who, mine] = influence - against
        leads = []
        for other, theirs in enumerate(known):
            shared = np.flatnonzero(mine & theirs)
            if other == who or len(shared) < FEWEST_SHARED:
                continue
            ours, influence = _auroc(levels[who][shared], passed[who, shared])
            rival, against = _auroc(levels[other][shared], passed[who, shared])
            if not np.isnan(ours):
                leads.append(ours - rival)
                another_influence[who, shared] += influence - against
        if leads:
            another[who] = np.mean(leads)
            another_influence[who] /= len(leads)
    over = _lead(own - crowd, crowd_influence), _lead(another, another_influence)
    return Rivals(known.sum(1) * 1.0, own, crowd, *over)


def _lead(each: Floats, influence: Floats) -> Lead:
    defined = ~np.isnan(each)
    errors = np.where(defined, np.linalg.norm(influence, axis=1), np.nan)
    mean_error = np.linalg.norm(influence[defined].mean(0)) if defined.any() else np.nan
    return Lead(each, errors, float(known_mean(each)), float(mean_error))
