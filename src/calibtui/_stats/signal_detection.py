"""Signal-detection figures: for yes/no judgements, and for confidence in a choice.

Each figure carries its tasks' influence, so `.finding()` gives its interval and `.minus()` a paired
difference. All assume normal evidence of equal variance, and one participant: pooling people with
different criteria lowers every d′.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibtui._stats.influence import Finding, InfluenceEstimate, Units, distinct, from_influence
from calibtui._stats.intervals import FEWEST_OF_EACH_OUTCOME, rate_interval
from calibtui._stats.sample import Bools, Floats, Ints

MOST_OPTIONS = 10
FEWEST_CHOICES = 50
FEWEST_ERRORS = 10
_LEVELS = 6  # of confidence; finer ones add parameters and almost no information
_STRAY = 0.02  # the share of answers that may be none of the options
_CLEAR = 4  # standard errors by which d′ must exceed 0, or a ratio to it is mostly noise


@dataclass(frozen=True)
class Detection:
    """How well saying "yes, I will pass" picks out the passes."""

    hit_rate: Finding  # yeses among passes
    false_alarm_rate: Finding  # yeses among failures
    d_prime: InfluenceEstimate | None  # None without both outcomes, or if the answer never varies
    criterion: InfluenceEstimate | None  # below 0 leans to yes


@dataclass(frozen=True)
class Metacognition:
    """How well confidence tells right choices from wrong, beside what the accuracy allows."""

    options: int
    d_prime: InfluenceEstimate
    meta_d_prime: InfluenceEstimate
    m_ratio: InfluenceEstimate  # 1 for an ideal observer, whatever its accuracy


def detection(said_yes: Bools, passed: Bools, units: Units) -> Detection:
    """Return hit and false-alarm rates with Wilson's intervals, d′ and the criterion.

    For the last two each cell gets half a count (Hautus's log-linear rule), so they stay finite.
    """
    hits, alarms = (_rate(said_yes[rows], units[rows]) for rows in (passed, ~passed))
    if passed.all() or not passed.any() or said_yes.all() or not said_yes.any():
        return Detection(hits, alarms, None, None)
    return Detection(hits, alarms, *_sensitivity(said_yes, passed, units, pad=0.5))


def metacognition(
    confidence: Floats, correct: Bools, answers: Sequence[str], units: Units
) -> Metacognition | str:
    """Fit meta-d′ and M-ratio by maximum likelihood, or return why they would not be valid.

    Each row is a confidence given with or after its answer; only their order matters. The options
    are the different `answers`, and every item must offer them all. Rows that chose none of them
    are dropped.

    With two options this is Maniscalco and Lau's fit, which allows for a leaning to one. With more
    it is the same fit to an unbiased observer whose confidence is the lead of its best option over
    the next; d′ stays in the units of two options, √2 times those of forced-choice tables.
    """
    answer, options = _options(answers)
    if not 2 <= options <= MOST_OPTIONS:
        return f"the answers are not choices among 2 to {MOST_OPTIONS} fixed options"
    rows = answer >= 0
    confidence, correct, answer, units = confidence[rows], correct[rows], answer[rows], units[rows]
    if units.tasks < FEWEST_CHOICES:
        return f"it needs {FEWEST_CHOICES} tasks"
    if distinct(units.task[~correct]) < FEWEST_ERRORS:
        return f"it needs {FEWEST_ERRORS} wrong answers"
    level = _levels(confidence)
    if not level.any():
        return "the confidence hardly varies"

    if options == 2:
        side, key = answer, (answer == 1) == correct
        if key.all() or not key.any():
            return "the right answer is always the same option"
        # Each of the 2 × levels cells of a key is padded by 1 / (2 × levels), as in the fit.
        d_prime, criterion = _sensitivity(answer == 1, key, units, pad=0.5)
        starts = np.array([-criterion.value, criterion.value])
    elif np.bincount(answer).min() < len(answer) / options / 3:
        return "one option is so rarely chosen that items may not all offer it"
    else:
        side, d_prime = np.zeros_like(answer), _forced_choice(correct, options, units)
        starts = np.zeros(1)
    if d_prime.value < _CLEAR * math.sqrt((np.bincount(units.task, d_prime.influence) ** 2).sum()):
        return "the accuracy is too near chance"

    meta = _meta_d_prime(side, correct, level, units, options, d_prime.value, starts)
    ratio = meta.value / d_prime.value
    influence = (meta.influence - ratio * d_prime.influence) / d_prime.value
    return Metacognition(options, d_prime, meta, from_influence(ratio, influence, units))


def _rate(yes: Bools, units: Units) -> Finding:
    if not len(yes):
        return Finding(tasks=0)
    interval = rate_interval(yes, units.weight, np.arange(len(yes)), units.task)
    return Finding(float(np.average(yes, weights=units.weight)), interval, tasks=units.tasks)


def _sensitivity(
    yes: Bools, signal: Bools, units: Units, pad: float
) -> tuple[InfluenceEstimate, InfluenceEstimate]:
    """Return d′ and the criterion."""
    from scipy.special import ndtri

    z, influence, unseen = [], [], 0.0
    for rows in (signal, ~signal):
        weight = units.weight * rows
        total = float(weight.sum()) + 2 * pad
        rate = (float(weight @ yes) + pad) / total
        z.append(float(ndtri(rate)))
        slope = 1 / (total * _density(z[-1]))
        influence.append(weight * (yes - np.average(yes, weights=weight)) * slope)
        # The padding is as uncertain as a real count, which matters where a cell is empty.
        unseen = math.hypot(unseen, slope * math.sqrt(pad * (rate**2 + (1 - rate) ** 2)))
    d_prime = from_influence(z[0] - z[1], influence[0] - influence[1], units, unseen)
    criterion = from_influence(
        -(z[0] + z[1]) / 2, -(influence[0] + influence[1]) / 2, units, unseen / 2
    )
    if min(distinct(units.task[rows]) for rows in (signal, ~signal)) < FEWEST_OF_EACH_OUTCOME:
        return replace(d_prime, tasks=0), replace(criterion, tasks=0)
    return d_prime, criterion


def _options(answers: Sequence[str]) -> tuple[Ints, int]:
    """Return each row's option, or -1 for a blank or stray answer, and the number of options."""
    names, answer, counts = np.unique(
        np.array(answers, dtype=np.dtypes.StringDType()), return_inverse=True, return_counts=True
    )
    counts = counts * (names != "")
    # A stray answer is rare beside the others, as "E" is among "A" to "D".
    common = counts > _STRAY * counts.sum() / 2
    if counts[~common].sum() > _STRAY * counts.sum():
        return answer, 0
    return np.where(common, common.cumsum() - 1, -1)[answer], int(common.sum())


def _levels(confidence: Floats) -> Ints:
    """Put confidence in at most `_LEVELS` bins of similar size, which never split a tie."""
    _, level, counts = np.unique(confidence, return_inverse=True, return_counts=True)
    if len(counts) <= _LEVELS:
        return level
    below = counts.cumsum()[:-1] / len(level)
    cuts = np.unique(np.abs(below - np.arange(1, _LEVELS)[:, None] / _LEVELS).argmin(axis=1))
    return cuts.searchsorted(level)


def _forced_choice(correct: Bools, options: int, units: Units) -> InfluenceEstimate:
    """Return the d′ at which an unbiased observer is right this often."""
    from scipy.optimize import brentq

    def accuracy(d_prime: float) -> float:
        return float(_tails(d_prime, np.zeros(1), options)[1, 0])

    seen = float(units.share @ correct)
    value = float(brentq(lambda d_prime: accuracy(d_prime) - max(seen, 1e-6), -12, 12))
    slope = (accuracy(value + 1e-4) - accuracy(value - 1e-4)) / 2e-4
    return from_influence(value, units.share * (correct - seen) / slope, units)


_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(48)


def _tails(d_prime: float, lead: Floats, options: int) -> Floats:
    """Return the chance of a wrong choice, and of a right one, that leads by more than `lead`."""
    from scipy.special import ndtr

    if options == 2:
        return np.stack([ndtr(-d_prime / 2 - lead), ndtr(d_prime / 2 - lead)])
    # Integrate over the evidence for the chosen option, which every other must trail.
    shift, ceiling = d_prime / math.sqrt(2), _NODES - math.sqrt(2) * lead[..., None]
    wrong = (options - 1) * ndtr(ceiling - shift) * ndtr(ceiling) ** (options - 2)
    right = ndtr(ceiling + shift) ** (options - 1)
    tails: Floats = np.stack([wrong, right]) @ _WEIGHTS / _WEIGHTS.sum()
    return tails


def _meta_d_prime(
    side: Ints,
    correct: Bools,
    level: Ints,
    units: Units,
    options: int,
    d_prime: float,
    starts: Floats,
) -> InfluenceEstimate:
    """Fit the d′ of the ideal observer whose confidence, given its choice, best matches the rows.

    `starts` is the criterion as seen from each side. It is held in proportion to d′.
    """
    levels = int(level.max()) + 1
    shape = 2, len(starts), levels
    cell = np.ravel_multi_index((correct.astype(np.intp), side, level), shape)
    counts = np.bincount(cell, units.weight, math.prod(shape)).astype(np.float64).reshape(shape)

    def log_chances(fit: Floats) -> Floats:
        """Return each cell's log-probability.

        `fit` is meta-d′, then the logarithm of each gap between confidence criteria.
        """
        gaps = np.exp(fit[1:]).reshape(len(starts), levels - 1)
        criteria = np.column_stack([starts * fit[0] / d_prime, gaps]).cumsum(axis=1)
        tails = _tails(fit[0], criteria, options) + 1e-300
        chances = -np.diff(tails, append=0.0) / tails[..., :1]
        logs: Floats = np.log(chances.clip(1e-12)).ravel()
        return logs

    guess = np.append(d_prime, np.full(len(starts) * (levels - 1), math.log(2 / levels)))
    value, influence = _maximum_likelihood(log_chances, counts + 1 / (2 * levels), guess)
    return from_influence(value, units.weight * influence[cell], units)


def _maximum_likelihood(
    log_chances: Callable[[Floats], Floats], counts: Floats, guess: Floats
) -> tuple[float, Floats]:
    """Fit the counts, and return the first parameter and each cell's influence on it."""
    from scipy.optimize import approx_fprime, minimize

    shares = counts.ravel() / counts.sum()
    bounds = [(-10, 10)] + [(-12, 3)] * (len(guess) - 1)
    fit = minimize(lambda at: -shares @ log_chances(at), guess, bounds=bounds, tol=1e-11).x
    scores = approx_fprime(fit, log_chances, 1e-6)
    expected = np.exp(log_chances(fit)) * np.repeat(counts.sum(axis=-1).ravel(), counts.shape[-1])
    information = scores.T @ (expected[:, None] * scores)
    return float(fit[0]), scores @ np.linalg.pinv(information)[0]


def _density(z: float) -> float:
    return math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
