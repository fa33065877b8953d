from contextlib import AsyncExitStack

import pytest
from support.episodes import bench  # noqa: F401
from support.server import Server

from calibtui._core.messages import Message, Request, ToolSpec
from calibtui._providers.catalog import PRESETS
from calibtui._providers.connect import connect

TOOLS = tuple(
    ToolSpec(name, f"Does {name}", {"type": "object", "properties": {"path": {"type": "string"}}})
    for name in ("read_file", "run_tests")
)


class Line:
    """A provider connected to its own scripted server."""

    def __init__(self, provider, server):
        self.provider, self.server = provider, server
        self.seen = []

    async def ask(self, *messages, tools=False, **settings):
        messages = messages or (Message("user", "Solve it."),)
        self.request = Request("Be brief.", messages, TOOLS if tools else (), **settings)
        self.seen.clear()
        return await self.provider.complete(self.request, self.seen.append)

    @property
    def body(self):
        return self.server.bodies[-1]

    def streamed(self, kind):
        return "".join(item.text for item in self.seen if getattr(item, "kind", "") == kind)

    @property
    def retries(self):
        return [item for item in self.seen if hasattr(item, "attempt")]


@pytest.fixture(params=["anthropic", "openai", "compat"])
def api(request):
    return request.param


@pytest.fixture
async def serve(monkeypatch):
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0")
    for preset in PRESETS.values():
        if preset.needs_key:
            monkeypatch.setenv(preset.key_variables[0], f"secret-of-{preset.name}")
    async with AsyncExitStack() as stack:

        async def serve(participant, script, *, tools="auto", **server_options):
            server = stack.enter_context(Server(script, **server_options))
            participant = participant if "/" in participant else f"{participant}/scripted"
            provider = await connect(participant, base_url=server.url, tools=tools)
            stack.push_async_callback(provider.close)
            return Line(provider, server)

        yield serve
