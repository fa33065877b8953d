"""Shows a list of entries, laying out only those in view, so its length costs nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.cache import LRUCache
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from calibtui._tui.base import app_of, key
from calibtui._tui.episode.entries import Entry
from calibtui._tui.episode.transcript_builder import TranscriptBuilder
from calibtui._tui.widgets.document import to_strip

Position = tuple[int, int]  # an entry, and a row within it

_WHEEL_ROWS = 3
_BLANK = Text()


@dataclass
class Viewport:
    """The scroll position and selection. Each tab has its own, so it keeps its place."""

    entries: Sequence[Entry] = field(default_factory=list)
    top: Position = (0, 0)
    following: bool = True  # new output scrolls in only while the reader is at the bottom
    selected: int | None = None
    last_step: int = 0  # sets the width of the margin


class Transcript(Widget, can_focus=True):
    BINDINGS = [
        key("up", "select(-1)", "select", "Select the entry above", show=False),
        key("down", "select(1)", "select", "Select the entry below", show=False),
        key(
            "enter",
            "fold",
            "fold",
            "Open or fold the selected entry; a reply opens as raw text",
            show=False,
        ),
        key("c", "copy", "copy", "Copy the selected entry", show=False),
        key("home", "top", "top", "Go to the start", show=False),
        key("end", "follow", "follow", "Go to the end, and follow new output", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
    ]

    class Moved(Message):
        """The selection has changed."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id, classes="panel")
        self.viewport = Viewport()
        self._picture: list[Strip] | None = None
        self._strips: LRUCache[object, tuple[Text, Strip]] = LRUCache(512)

    @property
    def selected(self) -> Entry | None:
        entries, index = self.viewport.entries, self.viewport.selected
        return entries[index] if index is not None and index < len(entries) else None

    def redraw(self) -> None:
        self._picture = None
        self.refresh()

    def select(self, index: int, *, to_top: bool = False) -> None:
        view = self.viewport
        frame = self._rows()
        view.selected, view.following = index, False
        if to_top or (index, 0) < view.top:
            view.top = (index, 0)
        elif (index, self._height(index) - 1) not in frame:
            view.top = min((index, 0), self._top_ending_at(index))
        self._moved()

    def seek_to(self, builder: TranscriptBuilder, step: int) -> None:
        index = builder.first_of_step.get(max(0, min(step, builder.steps)))
        if index is not None:
            self.select(index, to_top=True)

    def seek(self, builder: TranscriptBuilder, direction: int) -> None:
        entry = self.selected
        if entry is None:
            self.seek_to(builder, builder.steps if self.viewport.following else int(direction > 0))
        elif entry.step + direction > builder.steps:
            self.action_follow()
        else:
            self.seek_to(builder, entry.step + direction)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("fold", "copy") or self.selected is not None

    def action_select(self, direction: int) -> None:
        view, frame = self.viewport, self._rows()
        if not frame:
            return
        in_view = sorted({index for index, _ in frame})
        if view.selected not in in_view:
            view.selected, view.following = in_view[-1 if direction < 0 else 0], False
            self._moved()
            return
        assert view.selected is not None
        edge = (view.selected, 0 if direction < 0 else self._height(view.selected) - 1)
        wanted = view.selected + direction
        if edge not in frame:  # read through a long entry before leaving it
            self._scroll(direction * _WHEEL_ROWS)
        elif wanted >= len(view.entries):
            self.action_follow()
        elif wanted >= 0:
            self.select(wanted)

    def action_fold(self) -> None:
        if self.selected and self.viewport.selected is not None:
            self.selected.toggle()
            self.select(self.viewport.selected)

    def action_copy(self) -> None:
        if self.selected:
            self.app.copy_to_clipboard(self.selected.plain())

    def action_top(self) -> None:
        if self.viewport.entries:
            self.select(0, to_top=True)

    def action_follow(self) -> None:
        self.viewport.following, self.viewport.selected = True, None
        self._moved()

    def action_page(self, direction: int) -> None:
        self._scroll(direction * max(self.size.height - 2, 1))

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._clear_cache())

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self._scroll(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self) -> None:
        self._scroll(_WHEEL_ROWS)

    def on_click(self, click: events.Click) -> None:
        offset, frame = click.get_content_offset(self), self._rows()
        if offset is None or not frame:
            return
        if offset.x == self.size.width - 1:
            fraction = offset.y / max(self.size.height - 1, 1)
            self.select(round(fraction * (len(self.viewport.entries) - 1)), to_top=True)
        elif offset.y < len(frame):
            self.viewport.selected = frame[offset.y][0]
            self.action_fold()

    def render_line(self, y: int) -> Strip:
        if self._picture is None:
            # All at once, since the entries may change before the next line is asked for.
            frame = self._rows()
            thumb = self._thumb(frame)
            self._picture = [self._strip(at, row in thumb) for row, at in enumerate(frame)]
        return (
            self._picture[y] if y < len(self._picture) else to_strip(_BLANK, self, self.size.width)
        )

    def _strip(self, position: Position, in_thumb: bool) -> Strip:
        palette, index = app_of(self).palette, position[0]
        entry, row = self.viewport.entries[index], position[1] - self._gap(index)
        line, margin = _BLANK, ""
        if row >= 0:
            line = entry.lines(self._text_width, palette)[row]
            number = str(entry.step) if entry.numbered and row == 0 else ""
            margin = f"{'▐' if index == self.viewport.selected else ' '}{number:>{self._digits}} "
        # Lines are shared and never changed. The cache holds each one, so its id is not reused.
        look = (id(line), margin, in_thumb, self.size.width)
        if look not in self._strips:
            whole = Text.assemble((margin[:1], palette.primary), (margin[1:], palette.muted), line)
            edge = Text("▕" if in_thumb else " ", palette.muted)
            parts = [to_strip(whole, self, self.size.width - 1), to_strip(edge, self, 1)]
            self._strips[look] = line, Strip.join(parts)
        return self._strips[look][1]

    @property
    def _digits(self) -> int:
        return len(str(self.viewport.last_step))

    @property
    def _text_width(self) -> int:
        return max(self.size.width - self._digits - 3, 8)

    def _gap(self, index: int) -> int:
        return int(index > 0 and self.viewport.entries[index].spaced)

    def _height(self, index: int) -> int:
        lines = self.viewport.entries[index].lines(self._text_width, app_of(self).palette)
        return self._gap(index) + len(lines)

    def _rows(self) -> list[Position]:
        """Return the position shown on each row of the widget."""
        view = self.viewport
        if not view.entries or not self.size.height:
            return []
        rows = [] if view.following else self._rows_from(view.top)
        if len(rows) < self.size.height:
            view.top = self._top_ending_at(len(view.entries) - 1)
            rows = self._rows_from(view.top)
        return rows

    def _rows_from(self, top: Position) -> list[Position]:
        rows: list[Position] = []
        index, row = top
        while index < len(self.viewport.entries) and len(rows) < self.size.height:
            last = min(self._height(index), row + self.size.height - len(rows))
            rows += [(index, each) for each in range(row, last)]
            index, row = index + 1, 0
        return rows

    def _top_ending_at(self, index: int) -> Position:
        return self._shifted((index, self._height(index) - 1), 1 - self.size.height)

    def _shifted(self, position: Position, rows: int) -> Position:
        index, row = position[0], position[1] + rows
        while row < 0 and index > 0:
            index -= 1
            row += self._height(index)
        while index < len(self.viewport.entries) - 1 and row >= self._height(index):
            row -= self._height(index)
            index += 1
        return index, max(row, 0)

    def _scroll(self, rows: int) -> None:
        view = self.viewport
        if not self._rows():
            return
        view.top, view.following = self._shifted(view.top, rows), False
        self.redraw()
        last = len(view.entries) - 1
        if self._rows()[-1] == (last, self._height(last) - 1):
            view.following = view.selected in (None, last)

    def _thumb(self, frame: Sequence[Position]) -> range:
        """Return the scrollbar thumb's rows. It counts entries, as most are never laid out."""
        if not frame:
            return range(0)
        count, height = len(self.viewport.entries), self.size.height
        (first, first_row), (last, last_row) = frame[0], frame[-1]
        above = (first + first_row / self._height(first)) / count
        below = 1 - (last + (last_row + 1) / self._height(last)) / count
        if not (above or below):
            return range(0)
        # It touches an end of the bar only at that end of the text.
        start = min(math.ceil(above * height), height - 1 - bool(below))
        return range(start, max(start + 1, height - math.ceil(below * height)))

    def _clear_cache(self) -> None:
        self._strips.clear()
        self.redraw()

    def _moved(self) -> None:
        self.redraw()
        self.refresh_bindings()
        self.post_message(self.Moved())
