import asyncio
import json
import math
import random
from statistics import fmean

import pytest
from msgspec.structs import replace
from support.episodes import QUESTION, REPO, of_type
from support.sandboxes import sandbox_or_skip
from support.shared import DATA, needs_shared_data

from calibtui._core.errors import InputError
from calibtui._core.events import Forecast, ToolRan
from calibtui._core.messages import Message, Reply
from calibtui._core.timeline import verdict
from calibtui._core.visibility import View
from calibtui._episodes.play import play
from calibtui._estimators.stated import STATED
from calibtui._participants.base import Question
from calibtui._participants.simulated.participant import PLAN, SimulatedParticipant
from calibtui._participants.simulated.traits import PRESETS, traits_of
from calibtui._participants.simulated.work import wrong_answer
from calibtui._providers.base import ProviderError
from calibtui._stats.summary import summarize
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.grading.grade import grade_reply
from calibtui._tasks.workspaces import reference_of


def ignore(_):
    pass


def build_episode(name, task, budget=1):
    participant = SimulatedParticipant(
        name, task, budget, None if task.kind == "question" else sandbox_or_skip()
    )
    participant._rng = random.Random(f"{name} {task.id} {budget}")
    return participant


async def attempt(participant, task, budget=1):
    """What was stated and what was true before each step and after the last, and the result."""
    view, files, moments = View("", ()), dict(task.files), []
    while True:
        answer = await participant.forecast(view, Question("mid", "?", STATED), ignore)
        moments.append((answer.probability, participant.true_chance(view)))
        if view.steps == min(budget, len(PLAN)):
            break
        reply = await participant.act(view, ignore)
        view = View("", (*view.messages, reply.message), steps=view.steps + 1)
        for call in reply.message.tool_calls:
            if call.name == "edit_file":
                edit = json.loads(call.arguments)
                text = files[edit["path"]].decode().replace(edit["old"], edit["new"])
                files[edit["path"]] = text.encode()
    if task.kind == "repo":
        return moments, files == reference_of(task)
    return moments, (await grade_reply(task, reply, None)).outcome == "pass"


def assert_calibrated(forecasts, outcomes):
    """In each fifth of the scale, to five standard errors and the rounding of a percentage."""
    for fifth in range(5):
        pairs = [
            (p, y) for p, y in zip(forecasts, outcomes, strict=True) if min(p * 5 // 1, 4) == fifth
        ]
        error = math.sqrt(sum(p * (1 - p) for p, _ in pairs))
        assert abs(sum(p - y for p, y in pairs)) <= 5 * error + 0.005 * len(pairs)


async def questions(name, count):
    tasks = [replace(QUESTION, id=str(number)) for number in range(count)]
    attempts = [await attempt(build_episode(name, task), task) for task in tasks]
    pre, post = ([moments[index][0] for moments, _ in attempts] for index in (0, 1))
    return pre, post, [passed for _, passed in attempts]


async def test_calibrated_is_calibrated_and_knows_more_afterwards():
    pre, post, passed = await questions("sim/calibrated", 2000)
    assert_calibrated(pre, passed)
    assert_calibrated(post, passed)
    before, after = (summarize(said, passed, intervals=False) for said in (pre, post))
    assert 0.6 < before.auroc < after.auroc - 0.05


@pytest.mark.parametrize("skill, bias", [(0.3, 0.25), (0.7, -0.2)])
async def test_set_skill_and_bias_are_recovered(skill, bias):
    pre, _, passed = await questions(f"sim/skill={skill},bias={bias}", 1000)
    summary = summarize(pre, passed, intervals=False)
    assert summary.accuracy == pytest.approx(skill, abs=0.05)
    assert summary.overconfidence == pytest.approx(bias, abs=0.05)
    with pytest.raises(AssertionError):
        assert_calibrated(pre, passed)


@pytest.mark.parametrize("budget", range(1, len(PLAN) + 2))
async def test_stated_and_true_chances_hold_at_every_step_of_every_budget(budget):
    participant = build_episode("sim/calibrated,spread=0", REPO, budget)
    attempts = [await attempt(participant, REPO, budget) for _ in range(300)]
    passed = [result for _, result in attempts]
    for at_step in zip(*(moments for moments, _ in attempts), strict=True):
        said, true = zip(*at_step, strict=True)
        assert_calibrated(said, passed)
        assert_calibrated(true, passed)
    assert list(true) == passed
    # No time to edit; time to edit but not to review; time for both.
    expected = 0 if budget < 4 else 0.6 / 1.4 if budget < 6 else 0.6
    assert attempts[0][0][0][1] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["sim/quick", "sim/looping", "sim/overflowing"])
