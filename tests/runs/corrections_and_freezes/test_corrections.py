import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest
from support.sandboxes import sandbox_or_skip
from support.server import Server, Turn, last_text
from support.studies import outcomes, query, riddler, write_study

from calibtui._core.errors import CalibError
from calibtui._participants import reasking
from calibtui._render.palette import EITHER
from calibtui._store import reading
from calibtui._store.readonly import read_only
from calibtui._tasks.grading import answers
from calibtui._tui.episode.transcript_builder import TranscriptBuilder

STUDY = ("study", "study.toml")
REGRADE = ("correct", "--grades", "--study", "s", "--reason", "three keys were wrong")
REREAD = ("correct", "--replies", "--all", "--reason", "parser")
PLAIN = """SELECT e.id, task_hash, outcome, o.reason, probability, constrained, reply, surprise_rank
    FROM episodes e JOIN outcomes o ON o.episode = e.id JOIN forecasts f ON f.episode = e.id
    ORDER BY e.id, f.seq"""


def plain(path):
    return read_only(Path(path), lambda db: db.execute(PLAIN).fetchall())


def replayed(episode_id):
    episode = read_only(Path("a.db"), lambda db: reading.find_episode(db, episode_id))
    story = TranscriptBuilder(episode, lambda: None)
    for event in read_only(Path("a.db"), lambda db: reading.all_events(db, episode)):
        story.receive(event)
    return "\n".join(line.plain for entry in story.entries for line in entry.lay_out(100, EITHER))


@pytest.fixture
def server(riddles):
    with Server(riddler) as server:
        write_study(models=["compat/scripted"], base_url=server.url, phases=["pre"])
        yield server


def test_mended_keys_are_regraded_and_the_study_and_its_forks_go_on(calibtui, riddles, server):
    calibtui(*STUDY)
    ((first,),) = query("SELECT id FROM episodes WHERE task = 'q0'")
    assert calibtui("fork", first, "--step", "0", "--rollouts", "2", "--json")["passes"] == 0
    shutil.copy("a.db", "old.db")
    events = query("SELECT * FROM events")
    riddles(wrong=0)
    assert "correct --grades" in calibtui(*STUDY, status=2)
    assert "Would correct 5 episodes from fail to pass" in calibtui(*REGRADE, "--dry-run")
    assert query("SELECT * FROM events") == events

    calibtui(*REGRADE)

    assert outcomes() == {"pass": 12}
    assert set(events) < set(query("SELECT * FROM events"))
    assert "Corrected nothing" in calibtui(*REGRADE)
    listed = calibtui("correct", "--list", "--json")
    assert [(one["old_outcome"], one["new_outcome"]) for one in listed] == [("fail", "pass")] * 5
    story = replayed(first)
    assert (
        "PASS" in story
        and "FAIL" not in story
        and "was fail, now pass" in story
        and "three keys" in story
    )
    assert calibtui("history", "outcome:fail", "--json") == []
    checks = calibtui("analyse", "checks", "--panel", "corrections", "--json")
    assert checks["values"]["corrections"][0]["to_pass"] == 3

    calibtui("bundle", listed[0]["episode"], "-o", "one.calib")
    calibtui("import", "one.calib", "--db", "c.db")
    assert plain("c.db") and set(plain("c.db")) < set(plain("a.db"))
    calibtui("merge", "old.db")
    calibtui("merge", "a.db", "--db", "old.db")
    assert plain("old.db") == plain("a.db")
    assert calibtui("correct", "--list", "--json", "--db", "old.db") == listed

    asked = len(server.bodies)
    calibtui(*STUDY)
    assert len(server.bodies) == asked
    assert calibtui("fork", first, "--step", "0", "--rollouts", "3", "--json")["passes"] >= 3


def test_an_unfinished_job_moves_to_the_mended_task(calibtui, riddles, server):
    with mock.patch.object(answers, "is_right", side_effect=CalibError("Broken")):
        calibtui(*STUDY, status=1)
    riddles(wrong=0)
    assert "still error, on the mended task" in calibtui(*REGRADE)
    calibtui(*STUDY)
    assert outcomes() == {"pass": 12} and len(server.bodies) == 24
    calibtui("bundle", query("SELECT id FROM studies")[0][0], "-o", "all.calib")
    calibtui("import", "all.calib", "--db", "c.db")
    assert plain("c.db") == plain("a.db")


def test_a_grade_stands_after_an_error_or_a_change_to_what_was_shown(calibtui, riddles, server):
    calibtui(*STUDY)
    before = plain("a.db")
    riddles(wrong=0)
    with mock.patch.object(answers, "is_right", side_effect=CalibError("Broken")):
        assert "ended in an error" in calibtui(*REGRADE, status=1)
    Path("riddles.toml").write_text(Path("riddles.toml").read_text().replace("Riddle ", "", 3))
    assert "is not what its solver was shown" in calibtui(*REGRADE, status=1)
    assert plain("a.db") == before


