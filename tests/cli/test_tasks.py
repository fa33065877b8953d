import json
from pathlib import Path

import pytest
from support.mirror import mirrored_gsm8k

from calibtui._sandbox import environments
from calibtui._tasks import checking


def code_task(name, reference="return 1", stub="return 0", check="assert f() == 1", extra=""):
    return f"""
[[task]]
id = "{name}"
prompt = "Return one."
entry_point = "f"
stub = "def f(): {stub}"
reference = "def f(): {reference}"
tests = '''
from solution import f
def test_f():
    {check}
'''
{extra}
"""


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def run(calibtui, source, *more):
    return calibtui("run", "--model", "sim/expert", "--tasks", source, "--json", *more)


def test_check_names_each_kind_of_problem_and_runs_leave_them_out(calibtui):
    Path("mixed.toml").write_text(
        code_task("wrong", reference="return 2")
        + code_task("free", stub="return 1")
        + code_task("needy", check="import no_such_package")
        + code_task("good")
    )
    report = json.loads(calibtui("tasks", "check", "mixed.toml", "--json").stdout)
    assert (report["total"], report["valid"]) == (4, 1)
    reasons = {one["task"]: one["reason"] for one in report["invalid"]}
    assert reasons["wrong"].startswith("broken: the reference fails")
    assert reasons["free"] == "trivial: it passes with nothing done"
    assert "no_such_package" in reasons["needy"]

    ran = run(calibtui, "mixed.toml", "--limit", "1")
    assert [line["task"] for line in lines(ran)] == ["good"]
    assert "Left out 3 tasks (2 broken, 1 trivial)" in ran.stderr
    named = run(calibtui, "mixed.toml", "--task", "free")
    assert named.exit_code == 2 and "passes with nothing done" in named.stderr
    listed = json.loads(calibtui("tasks", "list", "mixed.toml", "--json").stdout)
    assert [row["task"] for row in listed if row["left_out"]] == ["wrong", "free", "needy"]

    Path("mixed.toml").write_text(code_task("wrong") + code_task("good"))
    assert len(lines(run(calibtui, "mixed.toml"))) == 2  # mending a reference lapses its finding


@pytest.mark.parametrize("outcomes", ["pf", "fp", "pppf"])
def test_a_flaky_task_is_found_and_luck_does_not_clear_it(calibtui, monkeypatch, outcomes):
    from calibtui._core.grades import Grade

    script = iter(outcomes)

    async def graded(task, files, sandbox):
        passes = files != task.files and next(script, "p") == "p"
        return Grade("pass" if passes else "fail")

    monkeypatch.setattr(checking, "grade_or_raise", graded)
    Path("dice.toml").write_text(code_task("dice", check="import random; assert f()"))
    for _ in range(2):
        assert "dice  flaky: the reference passed" in calibtui("tasks", "check", "dice.toml").stdout
    assert "1 of 1 valid" in calibtui("tasks", "check", "dice.toml", "--afresh").stdout


def test_a_new_set_is_valid_and_can_be_named_and_forgotten(calibtui):
    assert calibtui("tasks", "new", "mine").exit_code == 0
    again = calibtui("tasks", "new", "mine")
    assert again.exit_code == 2 and "already there" in again.stderr
    assert calibtui("tasks", "add", "./mine").stdout == "mine: 3 tasks ready.\n"
    Path("mine").rename("moved")
    assert "which is gone" in calibtui("tasks", "check", "mine").stderr
    Path("moved").rename("mine")
    assert calibtui("tasks", "check", "mine").stdout == "mine: 3 of 3 valid.\n"
    assert "3 had been checked before" in calibtui("tasks", "check", "mine").stderr
    assert "untouched" in calibtui("tasks", "remove", "mine").stdout
    assert "added" not in calibtui("tasks", "list").stdout


