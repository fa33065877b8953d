"""What a sitting and a game's table share: a task to read, above the panel for answering it."""

from collections.abc import Mapping

from textual.app import ComposeResult
from textual.containers import Vertical

from calibtui._tui.base import Dialog, FrameLimiter, MainScreen, key, left_right_keys, with_priority
from calibtui._tui.person.panel import PersonPanel
from calibtui._tui.person.task_view import TaskView
from calibtui._tui.widgets.bars import KeyBar
from calibtui._tui.widgets.document import Document, Layout
from calibtui._tui.widgets.lists import Selector
from calibtui._tui.widgets.prose import plain_lines

# Ahead of the editor, which would take escape to move the focus.
PAUSE = with_priority(key("escape", "pause", "pause", "Pause the clock, or stop for now"))


class FullText(Dialog[None]):
    """Reading it is work, so the clock runs on."""

    BINDINGS = [*left_right_keys("turn", "output or task", "text")]

    def __init__(self, texts: Mapping[str, Layout]) -> None:
        super().__init__()
        self._names, self._layouts = Selector(list(texts)), list(texts.values())
        self._names.display = len(texts) > 1
        self._text = Document(self._layouts[0])
        self._heading = " and ".join(texts).capitalize()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog reader") as box:
            box.border_title = self._heading
            yield self._names
            yield self._text
        yield KeyBar()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "turn" or len(self._layouts) > 1

    def action_turn(self, direction: int) -> None:
        self._names.turn(direction)

    def on_selector_turned(self) -> None:
        self._text.show(self._layouts[self._names.index])


class AnsweringPage(MainScreen):
    AUTO_FOCUS = "Transcript"
    BINDINGS = [
        key("ctrl+f", "full_text", "read", "Read the full task, and the last output"),
        key("pageup", "page(-1)", "scroll", "Scroll back", show=False),
        key("pagedown", "page(1)", "scroll", "Scroll on", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._transcript, self._person = TaskView(), PersonPanel()
        self._frames = FrameLimiter(self, self._draw)

    def on_resize(self) -> None:
        self.repaint()

    def repaint(self) -> None:
        self._frames.want()

    def action_page(self, direction: int) -> None:
        self._transcript.action_page(direction)

    def _read_in_full(self, task: Layout, output: str) -> None:
        texts: dict[str, Layout] = {}
        if output:
            texts["Last output"] = lambda width, _: plain_lines(output, width)
        self.app.push_screen(FullText(texts | {"Task": task}))

    def _draw(self) -> None:
        raise NotImplementedError
