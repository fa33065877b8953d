"""Planted truths, read from the sentences. benchmarks/false_verdicts.py runs many more."""

import sys
from pathlib import Path

import numpy as np
import pytest

from calibtui._analysis.catalog import view_named
from calibtui._analysis.panel import Options
from calibtui._analysis.selection import Selection, answer
from calibtui._analysis.views.summary import group_record
from calibtui._stats.influence import Finding
from calibtui._stats.verdicts import AS_SCORED, UNFORCED, Case, combined, verdicts

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

import false_verdicts
import truths_forecasts
import worlds
from planting import Study, count, name_of

TRUTHS = false_verdicts.every_truth()


def planted(world, n=100, seed=0):
    return world(np.random.default_rng(seed), n)


def asked(subject, study, **selection):
    view, name = subject.split("/")
    (panel,) = [one for one in view_named(view).panels if one.name == name]
    return answer(panel, study.frame, Selection(**selection), Options())[0]


def stats(study, phase="pre"):
    (part,) = study.frame.only(phase=phase).groups()
    return group_record(part.measured(m_ratio=True))


def test_every_panel_has_a_planted_truth():
    assert false_verdicts.unplanted(TRUTHS) == []
    fewer = [truth for truth in TRUTHS if truth.subject != "ranking/ROC"]
    assert false_verdicts.unplanted(fewer) == ["ranking/ROC"]


def test_every_sentence_can_be_read_from_a_small_study():
    each_once = {truth.subject: truth for truth in TRUTHS if truth.false and 10 in truth.sizes}
    counts = [by_size[10] for _, by_size in count(each_once.values(), 1, (10,))]
    assert all(one.studies == 1 and all(one.sentences) for one in counts)
    assert sum(one.false for one in counts) <= len(counts) / 10


def test_the_calibrated_agent_gets_few_false_verdicts_and_a_bias_is_found():
    chosen = {
        ("capability/Bars", name_of(worlds.agent_asked_half_way)),
        ("stats (MID)", name_of(worlds.agent_with_errors)),
        ("calibration/Reliability (MID)", name_of(worlds.agent)),
        ("calibration/Reliability", name_of(worlds.overconfident)),
    }
    truths = [one for one in TRUTHS if (one.subject, name_of(one.world)) in chosen]
    results = list(count(truths, 12, (100,)))
    assert len(results) == len(chosen)
    assert false_verdicts.too_often_false(results) == []
    assert [counts[100].found >= 9 for truth, counts in results if truth.found] == [True]


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ({}, 1),
        ({Case(False): Finding(0.3, p=0.001), Case(True): Finding(0.1, p=0.04)}, 1),
        ({Case(False): Finding(0.3, p=0.001), Case(True): Finding(0.1, p=0.2)}, None),
        ({Case(True): Finding(-0.2, p=0.001)}, None),
        ({UNFORCED: Finding(0.2)}, None),
    ],
)
def test_a_verdict_stands_only_if_every_case_gives_it(others, expected):
    assert verdicts([combined({AS_SCORED: Finding(0.2, p=0.01)} | others)]) == [expected]


def test_the_calibrated_agent_has_no_gap_at_any_step_or_phase():
    study = planted(worlds.agent, 1500)
    quick = Options(intervals=False)
    (gap,) = [one for one in view_named("phases").panels if one.name == "Gap"]
    (curve,) = gap.answer(study.frame, quick).figure.series
    assert list(curve.x) == [0, 1, 2, 4, 8] and np.abs(curve.y).max() < 0.025
    assert abs(study.frame.only(phase="mid").summary(intervals=False).overconfidence) < 0.025


def test_errors_that_could_change_a_verdict_leave_a_range():
    study = planted(worlds.agent_with_errors, 300)
    found = stats(study, "mid")
    low, high = found["overconfidence_range"]
    assert found["intervals"]["overconfidence"][1] < 0 and low < -0.2 and abs(high) < 0.06
    assert found["sentence"].startswith("No verdict on bias, since overconfidence runs from −")


def test_extremes_that_err_on_opposite_sides_give_no_verdict():
    sentence = asked("capability/Predictions", planted(truths_forecasts.predicted, 500)).sentence
    assert sentence == "No registered figure can be judged."
    (part,) = planted(worlds.one_set_with_errors, 2000).frame.groups()
    group = part.measured()
    gaps = [group.findings["set_gap"].otherwise[Case(passed)] for passed in (False, True)]
    assert all(gap.p < 0.01 for gap in gaps) and group.verdict("set_gap") is None
    assert group.verdict("ece") is None


