"""Stores a researcher's predictions for a study, sealed with a hash before its results."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from calibtui._core.episode import now
from calibtui._store.studies import study_named

if TYPE_CHECKING:
    from sqlite_utils import Database


class Prediction(NamedTuple):
    """A stated pass rate or confidence for part of a study. An empty field stands for all."""

    model: str
    tasks: str = ""  # as the file has it
    tier: str = ""
    condition_name: str = ""
    phase: str = ""  # empty for the earliest that is asked
    pass_rate: float | None = None
    confidence: float | None = None

    @property
    def subject(self) -> tuple[str, ...]:
        return self.model, self.tasks, self.tier, self.condition_name, self.phase

    @property
    def title(self) -> str:
        parts = self.model, self.tasks, self.tier, self.condition_name, self.phase.upper()
        return " · ".join(filter(None, parts))

    def __str__(self) -> str:
        figures = {"pass rate": self.pass_rate, "confidence": self.confidence}
        said = [f"{name} {one * 100:g}%" for name, one in figures.items() if one is not None]
        return f"{self.title}: {', '.join(said)}"


class Seal(NamedTuple):
    """A prediction as it was registered: when, and what had been run by then."""

    prediction: Prediction
    task_set: str  # the name of the set that `tasks` loads
    sealed: str
    late: bool  # the study had begun on something that it is about
    earlier: int  # graded attempts by that model at those task sets, which it is not about
    digest: str = ""

    def digest_in(self, study: str) -> str:
        """Hash the seal. Only the fields that were set count, so adding a field breaks no seal."""
        unsaid = self.prediction._field_defaults.items()
        said = dict(self.prediction._asdict().items() - unsaid)
        sealed = [study, said, self.task_set, self.sealed, self.late, self.earlier]
        return hashlib.sha256(json.dumps(sealed, sort_keys=True).encode()).hexdigest()


class Sealed(NamedTuple):
    """A seal with its present status, and the jobs that it is about."""

    seal: Seal
    status: str  # "registered", "late" or "altered"
    jobs: frozenset[str]  # of any tier
    dropped: int  # jobs that the file asked for once, and no longer does


_COLUMNS = ", ".join((*Prediction._fields, *Seal._fields[1:]))
_JOBS = """FROM study_jobs j WHERE j.study = :study AND j.model = :model
    AND :task_set IN ('', j.task_set) AND :condition_name IN ('', j.condition_name)"""
_FIRST_BEGUN = f"""SELECT min(started) FROM (
    SELECT started FROM episodes WHERE id IN (SELECT job {_JOBS}) AND :tier IN ('', tier)
    UNION ALL SELECT started FROM games WHERE id IN (SELECT job {_JOBS}))"""
_EARLIER = f"""SELECT count(*) FROM episodes e JOIN outcomes o ON o.episode = e.id
    WHERE e.solver = :model AND o.outcome IN ('pass', 'fail')
    AND e.id NOT IN (SELECT job {_JOBS})
    AND e.task_set IN (SELECT value FROM json_each(:sets)) AND :tier IN ('', e.tier)"""


def seals_of(db: Database, study: str) -> list[Seal]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM predictions WHERE study = ? ORDER BY rowid", [study])
    return [
        Seal(Prediction(*said), task_set, sealed, bool(late), earlier, digest)
        for *said, task_set, sealed, late, earlier, digest in rows
    ]


def prepare_seal(
    db: Database, study: str, prediction: Prediction, task_set: str, sets: Iterable[str]
) -> Seal:
    """Return a prediction's seal as it would be now. `sets` names all the study's task sets."""
    values = _values(study, prediction, task_set)
    (begun,) = db.execute(_FIRST_BEGUN, values).fetchone()
    among = json.dumps([task_set] if task_set else list(sets))
    (earlier,) = db.execute(_EARLIER, values | {"sets": among}).fetchone()
    seal = Seal(prediction, task_set, now(), begun is not None, earlier)
    return seal._replace(digest=seal.digest_in(study))


def add_seals(db: Database, study: str, seals: Iterable[Seal]) -> None:
    for seal in seals:
        row = [study, *seal.prediction, *seal[1:]]
        marks = ", ".join("?" * len(row))
        db.execute(f"INSERT OR IGNORE INTO predictions (study, {_COLUMNS}) VALUES ({marks})", row)


def sealed_in(db: Database, name: str) -> list[Sealed]:
    """Return a study's predictions, each checked for being late or altered."""
    study = study_named(db, name)
    if study is None:
        return []
    found = []
    for seal in seals_of(db, study.id):
        values = _values(study.id, seal.prediction, seal.task_set)
        (begun,) = db.execute(_FIRST_BEGUN, values).fetchone()
        # A merge can bring in results that are older than the seal.
        status = "late" if seal.late or (begun and begun < seal.sealed) else "registered"
        jobs = db.execute(f"SELECT job, current {_JOBS}", values).fetchall()
        current = frozenset(job for job, is_current in jobs if is_current)
        status = status if seal.digest == seal.digest_in(study.id) else "altered"
        found.append(Sealed(seal, status, current, len(jobs) - len(current)))
    return found


def _values(study: str, prediction: Prediction, task_set: str) -> dict[str, object]:
    return {**prediction._asdict(), "study": study, "task_set": task_set}
