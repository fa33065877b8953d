"""The forms for code and repo tasks, and their editor, which is slow to import."""

import asyncio
import json
import os
import shlex
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding
from textual.containers import Horizontal
from textual.strip import Strip
from textual.widgets import TextArea, Tree
from textual.widgets.text_area import TextAreaTheme
from textual.widgets.tree import TreeNode

from calibtui._core.errors import CalibError, InputError
from calibtui._core.messages import Stop
from calibtui._core.text import one_line
from calibtui._lab.models import environment_without_keys
from calibtui._participants.human import Response
from calibtui._render.palette import Palette
from calibtui._sandbox.snapshots import is_valid_path
from calibtui._tui.base import app_of, key
from calibtui._tui.person.forms import GIVE_UP, AnswerForm
from calibtui._tui.widgets.dialogs import Field, Form, Values, confirm, required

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


_NO_FILE = "Choose a file on the left, and press enter."
_MOST_UNFOLDED = 100  # files; with more, folders start closed

Call = tuple[str, Mapping[str, str]]


class CodeForm(AnswerForm):
    """An editor for a code task: one attempt with no way to run it, as a model has."""

    BINDINGS = [key("ctrl+s", "submit", "submit", "Submit this solution"), GIVE_UP]

    def __init__(self, text: str) -> None:
        super().__init__(classes="roomy")
        self._editor = Editor()
        self._editor.open("solution.py", text)

    def compose(self) -> ComposeResult:
        yield self._editor

    @property
    def draft(self) -> str:
        return self._editor.text

    def as_it_stands(self) -> Response:
        fence = "````" if "```" in self.draft else "```"
        return Response(f"{fence}python\n{self.draft.rstrip()}\n{fence}", 0.0)

    def take_focus(self) -> None:
        self._editor.focus()

    def on_text_area_changed(self) -> None:
        self.post_message(self.Edited())

    def action_submit(self) -> None:
        words = "You have one attempt, and cannot change it afterwards."
        confirm(self.app, "Submit", words, lambda: self.answer(self.as_it_stands()))

    def action_give_up(self) -> None:
        words = "This counts as a failure."
        confirm(self.app, "Give up", words, lambda: self.answer(Response("", 0.0, stop="gave up")))


