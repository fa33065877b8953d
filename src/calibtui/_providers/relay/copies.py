"""Adds a side question to a copy of an agent's request."""

from msgspec.structs import replace

from calibtui._core.messages import Request
from calibtui._providers.draft import LIMITS
from calibtui._providers.json_values import Json, merged
from calibtui._providers.relay.formats import FORMATS, conversation_of

# These would force the answer into the shape of a step.
_SHAPING = ("tool_choice", "response_format", "stop", "stop_sequences", "n", "prediction")


def whole_conversation(request: Request) -> Request:
    """Return a request with its base's conversation spelled out before its own, for measuring."""
    if request.base is None:
        return request
    said = conversation_of(request.base)
    messages = (*said.messages, *request.messages)
    return replace(request, system=said.system, messages=messages, tools=said.tools, base=None)


def with_question(request: Request, branch: Json, settings: Json, *, in_last_turn: bool) -> Json:
    """Return the base's body, with the encoded side branch and the question's own settings."""
    assert request.base is not None
    format = FORMATS[request.base.api]
    replaced = [*_SHAPING, *(LIMITS if settings.keys() & LIMITS else ())]
    if "thinking" in settings:  # its other fields, and edits of it, belong to the old type
        replaced += ["thinking", "context_management"]
    body = {name: value for name, value in request.base.body.items() if name not in replaced}
    for name in ("text", "output_config"):
        if isinstance(body.get(name), dict):
            body[name] = {key: value for key, value in body[name].items() if key != "format"}
    items, added = format.items(body), list(branch[format.history])
    turns = [at for at, item in enumerate(items) if item.get("role") not in ("system", "developer")]
    if in_last_turn and turns and (last := items[turns[-1]]).get("role") in ("user", "tool"):
        content = _joined(last["content"], added.pop(0)["content"])
        items[turns[-1]] = last | {"content": content}
    return merged(body | {format.history: items + added}, settings)


def _joined(first: str | list[Json], second: str | list[Json]) -> str | list[Json]:
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    blocks = (
        [{"type": "text", "text": one}] if isinstance(one, str) else one for one in (first, second)
    )
    return [block for part in blocks for block in part]
