"""A screen that shows what the database holds, and keeps up as that grows."""

import asyncio
from contextlib import suppress

from rich.text import Text
from textual.widgets import Static

from calibtui._core.errors import CalibError
from calibtui._core.text import printable
from calibtui._store.history import change_stamp
from calibtui._tui.base import Page, in_background

_POLL_SECONDS = 1.0  # another copy of the app may be writing too


class StoredPage(Page):
    """Subclasses compose a Static of class `empty`, and implement `load`."""

    def __init__(self) -> None:
        super().__init__()
        self._wanted = asyncio.Event()

    async def load(self) -> None:
        raise NotImplementedError

    def reload(self) -> None:
        self._wanted.set()

    def repaint(self) -> None:
        self.reload()

    def show_instead(self, message: str | None, *, problem: bool = False) -> None:
        """Put a message in place of the content, or with None bring the content back."""
        self.set_class(message is not None, "-empty")
        if message is not None:
            colour = self.palette.bad if problem else ""
            self.query_one(".empty", Static).update(Text(printable(message), colour))

    def on_mount(self) -> None:
        in_background(self, self._keep_loaded)

    def on_screen_resume(self) -> None:
        self.reload()

    async def _keep_loaded(self) -> None:
        loaded = None
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._wanted.wait()
            wanted = self._wanted.is_set()
            self._wanted.clear()
            if not (wanted or self.is_active):
                continue
            try:
                stamp = await self.calib.store.read(change_stamp)
                if wanted or stamp != loaded:
                    await self.load()
                    loaded = stamp
            except CalibError as error:
                loaded = None
                self.show_instead(str(error), problem=True)
