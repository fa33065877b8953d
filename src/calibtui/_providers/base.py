"""The interfaces and errors of providers, which are all that the rest of the program sees."""

from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from calibtui._core.errors import CalibError
from calibtui._core.messages import OnStream, Reply, Request

Fault = Literal["key", "model", "context", "unreachable", "busy", "stream", "request"]
PASSING_FAULTS = ("busy", "stream", "unreachable")  # worth another try
HOPELESS_FAULTS = ("key", "model", "unreachable")  # until fixed, every request fails alike


class ProviderError(CalibError):
    def __init__(self, fault: Fault, cause: str, hint: str = "") -> None:
        super().__init__(cause, hint)
        self.fault = fault


class ModelInfo(Struct, frozen=True):
    id: str
    note: str = ""  # such as its display name, or that it is deprecated


class ModelClient(Protocol):
    """What a plug-in writes for an API of its own. It is wrapped so that spending caps hold."""

    async def complete(self, request: Request, on_stream: OnStream) -> Reply:
        """Return one whole reply, with its usage and cost if known, or raise ProviderError."""

    async def close(self) -> None: ...


class Provider(Protocol):
    """One model at one endpoint. Safe to share between concurrent episodes."""

    @property
    def endpoint(self) -> str:
        """The base URL, without credentials."""

    async def complete(self, request: Request, on_stream: OnStream) -> Reply:
        """Stream one whole reply, retrying a bounded number of times, or raise ProviderError."""

    async def close(self) -> None: ...


class Client(Protocol):
    """An outside agent, waiting for the answer to its request."""

    async def begin(self, status: int, headers: dict[str, str]) -> None: ...

    async def write(self, content: bytes) -> None:
        """Raises ConnectionError if the agent has hung up."""


class Relayed(NamedTuple):
    """How an agent's request ended. The agent has been given whatever the server sent."""

    reply: Reply | None
    document: dict[str, Any]  # the reply in its API's own form
    error: ProviderError | None = None  # why there is no reply
    throttled: bool = False
