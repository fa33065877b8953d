"""A model behind an HTTP API, with retries, fallbacks and a record of what was really sent."""

import asyncio
import math
import random
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any

from msgspec.structs import astuple, replace

from calibtui._core.condition import ToolMode
from calibtui._core.errors import InputError
from calibtui._core.messages import (
    Fragment,
    Message,
    Notice,
    OnStream,
    Reply,
    Request,
    Retry,
    Stop,
    Usage,
)
from calibtui._providers import (
    discovery,
    settings,
)
from calibtui._providers.base import ProviderError
from calibtui._providers.dialect import DIALECTS, build_body
from calibtui._providers.draft import Draft, first_tokens
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.failures import Failure, explain
from calibtui._providers.json_values import Json, clean, fits
from calibtui._providers.output_limit import first_limit, next_limit
from calibtui._providers.prices import is_free, price
from calibtui._providers.relay.copies import whole_conversation
from calibtui._providers.stalls import STALL_SECONDS, Progress, Watchdog
from calibtui._providers.text_tools import complete_as_text
from calibtui._providers.transport import Transport
from calibtui._providers.truncation import TruncationCheck
from calibtui._providers.variables import variable
from calibtui._providers.worst_case import TokenBounds, dearest_price

if TYPE_CHECKING:
    from calibtui._providers.relay.provider import Relay

ATTEMPTS, FIRST_WAIT = 4, 0.7  # about five seconds in all
THROTTLED_ATTEMPTS, THROTTLED_FIRST_WAIT = 6, 2.0  # rate limits are counted by the minute
LONGEST_WAIT = 60.0

_NO_TOOLS = (
    r"(not|n't) support (tools|tool.(use|call)|function.call)|support tool use"
    r"|\b(tools?|functions?)\b.{0,20}(not |un)(supported|enabled)"
    r"|enable-auto-tool-choice|requires --jinja"
)


class _NoNativeTools(Exception):
    pass


def wait_scale() -> float:
    return _number("CALIBTUI_RETRY_WAIT", 1, 0, "a number that scales waits, such as 0.5")


def stall_seconds() -> float:
    return _number(
        "CALIBTUI_STALL_SECONDS", STALL_SECONDS, 0.01, "a number of seconds, such as 1800"
    )


def _number(name: str, default: float, least: float, wanted: str) -> float:
    written = variable(name)
    with suppress(ValueError):
        if least <= float(written or default) < math.inf:
            return float(written or default)
    raise InputError(f"{name} is {written!r}", f"Set it to {wanted}.")


