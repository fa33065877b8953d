"""The forms in which a person types a confidence, a decision or a short answer.

Textual inserts a character at once but sends a bound key, such as enter, round by the app. In a
burst, enter would overtake the answer that it confirms, or the next answer would overtake it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.events import Key
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button, Input, Static

from calibtui._core.errors import InputError
from calibtui._core.games import Offer, money
from calibtui._core.parsing.typed_confidence import read_typed_confidence
from calibtui._core.text import lettered, one_line, printable
from calibtui._participants.human import Prompt, Response, answering, deciding
from calibtui._tui.base import app_of, key

# Longer than the app takes between two questions, and too short to answer one blind by accident.
PATIENCE_SECONDS = 3.0

TakeKey = Callable[[Key], bool]


class Box(Input):
    """A line of text that offers each key to `route` first."""

    def __init__(self, route: TakeKey, max_length: int, name: str) -> None:
        super().__init__(compact=True, select_on_focus=False, max_length=max_length, id=name)
        self.cursor_blink = False
        self._route = route

    def on_key(self, key: Key) -> None:
        if self._route(key):
            key.stop().prevent_default()

    def show(self, text: str) -> None:
        self.value = text
        self.cursor_position = len(text)

    def edit(self, key: Key) -> bool:
        if key.is_printable and key.character:
            self.replace(key.character, *self.selection)
        elif key.key == "backspace":
            self.action_delete_left()
        else:
            return False
        return True


class TypeAhead:
    """What is typed while the next question is on its way."""

    def __init__(self) -> None:
        self._keys: list[Key] = []
        self._until = 0.0

    def expect(self) -> None:
        if time.monotonic() > self._until:
            self._keys.clear()
        self._until = time.monotonic() + PATIENCE_SECONDS

    def forget(self) -> None:
        self._keys, self._until = [], 0.0

    def hold(self, key: Key) -> bool:
        if time.monotonic() > self._until:
            return False
        if key.key == "enter":
            if self._keys and self._keys[-1].key != "enter":  # a double enter confirms once
                self._keys.append(key)
        elif key.is_printable or key.key == "backspace":
            self._keys.append(key)
        else:
            return False
        return True

    def release(self) -> list[Key]:
        keys = self._keys if time.monotonic() <= self._until else []
        self.forget()
        return keys


class AnswerForm(Vertical):
    """The panel that holds it keeps the time, and listens for its answer."""

    listener: Callable[[Response], None] | None = None  # while its question is open

    class Edited(Message):
        """The draft has changed."""

    @property
    def draft(self) -> str:
        """Unconfirmed work, in a form that this class's constructor takes back."""
        return ""

    def as_it_stands(self) -> Response:
        """The work so far, for when time runs out."""
        raise NotImplementedError

    def take_focus(self) -> None:
        raise NotImplementedError

    def press(self, key: Key) -> bool:
        """Act on a key at once, and say whether it was this form's to act on."""
        return False

    def answer(self, response: Response) -> None:
        listener, self.listener = self.listener, None
        if listener:
            listener(response)


_NUDGE = 5


class Slider(Widget):
    @dataclass
    class Slid(Message):
        percent: int

    value: float | None = None
    lowest = 0

    def render(self) -> Text:
        palette, length = app_of(self).palette, self._length
        track = Text("─" * length, palette.faint)
        if self.value is not None:
            at = round((self.value * 100 - self.lowest) / (100 - self.lowest) * (length - 1))
            track = Text.assemble(("━" * at + "●", palette.confidence), track[at + 1 :])
        return Text.assemble((f"{self.lowest:>2} ", palette.muted), track, (" 100", palette.muted))

    def on_mouse_down(self, press: events.MouseDown) -> None:
        self._slide_to(press.x)

    def on_mouse_move(self, move: events.MouseMove) -> None:
        if move.button:
            self._slide_to(move.x)

    @property
    def _length(self) -> int:
        return max(self.size.width - 7, 2)

    def _slide_to(self, x: int) -> None:
        along = min(max((x - 3) / (self._length - 1), 0), 1)
        self.post_message(self.Slid(round(self.lowest + (100 - self.lowest) * along)))


class _PercentBox(Box):
    BINDINGS = [Binding("enter", "submit", "lock it in")]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Its own up and down would hide the slider's from the footer."""
        return action not in ("scroll_up", "scroll_down")


