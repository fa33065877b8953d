"""A person's own figures, for the researcher."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from calibtui._experiments.people.conditions import Asked, Conditions
from calibtui._experiments.people.progress import sittings_in
from calibtui._experiments.people.study import person_name
from calibtui._forecasts.groups import Group, labels
from calibtui._forecasts.loading import load_frame
from calibtui._store.observations import Observation
from calibtui._store.people import SittingRow
from calibtui._store.store import Store

if TYPE_CHECKING:
    from calibtui._forecasts.frame import Frame

_SOLVING = {"pre": "Before you answered", "mid": "While you worked", "post": "After you answered"}
_WATCHING = {
    "pre": "Before the model began",
    "mid": "While the model worked",
    "post": "After the model answered",
}
_REMARKS = {
    "simulated": "a simulated model",
    "imported": "imported runs",
    "revised": "after seeing its number",
    "informed": "knowing its earlier numbers",
    "seen": "tasks you had met before",
}


class Result(NamedTuple):
    title: str
    condition: Asked
    group: Group


async def own_results(store: Store, person: str, study: str | None) -> list[Result]:
    """One for each condition, role and phase. Practice is left out."""
    name = person_name(person)
    sittings = [one for one in await sittings_in(store, study) if one.person == name]
    ids = {one.id for one in sittings}
    frame = await load_frame(store, participant=name)
    frame = frame.take(frame.has("sitting", ids)) if study else frame
    counted = frame.counted(("contract", "revised", "seen"))
    return await asyncio.to_thread(_results, counted, sittings)


def _results(frame: "Frame", sittings: Sequence[SittingRow]) -> list[Result]:
    import numpy as np

    conditions, under = Conditions(sittings), defaultdict(list)
    for at, row in enumerate(frame.observations()):
        under[conditions.of(row)].append(at)
    met = [(one.study, item.condition) for one in sittings for item in one.items]
    order = sorted(under, key=lambda one: ([*met, ("", "")].index(one[:2]), one.settings))
    results = []
    for asked in order:
        which = "" if len(order) == 1 else f"{asked.title} · "
        parts = frame.take(np.array(under[asked])).groups()
        found = [(p.frame.observations()[0], p) for p in parts if p.frame.where(_asked).any()]
        found.sort(key=lambda one: (bool(one[0].observer), len(labels(one[0]))))
        results += [Result(which + _title(row), asked, part.measured()) for row, part in found]
    return results


def _asked(row: Observation) -> bool:
    return row.asked


def _title(row: Observation) -> str:
    marks = labels(row)
    moments = _WATCHING if row.observer else _SOLVING
    title = "When offered a contract" if "contract" in marks else moments[row.phase]
    remarks = ", ".join(_REMARKS[mark] for mark in marks if mark in _REMARKS)
    return f"{title} ({remarks})" if remarks else title
