"""95% intervals for a rate, Student's t, and the smallest samples that get an interval."""

import math

import numpy as np

from calibtui._stats.sample import Bools, Floats, Ints, Sample

Interval = tuple[float, float]

Z = 1.959963984540054
FEWEST_TASKS = 10
FEWEST_OF_EACH_OUTCOME = 3  # tasks, for a figure that sets passes against failures
FEWEST_PEOPLE = 4  # with fewer, an interval describes those people and nobody else


def wilson(successes: float, n: float) -> Interval:
    """Return wilson's score interval. Counts may be fractional; with no trials it is (0, 1)."""
    if not 0 <= successes <= n < math.inf:
        raise ValueError(f"successes must lie between 0 and n, not {successes} of {n}")
    if n == 0:
        return 0.0, 1.0
    centre = (successes + Z**2 / 2) / (n + Z**2)
    half = Z * math.sqrt(successes * (n - successes) / n + Z**2 / 4) / (n + Z**2)
    return (
        0.0 if successes == 0 else max(0.0, centre - half),
        1.0 if successes == n else min(1.0, centre + half),
    )


def rate_interval(passed: Bools, weight: Floats, episode: Ints, task: Ints) -> Interval:
    """Return wilson's interval at the number of independent episodes that these rows are worth."""
    n = effective_size(passed, weight, episode, task)
    return wilson(min(1.0, float(np.average(passed, weights=weight))) * n, n)


def pass_rate_interval(sample: Sample, rows: slice | Bools) -> Interval:
    """Return `rate_interval` for some of a sample's forecasts."""
    passed = sample.passed[rows]
    return rate_interval(passed, np.ones(len(passed)), sample.episode[rows], sample.task[rows])


def effective_size(passed: Bools, weight: Floats, episode: Ints, task: Ints) -> float:
    """Return how many independent episodes these rows are worth, for their pass rate.

    That lies between the number of tasks (repeats always agree) and the number of episodes
    (repeats are as good as new tasks). Where the data cannot tell, it is the former.
    """
    total = weight.sum()
    rate = float((weight * passed).sum() / total)
    task_weight = np.bincount(task, weight)
    tasks = int(np.count_nonzero(task_weight))
    n = total**2 / (task_weight**2).sum()
    most = total**2 / (np.bincount(episode, weight) ** 2).sum()
    if tasks > 1 and 0 < rate < 1 and n != most:  # without repeats, SciPy is not imported
        residuals = np.bincount(task, weight * (passed - rate))
        variance = (residuals**2).sum() / total**2 * tasks / (tasks - 1)
        # A variance estimated from few tasks is itself uncertain, hence Student's t.
        variance *= (student_t(tasks - 1) / Z) ** 2
        n = most if variance == 0 else min(most, max(n, rate * (1 - rate) / variance))
    return float(n)


def student_t(degrees: float, tail: float = 0.025) -> float:
    """Return the value that Student's t exceeds with the probability `tail`."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 1 - tail))


def student_p(t: float, degrees: float) -> float:
    """Return the two-sided p-value of a t statistic."""
    from scipy.special import stdtr

    return 2 * float(stdtr(degrees, -abs(t)))


def clopper_pearson(successes: int, n: int) -> Interval:
    """Return the exact binomial interval, whose coverage is never under 95%."""
    if not 0 <= successes <= n:
        raise ValueError(f"successes must lie between 0 and n, not {successes} of {n}")
    from scipy.special import betaincinv

    low = betaincinv(successes, n - successes + 1, 0.025) if successes else 0
    high = betaincinv(successes + 1, n - successes, 0.975) if successes < n else 1
    return float(low), float(high)
