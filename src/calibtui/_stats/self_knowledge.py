"""Tests of whether confidence knows more than the difficulty that all participants share.

- `private_signal`: does it predict a participant's own outcome beyond the item's difficulty?
- `rivals`: whose confidence best predicts those outcomes: its own, another's, or everyone's?
- `pair_taus`: where one of two participants is the more confident, is it the one that passes?

`private_signal` must hold difficulty fixed.
Holding the *others'* pass rate fixed is not enough. It measures difficulty with error, and what
it misses moves confidence and outcome together, which looks like self-knowledge. So what is held
fixed is a weighted pass count that *includes* the participant. Where outcomes are logistic in one
difficulty, that count is sufficient for it: among items with the same count, who passed says
nothing more about difficulty, and so cannot correlate with a confidence that knows only that.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np

from calibtui._stats.crossed import centred, consensus, correlation, known_mean, midranks
from calibtui._stats.discrimination import auroc_with_influence
from calibtui._stats.sample import Bools, Floats, Ints, dense, ratio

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


FEWEST_SHARED = 20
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


PERMUTATIONS = 199


@dataclass(frozen=True, eq=False)
class PairTaus:
    """An entry for each pair whose tau is defined."""

    first: Ints
    second: Ints
    items: Ints
    accuracy_gap: Floats  # absolute, on the items that they share
    tau: Floats
    null: Floats  # a row for each permutation


def pair_taus(confident: Floats, passed: Floats, rng: np.random.Generator | None) -> PairTaus:
    """Compute, for each pair, Kendall's tau-b between differences in confidence and in outcome.

    Confidence is yes or no. Both arrays hold shares where an item was repeated. With no `rng`
    there are no permutations.
    """
    known = ~np.isnan(passed)
    first, second = np.triu_indices(len(passed), 1)
    alike = defaultdict(list)
    for pair, (one, other) in enumerate(zip(first, second, strict=True)):
        alike[np.packbits(known[one] & known[other]).tobytes()].append(pair)
    # Pairs share participants, so they share each shuffle too, or their mean would vary too little.
    orders = [rng.permutation(known.shape[1]) for _ in range(PERMUTATIONS)] if rng else []
    items, gap = np.zeros(len(first), dtype=np.intp), np.zeros(len(first))
    taus = np.full((1 + len(orders), len(first)), np.nan)
    for pairs in alike.values():
        a, b = first[pairs], second[pairs]
        shared = known[a[0]] & known[b[0]]
        items[pairs] = n = int(shared.sum())
        if n < FEWEST_SHARED:
            continue
        said, did = _leads(confident[:, shared], a, b), _leads(passed[:, shared], a, b)
        said_totals, did_totals = said.sum(2), did.sum(2)
        gap[pairs] = np.abs(did_totals[:, 0] - did_totals[:, 1]) / n
        place, partner = shared.cumsum() - 1, np.arange(n)
        corners = [said @ did.transpose(0, 2, 1)]
        for order in orders:
            ring = place[order[shared[order]]]
            partner[ring] = np.roll(ring, 1)
            corners.append(said.take(partner, 2) @ did.transpose(0, 2, 1))
        taus[:, pairs] = _tau_b(np.array(corners), said_totals, did_totals, n)
    has = ~np.isnan(taus[0])
    return PairTaus(first[has], second[has], items[has], gap[has], taus[0, has], taus[1:, has])


def _leads(answers: Floats, a: Ints, b: Ints) -> Floats:
    """Return, by pair and item, the chance that only the second said yes, and only the first."""
    return np.stack([(1 - answers[a]) * answers[b], answers[a] * (1 - answers[b])], axis=1)


def _tau_b(corners: Floats, rows: Floats, columns: Floats, n: int) -> Floats:
    """Compute tau-b from the corners and outer margins of a 3×3 table, which fix the rest of it."""
    rows, columns = (np.insert(side, 1, n - side.sum(1), axis=1) for side in (rows, columns))
    table = np.zeros((*corners.shape[:2], 3, 3))
    table[..., ::2, ::2] = corners
    table[..., ::2, 1] = rows[:, ::2] - corners.sum(-1)
    table[..., 1, :] = columns - table.sum(-2)
    sign = np.sign(np.subtract.outer(range(3), range(3)))
    balance = (table * (sign @ table @ sign.T)).sum((-1, -2))
    untied = [np.maximum(n**2 - (side**2).sum(1), 0).round(6) for side in (rows, columns)]
    return ratio(balance, np.sqrt(untied[0] * untied[1]))
