"""A stand-in for a browser without scripts, and a study for it to take. No answer is a person's."""

import html
import re
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp

from calibtui._lab.lab import Lab
from calibtui._lab.people import choose_study
from calibtui._web.study import serving_study


class Tab:
    """Tabs that are made from one another share their cookie."""

    def __init__(self, session, url):
        self.session, self.url = session, url
        self.html, self.status, self.headers, self.seen = "", 0, {}, []

    @property
    def title(self):
        return html.unescape(re.search(r"<title>(.*?)</title>", self.html)[1])

    @property
    def text(self):
        return " ".join(html.unescape(re.sub(r"<[^>]+>", "", self.html)).split())

    @property
    def hidden(self):
        return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', self.html))

    async def load(self, url=None):
        return await self._take(self.session.get(url or self.url))

    async def send(self, **fields):
        form = self.hidden | {name: str(value) for name, value in fields.items()}
        await self._take(self.session.post(self.url, data=form, allow_redirects=False))
        if self.status == 303 and self.headers["Location"].startswith("?"):
            await self.load()
        return self

    async def begin(self):
        await self.load()
        return await self.send(action="begin")

    def copy(self):
        other = Tab(self.session, self.url)
        other.html = self.html
        return other

    async def _take(self, request):
        async with request as response:
            self.html, self.status = await response.text(), response.status
            self.headers = response.headers
        self.seen.append(self.html)
        return self


@asynccontextmanager
async def browsers():
    """Gives a function that opens an address in a browser of its own."""
    sessions = []

    def new(url):
        sessions.append(aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)))
        return Tab(sessions[-1], url)

    try:
        yield new
    finally:
        for session in sessions:
            await session.close()


def protocol(text):
    Path("p.toml").write_text(text, encoding="utf-8")
    return choose_study("p.toml")


@asynccontextmanager
async def served(study, most=1000, db="a.db"):
    """Gives the study's address, and what the researcher has been told."""
    lab, said = Lab(db), []
    try:
        async with serving_study(lab, study, "127.0.0.1", 0, most, said.append) as address:
            yield address, said
    finally:
        await lab.close()


async def answer_all(tab, percent=70, choice=0, typed="42"):
    """Go on to the end, with the same answer wherever one is asked for."""
    while "screen" in tab.hidden and tab.status == 200:
        asks_number = 'id="percent"' in tab.html
        await tab.send(text=percent if asks_number else typed, choice=choice, seconds=0)
    return tab
