import numpy as np
import pytest
from support.searches import lost_at, search

from calibtui import Lab
from calibtui._core.errors import InputError


def searches(chances, runs, at_once=1):
    rng = np.random.default_rng(0)
    return [search(chances, rng, at_once) for _ in range(runs)]


@pytest.mark.parametrize("at_once", [1, 4])
def test_a_planted_drop_is_found_in_few_rollouts(at_once):
    found, spent = zip(*searches([0.8] * 11 + [0.1] * 19, 20, at_once), strict=True)
    assert sum(lost_at(one) == [11] for one in found) >= 19 and np.mean(spent) < 55


def test_a_flat_chance_has_no_drop_and_a_slope_is_gradual():
    flat = [found for found, _ in searches([0.6] * 70, 10)]
    assert [one.shape for one in flat] == ["none"] * 10
    slope = [found for found, _ in searches(np.linspace(0.9, 0.05, 30), 10)]
    assert sum(one.shape == "gradual" for one in slope) >= 8 and not any(map(lost_at, slope))


@pytest.mark.parametrize(
    ("chances", "step"), [([0] * 4 + [1] * 5 + [0] * 11, 9), ([1] * 6, 6), ([1, 0], 1), ([1], 1)]
)
def test_a_drop_after_a_rise_or_at_either_end_is_found(chances, step):
    assert lost_at(searches(chances, 1)[0][0]) == [step]


def test_what_cannot_be_located_is_refused():
    lab = Lab("a.db", progress=False)
    (passed,) = lab.run(model="sim/skill=1", tasks="prints", limit=1)
    with pytest.raises(InputError, match="this one ended as 'pass'"):
        lab.fork(passed, locate=True)
    with pytest.raises(InputError, match="chooses its own steps"):
        lab.fork(passed, locate=True, step=0)
