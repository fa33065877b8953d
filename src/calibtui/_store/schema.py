"""Loads the files in `migrations`, in order. One that is released is never edited."""

from functools import partial
from pathlib import Path

from sqlite_utils import Database, Migrations


def _apply(file: Path, db: Database) -> None:
    """Run a migration one statement at a time: `executescript` would commit the transaction."""
    for statement in file.read_text(encoding="utf-8").split(";\n"):
        db.execute(statement)


_FILES = sorted(Path(__file__).with_name("migrations").glob("m*.sql"))
NAMES = frozenset(file.stem for file in _FILES)

migrations = Migrations("calibtui")
for _file in _FILES:
    migrations(name=_file.stem)(partial(_apply, _file))  # type: ignore[type-var]  # it is named
