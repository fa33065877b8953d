import asyncio
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace
from support.episodes import bench  # noqa: F401
from support.host import ScriptedHost, check_sitting, sit, sit_until_it_quits, toy_tasks
from support.sandboxes import sandbox_or_skip
from support.shared import ROOT

from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Finished, ToolRan
from calibtui._core.games import Scoreboard
from calibtui._experiments.people.host import Item, Page
from calibtui._experiments.people.protocol import QUICK_TEST, load_study, study_from_options
from calibtui._experiments.people.study import Check
from calibtui._participants.human import Prompt, Response
from calibtui._tasks.catalog import load_tasks

# ruff: noqa: F811


@pytest.fixture
def toy(tmp_path):
    return toy_tasks(tmp_path)


@pytest.fixture
def full(toy):
    return replace(load_study(ROOT / "docs/example-protocol.toml"), tasks=toy, limit=4, practice=1)


def questions(host):
    return [entry for entry in host.log if isinstance(entry, Page | Prompt) or entry == "proceed"]


async def test_a_sitting_runs_in_order_and_stores_what_happened(bench, full):
    host = ScriptedHost(lambda item: "Answer: 42" if "+ 42" in item.brief.prompt else "Answer: b")
    ending = await sit(bench.runner, full, "P01", host)

    assert (ending.completed, ending.already) == (True, False)
    assert [page.title for page in host.of_type(Page) if page.title != "Before you go on"] == [
        *("Consent", "Instructions", "About you, 1 of 2", "About you, 2 of 2", "Instructions"),
        *(
            "Practice",
            "Practice is over",
            "Instructions",
            "How it went",
            "How you did",
            "Thank you",
        ),
    ]
    assert bench.rows("SELECT kind, feedback, seconds, knew_task, passed FROM items") == [
        ("practice", "each", 2, None, None),
        *[("item", "each", 2, 0, None)] * 2,
        ("check", "never", 1, None, 1),
        *[("item", "end", 2, 0, None)] * 2,
    ]
    assert bench.rows("SELECT person, answer, typed FROM background") == [
        ("human/p01", "Under a year", 0),
        ("human/p01", "typed words", 1),
    ]
    marks = "SELECT DISTINCT sitting, seconds, saw_task FROM forecasts"
    assert bench.rows(marks) == [(ending.sitting, 1, 0)]
    (group,) = await bench.groups()
    assert (group.keys["participant"], group.summary.n) == ("human/p01", 4)  # without the practice

    again = ScriptedHost()
    assert (await sit(bench.runner, full, "p 01", again)).already
    assert [page.title for page in again.log] == ["How you did"]


async def test_declining_stores_nothing(bench, full):
    host = ScriptedHost(pages={"Consent": "I do not agree"})
    ending = await sit(bench.runner, full, "p01", host)
    assert (ending.declined, ending.completed, len(host.log)) == (True, False, 1)
    assert not bench.store.path.exists()


async def test_quitting_at_every_question_loses_and_repeats_no_answer(bench, full):
    straight = ScriptedHost()
    await sit(bench.runner, full, "p01", straight)
    asked, patience = [], 1
    for _ in range(60):
        host = ScriptedHost(quit_at=patience)
        if await sit_until_it_quits(bench.runner, full, "p03", host):
            break
        # A page that only announces something is shown again with what it announces.
        patience = patience + 1 if asked and questions(host)[0] in asked[-3:] else 1
        asked += questions(host)
    asked += questions(host)

    def answered(entries):
        return [
            one for one in entries if not isinstance(one, Page) or one.choices or one.wants_text
        ]

    assert answered(asked) == answered(questions(straight))
    done = "SELECT kind, condition, seconds, saw_task, reviewed IS NULL FROM items WHERE person = ?"
    assert bench.rows(done, "human/p03") == bench.rows(done, "human/p01")
    assert bench.rows("SELECT outcome, count(*) FROM outcomes GROUP BY 1") == [("pass", 10)]


