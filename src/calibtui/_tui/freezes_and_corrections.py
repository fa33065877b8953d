"""The menu that `k` opens on a screen of records, and its dialogs: freeze, correct and review."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from calibtui._analysis.selection import Selection, records_in_words
from calibtui._core.background import OnProgress
from calibtui._core.errors import InputError
from calibtui._core.text import counted, one_line, printable
from calibtui._lab.corrections import CheckedFreeze, CorrectionListing
from calibtui._render.corrections import (
    batches,
    change_line,
    content_in_words,
    finding,
    made_in_words,
    proposal_lines,
    review_summary,
    totals,
    ungraded_in_words,
)
from calibtui._render.palette import Palette
from calibtui._runs.corrections import Proposal
from calibtui._runs.review import ReviewCase
from calibtui._tui.base import BaseApp, Dialog, app_of, key
from calibtui._tui.widgets.bars import KeyBar
from calibtui._tui.widgets.dialogs import (
    ConfirmDialog,
    Field,
    Form,
    ProgressDialog,
    TextDialog,
    Values,
    plain_reader,
    required,
)
from calibtui._tui.widgets.lists import Menu
from calibtui._tui.widgets.prose import plain_lines

RECORDS_KEY = key(
    "k", "records_menu", "freeze/correct", "Predict results, or freeze or correct records"
)


class MenuItem(NamedTuple):
    name: str
    about: str
    work: Callable[[], Awaitable[object]]


class RecordsMenu(Dialog[MenuItem]):
    CSS = """
    RecordsMenu OptionList { height: auto; }
    RecordsMenu .form { padding: 1; }
    """

    def __init__(self, study: str, items: Sequence[MenuItem]) -> None:
        super().__init__()
        self._study, self._items = study, items

    def compose(self) -> ComposeResult:
        muted = app_of(self).palette.muted
        entries = [
            Text.assemble((f" {item.name:18}", "bold"), (item.about, muted)) for item in self._items
        ]
        with Vertical(classes="dialog form") as box:
            box.border_title = Content(
                " · ".join(filter(None, ["Freezes and corrections", one_line(self._study)]))
            )
            box.border_subtitle = "enter choose · esc close"
            yield Menu(*entries, compact=True)

    def on_option_list_option_selected(self, chosen: OptionList.OptionSelected) -> None:
        self.dismiss(self._items[chosen.option_index])


def freeze_item(app: BaseApp, study: str, selection: Selection | None = None) -> MenuItem:
    work = partial(freeze, app, study, selection or Selection())
    return MenuItem("Freeze", "Keep a copy that cannot change, for a paper", work)


def correct_item(
    app: BaseApp, study: str, afterwards: Callable[[], Awaitable[object]] | None = None
) -> MenuItem:
    async def work() -> None:
        if await correct(app, study) and afterwards:
            await afterwards()

    return MenuItem("Correct", "Parse the replies or grade the work again", work)


def open_records_menu(app: BaseApp, study: str, items: Sequence[MenuItem]) -> None:
    """Open the menu: the screen's own `items`, then those that cover the whole database."""
    always = (
        ("Verify freezes", "Check that no freeze has changed", verify),
        ("List corrections", "See each change, with its reason", list_corrections),
        ("Review answers", "Judge answers that nearly match the key", review_answers),
    )
    lists = [MenuItem(name, about, partial(work, app)) for name, about, work in always]
    app.ask_then(RecordsMenu(study, [*items, *lists]), lambda item: item.work())


_WHAT_NEXT = (
    "Publish that hash, with the version of calibtui. To analyse the freeze, press / on the "
    "analysis screen and turn to records."
)


async def freeze(app: BaseApp, study: str, selection: Selection) -> None:
    taken = {one.name for one in await app.lab.corrections.freezes()}
    records = records_in_words(study, selection)

    def read(values: Values) -> str:
        if (name := required(values, "name", "The name")) in taken:
            raise InputError(f"There is already a freeze called {name}", "Choose another name.")
        return name

    unused = next(one for n in count(1) if (one := f"{study or 'paper'}-v{n}") not in taken)
    about = (
        f"Records: {records}.\n\nA freeze is a copy of them as they are now. It can never be "
        "changed, and it gives the same figures whatever you run or correct later."
    )
    form = Form("Freeze", [Field("name", "Name", unused)], read, about=about, verb="Freeze")
    if not (name := await app.answer_to(form)):
        return
    app.say(f"Freezing {name}…")
    made, ungraded = await app.lab.corrections.freeze(name, study=study, selection=selection)
    said = [made_in_words(made), ungraded_in_words(ungraded), _WHAT_NEXT]
    page = "\n\n".join(filter(None, said))
    app.push_screen(plain_reader("Frozen", page, made.digest))


async def verify(app: BaseApp) -> None:
    checked: list[CheckedFreeze] = []

    async def work(_: OnProgress) -> None:
        checked.extend(await app.lab.corrections.verify())

    if not await app.lab.corrections.freezes():
        app.say("There are no freezes yet.")
    elif await app.answer_to(ProgressDialog("Checking the freezes", work)):
        copyable = "\n".join(map(finding, checked))
        app.push_screen(TextDialog("Freezes", partial(_findings, checked), copyable))


