# ruff: noqa: F811
from pathlib import Path

import pytest
from rich.console import Console
from support.cohort import CHECK, MODEL, TWO_CONDITIONS, Person, laptop, study, write_tasks  # noqa: F401
from support.frames import observations_of

from calibtui._analysis.views import people as report
from calibtui._experiments.people.comparison import compare, compare_rows
from calibtui._experiments.people.conditions import Conditions, settings_of
from calibtui._render.palette import EITHER
from calibtui._render.tables import draw_table


def width(table):
    return Console(width=500).measure(table).maximum


async def test_only_shared_items_count_and_the_rest_is_accounted_for(laptop):
    here = laptop()
    edited = Path(write_tasks(5, "other.toml"))
    edited.write_text(edited.read_text().replace("Riddle 0.", "Riddle 0, reworded."))
    await here.run_model("other.toml", phases=("post",))
    plan = study(CHECK, practice=["q3"], ask_exposure=True)
    await here.sit(plan, "p1", Person([1], 0.6))
    await here.sit(plan, "p2", Person([0, 1, 2], lambda n, _: None if n == 2 else 0.8))
    await here.sit(plan, "careless", Person([], 0.0, attentive=False))
    await here.sit(plan, "knew", Person(pages={"Before you go on": "Yes"}))

    found = await compare(here.store)

    (baseline,) = found.baselines
    paired = baseline.paired
    assert (baseline.model, baseline.phase, paired.tasks, paired.people) == (MODEL, "post", 2, 2)
    assert (baseline.people_only, baseline.model_only) == (1, 3)
    assert paired.figures["accuracy"].first == paired.figures["accuracy"].second == 0.5
    assert paired.figures["confidence"].first == pytest.approx((0.7 + 0.6) / 2)
    assert paired.figures["brier"].value == pytest.approx((0.1 + 0.36) / 2 - (0.81 + 0.01) / 2)
    assert found.left_out == {"practice": 8, "inattentive": 6, "seen": 6, "missing": 2}
    assert found.inattentive == ("human/careless",)
    assert "no difference can be claimed" in report.baseline_reading(baseline)
    assert "6 by people who failed an attention check" in report.left_out_reading(found)
    kept = await compare(here.store, attentive_only=False)
    assert (kept.baselines[0].paired.people, kept.inattentive) == (3, ())


async def test_a_sentence_claims_only_what_its_interval_bears(laptop):
    here = laptop()
    write_tasks(14)
    await here.run_model(phases=("post",))
    await here.sit(study(phases="post"), "p1", Person(says=lambda n, _: 0.8 + n / 100))
    (baseline,) = (await compare(here.store, "pilot")).baselines
    reading = report.baseline_reading(baseline)
    assert "this person had higher accuracy, leant less to overconfidence and had a bet" in reading
    assert "not people in general" in reading
    assert "passes from failures" not in reading
    assert width(draw_table(report.comparison_answer(baseline).table, EITHER)) <= 76


async def test_onlookers_are_paired_with_the_model_and_their_sway_measured(laptop):
    here = laptop()
    write_tasks(14)
    await here.run_model()

    def says(riddle, prompt):
        first = 0.1 if riddle % 2 else 0.7
        return (first + 0.9) / 2 if "now seen" in prompt.text else first

    plan = study(role="forecaster", model=MODEL, model_number="revise")
    await here.sit(plan, "p1", Person(says=says))
    await here.sit(study(name="again", role="forecaster", model=MODEL), "p1", Person(says=1.0))

    found = await compare(here.store)

    pre, post = found.onlookers
    assert (pre.phase, pre.labels, post.labels) == ("pre", (), ("informed",))
    assert (pre.forecasts, pre.episodes, found.left_out) == (14, 14, {"seen": 28})
    brier = pre.paired.figures["brier"]
    assert (brier.first, brier.second) == pytest.approx((0.05, 0.41))
    assert pre.sway.pull.value == pytest.approx(0.5)
    assert pre.sway.paired.figures["brier"].first == pytest.approx((0.25 + 0.04) / 2)
    reading = report.onlookers_reading(pre)
    assert "this person predicted it better than it did itself" in reading
    assert "seen its earlier numbers" in report.onlookers_reading(post)
    assert "closed 50% of the gap" in reading
    assert width(draw_table(report.comparison_answer(pre).table, EITHER)) <= 76


