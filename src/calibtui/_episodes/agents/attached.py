"""Probes an agent that the user runs on their own work, outside any sandbox.

The work comes first: whatever goes wrong with a question, the agent's request goes through.
"""

import asyncio
import hashlib
import os
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from msgspec.structs import replace

from calibtui._core.errors import CalibError
from calibtui._core.events import Finished, Started
from calibtui._core.grades import Grade
from calibtui._core.review import CHECKED
from calibtui._core.text import headline, one_line
from calibtui._core.timeline import pending_calls
from calibtui._core.visibility import View
from calibtui._episodes import asking
from calibtui._episodes.agents.commands import options_for
from calibtui._episodes.agents.conversation import Conversation, latest_words
from calibtui._episodes.agents.presets import AgentPreset, proxy_variables
from calibtui._episodes.agents.proxy import Call, Proxy
from calibtui._episodes.agents.recorder import Recorder
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.play import end_as_cancelled
from calibtui._participants.base import Answer, OnAnswer, Question
from calibtui._participants.model import ModelParticipant
from calibtui._providers.base import Relayed
from calibtui._providers.catalog import PRESETS
from calibtui._providers.metering import Meter, SpendingStopped, metered

QUESTION_SECONDS = 60.0  # the longest that a question may hold the agent up
_INTERRUPTED = (-signal.SIGINT, 128 + signal.SIGINT)
_DID_NOT_RUN = (126, 127)  # a shell's statuses


class AttachedModel(ModelParticipant):
    """A model whose failure to answer a question is only a missing forecast."""

    meter: Meter | None = None

    async def forecast(self, view: View, question: Question, on_stream: OnAnswer) -> Answer:
        try:
            async with asyncio.timeout(QUESTION_SECONDS):
                with metered(self.meter):
                    return await super().forecast(view, question, on_stream)
        except TimeoutError:
            return Answer(None, missing=f"no answer in {QUESTION_SECONDS:g} s")
        except (CalibError, SpendingStopped) as error:
            return Answer(None, missing=str(error))


class Attachment:
    """One run of the user's command. Its episode begins with the agent's first step."""

    def __init__(
        self, live: LiveEpisode, command: Sequence[str], preset: AgentPreset | None
    ) -> None:
        self.agent_running = False
        self.trouble = ""  # in recording, which the agent was spared
        self._live, self._command, self._preset = live, command, preset
        self._recorder = Recorder(live, Conversation(preset=bool(preset)))
        self._early: list[tuple[Call, str, Relayed]] = []
        self._refusal = self._capped = ""

    async def play(self, check: str, check_output: int | None, meter: Meter) -> Grade:
        """Run the agent and then the check, which prints to that descriptor or to our own.

        The meter is for the questions.
        """
        live = self._live
        assert isinstance(live.participant, AttachedModel)
        live.participant.meter = meter
        try:
            status = await self._run_agent()
            if not live.events:
                raise CalibError(
                    f"{self._command[0]} exited with status {status} without calling its "
                    f"model{self._refusal}, so nothing was recorded",
                    "Check that it takes its model's address from OPENAI_BASE_URL or "
                    "ANTHROPIC_BASE_URL, and is set to use an API key.",
                )
            grade = self._unfinished_grade(status)
            if grade is None:
                await self._recorder.finish("submitted")
                await asking.ask_as_scheduled(live, "post")
                grade = await _run_check(check, check_output)
        except asyncio.CancelledError:
            await end_as_cancelled(live)
            raise
        await live.record(Finished(step=live.step, grade=grade))
        return grade

    async def _run_agent(self) -> int:
        participant = self._live.episode.solver
        proxy = Proxy(participant, self._answer, self._refused, confined=False)
        # Anyone on this machine can reach the port, so the path is a secret.
        listener, prefix = socket.create_server(("127.0.0.1", 0)), f"/{secrets.token_urlsafe(16)}"
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{prefix}"
        variables, (program, *arguments) = _environment(url, participant), self._command
        if self._preset:
            options = options_for(self._preset, url, participant)
            variables |= options.variables
            arguments[:0] = options.arguments
        with listener:
            async with proxy.serving(listener, prefix):
                async with _process(program, *arguments, env=variables) as agent:
                    self.agent_running = True
                    status = await agent.wait()
                    self.agent_running = False
                await proxy.finish_replies()
        return status

    def _unfinished_grade(self, status: int) -> Grade | None:
        """Return the outcome of an attempt that did not run to its end."""
        if self._capped:
            return Grade("interrupted", "cost limit", self._capped)
        if failures := self._recorder.failures:
            return Grade("error", "provider", str(failures[-1]))
        if self.trouble:
            return Grade("error", "environment", self.trouble)
        if status in _INTERRUPTED:  # which is also how one leaves some agents when they are done
            cut_short = pending_calls(self._live.events) or not self._live.step
            return Grade("interrupted", "cancelled") if cut_short else None
        if status or not self._live.step:
            why = f"{self._command[0]} exited with status {status}{self._refusal}."
            return Grade("error", "environment", why)
        return None

    async def _answer(self, call: Call) -> None:
        try:
            await self._recorder.route(call, self._step, self._auxiliary_call)
        except SpendingStopped as stop:
            self._capped = str(stop)
            call.refuse(402, self._capped)
        except Exception as error:
            self._note_error(error)
            if call.response is None:
                await self._recorder.pass_on(call)

    async def _step(self, call: Call) -> None:
        self._refusal = ""
        try:
            if not self._live.events:
                await self._start(call)
            await self._recorder.record_request(call)
            await asking.before_step(self._live)
        except Exception as error:
            self._note_error(error)
        if not call.abandoned:
            await self._recorder.take_step(call)

    async def _auxiliary_call(self, call: Call, purpose: str) -> None:
        relayed = await self._recorder.pass_on(call)
        if self._live.events:
            await self._recorder.record_auxiliary(call, purpose, relayed)
        else:
            self._early.append((call, purpose, relayed))

    async def _start(self, call: Call) -> None:
        live, prompt = self._live, "\n\n".join(latest_words(call.said))
        task = hashlib.sha256(prompt.encode()).hexdigest()[:8]
        live.episode = replace(live.episode, task=task, title=headline(prompt))
        live.start_clock()
        agent = live.episode.condition.agent
        await live.record(Started(system="", prompt=prompt, budget=0, agent=agent))
        while self._early:
            await self._recorder.record_auxiliary(*self._early.pop(0))

    def _refused(self, why: str, unreadable: bool) -> None:
        self._refusal = f" (a request was refused: {why})"

    def _note_error(self, error: Exception) -> None:
        bug = "" if isinstance(error, CalibError) else f"Recording failed: {type(error).__name__}: "
        self.trouble = self.trouble or one_line(f"{bug}{error}", 1000)


