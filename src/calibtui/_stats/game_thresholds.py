"""The forecast above which a player accepts, and the utility of money that it implies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibtui._stats.game_ledger import FEWEST_GAMES, Ledger
from calibtui._stats.influence import Finding
from calibtui._stats.intervals import FEWEST_TASKS, Interval
from calibtui._stats.sample import Floats, Ints, dense
from calibtui._stats.verdicts import from_interval

FEWEST_OF_EACH = 5  # accepted, and declined, behind a step of the utility curve
WIDEST = 0.3  # of a threshold's interval, likewise
_MOST_LEVELS = 21
_DRAWS = 200


@dataclass(frozen=True)
class Threshold:
    """A fitted threshold for accepting.

    Margins are relative to break-even, so they mean the same at any stakes.
    """

    wealth: float | None  # None for all wealths together
    n: int
    accepted: int
    margin: float | None = None  # None if no cut beats always making the commoner decision
    span: Interval | None = None  # the cuts that separate equally well lie in here
    interval: Interval | None = None  # that span, widened by resampling games, and tasks
    separation: float | None = None  # the share of decisions that the cut gets right

    @property
    def firm(self) -> bool:
        """Whether it rests on enough of each decision, and has a narrow enough interval."""
        enough = min(self.accepted, self.n - self.accepted) >= FEWEST_OF_EACH
        narrow = self.interval is not None and self.interval[1] - self.interval[0] <= WIDEST + 1e-9
        return enough and narrow


@dataclass(frozen=True)
class Following:
    """Counts of how often decisions agreed with the player's own forecasts."""

    n: int
    accepted_below: int  # accepted with a forecast below break-even
    declined_above: int

    @property
    def followed(self) -> int:
        return self.n - self.accepted_below - self.declined_above


def following(ledger: Ledger) -> Following:
    rows = ledger.with_known("probability", "accepted")
    accepted, own = rows.accepted == 1, rows.own_choice
    return Following(len(rows), int((accepted & ~own).sum()), int((~accepted & own).sum()))


def fit_threshold(ledger: Ledger, wealth: float | None, rng: np.random.Generator) -> Threshold:
    """Find the cut in the forecasts that best separates accepted from declined contracts."""
    rows = ledger.with_known("probability", "accepted")
    rows = rows.where(rows.margin.argsort())
    unfitted = Threshold(wealth, len(rows), int(rows.accepted.sum()))
    if not len(rows):
        return unfitted
    levels, starts = np.unique(rows.margin, return_index=True)
    # Cut k lies between edges k and k + 1, and declines the k lowest levels.
    edges = np.concatenate([[-rows.break_even.max()], levels, [1 - rows.break_even.min()]])

    def scores(weights: Floats) -> Floats:
        """Count how many more decisions each cut gets right than accepting everything does."""
        gains = np.add.reduceat(weights * (1 - 2 * rows.accepted), starts, axis=1)
        return np.pad(gains.cumsum(axis=1), ((0, 0), (1, 0)))

    def spans(score: Floats) -> tuple[Floats, Floats]:
        best = score == score.max(axis=1, keepdims=True)
        return edges[best.argmax(axis=1)], edges[::-1][best[:, ::-1].argmax(axis=1)]

    score = scores(np.ones((1, len(rows))))
    best = np.flatnonzero(score[0] == score.max())
    if best[0] == 0 or best[-1] == len(levels):
        return unfitted
    span = float(edges[best[0]]), float(edges[best[-1] + 1])
    middles = (edges[best] + edges[best + 1]) / 2
    interval = None
    if rows.games >= FEWEST_GAMES and rows.tasks >= FEWEST_TASKS:
        weights = _resampled(rows.game, rng)
        if rows.tasks < len(rows):
            weights *= _resampled(rows.task, rng)
        lows, highs = spans(scores(weights))
        interval = (
            min(span[0], float(np.quantile(lows, 0.025, method="lower"))),
            max(span[1], float(np.quantile(highs, 0.975, method="higher"))),
        )
    return replace(
        unfitted,
        margin=round(float(middles[np.abs(middles - sum(span) / 2).argmin()]), 10),
        span=span,
        interval=interval,
        separation=float(score.max() + unfitted.accepted) / len(rows),
    )


def _resampled(unit: Ints, rng: np.random.Generator) -> Floats:
    """Count how often each row's unit comes up in each resample."""
    unit = dense(unit)
    units = int(unit.max()) + 1
    drawn = rng.multinomial(units, np.full(units, 1 / units), _DRAWS)
    return drawn.astype(np.float64).take(unit, axis=1)


def above_break_even(fit: Threshold) -> Finding:
    """Test a firm threshold against break-even."""
    if fit.margin is None or fit.interval is None or not fit.firm:
        return Finding(fit.margin)
    return from_interval(fit.margin, fit.interval, fit.n)


def thresholds_by_wealth(
    ledger: Ledger, rng: np.random.Generator
) -> tuple[tuple[Threshold, ...], float | None]:
    """Fit a threshold at each level of wealth.

    Also returns the width of the bands that wealth was rounded to, if it took too many values.
    """
    rows = ledger.with_known("probability", "accepted")
    wealth, band = rows.wealth.round(6) + 0.0, None
    if len(np.unique(wealth)) > _MOST_LEVELS and equal_stake(ledger) is None:
        least = np.ptp(wealth) / 10
        power = 10.0 ** np.floor(np.log10(least))
        band = float(next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least))
        wealth = (np.floor(wealth / band + 0.5) * band).round(6) + 0.0
    levels = np.unique(wealth).tolist()
    return tuple(fit_threshold(rows.where(wealth == w), w, rng) for w in levels), band


def equal_stake(ledger: Ledger) -> float | None:
    stakes = ledger.stakes
    return stakes[0] if stakes and stakes[0] == stakes[1] else None


def risk_aversion(threshold: float, stake: float) -> float:
    """Return −u″/u′ by central differences. It depends only on the threshold at that wealth."""
    return 2 * (2 * threshold - 1) / stake


def utility_curve(
    thresholds: Sequence[tuple[float, float]], stake: float
) -> tuple[tuple[float, float], ...]:
    """Turn (wealth, threshold) into (wealth, utility), from u(0) = 0 and u(stake) = stake.

    Each step solves T·u(w + stake) + (1 − T)·u(w − stake) = u(w), so a gap ends the curve.
    """
    at = {round(wealth / stake): t for wealth, t in thresholds if 0 < t < 1}
    u = {0: 0.0, 1: stake}
    w = 1
    while w in at:
        u[w + 1] = (u[w] - (1 - at[w]) * u[w - 1]) / at[w]
        w += 1
    w = 0
    while w in at:
        u[w - 1] = (u[w] - at[w] * u[w + 1]) / (1 - at[w])
        w -= 1
    return tuple((w * stake, u[w]) for w in sorted(u)) if len(u) > 2 else ()
