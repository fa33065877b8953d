"""The menu that `k` opens on every screen that shows a study's records."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList

from calibtui._analysis.selection import Selection
from calibtui._core.text import one_line
from calibtui._tui.base import BaseApp, Dialog, app_of, key
from calibtui._tui.freezes_and_corrections import correcting, freezing, reviewing
from calibtui._tui.widgets.lists import Menu

KEEP_HONEST = key("k", "keep_honest", "keep honest", "Predict, freeze, correct and review")


class Deed(NamedTuple):
    name: str
    about: str
    work: Callable[[], Awaitable[object]]


class HonestyMenu(Dialog[Deed]):
    CSS = """
    HonestyMenu OptionList { height: auto; }
    HonestyMenu .form { padding: 1; }
    """

    def __init__(self, study: str, deeds: Sequence[Deed]) -> None:
        super().__init__()
        self._study, self._deeds = study, deeds

    def compose(self) -> ComposeResult:
        muted = app_of(self).palette.muted
        entries = [
            Text.assemble((f" {deed.name:18}", "bold"), (deed.about, muted)) for deed in self._deeds
        ]
        with Vertical(classes="dialog form") as box:
            box.border_title = Content(
                " · ".join(filter(None, ["Keep honest", one_line(self._study)]))
            )
            box.border_subtitle = "enter choose · esc close"
            yield Menu(*entries, compact=True)

    def on_option_list_option_selected(self, chosen: OptionList.OptionSelected) -> None:
        self.dismiss(self._deeds[chosen.option_index])


def freeze_deed(app: BaseApp, study: str, selection: Selection | None = None) -> Deed:
    work = partial(freezing.freeze, app, study, selection or Selection())
    return Deed("Freeze", "Fix these records by hash, for a paper", work)


def correct_deed(
    app: BaseApp, study: str, afterwards: Callable[[], Awaitable[object]] | None = None
) -> Deed:
    async def work() -> None:
        if await correcting.correct(app, study) and afterwards:
            await afterwards()

    return Deed("Correct", "Parse the replies or grade the work again", work)


def keep_honest(app: BaseApp, study: str, deeds: Sequence[Deed]) -> None:
    """`deeds` are those that suit the screen. The others are of the whole database."""
    lists = [
        Deed("Verify freezes", "Check each against its hash", partial(freezing.verify, app)),
        Deed("List corrections", "Each change, with its reason", partial(correcting.show, app)),
        Deed(
            "Review answers", "Judge those close to the key, blind", partial(reviewing.review, app)
        ),
    ]
    app.ask_then(HonestyMenu(study, [*deeds, *lists]), lambda deed: deed.work())
