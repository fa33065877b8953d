from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from support.cohort import Person, laptop, study  # noqa: F401
from support.episodes import LOOK, QUESTION, REPO, RIGHT, SUBMIT, bench, solver  # noqa: F401
from support.frames import frame_of, observations_of, random_frame
from support.games import played, player, scripted
from support.server import Server

from calibtui._analysis.catalog import view_named
from calibtui._analysis.panel import Options
from calibtui._analysis.selection import (
    Selection,
    answer,
    group_of,
    overview,
    phase_of,
    select,
    values_of,
)
from calibtui._analysis.wording import decimal, rate_span, span
from calibtui._core.errors import InputError
from calibtui._core.text import listed
from calibtui._forecasts.frame import Frame
from calibtui._forecasts.loading import load_frame
from calibtui._forecasts.tally import Tally
from calibtui._store.store import Store

# ruff: noqa: F811

RELIABILITY = view_named("calibration").panels[0]


async def test_a_database_gives_a_row_for_each_forecast_and_each_question_never_asked(bench):
    await bench.run(QUESTION, ["80%", RIGHT, "90%"])
    await bench.run(QUESTION, ["10%"])
    await bench.run(QUESTION, [])
    await bench.run(QUESTION, solver(RIGHT, confidence="no idea"), phases=("pre",))
    await bench.run(QUESTION, model="sim/skill=1", variant="expert")
    await bench.run(QUESTION, model="sim/skill=1", scale="yes-no")
    await bench.run(REPO, solver(LOOK, LOOK, SUBMIT), mid_every=1)
    await bench.run(REPO, solver(SUBMIT), mid_every=1)
    with Server(player(declines=[2])) as server:
        await played(bench.runner, scripted(server))
    for change in (
        "purpose = 'fork'",
        "purpose = 'practice'",
        "steered = 1",
        "origin = 'imported'",
    ):
        live = await bench.run(QUESTION, ["60%", RIGHT, "70%"])
        update = f"UPDATE episodes SET {change} WHERE id = '{live.episode.id}'"
        await bench.store.write(lambda db, update=update: db.execute(update))
    frame = await load_frame(bench.store)
    stored = "SELECT episode, phase, step, probability, forecaster, variant FROM forecasts"
    asked = [
        (row.episode, row.phase, row.step, row.probability, row.participant, row.variant)
        for row in frame.observations()
        if row.asked and row.variant != "contract"
    ]
    assert Counter(asked) == Counter(bench.rows(stored))
    hashes = dict(bench.rows("SELECT id, task_hash FROM episodes"))
    assert all(row.task_hash == hashes.get(row.episode, "") for row in frame.observations())
    for name in frame.values("participant"):
        own = await load_frame(bench.store, participant=name)
        assert Counter(own.observations()) == Counter(frame.only(participant=name).observations())
    assert {"forked", "practice", "steered", "imported"} < set(frame.values("origin"))
    tally = frame.tally
    assert all([tally.missing, tally.errors, tally.not_asked, tally.unattempted, tally.binary])
    assert set(frame.only(phase="mid").scored.steps) == {3}
    attempts = bench.rows("SELECT episode FROM contracts WHERE episode NOT NULL ORDER BY position")
    assert frame.only(origin="contract").episode_ids() == [one for (one,) in attempts]


async def test_people_keep_their_labels(laptop):
    one = laptop()
    await one.sit(study(), "ada", Person(solves=[0, 1]))
    await one.store.write(lambda db: db.execute("UPDATE items SET knew_task = task = 'q1'"))
    frame = await load_frame(one.store)
    assert values_of(frame, "origin") == ["human", "human, seen"]
    ((sitting,),) = one.rows("SELECT id FROM sittings")
    assert frame.values("sitting") == [sitting]


def test_what_is_left_out_is_counted_by_forecast_or_by_episode():
    def episode(name, probability, outcome, **columns):
        """With two forecasts."""
        return observations_of([probability] * 2, outcome, episode=name, **columns)

    rows = [
        *episode("missing", None, "pass"),
        *episode("error", 0.5, "error"),
        *episode("running", 0.5, None),
        *episode("interrupted", 0.5, "interrupted"),
        *episode("declined", 0.5, "unattempted"),
        *episode("not asked", None, "fail", asked=False),
        *episode("forced", 0.5, "pass", constrained=True, reasked=True),
        *episode("forced in vain", 0.5, "error", constrained=True),
        *episode("yes", 1.0, "pass", variant="neutral yes-no"),
        *episode("reasoned", 0.5, "pass", reasoned=True, phase=["pre", "post"]),
        *episode("truncated", 0.5, "fail", reason="truncated"),
    ]
    frame = Frame.of_observations(rows)
    assert frame.observations() == rows
    left_out = {"missing": 2, "errors": 2, "interrupted": 2, "unattempted": 1, "not_asked": 1}
    scored = {"reasked": 2, "constrained": 2, "binary": 2, "reasoned": 1, "truncated": 1}
    assert frame.tally == Tally(**left_out, **scored)


