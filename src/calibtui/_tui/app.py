"""The app: its screens, its global keys, and what it does at start-up."""

from __future__ import annotations

import asyncio
import gc
import importlib
import shutil
import signal
import subprocess
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.binding import Binding
from textual.screen import ModalScreen, Screen

from calibtui._core.errors import CalibError
from calibtui._lab.models import Question, environment_without_keys
from calibtui._runs.frontend import Frontend
from calibtui._tui.base import BaseApp, Launch, MainScreen, in_background, key, with_priority
from calibtui._tui.widgets.bars import NAVIGATION
from calibtui._tui.widgets.dialogs import ConfirmDialog, TrustDialog, wait_in_dialog

if TYPE_CHECKING:
    from pathlib import Path

    from calibtui._core.background import OnProgress
    from calibtui._experiments.people.study import Study
    from calibtui._lab.analysis import Scope


_SCREENS = {
    "picker": ("calibtui._tui.picker.screen", "PickerScreen"),
    "episode": ("calibtui._tui.episode.screen", "EpisodeScreen"),
    "history": ("calibtui._tui.history", "HistoryScreen"),
    "analysis": ("calibtui._tui.analysis.screen", "AnalysisScreen"),
    "game": ("calibtui._tui.game.lobby", "LobbyScreen"),
    "people": ("calibtui._tui.person.people", "PeopleScreen"),
    "study": ("calibtui._tui.study.screen", "StudiesScreen"),
}
_COPIERS = (["pbcopy"], ["wl-copy"], ["xclip", "-selection", "clipboard"])
_EXIT_INTERRUPTED = 130
_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def _screen(place: str) -> Screen[Any]:
    module, name = _SCREENS[place]
    screen: Screen[Any] = getattr(importlib.import_module(module), name)()
    return screen


async def _import_on_thread(module: str) -> None:
    """Import a module while keys still answer."""
    await asyncio.to_thread(importlib.import_module, module)


