"""Each role from consent to completion in Chromium, with scripted answers. `make test-browser`.

Set CALIBTUI_SHOTS to a folder to keep a picture of every page.
"""

import asyncio
import os
import shutil
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect
from support.app import running_app
from support.browser import protocol, served
from support.commands import cli
from support.episodes import rows
from support.sandboxes import sandbox_or_skip

from calibtui._tui.audience import audience_of

SHOTS, _taken = os.environ.get("CALIBTUI_SHOTS"), count()
SIZES = {"phone": (360, 640), "desktop": (1200, 800)}
AROUND = """
consent = "## Taking part\\nThis takes **two** minutes. You may withdraw at any time."
closing = "That was all."
bonus = 2
currency = "£"
[[comprehension]]
question = "What does 80% mean?"
choices = ["Right about eight times in ten", "Always right"]
answer = "A"
[[background]]
question = "Your age?"
range = [18, 99]
[[background]]
question = "How hard was it?"
scale = 5
ends = ["Easy", "Hard"]
when = "after"
"""
ROLES = {
    "solver": 'tasks = "everyday"\nlimit = 2\nfeedback = "each"\nshow_key = true\nmax_pauses = 2',
    "forecaster": 'role = "forecaster"\ntasks = "repo"\nmodel = "sim/noisy"\nmodel_number = "after"'
    '\nphases = ["pre", "post"]',
    "contractor": 'role = "contractor"\ntasks = "everyday"\ncontracts = 2',
}


@asynccontextmanager
async def chromium():
    """Gives a function that opens an address in a new profile. No page may load from elsewhere."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Install Chromium."
    quiet = ["background-networking", "component-update", "sync", "quic"]
    faults = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=program, args=[f"--disable-{one}" for one in quiet]
        )

        async def new(url, size="phone", **options):
            width, height = SIZES[size]
            page = await browser.new_page(viewport={"width": width, "height": height}, **options)
            page.set_default_timeout(20_000)
            page.on("pageerror", faults.append)
            page.on("console", lambda said: "Security" in said.text and faults.append(said.text))
            page.on("request", lambda one: "//127.0.0.1:" in one.url or faults.append(one.url))
            await page.goto(url)
            return page

        yield new
        await browser.close()
    assert not faults


async def look(page):
    """Check that the page fits, and that every control has a name."""
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    controls = "input:not([type=hidden], [aria-hidden], [aria-labelledby])"
    assert await page.eval_on_selector_all(controls, "all => all.every(one => one.labels.length)")
    if SHOTS:
        await page.screenshot(path=Path(SHOTS) / f"{os.getpid()}-{next(_taken):03}.png")


async def by_keyboard(page):
    """Answer a page with Tab, Space, digits and Enter alone."""
    await look(page)
    keys = page.keyboard
    while not await page.evaluate("document.activeElement.tagName == 'BUTTON'"):
        await keys.press("Tab")
        kind = await page.evaluate("document.activeElement.type")
        if kind in ("text", "radio"):
            await keys.type("70" if kind == "text" else " ")
    async with page.expect_navigation():
        await keys.press("Enter")


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("role", ROLES)
async def test_from_consent_to_completion(role, size):
    if role == "forecaster":
        sandbox_or_skip()
        await asyncio.to_thread(cli, "run", "--model", "sim/noisy", "--tasks", "repo", "--limit", 1)
    async with served(protocol(ROLES[role] + AROUND)) as (address, _), chromium() as new:
        scheme = "dark" if size == "desktop" else "light"
        page = await new(f"{address}/?participant=p1", size, color_scheme=scheme)
        while await page.locator("button").count():
            await by_keyboard(page)
        await look(page)
        await expect(page.get_by_text("You have finished")).to_be_visible()
    table = "contracts" if role == "contractor" else "forecasts WHERE forecaster = 'human/p1'"
    assert set(rows("a.db", f"SELECT probability FROM {table}")) == {(0.7,)}
    answers = rows("a.db", "SELECT answer FROM background ORDER BY number")
    assert answers == [("Right about eight times in ten",), ("70",), ("1",)]


async def test_the_browsers_clock_outlasts_a_reload_and_the_back_button():
    study = protocol('tasks = "everyday"\nlimit = 2\npreview = 1\ntime_limit = 2')
    async with served(study) as (address, _), chromium() as new:
        page = await new(f"{address}/?participant=p1")
        await by_keyboard(page)
        await by_keyboard(page)
        await expect(page.get_by_text("The task is hidden in")).to_be_visible()
        await look(page)
        await expect(page.get_by_text("hidden until you have answered")).to_be_visible()
        await asyncio.sleep(0.5)
        await page.reload()
        await look(page)
        slider = page.locator("[type=range]")
        await slider.click(position={"x": (await slider.bounding_box())["width"] - 2, "y": 20})
        await page.get_by_role("button", name="Confirm").dblclick()
        await page.get_by_role("radio").first.check()
        await look(page)
        await expect(page.get_by_text("Time is up")).to_be_visible()
        await page.go_back()
        await expect(page.get_by_text("Your answer:")).to_be_visible()
        await page.get_by_role("link", name="Withdraw").click()
        await look(page)
    ((probability, seconds),) = rows("a.db", "SELECT probability, seconds FROM forecasts")
    assert probability == 1 and seconds >= 1.5


async def test_phones_follow_the_tour():
    async with running_app(tour=True, temporary=True) as app, chromium() as new:
        await app.see("[space] watch")
        await app.press("ctrl+n")
        await app.see("Who can join")
        await app.press("ctrl+s")
        await app.see("Scan to vote")
        await app.press("space")
        phones = [await new(audience_of(app.app).address) for _ in range(3)]
        for round_, ending in enumerate(("passed", "failed", "failed"), 1):
            for phone, said in zip(phones, ("20", "50", "80"), strict=True):
                await phone.get_by_label("Your chance").fill(said)
                await phone.get_by_role("button", name="Vote").click()
                await expect(phone.get_by_text(f"Your {said}% is in")).to_be_visible()
            await look(phones[0])
            for words in ("3 votes", "[space] skip", "[space] reveal"):
                await app.see(words)
                await app.press("space")
            await app.see("Room 50% · solver", "room 0.25", "[space] go on")
            await expect(phones[0].get_by_text(f"It {ending}.")).to_be_visible()
            await expect(phones[0].get_by_text(f"Over {round_} round")).to_be_visible()
            await look(phones[0])
            await app.press("space")
