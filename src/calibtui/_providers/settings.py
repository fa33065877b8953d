"""How each setting is asked for, and what is tried next when a server refuses it.

Every setting has a ladder of ways, best first. A way that gives less than was asked says so, and
that is what reaches `Reply.not_applied`.
"""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from calibtui._core.messages import Request
from calibtui._providers.catalog import Dialect
from calibtui._providers.failures import Failure
from calibtui._providers.jsonish import Json, dig, merged
from calibtui._providers.schemas import closed

_LEVELS = ("max", "xhigh", "high")  # one that a model lacks falls to the next
_BUDGETS = {"low": 2048, "medium": 8192, "high": 24_000}
_TOP = (20, 5)  # alternatives to each token: the most that OpenAI gives, and that some others do
_NEVER_REASONS = (
    r"does not support (thinking|reasoning)"
    r"|unsupported parameter: 'reasoning(\.effort)?' is not supported with this model"
)
_ABOUT_HISTORY = r"\b(messages|input)(\.\d|\[\d)|^item '| input$"
_CONFIGURABLE = ("compat", "deepseek", "llamacpp", "vllm")  # may be any model's chat template
_SUMMARIZED = {"type": "adaptive", "display": "summarized"}
_VAGUE = r"extra|unknown|unrecogni|unexpected|invalid (argument|param)|bad request|no reason given"
_OUT_OF_RANGE = r"minimum|maximum|range|less than|greater than|at most|at least|between|must be in"


class Target(NamedTuple):
    dialect: Dialect
    service: str  # whose rules apply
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
    fields: Json = field(default_factory=dict)  # added to the body
    shortfall: str = ""
    workaround: str = ""  # changes how the conversation is written


@dataclass(frozen=True)
class Ladder:
    setting: str
    blamed_by: str  # matches an error that is about this setting
    ways: list[Way]


@dataclass(frozen=True)
class Refusal:
    words: str
    never_reasons: bool
    lasting: bool  # it holds for other conversations too


@dataclass
class Plan:
    limit: int | None = None  # on output tokens
    fields: Json = field(default_factory=dict)
    workarounds: list[str] = field(default_factory=list)
    not_applied: dict[str, str] = field(default_factory=dict)
    _can_yield: list[tuple[Ladder, str]] = field(default_factory=list)
    _switching_off: bool = False

    def blame(self, failure: Failure) -> str | None:
        """The key of the way that the server refused, if there is another to try."""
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
        # Some servers do not name the field they dislike. The off switch is the least standard.
        vague = failure.status in (400, 422) and failure.says(_VAGUE) and not failure.param
        if vague and self._switching_off and not about_history:
            return next((k for ladder, k in self._can_yield if ladder.setting == "reasoning"), None)
        return None


def refusal(key: str, failure: Failure, words: str) -> Refusal:
    lasting = failure.status != 200 and "earlier_reasoning" not in key
    return Refusal(words, failure.says(_NEVER_REASONS), lasting)


def plan(
    target: Target,
    request: Request,
    facts: Facts,
    limit: int | None,
    refused: dict[str, Refusal],
    *,
    insist: bool = False,
) -> Plan:
    """The best way of each setting that has not been refused. `insist` forbids tools outright."""
    result = Plan(limit, _switching_off=request.reasoning == "off" and target.dialect == "chat")
    for ladder in _ladders(target, request, facts, limit, insist):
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


