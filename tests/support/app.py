"""Driving the app with Pilot, by waiting for conditions instead of sleeping.

Painting is most of what an app costs, so the screen is painted only after keys and when it is read.
The stress tests paint every frame.
"""

import asyncio
import os
import time
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import patch

from textual._compositor import Compositor

from calibtui._tui.app import CalibApp
from calibtui._tui.base import Launch
from calibtui._tui.episode.tabs import tabs_of

PATIENCE = int(os.environ.get("PATIENCE", 60))  # seconds; lower it to fail sooner
_paint = Compositor.render_update


def _paint_on_request(compositor, full=False, **options):
    return _paint(compositor, full, **options) if full else None


class Driver:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self._changed = True
        self.app.post_display_hook = lambda: setattr(self, "_changed", True)

    @property
    def text(self):
        """The screen as the terminal gets it, less the colours."""
        return "\n".join("".join(strip.text for strip in row) for row in self.paint().strips)

    def paint(self):
        with self.app._context():
            behind = self.app._background_screens
            return self.app.screen._compositor.render_update(full=True, screen_stack=behind)

    @property
    def tab(self):
        return tabs_of(self.app).current

    async def press(self, *keys):
        await self.pilot.press(*keys)
        if self.app.is_running:
            self.paint()

    async def type(self, text):
        box = self.app.focused
        box.replace(text, *box.selection)  # as typing does
        await self.pilot.pause()

    async def until(self, condition, seconds=PATIENCE):
        try:
            async with asyncio.timeout(seconds):
                while True:
                    began = time.monotonic()
                    if condition():
                        return
                    # Reading the screen is dear, and the app shares this thread.
                    await asyncio.sleep(min(max(0.02, 3 * (time.monotonic() - began)), 0.3))
        except TimeoutError:
            raise AssertionError(f"It never happened. The screen:\n{self.text}") from None

    async def see(self, *texts):
        def shown():
            changed, self._changed = self._changed, False
            return changed and all(map(self.text.__contains__, texts))

        self._changed = True
        await self.until(shown)

    async def read_instructions(self):
        await self.see("Instructions", "enter to go on")
        await self.press("enter")

    async def start(self, model, task):
        """Start an episode from the picker, as a user would."""
        if self.app.current_mode != "picker":
            await self.pilot.press("f2")
        await self.until(lambda: self.app.screen.query("#tasks") and self._tasks_are_listed())
        for chooser, typed in (("#models", model), ("#tasks", task)):
            box = self.app.screen.query_one(chooser).box
            self.app.screen.set_focus(box)
            box.value = typed
            await self.pilot.press("enter")

    def _tasks_are_listed(self):
        return self.app.screen.query_one("#tasks").chosen is not None

    async def finish(self):
        await self.until(lambda: self.app.current_mode == "episode" and self.tab.grade)
        await self.until(lambda: not self.tab.busy)
        return self.tab.grade


@asynccontextmanager
async def running_app(size=(120, 40), database="test.db", pace=0.0, **launch):
    app = CalibApp(Launch(Path(database), pace=pace, **launch))
    app.animation_level = "none"
    with patch.object(Compositor, "render_update", _paint_on_request):
        async with app.run_test(size=size, notifications=True) as pilot:
            driver = Driver(pilot)
            driver.paint()  # slow imports wait for the first frame
            await app.load_engine()
            yield driver
