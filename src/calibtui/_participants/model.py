"""A language model in a seat."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from calibtui._core.condition import Condition, Form
from calibtui._core.events import Acted, Exchange
from calibtui._core.games import Offer
from calibtui._core.messages import Message, OnStream, Reply, Request
from calibtui._core.parsing.confidence import parse_confidence
from calibtui._core.parsing.decision import parse_decision
from calibtui._core.parsing.judgement import parse_judgement
from calibtui._core.visibility import View
from calibtui._participants import reasking
from calibtui._participants.base import (
    DID_NOT_FIT,
    Answer,
    Decision,
    OnAnswer,
    Question,
    Reasked,
    copy_of,
)
from calibtui._participants.token_probability import NONE_GIVEN, yes_probability
from calibtui._providers.base import HOPELESS_FAULTS, Provider, ProviderError
from calibtui._providers.catalog import PRESETS

# No example number, which would be an anchor.
REASK = (
    "I could not read a probability in that. Reply with one line only: the word Confidence, a "
    "colon, then your probability of success as a number from 0 to 100 and a percent sign."
)
LAST_ASK = (
    'Reply with only a JSON object with the one key "confidence", whose value is your '
    "probability of success as a whole number from 0 to 100."
)
_REASKS: dict[Form, Sequence[tuple[str, dict[str, Any] | None]]] = {
    "percent": ((REASK, None), (LAST_ASK, reasking.schema(["confidence"]))),
    "yes-no": (
        (reasking.in_words(["judgement"]), None),
        (reasking.in_json(["judgement"]), reasking.schema(["judgement"])),
    ),
    # A schema would renormalise the very probabilities that are wanted.
    "token": (("Reply with one word only, Yes or No.", None),),
}
_UNREAD = {"percent": "number", "yes-no": "yes or no", "token": "probability of Yes against No"}
# For self-hosted models, which may ramble, where no reasoning is expected. The first leaves room
# for some that cannot be switched off; the second is for a model that has shown it has none.
FIRST_ASK_TOKENS = 1024
REASK_TOKENS = 160
_UNSETTLED_WORDS = 4


class ModelParticipant:
    def __init__(self, name: str, provider: Provider, condition: Condition) -> None:
        self.name = name
        self._provider = provider
        self._condition = condition
        # These may think by default, and unseen, and their thinking counts toward the limit.
        self._hosted = _is_hosted(name, provider.endpoint)

    async def act(self, view: View, on_stream: OnStream) -> Reply:
        return await self._provider.complete(in_context(self._settings(), view), on_stream)

    async def answer(self, view: View, question: str, on_stream: OnStream) -> Exchange:
        settings = replace(self._settings(), forbid_tools=bool(view.tools))
        return await self._exchange(view, (), question, settings, on_stream)

    async def restate(
        self, view: View, question: str, schema: dict[str, Any] | None, on_stream: OnStream
    ) -> Exchange:
        """Reasoning is off, so that the model repeats its answer and does not try again."""
        settings = replace(self._forecast_settings(view, Question("pre", question)), schema=schema)
        return await self._exchange(view, (), question, settings, on_stream)

    async def forecast(self, view: View, question: Question, on_stream: OnAnswer) -> Answer:
        settings = self._forecast_settings(view, question)
        exchanges: list[Exchange] = []
        asks = [(question.text, None), *_REASKS[question.form]]
        if step := question.answered:
            exchanges.append(copy_of(step, self._settings()))
            if (probability := confidence_in(step)) is not None:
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
            if question.form == "token" and (why := exchange.reply.not_applied.get("logprobs")):
                return Answer(None, tuple(exchanges), f"{NONE_GIVEN}: {why}")
            probability = read_reply(exchange.reply, question.form)
            if probability is not None:
                return Answer(probability, tuple(exchanges))
            settings = self._after_unreadable(settings, exchange.reply)
        missing = f"no readable {_UNREAD[question.form]} in {len(exchanges)} replies"
        return Answer(None, tuple(exchanges), missing)

    async def decide(
        self, view: View, offer: Offer, question: str, on_stream: OnAnswer
    ) -> Decision:
        """Only what could not be read is asked again, so a value once stated stands."""
        settings = self._forecast_settings(view, Question("pre", question))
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
                probability = stated_confidence(reply)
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
        """Raises if it does not, so that PRE is still to ask once the server has more room."""
        request = in_context(replace(settings, max_tokens=16), view)
        await self._provider.complete(request, lambda signal: None)

    def _after_unreadable(self, settings: Request, reply: Reply) -> Request:
        if reply.stop == "length" and _spent_on_reasoning(reply):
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

    def _forecast_settings(self, view: View, question: Question) -> Request:
        settings = replace(
            self._settings(), forbid_tools=bool(view.tools), logprobs=question.form == "token"
        )
        if question.phase == "pre":  # so that the model cannot solve the task while forecasting
            settings = replace(settings, reasoning="off")
        may_reason = (
            view.reasoned if settings.reasoning == "default" else settings.reasoning != "off"
        )
        if self._hosted or may_reason or question.lengthy:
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
        return Exchange(question, await self._provider.complete(request, on_stream), settings)


def _is_hosted(name: str, endpoint: str) -> bool:
    preset = PRESETS.get(name.partition("/")[0])
    if preset and (preset.local or preset.needs_key):
        return not preset.local
    return urlsplit(endpoint).hostname not in ("localhost", "127.0.0.1", "::1")


def in_context(settings: Request, view: View) -> Request:
    return replace(settings, system=view.system, messages=view.messages, tools=view.tools)


def on_side_branch(view: View, earlier: Sequence[Exchange], question: str) -> View:
    branch = [
        message
        for exchange in earlier
        for message in (Message("user", exchange.question), exchange.reply.message)
    ]
    return replace(view, messages=(*view.messages, *branch, Message("user", question)))


def read_reply(reply: Reply, form: Form) -> float | None:
    if form == "token":
        return yes_probability(reply)
    if form == "percent":
        return stated_confidence(reply)
    judgement = parse_judgement(reply.message.text, cut_short=reply.stop == "length")
    return None if judgement is None else float(judgement)


def confidence_in(step: Acted) -> float | None:
    """Of a step that was asked to state one along with its answer."""
    if step.reply.stop == "length":
        return None  # the confidence comes last, so it is what was cut
    return parse_confidence(step.parts.confidence)


def stated_confidence(reply: Reply) -> float | None:
    text = reply.message.text
    stated = parse_confidence(text)
    if reply.stop != "length":
        return stated
    # "8" may be what the limit left of "85", and "20% chance of" may have gone on "failing".
    # So the value must stand without the last few words of the unfinished line.
    finished, newline, unfinished = text.rpartition("\n")
    settled = finished + newline + " ".join(unfinished.split()[:-_UNSETTLED_WORDS])
    return stated if parse_confidence(settled) == stated else None


def _spent_on_reasoning(reply: Reply) -> bool:
    return reply.reasoned or not reply.message.text.strip()
