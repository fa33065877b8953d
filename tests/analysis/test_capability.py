import numpy as np
import pytest
from support.frames import frame_of

from calibtui._analysis.panel import Options
from calibtui._analysis.views.capability import across, levels, regimes, rungs
from calibtui._stats.crossed import spearman


def field(rng, says, models=12, tasks=80):
    who, task = np.indices((models, tasks)).reshape(2, -1)
    skill = np.linspace(0.2, 0.9, models)[who]
    stated = np.clip(says(skill) + rng.normal(0, 0.03, len(who)), 0, 1)
    names = [f"m{n}" for n in who]
    return frame_of(stated, rng.random(len(who)) < skill, participant=names, task=task)


def rho_coverage(studies, points, pearson):
    rng, truth = np.random.default_rng(0), 6 / np.pi * np.arcsin(pearson / 2)
    draws = rng.multivariate_normal([0, 0], [[1, pearson], [pearson, 1]], (studies, points))
    ends = np.array([spearman(*each.T).interval for each in draws])
    return float(((ends[:, 0] <= truth) & (truth <= ends[:, 1])).mean())


def test_spearman_matches_scipy_and_covers():
    stats = pytest.importorskip("scipy.stats")
    x, y = np.random.default_rng(0).integers(6, size=(2, 30)) / 5
    assert spearman(x, y).value == pytest.approx(stats.spearmanr(x, y).statistic)
    assert min(rho_coverage(300, n, r) for n in (6, 20) for r in (0, 0.7)) >= 0.92


def test_a_built_in_fall_in_overconfidence_is_not_a_finding():
    rng = np.random.default_rng(0)
    same = across.overconfidence(field(rng, lambda skill: 0.9), Options())
    (series,) = same.figure.series
    assert np.corrcoef(series.x, series.y)[0, 1] < -0.99
    assert "does not clearly change" in same.sentence
    knowing = across.overconfidence(field(rng, lambda skill: skill), Options())
    assert "confidence rises with accuracy" in knowing.sentence


def test_capability_is_measured_on_shared_tasks():
    frame = field(np.random.default_rng(0), lambda skill: skill)
    few, most = (frame.has("participant", [name]) for name in ("m0", "m1"))
    place = np.arange(len(frame)) % 80
    found = across.auroc(frame.take(~(few & (place >= 5)) & ~(most & (place >= 60))), Options())
    (group,) = found.values["groups"]
    sizes = {point["participant"]: point["n"] for point in group["points"]}
    assert sizes.pop("m0") == 5 and set(sizes.values()) == {60}
    assert "Across 11 participants on 60 shared tasks" in found.sentence
    assert "m0*" in [row.cells[0] for row in found.table.rows]


def ladder(tiers):
    """Ten tasks a rung and two seeds, at which 9 then 7, and 2 then 4, pass."""
    tier, seed, task = np.indices((2, 2, 10)).reshape(3, -1)
    passed = task < np.array([[9, 7], [2, 4]])[tier, seed]
    return frame_of([0.8] * 40, passed, tier=[tiers[n] for n in tier], task=tier * 10 + task)


def test_rungs_have_ranges_over_seeds():
    frame = ladder(["plain", "hard"])
    found = rungs.answer(rungs.PASS_RATE, frame, Options())
    (series,) = found.figure.series
    assert list(found.figure.x.categories) == ["plain", "hard"]
    assert series.y == pytest.approx([0.8, 0.3])
    assert np.array(series.intervals) == pytest.approx(np.array([[0.7, 0.9], [0.2, 0.4]]))
    (brier,) = rungs.answer(rungs.BRIER, frame, Options()).figure.series
    assert brier.y == pytest.approx([0.16, 0.46])
    points = levels.tiers(frame, Options()).values["points"]
    assert [each["overconfidence"]["value"] for each in points] == pytest.approx([0, 0.5])


def test_rungs_ordered_by_pass_rate_are_not_tested():
    found = rungs.answer(rungs.PASS_RATE, ladder(["zebra", "ant"]), Options())
    assert found.values["rungs"] == ["zebra", "ant"] and "not tested" in found.sentence


def test_bars_judge_pre_on_every_episode_and_give_mid_its_own_pass_rate():
    frame = frame_of(
        [0.9, 0.1, 0.1, 0.1, 0.7, 0.5, 0.0],
        [True] * 4 + [False] * 3,
        episode=list("aaaabbc"),
        phase=["pre", "mid", "mid", "mid", "pre", "mid", "pre"],
        kind="repo",
    )
    found = levels.bars(frame, Options())
    heights = {series.name: series.y[0] for series in found.figure.series}
    expected = {"passed": 1 / 3, "PRE": 1.6 / 3, "MID": 0.2, "passed after MID": 0.75}
    assert heights == pytest.approx(expected)
    assert found.table.rows[0].cells[-1] == "20% (75%)"


def test_agentic_against_one_shot():
    place = np.arange(60)
    passed = np.where(place < 40, place % 10 > 0, place % 5 == 0)
    found = regimes.answer(
        frame_of([0.9] * 60, passed, kind=["code"] * 40 + ["repo"] * 20), Options()
    )
    assert found.values["groups"][0]["change"]["value"] == pytest.approx(0.7)
    assert "higher on agentic tasks" in found.sentence
    assert [len(row.behind) for row in found.table.rows] == [40, 20, 60]


def test_generated_levels_keep_their_order_whatever_their_pass_rates():
    frame = frame_of([0.5] * 3, [False, True, False], tier=["level 01", "level 10", "Level 2"])
    found = rungs.answer(rungs.PASS_RATE, frame, Options()).values
    assert found["rungs"] == ["level 01", "Level 2", "level 10"]
    assert not found["ordered_by_pass_rate"]


if __name__ == "__main__":
    print({(n, r): rho_coverage(2000, n, r) for n in (6, 12, 33) for r in (0, 0.5, 0.9)})
