"""A study in the browser. A person's one address always shows where they have got to."""

import asyncio
import re
import secrets
import time
import traceback
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from aiohttp import web

from calibtui._core.episode import HUMAN_PREFIX
from calibtui._core.errors import CalibError, InputError
from calibtui._experiments.people.host import you_said
from calibtui._experiments.people.sitting import Ending, LiveSitting
from calibtui._lab.lab import Lab
from calibtui._lab.people import IdTaken, Study, Visitor, person_name
from calibtui._web.host import LONGEST_ANSWER, BrowserHost
from calibtui._web.serving import form_of, listening, message, page, secret_of

IDLE_SECONDS = 1800  # after which a sitting is put away, until its browser comes back
_WAIT_SECONDS = 5  # for the next screen, before a page that says to wait
_TIDY_SECONDS = 5
_RESTARTED = "The study goes on from your last saved answer."


@dataclass
class _Seat:
    person: str
    host: BrowserHost = field(default_factory=BrowserHost)
    work: asyncio.Task[None] = field(init=False)
    seen: float = field(default_factory=time.monotonic)
    admitted: bool = False
    ending: Ending | None = None

    async def settled(self) -> None:
        self.seen = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                await self.host.ready.wait()


class _StudyPages:
    def __init__(
        self,
        lab: Lab,
        study: Study,
        new_sitting: Callable[[str, BrowserHost, Visitor], LiveSitting],
        most: int,
        say: Callable[[str], None],
    ) -> None:
        self._new_sitting = new_sitting
        self._people, self._study, self._most, self._say = lab.people, study, most, say
        self._seats: dict[Visitor, _Seat] = {}
        self._unscrubbed = False

    async def handle(self, request: web.Request) -> web.Response:
        try:
            visitor = _visitor(request)
        except InputError as error:
            return page(request, "id.html", 400, problem=str(error))
        if visitor is None:
            return page(request, "id.html", problem="")
        try:
            if request.method == "POST":
                return await self._post(request, visitor, await form_of(request))
            return await self._get(request, visitor)
        except IdTaken as error:
            if "key" in request.query and request.method == "GET":
                return page(request, "begin.html", stopped=False)
            return message(request, 403, "Not in this browser", str(error))
        except CalibError as error:  # its words are the researcher's
            self._say(str(error))
            return message(request, 503, "Please wait", "Nothing is lost. Reload in a minute.")

    async def tidy(self, idle_seconds: float) -> None:
        """Put idle sittings away, and rewrite the file if anyone has withdrawn."""
        now = time.monotonic()

        def is_idle(visitor: Visitor, seat: _Seat) -> bool:
            declined = seat.work.done() and not seat.admitted
            return now - seat.seen >= min(idle_seconds, _TIDY_SECONDS if declined else idle_seconds)

        await self._unseat(is_idle)
        if self._unscrubbed:
            self._unscrubbed = False
            try:
                await self._people.scrub()
            except CalibError as error:
                self._unscrubbed = True
                self._say(f"{error.cause}. Until this works, erase any id to finish it.")

    async def _get(self, request: web.Request, visitor: Visitor) -> web.Response:
        person, seat = await self._find(visitor)
        if person and "withdraw" in request.query:
            return page(request, "withdraw.html", back=_address(request))
        if seat is None:  # only a press enrols, or a link's preview would use up the id
            return page(request, "begin.html", stopped=False)
        seat.host.expire()
        await seat.settled()
        host, links = seat.host, {"withdraw": person and f"{_address(request)}&withdraw=1"}
        if seat.ending:
            url = self._study.completion_url
            return page(request, "end.html", ending=seat.ending, completion_url=url, **links)
        if seat.work.done():
            return page(request, "begin.html", stopped=True, **links)
        if (screen := host.screen) is None:
            return page(request, "wait.html")
        screen.clock.start()
        shown = {"host": host, "screen": screen, "longest": LONGEST_ANSWER, **links}
        if screen.page:
            return page(request, "page.html", **shown)
        if screen.clock.paused:
            return page(request, "paused.html", **shown)
        return page(request, "item.html", said=you_said(host.events), **shown)

    async def _post(
        self, request: web.Request, visitor: Visitor, form: Mapping[str, str]
    ) -> web.Response:
        action, fresh = form.get("action"), visitor not in self._seats
        if action == "begin" and "key" in request.query:
            await self._people.accept_invitation(visitor, request.query["key"])
        person, seat = await self._find(visitor)
        if action == "withdraw":
            if person:
                await self._withdraw(person)
            text = "You have withdrawn, and your answers are deleted. You may close this page."
            return message(request, 200, "Withdrawn", text)
        if action == "begin" and (seat is None or seat.work.done()):
            if not person and await self._is_full():
                return message(request, 403, "The study is full", "Thank you for your interest.")
            if (seat := self._seats.get(visitor)) is None or seat.work.done():
                seat = self._seat(visitor, person)
        elif seat and fresh:
            seat.host.notice = _RESTARTED
        elif seat:
            await seat.host.submit(form)
        if seat:
            await seat.settled()  # so the next page confirms that the answer is stored
        url = self._study.completion_url
        leaving = url and seat and seat.ending and seat.ending.completed
        return web.Response(status=303, headers={"Location": url if leaving else _address(request)})

    async def _find(self, visitor: Visitor) -> tuple[str, _Seat | None]:
        """Return the person whom this browser may answer as, if any, and their sitting."""
        was_admitted = visitor in self._seats and self._seats[visitor].admitted
        person = await self._people.recognise(visitor)
        if was_admitted and not person:  # they have been erased
            await self._unseat(lambda other, seat: other == visitor)
        elif person and visitor not in self._seats:
            await self._unseat(lambda other, seat: other != visitor and seat.person == person)
            if visitor not in self._seats:
                self._seat(visitor, person)
        if (seat := self._seats.get(visitor)) and person and not seat.admitted:
            seat.admitted = True
            self._say(f"{_id(person)} has begun.")
        return person, seat

    async def _is_full(self) -> bool:
        """Those who are still reading the consent page have a place kept."""
        enrolled = await self._people.headcount(self._study.name)
        deciding = sum(not (seat.admitted or seat.work.done()) for seat in self._seats.values())
        return enrolled + deciding >= self._most

    def _seat(self, visitor: Visitor, known: str) -> _Seat:
        person = known or visitor.person or f"{HUMAN_PREFIX}w{secrets.randbelow(10**10):010}"
        self._seats[visitor] = seat = _Seat(person, admitted=bool(known))
        sitting = self._new_sitting(person, seat.host, visitor)
        seat.host.save = sitting.save

        async def sit() -> None:
            try:
                seat.ending = await sitting.run()
                if seat.ending.completed and not seat.ending.already:
                    self._say(f"{_id(person)} has finished.")
            except CalibError as error:
                self._say(f"{_id(person)} was stopped: {error}")
            except Exception:  # one person's trouble must not end the others' sittings
                self._say(f"{_id(person)} met a bug in calibtui:\n{traceback.format_exc()}")
            finally:
                seat.host.ready.set()

        seat.work = asyncio.create_task(sit())
        return seat

    async def _unseat(self, wanted: Callable[[Visitor, _Seat], bool]) -> None:
        leaving = {who: seat for who, seat in self._seats.items() if wanted(who, seat)}
        for seat in leaving.values():
            if not seat.work.cancelling():
                seat.work.cancel()
        if leaving:
            await asyncio.wait([seat.work for seat in leaving.values()])
        self._seats = {who: one for who, one in self._seats.items() if leaving.get(who) is not one}

    async def _withdraw(self, person: str) -> None:
        await self._unseat(lambda visitor, seat: seat.person == person)
        await self._people.erase(person, scrub=False)
        self._unscrubbed = True
        self._say("Someone has withdrawn, and is erased.")


