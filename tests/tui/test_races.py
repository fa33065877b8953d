"""Keys that arrive while something else is opening or closing."""

import asyncio
import inspect
from unittest import mock

import pytest
from rich.style import Style
from support.app import running_app
from textual._context import visible_screen_stack
from textual.events import Click, MouseDown, Resize
from textual.geometry import Size
from textual.widgets import OptionList

from calibtui._core.background import finish_despite_cancel
from calibtui._tui.help import Help, KeyPalette, _Keys
from calibtui._tui.person.editor import Editor
from calibtui._tui.widgets.dialogs import Field, Form, ProgressDialog
from calibtui._tui.widgets.lists import Menu
from calibtui._tui.widgets.table import RowTable


async def test_work_that_ends_under_help_closes_its_own_dialog_and_answers_once():
    async with running_app() as app:
        done, answers = asyncio.Event(), []
        working = ProgressDialog("Waiting for [b] [/x]", lambda report: done.wait())
        await app.app.push_screen(working, answers.append)
        await app.see("Waiting for [b] [/x]")
        await app.press("f1")
        done.set()
        await app.pilot.pause()
        working.dismiss(None)
        assert isinstance(app.app.screen, Help)
        await app.press("escape")
        await app.until(lambda: answers)
        working.dismiss(None)
        assert answers == [True] and len(app.app.screen_stack) == 1


async def test_work_that_quitting_overtakes_is_closed_and_so_prints_no_warning():
    async with running_app() as app:
        app.app.spawn(work := asyncio.sleep(60))
        app.app.workers.cancel_node(app.app)
    assert inspect.getcoroutinestate(work) == inspect.CORO_CLOSED


async def test_quitting_lets_work_that_was_just_stopped_record_its_ending():
    async def work():
        try:
            await asyncio.sleep(60)
        finally:
            await closing.wait()
            await asyncio.sleep(0.05)
            recorded.append("interrupted")

    closing, recorded = asyncio.Event(), []
    async with running_app() as app:
        stopped = app.app.start_task(work(), lambda: None)
        app.app.start_task(asyncio.sleep(60), closing.set)
        await asyncio.sleep(0)
        stopped.cancel()
    assert recorded == ["interrupted"]
    await app.app.action_go("history")  # a key that was still on its way
    assert app.app.current_mode == "picker"


async def test_quitting_keeps_the_database_open_until_a_screens_work_has_ended():
    async def work():
        try:
            await asyncio.sleep(60)
        finally:
            await finish_despite_cancel(ending())

    async def ending():
        await asyncio.sleep(0.3)
        recorded.append(await app.app.lab.episodes.change_stamp())

    recorded = []
    async with running_app() as app:
        app.app.spawn(work(), app.app.screen)  # as the lobby's solving pass is
        await app.pilot.pause()
    assert len(recorded) == 1


@pytest.mark.parametrize("delay", [1e-9, 0, -1e-3])
async def test_a_timer_that_is_late_from_the_start_fires_once(delay):
    """Frames wait on such timers, and so does a notice that expires as it is mounted."""
    async with running_app() as app:
        fired = []
        app.app.set_timer(delay, lambda: fired.append(True))
        await app.until(lambda: fired)
        await app.pilot.pause()
        assert fired == [True]


async def test_no_work_goes_on_to_mount_a_widget_once_the_app_is_quitting():
    async def work():
        await quitting.wait()
        went_on.append(True)

    quitting, went_on = asyncio.Event(), []
    async with running_app() as app:
        app.app.start_task(work(), app.app.exit)  # as a participant's sitting ends
        app.app.spawn(work())
        await app.pilot.pause()
        quitting.set()
        app.app.action_interrupt()
    assert not went_on and app.app.return_code == 130


async def test_work_that_is_asked_for_after_quitting_never_starts():
    async def work():
        started.append(True)

    started = []
    async with running_app() as app:
        app.app.exit()
        app.app.spawn(work())
        await asyncio.sleep(0.05)
    assert not started


async def test_a_form_that_closes_while_it_is_submitted_reads_no_values():
    read = []
    async with running_app() as app:
        await app.app.push_screen(form := Form("Count", [Field("count", "Count")], read.append))
        await form.dismiss()
        await form._submit()
    assert not read


async def test_the_palette_can_close_while_it_searches(monkeypatch):
    async def held(self):
        began.set()
        try:
            await asyncio.sleep(60)
        finally:
            widgets_left.append(len(palette.query("CommandList")))

    began, widgets_left = asyncio.Event(), []
    monkeypatch.setattr(KeyPalette, "_gather_commands", lambda self, _: self.run_worker(held(self)))
    async with running_app() as app:
        await app.app.push_screen(palette := KeyPalette())
        await began.wait()
        await app.app.pop_screen()
    assert widgets_left == [1]  # it was stopped while it still had its list


