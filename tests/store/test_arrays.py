import sqlite3

import numpy as np
import pytest
from sqlite_utils import Database

from calibtui._store import arrays

AWKWARD = ["a\nb", 'say "hi", \\', "漢 \u2028", "", "[1]", "nul\0after"]
OWN = {"name": "text", "chance": "float", "rowid": "int"}


@pytest.mark.parametrize("only", [None, "a\nb", "nobody"])
@pytest.mark.parametrize("last", [500, 2**60])
def test_a_table_read_in_bulk_is_exactly_its_rows(monkeypatch, only, last):
    monkeypatch.setattr(arrays, "_ROWS_FETCHED", 7)
    rng = np.random.default_rng(0)
    rows = [
        (number, AWKWARD[number % 5], AWKWARD[number % 6], None if number % 9 else rng.random())
        for number in (*range(1, 30), *range(70, 100), last)
    ]
    db = Database(sqlite3.connect(":memory:", check_same_thread=False))
    db.executescript("CREATE TABLE t (kind, name, chance); CREATE INDEX i ON t (kind, name DESC)")
    db.conn.executemany("INSERT INTO t (rowid, kind, name, chance) VALUES (?, ?, ?, ?)", rows)

    found, shared = arrays.read_table(db, "t", only and ("kind = ?", only), ["kind"], OWN)

    kinds = [shared[code][0] for code in found["shared"]]
    chances = [None if np.isnan(one) else one for one in found["chance"]]
    read = list(zip(found["rowid"], kinds, found["name"], chances, strict=True))
    assert read == [row for row in rows if only in (None, row[1])]
