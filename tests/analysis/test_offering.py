import numpy as np
import pytest
from support.frames import frame_of

from calibtui._analysis.catalog import VIEWS, view_named
from calibtui._analysis.findings import answerable
from calibtui._analysis.panel import Options
from calibtui._analysis.selection import Selection
from calibtui._core.errors import InputError


def offered(participants):
    rng = np.random.default_rng(0)
    size = 40 * participants
    who, task = np.arange(size) // 40, np.arange(size) % 40
    frame = frame_of(
        rng.random(size), rng.random(size) < 0.6, participant=who.astype(str), task=task
    )
    found = (one for view in VIEWS for one in answerable(view, frame, Selection(), Options()))
    return {f"{one.view.name}/{one.panel.name}" for one in found}


def test_panels_that_compare_are_not_offered_for_one_participant():
    comparing = {"calibration/Leaderboard", "capability/Gap", "capability/AUROC", "shared/Verdict"}
    alone = offered(1)
    assert comparing <= offered(4) - alone
    assert "calibration/Reliability" in alone
    assert not [name for name in alone if name.startswith("shared/")]


def test_a_panel_named_as_a_view_is_pointed_to():
    with pytest.raises(InputError, match="`calibration --panel reliability`"):
        view_named("reliability")
