"""Checks a bundle before it is stored or shown, so that no screen need doubt its events."""

import hashlib
import math
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, get_args

import msgspec

from calibtui._core.corrections import key_of
from calibtui._core.episode import Episode, short_id
from calibtui._core.errors import InputError
from calibtui._core.events import (
    Acted,
    Aside,
    Auxiliary,
    Corrected,
    Event,
    Finished,
    Forecast,
    Forked,
    Regraded,
    Requested,
    Reread,
    Started,
    replies_in,
)
from calibtui._core.messages import Reply
from calibtui._core.review import is_final, takes_verdict
from calibtui._core.timeline import steps_taken, verdict
from calibtui._exchange import limits
from calibtui._providers.relay.formats import FORMATS
from calibtui._sandbox.overlays import check_snapshot
from calibtui._store.table_episodes import TABLE
from calibtui._store.transfer import Bundle, Recording, snapshots_in
from calibtui._tasks.task import Kind

_ID = re.compile("[0-9a-f]{24}")
_ENTRY_COST = 2_000  # checking an empty file takes about as long as hashing this many bytes


class Unusable(Exception):
    """Why a file cannot be imported. `read_file` adds the file's name and the remedy."""


class UnknownKind(Unusable):
    """The file may be sound, but holds no episodes that we can read."""


_CHILDREN = ("fork", "continuation")


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Unusable(otherwise)


def checked(bundle: Bundle) -> Bundle:
    """Check a bundle, and return it less any blobs that nothing needs. Raises Unusable."""
    recordings = bundle.recordings
    require(recordings, "it holds no episodes")
    require(len(recordings) <= limits.MAX_EPISODES, f"it has over {limits.MAX_EPISODES:,} episodes")
    total = sum(max(r.episode.inherited, 0) + len(r.events) for r in recordings)
    require(total <= limits.MAX_EVENTS, f"it has over {limits.MAX_EVENTS:,} events")
    histories: dict[str, list[Event]] = {}
    depths: dict[str, int] = {}
    room = limits.MAX_UNPACKED_BYTES
    for recording in recordings:
        episode = recording.episode
        try:
            room -= _text_in(msgspec.to_builtins(recording), 0)
            _check_episode(episode)
            require(episode.id not in histories, "it is there twice")
            past = _past(recording, histories)
            depths[episode.id] = depths.get(episode.parent, -1) + 1
            require(
                depths[episode.id] <= limits.MAX_FORK_DEPTH,
                f"it is over {limits.MAX_FORK_DEPTH} forks deep",
            )
            _check_events(past, recording.events)
            _check_requests(past, recording.events)
        except Unusable as problem:
            raise Unusable(f"episode {short_id(episode.id)}: {problem}") from None
        require(
            room >= 0, f"it has over {limits.MAX_UNPACKED_BYTES // limits.MEGABYTE:,} MB of text"
        )
        histories[episode.id] = [*past, *recording.events]
    return msgspec.structs.replace(bundle, blobs=_needed_blobs(bundle))


def _text_in(value: Any, depth: int) -> int:
    """Count the characters in a value, and refuse one that could not be stored and read back."""
    if isinstance(value, str):
        return len(value)
    if isinstance(value, dict | list | tuple):
        require(depth < limits.MAX_NESTING, f"it is nested over {limits.MAX_NESTING} deep")
        items = value.values() if isinstance(value, dict) else value
        return sum(_text_in(item, depth + 1) for item in items)
    if isinstance(value, float):
        require(math.isfinite(value), f"it holds the number {value}")
    elif isinstance(value, int):
        require(abs(value) < 2**63, "it holds a number that is too large")
    return 0


def _check_episode(episode: Episode) -> None:
    require(_ID.fullmatch(episode.id), "its id is not 24 hexadecimal digits")
    from_table = episode.imported_from == TABLE  # which names its sessions as it likes
    require(
        from_table or _ID.fullmatch(episode.session), "its session is not 24 hexadecimal digits"
    )
    require(
        not (from_table and (episode.task_hash or episode.parent)),
        "it claims more than a table holds",
    )
    require(episode.solver.strip(), "it names no solver")
    require(episode.task_kind in get_args(Kind), "its task is of an unknown kind")
    require(_is_time(episode.started), "its starting time is not a date with a time zone")
    try:
        episode.condition.check()
    except InputError as error:
        raise Unusable(f"its condition is impossible ({error.cause})") from None


def _is_time(text: str) -> bool:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return False
    return time.tzinfo is not None and 1970 <= time.year < 9999


def _past(recording: Recording, histories: dict[str, list[Event]]) -> list[Event]:
    episode = recording.episode
    first = recording.events[0] if recording.events else None
    if not episode.parent:
        require(isinstance(first, Started), "it does not begin with its task")
        orphan = episode.purpose in _CHILDREN and episode.imported_from != TABLE
        require(
            not orphan and not episode.inherited and not episode.fork_step,
            "it is a fork with no parent",
        )
        return []
    # Only earlier episodes can be parents, which rules out a cycle.
    require(episode.parent in histories, "its parent does not come before it")
    require(
        isinstance(first, Forked) and episode.purpose in _CHILDREN, "it has a parent but is no fork"
    )
    parent = histories[episode.parent]
    require(0 < episode.inherited <= len(parent), "it inherits events that its parent lacks")
    past = parent[: episode.inherited]
    require(episode.fork_step == steps_taken(past), "what it inherits does not end at its fork")
    return past


