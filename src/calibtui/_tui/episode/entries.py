"""The pieces of a transcript. Each lays itself out as lines, and only when it is on screen."""

from rich.text import Text

from calibtui._core.events import Started
from calibtui._core.text import counted, one_line
from calibtui._render.palette import Palette
from calibtui._tui.widgets.prose import plain_lines, prose_lines, wrap

_STREAMING_TAIL = 5


class Entry:
    spaced = False  # a blank line comes before it
    numbered = False  # it opens a step, so the step's number stands beside it

    def __init__(self, step: int) -> None:
        self.step = step
        self.is_open = False
        self._laid_out: tuple[int, Palette, list[Text]] | None = None

    def lines(self, width: int, palette: Palette) -> list[Text]:
        if self._laid_out is None or self._laid_out[:2] != (width, palette):
            self._laid_out = (width, palette, self.lay_out(width, palette) or [Text()])
        return self._laid_out[2]

    def changed(self) -> None:
        self._laid_out = None

    def toggle(self) -> None:
        self.is_open = not self.is_open
        self.changed()

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        raise NotImplementedError

    def plain(self) -> str:
        """What copying it gives."""
        raise NotImplementedError


def spread(left: Text, right: Text, width: int) -> Text:
    """Two texts at the two ends of one line. The left one gives way."""
    right, left = right.copy(), left.copy()
    right.truncate(max(width * 2 // 3, 1), overflow="ellipsis")
    left.truncate(max(width - right.cell_len - 1, 1), overflow="ellipsis", pad=True)
    return Text.assemble(left, " ", right)


def indented(lines: list[Text], lead: Text | str = "  ") -> list[Text]:
    return [Text.assemble(lead, line) for line in lines]


def fold_mark(is_open: bool, palette: Palette) -> Text:
    return Text("▾ " if is_open else "▸ ", palette.muted)


class TaskEntry(Entry):
    """Folded, the task's title; open, exactly what the solver was given."""

    def __init__(self, start: Started, title: str) -> None:
        super().__init__(0)
        self._start, self._title = start, title

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        start = self._start
        title = Text.assemble(fold_mark(self.is_open, palette), (one_line(self._title), "bold"))
        lines = [spread(title, Text("task", palette.muted), width)]
        if not self.is_open:
            return lines
        body = (
            [*plain_lines(start.system, width - 2, palette.muted), Text()] if start.system else []
        )
        body += prose_lines(start.prompt, width - 2, palette)
        if start.sandbox:
            body += plain_lines(f"Sandbox: {start.sandbox}", width - 2, palette.muted)
        return lines + indented(body)

    def plain(self) -> str:
        return self._start.prompt


class TextEntry(Entry):
    def __init__(self, step: int, text: str, *, growing: bool = False) -> None:
        super().__init__(step)
        self.text, self._growing = text, growing

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        text = self.text.strip("\n") + ("▌" if self._growing else "")
        return prose_lines(text, width, palette, growing=self._growing)

    def plain(self) -> str:
        return self.text


class ReasoningEntry(TextEntry):
    """Its last lines while it streams, then folded."""

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        label = Text.assemble(
            fold_mark(self.is_open or self._growing, palette),
            ("reasoning", f"italic {palette.muted}"),
        )
        size = Text(counted(len(self.text.split()), "word"), palette.muted)
        lines = [spread(label, size, width)]
        style = f"italic {palette.muted}"
        if self.is_open:
            return lines + indented(plain_lines(self.text.strip(), width - 2, style))
        if self._growing:
            return lines + indented(tail_lines(self.text, width - 2, style))
        return lines


def tail_lines(text: str, width: int, style: str) -> list[Text]:
    """The end of a text that is still arriving."""
    rows = text.strip().split("\n")[-_STREAMING_TAIL:]
    return plain_lines("\n".join(rows) + "▌", width, style)[-_STREAMING_TAIL:]


class NoteEntry(Entry):
    """Something that was done to the episode, rather than by the solver."""

    def __init__(self, step: int, heading: str, text: str = "", tone: str = "muted") -> None:
        super().__init__(step)
        self._heading, self._text, self._tone = heading, text, tone

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        colour = getattr(palette, self._tone)
        heading = Text(one_line(self._heading), colour)
        if len(self._text) > 400 and not self.is_open:
            body = plain_lines(self._text[:400] + "…", width - 2)
        else:
            body = plain_lines(self._text, width - 2) if self._text else []
        return wrap(heading, width) + indented(body)

    def plain(self) -> str:
        return self._text or self._heading
