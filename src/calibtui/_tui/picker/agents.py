"""The dialog in which an agent is picked."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from calibtui._core.condition import OWN_AGENT, Condition
from calibtui._core.errors import InputError
from calibtui._lab.agents import AgentListing
from calibtui._tui.base import Dialog
from calibtui._tui.widgets.lists import Choice, Chooser, matching

_ABOUT = (
    "An agent drives the model through a repo task. An outside one runs in the sandbox, and its "
    "confidence is asked on copies of its requests, so it never sees the question."
)


class AgentDialog(Dialog[str]):
    """Gives an agent's name or command, which is empty for our own."""

    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    AgentDialog Chooser { height: 9; border: none; }
    AgentDialog Chooser OptionList { height: 1fr; }
    """

    def __init__(self, agents: Sequence[AgentListing], chosen: str) -> None:
        super().__init__()
        self._agents, self._chosen = agents, chosen
        hint = " filter, or type a command, with {prompt} for the task"
        self._chooser = Chooser("", hint, self._choices, "agents")
        self._remark = Static(id="remark", markup=False)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog form") as box:
            box.border_title, box.border_subtitle = "Agent", "↑↓ move · enter choose · esc cancel"
            yield Static(_ABOUT, classes="about")
            yield self._chooser
            yield self._remark

    def on_mount(self) -> None:
        self._chooser.fill(self._chosen)

    def on_chooser_moved(self) -> None:
        self._say(self._how_to_install(), refusal=False)

    def on_chooser_picked(self) -> None:
        try:
            Condition().with_agent(self._agent)
        except InputError as error:
            self._say(str(error), refusal=True)
            return
        if missing := self._how_to_install():
            self._say(missing, refusal=True)
        else:
            self.dismiss(self._agent)

    @property
    def _agent(self) -> str:
        return self._chooser.chosen.value if self._chooser.chosen else ""

    def _choices(self, typed: str) -> list[Choice[str]]:
        rows = [Choice("", OWN_AGENT, "our own, with seven tools")]
        for name, title, install in self._agents:
            note = f"○ {title}, not installed" if install else f"✔ {title}"
            rows.append(Choice(name, name, note, "muted" if install else "good"))
        if all(row.value != self._chosen for row in rows):
            rows.append(Choice(self._chosen, self._chosen, "your command"))
        found = matching(rows, typed)
        return found or [Choice(typed.strip(), typed.strip(), "run this command")]

    def _how_to_install(self) -> str:
        install = next((one.install for one in self._agents if one.name == self._agent), "")
        return install and f"To install it, run: {install}"

    def _say(self, text: str, *, refusal: bool) -> None:
        self._remark.update(text)
        self._remark.set_class(refusal, "refusal")
