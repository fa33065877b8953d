"""The researcher's reports on people: how far each has got, what they are owed, and merges."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, TypeVar

from rich.console import Group as Stack
from rich.console import RenderableType
from rich.text import Text

from calibtui._analysis.panel import Row, Styled, Table
from calibtui._core.episode import HUMAN_PREFIX
from calibtui._core.review import waiting_for_review
from calibtui._core.text import counted, local_time, one_line, percent
from calibtui._experiments.people.progress import Bonus, Progress
from calibtui._render.palette import Palette
from calibtui._render.tables import draw_table

if TYPE_CHECKING:
    from calibtui._store.merging import Merged

_Sitting = TypeVar("_Sitting", Progress, Bonus)


def progress_table(rows: Sequence[Progress], palette: Palette) -> Stack:
    """Tabulate each study's sittings. Long ids and conditions fold, so that nothing is cut."""

    def table_of(sittings: Sequence[Progress]) -> Table:
        varied = any(row.conditions for row in sittings)
        longest = max(6, *(Text(_id(row.person)).cell_len for row in sittings))
        ids = min(longest, 17 if varied else 32)
        headings = ["person", "items", "checks", "working", "last seen", *["conditions"] * varied]
        lines = [Row(_progress_cells(row)[: len(headings)]) for row in sittings]
        return Table(headings, lines, prose=[5], widths={0: ids, 5: 32 - ids})

    def tally(sittings: Sequence[Progress]) -> str:
        return f"{sum(row.finished for row in sittings)} of {len(sittings)} finished"

    return _by_study(rows, palette, tally, table_of)


def _progress_cells(row: Progress) -> list[str]:
    items, asked = f"{row.done}/{row.total}", row.checks_passed + row.checks_failed
    checks = f"{row.checks_passed}/{asked}" if asked else "–"
    minutes, seconds = divmod(round(row.working_seconds), 60)
    return [
        _id(row.person),
        Styled(f"✔ {items}", "pass") if row.finished else items,
        Styled(f"✘ {checks}", "fail") if row.checks_failed else checks,
        f"{minutes}m{seconds:02d}s" if minutes < 100 else f"{minutes}m",
        local_time(row.last_seen),
        " → ".join(row.conditions),
    ]


def bonus_table(rows: Sequence[Bonus], palette: Palette) -> Stack:
    def cells(row: Bonus) -> list[str]:
        return [
            _id(row.person),
            f"{row.done}/{row.items}",
            f"{row.missing:,}",
            "–" if row.score is None else f"{row.score:.3f}",
            percent(row.accuracy if row.done else None),
            Styled("–" if row.amount is None else _owed([row]), "bold"),
        ]

    def table_of(sittings: Sequence[Bonus]) -> Table:
        headings = ["person", "scored", "missing", "score", "accuracy", "bonus"]
        return Table(headings, [Row(cells(row)) for row in sittings], widths={0: 30})

    def tally(sittings: Sequence[Bonus]) -> str:
        return f"{_owed(sittings)} to pay"

    return _by_study(rows, palette, tally, table_of)


def bonus_reading(rows: Sequence[Bonus]) -> str:
    most = " or ".join(sorted({f"{row.currency}{row.maximum:.2f}" for row in rows}))
    terms = f"The total is {_owed(rows)}. One sitting can earn up to {one_line(most)}."
    if shares := sorted({row.accuracy_share for row in rows if row.role == "solver"}):
        terms += f" {' or '.join(map(percent, shares))} of a solver's bonus is for right answers."
    if failed := ", ".join(_id(row.person) for row in rows if row.checks_failed):
        terms += f" Failed a check, and paid as usual: {failed}."
    if waiting := sum(row.waiting for row in rows):
        terms += f" Some sittings have no amount yet: {waiting_for_review(waiting)}."
    return terms


def merge_gains(merged: "Merged") -> str:
    gains = [
        merged.people and counted(merged.people, "person", "people"),
        merged.sittings and counted(merged.sittings, "sitting"),
        merged.episodes and counted(merged.episodes, "episode"),
        merged.games and counted(merged.games, "game"),
        merged.events and f"{counted(merged.events, 'event')} in what was here",
    ]
    if not any(gains):
        return "no new people, episodes, games or events"
    return f"added {', '.join(str(gain) for gain in gains if gain)}"


def merge_remarks(merged: "Merged") -> list[str]:
    remarks = [f"Its {old} is {new} here." for old, new in merged.renamed.items()]
    remarks += [f"Its {old} is called {new} here." for old, new in merged.names_taken.items()]
    remarks += [
        f"{name} has been erased here, and was left out. Erase them from that file too."
        for name in merged.left_out
    ]
    remarks += [
        f"{name} has been erased there, and is still here. If they withdrew, erase them."
        for name in merged.erased_there
    ]
    if merged.endpoints:
        remarks.append(
            f"{', '.join(merged.endpoints)} was not stored, so that no key can go there. "
            "To fork such an episode on that server, give --base-url."
        )
    return remarks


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
        title = Text.assemble((one_line(study), "bold"), about)
        parts += ["", title, draw_table(table_of(sittings), palette)]
    return Stack(*parts[1:])


def _owed(rows: Sequence[Bonus]) -> str:
    totals = defaultdict[str, float](float)
    for row in rows:
        totals[row.currency] += row.amount or 0
    return one_line(" and ".join(f"{sign}{total:.2f}" for sign, total in totals.items())) or "0.00"


def _id(person: str) -> str:
    return one_line(person.removeprefix(HUMAN_PREFIX))
