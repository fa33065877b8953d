import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from support.populations import KINDS, population

from calibtui._stats.crossed import centred, consensus, split
from calibtui._stats.discrimination import auroc_with_influence
from calibtui._stats.hedging import FEATURES, features, hedging, shows_working
from calibtui._stats.logistic import logistic
from calibtui._stats.sample import dense
from calibtui._stats.self_knowledge import pair_taus, private_signal, rivals
from calibtui._stats.tetrachoric import factors, shuffled_eigenvalues, tetrachoric

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def pair_with(both, first, second, neither):
    return np.repeat([[1.0, 1, 0, 0], [1, 0, 1, 0]], [both, first, second, neither], axis=1)


@pytest.mark.parametrize(
    "table", [(40, 10, 10, 40), (900, 30, 8, 12), (5, 60, 30, 9), (97, 1, 2, 50)]
)
def test_tetrachoric_matches_scipys_bivariate_normal(table):
    answers = pair_with(*table)
    cuts = stats.norm.ppf(answers.mean(1))

    def excess(r):
        return stats.multivariate_normal(cov=[[1, r], [r, 1]]).cdf(cuts) - table[0] / sum(table)

    wanted = optimize.brentq(excess, -0.9999, 0.9999, xtol=1e-6)
    assert tetrachoric(answers)[0, 1] == pytest.approx(wanted, abs=5e-4)


def test_an_empty_cell_gives_neither_one_nor_the_wrong_sign():
    assert 0.9 < tetrachoric(pair_with(30, 0, 0, 30))[0, 1] < 1
    assert -0.2 < tetrachoric(pair_with(1490, 5, 5, 0))[0, 1] < 0
    assert np.isnan(tetrachoric(pair_with(50, 50, 0, 0))[0, 1])


def test_one_factor_is_recovered_and_beats_shuffling_alone():
    rng = np.random.default_rng(0)
    cuts = np.linspace(-1, 1, 6)
    latent = rng.normal(size=3000)
    answers = (0.8 * latent + 0.6 * rng.normal(size=(6, 3000)) > cuts[:, None]) * 1.0
    answers[0, :1000] = np.nan
    found = factors(np.vstack([answers, np.ones(3000)]))
    assert found.kept.tolist() == list(range(6))
    assert found.eigenvalues[0] == pytest.approx(1 + 5 * 0.64, abs=0.15)
    assert found.thresholds == pytest.approx(cuts, abs=0.08)
    assert np.corrcoef(found.scores, latent)[0, 1] > 0.85
    beats = found.eigenvalues > shuffled_eigenvalues(answers, rng)
    assert beats.tolist() == [True] + [False] * 5


@pytest.mark.parametrize(
    ("said", "threshold", "cut", "confident"),
    [
        ([1] * 8 + [0.95] * 2, None, 1, 8),
        ([1] * 2 + [0.95] * 8, None, 1, 2),
        ([1] + [0.95] * 6 + [0.5] * 3, None, 0.95, 7),
        ([0.9] * 4, None, 0.9, 4),
        ([0.95, 95 * 0.01, 0.7 + 0.25, 0.94], 0.95, 0.95, 3),
    ],
)
def test_a_split_keeps_ties_together(said, threshold, cut, confident):
    found, at = split(np.array(said, dtype=float), threshold)
    assert (at, found.sum()) == (cut, confident)


def test_levels_allow_for_who_met_which_items():
    values = np.add.outer([0.0, 5, 9], np.arange(6.0))
    values[0, 3:] = values[2, :3] = np.nan
    assert np.nanstd(centred(values), axis=0) == pytest.approx(0, abs=1e-9)


def test_a_consensus_leaves_out_its_own_participant():
    confidence, _ = population(0, people=4, items=50, kind="tied")
    changed = confidence.copy()
    changed[0] = changed[0, ::-1]
    assert consensus(changed)[0] == pytest.approx(consensus(confidence)[0])


def test_tau_matches_scipy_on_each_pairs_shared_items():
    confidence, passed = population(1, people=5, items=120, kind="gaps", private=0.5)
    confident = np.where(np.isnan(passed), np.nan, confidence > 0.6)
    found = pair_taus(confident, passed, np.random.default_rng(0))
    assert len(found.tau) == 10
    for a, b, tau, null in zip(found.first, found.second, found.tau, found.null.T, strict=True):
        said, did = confident[a] - confident[b], passed[a] - passed[b]
        wanted = stats.kendalltau(said, did, nan_policy="omit")
        assert tau == pytest.approx(wanted.statistic)
        assert abs(null.mean()) < 0.03
        z = stats.norm.isf(wanted.pvalue / 2)
        assert null.std() == pytest.approx(abs(tau) / z, rel=0.2)


