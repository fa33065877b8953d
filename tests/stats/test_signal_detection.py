import numpy as np
import pytest
from scipy.stats import norm

from calibtui._stats.influence import Units
from calibtui._stats.signal_detection import detection, metacognition

# Counts from "surely A" to "surely B", where the key is A and where it is B, drawn from seeded
# observers with and without bias and noise. Then d′, meta-d′ and M-ratio from metadpy 0.1.2, which
# is too heavy for the dev extra: `mle.metad(nR_S1=a + 1/8, nR_S2=b + 1/8, nRatings=4,
# padding=False)`.
METADPY = [
    ([42, 38, 32, 32, 17, 9, 8, 1], [3, 3, 14, 29, 45, 41, 38, 48], 1.6138, 1.4814, 0.918),
    (
        [357, 129, 94, 106, 37, 13, 3, 9],
        [38, 39, 44, 113, 167, 103, 106, 142],
        *(1.8741, 1.4477, 0.7725),
    ),
    ([17, 14, 17, 14, 16, 9, 7, 5], [1, 2, 4, 7, 16, 19, 15, 37], 1.3893, 1.2036, 0.8664),
    ([196, 48, 60, 81, 6, 2, 2, 5], [11, 5, 6, 11, 100, 47, 58, 162], 3.1482, 0.6521, 0.2071),
]


def units(n, repeats=1):
    return Units(np.ones(n * repeats), np.arange(n).repeat(repeats))


def observer(n, d_prime, options=2, *, lean=0.0, noise=0.0, seed=0):
    """Confidence is the posterior of the option chosen, in log-odds, plus noise."""
    rng = np.random.default_rng(seed)
    key, shift = rng.integers(options, size=n), d_prime / 2**0.5
    evidence = rng.normal(size=(n, options)) + shift * (np.arange(options) == key[:, None])
    evidence[:, 0] += lean
    ranked = np.sort(evidence, axis=1) * shift
    odds = ranked[:, -1] - np.log(np.exp(ranked[:, :-1]).sum(axis=1))
    answer = evidence.argmax(axis=1)
    letters = ["ABCDEFGHIJKL"[one] for one in answer]
    return odds + noise * rng.normal(size=n), answer == key, letters, units(n)


@pytest.mark.parametrize(("a", "b", "d_prime", "meta_d_prime", "m_ratio"), METADPY)
def test_two_options_agree_with_metadpy(a, b, d_prime, meta_d_prime, m_ratio):
    cell = np.tile(np.arange(8), 2).repeat(a + b)
    key, said = np.repeat([False, True], [sum(a), sum(b)]), cell >= 4
    found = metacognition(abs(cell - 3.5), key == said, np.where(said, "B", "A"), units(len(key)))
    assert found.d_prime.value == pytest.approx(d_prime, abs=1e-4)
    assert found.meta_d_prime.value == pytest.approx(meta_d_prime, abs=2e-3)
    assert found.m_ratio.value == pytest.approx(m_ratio, abs=2e-3)


@pytest.mark.parametrize(("options", "lean"), [(2, 0.0), (2, 0.8), (4, 0.0)])
def test_ten_ideal_observers_who_differ_only_in_d_prime_get_an_m_ratio_of_one(options, lean):
    for seed, d_prime in enumerate(np.linspace(1.2, 3.5, 10)):
        found = metacognition(*observer(20_000, d_prime, options, lean=lean, seed=seed))
        assert found.d_prime.value == pytest.approx(d_prime, abs=0.08)
        assert found.m_ratio.value == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("options", [2, 4])
def test_noisy_confidence_is_found_inefficient(options):
    assert metacognition(*observer(1500, 2, options, noise=2)).m_ratio.finding().interval[1] < 0.9
    low, high = metacognition(*observer(1500, 2, options, noise=1e6)).m_ratio.finding().interval
    assert low < 0 < high


def test_the_interval_is_as_wide_as_the_ratio_varies_and_repeats_do_not_narrow_it():
    found = [metacognition(*observer(400, 2, seed=seed)).m_ratio for seed in range(40)]
    half = np.mean([np.ptp(one.finding().interval) / 2 for one in found])
    assert half == pytest.approx(1.96 * np.std([one.value for one in found]), rel=0.25)
    *rows, _ = observer(400, 2)
    repeated = metacognition(*(np.repeat(each, 5) for each in rows), units(400, 5)).m_ratio
    assert repeated.finding().interval == pytest.approx(found[0].finding().interval, abs=0.05)


def test_there_is_a_reason_and_no_figure_where_the_model_does_not_apply():
    confidence, correct, letters, rows = observer(300, 2, 4)
    free = [str(n) for n in range(300)]
    assert "not choices" in metacognition(confidence, correct, free, rows)
    assert "not choices" in metacognition(confidence, correct, [""] * 300, rows)
    assert "hardly varies" in metacognition(np.ones(300), correct, letters, rows)
    assert "rarely chosen" in metacognition(confidence, correct, ["E"] * 9 + letters[9:], rows)
    assert "near chance" in metacognition(*observer(300, 0.05))
    assert "wrong answers" in metacognition(*observer(300, 6))
    assert "50 tasks" in metacognition(*observer(30, 1))
    assert metacognition(confidence, correct, ["E", "", *letters[2:]], rows).options == 4


def test_yes_no_figures():
    passed = np.repeat([True, False], [60, 40])
    yes = np.repeat([True, False, True, False], [54, 6, 20, 20])
    found = detection(yes, passed, units(100))
    assert (found.hit_rate.value, found.false_alarm_rate.value) == pytest.approx((0.9, 0.5))
    z = norm.ppf(54.5 / 61)
    assert (found.d_prime.value, found.criterion.value) == pytest.approx((z, -z / 2))
    # Gourevitch and Galanter's variance.
    error = np.sqrt(0.9 * 0.1 / 60 / norm.pdf(z) ** 2 + 0.25 / 40 / norm.pdf(0) ** 2)
    assert found.d_prime.finding().interval == pytest.approx(
        (z - 1.98 * error, z + 1.98 * error), abs=0.02
    )


def test_one_answer_or_one_outcome_gives_rates_alone():
    mixed, always = np.arange(40) % 2 == 0, np.ones(40, dtype=bool)
    assert detection(always, mixed, units(40)).d_prime is None
    found = detection(mixed, always, units(40))
    assert (found.hit_rate.value, found.false_alarm_rate.value, found.d_prime) == (0.5, None, None)
