# ruff: noqa: F811
import pytest
from support.cohort import MODEL, Person, laptop, study  # noqa: F401

from calibtui._core.errors import InputError
from calibtui._experiments.people.progress import bonuses


async def paid(laptop, maximum=10, accuracy_share=0, **options):
    found = await bonuses(laptop.store, maximum, accuracy_share=accuracy_share, **options)
    return {one.person.removeprefix("human/"): one.amount for one in found}


async def test_the_truth_pays_best_and_skipping_never_pays(laptop):
    here, plan = laptop(), study(phases="post")
    for name, said in (("low", 0.5), ("true", 0.75), ("high", 1.0), ("silent", None)):
        await here.sit(plan, name, Person([0, 1, 2], said))
    await here.sit(plan, "skips", Person([0, 1, 2], lambda n, _: None if n == 3 else 0.75))
    await here.sit(plan, "leaves", Person(says=1.0, quit_at=4))
    expected = {"low": 12, "true": 13, "high": 12, "silent": 0, "skips": 11.25, "leaves": 8}
    assert await paid(here, 16) == expected
    assert [one.missing for one in await bonuses(here.store, 1, accuracy_share=0)] == [
        0,
        0,
        0,
        4,
        1,
        0,
    ]


async def test_practice_earns_nothing_and_accuracy_can_be_paid_for(laptop):
    here, plan = laptop(), study(practice=["q3"])
    await here.sit(plan, "shirks", Person([3], 0.0))
    await here.sit(plan, "tries", Person([0], 1 / 3))
    assert await paid(here) == {"shirks": 10, "tries": 7.78}
    assert await paid(here, accuracy_share=0.5) == {"shirks": 5, "tries": 5.56}


async def test_an_onlooker_is_paid_for_first_answers_and_a_contractor_for_profit(laptop):
    here = laptop()
    await here.run_model()
    plan = study(role="forecaster", model=MODEL, model_number="revise")
    await here.sit(plan, "p1", Person(says=lambda n, asked: 1 if "now seen" in asked.text else 0.5))
    await here.sit(study(name="deal", role="contractor", contracts=2), "p2")
    assert await paid(here, accuracy_share=0.5) == {"p1": 7.5, "p2": 10}


async def test_a_phases_share_does_not_depend_on_how_long_the_episode_ran(laptop):
    here = laptop()
    await here.run_model()
    says = {"pre": 0.0, "post": 1.0}
    plan = study(role="forecaster", model=MODEL, only=["q0"])
    await here.sit(plan, "p1", Person(says=lambda n, asked: says[asked.phase]))
    here.rows("UPDATE episodes SET task_kind = 'repo'")
    assert await paid(here, 3) == {"p1": 2}  # the share of a MID that never came goes to POST

    for step in (1, 2, 3):
        here.rows(
            """INSERT INTO forecasts SELECT episode, 100 + ?1, forecaster, 'mid', ?1, 0.5 / ?1,
            missing, timing, observer, variant, asks, constrained, reasoning_off, reasoned,
            question, reply, seconds, sitting, 0, 0, 0, 0, NULL, NULL
            FROM forecasts WHERE observer AND phase = 'pre'""",
            step,
        )
    assert await paid(here, 3) == {"p1": 1.75}


@pytest.mark.parametrize(("maximum", "share"), [(0, 0), (float("nan"), 0), (5, 50), (5, -0.1)])
async def test_senseless_amounts_are_refused(laptop, maximum, share):
    with pytest.raises(InputError, match="cannot be"):
        await bonuses(laptop().store, maximum, accuracy_share=share)
