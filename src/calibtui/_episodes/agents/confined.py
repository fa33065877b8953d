"""Runs an outside agent on a task, in the sandbox.

An agent's state is its own, so a fork or a resumed episode starts it afresh on the task's first
files, and serves it the recorded replies. It runs its commands again, and must rebuild the files.
"""

import asyncio
import math
import re
import time
from pathlib import Path
from typing import Any

from calibtui._core.background import finish_despite_cancel
from calibtui._core.errors import CalibError
from calibtui._core.events import Acted, Auxiliary, Overflowed, Requested
from calibtui._core.messages import Notice, Retry
from calibtui._core.text import counted, one_line
from calibtui._core.timeline import last_step, latest_snapshot, pending_calls
from calibtui._episodes import asking
from calibtui._episodes.agents import commands
from calibtui._episodes.agents.conversation import Conversation, opening_of
from calibtui._episodes.agents.presets import proxy_variables
from calibtui._episodes.agents.proxy import Call, Proxy
from calibtui._episodes.agents.recorder import Recorder
from calibtui._episodes.agents.workspace import WatchedWorkspace
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Replaying, StartingAgent
from calibtui._episodes.solvers.base import AttemptOver
from calibtui._providers.base import ProviderError
from calibtui._providers.remote import ATTEMPTS, THROTTLED_ATTEMPTS, stall_seconds
from calibtui._sandbox.agent_process import URL, AgentProcess, agent_process
from calibtui._sandbox.base import describe_stop
from calibtui._sandbox.installations import installed
from calibtui._sandbox.workspace import Workspace
from calibtui._tasks.catalog import split_source

AUXILIARY_A_STEP = 20  # calls by subagents and the like, for each step of the budget
RETRY_SECONDS = 75.0  # for an agent to send a failed request again. Some wait a minute
_START_SECONDS = 120.0
_OVER_STALL = 1.5  # agents let one command run for as long as we wait for a model
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


async def run_agent(live: LiveEpisode, workspace: Workspace) -> str:
    """Run the episode's agent to the end of its attempt, and return how that ended."""
    first, latest = live.start.snapshot, latest_snapshot(live.events)
    blobs = {**await live.read_blobs(first), **await live.read_blobs(latest)}
    run = _Run(live, WatchedWorkspace(workspace, latest, blobs))
    try:
        ending = await run.until_it_ends(workspace)
    except AttemptOver as over:
        ending = str(over)
    await run.recorder.finish(ending)
    return ending


class _StepMustWait(Exception):
    """Leaves the recorder's turn for a step, which a subagent's retry may need."""


