"""Joining two files' studies, their predictions, and their freezes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from calibtui._core.errors import InputError
from calibtui._store import study_spend
from calibtui._store.freezes import free_name
from calibtui._store.predictions import add_seals, seals_of
from calibtui._store.sql import insert

if TYPE_CHECKING:
    from sqlite_utils import Database


def merge_studies(db: Database, other: Database) -> dict[str, str]:
    """The new name of any study or freeze whose own is taken here, by its kind and old name."""
    renamed = {}
    for kind, table in (("study", "studies"), ("freeze", "freezes")):
        here = {one for (one,) in db.execute(f"SELECT id FROM {table}")}
        for row in other.query(f"SELECT * FROM {table} ORDER BY rowid"):
            if row["id"] in here:
                continue
            name = free_name(db, row["name"], table)
            if name != row["name"]:
                renamed[f"{kind} {row['name']}"] = name
            insert(db, table, row | {"name": name} | ({"owner": None} if "owner" in row else {}))
    jobs = other.execute("SELECT * FROM study_jobs ORDER BY rowid")
    marks = ", ".join("?" * len(jobs.description))
    db.conn.executemany(f"INSERT OR IGNORE INTO study_jobs VALUES ({marks})", jobs)
    for study, name in other.execute("SELECT id, name FROM studies"):
        ours = {seal.prediction.subject: seal.prediction for seal in seals_of(db, study)}
        for seal in seals_of(other, study):
            if ours.get(seal.prediction.subject, seal.prediction) != seal.prediction:
                raise InputError(
                    f"The two files seal different predictions for {seal.prediction.title} in "
                    f"the study {name}",
                    "Keep that file apart.",
                )
        add_seals(db, study, seals_of(other, study))
        # Not their sum: both accounts hold what was spent before the file was copied.
        spend = study_spend.read(db, study)
        spend.rise_to(study_spend.read(other, study))
        study_spend.write(db, study, spend)
    return renamed
