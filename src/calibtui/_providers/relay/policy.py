"""Finds what a request would have the provider do beyond writing a reply.

A confined agent is refused all of it: a search or a fetch by the provider would be a way out of the
sandbox, and another model's reply would be recorded under the wrong name.
"""

import re
from collections.abc import Iterator
from typing import Any

from calibtui._providers.json_values import Json, dig

# Tools that the agent itself runs. Any other kind is refused, so a new one is too.
_CLIENT_TOOLS = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|(bash|text_editor|computer|memory)_\d+"
)
_SERVER_FIELDS = (
    *("web_search_options", "search_parameters", "enable_search", "plugins", "extra_body"),
    *("mcp_servers", "container", "conversation", "prompt", "background"),
    *("models", "fallbacks", "preset"),
)
_LINKS = ("url", "image_url", "file_url", "file_data", "file_id", "audio_url", "video_url")


def forbidden(body: Json) -> str:
    """Say what a confined agent may not ask for in this request, or nothing."""
    if field := next(
        (name for name in _SERVER_FIELDS if body.get(name) not in (None, [], False)), ""
    ):
        return f"the field {field}"
    conversation = body.get("messages") or body.get("input")
    for part in _parts([{"tools": body.get("tools")}, conversation]):
        tools = part.get("tools")
        for tool in tools if isinstance(tools, list) else ():
            if not _runs_in_agent(tool):
                return f"the tool {dig(tool, 'type') or next(iter(tool), '')}"
        for name in _LINKS:
            if isinstance(link := part.get(name), str) and _is_fetched(part, name, link):
                return f"a file that the provider would fetch ({name})"
    return ""


def _runs_in_agent(tool: Json) -> bool:
    kind = tool.get("type") or ("custom" if "name" in tool else "")
    local = tool.get("execution") == "client" or dig(tool, "environment", "type") == "local"
    return bool(_CLIENT_TOOLS.fullmatch(str(kind))) or (local and kind in ("tool_search", "shell"))


def _is_fetched(part: Json, name: str, link: str) -> bool:
    cited = "citation" in str(part.get("type"))
    return name == "file_id" or not (cited or link.startswith("data:") or ":" not in link[:20])


def _parts(value: Any) -> Iterator[Json]:
    """Yield each object of a conversation, but none in a call's arguments or a tool's schema."""
    if isinstance(value, list):
        for item in value:
            yield from _parts(item)
    elif isinstance(value, dict):
        yield value
        skipped = ("input", "arguments", "parameters", "input_schema")
        yield from _parts([item for name, item in value.items() if name not in skipped])
