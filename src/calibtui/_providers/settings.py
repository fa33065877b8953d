"""Chooses how each setting is asked for, and what to try next when a server refuses it.

Every setting has a ladder of ways, best first. A way that gives less than was asked says so, and
that is what reaches `Reply.not_applied`. Each API in `apis` lists its own ladders.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from calibtui._core.messages import Request
from calibtui._providers.failures import Failure
from calibtui._providers.json_values import Json, dig, merged

_LEVELS = ("max", "xhigh", "high")  # one that a model lacks falls to the next
_TOP = (20, 5)  # alternatives to each token: the most that OpenAI gives, and that some others do
_NEVER_REASONS = (
    r"does not support (thinking|reasoning)"
    r"|unsupported parameter: 'reasoning(\.effort)?' is not supported with this model"
)
_ABOUT_HISTORY = r"\b(messages|input)(\.\d|\[\d)|^item '| input$"
_CONFIGURABLE = ("compat", "deepseek", "llamacpp", "vllm")  # may be any model's chat template
_VAGUE = r"extra|unknown|unrecogni|unexpected|invalid (argument|param)|bad request|no reason given"
_OUT_OF_RANGE = r"minimum|maximum|range|less than|greater than|at most|at least|between|must be in"


class Target(NamedTuple):
    service: str  # whose quirks apply
    model: str


@dataclass(frozen=True)
class Facts:
    """What the server says of the model. None is unknown."""

    tools: bool | None = None
    reasons: bool | None = None
    temperature: bool | None = None
    top_p: bool | None = None
    seed: bool | None = None
    logprobs: bool | None = None
    schema: bool | None = None
    max_tokens: int | None = None
    capabilities: Json | None = None  # Anthropic's
    rates: tuple[float, float] | None = None  # OpenRouter's, in dollars a token read and written

    def allows(self, *path: str) -> bool:
        return dig(self.capabilities, *path, "supported") is not False


@dataclass(frozen=True)
class Way:
    """One way to ask for a setting. `shortfall` says how it gives less than was asked."""

    fields: Json = field(default_factory=dict)  # added to the body
    shortfall: str = ""
    workaround: str = ""  # changes how the conversation is written


class Ladder:
    """A setting's fallbacks: the ways to ask for it, best first.

    `blamed_by` is a pattern that matches an error about this setting.
    """

    def __init__(self, setting: str, blamed_by: str, *ways: Way, nonstandard: bool = False) -> None:
        self.setting, self.blamed_by, self.ways = setting, blamed_by, ways
        self.nonstandard = nonstandard


@dataclass(frozen=True)
class Refusal:
    """A server's rejection of one way, remembered so that the next way is tried."""

    words: str
    never_reasons: bool
    lasting: bool  # it holds for other conversations too


@dataclass
class Settings:
    """What one attempt at a request sends."""

    limit: int | None = None  # on output tokens
    fields: Json = field(default_factory=dict)
    workarounds: list[str] = field(default_factory=list)
    not_applied: dict[str, str] = field(default_factory=dict)
    _can_yield: list[tuple[Ladder, str]] = field(default_factory=list)

    def blame(self, failure: Failure) -> str | None:
        """Return the key of the way that the server refused, if there is another to try."""
        if failure.status == 403 and failure.says("logprobs"):  # OpenAI's, though the key is good
            return next((k for ladder, k in self._can_yield if ladder.setting == "logprobs"), None)
        if failure.says("schema_enforcement_failed"):
            return next((k for ladder, k in self._can_yield if ladder.setting == "schema"), None)
        if failure.status not in (400, 404, 422, 500, 501):
            return None
        if failure.fault not in ("request", "busy"):
            return None
        about_history = failure.says(_ABOUT_HISTORY)
        for ladder, key in self._can_yield:
            if about_history and not ladder.ways[-1].workaround:
                continue
            if ladder.setting in ("temperature", "top_p", "seed") and failure.says(_OUT_OF_RANGE):
                continue  # the user's mistake, and better told than worked around
            if failure.says(ladder.blamed_by):
                return key
        # Some servers do not name the field they dislike, so the least standard one is blamed.
        vague = failure.status in (400, 422) and failure.says(_VAGUE) and not failure.param
        if vague and not about_history:
            return next((k for ladder, k in self._can_yield if ladder.nonstandard), None)
        return None


def refusal(key: str, failure: Failure, words: str) -> Refusal:
    lasting = failure.status != 200 and "earlier_reasoning" not in key
    return Refusal(words, failure.says(_NEVER_REASONS), lasting)


def choose(
    ladders: Iterable[Ladder], request: Request, limit: int | None, refused: dict[str, Refusal]
) -> Settings:
    """Take the best way of each setting that has not been refused."""
    result = Settings(limit)
    for ladder in ladders:
        why: Refusal | None = None
        for way in ladder.ways:
            # With the reasoning level, since models take a temperature at one and not another.
            key = json.dumps([request.reasoning, ladder.setting, way.fields, way.workaround])
            if way is ladder.ways[-1]:
                break
            if key in refused:
                why = why or refused[key]
            elif not (why and why.never_reasons):
                result._can_yield.append((ladder, key))
                break
        included = [*result.fields.get("include", ()), *way.fields.get("include", ())]
        result.fields = merged(result.fields, way.fields)
        if included:  # two settings share this list
            result.fields["include"] = included
        if way.workaround:
            result.workarounds.append(way.workaround)
        already_off = why and why.never_reasons and request.reasoning == "off"
        if way.shortfall and not already_off:
            result.not_applied[ladder.setting] = way.shortfall + (f": {why.words}" if why else "")
    return result


