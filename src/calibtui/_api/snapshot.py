"""What `calibtui.load` returns."""

import json
import os
from functools import partial
from typing import Any

from calibtui import Results
from calibtui._core.text import counted
from calibtui._forecasts.export import tidy_rows
from calibtui._forecasts.frame import Frame
from calibtui._forecasts.groups import DEFAULT_KEYS, Names
from calibtui._lab.analysis import Stats
from calibtui._store.readonly import read_only
from calibtui._store.scopes import Background, Scope, snapshot_of
from calibtui._store.store import database_path


class Snapshot(Results):
    def __init__(self, path: str | os.PathLike[str] | None, study: str, freeze: str) -> None:
        # An empty path is a mistake, not a request for the default.
        chosen = None if path is None else os.fspath(path) or "."
        found = read_only(database_path(chosen), partial(snapshot_of, scope=Scope(study, freeze)))
        self._found = found
        self._frame = Frame.of(found.data, None, Background(found.provenance), found.answers.copy)

    def __repr__(self) -> str:
        count = int(self._frame.where(lambda row: row.asked).sum())
        source = f" from {self._found.provenance}" * any(self._found.provenance)
        return f"<calibtui.Results: {counted(count, 'forecast')}{source}>"

    def forecasts(self) -> list[dict[str, Any]]:
        return list(tidy_rows(self._found))

    def stats(
        self,
        by: Names = DEFAULT_KEYS,
        *,
        phase: Names | None = None,
        include: Names = (),
        **filters: Names,
    ) -> list[dict[str, Any]]:
        records = Stats(
            self._frame, "`{}`", by=by, phase=phase, include=include, **filters
        ).records()
        plain: list[dict[str, Any]] = json.loads(json.dumps(records))  # no tuples, no numpy
        return plain