def test_a_benchmark_is_downloaded_once_and_only_when_asked(calibtui, monkeypatch):
    with mirrored_gsm8k(monkeypatch) as asked:
        refused = run(calibtui, "gsm8k")
        assert refused.exit_code == 2 and "calibtui tasks add gsm8k" in refused.stderr
        assert not asked
        assert "Licence: MIT" in calibtui("tasks", "add", "gsm8k").stderr
        assert calibtui("tasks", "add", "gsm8k").stdout == "gsm8k: 3 tasks ready.\n"
        assert len(asked) == 1
        assert [line["task_set"] for line in lines(run(calibtui, "gsm8k"))] == ["gsm8k"] * 3
        assert calibtui("tasks", "remove", "gsm8k").exit_code == 0
        assert run(calibtui, "gsm8k").exit_code == 2


def test_packages_are_installed_only_after_a_yes(calibtui, monkeypatch):
    built = []
    monkeypatch.setattr(environments, "build", lambda environment, show: built.append(environment))
    Path("needs.toml").write_text(code_task("a", extra='packages = ["tinylib==1.0"]'))
    for command in ("add", "check"):
        refused = calibtui("tasks", command, "needs.toml")
        assert refused.exit_code == 2
        assert "Install tinylib==1.0" in refused.stderr and "--yes" in refused.stderr
    assert "calibtui tasks add" in run(calibtui, "needs.toml").stderr
    assert not built
    calibtui("tasks", "add", "needs.toml", "--yes")
    assert [environment.packages for environment in built] == [("tinylib==1.0",)]


def test_a_task_that_may_break_here_is_checked_before_anything_is_spent(calibtui, monkeypatch):
    monkeypatch.setattr("calibtui._runs.task_checks.may_break_here", lambda task: True)
    Path("two.toml").write_text(code_task("wrong", reference="return 2") + code_task("good"))
    ran = run(calibtui, "two.toml")
    assert ran.exit_code == 0 and [line["task"] for line in lines(ran)] == ["good"]
    assert "two/wrong is left out, as broken" in ran.stderr
    assert "wrong" not in calibtui("history").stdout


@pytest.mark.parametrize(
    ("source", "count"), [("prints:tricky,plain", 24), ("easy:repo", 15), ("trace:count=3", 3)]
)
def test_options_narrow_or_reshape_a_set(calibtui, source, count):
    assert len(json.loads(calibtui("tasks", "list", source, "--json").stdout)) == count


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("prints:triky", "Did you mean tricky?"),
        ("prints:repo", "only a code task"),
        ("trace:level=99", "from 1 to 20"),
        ("trace:level", "level=VALUE"),
        ("easy:repo=yes", "takes no value"),
        ("humanevl", "Did you mean humaneval?"),
    ],
)
def test_a_bad_option_is_named(calibtui, source, words):
    refused = calibtui("tasks", "list", source)
    assert refused.exit_code == 2 and words in refused.stderr


def test_a_misspelt_answer_gets_its_hint(calibtui):
    Path("one.toml").write_text('[[task]]\nid = "a"\nprompt = "Two?"\nanswr = "2"')
    assert "Did you mean answer?" in calibtui("tasks", "list", "one.toml").stderr


def test_a_set_that_gets_no_name_says_why(calibtui):
    for name, why in (("easy", "is taken"), ("quiz (1)", "has punctuation")):
        Path(f"{name}.csv").write_text("question,answer\nTwo?,2\n")
        assert f"{name!r} {why}" in calibtui("tasks", "add", f"{name}.csv").stderr


def test_a_check_before_dealing_is_announced_once(calibtui, monkeypatch):
    monkeypatch.setattr("calibtui._runs.task_checks.may_break_here", lambda task: True)
    Path("one.toml").write_text('[[task]]\nid = "a"\nprompt = "Two?"\nanswer = "2"')
    game = ("game", "--model", "sim/expert", "--tasks", "one.toml", "--contracts", "1")
    assert "Preparing 1 task of one" in calibtui(*game).stderr
    assert "Preparing" not in calibtui(*game).stderr
