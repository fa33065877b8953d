"""Answering a question with a key or a line, and a code task in an editor."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.events import Key
from textual.widgets import Input, Static

from calibtui._core.text import one_line
from calibtui._participants.human import Response
from calibtui._tui.base import key
from calibtui._tui.person.editor import Editor
from calibtui._tui.person.form import AnswerForm
from calibtui._tui.person.keys import Box, TakeKey
from calibtui._tui.widgets.dialogs import confirm

GIVE_UP = key("ctrl+g", "give_up", "give up", "Give up on this task")


class _AnswerBox(Box):
    BINDINGS = [Binding("enter", "submit", "answer")]


class LineForm(AnswerForm):
    """With choices, a letter picks one and enter confirms it."""

    BINDINGS = [GIVE_UP]

    def __init__(self, route: TakeKey) -> None:
        super().__init__()
        self._choices: dict[str, str] = {}
        self._label, self._box = Static(), _AnswerBox(route, 2000, "answer")
        self._remark = Static(classes="remark", markup=False)

    def compose(self) -> ComposeResult:
        yield self._label
        yield self._box
        yield self._remark

    def put(self, choices: tuple[str, ...], draft: str) -> None:
        self._choices = dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", choices, strict=False))
        last = next(reversed(self._choices), "")
        self._label.update(f"Your choice, A to {last}:" if last else "Your answer:")
        self._box.show(draft)
        self._tidy()

    @property
    def draft(self) -> str:
        return self._box.value

    def as_it_stands(self) -> Response:
        answer = self._box.value.strip()
        return Response(f"Answer: {answer}" if answer else "", 0.0)

    def take_focus(self) -> None:
        self.screen.set_focus(self._box)

    def press(self, key: Key) -> bool:
        if key.key == "enter":
            self.action_submit()
        elif self._box.edit(key):
            self._tidy()
        else:
            return False
        return True

    def on_input_changed(self, changed: Input.Changed) -> None:
        changed.stop()
        self._tidy()
        self.post_message(self.Edited())

    def on_input_submitted(self) -> None:
        self.action_submit()

    def _tidy(self) -> None:
        """The last letter that names a choice stands, so a slip of the finger clears nothing."""
        letters = [one for one in self._box.value.upper() if one in self._choices]
        letter = letters[-1] if letters else ""
        if self._choices:
            self._box.show(letter)
        self._remark.update(one_line(self._choices.get(letter, "")), layout=False)

    def action_submit(self) -> None:
        if self._box.value.strip():
            self.answer(self.as_it_stands())
        else:
            self._remark.update("Type an answer, or give up with ctrl+g.")

    def action_give_up(self) -> None:
        self.answer(Response("", 0.0, stop="gave up"))


class CodeForm(AnswerForm):
    """One attempt with no way to run it, as a model has."""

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
