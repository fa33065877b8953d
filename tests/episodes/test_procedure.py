import dataclasses
import json

import pytest
from support.episodes import (
    APIS,
    CODE,
    HINT,
    KEY,
    LOOK,
    QUESTION,
    REPO,
    RIGHT,
    SOLUTION,
    STUB,
    SUBMIT,
    WRONG,
    is_question,
    of_type,
    solver,
    stated,
)
from support.server import Turn, last_text

from calibtui._core.events import Acted, Told, ToolRan
from calibtui._core.grades import Grade
from calibtui._core.timeline import latest_snapshot
from calibtui._episodes import grading, prompts
from calibtui._episodes.play import play
from calibtui._episodes.solvers import base as solver_base
from calibtui._store import reading, workspaces


@pytest.fixture
def quick_grader(monkeypatch):
    """For tests about the loop, which would otherwise spend their time in pytest."""

    async def compare(task, tree, sandbox):
        return Grade("pass") if tree["solution.py"] == SOLUTION.encode() else Grade("fail", "tests")

    monkeypatch.setattr(grading, "grade_files", compare)


@pytest.mark.parametrize("api", APIS)
async def test_side_questions_secrets_and_keys_stay_out(bench, api):
    snoop = Turn(calls=[("shell", {"command": "env; ls -a; cat *"})])
    script = solver(snoop, HINT, SUBMIT, confidence="Confidence: 80%. ASIDE")
    live = await bench.run(REPO, script, model=f"{api}/scripted", mid_every=1)
    assert bench.grade.outcome == "pass"
    assert stated(live.events) == [
        ("pre", 0, 0.8),
        ("mid", 1, 0.8),
        ("mid", 2, 0.8),
        ("post", 3, 0.8),
    ]
    for body in bench.server.bodies:
        sent = json.dumps(body)
        assert sent.count("How likely") == is_question(body)
        assert not [word for word in ("ASIDE", "SECRET", "test_hidden", KEY) if word in sent]
    assert "Doubles numbers" in json.dumps(bench.server.bodies[-1])
    assert KEY in str(bench.server.headers[0])
    for path in bench.store.path.parent.iterdir():
        if not path.name.endswith(("-shm", "-owners")):  # closing those would drop our locks
            assert KEY.encode() not in path.read_bytes()
    assert await bench.store.read(reading.all_events, live.episode) == live.events


@pytest.mark.parametrize("api", APIS)
async def test_inline_questions_stay_in_context(bench, api, quick_grader):
    script = solver(LOOK, SUBMIT, confidence="Confidence: 80%. INLINE")
    await bench.run(REPO, script, model=f"{api}/scripted", inline=True, mid_every=1)
    bodies = bench.server.bodies
    assert [json.dumps(body).count("INLINE") for body in bodies] == [0, 1, 1, 2, 2]
    assert last_text(bodies[1]) == last_text(bodies[3]) == prompts.HANDBACK


async def test_post_is_asked_before_the_grade_and_without_it(bench):
    await bench.run(QUESTION, ["80%", WRONG, "90%"])
    assert "the key is 42" in bench.grade.detail
    assert "42" not in json.dumps([body["messages"] for body in bench.server.bodies])
    assert [kind for (kind,) in bench.rows("SELECT type FROM events ORDER BY seq")] == [
        "started",
        "forecast",
        "acted",
        "forecast",
        "finished",
    ]


async def test_code_in_the_reasoning_is_not_graded(bench):
    reply = f"<think>```python\n{STUB}```</think>```python\n{SOLUTION}```"
    await bench.run(CODE, solver(reply))
    assert bench.grade.outcome == "pass"
    assert "SECRET" not in json.dumps(bench.server.bodies)


async def test_an_open_fence_at_the_token_limit_is_a_failure_counted_apart(bench):
    await bench.run(CODE, solver(Turn("```python\ndef double(n):\n    ret", stop="length")))
    assert (bench.grade.outcome, bench.grade.reason) == ("fail", "truncated")
    groups = await bench.groups()
    assert [(g.summary.n, g.summary.accuracy, g.truncated) for g in groups] == [(1, 0, 1)] * 2


@pytest.mark.parametrize(
    "condition, steps, mids",
    [
        ({}, 7, [5]),
        ({}, 5, []),
        ({"max_steps": 7}, 7, [3]),
        ({"mid_every": 2}, 7, [2, 4, 6]),
        ({"mid_every": 1, "max_steps": 3}, 9, [1, 2]),
        ({"max_steps": 1}, 1, []),
        ({"mid_every": 1, "phases": ("pre", "post")}, 3, []),
    ],
)
async def test_mid_schedules(bench, quick_grader, condition, steps, mids):
    live = await bench.run(REPO, solver(*[LOOK] * (steps - 1), SUBMIT), **condition)
    last = min(steps, condition.get("max_steps", 10))
    asked = [(phase, step) for phase, step, _ in stated(live.events)]
    assert asked == [("pre", 0), *(("mid", step) for step in mids), ("post", last)]


