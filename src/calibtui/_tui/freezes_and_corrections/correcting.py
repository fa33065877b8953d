"""Correcting a whole selection, once the researcher has seen what would change."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from rich.text import Text

from calibtui._core.background import OnProgress
from calibtui._core.text import counted
from calibtui._render.corrections import batches, change_line, proposal_lines, totals
from calibtui._render.palette import Palette
from calibtui._runs.corrections import Proposal, apply, propose
from calibtui._store.corrections import CorrectionListing, CorrectionScope, list_corrections
from calibtui._tui.base import BaseApp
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
from calibtui._tui.widgets.prose import plain_lines

_GRADES, _REPLIES, _BOTH = "grade the attempts again", "parse the replies again", "both"
_MOST_SHOWN = 100


class _Wanted(NamedTuple):
    whole: CorrectionScope
    what: str
    reason: str


async def correct(app: BaseApp, study: str) -> bool:
    """Whether anything was changed."""
    if not (wanted := await app.answer_to(_form(study))):
        return False
    runner, proposed = app.runner, list[Proposal]()

    async def work(show: OnProgress) -> None:
        await runner.close_abandoned()
        replies, grades = wanted.what != _GRADES, wanted.what != _REPLIES
        proposed.append(
            await propose(
                runner, wanted.whole, wanted.reason, replies=replies, grades=grades, show=show
            )
        )

    if not await app.answer_to(ProgressDialog("Looking for what would change", work)):
        return False
    (proposal,) = proposed
    page = _review(proposal)
    if not proposal.changes:
        app.push_screen(plain_reader("Nothing to correct", page))
        return False
    if not await app.answer_to(ConfirmDialog("Correct", page)):
        return False
    await apply(runner, proposal)
    app.say(f"Corrected {totals(proposal.changes)}.")
    return True


async def show(app: BaseApp) -> None:
    if made := await app.store.read(list_corrections):
        copyable = "\n\n".join("\n".join([head, *lines]) for head, lines in batches(made))
        app.push_screen(TextDialog("Corrections", partial(_listed, made), copyable))
    else:
        app.say("Nothing has been corrected.")


def _form(study: str) -> Form[_Wanted]:
    def read(values: Values) -> _Wanted:
        whole = CorrectionScope(study, participant=values["solver"], task_set=values["task_set"])
        return _Wanted(whole, values["what"], required(values, "reason", "The reason"))

    fields = [
        Field("reason", "Reason", "", "kept with each change"),
        Field("what", "Correction", _GRADES, options=(_GRADES, _REPLIES, _BOTH)),
        Field("solver", "Only this solver", "", "all"),
        Field("task_set", "Only this task set", "", "all"),
    ]
    about = (
        f"Takes every episode of {f'the study {study}' if study else 'the database'}, however it "
        "went. No model is called, the old values stay, and you will see the changes first."
    )
    return Form("Correct", fields, read, about=about, verb="Look")


def _review(proposal: Proposal) -> str:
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