def _check_events(past: Sequence[Event], own: Sequence[Event]) -> None:
    taken = steps_taken(past)
    graded = False
    for index, event in enumerate(own, len(past)):
        where = f"event {index + 1}"
        taken += isinstance(event, Acted)
        require(taken <= limits.MAX_STEPS, f"it has over {limits.MAX_STEPS:,} steps")
        looks_back = isinstance(event, Forecast | Aside)
        in_order = 0 <= event.step <= taken if looks_back else event.step == taken
        require(in_order, f"{where} is at step {event.step}, out of order")
        require(0 <= event.at <= limits.MAX_SECONDS, f"{where} is at an impossible time")
        if isinstance(event, Corrected):
            _check_correction(event, own[: index - len(past)], where)
            continue
        require(looks_back or not graded, f"{where} comes after the verdict")
        match event:
            case Started():
                require(index == 0, f"{where} starts it again")
                require(0 <= event.budget <= 10 * limits.MAX_STEPS, "its budget is impossible")
            case Forked():
                require(past and index == len(past), f"{where} is a fork from nowhere")
            case Finished():
                graded = is_final(event.grade)
            case Acted():
                calls = event.reply.message.tool_calls
                require(len({call.id for call in calls}) == len(calls), f"{where} repeats a call")
            case Forecast():
                probability = event.probability
                require(
                    probability is None or 0 <= probability <= 1,
                    f"{where} has a probability of {probability}, outside 0 to 1",
                )
                require(0 < event.seen <= index, f"{where} saw events that had not happened")
                require(event.forecaster.strip(), f"{where} names no forecaster")
                require(event.read_at == -1, f"{where} was reread without a correction")
        for reply in replies_in(event):
            _check_reply(reply, where)


def _check_requests(past: Sequence[Event], own: Sequence[Event]) -> None:
    """Check that each of an outside agent's requests is made of parts that came before it."""
    size = sum(len(one.request.added) for one in past if isinstance(one, Requested | Auxiliary))
    for request in (one.request for one in own if isinstance(one, Requested | Auxiliary)):
        size += len(request.added)
        places = [request.headers, *request.fields.values()]
        runs = [
            run for one in places for run in ([(one, one + 1)] if isinstance(one, int) else one)
        ]
        whole = all(0 <= start < stop <= size for start, stop in runs)
        modest = sum(stop - start for start, stop in runs) <= 10 * limits.MAX_STEPS
        require(request.api in FORMATS and whole and modest, "an agent's request in it is damaged")


def _check_correction(event: Reread | Regraded, before: Sequence[Event], where: str) -> None:
    require(_ID.fullmatch(event.batch.id), f"{where} is a correction without an id")
    require(_is_time(event.batch.made), f"{where} was not made at a date with a time zone")
    if isinstance(event, Regraded):
        old = verdict(before)
        graded = is_final(event.grade) and (is_final(old) or takes_verdict(old))
        require(event.grade is None or graded, f"{where} regrades what has no pass or fail")
        return
    asks = {key_of(one): len(one.exchanges) for one in before if isinstance(one, Forecast)}
    had = asks.get(event.forecast, 0)
    require(had and -1 <= event.read_at < had, f"{where} rereads a reply that it does not have")
    for probability in (event.was, event.probability):
        require(0 <= (probability or 0) <= 1, f"{where} has a probability outside 0 to 1")


def _check_reply(reply: Reply, where: str) -> None:
    require(reply.message.role == "assistant", f"{where} has a reply that is not a model's")
    require(0 <= (reply.cost or 0) <= limits.MAX_DOLLARS, f"{where} has an impossible cost")
    counts = msgspec.structs.astuple(reply.usage) if reply.usage else ()
    require(
        all(0 <= count <= limits.MAX_TOKENS for count in counts),
        f"{where} has an impossible count of tokens",
    )


def _needed_blobs(bundle: Bundle) -> dict[str, bytes]:
    for digest, content in bundle.blobs.items():
        require(
            hashlib.sha256(content).hexdigest() == digest,
            f"the stored file {digest[:12]} does not match its hash",
        )
    needed: dict[str, bytes] = {}
    room = limits.MAX_SNAPSHOT_BYTES

    def read(digest: str) -> bytes:
        nonlocal room
        needed[digest] = bundle.blobs[digest]
        room -= len(needed[digest]) + _ENTRY_COST
        require(room >= 0, "its workspace snapshots are too many and too large")
        return needed[digest]

    for snapshot in sorted(snapshots_in(bundle.recordings)):
        try:
            check_snapshot(snapshot, read)
        except InputError as error:
            raise Unusable(error.cause) from None
    return needed
