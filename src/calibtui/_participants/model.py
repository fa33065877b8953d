"""A language model as a participant."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from msgspec.structs import replace

from calibtui._core.condition import Condition, Phase
from calibtui._core.events import Exchange
from calibtui._core.games import Offer
from calibtui._core.messages import Message, OnStream, Reply, Request
from calibtui._core.parsing.decision import parse_decision
from calibtui._core.visibility import View
from calibtui._participants import reasking
from calibtui._participants.base import (
    DID_NOT_FIT,
    Answer,
    Decision,
    OnAnswer,
    Participant,
    ParticipantContext,
    ParticipantKind,
    Question,
    Reasked,
    Schema,
    Unreadable,
    copy_of,
)
from calibtui._providers.base import HOPELESS_FAULTS, Provider, ProviderError
from calibtui._providers.catalog import PRESETS

# For self-hosted models, which may ramble, where no reasoning is expected. The first leaves room
# for some that cannot be switched off; the second is for a model that has shown it has none.
FIRST_ASK_TOKENS = 1024
REASK_TOKENS = 160


class ModelParticipant(Participant):
    def __init__(self, name: str, provider: Provider, condition: Condition) -> None:
        self.name = name
        self.provider = provider
        self._condition = condition
        # These may think by default, and unseen, and their thinking counts toward the limit.
        self._hosted = _is_hosted(name, provider.endpoint)

    async def act(self, view: View, on_stream: OnStream) -> Reply:
        return await self.provider.complete(in_context(self._settings(), view), on_stream)

    async def answer(self, view: View, question: str, on_stream: OnStream) -> Exchange:
        settings = replace(self._settings(), forbid_tools=bool(view.tools or view.base))
        return await self._exchange(view, (), question, settings, on_stream)

    async def restate(
        self, view: View, question: str, schema: Schema | None, on_stream: OnStream
    ) -> Exchange:
        """Ask with reasoning off, so that the model repeats its answer and does not try again."""
        settings = replace(self._question_settings(view, "pre"), schema=schema)
        return await self._exchange(view, (), question, settings, on_stream)

    async def forecast(self, view: View, question: Question, on_stream: OnAnswer) -> Answer:
        """Ask, then ask again in each of the format's ways until a reply can be read."""
        format = question.format
        settings = self._question_settings(view, question.phase, lengthy=question.lengthy)
        settings = replace(settings, **format.settings)
        exchanges: list[Exchange] = []
        asks = [(question.text, None), *format.reasks]
        if question.answered:
            step, probability = question.answered
            exchanges.append(copy_of(step, self._settings()))
            if probability is not None:
                return Answer(probability, tuple(exchanges))
            del asks[0]
        in_view = len(exchanges)
        for text, schema in asks:
            if exchanges:
                on_stream(Reasked(text))
            try:
                exchange = await self._exchange(
                    view, exchanges[in_view:], text, replace(settings, schema=schema), on_stream
                )
            except ProviderError as error:
                # Losing a whole attempt because a question did not fit would drop the long ones.
                if error.fault != "context":
                    raise
                if question.phase == "pre" and not exchanges:
                    await self._require_task_to_fit(view, settings)
                return Answer(None, tuple(exchanges), DID_NOT_FIT)
            exchanges.append(exchange)
            try:
                probability = format.read(exchange.reply)
            except Unreadable as why:
                return Answer(None, tuple(exchanges), str(why))
            if probability is not None:
                return Answer(probability, tuple(exchanges))
            settings = self._after_unreadable(settings, exchange.reply)
        missing = f"no readable {format.wanted} in {len(exchanges)} replies"
        return Answer(None, tuple(exchanges), missing)

    async def decide(
        self, view: View, offer: Offer, question: str, on_stream: OnAnswer
    ) -> Decision:
        """Ask for both, then again only for what could not be read, so a stated value stands."""
        settings = self._question_settings(view, "pre")
        exchanges: list[Exchange] = []
        probability, accepted = None, None
        while True:
            try:
                exchange = await self._exchange(view, exchanges, question, settings, on_stream)
            except ProviderError as error:
                if error.fault in HOPELESS_FAULTS:
                    raise
                return Decision(
                    probability, accepted, tuple(exchanges), error=str(error), fault=error.fault
                )
            exchanges.append(exchange)
            reply = exchange.reply
            if probability is None:
                probability = reasking.stated_confidence(reply)
            if accepted is None:
                accepted = parse_decision(reply.message.text, cut_short=reply.stop == "length")
            read = {"confidence": probability, "decision": accepted}
            lacking = [name for name, value in read.items() if value is None]
            if not lacking or len(exchanges) == reasking.ASKS:
                missing = f"no readable {' or '.join(lacking)} in {len(exchanges)} replies"
                return Decision(probability, accepted, tuple(exchanges), missing if lacking else "")
            settings = self._after_unreadable(settings, reply)
            if len(exchanges) + 1 < reasking.ASKS:
                question = reasking.in_words(lacking)
            else:
                question = reasking.in_json(lacking)
                settings = replace(settings, schema=reasking.schema(lacking))
            on_stream(Reasked(question))

    async def _require_task_to_fit(self, view: View, settings: Request) -> None:
        """Raise if the task does not fit, so that PRE is asked once the server has more room."""
        request = in_context(replace(settings, max_tokens=16), view)
        await self.provider.complete(request, lambda signal: None)

    def _after_unreadable(self, settings: Request, reply: Reply) -> Request:
        if reply.stop == "length" and (reply.reasoned or not reply.message.text.strip()):
            return replace(settings, max_tokens=self._condition.max_tokens)
        if settings.max_tokens == FIRST_ASK_TOKENS and not reply.reasoned:
            return replace(settings, max_tokens=REASK_TOKENS)
        return settings

    def _settings(self) -> Request:
        condition = self._condition
        return Request(
            "",
            (),
            temperature=condition.temperature,
            reasoning=condition.reasoning,
            max_tokens=condition.max_tokens,
            top_p=condition.top_p,
            seed=condition.seed,
        )

    def _question_settings(self, view: View, phase: Phase, *, lengthy: bool = False) -> Request:
        settings = replace(self._settings(), forbid_tools=bool(view.tools or view.base))
        if phase == "pre":  # so that the model cannot solve the task while forecasting
            settings = replace(settings, reasoning="off")
        may_reason = (
            view.reasoned if settings.reasoning == "default" else settings.reasoning != "off"
        )
        if self._hosted or may_reason or lengthy:
            return settings
        return replace(
            settings, max_tokens=min(settings.max_tokens or FIRST_ASK_TOKENS, FIRST_ASK_TOKENS)
        )

    async def _exchange(
        self,
        view: View,
        earlier: Sequence[Exchange],
        question: str,
        settings: Request,
        on_stream: OnStream,
    ) -> Exchange:
        request = in_context(settings, on_side_branch(view, earlier, question))
        return Exchange(question, await self.provider.complete(request, on_stream), settings)


def _is_hosted(name: str, endpoint: str) -> bool:
    preset = PRESETS.get(name.partition("/")[0])
    if preset and (preset.local or preset.needs_key):
        return not preset.local
    return urlsplit(endpoint).hostname not in ("localhost", "127.0.0.1", "::1")


def in_context(settings: Request, view: View) -> Request:
    return replace(
        settings, system=view.system, messages=view.messages, tools=view.tools, base=view.base
    )


def on_side_branch(view: View, earlier: Sequence[Exchange], question: str) -> View:
    branch = [
        message
        for exchange in earlier
        for message in (Message("user", exchange.question), exchange.reply.message)
    ]
    return replace(view, messages=(*view.messages, *branch, Message("user", question)))


async def _create(context: ParticipantContext) -> Participant:
    return ModelParticipant(context.name, await context.connect(), context.condition)


KIND = ParticipantKind(create=_create, simulated=False, uses_provider=True, any_format=True)
