import json
import sqlite3
from contextlib import closing

import pytest

from calibtui._core.events import Acted, Forecast, Started
from calibtui._exchange.checking import checked
from calibtui._store.connection import connect, transaction
from calibtui._store.reading import all_events, episodes_where
from calibtui._store.transfer import add_bundle, collect
from calibtui._store.writing import append

HEAD = "model,task,confidence,correct\n"
RUN = HEAD + "m,a,90,1\nm,b,90,0\n"
LONG = "Why is the sky blue? " * 20 + "Mention scattering."
RICH = f"""participant,solver,task,condition,session,episode,phase,step,confidence,correct,question,answer,reply
m,m,a,calm,day 1,1,pre,,90,,{LONG},,Surely
m,m,a,calm,day 1,1,mid,2,,,{LONG},,Hmm
human/ann,m,a,calm,day 1,1,mid,2,20,,{LONG},,
m,m,a,calm,day 1,1,post,,70,fail,{LONG},Rayleigh,Perhaps
m,m,b,rushed,day 1,1,post,,60,pass,Short?,Yes,
"""  # noqa: E501
KEPT = ("participant", "solver", "task", "condition", "session", "phase", "step", "confidence")


def histories(path):
    with connect(path, 1) as db:
        return {one.task: all_events(db, one) for one in episodes_where(db, "1")}


def found(importer, words):
    return [one["id"] for one in json.loads(importer.run("history", words, "--json").stdout)]


def test_identical_attempts_in_one_file_are_all_kept(importer):
    assert importer.add(HEAD + "m,a,90,1\n" * 3)["added"] == 3
    assert importer.add(HEAD + "m,a,90,1\n" * 3)["added"] == 0


def test_a_second_run_is_kept_whole_though_it_shares_a_row(importer):
    importer.add(RUN)
    report = importer.add(HEAD + "m,a,90,1\nm,b,90,1\n")
    assert report["added"] == 2
    assert "2 further attempts" in report["warnings"][0]


def test_a_table_that_has_grown_adds_only_its_new_rows(importer):
    importer.add(RUN)
    assert importer.add(RUN + "m,c,50,1\nn,a,50,1\n")["added"] == 2
    assert importer.add(RUN)["added"] == 0


def test_a_copy_under_another_name_is_no_new_participant(importer):
    nameless = "confidence,correct\n90,1\n90,1\n"
    importer.add(nameless, name="gpt-4.1.csv")
    assert importer.add(nameless, name="copy.csv")["added"] == 0
    assert importer.rows("participant") == [("gpt-4.1",)] * 2
    assert len(set(importer.rows("task"))) == 2


def test_participants_line_up_on_tasks_across_files(importer):
    importer.add(RUN, name="m.csv")
    importer.add(RUN.replace("m,", "n,"), name="n.csv")
    assert set(importer.rows("task_set", "task")) == {("imported", "a"), ("imported", "b")}


@pytest.mark.parametrize(
    "content",
    [
        "task,phase,confidence,correct\na,pre,90,1\na,pre,80,1\na,post,70,1\na,post,60,1\n",
        "task,pre_confidence,confidence_post,correct\na,90,70,1\na,80,60,1\n",
    ],
)
def test_phases_of_one_attempt_share_an_episode(importer, content):
    importer.add(content)
    rows = importer.rows("episode", "phase", "confidence")
    first, second = dict.fromkeys(row[0] for row in rows)
    assert set(rows) == {
        *((first, "pre", 0.9), (first, "post", 0.7), (second, "pre", 0.8), (second, "post", 0.6))
    }


def test_an_episode_opens_as_a_small_story(importer):
    importer.add(RICH)
    events = histories(importer.db)["a"]
    assert [(type(event).__name__, event.step) for event in events] == [
        *(("Started", 0), ("Forecast", 0), ("Acted", 1), ("Acted", 2), ("Forecast", 2)),
        *(("Forecast", 2), ("Acted", 3), ("Forecast", 3), ("Finished", 3)),
    ]
    assert events[0].prompt == LONG
    assert [event for event in events if isinstance(event, Acted)][
        -1
    ].reply.message.text == "Rayleigh"
    assert [event.observer for event in events if isinstance(event, Forecast)] == [0, 0, 1, 0]
    assert histories(importer.db)["b"][0] == Started(system="", prompt="Short?", budget=1)


def test_the_rows_are_those_that_its_events_would_make(importer, other):
    importer.add(RICH)
    with connect(importer.db, 1) as db, connect(other.db, 1) as copy, transaction(copy):
        add_bundle(copy, checked(collect(db, "day 1")))

    def dump(path):
        with closing(sqlite3.connect(path)) as db:
            tables = ("episodes", "forecasts", "outcomes", "conditions")
            return [set(db.execute(f"SELECT * FROM {table}")) for table in tables]

    ours, theirs = dump(importer.db), dump(other.db)
    theirs[2] = {(*row[:5], None, None, *row[7:]) for row in theirs[2]}  # it counts tokens as zero
    assert ours == theirs


def test_history_finds_it_and_fork_refuses_it(importer):
    (one, _) = importer.add(RICH)["episodes"]
    for words in ("scattering", "rayleigh", "perhaps", "outcome:fail is:imported", one[:8]):
        assert found(importer, words) == [one]
    refusal = importer.run("fork", one, "--step", "0", "--rollouts", "1", status=2).stderr
    assert "came from a table" in refusal


def test_a_bundle_keeps_its_condition_and_is_known_for_the_same_table(importer, other):
    importer.add(RICH)
    importer.run("bundle", "day 1", "-o", "day.calib")
    other.run("import", "day.calib")
    assert other.rows(*KEPT) == importer.rows(*KEPT)
    assert other.add(RICH)["added"] == 0


def test_merging_brings_tables_and_what_was_asked_of_them_since(importer, other):
    importer.add(RUN)
    other.add(RUN)
    other.add(RICH)
    with connect(other.db, 1) as db, transaction(db):
        asked = {"forecaster": "critic", "phase": "post", "probability": 0.1, "observer": True}
        remark = Forecast(**asked, step=1, exchanges=(), seen=2, timing="afterwards")
        append(db, episodes_where(db, "1 ORDER BY number")[0], [remark])
    for _ in range(2):
        importer.run("merge", other.db)
        assert sorted(importer.rows(*KEPT), key=str) == sorted(other.rows(*KEPT), key=str)
    assert histories(importer.db) == histories(other.db)
    assert found(importer, "scattering") == found(other, "scattering") != []


def test_the_export_of_peoples_forecasts_imports_as_people(importer, other):
    importer.add(RICH)
    other.add(importer.run("people", "export").stdout)
    assert other.rows("participant", "solver", "confidence", "origin") == [
        ("human/anon-1", "m", 0.2, "human, imported, observer")
    ]


def test_erasing_a_person_takes_their_rows_and_leaves_the_episode_whole(importer):
    importer.add(RICH)
    importer.run("people", "erase", "ann", "--yes")
    assert b"human/ann" not in importer.db.read_bytes()
    assert importer.rows("confidence") == [(0.9,), (None,), (0.7,), (0.6,)]
    with connect(importer.db, 1) as db:
        assert len(checked(collect(db, "day 1")).recordings[0].events) == 8
