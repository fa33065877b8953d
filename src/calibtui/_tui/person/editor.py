"""A highlighted editor, which can hand its text to the user's own."""

import asyncio
import os
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path

from rich.style import Style
from textual.app import SuspendNotSupported
from textual.binding import Binding
from textual.strip import Strip
from textual.widgets import TextArea
from textual.widgets.text_area import TextAreaTheme

from calibtui._core.errors import CalibError
from calibtui._providers.catalog import environment_without_keys
from calibtui._render.palette import Palette
from calibtui._tui.base import app_of, key

_POLL_SECONDS = 0.25
_TAKEN = ("f6", "f7", "ctrl+d")  # by the app's places, and by the workbench
_LANGUAGES = {".py": "python", ".md": "markdown", ".toml": "toml", ".json": "json"}


def _theme(name: str, palette: Palette) -> TextAreaTheme:
    colours = {
        palette.muted: ("comment",),
        palette.confidence: (
            *("keyword", "keyword.function", "keyword.return", "keyword.operator", "conditional"),
            *("repeat", "exception", "include", "boolean", "constant.builtin"),
        ),
        palette.primary: ("function", "method", "class", "heading"),
        palette.measured: ("type", "type.builtin", "function.builtin", "variable.builtin"),
        palette.warning: ("string", "string.documentation", "number", "float"),
    }
    styles = {kind: Style(color=colour) for colour, kinds in colours.items() for kind in kinds}
    return TextAreaTheme(name, syntax_styles=styles)


def _own_editor() -> str:
    return os.environ.get("VISUAL") or os.environ.get("EDITOR") or ""


class Editor(TextArea, inherit_bindings=False):
    BINDINGS = [
        *(one for one in Binding.make_bindings(TextArea.BINDINGS) if one.key not in _TAKEN),
        key("ctrl+l", "own_editor", "$EDITOR", "Edit this file in your own editor"),
    ]

    def __init__(self) -> None:
        super().__init__(
            soft_wrap=False, tab_behavior="indent", show_line_numbers=True, compact=True
        )
        self._file_name = ""

    def open(self, path: str, text: str) -> None:
        self._file_name = Path(path).name
        language = _LANGUAGES.get(Path(path).suffix)
        self.language = language if language in self.available_languages else None
        self.load_text(text)

    def on_mount(self) -> None:
        self._colour()
        self.app.theme_changed_signal.subscribe(self, lambda _: self._colour())

    def render_line(self, y: int) -> Strip:
        # With no room, Textual would raise as it wraps the placeholder.
        return super().render_line(y) if self.content_size.width else Strip([])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "own_editor":
            return True
        return app_of(self).allows_editor and bool(_own_editor()) and not self.read_only

    async def action_own_editor(self) -> None:
        with tempfile.TemporaryDirectory(prefix="calibtui-") as folder:
            file = Path(folder) / self._file_name
            file.write_text(self.text, encoding="utf-8", newline="")
            try:
                # Nothing is drawn meanwhile: Textual would queue it for the terminal, and block.
                with self.app.batch_update(), self.app.suspend():
                    trouble = await self._edit_outside(file)
            except SuspendNotSupported as error:
                trouble = str(error)
        if trouble:
            self.app.refresh(layout=True)
            app_of(self).show_error(
                CalibError(f"Cannot run your editor: {trouble}", "Check $EDITOR.")
            )

    async def _edit_outside(self, file: Path) -> str:
        """Returns what went wrong, since Textual does not take the terminal back after a raise."""
        try:
            process = await asyncio.create_subprocess_exec(
                *shlex.split(_own_editor()), file, env=environment_without_keys()
            )
        except (OSError, ValueError) as error:
            return str(error)
        running = True
        while running:  # each save is taken at once, for the draft and for the time limit
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _POLL_SECONDS)
            running = process.returncode is None
            with suppress(OSError):  # an editor may save by renaming
                self._take((await asyncio.to_thread(file.read_bytes)).decode(errors="replace"))
        return ""

    def _take(self, text: str) -> None:
        if self.is_attached and text != self.text:
            self.replace(text, (0, 0), self.document.end)

    def _colour(self) -> None:
        name = f"calibtui-{self.app.theme}"
        self.register_theme(_theme(name, app_of(self).palette))
        self.theme = name
