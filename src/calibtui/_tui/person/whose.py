"""Choosing a sitting from the list of them all."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from calibtui._core.episode import HUMAN_PREFIX
from calibtui._core.text import one_line
from calibtui._experiments.people.progress import Progress
from calibtui._tui.base import Dialog
from calibtui._tui.widgets.lists import Menu


class WhoseResults(Dialog[Progress]):
    DEFAULT_CSS = "WhoseResults Menu { height: auto; max-height: 18; }"

    def __init__(self, sittings: Sequence[Progress]) -> None:
        """A study that someone has sat more than once is listed once."""
        super().__init__()
        self._sittings = list({(one.person, one.study): one for one in sittings}.values())

    def compose(self) -> ComposeResult:
        names = (f"{one.person.removeprefix(HUMAN_PREFIX)} · {one.study}" for one in self._sittings)
        with Vertical(classes="dialog form") as box:
            box.border_title = "Whose results?"
            box.border_subtitle = "↑↓ choose · enter show · esc cancel"
            yield Menu(*(Content(one_line(name)) for name in names), compact=True)

    def on_option_list_option_selected(self, selected: Menu.OptionSelected) -> None:
        self.dismiss(self._sittings[selected.option_index])