def _findings(checked: Sequence[CheckedFreeze], width: int, palette: Palette) -> list[Text]:
    lines = []
    for one in checked:
        freeze = one.freeze
        mark, colour = ("✓", palette.good) if one.intact else ("–", palette.muted)
        mark, colour = ("✗", palette.bad) if one.failed else (mark, colour)
        heading = f"{mark} {freeze.name} · {freeze.made[:10]} · {content_in_words(freeze)}"
        lines += plain_lines(heading, width, f"bold {colour}")
        lines += [*plain_lines(finding(one), width), Text()]
    return lines


_GRADES, _REPLIES, _BOTH = "grade the attempts again", "parse the replies again", "both"
_MOST_SHOWN = 100


async def correct(app: BaseApp, study: str) -> bool:
    """Ask what to correct, show what would change, and return whether it was changed."""
    if not (wanted := await app.answer_to(_correction_form(study))):
        return False
    proposed: list[Proposal] = []

    async def work(show: OnProgress) -> None:
        proposed.append(await app.lab.corrections.propose(show=show, **wanted))

    if not await app.answer_to(ProgressDialog("Looking for what would change", work)):
        return False
    (proposal,) = proposed
    page = _proposal_page(proposal)
    if not proposal.changes:
        app.push_screen(plain_reader("Nothing to correct", page))
        return False
    if not await app.answer_to(ConfirmDialog("Correct", page)):
        return False
    await app.lab.corrections.apply(proposal)
    app.say(f"Corrected {totals(proposal.changes)}.")
    return True


async def list_corrections(app: BaseApp) -> None:
    if made := await app.lab.corrections.history():
        copyable = "\n\n".join("\n".join([head, *lines]) for head, lines in batches(made))
        app.push_screen(TextDialog("Corrections", partial(_listed, made), copyable))
    else:
        app.say("Nothing has been corrected.")


def _correction_form(study: str) -> Form[dict[str, Any]]:
    def read(values: Values) -> dict[str, Any]:
        return {
            "study": study,
            "participant": values["solver"],
            "task_set": values["task_set"],
            "replies": values["what"] != _GRADES,
            "grades": values["what"] != _REPLIES,
            "reason": required(values, "reason", "The reason"),
        }

    fields = [
        Field("reason", "Reason", "", "kept with each change"),
        Field("what", "Correction", _GRADES, options=(_GRADES, _REPLIES, _BOTH)),
        Field("solver", "Only this solver", "", "all"),
        Field("task_set", "Only this task set", "", "all"),
    ]
    about = (
        f"Covers every episode of {f'the study {study}' if study else 'the database'}, passed "
        "or failed. No model is called, the old values stay, and you will see the changes first."
    )
    return Form("Correct", fields, read, about=about, verb="Look")


def _proposal_page(proposal: Proposal) -> str:
    changes = proposal.changes
    lines = [*proposal_lines(proposal, applied=False), "", *map(change_line, changes[:_MOST_SHOWN])]
    if len(changes) > _MOST_SHOWN:
        lines.append(f"And {counted(len(changes) - _MOST_SHOWN, 'more change')}.")
    return "\n".join(lines).strip()


def _listed(made: Sequence[CorrectionListing], width: int, palette: Palette) -> list[Text]:
    page = []
    for heading, lines in batches(made):
        page += [
            *plain_lines(heading, width, "bold"),
            *plain_lines("\n".join(lines), width),
            Text(),
        ]
    return page


async def review_answers(app: BaseApp) -> None:
    review = await app.lab.corrections.review()
    for number, case in enumerate(review.cases, 1):
        choice = await app.answer_to(ReviewDialog(case, f"{number} of {len(review.cases)}"))
        if choice is None:
            break
        if choice != "skip":
            await app.lab.corrections.decide(review, case, choice == "right")
    app.say(review_summary(review))


class ReviewDialog(Dialog[str]):
    BINDINGS = [
        key("plus", "choose('right')", "right", "Pass everyone who gave this answer"),
        key("minus", "choose('wrong')", "wrong", "Fail everyone who gave this answer"),
        key("space", "choose('skip')", "skip", "Leave this answer waiting"),
    ]
    # Opaque, since the screen behind may show names and confidences.
    CSS = """
    ReviewDialog { background: $background; }
    ReviewDialog .form { padding: 1 2; }
    ReviewDialog #question { height: auto; max-height: 12; margin-bottom: 1; }
    """

    def __init__(self, case: ReviewCase, place: str) -> None:
        super().__init__()
        self._case, self._place = case, place

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog form") as box:
            box.border_title = Content(one_line(f"Is this answer right? · {self._case.task}"))
            box.border_subtitle = self._place
            with VerticalScroll(id="question"):
                yield Static(Text(printable(self._case.question)))
            yield Static(Text(printable(self._case.answer), "bold"))
        yield KeyBar()

    def action_choose(self, choice: str) -> None:
        self.dismiss(choice)