def _environment(url: str, participant: str) -> dict[str, str]:
    """Return the user's variables, with the model's key swapped for the proxy's address."""
    preset, ours = PRESETS[participant.partition("/")[0]], proxy_variables(url)
    variables = {name: one for name, one in os.environ.items() if name not in preset.key_variables}
    for api, settings in ours.items():
        # An API that is not the model's is left alone if the user's own work has a key for it.
        if api in preset.apis or not settings.keys() & os.environ.keys():
            variables |= settings
    listed = dict.fromkeys(map(os.environ.get, ("NO_PROXY", "no_proxy")))
    direct = ",".join(filter(None, [*listed, "127.0.0.1"]))
    return variables | {"NO_PROXY": direct, "no_proxy": direct}


async def _run_check(check: str, output: int | None) -> Grade:
    if not check:
        return Grade("ungraded")
    async with _process("/bin/sh", "-c", check, stdout=output) as process:
        status = await process.wait()
    said = f"`{one_line(check, 200)}` exited with status {status}"
    if status < 0 or status in _DID_NOT_RUN:
        return Grade("ungraded", detail=f"The check did not run to its end: {said}.")
    return Grade("fail" if status else "pass", CHECKED, f"{said}.")


@asynccontextmanager
async def _process(
    *command: str, env: Mapping[str, str] | None = None, stdout: Any = None
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Run a command on our own terminal. If we are cancelled, it is ended."""
    apart = not os.isatty(0)  # on a terminal it must stay in the foreground, with us
    try:
        process = await asyncio.create_subprocess_exec(
            *command, env=env, stdout=stdout, start_new_session=apart
        )
    except OSError as error:
        raise CalibError(
            f"Cannot start {command[0]}: {error.strerror}", "Check its path and permissions."
        ) from None
    try:
        yield process
    finally:
        for stop in (signal.SIGTERM, signal.SIGKILL) if process.returncode is None else ():
            with suppress(ProcessLookupError, TimeoutError):
                (os.killpg if apart else os.kill)(process.pid, stop)
                await asyncio.wait_for(process.wait(), 5)