def test_many_mids_give_the_same_figures_and_intervals_in_any_order():
    rng = np.random.default_rng(0)
    episode = rng.integers(30, size=90)
    rows = observations_of(
        rng.random(90).round(1), episode % 3 > 0, episode=episode, task=episode // 2, phase="mid"
    )
    (part,), (same,) = (Frame.of_observations(each).groups() for each in (rows, rows[::-1]))
    group = part.measured()
    assert same.measured() == group
    assert len(group.summary.intervals) == 6


def test_tasks_of_one_name_are_one_group():
    rows = observations_of([0.2, 0.4, 0.6], True, task=["x", "a/x", "b"], task_set="a")
    parts = Frame.of_observations(rows).groups(["task"])
    assert [(part.keys["task"], len(part.frame)) for part in parts] == [("a/b", 1), ("a/x", 2)]


async def test_replies_are_read_on_demand_even_after_the_store_has_closed(bench):
    live = await bench.run(QUESTION, ["Perhaps 80%", RIGHT, "Confidence: 90%"])
    await bench.run(QUESTION, [], phases=("post",))
    store = Store(bench.store.path)
    frame = await load_frame(store)
    await store.close()
    assert frame.only(phase="post").replies() == ["Confidence: 90%", ""]
    assert frame.replies(np.array([0])) == ["Perhaps 80%"]
    assert frame.scored.episode_ids() == [live.episode.id]


async def test_looking_at_no_database_makes_none(tmp_path):
    store = Store(tmp_path / "absent.db")
    assert not len(await load_frame(store))
    await store.close()
    assert not store.path.exists()


def test_a_task_is_its_set_and_id_and_a_retry_keeps_its_seed():
    frame = frame_of(
        [0.5] * 6,
        [True, "error", False, True, True, True],
        participant=list("aaaaba"),
        task="t",
        task_set=["z"] * 5 + ["y"],
    )
    assert frame.task.tolist() == [1, 1, 1, 1, 1, 0]
    assert [frame.task_name(code) for code in (0, 1)] == ["y/t", "z/t"]
    assert frame.scored.repeat.tolist() == [0, 1, 2, 0, 0]


def test_rows_behind_a_bin_point_into_the_frame_that_comes_back():
    frame = frame_of(
        [0.9, 0.2, 0.9, None, 0.25], [1, 0, 1, 1, 1], participant=["a", "b", "b", "b", "b"]
    )
    found, given = answer(RELIABILITY, frame, Selection().having("participant", "b"), Options())
    assert [given.episode_ids(row.behind) for row in found.table.rows] == [["e1", "e4", "e2"]]
    assert "Left out: 1 missing forecast." in found.notes


def test_the_default_phase_has_data_and_is_named():
    def phases(*names):
        return frame_of([0.5] * len(names), True, phase=names, origin="imported")

    assert phase_of(phases("pre", "pre", "post", "post", "post"), Selection()) == "pre"
    found, given = answer(RELIABILITY, phases("pre", *["post"] * 3), Selection(), Options())
    assert (found.notes[0], len(given)) == ("POST forecasts (imported); also recorded: PRE.", 3)
    both = replace(RELIABILITY, all_phases=True)
    assert len(answer(both, phases("pre", "post"), Selection(phase="pre"), Options())[1]) == 2


def test_forks_come_only_on_request_or_by_their_origin():
    frame = frame_of([0.5, 0.6], True, purpose=["probe", "fork"])
    found, _ = answer(RELIABILITY, frame, Selection(), Options())
    assert found.notes[-1].startswith("Not shown: 1 forecast from forks.")
    assert overview(frame, Selection()) == [("model", "live")]
    assert len(overview(frame, Selection(include=["forked"]))) == 2
    assert overview(frame, Selection({"origin": ["forked"]})) == [("model", "forked")]
    assert group_of(frame, "model", "forked", "pre").summary.confidence == 0.6
    assert group_of(frame, "model", "forked", "post").summary.n == 0


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        (Selection({"domain": ["lwa"]}), "no domain called 'lwa'. Did you mean law"),
        (Selection({"colour": ["red"]}), "no filter called 'colour'"),
        (Selection(phase="after"), "Choose from pre, mid, post"),
        (Selection(include=["forks"]), "Did you mean forked"),
    ],
)
def test_a_value_that_is_not_there_is_named(selection, message):
    with pytest.raises(InputError, match=message):
        select(random_frame(0), selection)


def test_cells():
    assert (decimal(-0.001), decimal(0.2, signed=True), decimal(None)) == ("0.00", "+0.20", "–")
    assert (span((-0.1, 0.2)), rate_span((0.55, 0.7))) == ("−0.10 to 0.20", "55–70%")
    assert listed(list("abcde")) == "a, b, c and 2 others"
