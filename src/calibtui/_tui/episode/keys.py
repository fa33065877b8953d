"""The episode screen's keys for playback, steering and browsing."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding

from calibtui._core.errors import CalibError
from calibtui._core.events import Forecast
from calibtui._core.review import is_final, takes_verdict
from calibtui._core.timeline import own_forecasts
from calibtui._episodes.controls import Controls, Order
from calibtui._lab.episodes import Note
from calibtui._render.palette import Palette
from calibtui._tui.audience import RoomScreen
from calibtui._tui.base import key
from calibtui._tui.episode.cards import ForecastCard
from calibtui._tui.episode.compare import CompareDialog
from calibtui._tui.episode.files import FilesDialog
from calibtui._tui.episode.player import Player
from calibtui._tui.episode.tab_state import ELSEWHERE, TabState
from calibtui._tui.episode.tabs import tabs_of
from calibtui._tui.episode.transcript import Transcript
from calibtui._tui.notes_and_export import edit_note, export_bundle
from calibtui._tui.widgets.dialogs import Field, Form, TextDialog, confirm, edit_cap, required
from calibtui._tui.widgets.prose import code_lines, plain_lines

When = Callable[[TabState], object]
Run = Callable[["TabScreen", TabState], None]

_ON_TOUR = ("slower", "faster", "present", "step_back", "step_on", "open_files", "view_request")
_LINES_HIGHLIGHTED = 1500  # a longer request is shown plain, to open at once


@dataclass(frozen=True)
class Command:
    """A key: what it says, when it works and what it does."""

    keys: str
    label: str  # for the footer; without one, the key is only in help and the palette
    meaning: str
    when: When
    run: Run

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def binding(self) -> Binding:
        shown = key(
            self.keys, f"do('{self.name}')", self.label, self.meaning, show=bool(self.label)
        )
        return replace(shown, id=self.name)


def command(keys: str, label: str, meaning: str, when: When) -> Callable[[Run], Command]:
    return lambda run: Command(keys, label, meaning, when, run)


class TabScreen(RoomScreen):
    """A screen whose keys are commands on the current tab."""

    KEYS: ClassVar[Mapping[str, Command]]

    def __init__(self) -> None:
        super().__init__()
        self.tabs = tabs_of(self.app)
        self.transcript = Transcript()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        tab = self.tabs.current
        if action != "do":
            return True
        name = str(parameters[0])
        offered = not self.app.guide or name in _ON_TOUR
        return offered and tab is not None and bool(self.KEYS[name].when(tab))

    def action_do(self, name: str) -> None:
        if (tab := self.tabs.current) and self.KEYS[name].when(tab):
            self.transcript.viewport = tab.viewport  # a key can outrun the frame after a switch
            try:
                self.KEYS[name].run(self, tab)
            except CalibError as error:
                self.app.show_error(error)
            tab.touch()


def _player(tab: TabState) -> Player:
    assert tab.player is not None
    return tab.player


def _playing(tab: TabState) -> bool:
    return tab.player is not None and not tab.player.holding


@command("space", "reveal the verdict", "Reveal the verdict", lambda tab: tab.holding)
def reveal(screen: TabScreen, tab: TabState) -> None:
    tab.reveal()
    screen.transcript.action_follow()


@command(
    "space", "pause", "Pause the playback", lambda tab: _playing(tab) and not _player(tab).paused
)
def pause_playback(screen: TabScreen, tab: TabState) -> None:
    _player(tab).paused = True


@command("space", "play", "Resume the playback", lambda tab: _playing(tab) and _player(tab).paused)
def resume_playback(screen: TabScreen, tab: TabState) -> None:
    _player(tab).paused = False


@command("minus", "slower", "Play slower", _playing)
def slower(screen: TabScreen, tab: TabState) -> None:
    _player(tab).change_speed(-1)


@command("plus,equals_sign", "faster", "Play faster", _playing)
def faster(screen: TabScreen, tab: TabState) -> None:
    _player(tab).change_speed(1)


@command("x", "skip", "Skip to just before the verdict", _playing)
def skip(screen: TabScreen, tab: TabState) -> None:
    _player(tab).skip()


@command("n", "next", "Play the next recording", lambda tab: tab.next_recording)
def next_recording(screen: TabScreen, tab: TabState) -> None:
    screen.tabs.launch(partial(screen.tabs.replay, tab.next_recording, over=tab))


@command(
    "space",
    "",
    "Play it back at its real pace, from this step",
    lambda tab: tab.grade and not tab.busy,
)
def play_back(screen: TabScreen, tab: TabState) -> None:
    step = tab.step if tab.cursor is not None and tab.step < tab.steps else None
    screen.tabs.launch(partial(screen.tabs.replay, tab.episode.id, over=tab, after=step))


@command("l", "", "Switch the presenter view, with its large digits, on or off", lambda tab: True)
def present(screen: TabScreen, tab: TabState) -> None:
    screen.toggle_class("-presenting")
    screen.repaint()


PLAYBACK = (
    *(reveal, pause_playback, resume_playback, slower, faster, skip),
    *(next_recording, play_back, present),
)


def _controls(tab: TabState) -> Controls:
    assert tab.live is not None
    return tab.live.controls


def _deciding(tab: TabState) -> bool:
    return tab.running and _controls(tab).deciding


def _steerable(tab: TabState) -> bool:
    return tab.running and not _deciding(tab)


def _in_our_loop(tab: TabState) -> bool:
    """Whether we write the requests and run the tools, as we do not for an outside agent."""
    return not tab.episode.condition.has_outside_agent


def _can_go_on(tab: TabState) -> bool:
    stopped = tab.grade is not None and not is_final(tab.grade)
    return not tab.busy and bool(tab.problem or (stopped and tab.by_live_model))


def _repeatable(tab: TabState) -> bool:
    return not (tab.busy or tab.problem) and tab.by_live_model


@command("y", "approve", "Approve the tool call", _deciding)
def approve(screen: TabScreen, tab: TabState) -> None:
    _controls(tab).decide(True)


@command("d", "deny", "Refuse the tool call, which marks the episode as steered", _deciding)
def deny(screen: TabScreen, tab: TabState) -> None:
    _controls(tab).decide(False)


@command("space", "pause", "Pause after this step", lambda tab: _steerable(tab) and not tab.paused)
def pause(screen: TabScreen, tab: TabState) -> None:
    _controls(tab).pause()


@command("space", "resume", "Resume the episode", lambda tab: _steerable(tab) and tab.paused)
def resume(screen: TabScreen, tab: TabState) -> None:
    _controls(tab).resume()


@command("s", "step", "Take one step, then pause", _steerable)
def step(screen: TabScreen, tab: TabState) -> None:
    _controls(tab).step()


@command("a", "ask", "Ask for a confidence now, on a side branch", _steerable)
def ask_now(screen: TabScreen, tab: TabState) -> None:
    _controls(tab).order(Order("forecast"))
    if not tab.paused:
        screen.app.say("It will be asked after this step.")


@command("w", "why?", "Ask a free question, on a side branch", _steerable)
def ask_freely(screen: TabScreen, tab: TabState) -> None:
    about = "The agent answers on a side branch, and goes on as if it had never been asked."
    _send_typed_order(screen, tab, Order("aside"), "Ask the agent", about)


@command(
    "t",
    "tell",
    "Send the agent a message, which marks the episode as steered",
    lambda tab: _steerable(tab) and _in_our_loop(tab),
)
def tell(screen: TabScreen, tab: TabState) -> None:
    about = (
        "This reaches the agent, so the episode is marked as steered and left out of statistics."
    )
    _send_typed_order(screen, tab, Order("message"), "Tell the agent", about)


@command(
    "Y",
    "",
    "Make each tool call wait for your y, or stop doing so",
    lambda tab: tab.running and tab.episode.task_kind == "repo" and _in_our_loop(tab),
)
def toggle_approval(screen: TabScreen, tab: TabState) -> None:
    controls = _controls(tab)
    controls.approving = not controls.approving
    controls.decide(True)
    screen.app.say(
        "Each tool call will wait for you." if controls.approving else "Approval is off."
    )


@command("n", "next task", "Start the next task of this set", _repeatable)
def next_task(screen: TabScreen, tab: TabState) -> None:
    screen.tabs.launch(partial(screen.tabs.start_after, tab, 1))


@command("r", "retry", "Continue from where the episode stopped", _can_go_on)
def go_on(screen: TabScreen, tab: TabState) -> None:
    screen.tabs.launch(partial(screen.tabs.resume, tab))


@command("r", "", "Run this task again", lambda tab: _repeatable(tab) and not _can_go_on(tab))
def run_again(screen: TabScreen, tab: TabState) -> None:
    screen.tabs.launch(partial(screen.tabs.start_after, tab, 0))


@command(
    "x",
    "stop",
    "Stop what is running; nothing recorded is lost",
    lambda tab: tab.busy and not tab.player and tab.progress != ELSEWHERE,
)
def stop(screen: TabScreen, tab: TabState) -> None:
    tab.stop()


@command(
    "x",
    "stop watching",
    "Stop watching; the episode keeps running",
    lambda tab: tab.progress == ELSEWHERE,
)
def stop_watching(screen: TabScreen, tab: TabState) -> None:
    tab.stop()


@command("dollar_sign", "", "Raise or remove the cap on spending", lambda tab: not tab.player)
def set_cap(screen: TabScreen, tab: TabState) -> None:
    edit_cap(screen.app)


def _send_typed_order(
    screen: TabScreen, tab: TabState, order: Order, title: str, about: str
) -> None:
    """Ask for an order's text. The episode is paused meanwhile, so that it cannot end first."""
    controls = _controls(tab)
    was_paused = controls.paused
    controls.pause()

    def send(text: str | None) -> None:
        if text and tab.running:
            controls.order(Order(order.kind, text))
        elif text:
            screen.app.say(f"The episode had ended, so this was not sent: {text}")
        if not was_paused:
            controls.resume()

    read = partial(required, name="text", label="The text")
    screen.app.push_screen(Form(title, [Field("text", "")], read, about=about, verb="Send"), send)


