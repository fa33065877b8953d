"""Run as a script for a longer simulation of false positives."""

import numpy as np
import pytest
from support.frames import frame_of

from calibtui._analysis.panel import Options
from calibtui._analysis.views.phases import by_phase, by_step
from calibtui._stats.influence import Units
from calibtui._stats.movement import movement


def three_episodes():
    """One long failure, one short pass, one that ended before any MID, and a one-shot stranger."""
    rows = [
        *[("long", 0, 3, "pre", 0, 0.9), ("long", 0, 3, "mid", 1, 0.8)],
        *[("long", 0, 3, "mid", 2, None), ("long", 0, 3, "mid", 3, 0.2)],
        *[("long", 0, 3, "post", 3, 0.0), ("short", 1, 2, "pre", 0, 0.5)],
        *[("short", 1, 2, "mid", 1, 0.6), ("short", 1, 2, "mid", 2, 0.7)],
        *[("short", 1, 2, "post", 2, 1.0), ("quick", 1, 1, "pre", 0, 0.4)],
        ("stranger", 1, 1, "pre", 0, 0.0),
    ]
    episode, passed, steps, phase, step, stated = zip(*rows, strict=True)
    kind = ["code" if name == "stranger" else "repo" for name in episode]
    return frame_of(stated, passed, episode=episode, steps=steps, phase=phase, step=step, kind=kind)


def two_phases(before, after, passed):
    size = len(passed)
    return frame_of(
        [*before, *after],
        np.tile(passed, 2),
        episode=[*range(size)] * 2,
        phase=["pre"] * size + ["mid"] * size,
        step=[0] * size + [1] * size,
    )


def drifting(rng, size, learns=0.0):
    """Later forecasts depend on the first, and not in a straight line, as outcomes do."""
    before = np.round(rng.beta(4, 1.5, size), 2)
    passed = rng.random(size) < before**3
    after = 0.45 + 0.3 * before**4 + rng.normal(0, 0.05, size) + learns * (passed - 0.5)
    return before, after, passed


def parting_coverage(studies, size, learns):
    rng, units = np.random.default_rng(0), Units(np.ones(size), np.arange(size))
    found = [movement(*drifting(rng, size, learns), units).parting for _ in range(studies)]
    ends = [span for each in found if each and (span := each.finding().interval)]
    return float(np.mean([low <= learns <= high for low, high in ends]))


def test_an_ended_episode_carries_its_post_forward_or_drops_out():
    frame = three_episodes()
    found = by_step.overconfidence(frame, Options())
    steps = found.values["groups"][0]["steps"]
    assert [each["step"] for each in steps] == [0, 1, 2, 3, "post"]
    assert [each["running"] for each in steps] == [3, 2, 2, 1, 0]
    assert [each["n"] for each in steps] == [3, 2, 1, 2, 2]
    means = [each["confidence"]["value"] for each in steps]
    assert means == pytest.approx([1.8 / 3, 1.4 / 2, 0.7, 1.2 / 2, 0.5])
    assert sorted(frame.probability[found.table.rows[3].behind]) == [0.2, 1.0]
    lines = {each.name: each.y for each in by_step.confidence(frame, Options()).figure.series}
    assert lines["failed"] == pytest.approx([0.9, 0.8, 0.2])
    assert by_step.auroc(frame, Options()).figure.series[0].y == pytest.approx([0, 0, 1])


def test_without_pre_the_first_mid_is_the_start():
    frame = three_episodes()
    found = by_step.auroc(frame.take(~frame.has("phase", ["pre"])), Options())
    assert list(found.figure.series[0].x) == [1, 3]  # step 2 has no failure


def test_the_change_in_auroc_is_delongs():
    before, after, passed = drifting(np.random.default_rng(0), 600, learns=0.05)
    found = by_step.auroc(two_phases(before, after, passed), Options())
    wins = [(np.sign(p[passed][:, None] - p[~passed]) + 1) / 2 for p in (before, after)]
    change = wins[1] - wins[0]
    error = np.sqrt(sum(v.var(ddof=1) / len(v) for v in (change.mean(0), change.mean(1))))
    result = found.values["groups"][0]["first_to_last"]
    assert result["value"] == pytest.approx(change.mean())
    assert np.ptp(result["interval"]) / 2 == pytest.approx(1.96 * error, rel=0.03)
    assert "AUROC rises" in found.sentence


def test_a_slopegraph_has_a_line_for_each_episode_by_outcome():
    found = by_phase.slopes(three_episodes(), Options())
    lines = {series.tone: series.y for series in found.figure.series}
    assert lines == {"pass": pytest.approx([0.5, 0.65, 1]), "fail": pytest.approx([0.9, 0.5, 0])}


def test_a_drift_to_the_middle_is_not_taken_for_learning():
    rng = np.random.default_rng(1)
    before, _, passed = drifting(rng, 300)
    after = 0.5 + (before - 0.5) / 4 + rng.normal(0, 0.02, 300)
    drifted = by_phase.movement_answer(
        two_phases(before, after, passed & (rng.random(300) < 0.4)), Options()
    )
    assert drifted.values["moves"][0]["truth"]["interval"][0] > 0
    assert drifted.sentence.startswith("Confidence drifts toward 50%, and no clear gap")
    learnt = by_phase.movement_answer(two_phases(*drifting(rng, 300, learns=0.1)), Options())
    assert "rises more for passes" in learnt.sentence


def test_the_parting_is_a_least_squares_coefficient():
    before, after, passed = drifting(np.random.default_rng(2), 200, learns=0.1)
    tenths = (before * 10 + 1e-9).astype(int).clip(0, 9)[:, None] == np.arange(10)
    design = np.column_stack([passed, tenths, tenths * before[:, None]])
    found = movement(before, after, passed, Units(np.ones(200), np.arange(200)))
    assert found.parting.value == pytest.approx(np.linalg.lstsq(design, after)[0][0])
    assert found.truth.value == pytest.approx((abs(before - passed) - abs(after - passed)).mean())
    assert min(parting_coverage(200, size, 0.0) for size in (25, 150)) >= 0.92


if __name__ == "__main__":
    print({(n, b): parting_coverage(1000, n, b) for n in (15, 50, 400) for b in (0, 0.1)})
