"""200 scripted participants in one served study, and 300 scripted votes in the app.

Each participant arrives within the first ten seconds, and takes one to three seconds over a page.
They share the machine with the server.
"""

import asyncio
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

PEOPLE, VOTES, VOTING_SECONDS = 200, 300, 5


def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))


def hidden(page: str) -> dict[str, str]:
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))


async def take_part(url: str, waits: list[float]) -> None:
    await asyncio.sleep(random.uniform(0, 10))
    async with session() as browser:
        page, fields = await (await browser.get(url)).text(), {"action": "begin"}
        while "You have finished" not in page:
            await asyncio.sleep(random.uniform(1, 3))
            began = time.perf_counter()
            page = await (await browser.post(url, data=hidden(page) | fields)).text()
            waits.append(1000 * (time.perf_counter() - began))
            fields = {"choice": "0", "text": "70"}


async def study(folder: Path) -> None:
    (folder / "p.toml").write_text('tasks = "everyday"\nlimit = 5\nfeedback = "each"')
    command = ["serve", "--protocol", folder / "p.toml", "--port", "0", "--db", folder / "a.db"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-m", "calibtui", *command], **pipes) as server:
        try:
            url, waits = server.stdout.readline().strip(), []
            await asyncio.gather(*(take_part(f"{url}{n}", waits) for n in range(PEOPLE)))
        finally:
            server.terminate()
    cuts = statistics.quantiles(waits, n=20)
    print(f"{len(waits)} pages: median {cuts[9]:.0f} ms, 95% in {cuts[18]:.0f} ms")


async def vote(url: str) -> None:
    await asyncio.sleep(random.uniform(0, VOTING_SECONDS))
    async with session() as phone:
        page = await (await phone.get(url)).text()
        await phone.post(url, data=hidden(page) | {"text": str(random.randint(0, 100))})


async def crowd(url: str) -> None:
    await asyncio.gather(*(vote(url) for _ in range(VOTES)))


async def room(folder: Path) -> None:
    from calibtui._tui.app import CalibApp
    from calibtui._tui.audience import audience_of
    from calibtui._tui.base import Launch

    async def longest_stall(done) -> float:
        stalls = []
        while not done():
            began = time.perf_counter()
            await asyncio.sleep(0.005)
            stalls.append(1000 * (time.perf_counter() - began - 0.005))
        return max(stalls)

    app = CalibApp(Launch(folder / "b.db", tour=True, temporary=True))
    async with app.run_test(size=(120, 36)) as pilot:
        for key in ("ctrl+n", "ctrl+s", "space", "space"):
            await asyncio.sleep(2)
            await pilot.press(key)
        end, audience = time.monotonic() + VOTING_SECONDS, audience_of(app)
        alone = await longest_stall(lambda: time.monotonic() > end)
        with subprocess.Popen([sys.executable, __file__, audience.address]) as phones:
            voting = await longest_stall(lambda: phones.poll() is not None)
        counted = len(audience.room.current.votes)
    print(f"{counted} votes. Longest stall: {voting:.0f} ms, {voting / alone:.1f}× that without")


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(crowd(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(study(Path(scratch)))
            asyncio.run(room(Path(scratch)))