class RemoteProvider:
    def __init__(
        self, model: str, endpoint: Endpoint, transport: Transport, tools: ToolMode, scale: float
    ) -> None:
        self._model = model
        self._participant = f"{endpoint.preset.name}/{model}"
        self._endpoint = endpoint
        self._transport = transport
        self._tools = tools
        self._wait_scale = scale
        self._stall_seconds = stall_seconds()
        self._progress = Progress() if endpoint.preset.local or endpoint.loopback else None
        service = discovery.service(endpoint, model)
        self._target = settings.Target(service, model)
        self._api = endpoint.preset.dialect
        self._dialect = DIALECTS.get(self._api)
        self._relays: dict[str, Relay] = {}
        self._truncation = TruncationCheck(transport, endpoint, model)
        self._own_limit: int | None = None  # on output, as a refusal gave it
        self._facts: settings.Facts | None = None
        self._drops_tools: bool | None = None
        self._refused: dict[str, settings.Refusal] = {}
        self._looking_up = asyncio.Lock()
        self._bounds = TokenBounds()
        self._served_as = self._participant
        self._is_free = is_free(endpoint, model)

    @property
    def endpoint(self) -> str:
        return self._endpoint.url

    async def close(self) -> None:
        for relay in self._relays.values():
            await relay.close()
        await self._transport.close()

    def relay_for(self, api: str) -> "Relay":
        """Return this model as an outside agent reaches it, in one of its server's APIs."""
        from calibtui._providers.relay.provider import Relay

        if api not in self._relays:
            self._relays[api] = Relay(self, api)
        return self._relays[api]

    async def complete(self, request: Request, on_stream: OnStream) -> Reply:
        if request.base:
            return await self.relay_for(request.base.api).complete(request, on_stream)
        # Calls in the history of a request that declares no tools are refused by some APIs.
        undeclared = not request.tools and any(m.tool_calls for m in request.messages)
        if not undeclared and not (request.tools and self._tools == "text"):
            with suppress(_NoNativeTools):
                return await self._complete(request, on_stream)
        return await complete_as_text(self._complete, request, on_stream)

    async def _complete(self, request: Request, on_stream: OnStream) -> Reply:
        reply, called = await self._complete_with_retries(request, on_stream, insist=False)
        if not (called and request.forbid_tools and self._dialect.forbids_tools_on_retry):
            return reply
        on_stream(Retry(1, 2, 0.0, "The model called a tool instead of answering"))
        second, _ = await self._complete_with_retries(request, on_stream, insist=True)
        usage = cost = None  # both were paid for
        if reply.usage and second.usage:
            usage = Usage(*map(sum, zip(astuple(reply.usage), astuple(second.usage), strict=True)))
        if reply.cost is not None and second.cost is not None:
            cost = reply.cost + second.cost
        return replace(second, usage=usage, cost=cost)

    async def _complete_with_retries(
        self, request: Request, on_stream: OnStream, *, insist: bool
    ) -> tuple[Reply, bool]:
        """Return a reply, and whether the model tried to call a tool."""
        refused = dict(self._refused)
        attempt, limit, whole = 1, None, whole_conversation(request)
        forbid = request.forbid_tools and bool(whole.tools)
        forbid &= insist or not self._dialect.forbids_tools_on_retry
        while True:
            chosen = settings.Settings()
            try:
                facts = await self._look_up(request)
                own = self._own_limit or facts.max_tokens
                limit = limit or first_limit(request.max_tokens, own, self._target.service)
                ladders = self._ladders(request, facts, limit.tokens, forbid)
                chosen = settings.choose(ladders, request, limit.tokens, refused)
                if request.max_tokens and limit.models_own:
                    chosen.not_applied["max_tokens"] = (
                        f"lowered to the model's limit, {limit.tokens}"
                    )
                events = self._stream(request, self._sent(chosen))
                reply, draft = await self._billed(whole, chosen, events, on_stream)
            except Failure as caught:
                failure = caught
            else:
                # Only success shows that the right setting was blamed.
                self._refused |= {key: why for key, why in refused.items() if why.lasting}
                self._own_limit = limit.tokens if limit.models_own else self._own_limit
                return reply, bool(draft.calls)
            if failure.blocked:
                return self._cut_short(chosen, failure, "refusal", "request", "it was blocked")
            required = self._dialect.requires_max_tokens
            lower = next_limit(failure, chosen.limit, asked=request.max_tokens, required=required)
            key = None if lower else chosen.blame(failure)
            if lower or key:
                limit = lower or limit
                if key:
                    refused[key] = settings.refusal(key, failure, failure.quote(self._endpoint))
                if failure.status == 200:  # part of a reply may have been shown
                    on_stream(Retry(1, 2, 0.0, explain(failure, self._endpoint, self._model).cause))
                continue
            if failure.unreadable_call:
                return self._cut_short(chosen, failure, "end", "tools", "a call was unreadable")
            if request.tools and failure.status != 200 and failure.says(_NO_TOOLS):
                self._give_up_native_tools(failure)
            attempts = THROTTLED_ATTEMPTS if failure.throttled else ATTEMPTS
            if not failure.transient or attempt >= attempts:
                raise await self._explain(failure)
            wait = _wait(failure, attempt) * self._wait_scale
            cause = explain(failure, self._endpoint, self._model).cause
            on_stream(Retry(attempt, attempts, wait, cause, failure.throttled))
            await asyncio.sleep(wait)
            attempt += 1

    def _ladders(
        self, request: Request, facts: settings.Facts, limit: int | None, forbid: bool
    ) -> Iterator[settings.Ladder]:
        return self._dialect.ladders(self._target, request, facts, limit, forbid)

    def _stream(self, request: Request, sent: Json) -> AsyncGenerator[Any]:
        return self._transport.stream(build_body(request, sent))

    def _cut_short(
        self, chosen: settings.Settings, failure: Failure, stop: Stop, setting: str, why: str
    ) -> tuple[Reply, bool]:
        """Return an empty reply, for a failure that the conversation or the model caused.

        Unlike an infrastructure error, it is graded.
        """
        free = not failure.may_be_billed
        reply = Reply(
            Message("assistant"),
            stop,
            usage=Usage() if free else None,
            cost=0.0 if free or self._is_free else None,
            not_applied={**chosen.not_applied, setting: f"{why}: {failure.quote(self._endpoint)}"},
            sent=self._sent(chosen),
        )
        return reply, False

    def _give_up_native_tools(self, failure: Failure) -> None:
        if self._tools == "native":
            cause = f"{self._model} has no native tools ({failure.quote(self._endpoint)})"
            raise ProviderError("request", cause, "Use the text tool protocol, or another model.")
        self._drops_tools = True
        raise _NoNativeTools

    async def _look_up(self, request: Request) -> settings.Facts:
        """Ask once what the model can do. A server with no such page leaves it unknown."""
        where = (self._transport, self._endpoint)
        may_switch = bool(request.tools) and self._tools == "auto"
        if self._facts is None or (may_switch and self._drops_tools is None):
            async with self._looking_up:
                try:
                    if self._facts is None:
                        self._facts = await self._dialect.facts(*where, self._target)
                except Failure as failure:
                    self._facts = settings.Facts() if _is_settled(failure) else None
                if may_switch:
                    await self._server_drops_tools()
        facts = self._facts or settings.Facts()
        if may_switch and (self._drops_tools or facts.tools is False):
            raise _NoNativeTools
        return facts

    async def _server_drops_tools(self) -> bool:
        """Ask whether the server would drop a request's tools unseen, until that is known."""
        if self._drops_tools is None:
            try:
                where = self._transport, self._endpoint, self._model
                self._drops_tools = await discovery.drops_tools(*where)
            except Failure as failure:
                if failure.status is None:  # to go on might have them dropped
                    raise
                self._drops_tools = False if _is_settled(failure) else None
        return bool(self._drops_tools)

    async def _billed(
        self,
        request: Request,
        chosen: settings.Settings,
        events: AsyncGenerator[Any],
        on_stream: OnStream,
        *,
        streamed: bool = True,
    ) -> tuple[Reply, Draft]:
        """Read a reply under the meter. The request goes out when `events` is first read."""
        billing = self._bounds.billed(request, chosen.limit, self._dearest_cost, on_stream)
        async with billing as bill:
            try:
                reply, draft = await self._read(request, chosen, events, bill.stream, streamed)
            except Failure as failure:
                bill.refused = not failure.may_be_billed
                raise
            bill.reply = reply
        await self._truncation.check(request, reply, draft.fingerprint)
        self._served_as = f"{self._endpoint.preset.name}/{reply.model}"
        wrote = draft.characters or draft.calls or (reply.usage and reply.usage.output_tokens)
        if not (wrote or reply.reasoned or reply.stop == "refusal"):
            raise Failure(200, "it was empty, and no token was written")
        return reply, draft

    def _sent(self, chosen: settings.Settings) -> Json:
        sent: Json = {
            "dialect": self._api,
            "participant": self._participant,
            "settings": chosen.fields,
        }
        return sent | ({"workarounds": chosen.workarounds} if chosen.workarounds else {})

    async def _read(
        self,
        request: Request,
        chosen: settings.Settings,
        stream: AsyncGenerator[Any],
        on_stream: OnStream,
        streamed: bool,
    ) -> tuple[Reply, Draft]:
        # Fragments are passed on outside the guard, so a listener's bug is not the server's fault.
        fragments: list[Fragment | Retry | Notice] = []
        draft = self._dialect.decoder(request, chosen.fields, fragments.append)
        size = sum(len(message.text) for message in request.messages) // 3
        watchdog = Watchdog(
            self._stall_seconds, self._model, local=self._progress, prompt_tokens=size
        )
        # Ollama sends nothing of a tool call until all of it is written.
        holds_calls = self._target.service == "ollama" and bool(request.tools)
        thinks_long = request.reasoning in ("high", "xhigh", "max")
        watchdog.thinking = quiet = holds_calls or thinks_long or not streamed

        def pass_on() -> None:
            for fragment in fragments:
                on_stream(fragment)
            fragments.clear()

        async with watchdog.watching(on_stream), aclosing(stream) as events:
            async for event in events:
                before = draft.characters
                try:
                    draft.read(event)
                except (LookupError, TypeError, AttributeError, ValueError):
                    raise Failure(200, "it sent an event of an unknown shape") from None
                watchdog.thinking = quiet or draft.thinking
                if draft.characters > before:
                    watchdog.note_progress()
                pass_on()
                if draft.endless:
                    break
        reply = self._reply(request, chosen, draft, self._sent(chosen))
        pass_on()
        return reply, draft

    def _reply(
        self, request: Request, chosen: settings.Settings, draft: Draft, sent: Json
    ) -> Reply:
        """Build the reply, noting each setting that the server took but did not apply."""
        message, stop = draft.finish(self._participant)
        usage = draft.usage if draft.usage != Usage() else None  # all zeros: it did not count
        reply = Reply(message, stop, usage, model=clean(str(draft.model)), sent=sent)
        reply = replace(reply, hid_reasoning=draft.hid_reasoning and not reply.reasoned)
        reasoned = reply.reasoned
        not_applied = dict(chosen.not_applied)
        if request.reasoning == "off" and reasoned:
            not_applied.setdefault("reasoning", "the model reasoned although asked not to")
        elif request.reasoning not in ("off", "default") and not reasoned:
            not_applied.setdefault("reasoning", "it was asked for, but none came back")
        constrained = False
        if request.schema is not None and "schema" not in not_applied:
            constrained = fits(message.text, request.schema)
            if not constrained:
                not_applied["schema"] = "the server took it, but the reply does not fit it"
        if "tool_choice" in chosen.fields and draft.calls:
            not_applied["tool_choice"] = "the model called a tool all the same; it was discarded"
        for name, used in draft.used.items():
            asked = chosen.fields.get(name)
            if asked is not None and isinstance(used, int | float) and abs(used - asked) > 1e-6:
                not_applied[name] = f"the server took it, but says that it used {used:g}"
        if request.logprobs and "logprobs" not in not_applied:
            tokens = first_tokens(draft.logprobs, message.text, reasoned=bool(message.reasoning))
            reply = replace(reply, logprobs=tokens)
            if not tokens:
                not_applied["logprobs"] = "they were asked for, but none came back for the text"
            elif not any(token.top for token in tokens):
                not_applied["logprobs"] = "they came back without alternatives"
        switched_off = request.reasoning == "off" and "reasoning" not in not_applied
        never_reasons = self._facts is not None and self._facts.reasons is False
        return replace(
            reply,
            cost=self._cost(reply, draft.billed),
            reasoning_off=(switched_off or never_reasons) and not reasoned,
            constrained=constrained,
            not_applied=not_applied,
        )

    def _dearest_cost(self, usage: Usage) -> float | None:
        """Return the most that this usage could cost, or None if no price is known."""
        if self._is_free:
            return 0.0
        costs = [dearest_price(name, usage) for name in {self._participant, self._served_as}]
        if rates := self._facts and self._facts.rates:
            costs.append(rates[0] * usage.input_tokens + rates[1] * usage.output_tokens)
        return max((cost for cost in costs if cost is not None), default=None)

    def _cost(self, reply: Reply, stated: float | None) -> float | None:
        endpoint, name = self._endpoint, self._endpoint.preset.name
        if stated is not None and self._target.service == "openrouter":
            return stated  # other servers' figures are in no known currency
        if self._is_free:
            return 0.0
        if reply.usage is None:
            return None
        # By the name the server gave: another server may answer to any name with its own model.
        served = price(f"{name}/{reply.model}", reply.usage)
        if served is None and endpoint.official:
            return price(self._participant, reply.usage)
        return served

    async def _explain(self, failure: Failure) -> ProviderError:
        if failure.fault == "context" and self._target.service == "ollama":
            return self._truncation.error(failure.quote(self._endpoint), ollama=True)
        known: list[str] = []
        if failure.fault == "model":
            with suppress(Failure):
                known = [m.id for m in await discovery.models(self._transport, self._endpoint)]
        return explain(failure, self._endpoint, self._model, known)


def _is_settled(failure: Failure) -> bool:
    """Whether a failed look-up would fail again."""
    return failure.status == 200 or not failure.transient


def _wait(failure: Failure, attempt: int) -> float:
    if failure.retry_after is not None:
        return min(failure.retry_after, LONGEST_WAIT)
    doubling = 2.0 ** (attempt - 1)
    if failure.throttled:  # spread out, or concurrent episodes would all come back together
        return THROTTLED_FIRST_WAIT * doubling * random.uniform(0.75, 1.25)
    return FIRST_WAIT * doubling
