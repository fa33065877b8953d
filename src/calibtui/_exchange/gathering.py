"""Reads all the files and folders that a user named, before anything is stored."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from calibtui._core.errors import InputError
from calibtui._exchange.bundles import SUFFIX
from calibtui._exchange.documents import is_named_as_lines
from calibtui._exchange.reading import NoEpisodes, OnlyAReport, read_file
from calibtui._exchange.tables.columns import NoForecasts
from calibtui._exchange.tables.reading import ForecastTable, read_forecasts
from calibtui._exchange.tables.rows import ImportOptions
from calibtui._files.sheet import BadTable
from calibtui._files.text import unreadable
from calibtui._store.transfer import Bundle

_ENDINGS = (SUFFIX, ".eval", ".json", ".json.gz", ".traj")
_TABLE_ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx")


class Gathered(NamedTuple):
    bundles: dict[Path, Bundle]
    skipped: dict[Path, str]  # with the reason
    tables: dict[Path, ForecastTable]


def gather(paths: Sequence[Path], options: ImportOptions | None = None) -> Gathered:
    """A foreign file is an error if it was named, and is skipped if it only lay in a folder."""
    found = Gathered({}, {}, {})
    for given in paths:
        is_folder = os.path.isdir(given)  # noqa: PTH112 (Path's raises on a name that is too long)
        lacking: list[NoForecasts] = []
        for path in _files_in(given) if is_folder else [given]:
            if is_folder and not (path.name.lower().endswith(_ENDINGS) or _named_as_table(path)):
                found.skipped[path] = (
                    f"its name ends in none of {', '.join(_ENDINGS + _TABLE_ENDINGS)}"
                )
                continue
            try:
                _read_into(found, path, options or ImportOptions())
            except (NoEpisodes, NoForecasts) as foreign:
                if not (is_folder or isinstance(foreign, OnlyAReport)):
                    raise
                found.skipped[path] = foreign.why
                if isinstance(foreign, NoForecasts):
                    lacking.append(foreign)
        if is_folder and not any(
            path.is_relative_to(given) for path in [*found.bundles, *found.tables]
        ):
            raise _nothing_in(given, found.skipped, lacking)
    return found


def _nothing_in(folder: Path, skipped: dict[Path, str], lacking: list[NoForecasts]) -> InputError:
    if lacking:
        cause = f"No table in {folder} has a column of confidences. {lacking[0].cause}"
        return InputError(cause, lacking[0].hint)
    inside = (f": {path}: {why}" for path, why in skipped.items() if path.is_relative_to(folder))
    return InputError(
        f"There is nothing to import in {folder}{next(inside, '')}",
        "Give a folder that holds tables, bundles, Inspect logs or trajectories.",
    )


def _named_as_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(_TABLE_ENDINGS)


def _read_into(found: Gathered, path: Path, options: ImportOptions) -> None:
    """Content decides. The name says which reader goes first, and whose complaint is heard."""
    as_table = _named_as_table(path)
    try:
        if as_table:
            found.tables[path] = read_forecasts(path, options)
        else:
            found.bundles[path] = read_file(path, options)
    except OnlyAReport:
        raise
    except InputError as first:
        if as_table:
            try:
                found.bundles[path] = read_file(path, options)
            except InputError as second:
                are_runs = is_named_as_lines(path) and not isinstance(second, NoEpisodes)
                raise (second if are_runs and isinstance(first, NoForecasts) else first) from None
            return
        try:
            found.tables[path] = read_forecasts(path, options)
        except InputError as second:
            is_table = isinstance(second, BadTable) and not isinstance(second, NoForecasts)
            is_text = isinstance(first, NoEpisodes) and not isinstance(second, NoForecasts)
            raise (second if is_table or is_text else first) from None


def _files_in(folder: Path) -> Iterator[Path]:
    """At any depth, since harnesses give each run a folder. Hidden files are passed over."""

    def refuse(error: OSError) -> None:
        raise unreadable(folder, error)

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
