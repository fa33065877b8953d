"""What all of our screens have in common."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from rich.console import RenderableType
from textual import on
from textual._context import visible_screen_stack
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.dom import DOMNode
from textual.events import ScreenResume
from textual.geometry import Offset
from textual.messages import Prune
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.worker import Worker

from calibtui._render.palette import Palette

if TYPE_CHECKING:
    from calibtui._tui.app import CalibApp

T = TypeVar("T")

# A relative CSS_PATH is resolved from each subclass's own file, so inherited ones start here.
STYLES = Path(__file__).parent

WIDE, TALL = 120, 36  # from these sizes on, a screen has the classes -wide and -tall


def key(
    keys: str, action: str, label: str, meaning: str, *, show: bool = True, display: str = ""
) -> Binding:
    """A binding with the sentence that help and the command palette show for it."""
    return Binding(
        keys, action, label, show=show, tooltip=meaning, id=action, key_display=display or None
    )


def everywhere(binding: Binding) -> Binding:
    """Ahead of the focused widget's keys, and not shut out by a dialog."""
    return replace(binding, priority=True)


def sideways(action: str, label: str, thing: str) -> list[Binding]:
    """Left and right as one entry in the footer, ahead of any list that would scroll with them."""
    pair = (
        key("left", f"{action}(-1)", label, f"Go to the {thing} before", show=False),
        key("right", f"{action}(1)", label, f"Go to the {thing} after", display="←→"),
    )
    return [everywhere(binding) for binding in pair]


def calib(node: DOMNode) -> CalibApp:
    return cast("CalibApp", node.app)


def in_background(node: DOMNode, work: Callable[[], Awaitable[None]]) -> Worker[None]:
    """Until the node goes. Python would warn of a coroutine that was cancelled before it began."""
    return node.run_worker(cast(Any, work))


class Layer(Screen[T]):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (TALL, "-tall")]

    def __init__(self, **identity: str | None) -> None:
        """Born with its size and theme. Textual would draw it without, then restyle it."""
        super().__init__(**identity)
        width, height = self.app.size
        shape = "-wide" if width >= WIDE else "-narrow", "-tall" if height >= TALL else "-short"
        self.add_class(*shape, update=False)
        self._css_update_count = self.app._css_update_count

    @on(ScreenResume)
    def _keep_styles(self, event: ScreenResume) -> None:
        """Only the screen itself can be older than its stylesheet. A new theme restyles all."""
        event.refresh_styles = False
        self.app.stylesheet.apply(self)

    def render(self) -> RenderableType:
        """Told what is behind it. Of three dialogs, Textual can draw two behind each other."""
        stack = self.app.screen_stack
        visible_screen_stack.set(stack[: stack.index(self)] if self in stack else [])
        return super().render()

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        """Only from on top: Textual would pop whatever is there, and raise at a second answer."""
        return super().dismiss(result) if self.is_active else AwaitComplete()

    def get_widget_and_offset_at(self, x: int, y: int) -> tuple[Widget | None, Offset | None]:
        """A removed widget stays in the layout for a frame, and a click on it would raise."""
        widget, offset = super().get_widget_and_offset_at(x, y)
        return (widget, offset) if widget is not None and widget.is_attached else (None, None)

    async def on_prune(self, event: Prune) -> None:
        """Textual would let the screen's workers run on while it removes their widgets."""
        self.workers.cancel_node(self)


class Page(Layer[None]):
    """A screen with the navigation bar. HELP is shown by F1."""

    HELP = ""

    @property
    def calib(self) -> CalibApp:
        return calib(self)

    @property
    def palette(self) -> Palette:
        return self.calib.palette

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.repaint())

    def before_help(self) -> None:
        """Help is about to cover this screen."""

    def repaint(self) -> None:
        """Draw again whatever holds colours from the palette."""


class Dialog(ModalScreen[T | None], Layer[T | None]):
    """Escape dismisses it with None."""

    CSS_PATH = STYLES / "widgets/dialogs.tcss"
    BINDINGS = [
        key("escape", "cancel", "close", "Close this and change nothing"),
        Binding("f1", "app.help", show=False),
        Binding("ctrl+c", "app.interrupt", show=False),
        *(Binding(f"f{number}", f"leave_for('f{number}')", show=False) for number in range(2, 10)),
    ]
    HOLDS_WORK = False  # closing it would lose what was typed, or stop something

    def action_leave_for(self, pressed: str) -> None:
        """A function key does what it does on the screen underneath."""
        if calib(self).seated:  # there is nowhere else to go
            return
        if self.HOLDS_WORK:
            calib(self).say("Finish this first, or press escape.")
        elif self.is_active:
            self.action_cancel()
            self.app.simulate_key(pressed)

    def action_cancel(self) -> None:
        self.dismiss(None)
