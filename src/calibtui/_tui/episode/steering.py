"""Keys that start, stop and steer an episode."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from calibtui._core.review import is_final
from calibtui._episodes.controls import Controls, Order
from calibtui._tui.episode.commands import command
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.widgets.dialogs import Field, Form, edit_cap, required

if TYPE_CHECKING:
    from calibtui._tui.episode.screen import EpisodeScreen


def _controls(tab: TabState) -> Controls:
    assert tab.live is not None
    return tab.live.controls


def _deciding(tab: TabState) -> bool:
    return tab.running and _controls(tab).deciding


def _steerable(tab: TabState) -> bool:
    return tab.running and not _deciding(tab)


def _can_go_on(tab: TabState) -> bool:
    stopped = tab.grade is not None and not is_final(tab.grade)
    return not tab.busy and bool(tab.problem or (stopped and tab.by_live_model))


def _repeatable(tab: TabState) -> bool:
    return not (tab.busy or tab.problem) and tab.by_live_model


@command("y", "approve", "Approve the tool call", _deciding)
def approve(screen: EpisodeScreen, tab: TabState) -> None:
    _controls(tab).decide(True)


@command("d", "deny", "Refuse the tool call, which marks the episode as steered", _deciding)
def deny(screen: EpisodeScreen, tab: TabState) -> None:
    _controls(tab).decide(False)


@command("space", "pause", "Pause after this step", lambda w: _steerable(w) and not w.paused)
def pause(screen: EpisodeScreen, tab: TabState) -> None:
    _controls(tab).pause()


@command("space", "resume", "Resume the episode", lambda w: _steerable(w) and w.paused)
def resume(screen: EpisodeScreen, tab: TabState) -> None:
    _controls(tab).resume()


@command("s", "step", "Take one step, then pause", _steerable)
def step(screen: EpisodeScreen, tab: TabState) -> None:
    _controls(tab).step()


@command("a", "ask", "Ask for a confidence now, on a side branch", _steerable)
def ask_now(screen: EpisodeScreen, tab: TabState) -> None:
    _controls(tab).order(Order("forecast"))
    if not tab.paused:
        screen.app.say("It will be asked after this step.")


@command("w", "why?", "Ask a free question, on a side branch", _steerable)
def ask_freely(screen: EpisodeScreen, tab: TabState) -> None:
    about = "The agent answers on a side branch, and goes on as if it had never been asked."
    _order_in_words(screen, tab, Order("aside"), "Ask the agent", about)


@command("t", "tell", "Send the agent a message, which marks the episode as steered", _steerable)
def tell(screen: EpisodeScreen, tab: TabState) -> None:
    about = (
        "This reaches the agent, so the episode is marked as steered and left out of statistics."
    )
    _order_in_words(screen, tab, Order("message"), "Tell the agent", about)


@command(
    "Y",
    "",
    "Make each tool call wait for your y, or stop doing so",
    lambda tab: tab.running and tab.episode.task_kind == "repo",
)
def toggle_approval(screen: EpisodeScreen, tab: TabState) -> None:
    controls = _controls(tab)
    controls.approving = not controls.approving
    controls.decide(True)
    screen.app.say(
        "Each tool call will wait for you." if controls.approving else "Approval is off."
    )


@command("n", "next task", "Start the next task of this set", _repeatable)
def next_task(screen: EpisodeScreen, tab: TabState) -> None:
    screen.tabs.launch(partial(screen.tabs.start_after, tab, 1))


@command("r", "retry", "Continue from where the episode stopped", _can_go_on)
def go_on(screen: EpisodeScreen, tab: TabState) -> None:
    screen.tabs.launch(partial(screen.tabs.go_on, tab))


@command("r", "", "Run this task again", lambda w: _repeatable(w) and not _can_go_on(w))
def run_again(screen: EpisodeScreen, tab: TabState) -> None:
    screen.tabs.launch(partial(screen.tabs.start_after, tab, 0))


@command(
    "x", "stop", "Stop what is running; nothing recorded is lost", lambda w: w.busy and not w.player
)
def stop(screen: EpisodeScreen, tab: TabState) -> None:
    tab.stop()


@command("dollar_sign", "", "Raise or remove the cap on spending", lambda tab: not tab.player)
def set_cap(screen: EpisodeScreen, tab: TabState) -> None:
    edit_cap(screen.app)


def _order_in_words(
    screen: EpisodeScreen, tab: TabState, order: Order, title: str, about: str
) -> None:
    """Holds the episode while the words are typed, or it could end before they were."""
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


COMMANDS = (
    *(approve, deny, pause, resume, step, ask_now, ask_freely, tell, toggle_approval),
    *(stop, go_on, next_task, run_again, set_cap),
)
