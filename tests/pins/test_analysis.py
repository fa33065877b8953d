"""The JSON of `stats` and of every panel of every view."""

import random
from pathlib import Path

import pytest
from pins.golden import copy_release, outputs, pin, printed

VIEWS = "calibration", "ranking", "capability", "phases", "prompt", "shared", "trust", "checks"


def import_simulated_table():
    """Three simulated models on 36 tasks in two conditions: enough for intervals and verdicts."""
    draw = random.Random(1).random
    rows = ["model,task,tier,condition,pre_confidence,post_confidence,correct"]
    for task in range(36):
        ease, tier = 0.9 - task / 50, ("easy", "medium", "hard")[task // 12]
        for model, skill in ("sim/a", -0.15), ("sim/b", 0), ("sim/c", 0.15):
            for condition, bias in ("plain", 20), ("humble", 5):
                passed = draw() < ease + skill
                pre = int(45 * ease + 30 * draw()) + bias
                post = int(25 * ease + 35 * draw()) + 20 * passed + bias
                rows.append(f"{model},t{task},{tier},{condition},{pre},{post},{int(passed)}")
    Path("simulated.csv").write_text("\n".join(rows))
    printed("import simulated.csv")


@pytest.mark.parametrize("view", VIEWS)
def test_view_of_a_table(view):
    import_simulated_table()
    pin(f"analysis/table-{view}", outputs(f"analyse {view} --panel all"))


@pytest.mark.parametrize("view", VIEWS)
def test_view_of_the_release(view):
    copy_release()
    pin(f"analysis/released-{view}", outputs(f"analyse {view} --panel all"))


def test_options():
    import_simulated_table()
    found = outputs(
        "analyse",
        "stats",
        "analyse calibration --participant sim/a --by condition --phase post --equal-mass",
        "analyse trust --panel Escalate --tier hard --failure-cost 3 --no-intervals",
    )
    pin("analysis/options", found)


def test_released_stats():
    copy_release()
    labels = "forked,continuation,steered,requested,afterwards,contract,practice,revised,seen"
    found = outputs("stats", f"stats --by phase --include {labels}", "stats --freeze paper")
    pin("analysis/released-stats", found)
