"""How many rollouts `fork --locate` needs, against a fixed grid, and how often it is wrong."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.searches import lost_at, search

STEPS, RUNS = 30, 3000
rng = np.random.default_rng(0)


def drops(high, low, runs=RUNS):
    for step in rng.integers(1, STEPS, runs):
        yield step, np.where(np.arange(STEPS) < step, high, low)


def by_search(planted, at_once=1):
    runs = [(step, *search(chances, rng, at_once)) for step, chances in planted]
    named = [(step, lost_at(found)) for step, found, _ in runs]
    right = np.mean([steps == [step] for step, steps in named])
    wrong = np.mean([bool(steps) and step not in steps for step, steps in named])
    return right, wrong, np.mean([spent for *_, spent in runs])


def by_grid(each):
    """How often the likeliest step is right. The grid is told that there is a drop to find."""
    right = 0
    for step, chances in drops(0.8, 0.1, 4 * RUNS):
        won = rng.binomial(each, chances)
        high = np.arange(1, STEPS) * each
        before = won.cumsum()[:-1]
        sides = (before, high), (won.sum() - before, STEPS * each - high)
        fit = sum(
            k * np.log((k / n).clip(1e-9)) + (n - k) * np.log((1 - k / n).clip(1e-9))
            for k, n in sides
        )
        right += fit.argmax() + 1 == step
    return right / (4 * RUNS)


def main():
    each = next(each for each in range(1, 100) if by_grid(each) >= 0.95)
    print(f"80% to 10%: a grid is right 95% of the time with {each * STEPS} rollouts")
    for at_once in (1, 4):
        right, wrong, spent = by_search(drops(0.8, 0.1), at_once)
        each = next(each for each in range(1, 100) if by_grid(each) >= min(right, 0.999))
        print(
            f"80% to 10%, {at_once} at once: the step {right:.1%}, a wrong one {wrong:.1%}, in "
            f"{spent:.0f} rollouts; {spent / (each * STEPS):.2f}x a grid's {each * STEPS}"
        )
    right, wrong, spent = by_search(drops(0.6, 0.2, 200))
    print(f"60% to 20%: the step {right:.1%}, a wrong one {wrong:.1%}, in {spent:.0f} rollouts")
    for steps in (10, 30, 70):
        for chance in (0.1, 0.3, 0.5, 0.7, 0.9):
            _, wrong, spent = by_search((None, np.full(steps, chance)) for _ in range(200))
            print(f"Flat at {chance:.0%}, {steps} steps: a drop {wrong:.1%}, in {spent:.0f}")
    for steps in (10, 30):
        found = [search(np.linspace(0.9, 0.05, steps), rng)[0] for _ in range(200)]
        shapes = [one.shape if one else "" for one in found]
        gradual, drop = (shapes.count(shape) / 200 for shape in ("gradual", "drop"))
        print(f"A steady decline, {steps} steps: gradual {gradual:.1%}, a drop {drop:.1%}")


if __name__ == "__main__":
    main()
