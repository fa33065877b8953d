"""The app: its places, its global keys, and the engine that they share."""

from __future__ import annotations

import asyncio
import gc
import importlib
import signal
import weakref
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from textual.app import App
from textual.binding import Binding
from textual.reactive import var
from textual.screen import ModalScreen, Screen

from calibtui._core.episode import HUMAN_PREFIX
from calibtui._core.errors import CalibError
from calibtui._core.text import printable
from calibtui._lab.lab import Lab
from calibtui._providers import trust
from calibtui._render.palette import DARK, Palette
from calibtui._runs.frontend import Frontend
from calibtui._tui.base import Page, everywhere, in_background, key
from calibtui._tui.driver import Driver
from calibtui._tui.launch import Launch
from calibtui._tui.preferences import load_preferences
from calibtui._tui.styling import Styles
from calibtui._tui.theme import PALETTES, theme_of
from calibtui._tui.widgets.navbar import PLACES

if TYPE_CHECKING:
    from pathlib import Path

    from calibtui._analysis.scope import Scope
    from calibtui._core.background import OnProgress
    from calibtui._experiments.people.study import Study
    from calibtui._runs.runner import Runner
    from calibtui._tui.episode.tabs import EpisodeTabs

T = TypeVar("T")

_SCREENS = {
    "picker": ("calibtui._tui.picker.screen", "PickerScreen"),
    "episode": ("calibtui._tui.episode.screen", "EpisodeScreen"),
    "history": ("calibtui._tui.history", "HistoryScreen"),
    "analysis": ("calibtui._tui.analysis.screen", "AnalysisScreen"),
    "game": ("calibtui._tui.game.lobby", "LobbyScreen"),
    "people": ("calibtui._tui.person.people", "PeopleScreen"),
    "study": ("calibtui._tui.study.screen", "StudiesScreen"),
}
_EXIT_INTERRUPTED = 130
_SECONDS_TO_END = 5
_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def _screen(place: str) -> Screen[Any]:
    module, name = _SCREENS[place]
    screen: Screen[Any] = getattr(importlib.import_module(module), name)()
    return screen


async def _imported(module: str) -> None:
    """On a thread, so that keys still answer."""
    await asyncio.to_thread(importlib.import_module, module)


