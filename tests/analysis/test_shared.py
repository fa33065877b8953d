import csv

import numpy as np
import pytest
from support.frames import check_answer, frame_of
from support.populations import KINDS, crossed_frame, population
from support.shared import DATA, needs_shared_data

from calibtui._analysis.panel import Options
from calibtui._analysis.views.shared import VIEW

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
PANELS = {panel.name.lower(): panel for panel in VIEW.panels}


def ask(name, frame, **options):
    answer = PANELS[name].answer(frame, Options(**options))
    check_answer(answer, frame)
    return answer


@pytest.mark.parametrize("kind", KINDS)
def test_the_verdict_tells_self_knowledge_from_shared_difficulty(kind):
    def verdict(private):
        frame = crossed_frame(*population(1, people=6, items=600, kind=kind, private=private))
        return ask("verdict", frame).values["verdict"]

    assert (verdict(0), verdict(0.3)) == ("shared", "private")


def test_unequal_ability_fools_tau_but_not_the_verdict():
    frame = crossed_frame(*population(0, people=6, items=1000, kind="sharp"))
    pairs = ask("pairs", frame, threshold=0.5)
    assert pairs.values["all"]["p"] == 0.005
    assert "does not prove self-knowledge" in pairs.sentence
    assert ask("verdict", frame).sentence.startswith("Little or no self-knowledge")


def test_one_who_knows_is_not_lost_in_the_mean():
    confidence, passed = population(0, people=24, items=200)
    confidence[10] = population(0, people=24, items=200, private=1)[0][10]
    answer = ask("verdict", crossed_frame(confidence, passed))
    assert answer.sentence.startswith("Self-knowledge is clear only in model-10:")


def test_too_little_data_gives_no_verdict():
    assert (
        "3 or more participants" in ask("verdict", crossed_frame(*population(0, people=2))).sentence
    )
    assert "30 tasks" in ask("verdict", crossed_frame(*population(0, items=25))).sentence
    few = crossed_frame(*population(0, people=3, items=50))
    assert ask("verdict", few).values["verdict"] == "unclear"
    assert ask("verdict", few, intervals=False).values["verdict"] is None


@pytest.mark.parametrize("name", PANELS)
def test_every_panel_fills_despite_gaps_and_participants_who_never_vary(name):
    confidence, passed = population(0, people=5, items=150, kind="gaps")
    confidence[0], passed[1] = 1, 1  # one who always says 100, and one who never fails
    confidence[1] = np.nan_to_num(confidence[1], nan=0.5)
    frame = crossed_frame(
        confidence, passed, reply=lambda _, item: "1 + 2 = 3, maybe " * (item % 3)
    )
    assert ask(name, frame).table.rows


def test_one_who_always_says_no_is_not_confident():
    confidence, passed = population(0, people=3, items=100)
    confidence = (confidence > np.median(confidence)) * np.array([[0.0], [1], [1]])
    answer = ask("confidence", crossed_frame(confidence, passed))
    assert {row.cells[0]: row.cells[2] for row in answer.table.rows}["model-00"] == "0%"
    assert "Confident means a yes." in answer.notes


def test_a_consensus_that_beats_everyone_is_said_to_and_its_diagonal_is_in_view():
    answer = ask("consensus", crossed_frame(*population(0, people=8, items=400)))
    assert "It trails the others' consensus: −0." in answer.sentence
    assert answer.figure.x.limits == answer.figure.y.limits is not None


def test_repeats_add_no_certainty():
    confidence, passed = population(0, people=4, items=100)
    once = crossed_frame(confidence, passed)
    thrice = crossed_frame(np.tile(confidence, 3), np.tile(passed, 3), task=lambda _, n: n % 100)
    for name in ("verdict", "consensus", "pairs"):
        assert ask(name, thrice).values == ask(name, once).values
    assert any("averaged" in note for note in ask("verdict", thrice).notes)


def test_other_origins_and_observers_are_left_out():
    confidence, passed = population(0, people=7, items=100)
    mixed = crossed_frame(
        confidence,
        passed,
        origin=lambda who, _: "imported" if who in (4, 5) else "live",
        solver=lambda who, _: f"model-{who % 6:02}",
    )
    answer = ask("verdict", mixed)
    assert answer.values == ask("verdict", crossed_frame(confidence[:4], passed[:4])).values
    assert answer.notes[0] == "n = 400 episodes on 100 tasks, by 4 participants."
    assert "100 forecasts made as an observer" in answer.notes[1]
    assert "other 200 forecasts" in answer.notes[2]
    row = answer.table.rows[1]
    assert mixed.take(row.behind).values("participant") == [row.cells[0]]


def test_reasoning_splits_the_pairs_and_qualifies_the_verdict():
    confidence, passed = population(0, people=5, items=200, private=0.5)
    frame = crossed_frame(confidence, passed, reasoned=lambda who, _: who < 2)
    values = ask("pairs", frame).values
    assert [values[f"{n} reasoned"]["pairs"] for n in ("neither", "one", "both")] == [3, 6, 1]
    assert "reasoning on" in ask("verdict", frame).sentence
    assert (
        "not foresight" in ask("verdict", crossed_frame(confidence, passed, phase="post")).sentence
    )


def test_solving_counts_reasoning_and_working():
    frame = frame_of(
        [0.9, 0.1, 0.5, 0.5],
        [True, False, True, False],
        reasoned=[True, False, False, False],
        reply=["90", "2 + 2 = 5, so 10", "50", "50"],
    )
    answer = ask("solving", frame)
    assert answer.table.rows[0].cells == ("model", "25%", "25%", "1.00", "0.50", "4")
    assert answer.sentence.startswith("2 of 4 PRE forecasts")
    assert ask("solving", frame_of([0.5], [True], reply="50")).sentence.startswith("No PRE")
    assert "cannot be seen" in ask("solving", frame_of([0.5], [True])).sentence


def test_hedges_are_found_and_the_number_does_not_leak():
    rng = np.random.default_rng(0)
    passed = rng.random(300) < 0.6
    hedged = ["Perhaps so. 95%" if rng.random() < 0.8 - 0.6 * y else "Just so. 95%" for y in passed]
    answer = ask("hedging", frame_of([0.95] * 300, passed, reply=hedged))
    assert answer.values["groups"][0]["words"] > 0.7
    assert answer.values["groups"][0]["weights"]["hedges"] < 0
    assert "leaves out" in answer.sentence
    said = np.where(passed, 1, 0.125)
    answer = ask("hedging", frame_of(said, passed, reply=[f"I say {p:g}" for p in said]))
    assert answer.table.rows[0].cells[1:3] == ("1.00", "0.50")
    assert "add nothing" in answer.sentence


@needs_shared_data
def test_the_atlas_has_a_little_self_knowledge():
    rows = {}
    for path in (DATA / "confidence/atlas/raw").glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            rows |= {(row["model"], row["item_id"]): row for row in csv.DictReader(file)}
    frame = frame_of(
        [float(row["confidence"]) / 100 for row in rows.values()],
        [row["is_correct"] == "True" for row in rows.values()],
        participant=[model for model, _ in rows],
        task=[item for _, item in rows],
    )
    answer = ask("verdict", frame)
    assert answer.sentence.startswith("There is a little self-knowledge")
    assert len(answer.values["participants"]) == 33