def _visitor(request: web.Request) -> Visitor | None:
    query, secret = request.query, secret_of(request)
    if (outside := query.get("PROLIFIC_PID")) is not None:
        if not re.fullmatch(r"[A-Za-z0-9]{1,64}", outside.strip()):
            raise InputError("Your link holds no Prolific id", "Open the study from Prolific.")
        return Visitor("", outside.strip().lower(), secret)
    if "participant" in query:
        return Visitor(person_name(query["participant"]), "", secret)
    return None


def _address(request: web.Request) -> str:
    """Relative, so that it holds behind any proxy."""
    name = "PROLIFIC_PID" if "PROLIFIC_PID" in request.query else "participant"
    return f"?{request.rel_url.with_query({name: request.query[name]}).raw_query_string}"


def _id(person: str) -> str:
    return person.removeprefix(HUMAN_PREFIX)


@asynccontextmanager
async def serving_study(
    lab: Lab, study: Study, host: str, port: int, most: int, say: Callable[[str], None]
) -> AsyncIterator[str]:
    """Serve a study to at most this many people, and give its address."""
    pages = _StudyPages(lab, study, await lab.people.for_browsers(study), most, say)

    async def keep_tidy() -> None:
        while True:
            await asyncio.sleep(_TIDY_SECONDS)
            await asyncio.shield(pages.tidy(IDLE_SECONDS))

    routes = [web.get("/", pages.handle, allow_head=False), web.post("/", pages.handle)]
    tidying = asyncio.create_task(keep_tidy())
    try:
        async with listening(routes, host, port) as address:
            yield address
    finally:
        tidying.cancel()
        await pages.tidy(0)
