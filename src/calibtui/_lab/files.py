"""Imports files of episodes, and checks which tasks work on this machine."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibtui._core.background import OnProgress
from calibtui._core.condition import Phase
from calibtui._core.episode import short_id
from calibtui._core.text import counted
from calibtui._core.timeline import verdict

if TYPE_CHECKING:
    from calibtui._exchange.reading import Gathered
    from calibtui._exchange.tables.reading import ForecastTable
    from calibtui._lab.lab import Lab
    from calibtui._runs.task_checks import Checker
    from calibtui._store.bulk import StoredTable
    from calibtui._store.transfer import Added, Bundle
    from calibtui._tasks.checking import TaskCheck
    from calibtui._tasks.task import Task


def read_files(
    paths: Sequence[Path],
    *,
    columns: Sequence[str] = (),
    scale: str | None = None,
    participant: str = "",
    task_set: str = "",
    condition: str = "",
    phase: Phase | None = None,
    sheet: str = "",
    estimator: str = "",
    people: bool = False,
) -> Gathered:
    """Read and check files for `Files.add`, given the options of `calibtui import`. Blocks."""
    from calibtui._exchange.reading import gather
    from calibtui._exchange.tables.columns import parse_choices
    from calibtui._exchange.tables.rows import ImportOptions
    from calibtui._exchange.tables.values import parse_scale

    names = (participant.strip(), task_set.strip(), condition.strip())
    meaning = None if scale is None else parse_scale(scale)
    options = ImportOptions(
        parse_choices(columns), meaning, *names, phase, sheet, estimator.strip(), people
    )
    return gather(paths, options)


def download_atlas(on_progress: OnProgress) -> list[Path]:
    """Download the atlas, unless that has been done, and return its files. Blocks."""
    from calibtui._tasks.atlas import ATLAS
    from calibtui._tasks.benchmarks import folder_of
    from calibtui._tasks.downloads import download

    download(ATLAS, on_progress)
    return [folder_of(ATLAS) / file.name for file in ATLAS.files]


class Files:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    async def add(self, found: Gathered) -> dict[str, Any]:
        """Store everything that was read, or nothing. Returns what `import --json` prints."""
        from calibtui._exchange.tables.reading import refuse_another_study
        from calibtui._store.bulk import add_files

        bundles, skipped, tables = found.bundles, found.skipped, dict(found.tables)
        attached: list[dict[str, Any]] = []

        def store(db: Any) -> tuple[list[Added], list[StoredTable]]:
            for path, table in found.tables.items():
                if table.scores and (scores := _attach(db, path, table)):
                    attached.append(scores)
                    if not table.exported:
                        del tables[path]
            batches = [table.batches for table in tables.values()]
            added, stored = add_files(db, [*bundles.values()], batches)
            for (path, table), one in zip(tables.items(), stored, strict=True):
                if one.namesakes:
                    refuse_another_study(path, table)
            return added, stored

        added, stored = await self._lab.store.write(store) if bundles or tables else ([], [])
        files = [
            *map(_bundle_report, bundles, bundles.values(), added),
            *map(_table_report, tables, tables.values(), stored),
        ]
        totals = {key: sum(one[key] for one in files) for key in ("added", "repeated", "graded")}
        left_out = [{"file": str(path), "reason": why} for path, why in skipped.items()]
        scores = {"scores": attached} if attached else {}
        return {**totals, "files": files, "skipped": left_out, **scores}

    async def check_tasks(
        self,
        tasks: Sequence[Task],
        on_checked: Callable[[Task, TaskCheck, bool], None],
        *,
        repeats: int = 1,
        afresh: bool = False,
    ) -> None:
        """Grade each reference and stub. `on_checked` is also told if a result is an old one."""
        await self._checker.check(tasks, on_checked, repeats=repeats, afresh=afresh)

    async def known_problems(self, tasks: Sequence[Task]) -> dict[str, TaskCheck]:
        """Return, by task id, why tasks are left out of runs here. Nothing is run."""
        return await self._checker.known_problems(tasks)

    async def unproven(self, tasks: Sequence[Task]) -> list[Task]:
        """Return the tasks that would have to be checked before their first use."""
        return await self._checker.unproven(tasks)

    @cached_property
    def _checker(self) -> Checker:
        return self._lab.new_runner("check").checker


def _attach(db: Any, path: Path, table: ForecastTable) -> dict[str, Any] | None:
    from calibtui._runs.scores import attach_scores

    found = attach_scores(db, table, Path(path.name.removesuffix(".gz")).stem)
    return found and {"file": str(path), **found._asdict(), "scale_as_read": str(table.scale)}


def _bundle_report(path: Path, read: Bundle, added: Added) -> dict[str, Any]:
    grades = [verdict(recording.events) for recording in read.recordings]
    disputes = [
        f"Episode {short_id(episode)} is stored with the opposite verdict, which is kept."
        for episode in added.disputed
    ]
    return {
        "file": str(path),
        "format": read.recordings[0].episode.imported_from,
        "episodes": [recording.episode.id for recording in read.recordings],
        "outcomes": dict(Counter(grade.outcome for grade in grades if grade).most_common()),
        "added": len(added.added),
        "repeated": len(added.repeated),
        "graded": len(added.graded),
        "warnings": [*read.warnings, *disputes],
    }


def _table_report(path: Path, table: ForecastTable, stored: StoredTable) -> dict[str, Any]:
    warnings = list(table.warnings)
    if stored.retried:
        warnings.append(
            f"Kept {counted(stored.retried, 'further attempt')} at tasks that the same participant "
            "has in another table. If this is a corrected copy, import it into a new database."
        )
    if stored.namesakes:
        warnings.append(
            "Its participants have the same numbers as those of another table, and are taken for "
            "the same people. If they are not, import it into a database of its own."
        )
    if stored.clashes:
        warnings.append(
            f"{counted(len(stored.clashes), 'task id')}, such as {stored.clashes[0]}, came with "
            "two different questions. Import each set of tasks with its own --task-set NAME."
        )
    copied = ("format", "columns", "rows", "missing", "no_outcome", "outcomes")
    return {
        "file": str(path),
        **{name: getattr(table, name) for name in copied},
        "scale": float(table.scale.top),
        "scale_as_read": str(table.scale),
        "episodes": stored.added + stored.repeated,
        "added": len(stored.added),
        "repeated": len(stored.repeated),
        "graded": 0,
        "warnings": warnings,
    }