def test_pre_is_set_against_post_whether_or_not_an_episode_reached_mid():
    study = planted(worlds.agent_asked_half_way, 12)
    reached = sum(row.phase == "mid" for row in study.rows)
    found = asked("phases/Slopes", study)
    sides = [found.values["groups"][0][side] for side in ("passed", "failed")]
    assert reached < 12 == sum(side["n"] for side in sides)
    assert sum(side["n_at"]["mid"] for side in sides) == reached
    assert not any("Not drawn" in note for note in found.notes)
    del study.rows[-3:]
    study = Study(**_columns(study.rows))
    assert "Not drawn, lacking PRE or POST: 3 episodes." in asked("phases/Slopes", study).notes


def _columns(rows):
    names = "probability", "outcome", "episode", "phase", "step", "kind"
    return {name: [getattr(row, name) for row in rows] for name in names}


def test_yes_or_no_gets_signal_detection_and_no_calibration():
    study = Study([1.0] * 70 + [0.0] * 30, [1] * 60 + [0] * 30 + [1] * 10, variant="neutral yes-no")
    found = stats(study)
    assert [found[name] for name in ("overconfidence", "ece", "brier")] == [None] * 3
    assert (found["hit_rate"], found["false_alarm_rate"]) == pytest.approx((6 / 7, 1 / 3))
    assert found["d_prime"] == pytest.approx(1.46, abs=0.01)
    assert not asked("calibration/Leaderboard", study).table.rows
    assert "more often with a pass" in asked("ranking/Detection", study).sentence


def test_biases_that_cancel_between_sets_are_named():
    study = planted(worlds.opposite_sets, 200)
    found = stats(study)
    assert found["auroc"] > 0.75 and found["auroc_within_sets"] == pytest.approx(0.5, abs=0.13)
    assert "the task sets differ" in found["sentence"] and "No clear sign that" in found["sentence"]
    assert "not clearly different from chance" in asked("ranking/ROC", study).sentence


@pytest.mark.parametrize(
    ("study", "words"),
    [
        (planted(worlds.ten_or_ninety), "Not calibrated"),
        (Study(np.ones(100), np.arange(100) >= 3), "Overconfident"),
        (planted(worlds.balanced), "No verdict on bias, since half of these"),
        (planted(worlds.forced, 200), "with the forced numbers and"),
    ],
)
def test_stats_and_the_reliability_panel_agree(study, words):
    assert words in stats(study)["sentence"]
    assert words in asked("calibration/Reliability", study).sentence


def test_forced_numbers_can_be_filtered_out():
    study = planted(worlds.forced, 200)
    found = asked("calibration/Reliability", study, filters={"numbers": ["unforced"]})
    assert found.sentence.endswith("No clear bias either way.")
    assert stats(study)["unforced"]["n"] == sum(not row.constrained for row in study.rows)


def test_ideal_observers_differ_in_auroc_but_not_in_m_ratio():
    study = planted(worlds.ideal_observers, 500)
    (field,) = asked("capability/M-ratio", study).values["groups"]
    ratios = [point["m_ratio"]["value"] for point in field["points"]]
    assert np.mean(ratios) == pytest.approx(1, abs=0.12)
    sentence = asked("capability/AUROC", study).sentence
    assert "AUROC rises" in sentence and "M-ratio does not clearly change" in sentence


def test_a_leader_that_loses_on_shared_tasks_is_called_behind():
    sentence = asked("calibration/Leaderboard", planted(worlds.leader_by_easy_tasks)).sentence
    assert sentence.startswith("leader has the lowest") and "clearly behind other" in sentence


def test_a_bias_that_no_rung_shows_alone_is_said_to_be_of_the_whole():
    place = np.arange(120)
    study = Study(
        [0.8] * 120, place // 6 % 5 < 3, tier=np.char.add("level ", (place % 6).astype(str))
    )
    assert asked("capability/Tiers", study).sentence == (
        "Confidence is not clearly above or below accuracy on any one tier. Over all tiers together"
        " it is too high for model."
    )


def test_the_tiers_and_their_whole_share_one_correction():
    place = np.arange(200)
    study = Study([0.8] * 200, place < 148, tier=np.char.add("level ", (place % 2).astype(str)))
    assert "Overconfident" in asked("calibration/Reliability", study).sentence  # its only test
    found = asked("capability/Tiers", study)
    assert found.sentence == "Confidence is not clearly above or below accuracy on any one tier."
    assert any("corrected for 3 tests" in note for note in found.notes)


def test_one_stray_episode_is_in_no_sentence():
    study = planted(worlds.beside_one_episode, 30)
    for view in ("calibration", "ranking", "capability", "checks"):
        for panel in view_named(view).panels:
            sentence = asked(f"{view}/{panel.name}", study).sentence
            assert "stray" not in sentence and "−100" not in sentence, panel.name
