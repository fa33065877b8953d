"""Which screens, dialogs and keys a run has reached, and which the source has besides."""

import ast
import importlib
import pkgutil
import sys
from pathlib import Path

from textual.binding import Binding
from textual.screen import Screen

import calibtui._tui
from calibtui._tui.app import CalibApp
from calibtui._tui.base import BaseScreen

_SHARED_DIALOGS = ("Form", "TextDialog", "ConfirmDialog", "ProgressDialog", "confirm")
_ROOT = Path(calibtui._tui.__file__).parent


class WatchedApp(CalibApp):
    CSS_PATH = [_ROOT / path for path in CalibApp.CSS_PATH]
    reached = set()

    def note_screen(self, screen):
        self.reached.update(kind.__name__ for kind in type(screen).__mro__)

    def push_screen(self, screen, *rest, **more):
        self.note_screen(screen)
        return super().push_screen(screen, *rest, **more)

    async def _dispatch_action(self, namespace, action_name, params):
        self.note_screen(self.screen)
        name = params[0] if action_name == "do" else action_name
        self.reached.update(f"{kind.__name__}.{name}" for kind in type(namespace).__mro__)
        return await super()._dispatch_action(namespace, action_name, params)

    def _fatal_error(self):
        self._close_messages_no_wait()  # the visit writes the traceback down


def note_where_dialogs_are_made():
    """For the rest of this process. One class, such as Form, serves many dialogs."""
    make = BaseScreen.__init__

    def noting(screen, **identity):
        frame = sys._getframe(1)
        while frame.f_code.co_name in ("__init__", "confirm"):
            frame = frame.f_back
        WatchedApp.reached.add(_place(frame.f_code.co_filename, frame.f_lineno))
        make(screen, **identity)

    BaseScreen.__init__ = noting


def screens():
    return {kind.__name__ for kind in tui_classes() if issubclass(kind, Screen)}


def dialogs():
    return {
        _place(file, node.lineno)
        for file in _ROOT.rglob("*.py")
        if file.name != "dialogs.py"
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in _SHARED_DIALOGS
    }


def actions():
    return {
        f"{kind.__name__}.{one.id if one.action.startswith('do(') else one.action.split('(')[0]}"
        for kind in tui_classes()
        for one in Binding.make_bindings(vars(kind).get("BINDINGS", ()))
        if not one.action.startswith(("app.", "screen.", "interrupt"))
    }


def _place(file, line):
    return f"{Path(file).parent.name}/{Path(file).name}:{line}"


def tui_classes():
    for found in pkgutil.walk_packages([str(_ROOT)], "calibtui._tui."):
        for kind in vars(importlib.import_module(found.name)).values():
            if isinstance(kind, type) and kind.__module__ == found.name:
                yield kind