class ConfidenceForm(AnswerForm):
    """With an offer, the number is locked first and the contract is then accepted or declined."""

    BINDINGS = [
        key("up", f"nudge({_NUDGE})", "slide", "Move the slider up", display="↑↓"),
        key("down", f"nudge({-_NUDGE})", "slide", "Move the slider down", show=False),
        key("y", "choose(True)", "accept", "Accept the contract"),
        key("d", "choose(False)", "decline", "Decline the contract"),
    ]

    def __init__(self, route: TakeKey) -> None:
        super().__init__()
        self._offer: Offer | None = None
        self._question, self._box = Static(markup=False), _PercentBox(route, 12, "percent")
        self._slider, self._remark = Slider(), Static(classes="remark", markup=False)
        self._accept = Button("Accept", id="accept", compact=True)
        self._choices = Horizontal(
            self._accept, Button("d Decline", id="decline", compact=True), classes="choices"
        )
        self._locked: float | None = None
        self._refused: str | None = None  # the text that the remark is about

    def compose(self) -> ComposeResult:
        yield self._question
        with Horizontal(classes="entry"):
            yield self._box
            yield Static("% ", classes="unit")
            yield self._slider
        yield self._remark
        yield self._choices

    def put(self, prompt: Prompt) -> None:
        self._offer = offer = prompt.offer
        self._refused, self._slider.value, self._slider.lowest = None, None, prompt.lowest
        self._question.update(printable(prompt.text))
        self._box.show("")
        self._remark.update("")
        self._slider.refresh()
        self._lock(None)
        if offer:
            self._accept.label = f"y Accept: +{money(offer.reward)} or −{money(offer.penalty)}"

    def take_focus(self) -> None:
        self.screen.set_focus(self._box if self._locked is None else self)

    def press(self, key: events.Key) -> bool:
        if self._locked is not None:
            letter = (key.character or "").lower()
            if letter in ("y", "d"):
                self.action_choose(letter == "y")
            return key.is_printable
        if key.key == "enter":
            self.action_lock()
        elif key.key in ("up", "down"):
            self.action_nudge(_NUDGE if key.key == "up" else -_NUDGE)
        else:
            return self._box.edit(key)
        return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return (action == "choose") == (self._locked is not None)

    def on_input_changed(self, changed: Input.Changed) -> None:
        changed.stop()
        self._slider.value = self._typed()
        self._slider.refresh()
        if self._refused not in (None, self._box.value):
            self._refused = None
            self._remark.update("")

    def on_input_submitted(self) -> None:
        self.action_lock()

    def on_slider_slid(self, slid: Slider.Slid) -> None:
        if self._locked is None and self.listener:
            self._set(slid.percent)
            self._box.focus()

    def on_button_pressed(self, pressed: Button.Pressed) -> None:
        pressed.stop()
        self.action_choose(pressed.button.id == "accept")

    def action_nudge(self, points: int) -> None:
        typed = self._typed()
        # From nothing it starts at the end that it moves away from, and never in the middle.
        self._set((0 if points > 0 else 100) if typed is None else round(typed * 100) + points)

    def action_lock(self) -> None:
        try:
            probability = read_typed_confidence(self._box.value, self._slider.lowest)
        except InputError as error:
            self._refused = self._box.value
            self._remark.update(f"{error}.")
            self._box.select_all()
            return
        if self._offer is None:
            self.answer(Response(self._box.value.strip(), 0.0, probability))
            return
        self._lock(probability)
        self.refresh_bindings()

    def action_choose(self, accepted: bool) -> None:
        self.answer(deciding(self._locked, accepted))

    def _lock(self, probability: float | None) -> None:
        self._locked = probability
        self.can_focus = locked = probability is not None
        if locked:
            self.take_focus()
        self._box.disabled, self._remark.display, self._choices.display = locked, not locked, locked

    def _set(self, percent: int) -> None:
        self._box.show(str(min(max(percent, self._slider.lowest), 100)))

    def _typed(self) -> float | None:
        try:
            return read_typed_confidence(self._box.value, self._slider.lowest)
        except InputError:
            return None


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
        self._choices = lettered(choices)
        last = next(reversed(self._choices), "")
        self._label.update(
            f"Your choice, A {'or' if last == 'B' else 'to'} {last}:" if last else "Your answer:"
        )
        self._box.show(draft)
        self._tidy()

    @property
    def draft(self) -> str:
        return self._box.value

    def as_it_stands(self) -> Response:
        return answering(self._box.value.strip())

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
