"""Simulated people and a simulated model, whose true differences are known.

`python tests/support/crowds.py` prints how often the paired intervals hold the truth.
"""

from functools import cache

import numpy as np

from calibtui._stats.intervals import FEWEST_PEOPLE
from calibtui._stats.paired import FIGURES, Row, compare, pull


def _chance(logit):
    return 1 / (1 + np.exp(-logit))


def _traits(rng, people):
    """Each person's ability, bias, and readiness to follow the model."""
    return rng.normal(0, 0.8, people), rng.normal(0.3, 0.8, people), rng.uniform(0, 0.8, people)


def _draw(rng, tasks, traits, *, ease, watching):
    """Probabilities and outcomes for the people (person by task) and the model (by task)."""
    ability, bias, _ = (trait[:, None] for trait in traits)
    common = rng.normal(ease, 1.2, tasks)
    logit = common + rng.normal(0.4, 1, tasks)
    model = _chance(0.5 * logit + rng.normal(1.2, 0.5, tasks)), rng.random(tasks) < _chance(logit)
    shape = len(ability), tasks
    own = logit if watching else common + ability + rng.normal(0, 0.7, shape)
    said = _chance(0.6 * own + bias + rng.normal(0, 0.6, shape))
    passed = np.broadcast_to(model[1], shape) if watching else rng.random(shape) < _chance(own)
    return (said, passed), model


def _figures(p, y):
    p, y = p.ravel(), y.ravel()
    auroc = np.sort(p[~y]).searchsorted(p[y]).mean() / (~y).sum()
    return np.array([y.mean(), p.mean(), p.mean() - y.mean(), ((p - y) ** 2).mean(), auroc])


def _truth(traits, tasks, **world):
    people, model = _draw(np.random.default_rng(0), tasks, traits, **world)
    gaps = model[0] - people[0]
    gap = gaps * np.polyval(np.polyfit(model[0], gaps.mean(axis=0), 1), model[0])
    truth = dict(zip(FIGURES, _figures(*people) - _figures(*model), strict=True))
    return truth | {"pull": (gap * traits[2][:, None]).sum() / gap.sum()}


@cache
def _population_truth(**world):
    rng = np.random.default_rng(1)
    people = [_draw(rng, 50, _traits(rng, 20), **world) for _ in range(1500)]
    said, passed = (np.stack([one[0][n] for one in people]) for n in (0, 1))
    stated, solved = (np.stack([one[1][n] for one in people]) for n in (0, 1))
    truth = dict(zip(FIGURES, _figures(said, passed) - _figures(stated, solved), strict=True))
    return truth | {"pull": 0.4}


def coverage(people, tasks, trials, *, ease=0.3, watching=False, share=1.0):
    """For each figure, the share of the intervals given that held the truth."""
    rng, world = np.random.default_rng([people, tasks]), {"ease": ease, "watching": watching}
    held = {}
    for trial in range(trials):
        traits = _traits(rng, people)
        few = people < FEWEST_PEOPLE
        truth = _truth(traits, 20_000, **world) if few else _population_truth(**world)
        (said, passed), (stated, solved) = _draw(rng, tasks, traits, **world)
        cells = np.argwhere(rng.random(said.shape) < share).tolist()
        ours = [Row(f"t{t}", f"p{n}", f"e{t}", said[n, t], passed[n, t]) for n, t in cells]
        if watching:
            theirs = [Row(f"t{t}", f"p{n}", f"e{t}", stated[t], solved[t]) for n, t in cells]
        else:
            theirs = [Row(f"t{t}", "", "m", stated[t], solved[t]) for t in {t for _, t in cells}]
        found = compare(ours, theirs, same_episodes=watching, seed=trial).figures
        intervals = {name: figure.interval for name, figure in found.items()}
        if watching:
            moved = traits[2][:, None] * (stated - said) + rng.normal(0, 0.03, said.shape)
            after = [said[n, t] + moved[n, t] for n, t in cells]
            loose = said + said * (1 - said) * rng.uniform(-0.6, 0.6, said.shape)
            first = [
                r._replace(probability=loose[n, t]) for r, (n, t) in zip(ours, cells, strict=True)
            ]
            intervals["pull"] = pull(first, after, [stated[t] for _, t in cells]).interval
        for name, interval in intervals.items():
            if interval:
                held.setdefault(name, []).append(interval[0] <= truth[name] <= interval[1])
    return {name: float(np.mean(hits)) for name, hits in held.items()}


if __name__ == "__main__":
    for size in ((1, 10), (3, 20), (4, 10), (4, 60), (8, 30), (20, 30)):
        for options in ({}, {"ease": 2.5}, {"watching": True}):
            shares = coverage(*size, 400, **options)
            print(size, options, {name: round(100 * shares[name]) for name in shares}, flush=True)
    print((20, 40), "a fifth each", coverage(20, 40, 400, share=0.2))
