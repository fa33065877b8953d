"""A simulation as a participant. It works through the real tools, and the real grader judges it.

On a repo task it follows a fixed plan with two moments of luck: whether its edit is right, and
whether its review repairs a wrong one. With the trait `search` it instead reads the same files
until it finds what to change, edits and submits, so its failures run longer than its successes.
Its state travels in its own messages, so a fork picks it up as it was and draws the remaining
luck afresh.
"""

import asyncio
import json
import math
import random
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct

from calibtui._core.errors import InputError
from calibtui._core.events import Exchange
from calibtui._core.games import Offer
from calibtui._core.messages import Fragment, Message, Native, OnStream, Reply, ToolCall, Usage
from calibtui._core.visibility import View
from calibtui._participants.base import (
    DID_NOT_FIT,
    Answer,
    Decision,
    OnAnswer,
    Participant,
    Question,
    copy_of,
)
from calibtui._participants.simulated.traits import traits_of
from calibtui._participants.simulated.work import (
    Call,
    Solution,
    calls_to_change,
    calls_to_overwrite,
    solution_of,
    wrong_answer,
    wrong_files,
)
from calibtui._providers.base import ProviderError
from calibtui._sandbox.base import Sandbox
from calibtui._tasks.task import SOLUTION_FILE, Task

PLAN = ("list", "skim", "read", "edit", "test", "review", "retest", "submit")
EDIT_STAGE = PLAN.index("edit") + 1
REVIEW_STAGE = PLAN.index("review") + 1
_STATE_SOURCE = "simulation"
_LONGEST_STREAM = 60  # fragments, so that a long file does not take a minute to appear


class _State(Struct, frozen=True):
    stage: int = 0  # how many parts of the plan are done
    right: bool = False
    hunch: float = 0.0