class _Run:
    def __init__(self, live: LiveEpisode, files: WatchedWorkspace) -> None:
        condition, participant = live.episode.condition, live.episode.solver
        self._live, self._files, self._preset = live, files, commands.preset_of(condition)
        self._conversation = Conversation(live.start.prompt, preset=bool(self._preset))
        self.recorder = Recorder(live, self._conversation, files)
        self._proxy = Proxy(participant, self._answer, self._refused, confined=True)
        self._stopped: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self._refusal, self._unreadable = "", False  # of a request since the last step
        # For each subagent or compaction whose latest call ended in a provider's error: that
        # error, and the time by which the agent must have tried again.
        self._unanswered: dict[tuple[str, str], tuple[ProviderError, float]] = {}
        self._busy, self._idle_since, self._called = 0, time.monotonic(), False
        self._steps = [event for event in live.events if isinstance(event, Acted)]
        self._auxiliary = [event for event in live.events if isinstance(event, Auxiliary)]
        self._auxiliary_left = AUXILIARY_A_STEP * live.start.budget - len(self._auxiliary)
        # The last step whose files were stored. An interruption may have come one step later.
        self._checked_at = max((e.step for e in live.events if isinstance(e, Requested)), default=0)
        self._rebuilt = not self._checked_at
        self._replayed = asyncio.Event()  # calls that were not recorded may go to the model
        if not self._steps:
            self._replayed.set()

    async def until_it_ends(self, workspace: Workspace) -> str:
        live = self._live
        assert live.sandbox is not None
        live.show(StartingAgent())
        words = await asyncio.to_thread(commands.words_of, live.episode.condition)
        variables = {
            name: value for one in proxy_variables(URL).values() for name, value in one.items()
        }
        if preset := self._preset:
            options = commands.options_for(preset, URL, live.episode.solver, live.events)
            words += [*options.arguments, *preset.arguments]
            variables |= {**preset.variables, **options.variables}
        tasks = Path(split_source(live.episode.task_source)[0])
        argv, installation = await asyncio.to_thread(
            installed, words, [tasks], in_image=bool(live.task.environment.image)
        )
        prompt = f"{live.start.system}\n\n{live.start.prompt}".strip()
        stdin = "" if any("{prompt}" in word for word in argv) else prompt
        argv = [word.replace("{prompt}", prompt) for word in argv]
        async with (
            agent_process(live.sandbox, workspace, installation, argv, variables, stdin) as process,
            self._proxy.serving(process.listener),
        ):
            await self._watch(process)
            await self._proxy.finish_replies()
            if self._stopped.done():
                raise self._stopped.result()
            return await self._ending(process)

    async def _watch(self, process: AgentProcess) -> None:
        """Wait for the agent to end. Raise if it must be stopped."""
        self._idle_since = time.monotonic()
        while not process.ended.done():
            limit = stall_seconds() * _OVER_STALL
            limit = limit if self._called else min(limit, _START_SECONDS)
            if not self._busy and time.monotonic() - self._idle_since > limit:
                what = "did nothing more" if self._called else "never called its model"
                hint = "If it is only slow, raise CALIBTUI_STALL_SECONDS." if self._called else ""
                raise self._failure(f"{what} in {limit:.0f} s", process, hint)
            either: list[asyncio.Future[Any]] = [process.ended, self._stopped]
            await asyncio.wait(either, timeout=min(limit, 1), return_when=asyncio.FIRST_COMPLETED)
            if self._stopped.done():
                raise self._stopped.result()

    async def _ending(self, process: AgentProcess) -> str:
        """Say how the attempt ended. Raise unless it was the model's own doing."""
        result, failures = process.ended.result(), self.recorder.failures
        last, steps = last_step(self._live.events), self._conversation.steps
        if result.stopped:
            raise self._failure(describe_stop(result.stopped, process.limits), process)
        if not self._rebuilt or steps < len(self._steps):
            raise self._diverged(f"the agent ended after step {steps}", process)
        if failures and steps and failures[-1].fault == "context":
            await self._live.record(Overflowed(step=steps, detail=failures[-1].cause))
            return "out of context"
        if failures:
            raise failures[-1]
        for error, _ in self._unanswered.values():
            raise error
        if last and last.reply.stop == "refusal":
            return "refused"
        if last and last.reply.stop == "length":
            return "truncated"
        if result.status:
            raise self._failure(f"exited with status {result.status}", process)
        if not steps or self._unreadable:
            what = "ended" if self._refusal else "ended without asking its model for a step"
            raise self._failure(what, process)
        if self._preset and not self._preset.ends_by_call and pending_calls(self._live.events):
            raise self._failure("ended without finishing its model's last call", process)
        return "submitted"

    async def _answer(self, call: Call) -> None:
        self._called = True
        self._busy += 1
        try:
            while not self._stopped.done():
                try:
                    return await self.recorder.route(call, self._step, self._auxiliary_call)
                except _StepMustWait:
                    await self._wait_for_retries()
        except Exception as error:
            if not self._stopped.done():
                self._stopped.set_result(error)
            await asyncio.Future()  # the agent must not act again before it is ended
        finally:
            self._busy, self._idle_since = self._busy - 1, time.monotonic()

    async def _wait_for_retries(self) -> None:
        """Wait until each failed call has been made good, or raise its error.

        A step taken meanwhile might lack that work, and would be replayed when it is resumed.
        """
        self._live.show(Notice(f"Waiting for {self._name} to send a failed request again."))
        while self._unanswered:
            for error, deadline in self._unanswered.values():
                if time.monotonic() >= deadline:
                    raise error
            await asyncio.sleep(0.05)

    async def _step(self, call: Call) -> None:
        live, taken = self._live, self._conversation.steps
        self._refusal, self._unreadable = "", False
        if self._unanswered:  # to go on without that work would count an outage against the model
            raise _StepMustWait
        if taken == self._checked_at and not self._rebuilt:
            await self._check_files()
        if taken < len(self._steps):
            recorded = self._steps[taken]
            live.show(Replaying(recorded.step, len(self._steps)))
            self._conversation.note_step(call.said, recorded.reply, recorded.document)
            call.serve_again(recorded.document)
            if recorded.step > self._checked_at:  # it was stopped here, perhaps amid a subagent
                self._replayed.set()
            return
        self._replayed.set()
        self._auxiliary = [one for one in self._auxiliary if one.purpose == "title"]
        if call.said.tools:
            await self.recorder.relay_for(call).require_tools()
        recording = self.recorder.record_request(call)
        try:
            if taken >= live.start.budget:
                raise AttemptOver("out of steps")
            if asking.may_hold(live):
                await asyncio.shield(recording)
                await asking.before_step(live)
            asking.check_spending(live)
            if not call.abandoned:  # it will send the request again
                relayed = await self.recorder.take_step(call)
                if relayed.error:
                    self._count_auxiliary()
                    self._stop_if_hopeless(relayed.throttled)
        finally:
            await finish_despite_cancel(recording)

    async def _auxiliary_call(self, call: Call, purpose: str) -> None:
        if recorded := self._recorded(call, purpose):
            call.serve_again(recorded.document)
            return
        if purpose != "title":
            self._busy -= 1  # a replay that waits for this call will never go on
            try:
                await self._replayed.wait()
            finally:
                self._busy += 1
        self._count_auxiliary()
        asking.check_spending(self._live)
        conversation = purpose, opening_of(call.said)
        if conversation in self._unanswered:
            self._unanswered[conversation] = self._unanswered[conversation][0], math.inf
        relayed = await self.recorder.pass_on(call)
        await self.recorder.record_auxiliary(call, purpose, relayed)
        if purpose in ("subagent", "compaction"):
            error = relayed.error
            self._unanswered.pop(conversation, None)
            if error and error.fault not in ("context", "request") and not call.hung_up:
                wait = 0 if error.fault in ("key", "model") else RETRY_SECONDS
                self._unanswered[conversation] = error, time.monotonic() + wait

    def _count_auxiliary(self) -> None:
        """Count a call that is not a step against the budget, so that those are bounded too."""
        self._auxiliary_left -= 1
        failing = self.recorder.failures or self._unanswered
        if self._auxiliary_left < 0 and self._conversation.steps and not failing:
            raise AttemptOver("out of steps")
        if self._auxiliary_left < 0:
            raise CalibError(
                f"The agent {self._name} was stopped after too many calls to its model that led "
                "to no step"
            )

    def _recorded(self, call: Call, purpose: str) -> Auxiliary | None:
        """Take the next recorded call of this purpose. Subagents are told apart by their task."""
        alike = [one for one in self._auxiliary if one.purpose == purpose]
        task = opening_of(call.said)
        same = (one for one in alike if opening_of(self.recorder.conversation_in(one)) == task)
        if found := next(same, alike[0] if alike else None):
            self._auxiliary.remove(found)
        return found

    async def _check_files(self) -> None:
        change = await asyncio.to_thread(self._files.change)
        if change.diff:
            path = re.search(r"(?m)(?:^---|^\+\+\+|files|and) [ab]/(.*)", change.diff)
            name = path[1] if path else "a file"
            raise self._diverged(f"after step {self._checked_at}, {name} is not as it was")
        self._rebuilt = True
        await self.recorder.record_files(change=change)

    def _stop_if_hopeless(self, throttled: bool) -> None:
        """End the episode on a provider's error, unless the agent may yet get past it."""
        if failures := self.recorder.failures:
            attempts = THROTTLED_ATTEMPTS if throttled else ATTEMPTS
            hopeless = failures[-1].fault in ("key", "model")
            if hopeless or (len(failures) >= attempts and failures[-1].fault != "context"):
                raise failures[-1]
            self._live.show(Retry(len(failures), attempts, 0.0, failures[-1].cause, throttled))

    def _refused(self, why: str, unreadable: bool) -> None:
        if why != self._refusal:
            self._live.show(Notice(f"Refused a request by {self._name}: {why}"))
        self._refusal, self._unreadable = why, unreadable

    @property
    def _name(self) -> str:
        return self._live.episode.condition.agent

    def _failure(self, what: str, process: AgentProcess, hint: str = "") -> CalibError:
        refusal = f" after a request was refused: {self._refusal}" if self._refusal else ""
        if not (hint or self._preset or self._called or self._refusal):
            hint = (
                "Check that it takes its model's address from OPENAI_BASE_URL or "
                "ANTHROPIC_BASE_URL. It can read only its own installation and the files that "
                "its command names."
            )
        return CalibError(f"The agent {self._name} {what}{refusal}. {_last_output(process)}", hint)

    def _diverged(self, how: str, process: AgentProcess | None = None) -> CalibError:
        steps, output = counted(len(self._steps), "step"), _last_output(process) if process else ""
        return CalibError(
            f"Replaying {steps} of {self._name} diverged: {how}. {output}",
            "Its commands do not give the same result twice. Fork from an earlier step.",
        )


def _last_output(process: AgentProcess) -> str:
    words = one_line(_ESCAPES.sub("", process.output), 5000)
    return (
        f"Its last output: {'…' * (len(words) > 220)}{words[-220:]}"
        if words
        else "It printed nothing."
    )