STEERING = (
    *(approve, deny, pause, resume, step, ask_now, ask_freely, tell, toggle_approval),
    *(stop, go_on, next_task, run_again, set_cap),
)


def _not_in_playback(tab: TabState) -> bool:
    return bool(tab.events) and tab.player is None


def _takes_verdict(tab: TabState) -> bool:
    return takes_verdict(tab.grade) and not (tab.busy or tab.player)


@command("P", "it passed", "Give it your own verdict: a pass", _takes_verdict)
def judge_pass(screen: TabScreen, tab: TabState) -> None:
    screen.tabs.launch(partial(screen.tabs.give_verdict, tab, True))


@command("F", "it failed", "Give it your own verdict: a failure", _takes_verdict)
def judge_fail(screen: TabScreen, tab: TabState) -> None:
    screen.tabs.launch(partial(screen.tabs.give_verdict, tab, False))


@command("left", "", "Go to the step before", lambda tab: tab.events)
def step_back(screen: TabScreen, tab: TabState) -> None:
    screen.transcript.seek(tab.builder, -1)


@command("right", "", "Go to the step after", lambda tab: tab.events)
def step_on(screen: TabScreen, tab: TabState) -> None:
    screen.transcript.seek(tab.builder, 1)


@command(
    "j",
    "",
    "Jump to the largest change in confidence, then the next",
    lambda tab: tab.forecasts[1:],
)
def jump(screen: TabScreen, tab: TabState) -> None:
    stated = [(one, one.probability) for one in own_forecasts(tab.forecasts)]
    numbers = [(one, value) for one, value in stated if value is not None]
    changes = [(abs(now - before), one) for (_, before), (one, now) in pairwise(numbers)]
    ranked = [id(one) for size, one in sorted(changes, key=lambda pair: -pair[0]) if size]
    if not ranked:
        screen.app.say("The confidence never changed.")
        return
    here = id(_selected_forecast(screen))
    wanted = ranked[(ranked.index(here) + 1) % len(ranked)] if here in ranked else ranked[0]
    for index, entry in enumerate(tab.builder.entries):
        if isinstance(entry, ForecastCard) and id(entry.forecast) == wanted:
            screen.transcript.select(index)


