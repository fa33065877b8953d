"""Wraps a plug-in's client so that spending caps hold and its errors hold no key."""

from msgspec.structs import replace

from calibtui._core.messages import OnStream, Reply, Request, Usage
from calibtui._providers.base import ModelClient, ProviderError
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.prices import is_free
from calibtui._providers.worst_case import TokenBounds


class PluginProvider:
    def __init__(self, client: ModelClient, endpoint: Endpoint, model: str) -> None:
        self.endpoint = endpoint.url
        self._client, self._endpoint, self._bounds = client, endpoint, TokenBounds()
        self._free = is_free(endpoint, model)

    async def complete(self, request: Request, on_stream: OnStream) -> Reply:
        async with self._bounds.billed(request, request.max_tokens, self._cost, on_stream) as bill:
            reply = await self._ask(request, bill.stream)
            bill.reply = replace(reply, cost=0.0) if self._free else reply
        return bill.reply

    async def close(self) -> None:
        await self._client.close()

    async def _ask(self, request: Request, on_stream: OnStream) -> Reply:
        scrub, title = self._endpoint.scrub, self._endpoint.preset.title
        try:
            reply = await self._client.complete(request, on_stream)
            if not isinstance(reply, Reply):
                raise TypeError(f"it returned a {type(reply).__name__}, not a Reply")
        except ProviderError as error:
            raise ProviderError(error.fault, scrub(error.cause), scrub(error.hint)) from None
        except Exception as error:
            cause = f"The client for {title} failed ({type(error).__name__}: {scrub(str(error))})"
            raise ProviderError("request", cause, "Report it to that plug-in's authors.") from None
        return reply

    def _cost(self, usage: Usage) -> float | None:
        """Return zero for a free model, and otherwise None.

        No price is known before the reply, so a cap on a paid model counts tokens.
        """
        return 0.0 if self._free else None
