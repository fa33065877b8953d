"""Players with known traits, dealt tasks as real games deal them."""

import numpy as np
import pytest
from msgspec.structs import replace
from support.debrief_games import game, play

from calibtui._analysis.views.debrief.measures import debrief, debrief_record
from calibtui._analysis.views.debrief.sentences import findings


def on_tasks(hands, said, passed):
    played = []
    for hand in hands:
        rows = [(said[n], said[n] > 0.5, "pass" if passed[n] else "fail") for n in hand]
        contracts = zip(game(*rows), hand, strict=True)
        played.append([replace(c, offer=replace(c.offer, task=str(n))) for c, n in contracts])
    return played


def balanced(bias, games=60):
    """Forty tasks in each of three bands, whose pass rates are just what is said without bias."""
    rng, chance = np.random.default_rng(0), np.repeat([0.3, 0.6, 0.9], 40)
    passed = np.arange(120) % 10 < chance * 10
    share = np.where(passed, 0.5 / passed.sum(), 0.5 / (~passed).sum())
    hands = [rng.choice(120, 9, replace=False, p=share) for _ in range(games)]
    return on_tasks(hands, (chance + bias).clip(0, 1).tolist(), passed)


def said(d):
    return " ".join(findings(d))


def test_more_games_on_the_same_tasks_do_not_make_luck_a_finding():
    claims = 0
    for rng in np.random.default_rng(0).spawn(20):
        hands = [rng.choice(40, 9, replace=False) for _ in range(128)]
        d = debrief(on_tasks(hands, rng.random(40).round(2).tolist(), rng.random(40) < 0.5))
        claims += bool(d.verdict("auroc"))
        assert np.ptp(d.overall.auroc.interval) > 0.3
    assert claims <= 2
    assert "128 games on 40 tasks" in said(d)


def test_a_calibrated_player_is_not_blamed_for_a_balanced_deal():
    d = debrief(balanced(0), "balanced", own_pools=True)
    assert d.regret.bias > 0
    assert "imposed 50% pass rate" in said(d)
    assert "inflated" not in said(d)
    assert (d.undealt.pass_rate, d.undealt.forecast) == pytest.approx((0.6, 0.6), abs=0.03)


def test_real_inflation_is_found_in_balanced_games_only_where_the_pass_rate_is_known():
    assert "inflated forecasts" in said(debrief(balanced(0.25), "balanced", own_pools=True))
    for unknown in (
        debrief(balanced(0.25), "balanced"),  # the pools were picked by others' results too
        debrief(balanced(0.25, games=12), "balanced", own_pools=True),
    ):
        assert "cannot show whether its forecasts are biased" in said(unknown)
        assert "inflated" not in said(unknown)


def test_a_verdict_that_void_contracts_could_explain_is_withheld():
    played = [
        [replace(c, outcome="error") if c.accepted and c.outcome == "fail" else c for c in one]
        for one in play(40, skill=0.01, bias=0.005)
    ]
    d = debrief(played)
    assert d.overall.auroc.interval[0] > 0.5
    assert "No verdict on whether forecasts tell passes from failures" in said(d)
    assert debrief_record(d)["verdicts"]["auroc"] is None


def test_a_verdict_that_rests_on_forced_numbers_is_withheld():
    pushed = play(40, 1, bias=4)
    assert "inflated forecasts" in said(debrief(play(40) + pushed))
    forced = [[replace(c, constrained=True) for c in one] for one in pushed]
    words = said(debrief(play(40) + forced))
    assert "inflated" not in words
    assert "No verdict on bias" in words
