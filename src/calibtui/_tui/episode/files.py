"""The workspace at any step: what that step changed, what had changed by then, and each file."""

from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from calibtui._core.errors import CalibError
from calibtui._core.text import one_line
from calibtui._render.palette import Palette
from calibtui._tui.base import Dialog, in_background, key, left_right_keys
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.widgets.bars import KeyBar
from calibtui._tui.widgets.document import Document
from calibtui._tui.widgets.lists import Menu
from calibtui._tui.widgets.prose import diff_lines, file_lines

_THIS_STEP, _SO_FAR = "Changes in this step", "All changes so far"
_THE_REST = "Unchanged files…"
_IN_THE_BASE = "Only changed files are stored. The rest are in the task's base, {}."
_LONGEST_SHOWN = 200_000  # characters


class FilesDialog(Dialog[None]):
    AUTO_FOCUS = "OptionList"
    BINDINGS = [
        *left_right_keys("step", "step", "step"),
        key("tab", "app.focus_next", "list or text", "Move between the list and the text"),
        key("c", "copy", "copy", "Copy this file or diff"),
    ]

    def __init__(self, tab: TabState, step: int | None = None) -> None:
        super().__init__()
        self._tab, self._step = tab, tab.step if step is None else step
        self._pages: list[tuple[str, str]] = []  # a name and its text; the first two are diffs
        self._box = Horizontal(id="files", classes="dialog sheet")
        self._list, self._text = Menu(compact=True), Document()

    def compose(self) -> ComposeResult:
        with self._box:
            yield self._list
            yield self._text
        yield KeyBar()

    def on_mount(self) -> None:
        self.action_step(0)

    def on_option_list_option_highlighted(self) -> None:
        index = self._list.highlighted or 0
        name, text = self._pages[index]
        self._text.show(partial(_page, name, text, index < 2))

    def action_step(self, direction: int) -> None:
        self._step = max(0, min(self._step + direction, self._tab.steps))
        in_background(self, partial(self._load, self._step))

    def action_copy(self) -> None:
        if self._pages:
            self.app.copy_to_clipboard(self._pages[self._list.highlighted or 0][1])

    async def _load(self, step: int) -> None:
        app = self.app
        try:
            base, first, now, *diffs = await app.lab.episodes.step_files(self._tab.events, step)
        except CalibError as error:
            app.show_error(error)
            return
        if step != self._step:
            return
        opening = _SO_FAR if diffs[1] and not diffs[0] else _THIS_STEP
        chosen = self._pages[self._list.highlighted or 0][0] if self._pages else opening
        self._pages = [(_THIS_STEP, diffs[0]), (_SO_FAR, diffs[1])]
        self._pages += [(path, now[path].decode(errors="replace")) for path in sorted(now)]
        rows = [Text(name, "bold") for name in (_THIS_STEP, _SO_FAR)]
        for path in sorted(now):
            mark = " " if first.get(path) == now[path] else "M" if path in first else "A"
            rows.append(Text.assemble((f"{mark} ", app.palette.warning), one_line(path)))
        if base:
            self._pages.append((_THE_REST, _IN_THE_BASE.format(one_line(base))))
            rows.append(Text(_THE_REST, app.palette.muted))
        names = [name for name, _ in self._pages]
        self._box.border_title = f"Files after step {step} of {self._tab.steps}"
        self._list.set_options(rows)
        self._list.highlighted = names.index(chosen) if chosen in names else 0
        self.on_option_list_option_highlighted()


def _page(name: str, text: str, is_diff: bool, width: int, palette: Palette) -> list[Text]:
    if not text or "\0" in text:
        why = "No changes." if is_diff else "A binary file." if text else "An empty file."
        return [Text(why, palette.muted)]
    shown = text[:_LONGEST_SHOWN]
    lines = (
        diff_lines(shown, width, palette) if is_diff else file_lines(name, shown, width, palette)
    )
    rest = [Text("… the rest is too long to show; c copies it all", palette.muted)]
    return lines + rest * (shown != text)
