import numpy as np
import pytest
from support.frames import frame_of

from calibtui._analysis.panel import Options
from calibtui._analysis.views import trust

PLACE = np.arange(600)
STATED = np.array([0.5, 0.8, 0.95])[PLACE // 200]
PASSED = np.array([2, 7, 10])[PLACE // 200] > PLACE % 10


def only(answer):
    (group,) = answer.values["groups"]
    return group


def test_risk_at_each_confidence():
    frame = frame_of(STATED, PASSED)
    found = trust.risk_coverage(frame, Options())
    cuts = [(cut["threshold"], cut["risk"]["value"]) for cut in only(found)["cuts"]]
    assert np.array(cuts) == pytest.approx(np.array([(0.5, 1.1 / 3), (0.8, 0.15), (0.95, 0)]))
    assert set(frame.probability[found.table.rows[-1].behind]) == {0.95}
    assert "lowers the risk" in found.sentence


def test_the_map_gives_what_each_number_has_meant():
    found = trust.recalibration(frame_of(STATED, PASSED), Options())
    assert only(found)["meant"] == pytest.approx([0.2, 0.7, 1])
    assert "recalibrating improves" in found.sentence


@pytest.mark.parametrize(
    ("cost", "threshold", "gain"), [(0.1, 0, 0), (1, 0.8, 0.2), (5, 0.95, 1 / 3)]
)
def test_a_dearer_failure_raises_the_threshold(cost, threshold, gain):
    found = trust.accept(frame_of(STATED, PASSED), Options(failure_cost=cost))
    assert only(found)["threshold"] == threshold
    assert only(found)["gain"]["value"] == pytest.approx(gain)
    assert found.figure.series[0].name == f"model ({found.table.rows[0].cells[2]})"
    assert ("a threshold beats both" in found.sentence) == (gain > 0)


def test_rejecting_everything_is_no_credit_to_confidence():
    found = only(trust.accept(frame_of(STATED, PLACE % 10 == 0), Options()))
    assert found["threshold"] is None and found["gain"]["value"] == 0


def test_the_lowest_mid_stops_an_episode_and_post_never_does():
    episode, step = np.indices((40, 4)).reshape(2, -1)
    passed = episode % 2 == 0
    stated = np.where(~passed & (step == 1), 0.3, 0.9)
    phase = np.array(["pre", "mid", "mid", "post"])[step]
    found = trust.stop(frame_of(stated, passed, episode=episode, step=step, phase=phase), Options())
    pre, mid = found.values["groups"]
    assert (pre["phase"], mid["n"], mid["threshold"]) == ("pre", 40, 0.9)
    assert mid["gain"]["value"] == pytest.approx(0.5) and pre["gain"]["value"] <= 0


def pair(origin="live"):
    """The strong one passes 90% of the first 500 tasks, and gave no readable forecast."""
    return frame_of(
        [*STATED, *[None] * 500],
        [*PASSED, *(PLACE[:500] % 10 > 0)],
        participant=["weak"] * 600 + ["strong"] * 500,
        task=[*PLACE, *PLACE[:500]],
        origin=["live"] * 600 + [origin] * 500,
    )


def test_escalation_uses_shared_tasks_and_the_others_outcomes():
    found = only(trust.escalate(pair(), Options()))
    assert (found["to"], found["n"], found["threshold"]) == ("strong", 500, 0.95)
    assert found["gain"]["value"] == pytest.approx(0.2 * (0.1 * 2 + 0.1))


def test_another_origin_takes_over_only_by_name():
    frame = pair("imported")
    assert "same origin" in trust.escalate(frame, Options()).sentence
    assert only(trust.escalate(frame, Options(escalate_to="strong")))["to"] == "strong"
    assert "shared with nobody" in trust.escalate(frame, Options(escalate_to="nobody")).sentence
