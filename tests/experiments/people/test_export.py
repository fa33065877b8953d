# ruff: noqa: F811
import csv
import io
import json
import re

from support.cohort import CHECK, MODEL, Person, laptop, study  # noqa: F401

from calibtui._experiments.people.export import COLUMNS, export_people

ABOUT = """[[background]]
question = "Your name?"
[[background]]
question = "Years of Python?"
choices = ["=1+1;@A1", "none"]
"""


async def test_rows_hold_the_data_and_nothing_that_identifies(laptop):
    here = laptop()
    await here.run_model()
    typed = {"About you, 1 of 2": "zqxname"}
    host = Person([0], 0.8, wrong="zqxanswer", pages=typed)
    await here.sit(study(ABOUT + CHECK, limit=2, practice=1, phases="post"), "zqxid", host)
    await here.sit(study(name="watch", role="forecaster", model=MODEL, limit=1), "zqxid")
    await here.sit(study(name="deal", role="contractor", contracts=2), "zqxother")
    private = here.rows(
        """SELECT id FROM sittings UNION SELECT id FROM games
        UNION SELECT id FROM episodes WHERE solver GLOB 'human/*'"""
    )

    for form in ("csv", "jsonl"):
        text = await export_people(here.store, form, background=True)
        assert not re.search(r"zqx|\d{4}-\d\d-\d\d", text)
        assert not [one for (one,) in private if one in text]
    rows = list(map(json.loads, text.splitlines()))
    assert {row["person"] for row in rows} == {"anon-1", "anon-2"}
    pilot = [row for row in rows if row["study"] == "pilot"]
    assert [row["practice"] for row in pilot] == [True, False, False]
    assert {(r["task"], r["probability"], r["outcome"]) for r in pilot[1:]} == {
        ("q0", 0.8, "pass"),
        ("q1", 0.8, "fail"),
    }
    expected = {"response_seconds": 1.0, "item_seconds": 2.0, "checks_passed": 1, "feedback": "end"}
    assert expected.items() <= pilot[1].items()
    assert pilot[0]["solver"] == pilot[0]["person"]
    watched = [(r["solver"], r["phase"], r["saw_task"]) for r in rows if r["role"] == "forecaster"]
    assert watched == [(MODEL, "pre", True), (MODEL, "post", True)]
    dealt = [r for r in rows if r["role"] == "contractor"]
    assert [(r["position"], r["accepted"], r["payoff"], r["response_seconds"]) for r in dealt] == [
        (0, True, 1, 1),
        (1, True, 1, 1),
    ]


async def test_background_and_ids_come_only_on_request_and_no_cell_is_a_formula(laptop):
    here = laptop()
    await here.sit(study(ABOUT, limit=1), "p1")
    plain = await export_people(here.store, "csv")
    assert plain.splitlines()[0] == ",".join(COLUMNS)
    text = await export_people(here.store, "csv", "pilot", keep_ids=True, background=True)
    row = next(csv.DictReader(io.StringIO(text)))
    assert row["person"] == "p1"
    assert list(row.items())[len(COLUMNS) :] == [("background: Years of Python?", "'=1+1;'@A1")]
