"""Does confidence know something of a participant's own outcome beyond the item's difficulty?

Holding the *others'* pass rate fixed is not enough. It measures difficulty with error, and what
it misses moves confidence and outcome together, which looks like self-knowledge. So what is held
fixed is a weighted pass count that *includes* the participant. Where outcomes are logistic in one
difficulty, that count is sufficient for it: among items with the same count, who passed says
nothing more about difficulty, and so cannot correlate with a confidence that knows only that.
"""

from dataclasses import dataclass

import numpy as np

from calibtui._stats.crossed import centred, consensus, correlation, known_mean, midranks
from calibtui._stats.sample import Bools, Floats, ratio

FEWEST_PARTICIPANTS = 3  # with two, how closely each follows difficulty cannot be told
FEWEST_ITEMS = 30
FEWEST_OF_A_KIND = 5  # passes, failures, and confidences other than the usual one
BLOCKS = 30


@dataclass(frozen=True, eq=False)
class PrivateSignal:
    """An entry for each participant, NaN where it has too little to go on."""

    items: Floats
    plain: Floats  # the correlation of its confidence ranks with its outcomes
    private: Floats  # the same with difficulty held fixed
    errors: Floats  # standard errors of `private`, on BLOCKS − 1 degrees of freedom
    mean_plain: float
    mean_private: float
    mean_error: float


def private_signal(
    confidence: Floats, passed: Floats, rng: np.random.Generator | None
) -> PrivateSignal:
    """Correlate each participant's confidence with its outcomes, with difficulty held fixed.

    Standard errors come from a jackknife over blocks of items, and are NaN with no `rng`.
    """
    known = ~np.isnan(passed)
    known &= known.sum(0) >= FEWEST_PARTICIPANTS
    confidence, passed = np.where(known, confidence, np.nan), np.where(known, passed, np.nan)
    ranks = np.array([midranks(row) for row in confidence])
    others = consensus(confidence)
    usable = np.array([_enough(r[k], y[k]) for r, y, k in zip(ranks, passed, known, strict=True)])
    plain = np.array(
        [correlation(r[k], y[k]) for r, y, k in zip(ranks, passed, known, strict=True)]
    )
    private = _partial(ranks, passed, others, usable)
    usable &= ~np.isnan(private)
    plain[~usable] = np.nan
    weights = known.sum(1) * usable / max(known[usable].sum(), 1)

    def pooled(values: Floats) -> Floats:
        return np.where(usable.any(), np.nan_to_num(values) @ weights, np.nan)

    errors, mean_error = np.full(len(passed), np.nan), np.nan
    if rng is not None and usable.any():
        block = rng.permutation(passed.shape[1]) % BLOCKS
        kept = (block != number for number in range(BLOCKS))
        again = np.array([_partial(ranks[:, k], passed[:, k], others[:, k], usable) for k in kept])
        errors = np.where(usable, np.nan_to_num(again).std(0) * np.sqrt(BLOCKS - 1), np.nan)
        mean_error = pooled(again).std() * np.sqrt(BLOCKS - 1)
    means = float(pooled(plain)), float(pooled(private)), float(mean_error)
    return PrivateSignal(known.sum(1) * 1.0, plain, private, errors, *means)


def _enough(ranks: Floats, passed: Floats) -> bool:
    if len(passed) < FEWEST_ITEMS:
        return False
    unusual = len(ranks) - np.unique(ranks, return_counts=True)[1].max()
    return bool(min((passed > 0).sum(), (passed < 1).sum(), unusual) >= FEWEST_OF_A_KIND)


def _partial(ranks: Floats, passed: Floats, others: Floats, usable: Bools) -> Floats:
    found = np.full(len(passed), np.nan)
    if not usable.any():
        return found
    easiness = _easiness(passed)
    for who in np.flatnonzero(usable):
        own = ~np.isnan(passed[who])
        if own.sum() < FEWEST_ITEMS // 2:
            continue
        ease, said = _standard(easiness[own]), _standard(others[who, own])
        held = np.column_stack([ease**0, ease, ease**2, ease**3, said, said**2, said * ease])
        both = np.column_stack([ranks[who, own], passed[who, own]])
        rest = both - held @ np.linalg.lstsq(held, both, 1e-8)[0]
        found[who] = correlation(rest[:, 0], rest[:, 1])
    return found


def _standard(values: Floats) -> Floats:
    return (values - float(values.mean())) / max(float(values.std()), 1e-9)


def _easiness(passed: Floats) -> Floats:
    """Estimate each item's easiness as Bartlett's factor score.

    Its weights are close to each participant's logistic slope.
    """
    known = ~np.isnan(passed) * 1.0
    levelled = centred(passed)
    spread = np.sqrt(np.nan_to_num(known_mean((passed - known_mean(passed, 1)[:, None]) ** 2, 1)))
    loadings = _loadings(np.nan_to_num(passed), known)
    weights = np.nan_to_num(ratio(loadings / (1 - loadings**2), spread))
    return np.nan_to_num(
        ratio(weights @ np.nan_to_num(levelled), (weights * loadings * spread) @ known)
    )


def _loadings(passed: Floats, known: Floats) -> Floats:
    """Return the loadings of one factor, fitted to the correlations between outcomes."""
    shared = known @ known.T
    mean = ratio(passed @ known.T, shared)
    variance = np.maximum(ratio(passed**2 @ known.T, shared) - mean**2, 0)
    observed = ratio(
        ratio(passed @ passed.T, shared) - mean * mean.T, np.sqrt(variance * variance.T)
    )
    weight = shared * ~np.isnan(observed) * (1 - np.eye(len(passed)))
    target = weight * np.nan_to_num(observed)
    loadings = np.full(len(passed), 0.5)
    for _ in range(40):
        fitted = target @ loadings / np.maximum(weight @ loadings**2, 1e-9)
        loadings = (loadings + fitted.clip(0.02, 0.9)) / 2
    return loadings