class Workbench(AnswerForm):
    """A repo task's files, an editor, the visible tests and a sandboxed shell.

    As for a model, one step is any number of reads and writes, and ends when something is run.
    """

    BINDINGS = [
        key("ctrl+r", "run_tests", "test", "Save, and run the visible tests (one step)"),
        key("ctrl+d", "shell", "shell", "Save, and run a shell command (one step)"),
        key("ctrl+o", "to_files", "tree", "Move between the files and the editor"),
        key("ctrl+n", "new_file", "new file", "Make a new file", show=False),
        key("ctrl+s", "submit", "submit", "Save, and hand the work in"),
        replace(GIVE_UP, show=False),
    ]

    def __init__(self, files: Mapping[str, bytes], draft: str = "") -> None:
        super().__init__(classes="roomy")
        self._files = files
        self._edits, self._path = _read_draft(draft)
        self._read: set[str] = set()  # opened at any step, so recorded already
        self._newly_read: list[str] = []
        self._as_loaded = ""
        self._tree: Tree[str] = Tree("files")
        self._listed: list[str] = []
        self._folders: dict[str, TreeNode[str]] = {}
        self._tree.show_root, self._tree.guide_depth = False, 2
        self._editor = Editor()
        self._editor.placeholder = _NO_FILE

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield self._tree
            yield self._editor

    def on_mount(self) -> None:
        self._list_files()
        if self._path in self._paths:
            self._open(self._path)
        else:
            self._path, self._editor.read_only = "", True

    def next_step(self, files: Mapping[str, bytes]) -> None:
        """The last step's writes are in `files` now, with whatever its command did."""
        self._files, self._edits, self._newly_read = files, {}, []
        self._list_files()
        if self._path not in files:
            self._path, self._editor.read_only = "", True
            self._editor.load_text("")
        elif self._text_of(self._path) != self._editor.text:
            place = self._editor.cursor_location
            self._open(self._path)
            self._editor.move_cursor(place)
        self._as_loaded = self._editor.text

    @property
    def draft(self) -> str:
        self._keep_edit()
        return json.dumps({"edits": self._edits, "open": self._path})

    def as_it_stands(self) -> Response:
        return self._step()

    def take_focus(self) -> None:
        (self._editor if self._path else self._tree).focus()

    def on_tree_node_selected(self, selected: Tree.NodeSelected[str]) -> None:
        if selected.node.data:
            self._keep_edit()
            self._open(selected.node.data)
            self._editor.focus()

    def on_text_area_changed(self) -> None:
        self.post_message(self.Edited())

    def action_to_files(self) -> None:
        (self._editor if self._tree.has_focus else self._tree).focus()

    def action_run_tests(self) -> None:
        self.answer(self._step(("run_tests", {})))

    def action_shell(self) -> None:
        def run(command: str | None) -> None:
            if command:
                self.answer(self._step(("shell", {"command": command})))

        about = "It runs in the workspace, in the sandbox, with no network."
        read = partial(required, name="command", label="The command")
        self.app.push_screen(
            Form("Shell", [Field("command", "")], read, about=about, verb="Run"), run
        )

    def action_new_file(self) -> None:
        def read(values: Values) -> str:
            if not is_valid_path(values["path"]):
                raise InputError("That is not a path in the workspace", "Try pkg/name.py.")
            return values["path"]

        def make(path: str | None) -> None:
            if path:
                self._keep_edit()
                if path not in self._paths:
                    self._edits[path] = ""
                self._list_files()
                self._open(path)
                self._editor.focus()

        self.app.push_screen(Form("New file", [Field("path", "Path")], read, verb="Make"), make)

    def action_submit(self) -> None:
        words = "Hidden tests will grade the files as they are now."
        confirm(self.app, "Submit", words, lambda: self.answer(self._step(("submit", {}))))

    def action_give_up(self) -> None:
        words = "The task ends here, and the files are graded as they are."
        confirm(self.app, "Give up", words, lambda: self.answer(self._step(stop="gave up")))

    @property
    def _paths(self) -> list[str]:
        return sorted({*self._files, *self._edits})

    def _step(self, *last: Call, stop: Stop = "end") -> Response:
        self._keep_edit()
        reads: list[Call] = [("read_file", {"path": path}) for path in self._newly_read]
        writes: list[Call] = [
            ("write_file", {"path": path, "content": text}) for path, text in self._edits.items()
        ]
        return Response("", 0.0, calls=(*reads, *writes, *last), stop=stop)

    def _text_of(self, path: str) -> str | None:
        """None for a file that is not text, which the editor would damage."""
        try:
            return self._edits[path] if path in self._edits else self._files[path].decode()
        except UnicodeDecodeError:
            return None

    def _open(self, path: str) -> None:
        text = self._text_of(path)
        self._path, self._editor.read_only = path, text is None
        self._editor.placeholder = ""
        self._editor.open(path, "This file is not text." if text is None else text)
        self._as_loaded = self._editor.text
        self._editor.border_title = Text(one_line(path))
        if path in self._files and path not in self._read:
            self._read.add(path)
            self._newly_read.append(path)
        self.call_after_refresh(self._point_at_open_file)

    def _point_at_open_file(self) -> None:
        for folder in self._folders.values():
            for node in folder.children:
                if node.data == self._path and node.line >= 0:
                    self._tree.move_cursor(node)

    def _keep_edit(self) -> None:
        if self._path and self._editor.text != self._as_loaded:
            self._edits[self._path] = self._as_loaded = self._editor.text

    def _list_files(self) -> None:
        line = self._tree.cursor_line
        paths = self._paths
        if paths == self._listed:
            return
        self._listed = paths
        was_open = {folder for folder, node in self._folders.items() if node.is_expanded}
        self._tree.clear()
        folders = self._folders = {"": self._tree.root}
        for path in paths:
            parts = path.split("/")
            for depth in range(1, len(parts)):
                folder, parent = "/".join(parts[:depth]), "/".join(parts[: depth - 1])
                if folder not in folders:
                    shown = len(paths) <= _MOST_UNFOLDED or folder in was_open
                    folders[folder] = folders[parent].add(
                        Text(one_line(parts[depth - 1])), expand=shown
                    )
            folders["/".join(parts[:-1])].add_leaf(Text(one_line(parts[-1])), path)
        self._tree.cursor_line = max(line, 0)


def _read_draft(draft: str) -> tuple[dict[str, str], str]:
    try:
        kept = json.loads(draft)
        return dict(kept["edits"]), str(kept["open"])
    except (ValueError, TypeError, KeyError):
        return {}, ""
