"""Holds a participant's answer while the database cannot take it, and tells them so."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from calibtui._core.errors import StoreError
from calibtui._experiments.people.host import Page as PageText
from calibtui._tui.base import BaseApp, MainScreen
from calibtui._tui.person.pages import PageScreen

RETRY, GIVE_UP = "Try again", "Stop, and lose what is not saved"
_HELD = "Your latest work is held, but not saved yet. Please tell whoever runs the study."


@contextmanager
def holding_unsaved_answers(app: BaseApp) -> Iterator[None]:
    """Within it, a write that fails waits behind a page. Giving up cancels the calling task."""
    sitting = asyncio.current_task()
    assert sitting is not None

    async def ask_to_retry(error: StoreError) -> bool:
        if await _choice(app, error) == RETRY:
            return True
        app.store.ask_to_retry = None
        app.failure = StoreError(f"The last of the work was not saved. {error.cause}", error.hint)
        sitting.cancel()
        return False

    app.store.ask_to_retry = ask_to_retry
    try:
        yield
    except StoreError:
        if sitting.cancelling():  # it met the same trouble again on its way out
            raise asyncio.CancelledError from None
        raise
    finally:
        app.store.ask_to_retry = None


async def _choice(app: BaseApp, error: StoreError) -> str | None:
    """None if the app closes first. It cannot cancel us, since a write is never cut in two."""
    if not app.is_running:
        return None
    if isinstance(app.screen, MainScreen):
        app.screen.before_help()  # stops the clock
    page = PageText("Not saved yet", f"{_HELD}\n\n{error}", (RETRY, GIVE_UP))
    answer = asyncio.ensure_future(app.answer_to(PageScreen(page, None, 0.0)))
    while app.is_running and not answer.done():
        await asyncio.wait([answer], timeout=0.1)
    return None if answer.cancel() else answer.result()