def _ladders(
    target: Target, request: Request, facts: Facts, limit: int | None, insist: bool
) -> list[Ladder]:
    """In the order they are blamed: an error about temperature often mentions thinking too."""
    dialect = target.dialect
    ladders: list[Ladder] = []

    def add(setting: str, blamed_by: str, *ways: Way) -> None:
        ladders.append(Ladder(setting, blamed_by, list(ways)))

    unaccepted = Way(shortfall="the model does not accept it")
    absent = Way(shortfall="this API has no such setting")
    if request.logprobs and dialect == "messages":
        add("logprobs", "", absent)
    elif request.logprobs:
        switch: Json = {"include": ["message.output_text.logprobs"]}
        switch = {"logprobs": True} if dialect == "chat" else switch
        ways = [] if facts.logprobs is False else [Way(switch | {"top_logprobs": n}) for n in _TOP]
        add("logprobs", r"log.?prob", *ways, unaccepted)
    # Where a model takes only one of top_p and temperature, the temperature stays.
    for name in ("seed", "top_p", "temperature"):
        value = getattr(request, name)
        if value is not None and name == "seed" and dialect != "chat":
            add(name, "", absent)
        elif value is not None:
            ways = [] if getattr(facts, name) is False else [Way({name: value})]
            add(name, name.replace("_", ".?"), *ways, unaccepted)
    if request.schema is not None:
        ways = [] if facts.schema is False else [Way(_schema_fields(dialect, request.schema))]
        dropped = Way(shortfall="the server does not accept it")
        add("schema", r"schema|response_format|[._ ]format|grammar|structured", *ways, dropped)
    # On Anthropic a change of tool choice misses the cache, so it is only a second resort.
    if request.tools and request.forbid_tools and (insist or dialect != "messages"):
        none = {"type": "none"} if dialect == "messages" else "none"
        dropped = Way(shortfall="calls could not be forbidden, so any were discarded")
        add("tool_choice", r"tool[_ ]choice", Way({"tool_choice": none}), dropped)
    if dialect == "chat" and request.tools:
        # Services that want reasoning on every turn, whichever model wrote it.
        filled, unsigned = (
            Way(workaround="reasoning_on_every_turn"),
            Way(workaround="skip_signatures"),
        )
        add(
            "reasoning_turns",
            r"reasoning_content.*(passed back|missing)|missing.*reasoning_content",
            Way(),
            filled,
        )
        ways = [unsigned] if target.service == "gemini" else [Way(), unsigned]
        add("signatures", r"missing.{0,5}thought.signature", *ways)
    if any(message.native for message in request.messages):
        dropped = Way(shortfall="it was not sent back", workaround="no_replay")
        about = (
            r"signature|`(redacted_)?thinking`.* block|^item '|reasoning_(content|details)"
            r"|encrypted.content.*(verif|decrypt)|invalid_encrypted|messages.*reasoning"
        )
        add("earlier_reasoning", about, Way(), dropped)

    if dialect == "messages":
        add("max_tokens", "", Way({"max_tokens": limit}))
        add("cache", "cache_control", Way(), Way(workaround="no_cache"))
        if request.reasoning == "default" and _thinks_by_default(target.model, facts):
            add("summary", r"display|adaptive", Way({"thinking": _SUMMARIZED}), Way())
        reasoning = _anthropic_reasoning(request.reasoning, facts, limit or 0)
    elif dialect == "responses":
        add("max_tokens", "", Way({"max_output_tokens": limit} if limit else {}))
        add(
            "include",
            r"encrypted|['`:] ?include| include$",
            Way({"include": ["reasoning.encrypted_content"]}),
            Way(),
        )
        if request.reasoning != "off":
            about = "summar" if request.reasoning != "default" else "summar|reasoning"
            add("summary", f"{about}|'reasoning'", Way({"reasoning": {"summary": "auto"}}), Way())
        reasoning = _effort_reasoning(target.service, request.reasoning)
    else:
        if limit:
            ways = [Way({name: limit}) for name in ("max_tokens", "max_completion_tokens")]
            add("max_tokens", "max_completion_tokens", *ways)
        usage = Way({"stream_options": {"include_usage": True}})
        add("usage", "stream_options|include_usage", usage, Way())
        joined = Way(shortfall="sent as part of the first message", workaround="system_as_user")
        add("system", r"system.{0,30}(support|allow)|support.{0,30}system", Way(), joined)
        folded = Way(shortfall="a question joined a tool result", workaround="user_in_tool_result")
        add("roles", r"must alternate|after role 'tool'", Way(), folded)
        if target.service == "openrouter":
            # It would otherwise cut the middle out of a conversation too long for a small model.
            whole = Way({"plugins": [{"id": "context-compression", "enabled": False}]})
            add("compression", "plugin", whole, Way())
            if "claude" in target.model:
                add("cache", "cache_control", Way(workaround="cache_points"), Way())
        if target.service == "gemini" and request.reasoning == "default":
            add("summary", r"thinking|thoughts|extra_body", Way(_gemini_thinking()), Way())
        reasoning = _effort_reasoning(target.service, request.reasoning)

    if request.reasoning != "default":
        if facts.reasons is False:
            reasoning = [Way(shortfall="" if request.reasoning == "off" else "it cannot reason")]
        add(
            "reasoning",
            "reasoning|thinking|effort|chat_template_kwargs|output_config|extra_body",
            *reasoning,
        )
    return ladders


