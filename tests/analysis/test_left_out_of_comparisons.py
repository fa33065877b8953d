"""The views shared, trust and prompt, where what happened later could sway a verdict."""

import numpy as np
import pytest
from support.frames import ask, frame_of

from calibtui._analysis.views import prompt, shared, trust


def blind(n=300, **columns):
    """Three participants whose confidence is noise, and whose confident failures are errors."""
    rng = np.random.default_rng(0)
    said, passed = rng.random(3 * n).round(2), rng.random(3 * n) < 0.5
    outcome = np.select([passed, said > 0.5], ["pass", "error"], "fail")
    who = np.repeat(["a", "b", "c"], n)
    return frame_of(said, outcome, participant=who, task=np.tile(range(n), 3), **columns)


@pytest.mark.parametrize(
    ("view", "panel"),
    [
        *((trust, name) for name in ("Risk", "Accept", "Stop", "Escalate")),
        *((shared, name) for name in ("Verdict", "Consensus", "Pairs")),
    ],
)
def test_skill_that_errors_could_explain_gets_a_range_and_no_verdict(view, panel):
    frame = blind()
    assert (
        "No verdict" not in ask(view.VIEW, panel, frame.scored.rebased(), failure_cost=3).sentence
    )
    sentence = ask(view.VIEW, panel, frame, failure_cost=3).sentence
    assert "No verdict" in sentence
    assert "runs from" in sentence


def two_prompts(first, second, labels=("default", "expert"), **columns):
    n = len(first)
    return frame_of(
        [0.5] * 2 * n,
        first + second,
        task=[*range(n)] * 2,
        condition=np.repeat(labels, n),
        **columns,
    )


@pytest.mark.parametrize("panel", ["Gap", "Regression"])
def test_errors_under_one_prompt_are_not_its_effect(panel):
    frame = two_prompts([0, 0, 1, 1] * 40, ["error", 1, "error", 1] * 40)
    assert "is lower" in ask(prompt.VIEW, panel, frame.scored.rebased()).sentence
    assert "No verdict" in ask(prompt.VIEW, panel, frame).sentence


def test_the_baseline_is_the_condition_with_fewest_settings():
    frame = two_prompts([0, 1] * 6, [0, 1] * 6, ("inline, mid doubling", "mid doubling"))
    assert "Baseline: mid doubling." in ask(prompt.VIEW, "Gap", frame).notes


def test_asking_more_often_does_not_make_a_calibrated_agent_biased():
    """Two tries at a half: it says 75% before the first, and 50% before the second."""
    once = [(0.75, n % 4 > 0, f"once{n}", n, "default", 1) for n in range(400)]
    every = [(0.75, n % 4 > 0, f"every{n}", n, "every", 1) for n in range(400)]
    every += [(0.5, n % 4 > 0, f"every{n}", n, "every", 2) for n in range(400) if n % 4 < 2]
    said, passed, *rest = zip(*once, *every, strict=True)
    columns = dict(zip(("episode", "task", "condition", "step"), rest, strict=True))
    (contrast,) = ask(prompt.VIEW, "Gap", frame_of(said, passed, phase="mid", **columns)).values[
        "contrasts"
    ]
    assert (contrast["before"], contrast["after"]) == pytest.approx((0, 0))


def test_stopping_early_counts_the_episodes_that_never_reached_a_mid():
    said, passed = [0.9, 0.1] * 50 + [None] * 100, [1, 0] * 50 + [0] * 100
    frame = frame_of(said, passed, phase="mid", asked=[True] * 100 + [False] * 100)
    assert "no threshold clearly beats" in ask(trust.VIEW, "Stop", frame).sentence


def test_an_episodes_length_does_not_pass_for_self_knowledge():
    rng = np.random.default_rng(0)
    first, passed = rng.random(900), rng.random(900) < 0.5
    episode = np.append(np.arange(900), np.flatnonzero(~passed))
    step = 1 + (np.arange(len(episode)) >= 900)
    frame = frame_of(
        first[episode] / step**2,
        passed[episode],
        episode=episode,
        step=step,
        phase="mid",
        task=episode % 300,
        participant=np.array(["a", "b", "c"])[episode // 300],
    )
    assert abs(ask(shared.VIEW, "Verdict", frame).values["private"]) < 0.1