def sampling_ladders(
    request: Request, facts: Facts, *, logprobs: Json | None, takes_seed: bool = False
) -> Iterator[Ladder]:
    """List the fallbacks for log-probabilities, seed, top_p and temperature.

    `logprobs` holds the fields that switch log-probabilities on, if the API has any.
    """
    unaccepted = Way(shortfall="the model does not accept it")
    absent = Way(shortfall="this API has no such setting")
    if request.logprobs and logprobs is None:
        yield Ladder("logprobs", "", absent)
    elif request.logprobs and logprobs:
        ways = [Way(logprobs | {"top_logprobs": n}) for n in _TOP if facts.logprobs is not False]
        yield Ladder("logprobs", r"log.?prob", *ways, unaccepted)
    # Where a model takes only one of top_p and temperature, the temperature stays.
    for name in ("seed", "top_p", "temperature"):
        value = getattr(request, name)
        if value is not None and name == "seed" and not takes_seed:
            yield Ladder(name, "", absent)
        elif value is not None:
            ways = [] if getattr(facts, name) is False else [Way({name: value})]
            yield Ladder(name, name.replace("_", ".?"), *ways, unaccepted)


def schema_ladder(fields: Json, facts: Facts) -> Ladder:
    ways = [] if facts.schema is False else [Way(fields)]
    dropped = Way(shortfall="the server does not accept it")
    return Ladder(
        "schema", r"schema|response_format|[._ ]format|grammar|structured", *ways, dropped
    )


def no_tools_ladder(tool_choice: object) -> Ladder:
    dropped = Way(shortfall="calls could not be forbidden, so any were discarded")
    return Ladder("tool_choice", r"tool[_ ]choice", Way({"tool_choice": tool_choice}), dropped)


def replay_ladders(request: Request) -> Iterator[Ladder]:
    """Send the model's earlier reasoning back, unless the server cannot verify it."""
    if any(message.native for message in request.messages):
        dropped = Way(shortfall="it was not sent back", workaround="no_replay")
        about = (
            r"signature|`(redacted_)?thinking`.* block|^item '|reasoning_(content|details)"
            r"|encrypted.content.*(verif|decrypt)|invalid_encrypted|messages.*reasoning"
        )
        yield Ladder("earlier_reasoning", about, Way(), dropped)


def reasoning_ladders(
    request: Request, facts: Facts, ways: list[Way], *, nonstandard: bool = False
) -> Iterator[Ladder]:
    if request.reasoning != "default":
        if facts.reasons is False:
            ways = [Way(shortfall="" if request.reasoning == "off" else "it cannot reason")]
        about = "reasoning|thinking|effort|chat_template_kwargs|output_config|extra_body"
        yield Ladder("reasoning", about, *ways, nonstandard=nonstandard)


def gemini_thinking(**config: str) -> Json:
    return {"extra_body": {"google": {"thinking_config": {"include_thoughts": True, **config}}}}


def reasoning_levels(level: str) -> list[tuple[str, str]]:
    """Return the level that was asked for and those to fall back on, each with its shortfall."""
    lower = _LEVELS[_LEVELS.index(level) + 1 :] if level in _LEVELS else ()
    return [(level, ""), *((one, f"there is no level {level}, so {one} was used") for one in lower)]


def effort_ways(service: str, level: str) -> list[Way]:
    """List the ways to ask an OpenAI-style API for a reasoning level, best first."""

    def effort(value: str) -> Json:
        nested = service in ("openai", "openrouter")
        return {"reasoning": {"effort": value}} if nested else {"reasoning_effort": value}

    # Templates differ in the name of their switch, and ignore the one they do not know.
    template = {
        "chat_template_kwargs": dict.fromkeys(("enable_thinking", "thinking"), level != "off")
    }
    ways: list[Way] = []
    if level != "off":
        for used, lowered in reasoning_levels(level):
            if service in _CONFIGURABLE:
                ways.append(Way(effort(used) | template, lowered))
            elif service == "gemini":  # it refuses a request that has both forms
                ways.append(Way(gemini_thinking(thinking_level=used), lowered))
            ways.append(Way(effort(used), lowered))
        return [*ways, Way(shortfall=f"the model does not accept the level {level}")]
    none, disabled = effort("none"), {"thinking": {"type": "disabled"}}  # the second is DeepSeek's
    if service in _CONFIGURABLE:
        # A server may ignore a switch that it does not know, so as many as it takes go together.
        forms = (none | template | disabled, template | disabled, none | template, none, template)
        ways += map(Way, forms)
    else:
        ways.append(Way(none))
    ways += [
        Way(effort(least), f"it cannot be switched off, so effort {least} was used")
        for least in ("minimal", "low")
    ]
    return [*ways, Way(shortfall="the server has no switch for it")]