class CalibApp(BaseApp):
    TITLE = "calibtui"
    CSS_PATH = ["app.tcss", "picker/screen.tcss"]  # other screens load theirs when first shown
    DEFAULT_MODE = "picker"
    MODES = {place: partial(_screen, place) for place in _SCREENS}
    BINDINGS = [
        key("f1,question_mark", "help", "help", "Show help and all keys"),
        *(
            key(shortcut, f"go('{place}')", name, meaning, show=False)
            for place, (shortcut, name, meaning) in NAVIGATION.items()
        ),
        key("f9", "test_yourself", "test yourself", "Test yourself, on ten questions", show=False),
        key("ctrl+t", "switch_theme", "theme", "Switch between dark and light", show=False),
        with_priority(
            key("f12", "save_screen", "screenshot", "Save this screen as SVG", show=False)
        ),
        with_priority(
            key("ctrl+q", "quit", "quit", "Quit, keeping all that was recorded", show=False)
        ),
        ("ctrl+c", "interrupt"),
        with_priority(key("space", "next_step", "go on", "Go on with the tour", show=False)),
        with_priority(key("ctrl+x", "leave_tour", "leave tour", "Leave the tour, and explore")),
    ]

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch, Frontend(self.say, self._wait_on, self._ask_trust, self._confirm))
        # A full collection walks every imported module, which would stall a frame by 0.2 s.
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)

    async def _wait_on(self, title: str, work: Callable[[OnProgress], Awaitable[None]]) -> None:
        await wait_in_dialog(self, title, work)

    async def _ask_trust(self, question: Question) -> bool:
        # A participant is not the key's owner.
        return not self.locked and bool(await self.answer_to(TrustDialog(question)))

    async def _confirm(self, action: str, question: str) -> bool:
        return not self.locked and bool(await self.answer_to(ConfirmDialog(action, question)))

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text)
        if not self.is_headless:
            self.run_worker(partial(_copy_with_system_tool, text), thread=True)
        self.notify("Copied.", timeout=4)

    def get_key_display(self, binding: Binding) -> str:
        if binding.key == "question_mark":
            return "F1"  # the one that also works while typing
        shown = super().get_key_display(binding)
        return shown.upper() if shown[1:].isdigit() else shown

    async def load_engine(self) -> None:
        await _import_on_thread(_SCREENS["episode"][0])

    def on_mount(self) -> None:
        if not self.is_headless:
            for stop in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(stop, self.exit)

    def on_ready(self) -> None:
        self.spawn(self._check_machine())
        if self.launch.playlist:
            self.spawn(self._start_playlist())
        if self.launch.tour:
            self._tour = in_background(self, self._give_tour)
        if self.launch.sitting:
            self.spawn(self._start_sitting(*self.launch.sitting))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("next_step", "leave_tour"):
            covered = self.screen.is_modal and not self.screen.has_class("-toured")
            return bool(self.guide) and not covered
        if action in ("go", "test_yourself") and self.guide:  # the history would tell the ending
            return False
        return not (self.locked and action in ("go", "save_screen", "test_yourself"))

    def action_next_step(self) -> None:
        if self.next_step:
            self.next_step.set()

    def action_leave_tour(self) -> None:
        self._tour.cancel()

    async def action_go(self, place: str) -> None:
        await self.load_engine()
        await _import_on_thread(_SCREENS[place][0])
        if self.is_running and not (self.locked or isinstance(self.screen, ModalScreen)):
            if self.current_mode != "episode":
                self.came_from = self.current_mode
            await self.switch_mode(place)

    async def analyse(self, records: Scope, participant: str = "") -> None:
        await self.action_go("analysis")
        from calibtui._tui.analysis.screen import AnalysisScreen

        for screen in self.screen_stack:
            if isinstance(screen, AnalysisScreen):
                screen.look_at(records, participant)

    async def open_study(self, file: Path) -> None:
        await self.action_go("study")
        from calibtui._tui.study.screen import StudiesScreen

        for screen in self.screen_stack:
            if isinstance(screen, StudiesScreen):
                await screen.open_study(file)

    async def action_test_yourself(self) -> None:
        await _import_on_thread(_SCREENS["people"][0])
        from calibtui._experiments.people.protocol import QUICK_TEST

        if not isinstance(self.screen, ModalScreen):
            await self._start_sitting(QUICK_TEST, self.person)

    def action_help(self) -> None:
        from calibtui._tui.help import Help, help_for

        if isinstance(self.screen, Help):
            self.screen.action_cancel()
            return
        if isinstance(self.screen, MainScreen):
            self.screen.before_help()
        self.push_screen(help_for(self.screen))

    def action_command_palette(self) -> None:
        from calibtui._tui.help import KeyPalette

        if not isinstance(self.screen, KeyPalette):
            self.push_screen(KeyPalette())

    def action_switch_theme(self) -> None:
        self.theme = self.preferences.theme = "light" if self.theme == "dark" else "dark"
        self.save_preferences()

    def action_save_screen(self) -> None:
        try:
            self.say(f"Saved {self.save_screenshot(path='.')}")
        except OSError as error:
            hint = "Start calibtui in a folder that you may write to."
            self.show_error(CalibError(f"Cannot save the screen: {error.strerror}", hint))

    def action_interrupt(self) -> None:
        self.exit(return_code=_EXIT_INTERRUPTED)

    def _fatal_error(self) -> None:
        """Print the traceback without local variables, one of which may be a key."""
        from rich.console import Group
        from rich.traceback import Traceback

        self.panic(
            Group(Traceback(width=None), "That is a bug in calibtui. Your records are kept.")
        )

    async def _start_sitting(self, study: Study, person: str) -> None:
        await self.load_engine()
        await _import_on_thread(_SCREENS["people"][0])
        from calibtui._tui.person.sitting import SittingScreen

        await self.push_screen(SittingScreen(study, person))

    async def _start_playlist(self) -> None:
        await self.load_engine()
        from calibtui._tui.episode.tabs import tabs_of

        await tabs_of(self).replay(self.launch.playlist[0])

    async def _give_tour(self) -> None:
        await self.load_engine()
        await _import_on_thread("calibtui._tui.tour")
        from calibtui._tui.tour import Tour

        try:
            await Tour(self).give()
        except CalibError as error:
            self.show_error(error)

    async def _check_machine(self) -> None:
        await self.first_frame.wait()
        await self.load_engine()
        self.spawn(self.lab.episodes.close_abandoned())
        self.spawn(_import_on_thread("plotext"))
        playing = self.launch.playlist or self.launch.tour
        if not playing:
            from calibtui._tui.episode.tabs import tabs_of

            self.spawn(tabs_of(self).show_attached())
        try:
            self.sandbox_name = await self.lab.runs.sandbox_name()
        except CalibError:
            self.sandbox_name = "unavailable"
            if not (playing or self.locked):  # those may need to run no code
                raise


def _copy_with_system_tool(text: str) -> None:
    """Copy on terminals that lack OSC 52, such as Apple's."""
    command = next((command for command in _COPIERS if shutil.which(command[0])), None)
    if command:
        with suppress(OSError, subprocess.SubprocessError):
            quiet = subprocess.DEVNULL
            subprocess.run(
                command,
                input=text.encode(),
                stdout=quiet,
                stderr=quiet,
                timeout=2,
                env=environment_without_keys(),
            )
