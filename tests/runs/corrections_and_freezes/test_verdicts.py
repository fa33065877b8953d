import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.episodes import rows

from calibtui._cli.main import main


def calibtui(*arguments, db="a.db"):
    return CliRunner().invoke(main, [*arguments, "--db", db], catch_exceptions=False)


def outcomes(db="a.db"):
    return rows(
        db, "SELECT outcome, reason FROM outcomes JOIN episodes e ON e.id = episode ORDER BY task"
    )


@pytest.fixture
def ids():
    """Two ungraded episodes, and one that passed."""
    talk = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    runs = [{"id": n, "messages": talk, "success": True if n == 2 else None} for n in range(3)]
    Path("runs.json").write_text(json.dumps(runs))
    calibtui("import", "runs.json")
    return [one for (one,) in rows("a.db", "SELECT id FROM episodes ORDER BY task")]


def test_a_verdict_is_labelled_can_be_changed_and_travels_in_a_bundle(ids):
    for outcome in ("pass", "fail"):
        assert calibtui("verdict", ids[0][:8], outcome).exit_code == 0
        assert outcomes()[0] == (outcome, "judged")
    assert "was ungraded, now pass" in calibtui("correct", "--list").stdout
    refused = calibtui("verdict", ids[2], "fail")
    assert refused.exit_code == 2 and "only to an ungraded episode" in refused.stderr
    calibtui("bundle", ids[0], "-o", "one.calib")
    assert calibtui("import", "one.calib", db="b.db").exit_code == 0
    assert outcomes("b.db") == [("fail", "judged")]


def test_a_table_gives_all_of_its_verdicts_or_none(ids):
    before = outcomes()
    for last, words in [
        (f"{ids[1]};maybe", "line 3: 'maybe' is not a verdict"),
        ("ffff0000;1", "line 3: There is no episode ffff0000"),
        (f"{ids[0]};0", "given both verdicts"),
    ]:
        Path("v.csv").write_text(f"episode;verdict\n{ids[0]};1\n{last}\n")
        refused = calibtui("verdict", "--table", "v.csv")
        assert (refused.exit_code, outcomes()) == (2, before) and words in refused.stderr
    table = f"Episode ID,Note,Passed\r\n{ids[0][:8]} ,good,TRUE\r\n{ids[1]},,no\r\n{ids[2]},,\r\n"
    Path("v.csv").write_text(table, "utf-8-sig")
    assert "2 episodes" in calibtui("verdict", "--table", "v.csv").stderr
    assert outcomes() == [("pass", "judged"), ("fail", "judged"), ("pass", "")]
