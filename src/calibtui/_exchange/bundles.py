"""The portable file: one gzipped JSON document, so it holds no file names to escape by."""

import gzip
import re
import shlex
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Event, Finished
from calibtui._exchange import limits
from calibtui._exchange.checking import Unusable, checked
from calibtui._files.writing import write_whole
from calibtui._store.transfer import Bundle, Recording

SUFFIX = ".calib"
FORMAT = "calibtui bundle"
VERSION = 2  # goes up whenever a bundle can hold anything new


class _Document(msgspec.Struct, forbid_unknown_fields=True):
    format: str
    version: int
    about: str
    recordings: tuple[Recording, ...]
    blobs: dict[str, bytes]


def write_bundle(bundle: Bundle, path: Path) -> None:
    """Write a bundle atomically. The same bundle always gives the same bytes."""
    try:
        bundle = checked(bundle)  # better refused here than by whoever it is sent to
    except Unusable as problem:
        raise InputError(f"This cannot be exported: {problem}", "Export other episodes.") from None
    recordings = tuple(map(_portable, bundle.recordings))
    blobs = dict(sorted(bundle.blobs.items()))
    data = msgspec.json.encode(_Document(FORMAT, VERSION, bundle.about, recordings, blobs))
    if len(data) > limits.MAX_DOCUMENT_BYTES:
        raise InputError(
            f"The bundle would be over {limits.MAX_DOCUMENT_BYTES // limits.MEGABYTE} MB unpacked",
            "Export its episodes one at a time, or copy the database.",
        )
    try:
        write_whole(path, gzip.compress(data, compresslevel=6, mtime=0))
    except OSError as error:
        raise CalibError(
            f"Cannot write {path}: {error.strerror}", "Choose another place for it."
        ) from None


def is_bundle(document: Any) -> bool:
    return isinstance(document, dict) and document.get("format") == FORMAT


def read_bundle(document: dict[str, Any], path: Path) -> Bundle:
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{path} is a version {version} bundle, and this calibtui reads up to {VERSION}",
            "Upgrade calibtui.",
        )
    read = msgspec.convert(document, _Document)
    if read.version < 1:
        raise Unusable(f"there is no version {read.version} of the bundle format")
    return Bundle(tuple(map(_located_nowhere, read.recordings)), read.blobs, read.about)


def _portable(recording: Recording) -> Recording:
    source = recording.episode.task_source
    events = tuple(_without_paths(event, source) for event in recording.events)
    return _located_nowhere(replace(recording, events=events))


def _located_nowhere(recording: Recording) -> Recording:
    """Strip paths and secrets.

    Done on reading too, so that a file cannot point a fork at a path.
    """
    episode = recording.episode
    source, endpoint = _source_name(episode.task_source), without_secrets(episode.endpoint)
    # An agent's version is a digest of its files, so a fork runs only the same ones, found here.
    command = _without_folders(episode.condition.agent_command)
    condition = replace(episode.condition, agent_command=command)
    episode = replace(episode, task_source=source, endpoint=endpoint, condition=condition)
    return replace(recording, episode=episode)


def _without_folders(command: str) -> str:
    with suppress(ValueError):
        return shlex.join(re.sub("(^|=)/.*/", r"\1", word) for word in shlex.split(command))
    return ""


def _source_name(source: str) -> str:
    path = PurePosixPath(source)
    if source.startswith(("/", "~")) or ".." in path.parts:
        return path.name.lstrip(".~")
    return source


def without_secrets(endpoint: str) -> str:
    try:
        url = urlsplit(endpoint)
    except ValueError:
        return ""
    return url._replace(netloc=url.netloc.rpartition("@")[2], query="", fragment="").geturl()


def _without_paths(event: Event, source: str) -> Event:
    """Remove the task file's path and the user's home folder from an error's text."""
    if not (isinstance(event, Finished) and event.grade.outcome == "error"):
        return event
    detail = event.grade.detail.replace(source, _source_name(source))
    with suppress(RuntimeError):
        detail = detail.replace(f"{Path.home()}/", "~/")
    return replace(event, grade=replace(event.grade, detail=detail))
