"""Tells a file's format by its content, and reads it into a checked bundle."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from calibtui._core.errors import InputError
from calibtui._core.text import one_line
from calibtui._exchange import (
    archives,
    atif,
    bundles,
    chat_logs,
    documents,
    inspect_logs,
    mini_swe_agent,
    swe_reports,
)
from calibtui._exchange.checking import Foreign, Unusable, checked
from calibtui._exchange.tables.rows import ImportOptions
from calibtui._files.text import unreadable
from calibtui._store.table_episodes import TABLE
from calibtui._store.transfer import BUNDLE, Bundle, closing

_FORMATS = (
    "Give a calibtui bundle, an Inspect log, chat messages, or a mini-swe-agent or ATIF trajectory."
)


class NoEpisodes(InputError):
    """The file is of no kind that holds episodes. Another reader may know it."""

    def __init__(self, path: Path, why: str, hint: str = _FORMATS) -> None:
        super().__init__(f"{path}: {why}", hint)
        self.why = why


class OnlyAReport(NoEpisodes):
    """A grading report, which is read along with its trajectory."""


def read_file(path: Path, options: ImportOptions | None = None) -> Bundle:
    """Blocks. Raises InputError unless the whole file can be stored and shown."""
    try:
        source, bundle = _read(path, options or ImportOptions())
        return _as_imported(checked(bundle), source)
    except Foreign as problem:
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
        return inspect_logs.NAME, inspect_logs.read_archive(archives.Archive(path))
    document = documents.load(path)
    if bundles.is_bundle(document):
        return BUNDLE, bundles.read_bundle(document, path)
    if inspect_logs.is_log(document):
        return inspect_logs.NAME, inspect_logs.read_log(document)
    if atif.is_trajectory(document):
        return atif.NAME, atif.read_trajectory(document, path)
    if mini_swe_agent.is_trajectory(document):
        return mini_swe_agent.NAME, mini_swe_agent.read_trajectory(document, path)
    if "confidence" not in options.columns and (runs := chat_logs.runs_in(document)):
        return chat_logs.NAME, chat_logs.read_runs(runs, path, options)
    if swe_reports.is_report(document):
        why = "it is a grading report, which is read with its trajectory"
        raise OnlyAReport(path, why, "Give the .traj.json beside it.")
    raise Foreign("it is JSON, but of no kind that holds episodes")


def _is_zip(path: Path) -> bool:
    if not path.is_file():  # opening a pipe would wait for ever
        return False
    with path.open("rb") as file:
        return file.read(len(archives.MAGIC)) == archives.MAGIC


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
