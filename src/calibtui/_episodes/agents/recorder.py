"""Answers an outside agent's calls, and records them as an episode's events."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from calibtui._core.agent_requests import RequestPool
from calibtui._core.events import Acted, Auxiliary, Checkpoint, Requested, Told, ToolRan
from calibtui._core.grades import ToolOutput
from calibtui._core.messages import (
    AgentRequest,
    Fragment,
    Message,
    Notice,
    OnStream,
    Request,
    Retry,
)
from calibtui._core.text import size_of
from calibtui._core.timeline import last_step, pending_calls, since_last
from calibtui._episodes.agents.conversation import STEP, Conversation, latest_words
from calibtui._episodes.agents.proxy import Call
from calibtui._episodes.agents.workspace import Change, WatchedWorkspace
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Acting, RunningTool
from calibtui._participants.model import ModelParticipant
from calibtui._providers.base import ProviderError, Relayed
from calibtui._providers.relay.formats import FORMATS, conversation_of
from calibtui._providers.relay.provider import Relay
from calibtui._providers.remote import RemoteProvider
from calibtui._sandbox.diffs import diff_summary

NO_RESULT = "(The agent reported no result for this call.)"


class Recorder:
    def __init__(
        self, live: LiveEpisode, conversation: Conversation, files: WatchedWorkspace | None = None
    ) -> None:
        assert isinstance(live.participant, ModelParticipant)
        assert isinstance(live.participant.provider, RemoteProvider)
        self.live, self.conversation = live, conversation
        self.failures: list[ProviderError] = []  # of the requests for the next step
        self._files, self._provider = files, live.participant.provider
        self._pool = RequestPool(live.events)
        self._next: AgentRequest | None = None  # the request for the next step, as recorded
        self._recording_request: asyncio.Task[None] | None = None
        self._stepping = asyncio.Lock()
        self._recording = asyncio.Lock()  # a request is packed and recorded as one move

    async def route(
        self,
        call: Call,
        step: Callable[[Call], Awaitable[None]],
        auxiliary: Callable[[Call, str], Awaitable[None]],
    ) -> None:
        """Hand a call to one of the two. Steps are taken one at a time."""
        conversation = self.conversation
        if call.counts_tokens:
            await self.relay_for(call).count_tokens(call.request, call)
            return
        purpose = conversation.declared_purpose(call.request, call.said)
        if purpose == STEP:
            async with self._stepping:  # the agent may act on a reply before it is recorded
                purpose = conversation.purpose(call.request, call.said)
                if purpose == STEP:
                    conversation.note_request(purpose, call.said)
                    await step(call)
                    return
        conversation.note_request(purpose, call.said)
        await auxiliary(call, purpose)

    def conversation_in(self, event: Auxiliary) -> Request:
        return conversation_of(self._pool.unpack(event.request))

    def relay_for(self, call: Call) -> Relay:
        return self._provider.relay_for(call.request.api)

    async def pass_on(self, call: Call, on_stream: OnStream | None = None) -> Relayed:
        """Send a call to the model, and its answer to the agent."""

        def quietly(signal: Fragment | Retry | Notice) -> None:
            if not isinstance(signal, Fragment):
                self.live.show(signal)

        relayed = await self.relay_for(call).relay(
            call.request, call.said, call, on_stream or quietly
        )
        if relayed.error:
            call.refuse(502, str(relayed.error))
        return relayed

    def record_request(self, call: Call) -> asyncio.Task[None]:
        """Begin to record what the last step led to, and then the request for the next.

        The model may be asked meanwhile. The agent has no reply until its files have been read.
        """
        change = None if self._results_recorded else asyncio.create_task(self._file_change())
        call.before_answer = change
        self._recording_request = asyncio.create_task(self._record_request(call, change))
        return self._recording_request

    async def _record_request(self, call: Call, change: Awaitable[Change] | None) -> None:
        live = self.live
        if change:
            await self._record_results(await change)
            for text in latest_words(call.said)[-1:] if live.step else ():
                await live.record(Told(step=live.step, text=text))
        if self._next is None or self._next.body != call.request.body:
            await self._record_next(call.request)

    async def take_step(self, call: Call) -> Relayed:
        live = self.live
        live.show(Acting(live.step + 1))
        relayed = await self.pass_on(call, live.show)
        if self._recording_request:
            await asyncio.shield(self._recording_request)
        if relayed.reply is None:
            if relayed.error and not call.hung_up:  # which is the agent's own choice
                self.failures.append(relayed.error)
            return relayed
        self.failures.clear()
        self.conversation.note_step(call.said, relayed.reply, relayed.document)
        async with self._recording:
            await live.record(
                Acted(step=live.step + 1, reply=relayed.reply, document=relayed.document)
            )
        for running in relayed.reply.message.tool_calls[:1]:
            live.show(RunningTool(running))
        return relayed

    async def record_auxiliary(self, call: Call, purpose: str, relayed: Relayed) -> None:
        if relayed.reply:
            async with self._recording:
                packed, step = self._pool.pack(call.request), self.live.step
                await self.live.record(
                    Auxiliary(
                        step=step,
                        purpose=purpose,
                        request=packed,
                        reply=relayed.reply,
                        document=relayed.document,
                    )
                )

    async def finish(self, ending: str) -> None:
        """Record the end of the attempt, once the agent has gone, so that POST can be asked."""
        live, last = self.live, last_step(self.live.events)
        assert last is not None
        if not self._results_recorded:
            await self._record_results(await self._file_change())
            sent = next(one for one in reversed(live.events) if isinstance(one, Requested))
            request = self._pool.unpack(sent.request)
            format = FORMATS[request.api]
            items = [*format.items(request.body), *format.ending(last.document, NO_RESULT)]
            await self._record_next(replace(request, body=request.body | {format.history: items}))
        await self.record_files(ending)

    async def record_files(self, ending: str = "", change: Change | None = None) -> None:
        root, blobs, diff = change or await self._file_change()
        if root or ending:
            step = self.live.step
            await self.live.record(
                Checkpoint(step=step, snapshot=root, ending=ending, diff=diff), blobs
            )

    @property
    def _results_recorded(self) -> bool:
        return any(isinstance(event, Requested) for event in since_last(self.live.events, Acted))

    async def _record_results(self, change: Change) -> None:
        live, calls = self.live, pending_calls(self.live.events)
        for call in calls:
            result = self.conversation.results.get(call.id, Message("tool", NO_RESULT))
            summary = "error" if result.is_error else size_of(result.text)
            output = ToolOutput(
                result.text, result.is_error, "" if result.text == NO_RESULT else summary
            )
            if len(calls) == 1 and change.root:  # of several, any may have made the change
                output = replace(
                    output, diff=change.diff, summary=diff_summary(change.diff) or summary
                )
                ran = ToolRan(step=live.step, call_id=call.id, output=output, snapshot=change.root)
                await live.record(ran, change.blobs)
                return
            await live.record(ToolRan(step=live.step, call_id=call.id, output=output))
        await self.record_files(change=change)

    async def _record_next(self, request: AgentRequest) -> None:
        async with self._recording:
            self._next = request
            await self.live.record(Requested(step=self.live.step, request=self._pool.pack(request)))

    async def _file_change(self) -> Change:
        return await asyncio.to_thread(self._files.change) if self._files else Change("", {}, "")
