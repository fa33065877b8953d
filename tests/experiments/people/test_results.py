# ruff: noqa: F811
import re

import pytest
from support.cohort import MODEL, TWO_CONDITIONS, Person, laptop, study  # noqa: F401
from support.frames import frame_of, group_of_all, measured

from calibtui._analysis.views.people import plain_reading
from calibtui._experiments.people.results import own_results
from calibtui._forecasts.loading import load_frame


async def test_a_person_gets_a_group_for_each_role_and_phase(laptop):
    here = laptop()
    await here.run_model()
    await here.sit(study(practice=1, limit=2), "p1", Person([0], 0.8))
    await here.sit(study(practice=1, limit=2), "p2")
    await here.sit(study(name="watch", role="forecaster", model=MODEL, phases="pre"), "p1")

    found = await own_results(here.store, " P1", None)

    assert [(one.title, one.group.summary.n) for one in found] == [
        ("pilot · Before you answered", 2),
        ("pilot · After you answered", 2),
        ("watch · Before the model began", 1),
        ("watch · Before the model began (tasks you had met before)", 3),
    ]
    assert found[0].group.summary.brier == pytest.approx((0.04 + 0.64) / 2)
    assert "80% sure on average, and you were right on 1 of 2" in plain_reading(found[0].group)
    assert "the model was right on 1 of 1" in plain_reading(found[2].group)
    assert len(await own_results(here.store, "p1", "pilot")) == 2
    assert await own_results(here.store, "nobody", None) == []


async def test_a_persons_conditions_are_apart(laptop):
    here = laptop()
    person = Person(says=lambda riddle, prompt: 0.1 if person.item.number <= 2 else 0.9)
    await here.sit(study(TWO_CONDITIONS, phases="post", assign="number"), "p2", person)

    found = await own_results(here.store, "p2", "pilot")
    titles = [f"pilot, {name} · After you answered" for name in ("wary", "bold")]
    assert [one.title for one in found] == titles
    assert [one.group.summary.confidence for one in found] == pytest.approx([0.1, 0.9])


async def test_a_contractor_gets_results_too(laptop):
    await laptop().sit(study(role="contractor", contracts=3), "p1")
    ((title, _, group),) = await own_results(laptop().store, "p1", "pilot")
    assert (title, group.summary.n) == ("When offered a contract", 3)


async def test_statistics_keep_people_apart_and_the_doubtful_aside(laptop):
    here = laptop()
    await here.run_model(phases=("pre",))
    await here.sit(study(practice=1, limit=1, phases="pre"), "p1")
    watch = study(name="watch", role="forecaster", model=MODEL, phases="pre", model_number="revise")
    await here.sit(watch, "p1")
    frame = await load_frame(here.store)

    def sizes(*include):
        return {g.keys["origin"]: g.summary.n for g in measured(frame.counted(include), ["kind"])}

    assert sizes() == {"live": 4, "human": 1, "human, observer": 2}
    assert frame.set_aside() == {"practice": 1, "seen": 4, "revised": 4}
    assert sizes("practice")["human, practice"] == 1

    here.rows("DELETE FROM forecasts WHERE forecaster = ?", MODEL)
    frame = await load_frame(here.store, participant=MODEL)
    assert [group.not_asked for group in measured(frame)] == [4]


@pytest.mark.parametrize(
    ("said", "passed", "verdict"),
    [
        ([], [], "no score yet"),
        ([0.9], [1], "1 task cannot show"),
        ([0.95] * 10, [0] * 10, "more sure than the results bore out, but 10 tasks cannot show"),
        ([0.95] * 40, [0, 1] * 20, "more sure than the results bore out, by more than luck"),
        ([0.2] * 40, [1] * 40, "less sure"),
        ([0.1, 0.9] * 40, [0, 0, 1, 1] * 20, "sometimes too sure and sometimes not sure enough"),
        ([0.5] * 60, [0] * 30 + [1] * 5 + ["error"] * 25, "depends on how the answers with no"),
        ([0.55] * 40, [0, 1] * 20, "do not show that you were too sure"),
    ],
)
def test_the_plain_reading_is_short_and_claims_no_trait_from_little(said, passed, verdict):
    reading = plain_reading(group_of_all(frame_of(said, passed)))
    assert verdict in reading
    assert len(re.findall(r"\.(?: |$)", reading)) in (2, 3)


def test_yes_or_no_gets_hit_rates_and_no_verdict_on_overconfidence():
    said, passed = [1] * 45 + [0] * 15, [1] * 30 + [0] * 30
    reading = plain_reading(group_of_all(frame_of(said, passed, variant="neutral yes-no")))
    assert "yes to 100% of the right answers and 50% of the wrong, a gap that luck" in reading
    assert not re.search("sure|Brier", reading)
