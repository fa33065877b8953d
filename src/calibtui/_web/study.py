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
class _Visit:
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
        self._visits: dict[Visitor, _Visit] = {}
        self._needs_scrub = False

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

        def is_idle(visitor: Visitor, visit: _Visit) -> bool:
            declined = visit.work.done() and not visit.admitted
            idle = now - visit.seen
            return idle >= idle_seconds or (declined and idle >= _TIDY_SECONDS)

        await self._end_visits(is_idle)
        if self._needs_scrub:
            self._needs_scrub = False
            try:
                await self._people.scrub()
            except CalibError as error:
                self._needs_scrub = True
                self._say(
                    f"{error.cause}. A withdrawn person's answers may still be recoverable from "
                    "the file. If this goes on, erase any id to rewrite it."
                )

    async def _get(self, request: web.Request, visitor: Visitor) -> web.Response:
        person, visit = await self._find(visitor)
        if person and "withdraw" in request.query:
            return page(request, "withdraw.html", back=_address(request))
        if visit is None:  # only a press enrols, or a link's preview would use up the id
            return page(request, "begin.html", stopped=False)
        visit.host.expire()
        await visit.settled()
        host, links = visit.host, {"withdraw": person and f"{_address(request)}&withdraw=1"}
        if visit.ending:
            url = self._study.completion_url
            return page(request, "end.html", ending=visit.ending, completion_url=url, **links)
        if visit.work.done():
            return page(request, "begin.html", stopped=True, **links)
        if (screen := host.screen) is None:
            return page(request, "wait.html")
        screen.note_shown()
        shown = {"host": host, "screen": screen, "longest": LONGEST_ANSWER, **links}
        if screen.page:
            return page(request, "page.html", **shown)
        if screen.clock.paused:
            return page(request, "paused.html", **shown)
        return page(request, "item.html", said=you_said(host.events), **shown)

    async def _post(
        self, request: web.Request, visitor: Visitor, form: Mapping[str, str]
    ) -> web.Response:
        action, fresh = form.get("action"), visitor not in self._visits
        if action in ("left", "back"):  # from the page's script, and no reason to start a sitting
            if not fresh:
                self._visits[visitor].host.note_seen(form)
            return web.Response(status=204)
        if action == "begin" and "key" in request.query:
            await self._people.accept_invitation(visitor, request.query["key"])
        person, visit = await self._find(visitor)
        if action == "withdraw":
            if person:
                await self._withdraw(person)
            text = "You have withdrawn, and your answers are deleted. You may close this page."
            return message(request, 200, "Withdrawn", text)
        if action == "begin" and (visit is None or visit.work.done()):
            if not person and await self._is_full():
                return message(request, 403, "The study is full", "Thank you for your interest.")
            if (visit := self._visits.get(visitor)) is None or visit.work.done():
                visit = self._start_visit(visitor, person)
        elif visit and fresh:
            visit.host.notice = _RESTARTED
        elif visit:
            await visit.host.submit(form)
        if visit:
            await visit.settled()  # so the next page confirms that the answer is stored
        url = self._study.completion_url
        leaving = url and visit and visit.ending and visit.ending.completed
        return web.Response(status=303, headers={"Location": url if leaving else _address(request)})

    async def _find(self, visitor: Visitor) -> tuple[str, _Visit | None]:
        """Return the person whom this browser may answer as, if any, and their sitting."""
        was_admitted = visitor in self._visits and self._visits[visitor].admitted
        person = await self._people.recognise(visitor)
        if was_admitted and not person:  # they have been erased
            await self._end_visits(lambda other, visit: other == visitor)
        elif person and visitor not in self._visits:
            await self._end_visits(lambda other, visit: other != visitor and visit.person == person)
            if visitor not in self._visits:
                self._start_visit(visitor, person)
        if (visit := self._visits.get(visitor)) and person and not visit.admitted:
            visit.admitted = True
            self._say(f"{_id(person)} has begun.")
        return person, visit

    async def _is_full(self) -> bool:
        """Those who are still reading the consent page have a place kept."""
        enrolled = await self._people.headcount(self._study.name)
        deciding = sum(not (visit.admitted or visit.work.done()) for visit in self._visits.values())
        return enrolled + deciding >= self._most

    def _start_visit(self, visitor: Visitor, known: str) -> _Visit:
        person = known or visitor.person or f"{HUMAN_PREFIX}w{secrets.randbelow(10**10):010}"
        self._visits[visitor] = visit = _Visit(person, admitted=bool(known))
        sitting = self._new_sitting(person, visit.host, visitor)
        visit.host.save = sitting.save

        async def sit() -> None:
            try:
                visit.ending = await sitting.run()
                if visit.ending.completed and not visit.ending.already:
                    self._say(f"{_id(person)} has finished.")
            except CalibError as error:
                self._say(f"{_id(person)} was stopped: {error}")
            except Exception:  # one person's trouble must not end the others' sittings
                self._say(f"{_id(person)} met a bug in calibtui:\n{traceback.format_exc()}")
            finally:
                visit.host.ready.set()

        visit.work = asyncio.create_task(sit())
        return visit

    async def _end_visits(self, wanted: Callable[[Visitor, _Visit], bool]) -> None:
        leaving = {who: visit for who, visit in self._visits.items() if wanted(who, visit)}
        for visit in leaving.values():
            if not visit.work.cancelling():
                visit.work.cancel()
        if leaving:
            await asyncio.wait([visit.work for visit in leaving.values()])
        for who, visit in leaving.items():
            if self._visits.get(who) is visit:  # and not a newer one
                del self._visits[who]

    async def _withdraw(self, person: str) -> None:
        await self._end_visits(lambda visitor, visit: visit.person == person)
        await self._people.erase(person, scrub=False)
        self._needs_scrub = True
        self._say("Someone has withdrawn, and their answers are deleted.")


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
