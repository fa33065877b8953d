"""A repo task for a person: the files, an editor, the visible tests and a sandboxed shell.

As for a model, one step is any number of reads and writes, and ends when something is run.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from calibtui._core.errors import InputError
from calibtui._core.messages import Stop
from calibtui._core.text import one_line
from calibtui._participants.human import Response
from calibtui._sandbox.snapshots import is_valid_path
from calibtui._tui.base import key
from calibtui._tui.person.answers import GIVE_UP
from calibtui._tui.person.editor import Editor
from calibtui._tui.person.form import AnswerForm
from calibtui._tui.widgets.dialogs import Field, Form, Values, confirm, required

_NO_FILE = "Choose a file on the left, and press enter."
_MOST_UNFOLDED = 100  # files; with more, folders start closed

Call = tuple[str, Mapping[str, str]]


class Workbench(AnswerForm):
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