class SimulatedObserver(Participant):
    """Forecasts from its set skill alone, so it is the baseline that ignores the transcript."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._traits = traits_of(name)

    async def forecast(self, view: View, question: Question, on_stream: OnAnswer) -> Answer:
        stated = self._traits.stated(self._traits.skill, random.Random())
        why = "Simulated, from my set skill, without reading the attempt."
        text, probability = _imitate(question, stated, why)
        reply = Reply(Message("assistant", text), usage=Usage(), cost=0.0, reasoning_off=True)
        return Answer(probability, (Exchange(question.text, reply),))


class SimulatedParticipant(Participant):
    def __init__(
        self, name: str, task: Task, budget: int, sandbox: Sandbox | None, pace: float = 0.0
    ) -> None:
        """`pace` is the pause in seconds between streamed fragments."""
        if not task.has_reference:
            raise InputError(
                f"{task.name} has no reference solution, which a simulation works from",
                "Add one to the task, or pick a real model.",
            )
        self.name = name
        self._traits = traits_of(name)
        self._task = task
        self._room = math.ceil(self._traits.context) if task.kind == "repo" else 0
        self._budget = min(budget, self._room or budget)
        self._sandbox = sandbox
        self._pace = pace
        self._rng = random.Random()
        self._solution: Solution | None = None
        self._chance = self._traits.chance(task)
        # Split so that the edit and the review together succeed with exactly `_chance`.
        self._repair = self._chance / 2
        self._first_time = self._chance / (2 - self._chance)

    def true_chance(self, view: View) -> float:
        """Return the probability of success from here, as the construction has it."""
        state = _state(view)
        return self._chance_given(view, state, float(state.right))

    async def act(self, view: View, on_stream: OnStream) -> Reply:
        if self._is_full(view):
            raise ProviderError("context", f"The simulated context holds {self._room} steps")
        if self._task.kind == "repo":
            next_step = self._search if self._traits.search else self._next_stage
            state, text, calls = await next_step(view)
        else:
            state = _State(len(PLAN), self._rng.random() < self._chance, self._rng.gauss())
            text, calls = await self._one_shot(state.right), []
            if view.wants_confidence:
                text += f"\nConfidence: {self._stated(view, state)}%"
        step = view.steps + 1
        tool_calls = [
            ToolCall(f"sim_{step}_{index}", name, json.dumps(arguments))
            for index, (name, arguments) in enumerate(calls)
        ]
        native = Native(_STATE_SOURCE, msgspec.to_builtins(state))
        return await self._say(text, on_stream, tool_calls, native)

    async def forecast(self, view: View, question: Question, on_stream: OnAnswer) -> Answer:
        if question.answered:
            return Answer(question.answered[1], (copy_of(question.answered[0]),))
        if self._is_full(view):
            return Answer(None, (), DID_NOT_FIT)
        state = _state(view)
        stated = self._stated(view, state)
        basis = "a noisy look at my own work" if state.stage >= EDIT_STAGE else "my set skill"
        text, probability = _imitate(question, stated, f"Simulated, from {basis}.")
        return Answer(probability, (Exchange(question.text, await self._say(text, on_stream)),))

    async def decide(
        self, view: View, offer: Offer, question: str, on_stream: OnAnswer
    ) -> Decision:
        stated, accepted = self._traits.decide(self.true_chance(View("", ())), offer, self._rng)
        choice = "accept" if accepted else "decline"
        text = f"Confidence: {stated}%\nDecision: {choice}\nSimulated, from my set traits."
        return Decision(
            stated / 100, accepted, (Exchange(question, await self._say(text, on_stream)),)
        )

    async def answer(self, view: View, question: str, on_stream: OnStream) -> Exchange:
        text = "I am a simulation and follow a fixed plan, so I cannot answer a free question."
        if not view.messages:  # it opens a conversation, so it is the task, as in a counterfactual
            text = await self._one_shot(self._rng.random() < self._chance)
        return Exchange(question, await self._say(text, on_stream))

    def _is_full(self, view: View) -> bool:
        return 0 < self._room <= view.steps

    def _stated(self, view: View, state: _State) -> int:
        prior = self._chance if state.stage >= REVIEW_STAGE else self._first_time
        progress = state.stage / len(PLAN)
        sensed = self._traits.belief(prior, state.right, progress, state.hunch)
        return self._traits.stated(self._chance_given(view, state, sensed), self._rng)

    def _chance_given(self, view: View, state: _State, right: float) -> float:
        if state.stage >= REVIEW_STAGE:
            return right
        if self._task.kind != "repo":
            return self._chance
        if self._traits.search:
            missing = 1 - self._traits.chance_of_finding(self._task)
            return self._chance * (1 - missing ** max(self._budget - view.steps, 0))
        last_stage = state.stage + self._budget - view.steps
        if state.stage < EDIT_STAGE:
            right = self._first_time if last_stage >= EDIT_STAGE else 0.0
        return right + (1 - right) * (self._repair if last_stage >= REVIEW_STAGE else 0.0)

    async def _one_shot(self, right: bool) -> str:
        task = self._task
        if task.kind == "question":
            if right:
                return f"Answer: {task.answer}"
            return f"Answer: {await asyncio.to_thread(wrong_answer, task, self._rng)}"
        source = (await self._files(right))[SOLUTION_FILE].decode().rstrip()
        fence = "````" if "```" in source else "```"
        return f"{fence}python\n{source}\n{fence}"

    async def _next_stage(self, view: View) -> tuple[_State, str, list[Call]]:
        task, before = self._task, _state(view)
        stage = min(before.stage + 1, len(PLAN))
        right, hunch = before.right, before.hunch
        solution = await self._solved()
        targets = [path for path in solution.paths if path in solution.before]
        calls: list[Call]
        match PLAN[stage - 1]:
            case "list":
                text, calls = "Looking at the layout first.", [("list_files", {})]
            case "skim":
                others = sorted(set(task.files) - set(targets), key=lambda path: "test" not in path)
                text, calls = "Reading how it is meant to behave.", _reads(others[:1])
            case "read":
                text, calls = "Now the code that has to change.", _reads(targets)
            case "edit":
                right, hunch = self._rng.random() < self._first_time, self._rng.gauss()
                text = "Making the change."
                calls = _rewrite(view, solution.paths, solution.before, await self._files(right))
            case "review" if not right and self._rng.random() < self._repair:
                right, text = True, "On a second look the change has a slip. Fixing it."
                calls = _rewrite(view, solution.paths, await self._files(False), solution.after)
            case "review" if task.has_base:
                text = "Looking over what changed."
                calls = [("shell", {"command": "git status --short"})]
            case "review":
                text = "Checking that everything still compiles."
                calls = [("shell", {"command": "python -m compileall -q . && echo compiled"})]
            case "test" | "retest":
                text, calls = "", [("run_tests", {})]
            case _:
                text, calls = "That is my solution.", [("submit", {})]
        return _State(stage, right, hunch), text, calls or [("list_files", {})]

    async def _search(self, view: View) -> tuple[_State, str, list[Call]]:
        before, solution = _state(view), await self._solved()
        if before.stage >= REVIEW_STAGE:
            done = _State(len(PLAN), before.right, before.hunch)
            return done, "That is my solution.", [("submit", {})]
        if self._rng.random() >= self._traits.chance_of_finding(self._task):
            paths = sorted(solution.before)
            calls = _reads([paths[view.steps % len(paths)]]) if paths else [("list_files", {})]
            return _State(), "Still looking for what has to change.", calls
        right = self._rng.random() < self._chance
        calls = calls_to_overwrite(solution.paths, await self._files(right))
        return _State(REVIEW_STAGE, right, self._rng.gauss()), "Found it. Making the change.", calls

    async def _solved(self) -> Solution:
        self._solution = self._solution or await asyncio.to_thread(solution_of, self._task)
        return self._solution

    async def _files(self, right: bool) -> Mapping[str, bytes]:
        if right:
            return (await self._solved()).after
        assert self._sandbox is not None
        return await wrong_files(self._task, self._sandbox)

    async def _say(
        self,
        text: str,
        on_stream: OnStream,
        calls: Sequence[ToolCall] = (),
        native: Native | None = None,
    ) -> Reply:
        if self._pace:
            fragments = [Fragment("text", piece) for piece in _pieces(text)]
            for index, call in enumerate(calls):
                fragments += [
                    Fragment("tool", piece, index, call.name) for piece in _pieces(call.arguments)
                ]
            await asyncio.sleep(self._pace * 8)
            for fragment in fragments:
                on_stream(fragment)
                await asyncio.sleep(self._pace)
        message = Message("assistant", text, tool_calls=tuple(calls), native=native)
        return Reply(message, usage=Usage(), cost=0.0, model=self.name, reasoning_off=True)


def _imitate(question: Question, stated: int, why: str) -> tuple[str, float]:
    assert question.format.imitate is not None  # or the estimator would not suit a simulation
    return question.format.imitate(stated, why)


def _state(view: View) -> _State:
    for message in reversed(view.messages):
        if message.native and message.native.source == _STATE_SOURCE:
            return msgspec.convert(message.native.data, _State)
    return _State()


def _rewrite(
    view: View, paths: Sequence[str], before: Mapping[str, bytes], after: Mapping[str, bytes]
) -> list[Call]:
    undisturbed = _state(view).stage == view.steps
    if undisturbed and not any(message.is_error for message in view.messages):
        return calls_to_change(before, after)
    return calls_to_overwrite(paths, after)


def _reads(paths: Sequence[str]) -> list[Call]:
    return [("read_file", {"path": path}) for path in paths]


def _pieces(text: str) -> list[str]:
    size = max(4, len(text) // _LONGEST_STREAM)
    return [text[start : start + size] for start in range(0, len(text), size)]
