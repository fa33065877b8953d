"""Turns a table, or rows, into numpy arrays quickly.

Columns that differ from row to row get an array each, by their kind: "int", "float", "text", "hash"
(of a text), or "key", which is a text with a "NAME hash" too. Whatever rows share gets one code, in
the array "shared".
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from sqlite_utils import Database

Arrays = dict[str, NDArray[Any]]
TEXT = np.dtypes.StringDType()

_TYPES: dict[str, Any] = {"text": TEXT, "key": TEXT, "int": np.intp, "float": np.float64}
_ROWS_ALIVE = 500  # more tuples at once would wake the garbage collector
_ROWS_FETCHED = 20_000


def read_table(
    db: Database,
    table: str,
    where: tuple[str, str] | None,
    shared: Iterable[str],
    own: Mapping[str, str],
) -> tuple[Arrays, list[Any]]:
    """Read a table in its own order. Returns the arrays, and the shared values of each code.

    `where` is a test and its one parameter. Python pays for every row that it fetches, so SQLite
    packs each column into one text, on another thread. Floats would lose digits that way.
    """
    floats = [name for name in own if own[name] == "float"]
    packed = [name for name in own if name not in floats]
    rows = f"FROM {table} WHERE {where[0] if where else 'rowid BETWEEN ? AND ?'} ORDER BY rowid"
    in_bulk = f"""SELECT group_concat(shared, char(10)),
            {", ".join(f"json_group_array({name})" for name in packed)}
        FROM (SELECT json_array({", ".join(shared)}) AS shared, {", ".join(packed)} {rows})"""
    one_by_one, record = f"SELECT {', '.join(floats)} {rows}", [(name, float) for name in floats]

    def fetch(values: Sequence[object]) -> tuple[Any, ...]:
        exact = np.fromiter(db.execute(one_by_one, values), record) if floats else None
        return exact, *db.execute(in_bulk, values).fetchone()

    def unpack(exact: Any, lines: str | None, *texts: str) -> list[Sequence[Any]]:
        found = dict(zip(packed, map(msgspec.json.decode, texts), strict=True))
        found |= {name: exact[name] for name in floats}
        return [*map(found.__getitem__, own), lines.split("\n") if lines else []]

    (last,) = db.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()
    size = max(_ROWS_FETCHED, last // 1000)  # row ids may have gaps of any size
    ranges = [(first, first + size - 1) for first in range(0, last + 1, size)]
    with ThreadPoolExecutor(1) as thread:
        fetched = thread.map(fetch, [where[1:]] if where else ranges)
        arrays, seen = _gathered((unpack(*each) for each in fetched), own)
    return arrays, list(map(json.loads, seen))


def from_rows(rows: Iterable[Sequence[Any]], own: Mapping[str, str]) -> tuple[Arrays, list[Any]]:
    """Like `read_table`, for rows that hold their own columns and then one shared value."""

    def chunks(remaining: Iterator[Sequence[Any]]) -> Iterator[Sequence[Sequence[Any]]]:
        yield [()] * (len(own) + 1)  # so that there is always one
        while chunk := list(islice(remaining, _ROWS_ALIVE)):
            yield list(zip(*chunk, strict=True))

    return _gathered(chunks(iter(rows)), own)


def _gathered(
    chunks: Iterable[Sequence[Sequence[Any]]], own: Mapping[str, str]
) -> tuple[Arrays, list[Any]]:
    seen: defaultdict[Any, int] = defaultdict(count().__next__)
    parts: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
    for *across, shared in chunks:
        for (name, kind), values in zip(own.items(), across, strict=True):
            if kind in ("key", "hash"):
                hashes = np.fromiter(map(hash, values), np.intp, len(values))
                parts[name if kind == "hash" else f"{name} hash"].append(hashes)
            if kind != "hash":
                parts[name].append(np.array(values, dtype=_TYPES[kind]))
        parts["shared"].append(np.fromiter(map(seen.__getitem__, shared), np.intp, len(shared)))
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}, list(seen)