_KILLED = """
import asyncio, sys
from pathlib import Path
from support.host import ScriptedHost
from calibtui._experiments.people.protocol import study_from_options
from support.host import sit
from calibtui._runs.runner import Runner
from calibtui._store.store import Store

class Stuck(ScriptedHost):
    async def ask(self, prompt):
        if self.item.number == 2 and prompt.wants == "work":
            await self.record_pause(5.0)
            await self.keep_draft("4", 7.5)
            print("typing", flush=True)
            await asyncio.sleep(60)
        return await super().ask(prompt)

study = study_from_options(sys.argv[2], limit=2)
asyncio.run(sit(Runner(Store(Path(sys.argv[1])), "human"), study, "p1", Stuck()))
"""


async def test_a_killed_sitting_goes_on_with_its_draft_and_its_clock(bench, toy):
    study = study_from_options(toy, limit=2)
    command = [sys.executable, "-c", _KILLED, str(bench.store.path), toy]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    child = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE, env=environment)
    try:
        assert await child.stdout.readline() == b"typing\n"
        with pytest.raises(InputError, match="another window"):
            await check_sitting(bench.runner, study_from_options("prints"), "P1")
    finally:
        child.kill()
        await child.wait()

    host = ScriptedHost()
    await sit(bench.runner, study, "p1", host)
    item = host.of_type(Item)[0]
    assert (item.number, item.draft, item.time_used) == (2, "4", 7.5)
    assert [prompt.phase for prompt in host.of_type(Prompt)] == [None, "post"]
    assert bench.rows("SELECT seconds FROM items") == [(3,), (9.5,)]
    assert bench.rows("SELECT position, seconds FROM pauses") == [(1, 5)]
    assert bench.rows("SELECT count(*) FROM forecasts UNION ALL SELECT count(*) FROM drafts") == [
        (4,),
        (0,),
    ]


async def test_two_windows_that_both_passed_consent_make_one_sitting(bench, full):
    both = [sit(bench.runner, full, "p01", ScriptedHost()) for _ in range(2)]
    endings = await asyncio.gather(*both, return_exceptions=True)
    assert sorted(type(ending).__name__ for ending in endings) == ["Ending", "InputError"]
    assert bench.rows("SELECT count(*), count(finished) FROM sittings") == [(1, 1)]


@pytest.mark.parametrize("show_key", [False, True])
@pytest.mark.parametrize(("feedback", "seen"), [("each", "WFWF"), ("end", "WWFF"), ("never", "WW")])
async def test_outcomes_and_keys_are_shown_only_as_feedback_says(
    bench, toy, feedback, seen, show_key
):
    study = study_from_options(toy, limit=2, phases="none", feedback=feedback, show_key=show_key)
    host = ScriptedHost(lambda item: "Answer: 41")
    await sit(bench.runner, study, "p1", host)
    letters = {Prompt: "W", Finished: "F"}
    assert "".join(letters.get(type(entry), "") for entry in host.log) == seen
    assert ("key is 42" in repr(host.log)) == (show_key and feedback != "never")
    assert bench.rows("SELECT DISTINCT saw_outcome FROM exposures") == [(feedback != "never",)]


async def test_people_share_items_in_their_own_orders_with_conditions_balanced(bench, full):
    study = replace(full, assign="fewest", limit=None, practice=0, checks=())
    for person in ("ann", "bo", "cy", "di"):
        await sit_until_it_quits(bench.runner, study, person, ScriptedHost(quit_at=1))
    cells = bench.rows("SELECT count(*) FROM items GROUP BY task, condition")
    assert cells == [(2,)] * 12
    assert len(set(bench.rows("SELECT group_concat(task) FROM items GROUP BY person"))) > 2


async def test_a_changed_protocol_is_refused_by_name(bench, full, toy):
    await sit_until_it_quits(bench.runner, full, "p01", ScriptedHost(quit_at=2))
    with pytest.raises(InputError, match="since human/p01 began it, in its seed"):
        await sit(bench.runner, replace(full, seed=9), "p01", ScriptedHost())
    with pytest.raises(InputError, match="since others took part, in its consent"):
        await check_sitting(bench.runner, replace(full, consent="New."), "p02")
    moved = Path(toy).rename(Path(toy).with_name("toy.toml.txt"))
    await check_sitting(bench.runner, replace(full, tasks=str(moved)), "p01")
    moved.write_text(moved.read_text().replace('"42"', '"43"', 1))
    with pytest.raises(InputError, match="in its tasks"):
        await check_sitting(bench.runner, replace(full, tasks=str(moved)), "p01")


