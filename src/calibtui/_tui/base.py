"""What every screen builds on: the app's shared state, base screens, and key bindings."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from rich.console import RenderableType
from rich.style import Style
from rich.text import Text
from textual import on
from textual._context import visible_screen_stack
from textual.app import App
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.dom import DOMNode
from textual.events import ScreenResume
from textual.geometry import Offset, Size
from textual.message_pump import MessagePump
from textual.messages import Prune
from textual.reactive import var
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Static
from textual.worker import Worker

from calibtui._core.episode import HUMAN_PREFIX
from calibtui._core.errors import CalibError
from calibtui._core.text import printable
from calibtui._lab.lab import Lab
from calibtui._render.palette import DARK, Palette
from calibtui._tui.preferences import load_preferences
from calibtui._tui.textual_fixes import Driver, Styles
from calibtui._tui.theme import PALETTES, theme_of

if TYPE_CHECKING:
    from calibtui._experiments.people.study import Study
    from calibtui._lab.analysis import Scope
    from calibtui._runs.frontend import Frontend


@dataclass(frozen=True)
class Launch:
    """What the command line tells the app."""

    database: str | Path | None = None
    sandbox: str = "auto"
    model: str | None = None
    base_url: str | None = None
    tasks: str | None = None
    pace: float = 0.025  # seconds between a simulation's fragments
    playlist: tuple[str, ...] = ()  # episodes to play back, in place of opening the picker
    captions: Mapping[str, str] = field(default_factory=dict)  # what produced each of them
    sitting: tuple[Study, str] | None = None  # a study, and the person who is to sit it
    tour: bool = False
    temporary: bool = False  # the database goes when the app does, and nothing is remembered


T = TypeVar("T")

# A relative CSS_PATH is resolved from each subclass's own file, so inherited ones start here.
STYLES = Path(__file__).parent

_SECONDS_TO_END = 5

WIDE, TALL = 120, 36  # from these sizes on, a screen has the classes -wide and -tall


def key(
    keys: str, action: str, label: str, meaning: str, *, show: bool = True, display: str = ""
) -> Binding:
    """Make a binding, with the sentence that help and the command palette show for it."""
    return Binding(
        keys, action, label, show=show, tooltip=meaning, id=action, key_display=display or None
    )


def with_priority(binding: Binding) -> Binding:
    """Put a key ahead of the focused widget's, and let it work under a dialog."""
    return replace(binding, priority=True)


def grouped(purpose: str, bindings: Iterable[Binding]) -> list[Binding]:
    """Put keys under a heading of their own in help."""
    return [replace(binding, group=Binding.Group(purpose)) for binding in bindings]


def left_right_keys(action: str, label: str, thing: str) -> list[Binding]:
    """Bind left and right, as one footer entry, ahead of any list that would scroll with them."""
    pair = (
        key("left", f"{action}(-1)", label, f"Go to the {thing} before", show=False),
        key("right", f"{action}(1)", label, f"Go to the {thing} after", display="←→"),
    )
    return [with_priority(binding) for binding in pair]


