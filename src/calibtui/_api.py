"""What `calibtui.load` returns."""

import json
import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from calibtui import Results
from calibtui._core.condition import PHASES
from calibtui._core.text import counted
from calibtui._forecasts import groups
from calibtui._forecasts.export import tidy_rows
from calibtui._render.figures import group_record
from calibtui._store.observations import answers, exported
from calibtui._store.readonly import read_only
from calibtui._store.scopes import Scope, read_scope
from calibtui._store.store import database_path

Names = str | Iterable[str]


class Snapshot(Results):
    def __init__(self, path: str | os.PathLike[str] | None, study: str, freeze: str) -> None:
        # An empty path is a mistake, not a request for the default.
        chosen = None if path is None else os.fspath(path) or "."
        query = partial(
            read_scope, scope=Scope(study, freeze), query=lambda db: (exported(db), answers(db))
        )
        (self._found, self._answers), self._provenance = read_only(database_path(chosen), query)

    def __repr__(self) -> str:
        count = sum(row.observation.asked for row in self._found)
        source = f" from {self._provenance}" * any(self._provenance)
        return f"<calibtui.Results: {counted(count, 'forecast')}{source}>"

    def forecasts(self) -> list[dict[str, Any]]:
        return list(tidy_rows(self._found))

    def stats(
        self, by: Names = groups.DEFAULT_KEYS, *, phase: Names | None = None, include: Names = ()
    ) -> list[dict[str, Any]]:
        keys, phases = _parsed(by, groups.KEYS, "by"), _parsed(phase or "", PHASES, "phase")
        rows = (row.observation for row in self._found)
        chosen = groups.select(
            (row for row in rows if not phases or row.phase in phases),
            _parsed(include, groups.ON_REQUEST, "include"),
        )
        records = [
            group_record(group) | self._provenance.record
            for group in groups.group_by(chosen, keys, self._answers)
        ]
        plain: list[dict[str, Any]] = json.loads(json.dumps(records))  # no tuples, no numpy
        return plain


def _parsed(names: Names, known: Sequence[str], argument: str) -> tuple[str, ...]:
    text = names if isinstance(names, str) else ",".join(names)
    return groups.parse_names(text, known, f"`{argument}`")