class CalibApp(App[None]):
    TITLE = "calibtui"
    CSS_PATH = ["app.tcss", "picker/screen.tcss"]  # other screens load theirs when first shown
    DEFAULT_MODE = "picker"
    MODES = {place: partial(_screen, place) for place in _SCREENS}
    BINDINGS = [
        key("f1,question_mark", "help", "help", "Show help and all keys"),
        *(
            key(shortcut, f"go('{place}')", name, meaning, show=False)
            for place, (shortcut, name, meaning) in PLACES.items()
        ),
        key("f9", "test_yourself", "test yourself", "Test yourself, on ten questions", show=False),
        key("ctrl+t", "switch_theme", "theme", "Switch between dark and light", show=False),
        everywhere(key("f12", "save_screen", "screenshot", "Save this screen as SVG", show=False)),
        everywhere(
            key("ctrl+q", "quit", "quit", "Quit, keeping all that was recorded", show=False)
        ),
        ("ctrl+c", "interrupt"),
    ]

    sandbox_name = var("")
    seated = var("")  # who is in a sitting, during which the rest of the app is closed to them

    def __init__(self, launch: Launch) -> None:
        super().__init__(driver_class=Driver)
        # A full collection walks every imported module, which would stall a frame by 0.2 s.
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
        self.stylesheet = Styles(variables=self.get_css_variables())
        self.launch = launch
        self.seated = launch.sitting[1] if launch.sitting else ""
        self._sitting_allows_editor = False
        self.preferences = load_preferences()
        self.base_urls: dict[str, str] = {}  # by provider, for this sitting
        for provider, base_url in self.preferences.base_urls.items():
            self.set_base_url(provider, base_url)
        if launch.base_url:
            self.set_base_url((launch.model or "compat").partition("/")[0], launch.base_url)
        self.came_from = "picker"
        self.first_frame = asyncio.Event()  # slow imports wait for it, even those on a thread
        frontend = Frontend(self.say, self._wait_on, self._ask_trust)
        self.lab = Lab(launch.database, frontend, sandbox=launch.sandbox, pace=launch.pace)
        self.store = self.lab.store
        self.failure: CalibError | None = None  # reported once the screen has been given back
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped_by_quitting: set[asyncio.Task[None]] = set()
        self._desk: asyncio.Task[EpisodeTabs] | None = None
        for name, palette in PALETTES.items():
            self.register_theme(theme_of(name, palette))
        self.theme = self.preferences.theme if self.preferences.theme in PALETTES else "dark"

    @property
    def palette(self) -> Palette:
        return PALETTES.get(self.theme, DARK)

    @property
    def person(self) -> str:
        """Whoever is at the keyboard, outside a study."""
        return HUMAN_PREFIX + self.preferences.person

    @property
    def allows_editor(self) -> bool:
        """Whether $EDITOR may be opened. It can read keys and hidden tests."""
        return not self.seated or self._sitting_allows_editor

    def close_to(self, study: Study, person: str) -> None:
        """Seat a participant, and put away what was meant for the researcher."""
        self.seated = f"Study · {person}"  # a study's name can give away its hypothesis
        self._sitting_allows_editor = study.outside_editor
        self.clear_notifications()
        self._clipboard = ""

    async def desk(self) -> EpisodeTabs:
        """The open episodes and their runner, whose imports wait until after the first frame."""
        if self._desk is None:
            self._desk = asyncio.create_task(self._open_desk())
        return await asyncio.shield(self._desk)

    @property
    def open_desk(self) -> EpisodeTabs:
        """For every screen but the first, which `action_go` shows only once the desk is open."""
        assert self._desk is not None
        return self._desk.result()

    def new_runner(self, kind: str, pace: float) -> Runner:
        return self.lab.new_runner(kind, pace)

    async def _wait_on(self, title: str, work: Callable[[OnProgress], Awaitable[None]]) -> None:
        from calibtui._tui.widgets.working import wait_in_dialog

        await wait_in_dialog(self, title, work)

    def set_base_url(self, provider: str, base_url: str) -> None:
        """Use an address that the user typed, which may therefore be sent that provider's key."""
        self.base_urls[provider] = base_url
        trust.note_typed(base_url, provider)

    async def _ask_trust(self, question: trust.Question) -> bool:
        from calibtui._tui.widgets.trusting import TrustDialog

        # A participant is not the key's owner.
        return not self.seated and bool(await self.answer_to(TrustDialog(question)))

    def attempt(self, work: Awaitable[object], screen: Screen[Any] | None = None) -> None:
        """Run work in the background. If it fails for a reason we can name, say so and go on.

        Work that touches a screen's widgets names that screen, and stops before they are removed.
        """

        async def guarded() -> None:
            try:
                await work
            except CalibError as error:
                self.complain(error)

        if isinstance(work, Coroutine):  # quitting can cancel a worker before it has begun
            weakref.finalize(guarded, work.close)
        in_background(screen or self, guarded)

    def start_task(
        self, work: Coroutine[Any, Any, None], on_end: Callable[[], None]
    ) -> asyncio.Task[None]:
        """For work that has things to record when it is cancelled, so is awaited on the way out."""

        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            on_end()
            if not task.cancelled() and task.exception():
                self.call_next(task.result)  # a bug of ours: let Textual report it

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(ended)
        return task

    def ask_then(self, screen: Screen[T | None], work: Callable[[T], Awaitable[object]]) -> None:
        """Show a form, and unless it is cancelled attempt the work with its answer."""
        self.push_screen(screen, lambda got: None if got is None else self.attempt(work(got)))

    async def answer_to(self, screen: Screen[T]) -> T | None:
        """Show a screen and wait until it is dismissed, from any task."""
        answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()

        def dismissed(result: T | None) -> None:
            if not answer.done():
                answer.set_result(result)

        self.call_next(self.push_screen, screen, dismissed)
        return await answer

    def remember(self) -> None:
        if not self.launch.temporary:
            self.preferences.save()

    def complain(self, error: CalibError) -> None:
        self.notify(printable(str(error)), severity="error", timeout=12, markup=False)

    def say(self, message: str) -> None:
        if not self.seated:  # the researcher's runs and studies go on behind a sitting
            self.notify(printable(message), timeout=4, markup=False)

    def copy_to_clipboard(self, text: str) -> None:
        from calibtui._tui.clipboard import copy_with_system_tool

        super().copy_to_clipboard(text)
        if not self.is_headless:
            self.run_worker(partial(copy_with_system_tool, text), thread=True)
        self.notify("Copied.", timeout=4)

    def get_key_display(self, binding: Binding) -> str:
        if binding.key == "question_mark":
            return "F1"  # the one that also works while typing
        shown = super().get_key_display(binding)
        return shown.upper() if shown[1:].isdigit() else shown

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"muted": DARK.muted, "faint": DARK.faint}

    def on_mount(self) -> None:
        if not self.is_headless:
            for stop in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(stop, self.exit)

    def on_ready(self) -> None:
        self.attempt(self._check_machine())
        if self.launch.playlist:
            self.attempt(self._start_playlist())
        if self.launch.sitting:
            self.attempt(self._seat(*self.launch.sitting))

    def exit(self, result: None = None, return_code: int = 0, message: Any = None) -> None:
        """Work stops first, since from here on Textual raises at any widget that it mounts."""
        if not self._exit:
            self._stop_work()
            super().exit(result, return_code, message)

    def _stop_work(self) -> None:
        self.workers.cancel_all()
        for task in self._tasks:
            # One that was stopped already is recording its ending, and must not lose it.
            if not task.cancelling():
                task.cancel()
                self._stopped_by_quitting.add(task)

    async def on_unmount(self) -> None:
        self._stop_work()
        if stopping := self._tasks - self._stopped_by_quitting:
            await asyncio.wait(stopping, timeout=_SECONDS_TO_END)
        for task in stopping:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._desk is not None:
            await self._desk
        try:
            await self.lab.close()
        except CalibError as error:
            self.failure = self.failure or error

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (self.seated and action in ("go", "save_screen", "test_yourself"))

    async def action_go(self, place: str) -> None:
        await self.desk()
        await _imported(_SCREENS[place][0])
        if self.is_running and not (self.seated or isinstance(self.screen, ModalScreen)):
            if self.current_mode != "episode":
                self.came_from = self.current_mode
            await self.switch_mode(place)

    async def analyse(self, records: Scope) -> None:
        await self.action_go("analysis")
        from calibtui._tui.analysis.screen import AnalysisScreen

        for screen in self.screen_stack:
            if isinstance(screen, AnalysisScreen):
                screen.look_at(records)

    async def open_study(self, file: Path) -> None:
        await self.action_go("study")
        from calibtui._tui.study.screen import StudiesScreen

        for screen in self.screen_stack:
            if isinstance(screen, StudiesScreen):
                await screen.open_study(file)

    async def action_test_yourself(self) -> None:
        await _imported(_SCREENS["people"][0])
        from calibtui._experiments.people.protocol import QUICK_TEST

        if not isinstance(self.screen, ModalScreen):
            await self._seat(QUICK_TEST, self.person)

    def action_help(self) -> None:
        from calibtui._tui.help import Help, help_for

        if isinstance(self.screen, Help):
            self.screen.action_cancel()
            return
        if isinstance(self.screen, Page):
            self.screen.before_help()
        self.push_screen(help_for(self.screen))

    def action_command_palette(self) -> None:
        from calibtui._tui.help import KeyPalette

        if not isinstance(self.screen, KeyPalette):
            self.push_screen(KeyPalette())

    def action_switch_theme(self) -> None:
        self.theme = self.preferences.theme = "light" if self.theme == "dark" else "dark"
        self.remember()

    def action_save_screen(self) -> None:
        try:
            self.say(f"Saved {self.save_screenshot(path='.')}")
        except OSError as error:
            hint = "Start calibtui in a folder that you may write to."
            self.complain(CalibError(f"Cannot save the screen: {error.strerror}", hint))

    def action_interrupt(self) -> None:
        self.exit(return_code=_EXIT_INTERRUPTED)

    def _fatal_error(self) -> None:
        """Textual would print every local variable, and one of those may be a key."""
        from rich.console import Group
        from rich.traceback import Traceback

        self.panic(
            Group(Traceback(width=None), "That is a bug in calibtui. Your records are kept.")
        )

    async def _open_desk(self) -> EpisodeTabs:
        await _imported(_SCREENS["episode"][0])
        from calibtui._tui.episode.tabs import EpisodeTabs

        return EpisodeTabs(self)

    async def _seat(self, study: Study, person: str) -> None:
        await self.desk()
        await _imported(_SCREENS["people"][0])
        from calibtui._tui.person.sitting import SittingScreen

        await self.push_screen(SittingScreen(study, person))

    async def _start_playlist(self) -> None:
        await (await self.desk()).replay(self.launch.playlist[0])

    async def _check_machine(self) -> None:
        await self.first_frame.wait()
        runner = (await self.desk()).runner
        self.attempt(runner.close_abandoned())
        self.attempt(_imported("plotext"))
        try:
            self.sandbox_name = (await runner.sandbox()).name
        except CalibError:
            self.sandbox_name = "unavailable"
            if not (self.launch.playlist or self.seated):  # those may need to run no code
                raise
