import numpy as np
import pytest
from support.frames import frame_of

from calibtui._analysis.panel import Options
from calibtui._analysis.views import prompt

CONFIDENCE = prompt.MEASURES[0]


def runs(*plans):
    """Each plan is a participant, a condition, its tasks, and what it adds to confidence."""
    rng = np.random.default_rng(0)
    rows = [
        (0.3 + task / 200 + lift + rng.normal(0, 0.005), task % 4 > 0, who, condition, task)
        for who, condition, tasks, lift in plans
        for task in tasks
    ]
    stated, passed, who, condition, task = zip(*rows, strict=True)
    domain = [("law", "maths")[each % 3 > 0] for each in task]
    return frame_of(stated, passed, participant=who, condition=condition, task=task, domain=domain)


def changes(frame, by=("participant",)):
    found = prompt.contrast(CONFIDENCE, frame, Options(by=by)).values["contrasts"]
    return {(c["baseline"], c["condition"]): round(c["change"]["value"], 2) for c in found}


def effects(frame):
    (fit,) = prompt.regression(frame, Options()).values["fits"]
    return {name: round(effect["value"], 2) for name, effect in fit["effects"].items()}


def test_other_tasks_and_uneven_repeats_are_not_an_effect():
    frame = runs(("a", "default", range(80), 0), ("a", "bold", [*range(40), *[39] * 60], 0))
    assert changes(frame) == {("default", "bold"): 0}
    assert effects(frame) == {"bold": 0}


def test_pooled_models_are_paired_with_themselves():
    frame = runs(
        ("a", "default", range(30), 0), ("a", "bold", range(30), 0), ("b", "bold", range(30), 0.3)
    )
    assert changes(frame, by=()) == {("default", "bold"): 0}
    assert effects(frame) == {"bold": 0}


def test_runs_on_other_tasks_have_their_own_baseline_and_spoil_nothing():
    frame = runs(
        *[("a", "neutral", range(40), 0), ("a", "humility", range(40), -0.1)],
        *[("a", "pilot", range(3), 0), ("a", "inline", range(50, 62), 0)],
        ("a", "inline, expert", range(50, 61), 0.2),
    )
    found = changes(frame)
    assert (found["neutral", "humility"], found["inline", "inline, expert"]) == (-0.1, 0.2)
    assert effects(frame) == {"humility": -0.1}


def test_an_effect_and_its_interaction_are_reported():
    frame = runs(
        *[(who, "default", range(60), 0) for who in "ab"],
        *[("a", "humility", range(60), -0.2), ("b", "humility", range(60), 0)],
    )
    paired = prompt.contrast(CONFIDENCE, frame, Options())
    assert "lower under humility (a). For 1 other it is unclear." in paired.sentence
    assert frame.take(paired.table.rows[0].behind).values("participant") == ["a"]
    sentence = prompt.regression(frame, Options()).sentence
    assert sentence.endswith("lower under humility. The effect differs by model.")


def test_humility_can_lower_the_gap_and_raise_ece():
    frame = runs(("a", "default", range(80), 0.1), ("a", "humility", range(80), -0.2))
    gap, ece = (
        prompt.contrast(measure, frame, Options()).values["contrasts"][0]["change"]["value"]
        for measure in prompt.MEASURES[1:3]
    )
    assert gap == pytest.approx(-0.3, abs=0.01) and ece > 0.2


def test_one_condition_says_what_is_needed():
    frame = runs(("a", "default", range(20), 0))
    assert "--variant" in prompt.contrast(CONFIDENCE, frame, Options()).sentence
    assert "--variant" in prompt.regression(frame, Options()).sentence