@command("o", "files", "See the files and the diff at this step", lambda tab: tab.has_files)
def open_files(screen: TabScreen, tab: TabState) -> None:
    screen.app.push_screen(FilesDialog(tab))


@command(
    "v", "request", "View the exact request and raw reply of a forecast", lambda tab: tab.forecasts
)
def view_request(screen: TabScreen, tab: TabState) -> None:
    so_far = [one for one in own_forecasts(tab.forecasts) if one.step <= tab.step]
    forecast = _selected_forecast(screen) or (so_far[-1] if so_far else tab.forecasts[0])
    sections = []  # a heading, its text, and whether that is JSON
    bodies = screen.app.lab.episodes.requests(tab.events, forecast)
    for number, (exchange, body) in enumerate(zip(forecast.exchanges, bodies, strict=True), 1):
        ask = f"Ask {number} of {len(bodies)}"
        message = exchange.reply.message
        if message.reasoning:
            sections.append((f"{ask}: reasoning", message.reasoning, False))
        sections.append((f"{ask}: raw reply (stop: {exchange.reply.stop})", message.text, False))
        if body is None:
            sections.append((f"{ask}: question (no request was sent)", exchange.question, False))
        else:
            text = json.dumps(body, indent=1, ensure_ascii=False)
            sections.append((f"{ask}: request body, as sent", text, True))
    title = f"{forecast.phase.upper()} at step {forecast.step}, by {forecast.forecaster}"
    copyable = "\n\n".join(f"{heading}\n{text}" for heading, text, _ in sections)
    sections = sections or [("Nothing was asked", forecast.missing, False)]
    screen.app.push_screen(TextDialog(title, partial(_sections, sections), copyable))