class BaseApp(App[None]):
    """What screens and widgets may ask of the app. `CalibApp` adds the screens themselves."""

    sandbox_name = var("")
    guide = var("")  # the tour's line, which takes the navigation bar's place
    lock_title = var("")  # names the participant while the rest of the app is closed to them

    def __init__(self, launch: Launch, frontend: Frontend) -> None:
        super().__init__(driver_class=Driver)
        self.stylesheet = Styles(variables=self.get_css_variables())
        self.launch = launch
        self.lab = Lab(launch.database, frontend, sandbox=launch.sandbox, pace=launch.pace)
        self.lock_title = "Study" if launch.sitting else ""
        self._lock_allows_editor = False
        self.preferences = load_preferences()
        self.base_urls: dict[str, str] = {}  # by provider, until the app closes
        for provider, base_url in self.preferences.base_urls.items():
            self.set_base_url(provider, base_url)
        if launch.base_url:
            self.set_base_url((launch.model or "compat").partition("/")[0], launch.base_url)
        self.came_from = "picker"
        self.captions = dict(launch.captions)
        self.next_step: asyncio.Event | None = None  # which the tour waits for
        self.closing = AsyncExitStack()
        self.first_frame = asyncio.Event()  # slow imports wait for it, even those on a thread
        self.failure: CalibError | None = None  # reported once the screen has been given back
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped_by_quitting: set[asyncio.Task[None]] = set()
        self._not_begun: set[Awaitable[object]] = set()
        self._singletons: dict[object, Any] = {}
        for name, palette in PALETTES.items():
            self.register_theme(theme_of(name, palette))
        self.theme = self.preferences.theme if self.preferences.theme in PALETTES else "dark"

    async def load_engine(self) -> None:
        """Import what runs episodes, on a thread. Only the first screen is shown before that."""
        raise NotImplementedError

    async def action_go(self, place: str) -> None:
        """Show one of the screens in the navigation bar."""
        raise NotImplementedError

    async def analyse(self, records: Scope, participant: str = "") -> None:
        """Show the analysis screen, on these records, and turn to any participant."""
        raise NotImplementedError

    async def open_study(self, file: Path) -> None:
        """Show the study screen, with this study's board open."""
        raise NotImplementedError

    @property
    def palette(self) -> Palette:
        return PALETTES.get(self.theme, DARK)

    @property
    def person(self) -> str:
        """Whoever is at the keyboard, outside a study."""
        return HUMAN_PREFIX + self.preferences.person

    @property
    def locked(self) -> bool:
        """Whether a participant has the keyboard, and may see only their own sitting."""
        return bool(self.lock_title)

    @property
    def quitting(self) -> bool:
        return self._exit

    @property
    def allows_editor(self) -> bool:
        """Whether $EDITOR may be opened. It can read keys and hidden tests."""
        return not self.locked or self._lock_allows_editor

    def lock_for(self, study: Study, person: str) -> None:
        """Lock the app for a participant, and clear what was meant for the researcher."""
        # A study's name can give away its hypothesis.
        self.lock_title = f"Study · {person.removeprefix(HUMAN_PREFIX)}"
        self._lock_allows_editor = study.outside_editor
        self.clear_notifications()
        self._clipboard = ""

    def unlock(self) -> None:
        self.lock_title = ""

    def singleton(self, make: Callable[[BaseApp], T]) -> T:
        """Return the one `make(app)` that all screens share, made when first asked for."""
        if make not in self._singletons:
            self._singletons[make] = make(self)
        return cast(T, self._singletons[make])

    def set_base_url(self, provider: str, base_url: str) -> None:
        """Use an address that the user typed, which may therefore be sent that provider's key."""
        self.base_urls[provider] = base_url
        self.lab.note_typed(base_url, provider)

    def spawn(self, work: Awaitable[object], screen: Screen[Any] | None = None) -> None:
        """Run work in the background. If it raises a CalibError, show that and go on.

        Work that touches a screen's widgets names that screen, and stops before they are removed.
        """

        async def guarded() -> None:
            self._not_begun.discard(work)
            try:
                await work
            except CalibError as error:
                self.show_error(error)

        self._not_begun.add(work)
        in_background(screen or self, guarded)

    def start_task(
        self, work: Coroutine[Any, Any, None], on_end: Callable[[], None]
    ) -> asyncio.Task[None]:
        """Start work that has things to record when it is cancelled. Quitting waits for it."""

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
        """Show a form, and unless it is cancelled spawn the work with its answer."""
        self.push_screen(screen, lambda got: None if got is None else self.spawn(work(got)))

    async def answer_to(self, screen: Screen[T]) -> T | None:
        """Show a screen and wait until it is dismissed, from any task."""
        answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()

        def dismissed(result: T | None) -> None:
            if not answer.done():
                answer.set_result(result)

        self.call_next(self.push_screen, screen, dismissed)
        return await answer

    def save_preferences(self) -> None:
        if not self.launch.temporary:
            self.preferences.save()

    def show_error(self, error: CalibError) -> None:
        self.notify(printable(str(error)), severity="error", timeout=12, markup=False)

    def say(self, message: str) -> None:
        if not self.locked:  # the researcher's runs and studies go on behind a sitting
            self.notify(printable(message), timeout=4, markup=False)

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"muted": DARK.muted, "faint": DARK.faint}

    def exit(self, result: None = None, return_code: int = 0, message: Any = None) -> None:
        """Stop all work, then exit. From here on Textual raises at any widget that it mounts."""
        if not self.quitting:
            self._stop_work()
            super().exit(result, return_code, message)

    async def _replace_screen(self, screen: Screen[Any]) -> Screen[Any]:
        """Let a screen that was closed at once finish mounting, or it would lack its widgets."""
        await screen._mounted_event.wait()
        return await super()._replace_screen(screen)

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
        workers = [worker.wait() for worker in self.workers]  # which may be recording endings too
        await asyncio.gather(*self._tasks, *workers, return_exceptions=True)
        for work in self._not_begun:  # or Python would warn that it was never awaited
            if isinstance(work, Coroutine):
                work.close()
        try:
            await self.closing.aclose()
            await self.lab.close()
        except CalibError as error:
            self.failure = self.failure or error


def app_of(node: DOMNode) -> BaseApp:
    return cast("BaseApp", node.app)


def in_background(node: DOMNode, work: Callable[[], Awaitable[None]]) -> Worker[None]:
    """Run `work()` until the node is removed or the app quits. It takes a function, since Python
    would warn of a coroutine that was cancelled before it began."""
    # A dialog's answer can arrive after quitting has closed the database.
    return node.run_worker(cast(Any, work), start=not app_of(node).quitting)


