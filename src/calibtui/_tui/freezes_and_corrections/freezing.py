"""Making a freeze, and checking those that there are."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import count

from rich.text import Text

from calibtui._analysis.freezing import Checked, check_freezes, freeze_selection
from calibtui._analysis.scope import Scope, load_scope
from calibtui._analysis.selection import Selection
from calibtui._core.background import OnProgress
from calibtui._core.errors import InputError
from calibtui._render import freezes as words
from calibtui._render.palette import Palette
from calibtui._store.freezes import list_freezes
from calibtui._tui.base import BaseApp
from calibtui._tui.widgets.dialogs import (
    Field,
    Form,
    ProgressDialog,
    TextDialog,
    Values,
    plain_reader,
    required,
)
from calibtui._tui.widgets.prose import plain_lines

_WHAT_NEXT = (
    "Publish that hash, with the version of calibtui. To analyse the freeze, press / on the "
    "analysis screen and turn to records."
)


async def freeze(app: BaseApp, study: str, selection: Selection) -> None:
    taken = {one.name for one in await app.store.read(list_freezes)}
    records = words.records_in_words(study, selection)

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
    frame = await load_scope(app.store, Scope(study))
    made = await freeze_selection(app.store, name, records, frame, selection)
    said = [words.made_in_words(made), words.ungraded_in_words(made), _WHAT_NEXT]
    page = "\n\n".join(filter(None, said))
    app.push_screen(plain_reader("Frozen", page, made.freeze.digest))


async def verify(app: BaseApp) -> None:
    checked: list[Checked] = []

    async def work(_: OnProgress) -> None:
        checked.extend(await check_freezes(app.store))

    if not await app.store.read(list_freezes):
        app.say("There are no freezes yet.")
    elif await app.answer_to(ProgressDialog("Checking the freezes", work)):
        copyable = "\n".join(map(words.finding, checked))
        app.push_screen(TextDialog("Freezes", partial(_findings, checked), copyable))


def _findings(checked: Sequence[Checked], width: int, palette: Palette) -> list[Text]:
    lines = []
    for one in checked:
        freeze = one.freeze
        mark, colour = ("✓", palette.good) if one.intact else ("–", palette.muted)
        mark, colour = ("✗", palette.bad) if one.failed else (mark, colour)
        heading = f"{mark} {freeze.name} · {freeze.made[:10]} · {words.content_in_words(freeze)}"
        lines += plain_lines(heading, width, f"bold {colour}")
        lines += [*plain_lines(words.finding(one), width), Text()]
    return lines
