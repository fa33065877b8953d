"""One figure on one set of rows has one interval."""

import numpy as np
import pytest
from support.frames import frame_of

from calibtui._analysis.catalog import view_named
from calibtui._analysis.measures import bootstrapped_figure
from calibtui._analysis.panel import Options
from calibtui._analysis.selection import Selection, answer


def asked(view, name, frame):
    panel = next(one for one in view_named(view).panels if one.name == name)
    return answer(panel, frame, Selection(), Options())[0]


def stepped(tasks, repeats=1, failing=3):
    """PRE and MID forecasts; every `failing`th episode fails."""
    n = tasks * repeats
    said = np.random.default_rng(0).integers(10, 20, 2 * n) / 20
    return frame_of(
        said,
        [at % failing > 0 for at in range(n)] * 2,
        episode=[f"e{at}" for at in range(n)] * 2,
        task=[at % tasks for at in range(n)] * 2,
        phase=["pre"] * n + ["mid"] * n,
        step=[0] * n + [1] * n,
        kind="repo",
        steps=2,
    )


@pytest.mark.parametrize(("tasks", "repeats"), [(7, 1), (12, 1), (13, 3)])
def test_every_panel_gives_the_overviews_interval(tasks, repeats):
    frame = stepped(tasks, repeats)
    overview = frame.only(phase="pre").summary().intervals

    def first(view, name, key="groups"):
        return asked(view, name, frame).values[key][0]

    bars = first("capability", "Bars")
    found = [
        ("accuracy", bars["accuracy"]),
        ("confidence", bars["pre"]),
        ("overconfidence", first("capability", "Tiers", "points")["overconfidence"]),
        ("overconfidence", first("capability", "Gap")["points"][0]["overconfidence"]),
        ("overconfidence", first("phases", "Gap")["steps"][0]["overconfidence"]),
        ("brier", {"interval": first("calibration", "Leaderboard")["brier_interval"]}),
        ("auroc", first("capability", "AUROC")["points"][0]["auroc"]),
        ("auroc", first("ranking", "ROC")),
        ("gamma", first("ranking", "Gamma")),
    ]
    for name, figure in found:
        assert figure["interval"] == pytest.approx(overview.get(name)), name


def test_p_is_under_five_percent_just_when_the_interval_leaves_zero_out():
    clear = set()
    for passes in range(21):
        frame = frame_of([0.4, 0.6] * 10, [at < passes for at in range(20)])
        found = bootstrapped_figure("overconfidence", frame.scored, Options())
        clear.add(found.p < 0.05)
        assert (found.p < 0.05) == (not found.interval[0] <= 0 <= found.interval[1])
    assert clear == {True, False}


@pytest.mark.parametrize(
    ("view", "name", "frame", "reason"),
    [
        ("phases", "By step", stepped(12), "a test needs 10 tasks with a failure, and has 4"),
        (
            "phases",
            "AUROC",
            stepped(12, failing=6),
            "a test needs 3 tasks with a pass and 3 with a failure",
        ),
        ("capability", "Tiers", stepped(4), "a test needs 5 tasks, and has 4"),
        (
            "trust",
            "Risk",
            frame_of([0.6] * 5 + [0.9] * 7, [True, False] * 6),
            "a test needs 10 tasks on each side of the cut, and has 5",
        ),
        (
            "trust",
            "Risk",
            frame_of([0.9] * 12, True),
            "every forecast is the same, so there is nowhere to cut",
        ),
    ],
)
def test_only_the_reason_that_applies_is_given(view, name, frame, reason):
    assert asked(view, name, frame).sentence == f"There is too little to tell: {reason}."