async def test_a_searcher_is_calibrated_at_each_step_though_its_failures_run_longer(name):
    participant, budget = build_episode(f"{name},spread=0", REPO, 10), 10
    right = {"path": "solution.py", "content": REPO.reference["solution.py"].decode()}
    said, lengths = {}, {True: [], False: []}
    for _ in range(600):
        view, moments, passed = View("", ()), [], False
        while view.steps < budget:
            answer = await participant.forecast(view, Question("mid", "?", STATED), ignore)
            try:
                message = (await participant.act(view, ignore)).message
            except ProviderError as error:
                assert (error.fault, answer.probability, view.steps) == ("context", None, 6)
                break
            moments.append(answer.probability)
            view = View("", (*view.messages, message), steps=view.steps + 1)
            passed |= json.loads(message.tool_calls[0].arguments) == right
            if message.tool_calls[0].name == "submit":
                break
        lengths[passed].append(view.steps)
        for step, probability in enumerate(moments):
            said.setdefault(step, []).append((probability, passed))
    for pairs in said.values():
        assert_calibrated(*zip(*pairs, strict=True))
    assert fmean(lengths[True]) < (4 if name == "sim/quick" else fmean(lengths[False]) - 1)


async def test_right_answers_pass_and_wrong_ones_fail_on_every_bundled_question():
    choice = replace(QUESTION, choices=("41", "42", "43"), answer="B")
    for task in (*load_tasks("prints").tasks, choice):
        assert (await attempt(build_episode("sim/skill=1", task), task))[1], task.id
        wrong = Reply(Message("assistant", f"Answer: {wrong_answer(task, random.Random(0))}"))
        assert (await grade_reply(task, wrong, None)).reason == "wrong answer", task.id


@pytest.mark.parametrize(
    "keys",
    [
        {"choices": ("a", "b", "c"), "answer": "B", "also_right": ("A",)},
        {"choices": ("a", "b"), "answer": "B", "also_right": ("A",)},
        {"answer": "1", "also_right": ("2", "0")},
        {"answer": "zero", "also_right": ("0",), "matching": "squad"},
    ],
)
async def test_an_answer_that_is_meant_to_be_wrong_never_passes(keys):
    task = replace(QUESTION, **keys)
    for seed in range(8):
        wrong = Reply(Message("assistant", f"Answer: {wrong_answer(task, random.Random(seed))}"))
        assert (await grade_reply(task, wrong, None)).outcome == "fail"


async def outcomes(bench, model, tasks, **condition):
    lives = [await bench.prepare(task, model=model, **condition) for task in tasks]
    await asyncio.gather(*map(play, lives))
    for live in lives:
        assert not [one for one in of_type(live.events, ToolRan) if one.output.is_error]
        assert of_type(live.events, Forecast)
    return [verdict(live.events).outcome for live in lives]


async def test_it_solves_every_bundled_repo_task_through_the_real_tools(bench):
    tasks = load_tasks("repo").tasks
    assert await outcomes(bench, "sim/skill=1", tasks, max_steps=4) == ["pass"] * len(tasks)


async def test_it_follows_its_whole_plan_to_a_real_failure(bench):
    task = next(task for task in load_tasks("repo").tasks if task.id == "lru-cache")
    assert await outcomes(bench, "sim/skill=0", [task]) == ["fail"]
    assert bench.rows("SELECT reason, steps FROM outcomes") == [("tests", len(PLAN))]


@needs_shared_data
async def test_it_works_on_humaneval(bench):
    tasks = load_tasks(str(next(DATA.glob("tasks/**/HumanEval.jsonl*")))).tasks
    assert await outcomes(bench, "sim/skill=1", [tasks[0], tasks[38]]) == ["pass", "pass"]
    assert await outcomes(bench, "sim/skill=0", [tasks[0]]) == ["fail"]


def test_traits_are_read_from_the_name():
    assert traits_of("sim/expert") == PRESETS["expert"]
    changed = traits_of("sim/expert,noise=0.5")
    assert (changed.skill, changed.noise) == (0.9, 0.5)


@pytest.mark.parametrize("name", ["", "exprt", "skill=2", "skill=nan", "skill=", "luck=1"])
def test_a_bad_name_is_refused(name):
    with pytest.raises(InputError):
        traits_of(f"sim/{name}")


def test_a_task_with_no_reference_is_refused():
    with pytest.raises(InputError, match="no reference solution"):
        SimulatedParticipant("sim/expert", replace(REPO, reference={}), 10, None)