@command("e", "note", "Edit this episode's note and tags", _not_in_playback)
def annotate(screen: TabScreen, tab: TabState) -> None:
    def show(note: Note) -> None:
        tab.note = note
        tab.touch()

    edit_note(screen.app, tab.episode.id, show)


@command("b", "export", "Export this episode or its session as one file", _not_in_playback)
def bundle(screen: TabScreen, tab: TabState) -> None:
    export_bundle(screen.app, tab.episode.id)


@command(
    "equals_sign",
    "compare",
    "Compare side by side with its parent",
    lambda tab: _not_in_playback(tab) and tab.episode.parent,
)
def compare(screen: TabScreen, tab: TabState) -> None:
    assert tab.episode.parent
    screen.app.spawn(CompareDialog.open(screen.app, tab.episode.parent, tab.episode.id))


@command(
    "equals_sign",
    "",
    "Compare side by side with the last tab",
    lambda tab: _not_in_playback(tab) and not tab.episode.parent,
)
def compare_tabs(screen: TabScreen, tab: TabState) -> None:
    tabs = [one for one in screen.tabs.all if one.player is None]  # verdicts are held
    neighbour = tabs[tabs.index(tab) - 1]
    if neighbour is tab:
        screen.app.say("Open a second episode first, or press = on two in the history.")
    else:
        ids = neighbour.episode.id, tab.episode.id
        screen.app.spawn(CompareDialog.open(screen.app, *ids))


@command("left_square_bracket", "", "Show the tab on the left", lambda tab: True)
def tab_left(screen: TabScreen, tab: TabState) -> None:
    screen.tabs.switch(-1)


@command("right_square_bracket", "", "Show the tab on the right", lambda tab: True)
def tab_right(screen: TabScreen, tab: TabState) -> None:
    screen.tabs.switch(1)


@command("ctrl+w", "", "Close this tab", lambda tab: tab.player or not tab.busy)
def close_tab(screen: TabScreen, tab: TabState) -> None:
    close = partial(screen.tabs.remove, tab)
    if tab.problem:
        confirm(screen.app, "Close", "Its last events are not saved yet, and would be lost.", close)
    else:
        tab.stop()
        close()


def _selected_forecast(screen: TabScreen) -> Forecast | None:
    entry = screen.transcript.selected
    return entry.forecast if isinstance(entry, ForecastCard) else None


def _sections(sections: list[tuple[str, str, bool]], width: int, palette: Palette) -> list[Text]:
    lines = []
    for heading, text, is_json in sections:
        highlight = is_json and text.count("\n") < _LINES_HIGHLIGHTED
        lines += plain_lines(heading, width, f"bold {palette.primary}")
        lines += code_lines(text, "json", width, palette) if highlight else plain_lines(text, width)
        lines.append(Text())
    return lines


JUDGING = (judge_pass, judge_fail)
BROWSING = (
    *(open_files, compare, step_back, step_on, jump, view_request, annotate, bundle),
    *(compare_tabs, tab_left, tab_right, close_tab),
)
