# ruff: noqa: F811
import json

import pytest
from click.testing import CliRunner
from support.cohort import MODEL, laptop, study  # noqa: F401

from calibtui._cli.main import main


@pytest.fixture
def calibtui(laptop):
    """Commands set signal handlers, so they need the main thread, outside any running loop."""
    return lambda *words, input=None: CliRunner().invoke(
        main, ["--db", str(laptop().path), *map(str, words)], input, catch_exceptions=False
    )


@pytest.fixture
async def other(laptop):
    there = laptop("b")
    await there.run_model()
    await there.sit(study(), "p1")
    await there.sit(
        study(name="watch", role="forecaster", model=MODEL, model_number="revise"), "p2"
    )
    return there.path


def test_a_researcher_merges_looks_pays_exports_and_erases(calibtui, other):
    assert "Nobody has taken part" in calibtui("people").stderr
    assert "added 2 people, 2 sittings, 8 episodes" in calibtui("merge", other).stdout
    assert "no new people" in calibtui("merge", other).stdout
    assert "✔ 4/4" in calibtui("people").stdout
    assert [row["done"] for row in json.loads(calibtui("people", "--json").stdout)] == [4, 4]

    shown = calibtui("people", "results").stdout
    assert f"People (pilot) against {MODEL} · PRE" in shown
    assert max(len(line) for line in shown.splitlines() if not line.endswith(".")) <= 76
    found = json.loads(calibtui("people", "results", "--json").stdout)
    assert found["baselines"][0]["figures"]["accuracy"]["difference"] == 0.5
    assert found["baselines"][0]["people_conditions"][0]["study"] == "pilot"
    assert found["onlookers"][0]["sway"]["value"] == 0
    assert "You were 70% sure" in calibtui("people", "results", "--person", "P1").stdout

    assert (
        "The total is 16.65" in calibtui("people", "bonus", "--max", "10").stdout
    )  # as in the app
    bonus = calibtui("people", "bonus", "--max", "10", "--accuracy-share", "0")
    assert "The total is 16.20" in bonus.stdout
    assert "failing on purpose" in bonus.stderr
    assert len(calibtui("people", "export", "--study", "pilot").stdout.splitlines()) == 9

    for answer in ("", "n\n"):
        assert calibtui("people", "erase", "p1", input=answer).exit_code == 2
    assert "1 sitting, 4 episodes" in calibtui("people", "erase", "P1", input="y\n").stdout
    assert calibtui("people", "erase", "p1", "--yes").exit_code == 2
    assert "was left out" in calibtui("merge", other).stderr
    assert calibtui("merge", other, "--rename", "p2").exit_code == 2