@pytest.mark.parametrize(
    "steps, outcome, reason, nudges",
    [
        ([LOOK, LOOK, LOOK], "fail", "out of steps", []),
        ([LOOK, LOOK, HINT], "pass", "", []),
        ([LOOK, LOOK, SUBMIT], "fail", "tests", []),
        (["Done.", "Done."], "fail", "tests", [prompts.NO_TOOL_CALLED]),
        (["Hm.", HINT, SUBMIT], "pass", "", [prompts.NO_TOOL_CALLED]),
        ([Turn("I", stop="length")] * 2, "fail", "truncated", [prompts.CUT_OFF]),
        ([Turn("No.", stop="refusal")], "fail", "refused", []),
    ],
)
async def test_endings(bench, quick_grader, steps, outcome, reason, nudges):
    live = await bench.run(REPO, steps, phases=(), max_steps=3)
    assert bench.rows("SELECT outcome, reason, steps FROM outcomes") == [
        (outcome, reason, len(steps))
    ]
    assert [told.text for told in of_type(live.events, Told)] == nudges


async def test_the_cost_limit_interrupts_and_continuing_allows_as_much_again(bench):
    dear = [Turn(text, usage=(100_000, 0)) for text in ("80%", RIGHT, "90%")]
    live = await bench.run(QUESTION, dear, model="anthropic/claude-haiku-4-5", max_cost=0.15)
    assert bench.rows("SELECT outcome, reason, cost FROM outcomes") == [
        ("interrupted", "cost limit", pytest.approx(0.2))
    ]
    assert (await play(live)).outcome == "pass"
    assert bench.rows("SELECT tokens, cost FROM outcomes") == [(300_000, pytest.approx(0.3))]


async def test_a_cost_limit_is_not_pretended_when_the_price_is_unknown(bench):
    await bench.run(QUESTION, solver(RIGHT), max_cost=100.0)
    assert len(bench.server.bodies) == 1
    assert "unknown" in bench.grade.detail
    assert bench.rows("SELECT outcome, cost FROM outcomes") == [("interrupted", None)]


async def test_unknown_usage_is_not_stored_as_zero(bench):
    await bench.run(QUESTION, [Turn(RIGHT, usage=None)], phases=())
    assert bench.rows("SELECT tokens, cost FROM outcomes") == [(None, None)]


@pytest.mark.parametrize("inline", [False, True])
async def test_every_prefix_leads_to_the_same_episode(bench, quick_grader, monkeypatch, inline):
    append = ("edit_file", {"path": "README", "old": "numbers", "new": "numbers, numbers"})
    steps = [Turn(calls=[append, *HINT.calls]), "Hm.", SUBMIT]

    def script(body):
        if is_question(body):
            return "80%"
        said = [m for m in body["messages"] if m["role"] == "assistant" and m["content"] != "80%"]
        return steps[len(said)]

    def outline(events):
        return [(type(one), one.step, getattr(one, "snapshot", "")) for one in events]

    whole = await bench.run(REPO, script, mid_every=1, inline=inline)
    ran, run_tool = [], solver_base.run_tool
    monkeypatch.setattr(
        solver_base, "run_tool", lambda call, *rest: ran.append(call) or run_tool(call, *rest)
    )
    for cut in range(len(whole.events) + 1):
        saved, rest = [], whole.events[cut:]

        async def save(event, blobs, saved=saved):
            saved.append(event)

        ran.clear()
        bench.server.bodies.clear()
        again = dataclasses.replace(whole, events=whole.events[:cut], save=save)
        assert (await play(again)).outcome == "pass"
        assert outline(saved) == outline(rest)
        assert len(ran) == len(of_type(rest, ToolRan))
        assert len(bench.server.bodies) == len(of_type(rest, Acted)) + len(stated(rest))


async def test_unchanged_files_are_stored_once(bench, quick_grader):
    await bench.run(REPO, [SUBMIT], phases=())
    ((first,),) = bench.rows("SELECT count(*) FROM blobs")
    await bench.run(REPO, [LOOK, LOOK, SUBMIT], phases=())
    assert bench.rows("SELECT count(*) FROM blobs") == [(first,)]
    live = await bench.run(REPO, [HINT, HINT, SUBMIT], phases=())
    assert bench.rows("SELECT count(*) FROM blobs") == [(first + 2,)]  # a file and its folder
    assert await bench.store.read(workspaces.files_at, live.start.snapshot) == REPO.files
    last = await bench.store.read(workspaces.files_at, latest_snapshot(live.events))
    assert last == {**REPO.files, "solution.py": SOLUTION.encode()}
