"""Finds, lists, annotates and bundles stored episodes."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._core.events import Event, Finished, Forecast, Regraded, Reread
from calibtui._core.text import one_line
from calibtui._core.timeline import latest_snapshot, through_step
from calibtui._sandbox.diffs import diff_files
from calibtui._store import history, reading, workspaces
from calibtui._store.history import Listing, Note, Order

if TYPE_CHECKING:
    from calibtui._forecasts.track_record import TrackRecord
    from calibtui._lab.lab import Lab

__all__ = [
    "Episodes",
    "Listing",
    "Note",
    "Order",
    "StepFiles",
    "correction_in_words",
]

_GZIP_MAGIC = b"\x1f\x8b"
_FOLLOW_SECONDS = 0.2


class StepFiles(NamedTuple):
    """A workspace after one step. Where the task has a base, only the files that changed."""

    base: str
    at_start: dict[str, bytes]
    now: dict[str, bytes]
    step_diff: str
    total_diff: str


class Episodes:
    """Wherever an episode is named, the beginning of its id will do."""

    def __init__(self, lab: Lab) -> None:
        self._lab, self._store = lab, lab.store

    async def find(self, name: str) -> Episode:
        return await self._store.read(reading.find_episode, name)

    async def load(self, name: str) -> tuple[Episode, list[Event]]:
        """Return an episode and its corrected events, with those that a fork inherits."""
        episode = await self.find(name)
        return episode, await self._store.read(reading.all_events, episode)

    async def follow(self, episode_id: str, known: int) -> AsyncIterator[Event]:
        """Yield the events that another process adds after the first `known`, up to the ending."""
        for look in itertools.count(1):
            for event in await self._store.read(reading.events_from, episode_id, known):
                known += 1
                yield event
                if isinstance(event, Finished):
                    return
            await asyncio.sleep(_FOLLOW_SECONDS)
            if look % 20 == 0:
                await self.close_abandoned()

    async def attached(self) -> AsyncIterator[str]:
        """Yield the id of each attached episode that is running, and of each that begins."""
        newest = None if self._lab.path.exists() else 0
        while True:
            if self._lab.path.exists():
                newest, found = await self._store.read(reading.attached_since, newest)
                for episode_id in found:
                    yield episode_id
            await asyncio.sleep(5 * _FOLLOW_SECONDS)

    async def search(
        self,
        text: str = "",
        order: Order = "newest",
        limit: int = 20,
        among: Sequence[str] | None = None,
    ) -> list[Listing]:
        """List the episodes that match, such as `outcome:fail haiku`. `among` holds ids."""
        await self.close_abandoned()
        return await self._store.read(history.list_episodes, text, order, limit, among)

    async def close_abandoned(self) -> None:
        """Mark as interrupted the episodes whose process died."""
        await self._lab.new_runner("history").close_abandoned()

    async def change_stamp(self) -> object:
        """Return a value that differs whenever any process has changed what is stored."""
        return await self._store.read(history.change_stamp)

    async def note(self, episode_id: str) -> Note:
        return await self._store.read(history.read_note, episode_id)

    async def set_note(self, episode_id: str, note: Note) -> None:
        await self._store.write(history.set_note, episode_id, note)

    async def continuations(self, episode_id: str) -> list[tuple[Episode, str]]:
        """Return the continuations that have ended, oldest first, each with its outcome."""
        return await self._store.read(reading.ended_children, episode_id, "continuation")

    async def track_record(self, episode: Episode) -> TrackRecord:
        """Return how the solver's other episodes went, at each level of confidence."""
        from calibtui._forecasts.track_record import track_record

        return await track_record(self._store, episode)

    async def files(self, events: Sequence[Event]) -> Mapping[str, bytes]:
        """Return the workspace after these events."""
        return await self._store.read(workspaces.files_at, latest_snapshot(events))

    async def step_files(self, events: Sequence[Event], step: int) -> StepFiles:
        """Return the workspace after a step, with what that step and all so far had changed."""
        steps = (0, max(step - 1, 0), step)
        snapshots = [latest_snapshot(through_step(events, at)) for at in steps]
        base, (first, before, now) = await self._store.read(workspaces.comparable_files, snapshots)
        return await asyncio.to_thread(
            lambda: StepFiles(base, first, now, diff_files(before, now), diff_files(first, now))
        )

    def requests(self, events: Sequence[Event], forecast: Forecast) -> list[dict[str, Any] | None]:
        """Return the body that was sent for each of a forecast's exchanges, or None if none was."""
        from calibtui._runs.retrospective import request_bodies

        return request_bodies(events, forecast)

    async def bundle(
        self, name: str, output: Path, *, about: str | None = None, force: bool = False
    ) -> int:
        """Write an episode or a session, with its forks, to one file. Return how many episodes."""
        from calibtui._exchange.bundles import write_bundle
        from calibtui._store.transfer import collect

        _check_destination(output, force=force)
        bundle = await self._store.read(collect, name)
        bundle = replace(bundle, about=one_line(about or bundle.about))
        await asyncio.to_thread(write_bundle, bundle, output)
        return len(bundle.recordings)

    async def add_recordings(self, paths: Sequence[Path]) -> dict[str, str]:
        """Store the episodes of these files. Return the id and caption of each that can play."""
        from calibtui._exchange.reading import read_file
        from calibtui._store.transfer import add_bundles

        bundles = [read_file(path) for path in paths]
        await self._store.write(add_bundles, bundles)
        return {
            recording.episode.id: bundle.about
            for bundle in bundles
            for recording in bundle.recordings
            if recording.episode.purpose != "continuation"
        }


def correction_in_words(episode: Episode, event: Reread | Regraded) -> str:
    from calibtui._render.corrections import change_in_words
    from calibtui._store.corrections import describe

    return change_in_words(describe(episode, event))


def _check_destination(path: Path, *, force: bool) -> None:
    try:
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}", "Make it, or choose another.")
        if not (path.exists() or path.is_symlink()):
            return
        if not path.is_file():
            raise InputError(f"{path} is not a file", "Give a file's name, such as run.calib.")
        if not force:
            raise InputError(f"{path} is there already", "Choose another name, or pass --force.")
        with path.open("rb") as file:
            if file.read(2) not in (b"", _GZIP_MAGIC):  # it could be the database itself
                raise InputError(f"{path} is not a bundle, so it is kept", "Choose another name.")
    except OSError as error:
        raise InputError(f"Cannot use {path}: {error.strerror}", "Choose another name.") from None