async def test_textuals_own_lists_and_the_editor_survive_having_no_room():
    async with running_app() as app:
        form = Form("Choose", [Field("one", "One", "a", options=("a", "b"))], dict)
        for screen in (form, KeyPalette()):
            await app.app.push_screen(screen)
            options = screen.query_one(OptionList)
            options.display = False
            options.set_options(["a", "b"]).highlighted = 0
            options.action_page_down()
            assert options.highlighted == 0
            await app.app.pop_screen()

        editor = Editor()
        editor.display, editor.placeholder = False, "Open a file"
        await app.app.screen.mount(editor)
        assert list(editor.render_line(0)) == []


async def test_a_choice_from_the_palette_does_nothing_once_its_screen_has_closed():
    async with running_app() as app:
        read = []
        await app.app.push_screen(form := Form("Say", [Field("text", "")], read.append))
        await app.pilot.pause()
        (submit,) = [hit async for hit in _Keys(form).discover() if "Accept" in hit.text]
        await submit.command()
        await app.until(lambda: not form.is_attached)
        await submit.command()
        assert read == [{"text": ""}]


async def test_a_click_on_a_widget_that_has_just_gone_selects_nothing(monkeypatch):
    async with running_app() as app:
        screen, gone = app.app.screen, Editor()
        await screen.mount(gone)
        await app.pilot.pause()
        x, y = map(int, gone.region.center)
        assert screen.get_widget_at(x, y)[0] is gone
        monkeypatch.setattr(
            screen._compositor, "reflow", mock.MagicMock()
        )  # not yet laid out again
        await gone.remove()
        screen._forward_event(MouseDown(None, x, y, 0, 0, 1, False, False, False))
        assert not screen.selections


async def test_keys_in_a_list_with_no_rows_or_no_room_choose_nothing():
    async with running_app() as app:
        hidden = Menu("one", "two")
        hidden.display, hidden.highlighted = False, 0
        await app.app.screen.mount(hidden)
        await hidden.run_action("page_down")
        assert hidden.highlighted == 0
        gone = Style(meta={"option": 2})
        hidden.post_message(Click(hidden, 0, 0, 0, 0, 1, False, False, False, style=gone))

        await app.app.screen.mount(bare := RowTable(), before=0)
        bare.styles.height = 3
        await app.pilot.pause()
        assert await app.pilot.click(bare)  # on a heading that has no columns yet

        await app.press("f4")
        await app.until(lambda: app.app.current_mode == "history")
        await app.app.screen.query_one("DataTable").run_action("cursor_up")
        await app.press("enter", "e")
        assert app.app.current_mode == "history" and len(app.app.screen_stack) == 1


async def test_no_dialog_is_drawn_behind_one_that_it_covers():
    async with running_app(size=(40, 12)) as app:
        first = app.app.screen
        dialogs = [ProgressDialog("Waiting", lambda _: asyncio.sleep(60)) for _ in range(3)]
        for dialog in dialogs:
            await app.app.push_screen(dialog)
        visible_screen_stack.set(app.app._background_screens)  # as a look under the mouse does
        assert dialogs[0].render().screen is first


async def test_two_resizes_that_wait_together_end_at_the_terminals_size():
    async with running_app(size=(100, 30)) as app:
        screen, sizes = app.app.screen, []

        def note(_):
            sizes.append(screen.outer_size)
            if len(sizes) == 20:  # or they would take turns for ever
                screen._screen_resized = lambda _: None

        screen.screen_layout_refresh_signal.subscribe(screen, note, immediate=True)
        with mock.patch.object(app.app, "_batch_count", 1):  # as while a screen opens
            for size in Size(20, 6), Size(100, 30):
                screen.post_message(Resize(size, size))
                screen.call_later(lambda: None)
            await asyncio.sleep(0.05)
        await app.pilot.pause()
        assert 0 < len(sizes) < 20 and screen.outer_size == (100, 30)


async def test_a_crash_prints_no_local_variable(capfd):
    def crash():
        key = "sk-" + "planted"[::-1]
        raise RuntimeError(len(key))

    with pytest.raises(RuntimeError):
        async with running_app() as app:
            app.app.call_next(crash)
            await app.until(lambda: app.app.return_code)
    printed = capfd.readouterr().err
    assert "bug in calibtui" in printed and "detnalp" not in printed
