"""Reads the files and folders that a user named, telling each one's format by its content."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from calibtui._core.errors import InputError
from calibtui._core.text import one_line
from calibtui._exchange import bundles, documents
from calibtui._exchange.bundles import SUFFIX
from calibtui._exchange.checking import UnknownKind, Unusable, checked
from calibtui._exchange.documents import is_named_as_lines
from calibtui._exchange.tables.columns import NoForecasts
from calibtui._exchange.tables.reading import ForecastTable, read_forecasts
from calibtui._exchange.tables.rows import ImportOptions
from calibtui._exchange.trajectories import (
    atif,
    chat_logs,
    inspect_logs,
    mini_swe_agent,
    session_logs,
    swe_reports,
)
from calibtui._files.sheet import BadTable
from calibtui._files.text import unreadable
from calibtui._store.table_episodes import TABLE
from calibtui._store.transfer import BUNDLE, Bundle, closing

_FORMATS = (
    "Give a calibtui bundle, chat messages, a log by Inspect, Claude Code or Codex, or a "
    "mini-swe-agent or ATIF trajectory."
)


class NoEpisodes(InputError):
    """The file is of no kind that holds episodes. Another reader may know it."""

    def __init__(self, path: Path, why: str, hint: str = _FORMATS) -> None:
        super().__init__(f"{path}: {why}", hint)
        self.why = why


class NoEpisodeOfItsOwn(NoEpisodes):
    """A file of a known kind that is passed over, such as a report, read with its trajectory."""


def read_file(path: Path, options: ImportOptions | None = None) -> Bundle:
    """Read a file of episodes. Blocks, and raises InputError unless all of it can be stored."""
    try:
        source, bundle = _read(path, options or ImportOptions())
        return _as_imported(checked(bundle), source)
    except session_logs.PassedOver as problem:
        raise NoEpisodeOfItsOwn(
            path, str(problem), "Give the log of a main session in which the model replied."
        ) from None
    except UnknownKind as problem:
        raise NoEpisodes(path, str(problem)) from None
    except (Unusable, msgspec.ValidationError) as problem:
        why = one_line(str(problem))
    except RecursionError:
        why = "it is nested too deeply"
    except OSError as error:
        raise unreadable(path, error) from None
    raise InputError(f"{path}: {why}", "Copy or export it again, or leave it out.")


def _read(path: Path, options: ImportOptions) -> tuple[str, Bundle]:
    if _is_zip(path):
        return inspect_logs.NAME, inspect_logs.read_archive(documents.Archive(path))
    document = documents.load(path)
    if bundles.is_bundle(document):
        return BUNDLE, bundles.read_bundle(document, path)
    if inspect_logs.is_log(document):
        return inspect_logs.NAME, inspect_logs.read_log(document)
    if atif.is_trajectory(document):
        return atif.NAME, atif.read_trajectory(document, path)
    if mini_swe_agent.is_trajectory(document):
        return mini_swe_agent.NAME, mini_swe_agent.read_trajectory(document, path)
    if kind := session_logs.kind_of(document):
        return kind, session_logs.read_log(kind, document, path)
    if "confidence" not in options.columns and (runs := chat_logs.runs_in(document)):
        return chat_logs.NAME, chat_logs.read_runs(runs, path, options)
    if swe_reports.is_report(document):
        why = "it is a grading report, which is read with its trajectory"
        raise NoEpisodeOfItsOwn(path, why, "Give the .traj.json beside it.")
    raise UnknownKind("it is JSON, but of no kind that holds episodes")


def _is_zip(path: Path) -> bool:
    if not path.is_file():  # opening a pipe would wait for ever
        return False
    with path.open("rb") as file:
        return file.read(len(documents.MAGIC)) == documents.MAGIC


def _as_imported(bundle: Bundle, source: str) -> Bundle:
    histories = bundle.histories()
    recordings = tuple(
        replace(
            recording,
            episode=replace(
                recording.episode,
                origin="imported",
                imported_from=TABLE if recording.episode.imported_from == TABLE else source,
            ),
            events=(*recording.events, *closing(histories[recording.episode.id])),
        )
        for recording in bundle.recordings
    )
    return replace(bundle, recordings=recordings)


_ENDINGS = (SUFFIX, ".eval", ".json", ".json.gz", ".traj")
_TABLE_ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx")


class Gathered(NamedTuple):
    bundles: dict[Path, Bundle]
    skipped: dict[Path, str]  # with the reason
    tables: dict[Path, ForecastTable]


def gather(paths: Sequence[Path], options: ImportOptions | None = None) -> Gathered:
    """Read everything, before anything is stored.

    A foreign file is an error if it was named, and is skipped if it only lay in a folder.
    """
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
            if is_folder and session_logs.is_unused(path):
                found.skipped[path] = "it is the empty log of a session"
                continue
            try:
                _read_into(found, path, options or ImportOptions())
            except (NoEpisodes, NoForecasts) as foreign:
                if not (is_folder or isinstance(foreign, NoEpisodeOfItsOwn)):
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
    """Read a file as a table or as episodes. Its name decides which is tried first."""
    as_table = _named_as_table(path) and not session_logs.may_be_log(path)
    try:
        if as_table:
            found.tables[path] = read_forecasts(path, options)
        else:
            found.bundles[path] = read_file(path, options)
    except NoEpisodeOfItsOwn:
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
    """List a folder's files at any depth, less hidden ones. Harnesses give each run a folder."""

    def refuse(error: OSError) -> None:
        raise unreadable(folder, error)

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