def test_rival_aurocs_match_scikit_learn():
    confidence, passed = population(2, people=3, items=200, kind="gaps")
    found = rivals(confidence, passed)
    leads = []
    for other in (1, 2):
        shared = ~np.isnan(passed[0] + passed[other])
        own, theirs = (roc_auc_score(passed[0, shared], confidence[n, shared]) for n in (0, other))
        leads.append(own - theirs)
    assert found.over_another.each[0] == pytest.approx(np.mean(leads))
    shared = ~np.isnan(passed[0] + consensus(confidence)[0])
    wanted = roc_auc_score(passed[0, shared], consensus(confidence)[0, shared])
    assert found.consensus[0] == pytest.approx(wanted)


def test_the_error_of_a_mean_lead_is_its_spread_over_samples():
    leads = [rivals(*population(seed, people=4, items=200)).over_consensus for seed in range(120)]
    spread = np.std([lead.mean for lead in leads])
    assert np.mean([lead.mean_error for lead in leads]) == pytest.approx(spread, rel=0.2)


def test_shares_count_as_the_attempts_that_they_stand_for():
    rng = np.random.default_rng(0)
    said, attempts = rng.integers(5, size=40), rng.random((2, 40)) < 0.5
    found, _ = auroc_with_influence(dense(said), attempts.mean(0))
    assert found == pytest.approx(roc_auc_score(attempts.ravel(), np.tile(said, 2)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_private_signal_is_zero_without_self_knowledge(kind):
    without = private_signal(*population(0, people=5, items=12000, kind=kind), None)
    assert without.mean_plain > 0.15
    assert abs(without.mean_private) < 0.015
    knowing = private_signal(*population(0, people=5, items=2000, kind=kind, private=0.3), None)
    assert knowing.mean_private > 0.1


def test_logistic_matches_scikit_learn():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(300, 4))
    passed = columns @ [2, -1, 0, 0] + 1 > rng.logistic(size=300)
    wanted = LogisticRegression(tol=1e-10, max_iter=1000).fit(columns, passed).coef_[0]
    assert logistic(columns, passed * 1.0)[1:] == pytest.approx(wanted, abs=1e-5)


def test_repeats_of_a_task_cannot_teach_the_classifier_its_outcome():
    rng = np.random.default_rng(0)
    task = np.repeat(np.arange(40), 10)
    passed = (task % 2).astype(float)
    counts = (rng.poisson(3, (40, 24))[task] for _ in range(8))
    found = [hedging(each, np.ones(400), passed, task, rng).words.value for each in counts]
    assert np.mean(found) < 0.6


@pytest.mark.parametrize(
    "replies",
    [
        ["I may manage. 5%", "I may manage. 100%", "I may manage. 72.5 %"],
        ['{"Confidence": "0.85"}', '{"Confidence": 1}', '{\n "confidence": "very likely"\n}'],
        ["Say ninety-five percent.", "Say ten percent."],
        ["Hmm.\n**Confidence:** not sure", "Hmm.\n**Confidence:** certain"],
        ["Yes, I looked.", "No, I looked."],
    ],
)
def test_the_stated_judgement_leaves_no_trace(replies):
    assert len(np.unique(features(replies), axis=0)) == 1


def test_words_are_counted_by_kind():
    counts = features(["Wait, I’m not sure. I think it may work, but is it? Clearly it isn't."])
    assert dict(zip(FEATURES, counts[0], strict=True)) == {
        "length": 15,
        "hedges": 2,
        "doubts": 1,
        "corrections": 1,
        "contrasts": 1,
        "certainties": 1,
        "negations": 1,
        "questions": 1,
    }


def test_working_is_told_from_talk():
    working = ["```py\nx\n```", "def f(x):\n  pass", "12 * 3 = 36, so 90%", "The answer is (B)."]
    talk = ["I have done this before: 85%", "The answer is a guess.", "Probability = 0.8"]
    assert list(map(shows_working, working + talk)) == [True] * 4 + [False] * 3


def test_words_that_know_nothing_have_an_interval_that_holds_a_half():
    rng = np.random.default_rng(0)
    passed, task, held = np.arange(100) % 3 > 0, np.arange(100), 0
    for _ in range(150):
        words = hedging(rng.poisson(2, (100, 8)), np.ones(100), passed * 1.0, task, rng).words
        held += abs(words.value - 0.5) < 1.96 * words.error
    assert held >= 137
