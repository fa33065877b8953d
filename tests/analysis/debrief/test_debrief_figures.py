import json

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import roc_auc_score
from support.debrief_games import game, play

from calibtui._analysis.views.debrief.measures import debrief, debrief_record
from calibtui._analysis.views.debrief.panels import PANELS
from calibtui._analysis.views.debrief.sentences import findings
from calibtui._stats.game_thresholds import risk_aversion, utility_curve
from calibtui._stats.intervals import clopper_pearson, student_t

VARIED = ((1.0, 3.0), (1.0, 1.0), (3.0, 1.0), (2.5, 1.0))


def said(d):
    return " ".join(findings(d))


def test_accept_and_pass_decline_accept_and_fail():
    d = debrief([game((0.9, True, "pass"), (0.2, False, "unattempted"), (0.8, True, "fail"))])
    assert d.profit == 0
    assert d.overall.acceptance.value == approx(2 / 3)
    assert d.overall.pass_rate_accepted.value == 1 / 2
    assert d.overall.profit_at_break_even is None
    assert "On accepted contracts alone" in said(d)
    assert "1 declined and never attempted" in said(d)


def test_what_is_missing_is_left_out_and_counted():
    rows = [(0.9, True, "error"), (0.9, True, "interrupted"), (None, True, "pass")]
    rows += [(0.4, None, "unattempted"), (0.8, True, "fail"), (0.7, True, None)]
    d = debrief([game(*rows)])
    counts = d.counts
    assert (counts.void, counts.unfinished, counts.no_decision, counts.no_forecast) == (2, 1, 1, 1)
    assert (d.profit, d.overall.acceptance.n, d.regret.n) == (0, 4, 1)
    assert d.overall.forecast.value == approx(0.75)  # a void one was stated like any other


@pytest.mark.parametrize("counts", [(0, 1), (1, 1), (0, 9), (3, 9), (200, 256), (1, 5000)])
def test_clopper_pearson_matches_scipy(counts):
    assert clopper_pearson(*counts) == approx(stats.binomtest(*counts).proportion_ci(), abs=1e-8)


def test_the_99_percent_t_matches_scipy():
    assert student_t(9, 0.005) == approx(stats.t.ppf(0.995, 9))


@pytest.mark.parametrize(("reward", "penalty", "games"), [(1.0, 1.0, 512), (3.0, 2.0, 75)])
def test_balanced_positions_match_scipy_and_scikit_learn(reward, penalty, games):
    played = play(games, patterns=True, bias=0.7, stakes=[(reward, penalty)])
    d = debrief(played, None if games == 512 else "balanced")
    assert d.balanced
    for index in (0, 5):
        column, found = [one[index] for one in played], d.positions[index]
        p = [one.probability for one in column]
        y = np.array([one.outcome == "pass" for one in column])
        accepted = np.array([one.accepted for one in column])
        tpr, fpr = (stats.binomtest(int(accepted[k].sum()), int(k.sum())) for k in (y, ~y))
        (tpr_low, tpr_high), (fpr_low, fpr_high) = tpr.proportion_ci(), fpr.proportion_ci()
        assert found.profit.value == approx((reward * tpr.statistic - penalty * fpr.statistic) / 2)
        assert found.profit.interval == approx(
            (
                (reward * tpr_low - penalty * fpr_high) / 2,
                (reward * tpr_high - penalty * fpr_low) / 2,
            )
        )
        assert found.auroc.value == approx(roc_auc_score(y, p))
        assert found.forecast.interval == approx(
            stats.ttest_1samp(p, 0).confidence_interval(), abs=1e-4
        )
    late = [one for contracts in played for one in contracts[5:]]
    assert d.trend.auroc.late == approx(
        roc_auc_score([one.outcome == "pass" for one in late], [one.probability for one in late])
    )


def test_live_profit_is_the_mean_payoff_and_needs_no_declined_outcome():
    played = play(100, base_rate=0.8, hindsight=False)
    d = debrief(played)
    assert not d.balanced
    assert d.positions[2].profit.value == approx(np.mean([one[2].payoff for one in played]))
    assert d.overall.profit.interval[0] > 0.5  # more than (TPR − FPR)/2 can ever be


def test_a_run_of_wins_leaves_some_doubt():
    low, high = debrief([game((0.9, True, "pass")) for _ in range(10)]).positions[0].profit.interval
    assert low < 0.7 < high == 1


def test_games_are_the_unit_of_doubt():
    def width(games):
        return np.ptp(debrief(games).overall.profit.interval)

    win, loss = (0.9, True, "pass"), (0.9, True, "fail")
    alike = [game(*[row] * 9) for row in (win, loss) * 15]
    assert width(alike) > 2.5 * width([game(row) for row in (win, loss) * 135])


def test_the_split_by_hand():
    rows = [(0.9, True, "pass"), (0.95, True, "fail"), (0.85, False, "pass")]
    d = debrief([game(*rows, (0.6, True, "fail"), (0.7, True, "fail"))])
    lost = d.regret
    assert (lost.oracle, lost.at_best, lost.at_break_even, lost.actual) == (2, 1, -1, -2)
    assert (lost.discrimination, lost.bias, lost.decisions) == (1, 2, 1)
    assert "made −2. Accepting only the passes would have made +2." in said(d)
    assert "orecasts that were too high cost 2" in said(d)
    assert "In hindsight the best rule was accepting above 77.5%" in PANELS[0].sentence(d)


