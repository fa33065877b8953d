"""Stating a confidence: type it or move a slider. Neither starts with a value, to anchor nobody."""

from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button, Input, Static

from calibtui._core.errors import InputError
from calibtui._core.games import Offer, money
from calibtui._core.parsing.typed_confidence import read_typed_confidence
from calibtui._core.text import printable, stated_percent
from calibtui._participants.human import Response
from calibtui._tui.base import app_of, key
from calibtui._tui.person.form import AnswerForm
from calibtui._tui.person.keys import Box, TakeKey

_NUDGE = 5


class Slider(Widget):
    @dataclass
    class Slid(Message):
        percent: int

    value: float | None = None

    def render(self) -> Text:
        palette, length = app_of(self).palette, self._length
        track = Text("─" * length, palette.faint)
        if self.value is not None:
            at = round(self.value * (length - 1))
            track = Text.assemble(("━" * at + "●", palette.confidence), track[at + 1 :])
        return Text.assemble(("0 ", palette.muted), track, (" 100", palette.muted))

    def on_mouse_down(self, press: events.MouseDown) -> None:
        self._slide_to(press.x)

    def on_mouse_move(self, move: events.MouseMove) -> None:
        if move.button:
            self._slide_to(move.x)

    @property
    def _length(self) -> int:
        return max(self.size.width - 6, 2)

    def _slide_to(self, x: int) -> None:
        self.post_message(self.Slid(round(100 * min(max((x - 2) / (self._length - 1), 0), 1))))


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

    def put(self, question: str, offer: Offer | None) -> None:
        self._offer, self._refused, self._slider.value = offer, None, None
        self._question.update(printable(question))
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
            probability = read_typed_confidence(self._box.value)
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
        said = f"Confidence: {stated_percent(self._locked)}"
        decision = f"Decision: {'accept' if accepted else 'decline'}"
        self.answer(Response(f"{said}\n{decision}", 0.0, self._locked, accepted))

    def _lock(self, probability: float | None) -> None:
        self._locked = probability
        self.can_focus = locked = probability is not None
        if locked:
            self.take_focus()
        self._box.disabled, self._remark.display, self._choices.display = locked, not locked, locked

    def _set(self, percent: int) -> None:
        self._box.show(str(min(max(percent, 0), 100)))

    def _typed(self) -> float | None:
        try:
            return read_typed_confidence(self._box.value)
        except InputError:
            return None
