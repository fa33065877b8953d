"""Gives ungraded episodes the verdicts that a person has reached, one by one or from a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from calibtui._core.corrections import regraded
from calibtui._core.episode import Episode, new_id, now, short_id
from calibtui._core.errors import InputError
from calibtui._core.events import Batch, Corrected
from calibtui._core.grades import Grade
from calibtui._core.review import JUDGED, takes_verdict
from calibtui._core.timeline import verdict
from calibtui._exchange.tables import values
from calibtui._files.sheet import HeaderSpec, Sheet
from calibtui._files.table import read_table
from calibtui._store import reading, writing
from calibtui._store.store import Store

_EPISODE = ("episode", "episode_id", "id")
_VERDICT = ("verdict", "outcome", "passed", "correct", "resolved", "success", "reward")
_TABLE = (
    "It needs a column named episode, with ids from `calibtui history`, and one named verdict, "
    "with pass or fail."
)


class Given(NamedTuple):
    episode: str  # an id, or its start
    passed: bool
    place: str = ""  # in a table


async def give(store: Store, verdicts: Sequence[Given], source: str) -> int:
    """Store all of the verdicts or none, and return how many episodes changed."""
    batch = Batch(new_id(), now(), "ungraded episodes", f"A verdict given {source}")
    wanted: dict[str, bool] = {}
    additions: list[tuple[Episode, int, list[Corrected]]] = []
    for name, passed, place in verdicts:
        try:
            episode = await store.read(reading.find_episode, name)
            events = await store.read(reading.all_events, episode)
            old, first = verdict(events), episode.id not in wanted
            new = Grade("pass" if passed else "fail", JUDGED, f"{batch.reason}.")
            if wanted.setdefault(episode.id, passed) != passed:
                raise InputError(
                    f"{short_id(episode.id)} is given both verdicts, pass and fail", "Keep one."
                )
            if old and old.outcome == new.outcome:
                continue
            if not takes_verdict(old):
                raise InputError(
                    f"The outcome of {short_id(episode.id)} is {old.outcome if old else 'to come'}",
                    "You can give a verdict only to an ungraded episode, or change one that you "
                    "gave.",
                )
        except InputError as error:
            raise InputError(f"{place}{error.cause}", error.hint) from None
        if first:
            own = len(events) - episode.inherited
            additions.append((episode, own, [regraded(episode, events, new, batch)]))
    await store.write(writing.append_corrections, additions)
    return len(additions)


def read_verdicts(path: Path) -> list[Given]:
    """Read a table of episodes and verdicts. A row with no verdict is passed over. It blocks."""
    spec = HeaderSpec("verdicts", _likeness, lambda cells: _likeness(cells) == 2, "one sheet")
    table = read_table(path, spec)
    found = []
    for record in table.records() if isinstance(table, Sheet) else table.records:
        cells = {
            _plain(name): str(value) for name, value in record.values.items() if value is not None
        }
        if _likeness([*record.values]) < 2:
            raise InputError(f"{path} lacks a column", _TABLE)
        episode, said = (
            next((cells[n] for n in names if n in cells), "") for names in (_EPISODE, _VERDICT)
        )
        place = f"{record.where()}: "
        try:
            outcome = values.outcome(said.strip())
        except ValueError:
            raise InputError(
                f"{place}{said!r:.40} is not a verdict", "Write pass or fail."
            ) from None
        if outcome in ("pass", "fail"):
            found.append(Given(episode.strip().removeprefix("'"), outcome == "pass", place))
    if not found:
        raise InputError(f"{path} holds no verdict", _TABLE)
    return found


def _plain(name: str) -> str:
    return "_".join(name.lower().split())


def _likeness(cells: Sequence[str]) -> int:
    return sum(any(_plain(cell) in names for cell in cells) for names in (_EPISODE, _VERDICT))