async def test_a_forecast_with_no_number_to_pair_with_is_counted(laptop):
    here = laptop()
    await here.run_model(phases=("pre",))
    await here.sit(study(role="forecaster", model=MODEL, schedule="protocol"), "p1")
    found = await compare(here.store)
    assert ([one.phase for one in found.onlookers], found.left_out) == (["pre"], {"unpaired": 4})
    assert "neither can be called" in report.onlookers_reading(found.onlookers[0])


async def test_each_of_a_models_conditions_is_compared_apart(laptop):
    here = laptop()
    write_tasks(2)
    await here.run_model(phases=("post",))
    await here.run_model(phases=("pre", "post"))
    await here.run_model(phases=("post",), variant="humility", script=lambda body: "10%")
    await here.sit(study(phases="post"), "p1")

    plain, humble = (await compare(here.store)).baselines

    assert [one.paired.figures["confidence"].second for one in (plain, humble)] == [0.9, 0.1]
    assert report.comparison_title(plain) == f"People (pilot) against {MODEL} · POST"
    assert report.comparison_title(humble) == f"People (pilot) against {MODEL} · humility · POST"
    assert report.baseline_reading(plain).endswith("than the model: “feedback end”.")


@pytest.mark.parametrize("role", [{}, {"role": "forecaster", "model": MODEL}])
async def test_conditions_that_differ_only_in_name_are_pooled_only_on_request(laptop, role):
    here = laptop()
    await here.run_model(phases=("post",))
    plan = study(TWO_CONDITIONS, phases="post", design="between", assign="number", **role)
    await here.sit(plan, "p1", Person(says=0.8))
    await here.sit(plan, "p2", Person(says=0.2))
    await here.sit(study(name="second", phases="post", **role), "p3", Person(says=0.35))

    async def confidences(**options):
        found = await compare(here.store, **options)
        return found, {
            report.comparison_title(one).partition(")")[0]: one.paired.figures["confidence"].first
            for one in (*found.baselines, *found.onlookers)
        }

    assert (await confidences())[1] == pytest.approx(
        {"People (pilot, bold": 0.8, "People (pilot, wary": 0.2, "People (second": 0.35}
    )
    found, pooled = await confidences(pooled=True)
    assert pooled == pytest.approx({"People (conditions pooled": 0.45})
    (reading,) = (one.sentence for one in report.comparison_answers(found))
    assert "are pooled: “pilot, bold”, “pilot, wary” and “second”." in reading


def against_the_model(people, model, *, said=0.5, **columns):
    """The reading for one person and a model, given each one's outcomes on the same tasks."""
    tasks = {"task": range(len(model)), "task_hash": [f"h{n}" for n in range(len(model))]}
    phase = columns.get("phase", "pre")
    rows = observations_of([said] * len(people), people, participant="human/p1", **tasks, **columns)
    rows += observations_of(
        [0.5] * len(model), model, episode=tasks["task_hash"], phase=phase, **tasks
    )
    (baseline,) = compare_rows(rows, Conditions([])).baselines
    return report.baseline_reading(baseline)


def test_a_difference_that_the_models_errors_could_explain_is_not_claimed():
    people = [0, 0, 0, 1] * 15
    assert "had lower accuracy" in against_the_model(people, [1] * 60)
    reading = against_the_model(people, [1] * 20 + ["error"] * 40)
    assert "lower accuracy" not in reading
    assert "No verdict on Accuracy" in reading


def test_yes_or_no_is_not_compared_as_a_probability_nor_mid_for_accuracy():
    outcomes = [0, 1] * 30
    assert "leant more" in against_the_model(outcomes, outcomes, said=1.0)
    reading = against_the_model(outcomes, outcomes, said=1.0, variant="neutral yes-no")
    assert "Beside the model" not in reading
    assert "not probabilities" in reading
    assert "lower accuracy" not in against_the_model([0] * 60, [1] * 60, phase="mid")


def test_a_mid_schedule_parts_conditions_only_where_it_is_inline():
    labels = ["mid doubling", "humility, mid every 2", "inline, mid doubling"]
    rows = observations_of([0.5] * 3, [1] * 3, condition=labels)
    assert list(map(settings_of, rows)) == ["", "humility", "inline, mid doubling"]
