import json
import re
from dataclasses import replace

import pytest
from support.frames import check_answer, frame_of, odd_frames, random_frame

from calibtui._analysis.catalog import VIEWS, view_named
from calibtui._analysis.panel import Options
from calibtui._analysis.selection import Selection, answer

ODD = odd_frames()
ASKED = [
    (Selection(phase="mid"), Options(by=("domain", "step"), equal_mass=True)),
    (Selection(phase="post"), Options(by=("participant", "condition"), threshold=0.8)),
    (Selection(), Options(by=(), failure_cost=4, precision=0.2)),
]
RANDOM = [random_frame(seed, tasks=tasks) for seed, tasks in enumerate((12, 14, 24))]
INFERRED = re.compile(
    r"interval|floor|null|^(p|p_adjusted|holm|standard_error|interactions|verdict)$"
)

every_panel = pytest.mark.parametrize(
    "panel",
    [pytest.param(one, id=f"{view.name}-{one.name}") for view in VIEWS for one in view.panels],
)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@every_panel
def test_odd_data_get_a_sound_answer(panel):
    for name, frame in ODD.items():
        try:
            check_answer(*answer(panel, frame, Selection(), Options()))
        except Exception as error:
            error.add_note(f"The frame was: {name}")
            raise


def points(value):
    if isinstance(value, dict):
        return {key: points(each) for key, each in value.items() if not INFERRED.search(key)}
    return list(map(points, value)) if isinstance(value, list) else value


@every_panel
def test_random_data_give_the_same_points_and_no_claim_without_intervals(panel):
    for frame, (selection, options) in zip(RANDOM, ASKED, strict=True):
        full, rows = answer(panel, frame, selection, options)
        quick, _ = answer(panel, frame, selection, replace(options, intervals=False))
        check_answer(full, rows)
        check_answer(quick, rows)
        assert points(quick.values) == points(full.values)
        assert not re.search(r"rises|falls|higher|lower|beats|exceeds|[cC]learly", quick.sentence)


@every_panel
def test_a_request_for_seeds_is_followed_or_said_not_to_be(panel):
    frame = frame_of([0.5] * 4, [True, False] * 2, task=[0, 1] * 2)
    found, _ = answer(panel, frame, Selection(), Options(resample="seeds"))
    followed = '"intervals_over": "seeds"' in json.dumps(found.values)
    assert followed != ("Any interval or test here is over tasks, not seeds." in found.notes)


@pytest.mark.parametrize(("view", "name"), [("calibration", "Histogram"), ("prompt", "ECE")])
def test_bins_that_stay_of_equal_width_say_so(view, name):
    (panel,) = [one for one in view_named(view).panels if one.name == name]
    found, _ = answer(panel, ODD["one row"], Selection(), Options(equal_mass=True))
    assert "Bins here are of equal width, not equal mass." in found.notes