async def test_a_forgotten_option_does_not_begin_a_second_study(bench, toy):
    begun = study_from_options(toy, time_limit=30)
    await sit_until_it_quits(bench.runner, begun, "p1", ScriptedHost(quit_at=1))
    with pytest.raises(InputError, match="differs in time_limit"):
        await check_sitting(bench.runner, study_from_options(toy), "p1")
    await check_sitting(bench.runner, study_from_options(toy), "p2")


async def test_the_quick_test_draws_unseen_questions_and_marks_the_rest(bench, toy):
    study = replace(QUICK_TEST, tasks=toy, limit=4)
    for _ in range(2):
        await sit(bench.runner, study, "me", ScriptedHost())
    assert bench.rows("SELECT count(DISTINCT task), sum(saw_task) FROM items") == [(6, 2)]
    assert bench.rows("SELECT count(*), sum(saw_task) FROM forecasts") == [(8, 2)]

    await sit_until_it_quits(bench.runner, QUICK_TEST, "me", ScriptedHost(quit_at=0))
    tiers = {task.id: task.tier for task in load_tasks("everyday").tasks}
    drawn = bench.rows("SELECT task FROM items WHERE task_set = 'everyday'")
    assert sorted(Counter(tiers[task] for (task,) in drawn).values()) == [3, 3, 4]


async def test_failed_checks_and_running_out_of_time_are_recorded(bench, toy):
    checks = (
        Check("Say 70", confidence=70),
        Check("Say 7", confidence=7),
        Check("Say x", "x"),
    )
    study = replace(study_from_options(toy, limit=1, time_limit=5), checks=checks)
    host = ScriptedHost(lambda item: Response("", 5.0, stop="out of time"))
    await sit(bench.runner, study, "p1", host)
    assert {prompt.time_left for prompt in host.of_type(Prompt)} == {None, 5}
    assert bench.rows("SELECT passed FROM items WHERE kind = 'check'") == [(1,), (0,), (0,)]
    assert bench.rows("SELECT outcome, reason FROM outcomes") == [("fail", "out of time")]


async def test_a_repo_task_resumes_between_steps_without_a_stale_draft(bench):
    sandbox_or_skip()
    study = study_from_options("repo", limit=1, max_steps=2)
    task = load_tasks("repo").tasks[0]
    hint = tuple(
        ("write_file", {"path": path, "content": content.decode()})
        for path, content in task.reference.items()
    )

    class Drafting(ScriptedHost):
        async def ask(self, prompt):
            await self.keep_draft("edits of step 1", 0.5)
            return await super().ask(prompt)

    first = Drafting(lambda item: Response("", 1.0, calls=hint), quit_at=2)
    await sit_until_it_quits(bench.runner, study, "p1", first)
    second = ScriptedHost(lambda item: Response("", 1.0, calls=(("submit", {}),)))
    await sit(bench.runner, study, "p1", second)

    item = second.of_type(Item)[0]
    assert (item.draft, item.time_used, type(item.events[-1])) == ("", 2, ToolRan)
    assert [prompt.phase for prompt in second.of_type(Prompt)] == ["mid", None, "post"]
    (ending,) = second.of_type(Finished)
    assert (ending.grade.outcome, ending.grade.tests) == ("pass", ())


async def test_a_contractor_plays_one_game_however_often_it_is_left(bench, toy):
    study = study_from_options(toy, "contractor", contracts=3)
    first = ScriptedHost(quit_at=3)
    await sit_until_it_quits(bench.runner, study, "p1", first)
    assert bench.rows("SELECT count(*), count(finished) FROM items") == [(3, 1)]
    ending = await sit(bench.runner, study, "p1", ScriptedHost())
    assert bench.rows("SELECT id, session, profit FROM games") == [
        (ending.match, ending.sitting, 3)
    ]
    await sit(bench.runner, study_from_options(toy, phases="post"), "p1", ScriptedHost())
    assert bench.rows("SELECT sum(saw_task) FROM forecasts") == [(3,)]


