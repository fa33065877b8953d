"""The page on which an audience votes. It holds the question, and no number until the reveal."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from calibtui._core.errors import InputError
from calibtui._core.parsing.typed_confidence import read_typed_confidence
from calibtui._experiments.room import MOST_VOTERS, Room
from calibtui._web.serving import form_of, listening, page, secret_of

_HOLD_SECONDS = 20  # of a phone's request for news


class _RoomPages:
    def __init__(self, room: Room) -> None:
        self._room = room
        self._waiting = 0

    async def show(self, request: web.Request, problem: str = "") -> web.Response:
        room, voter = self._room, secret_of(request)
        poll = room.current
        own = poll.votes.get(voter) if poll else None
        shown = {"poll": poll, "own": own, "score": room.score(voter), "stage": room.stage}
        return page(request, "room.html", 400 if problem else 200, problem=problem, **shown)

    async def vote(self, request: web.Request) -> web.Response:
        form = await form_of(request)
        try:
            probability = read_typed_confidence(form.get("text", ""))
            self._room.vote(secret_of(request), form.get("poll", ""), probability)
        except InputError as error:
            return await self.show(request, f"{error}.")
        return await self.show(request)

    async def news(self, request: web.Request) -> web.Response:
        """Answer with the room's stage, once that differs from the one on the phone."""
        if self._waiting >= 2 * MOST_VOTERS:
            raise web.HTTPServiceUnavailable
        self._waiting += 1
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_HOLD_SECONDS):
                    await self._room.moved_on(request.query.get("stage", ""))
        finally:
            self._waiting -= 1
        return web.Response(text=self._room.stage)


@asynccontextmanager
async def serving_room(room: Room, host: str, port: int) -> AsyncIterator[str]:
    """Give the address of the page. Its last part keeps out those who cannot see the screen."""
    pages, code = _RoomPages(room), "".join(secrets.choice("acdefhjkmnprtuvwxy") for _ in range(5))
    routes = [
        web.get(f"/{code}", pages.show),
        web.post(f"/{code}", pages.vote),
        web.get(f"/{code}/news", pages.news),
    ]
    async with listening(routes, host, port) as address:
        yield f"{address}/{code}"