class BaseScreen(Screen[T]):
    """Textual's screen, with our size classes and fixes for its races."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (TALL, "-tall")]

    app: BaseApp

    def __init__(self, **identity: str | None) -> None:
        """Start with the size classes and theme. Textual would draw it without, then restyle."""
        super().__init__(**identity)
        width, height = self.app.size
        shape = "-wide" if width >= WIDE else "-narrow", "-tall" if height >= TALL else "-short"
        self.add_class(*shape, update=False)
        self._css_update_count = self.app._css_update_count

    @on(ScreenResume)
    def _keep_styles(self, event: ScreenResume) -> None:
        """Restyle only the screen itself on resuming. Its widgets are never out of date."""
        event.refresh_styles = False
        self.app.stylesheet.apply(self)

    def render(self) -> RenderableType:
        """Say which screens are behind. Of three dialogs, Textual can put two behind each other."""
        stack = self.app.screen_stack
        visible_screen_stack.set(stack[: stack.index(self)] if self in stack else [])
        return super().render()

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        """Close only if on top. Textual would pop whatever is, and raise at a second answer."""
        return super().dismiss(result) if self.is_active else AwaitComplete()

    def get_widget_and_offset_at(self, x: int, y: int) -> tuple[Widget | None, Offset | None]:
        return (None, None) if self._is_gone_at(x, y) else super().get_widget_and_offset_at(x, y)

    def get_style_at(self, x: int, y: int) -> Style:
        return Style.null() if self._is_gone_at(x, y) else super().get_style_at(x, y)

    def _is_gone_at(self, x: int, y: int) -> bool:
        """A removed widget stays in the layout for a frame, and the mouse on it would raise."""
        return any(not widget.is_attached for widget, _ in self.get_widgets_at(x, y))

    def _screen_resized(self, size: Size) -> None:
        """Lay out at the terminal's current size, since `size` may be out of date.

        Textual posts each new size again after layout, so two queued sizes would loop for ever.
        """
        super()._screen_resized(self.app.size)

    def _invoke_later(self, callback: Callable[[], Any], sender: MessagePump) -> None:
        """Drop a `call_after_refresh` whose widget has been removed by then."""

        def unless_removed() -> Any:
            return None if getattr(sender, "_pruning", False) else callback()

        super()._invoke_later(unless_removed, sender)

    async def on_prune(self, event: Prune) -> None:
        """Cancel the screen's workers, which would run on while their widgets are removed."""
        self.workers.cancel_node(self)


class MainScreen(BaseScreen[None]):
    """A screen with the navigation bar. HELP is shown by F1."""

    HELP = ""

    @property
    def palette(self) -> Palette:
        return self.app.palette

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.repaint())

    def before_help(self) -> None:
        """Is called when help is about to cover this screen."""

    def repaint(self) -> None:
        """Draw again whatever holds colours from the palette."""


class Dialog(ModalScreen[T | None], BaseScreen[T | None]):
    """A modal screen. Escape dismisses it with None."""

    CSS_PATH = STYLES / "widgets/dialogs.tcss"
    BINDINGS = [
        key("escape", "cancel", "close", "Close this and change nothing"),
        Binding("f1", "app.help", show=False),
        Binding("ctrl+c", "app.interrupt", show=False),
        *(Binding(f"f{number}", f"leave_for('f{number}')", show=False) for number in range(2, 10)),
    ]
    HOLDS_WORK = False  # closing it would lose what was typed, or stop something

    def action_leave_for(self, pressed: str) -> None:
        """Close, and pass a function key to the screen underneath."""
        if self.app.locked:  # there is nowhere else to go
            return
        if self.HOLDS_WORK:
            self.app.say("Finish this first, or press escape.")
        elif self.is_active:
            self.action_cancel()
            self.app.simulate_key(pressed)

    def action_cancel(self) -> None:
        self.dismiss(None)


_POLL_SECONDS = 1.0  # another copy of the app may be writing too


class DatabaseScreen(MainScreen):
    """Shows what the database holds, and reloads when that changes.

    Subclasses compose a Static of class `empty`, and implement `load`.
    """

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
                stamp = await self.app.lab.episodes.change_stamp()
                if wanted or stamp != loaded:
                    await self.load()
                    loaded = stamp
            except CalibError as error:
                loaded = None
                self.show_instead(str(error), problem=True)


_FRAME_SECONDS = 1 / 30


class FrameLimiter:
    """Draws at a steady rate, however fast the changes come."""

    def __init__(self, owner: Widget, draw: Callable[[], None]) -> None:
        self._owner, self._draw = owner, draw
        self._due = False
        self._last = 0.0

    def want(self) -> None:
        """Draw at once if the last frame is old enough, and otherwise when it is."""
        if self._due or not self._owner.is_running:
            return
        self._due = True
        wait = self._last + _FRAME_SECONDS - time.monotonic()
        if wait > 0:
            self._owner.set_timer(wait, self._frame)
        else:
            self._owner.call_later(self._frame)

    def _frame(self) -> None:
        self._due, self._last = False, time.monotonic()
        self._draw()