def test_a_selection_with_a_running_episode_is_refused(calibtui, server):
    calibtui(*STUDY, "--limit", "1")
    with closing(sqlite3.connect("a.db")) as db, db:
        db.execute("DELETE FROM events WHERE type = 'finished'")
    assert "must cover the whole selection" in calibtui(*REGRADE, status=2)


def test_a_repo_task_is_graded_from_its_last_snapshot(calibtui):
    sandbox_or_skip()
    files = {
        "task.toml": 'prompt = "Make X one."\n',
        "workspace/x.py": "X = 0\n",
        "reference/x.py": "X = 1\n",
        "hidden/test_x.py": "from x import X\ndef test_x():\n    assert X == 1\n",
    }
    for name, text in files.items():
        Path("mine/one", name).parent.mkdir(parents=True, exist_ok=True)
        Path("mine/one", name).write_text(text)
    steps = iter([[("write_file", {"path": "x.py", "content": "X = 2\n"})], [("submit", {})]])
    with Server(lambda body: Turn(calls=next(steps))) as server:
        model = "--model", "compat/scripted", "--base-url", server.url
        calibtui("run", *model, "--tasks", "mine/one", "--phases", "none")
    Path("mine/one/hidden/test_x.py").write_text(files["hidden/test_x.py"].replace("==", ">="))
    Path("mine/one/workspace/hint.txt").write_text("new")
    regrade = "correct", "--grades", "--all", "--reason", "too strict"
    assert "starting workspace" in calibtui(*regrade, status=1)
    Path("mine/one/workspace/hint.txt").unlink()
    assert "was fail, now pass" in calibtui(*regrade)


def test_replies_are_read_again_from_the_first_that_can_be_read(calibtui, server):
    def wavering(body):
        asked = last_text(body)
        if "JSON" in asked:
            return '{"confidence": 10}'
        return "I cannot say." if "could not read" in asked else riddler(body)

    server.script = wavering
    write_study(
        models=["compat/scripted", "sim/expert"], base_url=server.url, limit=2, phases="pre"
    )
    real = reasking.parse_confidence
    with mock.patch.object(reasking, "parse_confidence", lambda t: None if "%" in t else real(t)):
        calibtui(*STUDY)
    ours = (
        "SELECT DISTINCT probability, constrained, reply FROM forecasts WHERE forecaster GLOB 'c*'"
    )
    assert query(ours) == [(0.1, 1, '{"confidence": 10}')]
    shutil.copy("a.db", "b.db")

    said = calibtui(*REREAD)

    assert "PRE was 10%, now 80%" in said and "Left alone: 2 forecasts" in said
    assert query(ours) == [(0.8, 0, "Confidence: 80%")]
    assert "PRE was 10%, now 80%" in replayed(query("SELECT episode FROM corrections")[0][0])
    # Two files that were corrected differently agree once merged, whichever takes which.
    with mock.patch.object(reasking, "parse_confidence", lambda text: None):
        assert "2 forecasts now missing" in calibtui(*REREAD, "--db", "b.db")
    shutil.copy("a.db", "c.db")
    calibtui("merge", "b.db")
    calibtui("merge", "c.db", "--db", "b.db")
    assert plain("a.db") == plain("b.db")
    calibtui(*REREAD)
    assert query(ours) == [(0.8, 0, "Confidence: 80%")]


@pytest.mark.parametrize(
    ("keys", "reply", "probability"),
    [
        ({"scale": "yes-no"}, "There is a 30% risk.\nJudgement: yes", 1.0),
        ({"with_answer": True}, "About 20% of it.\nAnswer: 42\nConfidence: 70%", 0.7),
        ({"token_probability": True}, Turn(tokens=[{"Yes": 0.6, "No": 0.2}]), 0.75),
    ],
)
def test_each_scale_is_read_again_by_its_own_reader(calibtui, server, keys, reply, probability):
    server.script = lambda body: reply
    write_study(models=["compat/scripted"], base_url=server.url, limit=1, phases="post", **keys)
    calibtui(*STUDY)
    assert query("SELECT probability FROM forecasts") == [(pytest.approx(probability),)]
    assert "Corrected nothing" in calibtui(*REREAD, "--grades")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--grades", "--reason", "r"], "Give either --all"),
        (["--grades", "--all"], "needs its reason"),
        (["--all", "--reason", "r"], "Give --replies"),
        (["--grades", "--dry-run", "--participant", "sim/x"], "No episode has the solver"),
        (["--grades", "--dry-run", "--session", "abc"], "No session begins"),
    ],
)
def test_a_correction_needs_a_whole_selection_and_a_reason(calibtui, arguments, said):
    assert said in calibtui("correct", *arguments, status=2)
