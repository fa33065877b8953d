"""What a study's runs have been charged, which counts requests that left no record too."""

from __future__ import annotations

from typing import TYPE_CHECKING

from calibtui._core.timeline import Spend

if TYPE_CHECKING:
    from sqlite_utils import Database

_COLUMNS = "spent_tokens, spent_cost, estimated_tokens, estimated_cost"


def read(db: Database, study: str) -> Spend:
    row = db.execute(f"SELECT {_COLUMNS} FROM studies WHERE id = ?", [study]).fetchone()
    if row is None:
        return Spend()
    return Spend(tokens=row[0], cost=row[1], estimated_tokens=row[2], estimated_cost=row[3])


def write(db: Database, study: str, spend: Spend) -> None:
    amounts = spend.tokens, spend.cost, spend.estimated_tokens, spend.estimated_cost
    db.execute(f"UPDATE studies SET ({_COLUMNS}) = (?, ?, ?, ?) WHERE id = ?", [*amounts, study])