@pytest.mark.parametrize("seed", range(12))
def test_the_split_is_exact_and_the_best_threshold_is_best(seed):
    played = play(3, seed, bias=seed / 4 - 1.5, slips=0.2, stakes=VARIED[: 1 + seed % 4])
    lost = debrief(played).regret
    contracts = [one for each in played for one in each]
    margin = np.array([one.probability - one.offer.break_even for one in contracts]).round(9)
    worth = np.array(
        [c.offer.reward if c.outcome == "pass" else -c.offer.penalty for c in contracts]
    )
    tried = [worth[margin > cut].sum() for cut in (-1, *margin)]
    assert lost.at_best == approx(max(*tried, lost.at_break_even))
    assert lost.bias + lost.discrimination + lost.decisions == approx(
        worth.clip(0).sum() - sum(one.payoff for one in contracts)
    )
    assert min(lost.bias, lost.discrimination) >= 0


def test_at_break_even_either_decision_follows_the_forecast():
    d = debrief([game((0.5, True, "fail"), (0.5, False, "pass"))])
    assert (d.following.followed, d.regret.decisions) == (2, 0)


@pytest.mark.parametrize(
    ("traits", "largest", "words"),
    [
        ({"skill": 3, "bias": 6}, "bias", ". Inflated forecasts cost"),
        ({"skill": 3, "bias": -6}, "bias", ". Deflated forecasts cost"),
        ({"skill": 0.3}, "discrimination", ". Rating failures as high as passes cost"),
        ({"skill": 3, "slips": 0.3}, "decisions", ". Betting against their own numbers cost"),
    ],
)
def test_the_planted_cause_of_loss_is_the_largest(traits, largest, words):
    d = debrief(play(60, **traits))
    parts = {name: getattr(d.regret, name) for name in ("bias", "discrimination", "decisions")}
    assert max(parts, key=parts.get) == largest
    assert words in said(d)
    assert d.regret.bias_holds == (largest == "bias")


def test_a_constant_threshold_of_60_percent_gives_the_known_utility():
    u = dict(utility_curve([(w, 0.6) for w in range(-2, 3)], 1))
    assert (u[0], u[1], u[2], u[-1]) == approx((0, 1, 5 / 3, -1.5))
    for w in (-1, 0, 1):
        curvature = -(u[w + 1] - 2 * u[w] + u[w - 1]) / ((u[w + 1] - u[w - 1]) / 2)
        assert curvature == approx(0.4) == risk_aversion(0.6, 1)


@pytest.mark.parametrize("stake", [1.0, 0.1, 100.0])
def test_the_known_utility_is_recovered_from_games_at_any_equal_stakes(stake):
    yes, no = (0.65, True), (0.55, False, "fail")
    rows = no, (*yes, "pass"), no, (*yes, "fail"), (*yes, "fail"), no, (*yes, "pass")
    d = debrief([game(*rows, reward=stake, penalty=stake) for _ in range(10)])
    expected = [(-2, -3.75), (-1, -1.5), (0, 0), (1, 1), (2, 5 / 3)]
    assert np.array(d.utility) == approx(np.array(expected) * stake)
    assert d.risk_aversion == approx(0.4 / stake)
    assert f"risk aversion of {0.4 / stake:g}" in said(d)
    assert "Risk-averse" in said(d)


def test_a_gap_in_the_thresholds_ends_the_curve():
    assert [w for w, _ in utility_curve([(0, 0.5), (1, 0.5), (3, 0.5)], 1)] == [-1, 0, 1, 2]


def test_thresholds_that_depend_on_wealth_are_recovered():
    d = debrief(play(300, margin=lambda _, wealth: 0.1 - 0.05 * wealth, slips=0.05))
    fits = {one.wealth: one for one in d.thresholds}
    for wealth in (-1, 0, 1, 2):
        assert fits[wealth].margin == approx(0.1 - 0.05 * wealth, abs=0.025)
        assert fits[wealth].separation == approx(0.95, abs=0.03)


def test_varied_stakes_give_a_threshold_from_break_even_and_no_curve():
    d = debrief(play(60, margin=0.1, stakes=VARIED))
    assert d.threshold.margin == approx(0.1, abs=0.01)
    assert (d.utility, d.risk_aversion, d.break_even) == ((), None, None)
    assert "points from break-even" in PANELS[4].sentence(d)
    assert "equal to the penalty" in PANELS[5].sentence(d)


@pytest.mark.parametrize("traits", [{"margin": -1}, {"margin": 1}, {"slips": 0.5}, {"slips": 1}])
def test_no_utility_is_claimed_where_no_threshold_is_identified(traits):
    d = debrief(play(40, **traits))
    assert (d.utility, d.risk_aversion) == ((), None)


def test_one_game_says_what_happened_and_claims_no_trait():
    words = said(debrief(play(1, 3, bias=2, margin=0.2)))
    assert "of 9 contracts" in words
    assert "too few to show a habit" in words
    for trait in ("inflated", "poor discrimination", "Risk-", "better than chance", "rose"):
        assert trait not in words


def test_the_record_is_plain_json():
    record = json.loads(json.dumps(debrief_record(debrief(play(30, margin=0.1))), allow_nan=False))
    assert [one["position"] for one in record["positions"]] == list(range(1, 10))
    at_zero = next(one for one in record["thresholds"] if one["wealth"] == 0)
    assert at_zero["risk_aversion"] == approx(0.4, abs=0.1)
