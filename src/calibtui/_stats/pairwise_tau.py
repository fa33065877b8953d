"""Where one of two participants is the more confident, is it also the one that passes?"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from calibtui._stats.sample import Floats, Ints, ratio

FEWEST_SHARED = 20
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
