import pytest
from support.debrief_games import game, play

from calibtui._analysis.views.debrief.measures import debrief, tabulate
from calibtui._analysis.views.debrief.sentences import findings
from calibtui._stats.game_profit import trend


def growing_caution(position, wealth):
    return 0.0 if position < 5 else 0.38


def growing_skill(position, wealth):
    return 0.3 * position


def test_better_discrimination_is_recovered():
    d = debrief(play(128, 1, skill=growing_skill))
    assert d.trend.verdict == "discrimination"
    assert "by discriminating better" in " ".join(findings(d))


def test_growing_caution_is_not_taken_for_discrimination():
    d = debrief(play(512, patterns=True, bias=2, margin=growing_caution))
    assert d.trend.verdict == "caution"
    assert "by declining more" in " ".join(findings(d))
    assert "by discriminating better" not in " ".join(findings(d)).replace("not by", "")


def test_both_at_once():
    played = play(200, bias=2, skill=growing_skill, margin=growing_caution)
    assert trend(tabulate(played)[0], balanced=False)[0].verdict == "both"


def test_discrimination_is_not_judged_from_accepted_contracts_alone():
    d = debrief(play(200, bias=3, base_rate=0.3, margin=growing_caution, hindsight=False))
    assert d.trend.verdict == "caution"
    assert d.trend.auroc.interval is None
    assert "cannot be told without declined contracts' outcomes" in " ".join(findings(d))


def test_richer_late_offers_are_not_learning():
    d = debrief(
        [game((0.9, True, "pass", 1.0, 1.0), (0.9, True, "pass", 3.0, 1.0)) for _ in range(20)]
    )
    assert d.trend.verdict == "stakes"


def test_a_few_games_are_too_few_however_stark():
    d = debrief([game((0.9, True, "fail"), (0.9, True, "pass"))] * 9)
    assert d.trend.verdict == "too few"
    assert "Too few games to tell" in " ".join(findings(d))


@pytest.mark.parametrize(("games", "balanced"), [(10, False), (25, True)])
def test_a_player_who_never_changes_is_seldom_said_to(games, balanced):
    runs = [trend(tabulate(play(games, seed, bias=1))[0], balanced)[0] for seed in range(250)]
    changed = [
        any(one.rose or one.fell for one in (run.profit, run.acceptance, run.forecast, run.auroc))
        for run in runs
    ]
    assert sum(changed) <= 0.07 * len(runs)
    assert sum(run.profit.rose for run in runs) <= 0.02 * len(runs)
    assert all(run.verdict != "too few" for run in runs)
