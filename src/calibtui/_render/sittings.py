"""A row for each sitting, under its study: how far people have got, and what they are owed."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TypeVar

from rich.console import Group as Stack
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from calibtui._core.episode import HUMAN_PREFIX
from calibtui._core.review import waiting_for_review
from calibtui._core.text import local_time, one_line, percent
from calibtui._experiments.people.progress import Bonus, Progress
from calibtui._render.palette import Palette
from calibtui._render.people import plain_table

_Sitting = TypeVar("_Sitting", Progress, Bonus)


def progress_table(rows: Sequence[Progress], palette: Palette) -> Stack:
    """Long ids and conditions fold, so that nothing is cut."""

    def table_of(sittings: Sequence[Progress]) -> Table:
        table, varied = plain_table(palette), any(row.conditions for row in sittings)
        ids = max(6, *(_id(row.person).cell_len for row in sittings))
        table.add_column("person", overflow="fold", max_width=min(ids, 17 if varied else 32))
        for heading in ("items", "checks", "working", "last seen"):
            table.add_column(heading, justify="right", no_wrap=True)
        if varied:
            table.add_column("conditions", overflow="fold", max_width=32 - min(ids, 17))
        for row in sittings:
            asked = row.checks_passed + row.checks_failed
            checks = f"{'✘ ' * bool(row.checks_failed)}{row.checks_passed}/{asked}"
            minutes, seconds = divmod(round(row.working_seconds), 60)
            table.add_row(
                _id(row.person),
                Text(f"{'✔ ' * row.finished}{row.done}/{row.total}", palette.good * row.finished),
                Text(checks if asked else "–", palette.bad if row.checks_failed else ""),
                f"{minutes}m{seconds:02d}s" if minutes < 100 else f"{minutes}m",
                local_time(row.last_seen),
                *[Text(one_line(" → ".join(row.conditions)))] * varied,
            )
        return table

    def tally(sittings: Sequence[Progress]) -> str:
        return f"{sum(row.finished for row in sittings)} of {len(sittings)} finished"

    return _by_study(rows, palette, tally, table_of)


def bonus_table(rows: Sequence[Bonus], palette: Palette) -> Stack:
    def table_of(sittings: Sequence[Bonus]) -> Table:
        table = plain_table(palette)
        table.add_column("person", overflow="fold", max_width=30)
        for heading in ("scored", "missing", "score", "accuracy", "bonus"):
            table.add_column(heading, justify="right", no_wrap=True)
        for row in sittings:
            table.add_row(
                _id(row.person),
                f"{row.done}/{row.items}",
                f"{row.missing:,}",
                "–" if row.score is None else f"{row.score:.3f}",
                percent(row.accuracy),
                Text("–" if row.amount is None else f"{row.amount:.2f}", "bold"),
            )
        return table

    def tally(sittings: Sequence[Bonus]) -> str:
        if sittings[0].role == "contractor":
            return "not scored; see the debrief"
        return f"{_owed(sittings)} to pay"

    return _by_study(rows, palette, tally, table_of)


def bonus_reading(rows: Sequence[Bonus], maximum: float, accuracy_share: float) -> str:
    terms = f"Total {_owed(rows)}, at up to {maximum:g} a sitting."
    if any(row.role == "solver" for row in rows):
        terms += f" {accuracy_share:.0%} of a solver's is for right answers."
    if failed := ", ".join(_id(row.person).plain for row in rows if row.checks_failed):
        terms += f" Failed an attention check, and paid as usual: {failed}."
    if waiting := sum(row.waiting for row in rows):
        terms += f" Some sittings have no amount yet: {waiting_for_review(waiting)}."
    return terms


def _by_study(
    rows: Sequence[_Sitting],
    palette: Palette,
    tally: Callable[[Sequence[_Sitting]], str],
    table_of: Callable[[Sequence[_Sitting]], Table],
) -> Stack:
    parts: list[RenderableType] = []
    for (study, role), group in groupby(rows, lambda row: (row.study, row.role)):
        sittings = list(group)
        about = (f" · {role}s · {tally(sittings)}", palette.muted)
        parts += ["", Text.assemble((one_line(study), "bold"), about), table_of(sittings)]
    return Stack(*parts[1:])


def _owed(rows: Sequence[Bonus]) -> str:
    return f"{sum(row.amount or 0 for row in rows):.2f}"


def _id(person: str) -> Text:
    return Text(one_line(person.removeprefix(HUMAN_PREFIX)))
