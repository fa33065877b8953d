"""Planted truths for people's own results, and for people against a model."""

import numpy as np
from planting import Study, Truth

from calibtui._analysis.views.people import baseline_reading, onlookers_reading, plain_reading
from calibtui._experiments.people.comparison import compare_rows
from calibtui._experiments.people.conditions import Conditions
from calibtui._forecasts.frame import Part

PEOPLE = 5


def _own(said, outcome, **columns):
    frame = Study(said, outcome, participant="human/p1", **columns).frame
    return plain_reading(Part({}, "", frame).measured())


def _attempts(rng, n):
    chance = rng.beta(3, 3, n)
    return chance, rng.random(n) < chance


def calibrated_person(rng, n):
    """A calibrated person."""
    return _own(*_attempts(rng, n))


def overconfident_person(rng, n):
    """A person 15 points overconfident."""
    chance, passed = _attempts(rng, n)
    return _own((chance + 0.15).clip(0, 1), passed)


def yes_no_person(rng, n):
    """A calibrated person on the yes/no scale, who passes 70%."""
    chance = rng.beta(3.5, 1.5, n)
    return _own((chance > 0.5) * 1.0, rng.random(n) < chance, variant="neutral yes-no")


def guessing_person(rng, n):
    """A person who says yes or no at random."""
    return _own((rng.random(n) < 0.7) * 1.0, rng.random(n) < 0.6, variant="neutral yes-no")


def unreviewed_person(rng, n):
    """A calibrated person, half of whose right answers wait for a review."""
    chance, passed = _attempts(rng, n)
    waits = passed & (rng.random(n) < 0.5)
    return _own(chance, np.select([waits, passed], ["ungraded", "pass"], "fail"))


def _rows(name, said, outcome, **columns):
    tasks = np.arange(len(said)).astype(str)
    columns = {"episode": np.char.add(name, tasks), "task": tasks, "task_hash": tasks} | columns
    return Study(said, outcome, participant=name, **columns).rows


def _baseline(rng, n, *, bias=0.0, errors=0.0, yes_no=False):
    chance = rng.beta(3, 3, n)
    passed = rng.random(n) < chance
    lost = ~passed & (rng.random(n) < errors)
    rows = _rows("model", chance, np.select([lost, passed], ["error", "pass"], "fail"))
    for person in range(PEOPLE):
        said = (chance > 0.5) * 1.0 if yes_no else (chance + bias).clip(0, 1)
        variant = "neutral yes-no" if yes_no else "neutral"
        rows += _rows(f"human/p{person}", said, rng.random(n) < chance, variant=variant)
    return " ".join(map(baseline_reading, compare_rows(rows, Conditions([])).baselines))


def people_like_the_model(rng, n):
    """Five people who are just like the model."""
    return _baseline(rng, n)


def overconfident_people(rng, n):
    """Five people 15 points more overconfident than the model."""
    return _baseline(rng, n, bias=0.15)


def model_with_errors(rng, n):
    """Five people like the model, half of whose failures end in an error."""
    return _baseline(rng, n, errors=0.5)


def yes_no_people(rng, n):
    """Five people like the model, but on the yes/no scale."""
    return _baseline(rng, n, yes_no=True)


def _onlookers(rng, n, *, noise, sway):
    chance, passed = _attempts(rng, n)

    def guess(spread):
        return (chance + rng.normal(0, spread, n)).clip(0, 1)

    stated = guess(0.1)
    rows = _rows("model", stated, passed)
    watching = {"episode": [row.episode for row in rows], "solver": "model", "observer": True}
    for person in range(PEOPLE):
        first = guess(noise)
        second = (1 - sway) * guess(noise) + sway * stated
        rows += _rows(f"human/p{person}", first, passed, **watching)
        rows += _rows(f"human/p{person}", second, passed, timing="revised", **watching)
    return " ".join(map(onlookers_reading, compare_rows(rows, Conditions([])).onlookers))


def equal_onlookers(rng, n):
    """Five onlookers as good as the model, who ignore its number."""
    return _onlookers(rng, n, noise=0.1, sway=0.0)


def swayed_onlookers(rng, n):
    """Five careless onlookers, who move half-way to the model's number."""
    return _onlookers(rng, n, noise=0.3, sway=0.5)


def _swayed(sentence, _):
    return "%)" in sentence and "may be no sway" not in sentence


BIASED, DIFFER = "by more than luck", "Beside the model"
OWN, AGAINST, WATCHING = "a person's results", "people against a model", "people watching a model"
SLOW = {"cost": 4, "sizes": (10, 30, 100)}

TRUTHS = [
    Truth(OWN, calibrated_person, str, false=BIASED, cost=2),
    Truth(OWN, overconfident_person, str, found="more sure.*by more than luck", cost=4),
    Truth(OWN, yes_no_person, str, false=BIASED, found="gap that luck", cost=4),
    Truth(OWN, guessing_person, str, false="gap that luck", cost=2),
    Truth(OWN, unreviewed_person, str, false=BIASED, cost=4),
    Truth(AGAINST, people_like_the_model, str, false=DIFFER, cost=4),
    Truth(AGAINST, overconfident_people, str, found="leant more", **SLOW),
    Truth(AGAINST, model_with_errors, str, false=DIFFER, **SLOW),
    Truth(AGAINST, yes_no_people, str, false=DIFFER, **SLOW),
    Truth(WATCHING, equal_onlookers, str, false="than it did itself", **SLOW),
    Truth(f"{WATCHING} (sway)", equal_onlookers, str, false=_swayed, **SLOW),
    Truth(WATCHING, swayed_onlookers, str, found="worse than it did itself", **SLOW),
    Truth(f"{WATCHING} (sway)", swayed_onlookers, str, found=_swayed, **SLOW),
]
