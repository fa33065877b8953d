"""Keys for moving through an episode and looking behind it."""

from __future__ import annotations

import json
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from rich.text import Text

from calibtui._core.events import Forecast
from calibtui._core.timeline import own_forecasts
from calibtui._lab.episodes import Note
from calibtui._render.palette import Palette
from calibtui._tui.episode.cards import ForecastCard
from calibtui._tui.episode.commands import command
from calibtui._tui.episode.compare import CompareDialog
from calibtui._tui.episode.files import FilesDialog
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.notes_and_export import edit_note, export_bundle
from calibtui._tui.widgets.dialogs import TextDialog, confirm
from calibtui._tui.widgets.prose import code_lines, plain_lines

if TYPE_CHECKING:
    from calibtui._tui.episode.screen import EpisodeScreen

_LINES_HIGHLIGHTED = 1500  # a longer request is shown plain, to open at once


def _settled(tab: TabState) -> bool:
    return bool(tab.events) and tab.player is None


@command("left", "", "Go to the step before", lambda tab: tab.events)
def step_back(screen: EpisodeScreen, tab: TabState) -> None:
    screen.transcript.seek(tab.builder, -1)


@command("right", "", "Go to the step after", lambda tab: tab.events)
def step_on(screen: EpisodeScreen, tab: TabState) -> None:
    screen.transcript.seek(tab.builder, 1)


@command(
    "j", "", "Jump to the largest change in confidence, then the next", lambda w: w.forecasts[1:]
)
def jump(screen: EpisodeScreen, tab: TabState) -> None:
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
def open_files(screen: EpisodeScreen, tab: TabState) -> None:
    screen.app.push_screen(FilesDialog(tab))


@command(
    "v", "request", "View the exact request and raw reply of a forecast", lambda w: w.forecasts
)
def view_request(screen: EpisodeScreen, tab: TabState) -> None:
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


@command("e", "note", "Edit this episode's note and tags", _settled)
def annotate(screen: EpisodeScreen, tab: TabState) -> None:
    def show(note: Note) -> None:
        tab.note = note
        tab.touch()

    edit_note(screen.app, tab.episode.id, show)


@command("b", "export", "Export this episode or its session as one file", _settled)
def bundle(screen: EpisodeScreen, tab: TabState) -> None:
    export_bundle(screen.app, tab.episode.id)


@command(
    "equals_sign",
    "compare",
    "Compare side by side with its parent",
    lambda tab: _settled(tab) and tab.episode.parent,
)
def compare(screen: EpisodeScreen, tab: TabState) -> None:
    assert tab.episode.parent
    screen.app.spawn(CompareDialog.open(screen.app, tab.episode.parent, tab.episode.id))


@command(
    "equals_sign",
    "",
    "Compare side by side with the last tab",
    lambda tab: _settled(tab) and not tab.episode.parent,
)
def compare_tabs(screen: EpisodeScreen, tab: TabState) -> None:
    tabs = [one for one in screen.tabs.all if one.player is None]  # verdicts are held
    neighbour = tabs[tabs.index(tab) - 1]
    if neighbour is tab:
        screen.app.say("Open a second episode first, or press = on two in the history.")
    else:
        ids = neighbour.episode.id, tab.episode.id
        screen.app.spawn(CompareDialog.open(screen.app, *ids))


@command("left_square_bracket", "", "Show the tab on the left", lambda tab: True)
def tab_left(screen: EpisodeScreen, tab: TabState) -> None:
    screen.tabs.turn(-1)


@command("right_square_bracket", "", "Show the tab on the right", lambda tab: True)
def tab_right(screen: EpisodeScreen, tab: TabState) -> None:
    screen.tabs.turn(1)


@command("ctrl+w", "", "Close this tab", lambda tab: tab.player or not tab.busy)
def close_tab(screen: EpisodeScreen, tab: TabState) -> None:
    close = partial(screen.tabs.remove, tab)
    if tab.problem:
        confirm(screen.app, "Close", "Its last events are not saved yet, and would be lost.", close)
    else:
        tab.stop()
        close()


def _selected_forecast(screen: EpisodeScreen) -> Forecast | None:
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


COMMANDS = (
    *(open_files, compare, step_back, step_on, jump, view_request, annotate, bundle),
    *(compare_tabs, tab_left, tab_right, close_tab),
)
