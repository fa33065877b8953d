"""A scrolling page of lines that are laid out again when its width changes."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from calibtui._render.palette import Palette
from calibtui._tui.base import app_of

Layout = Callable[[int, Palette], Sequence[Text]]


def to_strip(line: Text, widget: Widget, width: int) -> Strip:
    whole = Text.assemble(line, end="")  # rendering drops a Text's own style unless it is a span
    base = widget.rich_style
    return Strip(whole.render(widget.app.console)).apply_style(base).adjust_cell_length(width, base)


class Document(ScrollView, can_focus=True):
    def __init__(
        self, layout: Layout | None = None, id: str | None = None, classes: str = ""
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._lay_out = layout
        self._lines: Sequence[Text] = ()
        self._wanted: int | None = None

    def show(self, layout: Layout | None, *, keep_place: bool = False) -> None:
        self._lay_out = layout
        self._reflow()
        if not keep_place:
            self.scroll_home(animate=False, immediate=True)

    def keep_in_view(self, line: int) -> None:
        """Scroll no further than it takes to show this line, now and after any change of size."""
        self._wanted = line
        self._reflow()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._reflow())

    def on_resize(self) -> None:
        self._reflow()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        line = self._lines[index] if index < len(self._lines) else Text()
        return to_strip(line, self, self.size.width)

    def _reflow(self) -> None:
        width = self.size.width - 1  # the scrollbar's column, whether or not it is there
        ready = self._lay_out is not None and width > 0
        self._lines = self._lay_out(width, app_of(self).palette) if self._lay_out and ready else ()
        self.virtual_size = Size(max(width, 0), len(self._lines))
        if self._wanted is not None:
            top = max(self._wanted + 1 - self.size.height, 0)
            self.call_after_refresh(self.scroll_to, y=top, animate=False)
        self.refresh()
