"""Whether a run's chance fell, where, and which step to measure next in order to find out.

Each candidate curve is a shape between a low and a high level: a cliff, a rise followed by a cliff,
a slope, or a rise. Bayes' rule weighs them all, so the result does not depend on how the steps were
chosen or on when measuring stopped.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from calibtui._stats.sample import Floats

Shape = Literal["drop", "gradual", "unclear", "none"]  # "unclear" fell, in one way or the other
Counts = Iterable[tuple[int, int, int]]  # a step, its passes and its rollouts

_SURE = 0.95
_SURE_ENOUGH_TO_STOP = 0.97  # higher, since a search stops at its luckiest moment
_LEAST_FALL = 0.25  # to count, a fall must also halve the chance
_NEARLY_SURE = 0.95
_HEIGHTS = 8  # a slope comes down in this many stairs
_KNOTS = 7  # the most places at which a slope or a rise may begin or end
_WIDE = 1 / 3  # of the steps; the narrowest slope
_PRIOR = {"cliff": 0.5, "peak": 0.1, "slope": 0.2, "rise": 0.2}
_FLAT, _SLIGHT = 0.4, 0.05  # the prior for equal levels, and for a fall too slight to count

_LEVELS = np.array([0.01, *np.arange(1, 10) / 10, 0.99])
_LOW, _HIGH = (_LEVELS[index] for index in np.triu_indices(len(_LEVELS)))
_FALLS = (_HIGH - _LOW > _LEAST_FALL) & (_LOW <= _HIGH / 2 + 1e-9)
_CHANCES = _LOW + np.linspace(0, 1, _HEIGHTS + 1)[:, None] * (_HIGH - _LOW)  # by height and levels


@dataclass(frozen=True)
class Decline:
    """What the rollouts show. In a fall, the chance was high after `first` and low after `last`."""

    shape: Shape
    start: int  # from which it had been high
    first: int
    last: int
    settled: bool  # more rollouts are not needed


class Curves:
    """The candidate curves over these steps, for a run that had failed by step `end`."""

    def __init__(self, steps: Sequence[int], end: int) -> None:
        self._steps, self._end, n = list(steps), end, len(steps)
        at = np.arange(n)
        knots = np.unique(np.linspace(0, n - 1, _KNOTS).round().astype(np.intp)).tolist()
        # Each shape has its heights, and an answer: the point before a cliff, or one of two more.
        self._gradual, self._none = n, n + 1
        shapes = {
            "cliff": [(at <= cut, cut) for cut in range(n - 1)],
            "peak": [((a <= at) & (at <= cut), cut) for a in knots[1:] for cut in range(a, n - 1)],
            "slope": [
                (((b - at) / (b - a)).clip(0, 1), self._gradual)
                for a, b in combinations(knots, 2)
                if b - a >= max(_WIDE * (n - 1), 3)
            ],
            "rise": [(at >= a, self._none) for a in knots],
        }
        rows = [(*one, _PRIOR[kind] / len(all_)) for kind, all_ in shapes.items() for one in all_]
        heights, answers, prior = map(np.array, zip(*rows, strict=True))
        self._heights = (heights * _HEIGHTS).round().astype(np.int8)
        falls = _FALLS & (answers != self._none)[:, None]
        # A run that was all but sure to pass until its last step was lost there. From a lower
        # chance, failing is ordinary bad luck.
        at_end = (_CHANCES[self._heights[:, -1]] > _NEARLY_SURE) & ~falls
        self._parts = [  # which shapes, by which levels, give which answers
            (falls, answers),
            (at_end, np.full_like(answers, n - 1)),
            (~falls & ~at_end, np.full_like(answers, self._none)),
        ]
        flat = _LOW == _HIGH
        slight = ~flat & ~_FALLS
        shares = (flat, _FLAT), (slight, _SLIGHT), (_FALLS, 1 - _FLAT - _SLIGHT)
        levels = sum(share * kind / kind.sum() for kind, share in shares)
        self._log_prior = np.log(np.outer(prior, levels))

    def decline(self, counts: Counts) -> Decline | None:
        """Return what the rollouts show, or None if they do not yet show anything."""
        weights = self._posterior(counts)
        answers = self._by_answer(weights)
        cuts, (gradual, none) = answers[: self._gradual], answers[self._gradual :]
        steps = [*self._steps, self._end]
        if none >= _SURE:
            return Decline("none", steps[0], steps[-2], steps[-1], none >= _SURE_ENOUGH_TO_STOP)
        if none > 1 - _SURE:
            return None
        heights = self._heights[weights.sum(1).argmax()]
        start = steps[int(heights.argmax())]
        if gradual >= _SURE:
            slopes = self._parts[0][1] == self._gradual
            slope = self._heights[(weights.sum(1) * slopes).argmax()]
            first, last = steps[int((slope == _HEIGHTS).sum()) - 1], steps[int((slope > 0).sum())]
            return Decline("gradual", steps[0], first, last, gradual >= _SURE_ENOUGH_TO_STOP)
        if cuts.sum() >= _SURE:
            first, last = (steps[point] for point in _narrowest(cuts))
            return Decline("drop", start, first, last, cuts.max() >= _SURE_ENOUGH_TO_STOP)
        cut = int(cuts.argmax())
        return Decline("unclear", start, steps[cut], steps[cut + 1], settled=False)

    def next_steps(self, counts: Counts, number: int, avoid: Iterable[int] = ()) -> list[int]:
        """Choose the steps whose next rollouts should tell most about the answer.

        Each after the first supposes an outcome, drawn at its odds, for those chosen before it.
        """
        known, chosen = list(counts), []
        barred = np.isin(self._steps, list(avoid))
        draws = np.random.default_rng(sum(tried for *_, tried in known))
        for _ in range(0 if barred.all() else number):
            chance, gain = self._outlook(self._posterior(known))
            best = int(np.where(barred, -np.inf, gain).argmax())
            chosen.append(self._steps[best])
            known.append((chosen[-1], int(draws.random() < chance[best]), 1))
        return chosen

    def _posterior(self, counts: Counts) -> Floats:
        """Return the probability of each shape, by each pair of levels."""
        step, won, tried = np.array(list(counts), dtype=np.intp).reshape(-1, 3).T
        heights = self._heights[:, np.searchsorted(self._steps, step)]
        at_height = heights[:, None, :] == np.arange(_HEIGHTS + 1)[:, None]
        fit = at_height @ won @ np.log(_CHANCES) + at_height @ (tried - won) @ np.log1p(-_CHANCES)
        fit += self._log_prior
        weights: Floats = np.exp(fit - fit.max())
        weights /= weights.sum()
        return weights

    def _by_answer(self, weights: Floats) -> Floats:
        found = np.zeros(self._none + 1)
        for chosen, answers in self._parts:
            np.add.at(found, answers, (weights * chosen).sum(1))
        return found

    def _outlook(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return, for each step, the chance of a pass and what a rollout tells of the answer."""
        mass, passing = self._by_answer(weights), np.zeros((self._none + 1, len(self._steps)))
        for chosen, answers in self._parts:
            low, rise = weights * chosen @ _LOW, weights * chosen @ (_HIGH - _LOW) / _HEIGHTS
            np.add.at(passing, answers, low[:, None] + rise[:, None] * self._heights)
        chance = passing.sum(0)
        return chance, _entropy(chance) - mass @ _entropy(passing / mass.clip(1e-300)[:, None])


def _narrowest(cuts: Floats) -> tuple[int, int]:
    """Return the points on either side of the fewest consecutive cuts that are sure to hold it."""
    total = np.concatenate([[0], cuts.cumsum()])
    for width in range(1, len(cuts)):
        held = total[width:] - total[:-width]
        if held.max() >= _SURE:
            return int(held.argmax()), int(held.argmax()) + width
    return 0, len(cuts)


def _entropy(chance: Floats) -> Floats:
    chance = chance.clip(1e-12, 1 - 1e-12)
    found: Floats = -chance * np.log(chance) - (1 - chance) * np.log1p(-chance)
    return found