def _schema_fields(dialect: str, schema: Json) -> Json:
    if dialect == "messages":
        form = {"type": "json_schema", "schema": closed(schema, limits=False)}
        return {"output_config": {"format": form}}
    named = {"name": "answer", "schema": closed(schema), "strict": True}
    if dialect == "responses":
        return {"text": {"format": {"type": "json_schema", **named}}}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def _thinks_by_default(model: str, facts: Facts) -> bool:
    """Whether asking for summaries changes nothing else. It makes an older Claude think."""
    named = re.search(r"claude-[a-z]+-(\d+)", model)
    on = int(named[1]) >= 5 if named else not facts.allows("thinking", "types", "disabled")
    return on and facts.allows("thinking", "types", "adaptive")


def _gemini_thinking(**config: str) -> Json:
    return {"extra_body": {"google": {"thinking_config": {"include_thoughts": True, **config}}}}


def _levels(level: str) -> list[tuple[str, str]]:
    """The level that was asked for and those to fall back on, each with its shortfall."""
    lower = _LEVELS[_LEVELS.index(level) + 1 :] if level in _LEVELS else ()
    return [(level, ""), *((one, f"there is no level {level}, so {one} was used") for one in lower)]


def _anthropic_reasoning(level: str, facts: Facts, max_tokens: int) -> list[Way]:
    ways: list[Way] = []
    if level == "off":
        kinds = [k for k in ("disabled", "between_tools") if facts.allows("thinking", "types", k)]
        ways += [Way({"thinking": {"type": kind}}) for kind in kinds]
        if facts.allows("effort", "low"):
            least = {"output_config": {"effort": "low"}}
            ways.append(Way(least, "it cannot be switched off, so effort low was used"))
        return [*ways, Way(shortfall="it cannot be switched off")]
    for used, lowered in _levels(level):
        if facts.allows("thinking", "types", "adaptive") and facts.allows("effort", used):
            ways.append(Way({"thinking": _SUMMARIZED, "output_config": {"effort": used}}, lowered))
    if facts.allows("thinking", "types", "enabled"):
        used, lowered = _levels(level)[-1]
        wanted = _BUDGETS.get(used, 0)
        budget = min(wanted, max_tokens * 3 // 4)  # the answer needs room too
        if budget < 1024:
            return [*ways, Way(shortfall="max_tokens leaves no room for thinking")]
        cut = f"max_tokens cut its budget to {budget} tokens" if budget < wanted else lowered
        ways.append(Way({"thinking": {"type": "enabled", "budget_tokens": budget}}, cut))
    return [*ways, Way(shortfall=f"the model does not accept the level {level}")]


def _effort_reasoning(service: str, level: str) -> list[Way]:
    def effort(value: str) -> Json:
        nested = service in ("openai", "openrouter")
        return {"reasoning": {"effort": value}} if nested else {"reasoning_effort": value}

    # Templates differ in the name of their switch, and ignore the one they do not know.
    template = {
        "chat_template_kwargs": dict.fromkeys(("enable_thinking", "thinking"), level != "off")
    }
    ways: list[Way] = []
    if level != "off":
        for used, lowered in _levels(level):
            if service in _CONFIGURABLE:
                ways.append(Way(effort(used) | template, lowered))
            elif service == "gemini":  # it refuses a request that has both forms
                ways.append(Way(_gemini_thinking(thinking_level=used), lowered))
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