@pytest.mark.parametrize("show_key", [False, True])
async def test_a_contractor_is_sent_plain_messages_and_no_key_unless_allowed(bench, toy, show_key):
    Path(toy).write_text(Path(toy).read_text().replace('answer = "42"', 'answer = "swordfish"'))
    study = study_from_options(toy, "contractor", contracts=2, show_key=show_key)
    host = ScriptedHost()
    await sit(bench.runner, study, "p1", host)
    assert ("swordfish" in msgspec.json.encode(host.log).decode()) == show_key
    assert [item.scoreboard.profit(0) for item in host.of_type(Item)] == [0, -1]
    assert host.of_type(Scoreboard)[-1].profit(0) == -2


async def test_a_contractor_goes_on_with_their_decision_draft_and_clock(bench, toy):
    study = study_from_options(toy, "contractor", contracts=1)
    first, second = ScriptedHost(quit_at=1), ScriptedHost()
    await sit_until_it_quits(bench.runner, study, "p1", first)
    await first.keep_draft("4", 7.5)
    await sit(bench.runner, study, "p1", second)
    (item,) = second.of_type(Item)
    assert (item.draft, item.time_used) == ("4", 7.5)
    assert [prompt.wants for prompt in second.of_type(Prompt)] == ["work"]
    assert bench.rows("SELECT seconds FROM items") == [(8.5,)]


class Slow(ScriptedHost):
    """Takes 100 seconds over each confidence, and 4 over each step of work."""

    def __init__(self, **options):
        super().__init__(**options)
        self.calls = (("read_file", {"path": "none.py"}),)

    async def ask(self, prompt):
        response = await super().ask(prompt)
        if prompt.wants != "work":
            return replace(response, seconds=100.0)
        return replace(response, seconds=4.0, calls=self.calls)


def times_left(host):
    return [(prompt.phase, prompt.time_left) for prompt in host.of_type(Prompt)]


async def test_a_time_limit_counts_the_attempt_and_no_confidence_question(bench):
    sandbox_or_skip()
    host, study = Slow(), study_from_options("repo", limit=1, max_steps=3, time_limit=30)
    await sit(bench.runner, study, "p1", host)
    assert times_left(host) == [
        *(("pre", 30), (None, 30), ("mid", 26), (None, 26), ("mid", 22), (None, 22)),
        ("post", None),
    ]
    assert bench.rows("SELECT seconds FROM items") == [(412,)]


@pytest.mark.parametrize(("quit_at", "left"), [(0, 30), (1, 20)])
async def test_time_before_a_break_counts_only_if_it_went_on_the_attempt(bench, toy, quit_at, left):
    """They leave 10 seconds into PRE, or 10 seconds into the answer."""
    study = study_from_options(toy, limit=1, time_limit=30)
    first, second = Slow(quit_at=quit_at), ScriptedHost()
    await sit_until_it_quits(bench.runner, study, "p1", first)
    await first.keep_draft("", 100 * quit_at + 10)
    await sit(bench.runner, study, "p1", second)
    assert times_left(second)[-2:] == [(None, left), ("post", None)]


async def test_a_study_begun_with_mid_half_way_keeps_it_and_a_new_one_doubles(bench, monkeypatch):
    sandbox_or_skip()
    old = study_from_options("repo", name="old", limit=1, max_steps=6)
    with monkeypatch.context() as first_release:
        first_release.setattr(
            "calibtui._experiments.people.enrolment.scheduled", lambda study, *_: study
        )
        await sit_until_it_quits(bench.runner, old, "p1", Slow(quit_at=2))
    await sit(bench.runner, replace(old, outside_editor=True), "p1", Slow())
    await sit(bench.runner, old, "p2", Slow())
    await sit(bench.runner, replace(old, name="new"), "p3", Slow())
    asked = bench.rows("SELECT forecaster, step FROM forecasts WHERE phase = 'mid' ORDER BY 1, 2")
    assert asked == [("human/p1", 3), ("human/p2", 3), *(("human/p3", step) for step in (1, 2, 4))]


async def test_a_graders_error_shows_the_participant_nothing_of_the_tests(bench, toy, monkeypatch):
    async def broken(*_):
        raise CalibError("The reference fails here: expected swordfish")

    monkeypatch.setattr("calibtui._episodes.grading.grade_answer", broken)
    host = ScriptedHost()
    with pytest.raises(CalibError, match="had to stop") as stopped:
        await sit(bench.runner, study_from_options(toy, limit=1), "p1", host)
    assert "swordfish" not in f"{stopped.value} {host.log}"
    assert "swordfish" in str(bench.rows("SELECT * FROM events"))
