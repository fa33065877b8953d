"""What we override of Textual's internals is still as it was when the override was written."""

import asyncio
import hashlib
import inspect
import signal
from unittest import mock

import pytest
from support.app import running_app
from support.reach import tui_classes
from textual.containers import Vertical
from textual.drivers.linux_driver import LinuxDriver
from textual.widgets import Static

from calibtui._tui.base import Dialog
from calibtui._tui.textual_fixes import Driver

# Each overridden method, with the start of the SHA-256 of Textual's source for it.
OVERRIDDEN = {
    "App._fatal_error": "2474616c",
    "App._replace_screen": "6296dfc7",
    "CommandPalette._refresh_command_list": "09d737ad",
    "DataTable._on_click": "d46f17d2",
    "LinuxDriver._sigcont_application": "1d7463a7",
    "LinuxDriver.start_application_mode": "7c41f5ba",
    "OptionList._move_page": "85f7f330",
    "OptionList._on_click": "5ceb90ee",
    "Screen._invoke_later": "d59e2de3",
    "Screen._screen_resized": "9ac8cd9d",
    "Stylesheet._parse_rules": "2f1c2d22",
    "Timer._run": "60c942a8",
}


def overridden_methods():
    found = {LinuxDriver.start_application_mode}  # which writes to the `_file` that we replace
    for kind in tui_classes():
        bases = [base for base in kind.__mro__ if base.__module__.startswith("textual.")]
        for name, ours in vars(kind).items():
            if inspect.isfunction(ours) and name.startswith("_") and not name.endswith("__"):
                found.update([vars(base)[name] for base in bases if name in vars(base)][:1])
    return found


def test_textual_has_not_changed_a_private_method_that_we_override():
    found = {
        method.__qualname__: hashlib.sha256(inspect.getsource(method).encode()).hexdigest()[:8]
        for method in overridden_methods()
    }
    assert found == OVERRIDDEN, "Check that each override that differs still works, and is needed."


async def test_a_continue_signal_restarts_the_terminal_only_after_a_suspension():
    with mock.patch.object(signal, "signal") as handlers, mock.patch("sys.__stdin__"):
        driver = Driver(mock.Mock())
    on_continue = dict(call.args for call in handlers.call_args_list)[signal.SIGCONT]
    with mock.patch.object(driver, "start_application_mode") as start:
        on_continue()
        assert not start.called
        driver._must_signal_resume = True
        on_continue()
        assert start.called


async def test_the_palette_survives_a_search_that_ends_after_its_list_has_gone():
    async with running_app() as app:
        await app.press("ctrl+p")
        await app.see("Switch between dark and light")
        palette = app.app.screen
        listed = palette.query_one("CommandList")
        await listed.remove()
        palette._refresh_command_list(listed, [], True)
        assert listed.option_count > 0


class Querying(Dialog):
    """Looks for its widget on mounting, and again after the next refresh."""

    def compose(self):
        yield Vertical(Static(id="inner"))

    def on_mount(self):
        self.looked = [self.query_one("#inner")]

    def look(self):
        self.looked.append(self.query_one("#inner"))


@pytest.mark.parametrize("turns", range(6))
async def test_a_dialog_can_be_closed_at_any_moment_of_opening(turns):
    async with running_app() as app:
        app.app.push_screen(dialog := Querying())
        for _ in range(turns):
            await asyncio.sleep(0)
        await app.app.pop_screen()
        assert len(dialog.looked) == 1 and not dialog.is_attached


async def test_what_a_closed_dialog_left_for_the_next_refresh_is_dropped():
    async with running_app() as app:
        await app.app.push_screen(dialog := Querying())
        await app.app.pop_screen()
        app.app.screen._invoke_later(dialog.look, dialog)
        await app.app.screen._invoke_and_clear_callbacks()
        assert len(dialog.looked) == 1
