"""The interface that each HTTP API implements, and the building of request bodies.

Sending a request and rebuilding it later share one pure function, so they agree.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import Any

from calibtui._core.errors import InputError
from calibtui._core.messages import Message, Reply, Request
from calibtui._core.registry import Registry
from calibtui._providers.draft import Draft
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.history import tidy
from calibtui._providers.json_values import Json, clean
from calibtui._providers.relay.copies import with_question
from calibtui._providers.settings import Facts, Ladder, Target
from calibtui._providers.text_tools import as_text
from calibtui._providers.transport import Transport


class Dialect(ABC):
    """One HTTP API. Each is the `DIALECT` of a module in `apis`, whose name a preset gives."""

    decoder: type[Draft]
    requires_max_tokens = False
    # Tools are forbidden only after the model has called one in answer to a side question.
    forbids_tools_on_retry = False

    @abstractmethod
    def open(self, endpoint: Endpoint) -> Transport:
        """Build the HTTP client. Called in a thread, since importing an SDK takes seconds."""

    @abstractmethod
    def encode(
        self, request: Request, history: list[Message], workarounds: Collection[str]
    ) -> Json:
        """Write the conversation and the tools as fields of a request body."""

    @abstractmethod
    def ladders(
        self, target: Target, request: Request, facts: Facts, limit: int | None, forbid: bool
    ) -> Iterator[Ladder]:
        """List each setting's fallbacks, in the order in which an error is matched to them.

        An error about temperature often mentions thinking too, so sampling comes first.
        """

    async def models_page(self, transport: Transport, endpoint: Endpoint) -> Any:
        return await transport.get(f"{endpoint.url}/models")

    async def facts(self, transport: Transport, endpoint: Endpoint, target: Target) -> Facts:
        """Ask the server what the model can do, where the API has a way."""
        return Facts()


DIALECTS = Registry[Dialect]("API", package="calibtui._providers.apis", attribute="DIALECT")


def sent_body(request: Request, reply: Reply) -> dict[str, Any]:
    """Rebuild the exact body that produced this reply."""
    if not DIALECTS.find(str(reply.sent.get("dialect"))):
        raise InputError("This reply did not come from an API, so it has no request body")
    return build_body(as_text(request) if reply.sent.get("text_tools") else request, reply.sent)


def build_body(request: Request, sent: Json) -> Json:
    participant, workarounds = sent["participant"], sent.get("workarounds", ())
    history = tidy(request.messages, None if "no_replay" in workarounds else participant)
    dialect, model = DIALECTS.get(sent["dialect"]), participant.partition("/")[2]
    if request.base:  # whose own cache marks may be all that the API allows
        branch = dialect.encode(request, history, ["no_cache"])
        joined = "in_last_turn" in workarounds
        body = with_question(request, branch, sent["settings"], in_last_turn=joined)
        return clean(body | {"model": model, "stream": True})
    conversation = dialect.encode(request, history, workarounds)
    return clean({"model": model, **conversation, "stream": True, **sent["settings"]})
