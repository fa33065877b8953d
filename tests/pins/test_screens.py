"""The text of the main screens at two sizes, on the released database."""

import asyncio
import re
from contextlib import suppress

import pytest
from pins.golden import DATABASE, copy_release, held_text, pin_text, rewriting
from support.app import running_app

_TIME = re.compile(r"\d\d \w{3} \d\d:\d\d")
_LOCAL = re.compile(r"(?<=local/…)[^│▁-█]*")  # whether it is installed


def text_of(app):
    text = _LOCAL.sub(lambda found: " " * len(found[0]), _TIME.sub("dd Mmm hh:mm", app.text))
    return "".join(line.rstrip() + "\n" for line in text.splitlines())


@pytest.mark.parametrize("size", [(80, 24), (120, 40)], ids=["80x24", "120x40"])
async def test_screens(size):
    copy_release()
    launch = {"sandbox": "none", "model": "sim/expert", "tasks": "./toy"}
    async with running_app(size, DATABASE, **launch) as app:

        async def pin_screen(screen):
            """Panels fill in one by one, so wait for the golden text before comparing."""
            name = f"screens/{screen}-{size[0]}x{size[1]}"
            if rewriting():
                await asyncio.sleep(3)
            else:
                with suppress(AssertionError):
                    await app.until(lambda: text_of(app) == held_text(name), seconds=30)
            pin_text(name, text_of(app))

        await pin_screen("picker")
        await app.press("f4")
        await pin_screen("history")
        await app.press(*["down"] * 17)  # a repository task, with MID and a note
        await app.press("enter")
        await pin_screen("episode")
        if size == (120, 40):  # at 80×24, how far its list has scrolled varies
            await app.press("f5")
            await pin_screen("analysis")
        await app.press("f6")
        await pin_screen("games")
        await app.press("enter")
        await pin_screen("game")
