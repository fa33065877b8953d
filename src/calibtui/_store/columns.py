"""The same rows as `observations`, as arrays, for data too large for an object in each row.

Each table is read once from end to end and joined here, which is several times quicker than
looking up random ids in an index.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from calibtui._core.condition import PHASES
from calibtui._stats.sample import Floats, Ints
from calibtui._store.observations import (
    BALANCED,
    CONTRACTS,
    NOT_ASKED,
    Observation,
    from_adaptive_set,
)
from calibtui._store.sql import AMONG, as_list

if TYPE_CHECKING:
    from sqlite_utils import Database

Texts = NDArray[Any]  # of StringDType, which packs its strings
_Arrays = dict[str, NDArray[Any]]

_CHUNK = 500  # rows alive at once; more would wake the garbage collector

# Each query gives the columns that differ from row to row, and then those that rows share, packed
# into one value because Python pays for each.
_EPISODES = f"""
SELECT id, task, number, json_array(
    task_set, condition, solver, task_kind, tier, domain, session, endpoint, origin, purpose,
    steered, purpose = 'contract' AND task_source = '{BALANCED}',
    {from_adaptive_set("task_source")}
)
FROM episodes ORDER BY number"""
_EPISODE_FIELDS = (
    *("task_set", "condition", "solver", "kind", "tier", "domain", "session", "endpoint"),
    *("origin", "purpose", "steered", "balanced", "adaptive"),
)
_OUTCOMES = "SELECT episode, steps, json_array(outcome, reason, restated) FROM outcomes"
_FORECASTS = """
SELECT episode, seq, step, probability, json_array(
    phase, timing, observer, forecaster, variant, constrained, reasoned, saw_task, saw_outcome,
    saw_numbers, reasked, CASE WHEN sitting = '' THEN 0 ELSE EXISTS (
        SELECT 1 FROM items INDEXED BY items_by_episode
        WHERE episode = f.episode AND sitting = f.sitting AND knew_task
    ) END
)
FROM forecasts f"""
_FORECAST_FIELDS = (
    *("phase", "timing", "observer", "participant", "variant", "constrained", "reasoned"),
    *("saw_task", "saw_outcome", "saw_numbers", "reasked", "knew_task"),
)
_OWN: dict[str, Any] = {"episode": "", "task": "", "step": None, "probability": None}


@dataclass(frozen=True, eq=False)
class Columns:
    """Every array but the last three has an entry for each row. An unknown number is -1."""

    profiles: list[Observation]  # what rows share: all but the episode, task, step and probability
    profile: Ints
    probability: Floats  # NaN where there is none
    step: Ints
    steps: Ints
    seq: Ints  # of the forecast's event
    episode: Ints  # counted in the order in which they began
    task: Ints  # counted in order of set and id
    episode_ids: Texts
    task_sets: Texts
    task_ids: Texts
    attempts: dict[str, str | None] = field(default_factory=dict)  # each contract's episode


def columns(db: Database) -> Columns:
    conditions = {
        name: (label, json.loads(settings).get("phases", PHASES))
        for name, label, settings in db.execute("SELECT id, label, settings FROM conditions")
    }
    episodes, of_episode = _scan(db.execute(_EPISODES), id="text", task="text", number="int")
    outcomes, of_outcome = _scan(db.execute(_OUTCOMES), episode="hash", steps="int")
    forecasts, of_forecast = _scan(
        db.execute(_FORECASTS), episode="hash", seq="int", step="int", probability="float"
    )
    of_episode, of_outcome, of_forecast = (
        list(map(json.loads, packed)) for packed in (of_episode, of_outcome, of_forecast)
    )
    finder = _Finder(episodes["id hash"])
    ended, episode = finder.find(outcomes["episode"]), finder.find(forecasts["episode"])
    steps = np.full(len(episodes["id"]), -1)
    ending = np.full(len(steps), len(of_outcome))
    steps[ended], ending[ended] = outcomes["steps"], outcomes["shared"]
    of_outcome.append((None, None, 0))

    shared = episodes["shared"][episode], ending[episode], forecasts["shared"]
    profile, examples = distinct(*shared)
    profiles = []
    for one, two, three in zip(*(codes[examples].tolist() for codes in shared), strict=True):
        fields = dict(zip(_EPISODE_FIELDS, of_episode[one], strict=True))
        fields |= dict(zip(_FORECAST_FIELDS, of_forecast[three], strict=True))
        fields["outcome"], fields["reason"], fields["restated"] = of_outcome[two]
        fields["condition"] = conditions[fields["condition"]][0]
        profiles.append(Observation(**_OWN, asked=True, **fields))
    rows = {name: forecasts[name] for name in ("probability", "step", "seq")}
    rows |= {"profile": profile, "episode": episode, "steps": steps[episode]}

    # Only an episode short of some scheduled answer can have a question that was never asked.
    answered = np.zeros(len(steps), dtype=np.intp)
    bits = [_bits([f[0]]) if f[1] == "scheduled" and not f[2] else 0 for f in of_forecast]
    np.bitwise_or.at(answered, episode, np.array(bits, dtype=np.intp)[forecasts["shared"]])
    wanted = np.array([_bits(conditions[e[1]][1]) for e in of_episode], dtype=np.intp)
    short = episodes["number"][wanted[episodes["shared"]] & ~answered != 0]
    among = f"{NOT_ASKED} AND e.number {AMONG}"
    unasked, more = _from_rows(db.execute(among, [as_list(short.tolist())]))
    at = finder.find(unasked["id hash"])
    rows = _joined(rows, _rows(unasked, len(profiles), at, steps[at]))
    profiles += more

    contracts, more = _from_rows(db.execute(f"{CONTRACTS} ORDER BY g.number, k.position"))
    at = np.arange(len(contracts["id"])) + len(steps)
    rows = _joined(rows, _rows(contracts, len(profiles), at, np.full(len(at), -1)))
    sets = _joined_texts([e[0] for e in of_episode], [each.task_set for each in more])
    names = {name: episodes[name] for name in ("id", "task", "task hash", "shared")}
    names = _joined(names, contracts | {"shared": contracts["shared"] + len(of_episode)})
    attempts = dict(db.execute("SELECT game || ':' || position, episode FROM contracts"))
    return _assembled(profiles + more, rows, names, sets, attempts)


def columns_from(observations: Sequence[Observation]) -> Columns:
    """For rows that are not in a database. An episode's steps are the most that any row gives."""
    found, profiles = _from_rows(observations)
    first = np.sort(distinct(found["id hash"])[1])
    episode = _Finder(found["id hash"][first]).find(found["id hash"])
    steps = np.full(len(first), -1)
    np.maximum.at(steps, episode, found["step"])
    names = {name: values[first] for name, values in found.items()}
    sets = _joined_texts([each.task_set for each in profiles])
    return _assembled(profiles, _rows(found, 0, episode, steps[episode]), names, sets, {})


def replies(db: Database, forecasts: Iterable[tuple[str, int]]) -> list[str]:
    """The last raw reply of each (episode, seq); empty if it is no longer there."""
    query = "SELECT reply FROM forecasts WHERE episode = ? AND seq = ?"
    return [(db.execute(query, list(key)).fetchone() or [""])[0] for key in forecasts]


def distinct(*codes: NDArray[Any]) -> tuple[Ints, Ints]:
    """Numbers the combinations in rising order, and gives the first row of each."""
    combined = codes[0]
    for more in codes[1:]:
        if int(combined.max(initial=0)) >= 2**31 or combined.min(initial=0) < 0:
            combined = np.unique(combined, return_inverse=True)[1]
        combined = combined * (int(more.max(initial=0)) + 1) + more
    _, first, number = np.unique(combined, return_index=True, return_inverse=True)
    return number, first


class _Finder:
    """Joins on 64-bit hashes: a million ids collide less than once in ten million loads."""

    def __init__(self, hashes: Ints) -> None:
        self._order = hashes.argsort()
        self._sorted = hashes[self._order]

    def find(self, hashes: Ints) -> Ints:
        order = hashes.argsort()
        found = np.empty(len(hashes), dtype=np.intp)
        found[order] = self._order[self._sorted.searchsorted(hashes[order])]
        return found


def _scan(rows: Iterable[Sequence[Any]], **own: str) -> tuple[_Arrays, list[Any]]:
    """An array for each column but the last, and in "shared" a code for each value of that."""
    seen: defaultdict[Any, int] = defaultdict(count().__next__)
    parts: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
    for chunk in _chunks(rows):
        across = list(zip(*chunk, strict=True)) or [()] * (len(own) + 1)
        for (name, kind), values in zip(own.items(), across, strict=False):
            if kind in ("text", "hash"):
                hashes = np.fromiter(map(hash, values), np.intp, len(values))
                parts[name if kind == "hash" else f"{name} hash"].append(hashes)
            if kind != "hash":
                parts[name].append(np.array(values, dtype=_TYPES[kind]))
        parts["shared"].append(np.fromiter(map(seen.__getitem__, across[-1]), np.intp, len(chunk)))
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}, list(seen)


_TYPES: dict[str, Any] = {"text": np.dtypes.StringDType(), "int": np.intp, "float": np.float64}


def _chunks(rows: Iterable[Sequence[Any]]) -> Iterator[list[Sequence[Any]]]:
    """Ends with an empty one, so that there is always one."""
    remaining = iter(rows)
    while chunk := list(islice(remaining, _CHUNK)):
        yield chunk
    yield []


_SHARED = [
    name for name in Observation._fields if name not in (*_OWN, "task_hash", "sitting", "seconds")
]


def _from_rows(rows: Iterable[Sequence[Any]]) -> tuple[_Arrays, list[Observation]]:
    own, rest = (itemgetter(*map(Observation._fields.index, names)) for names in (_OWN, _SHARED))
    packed = ((*own(row), rest(row)) for row in rows)
    found, shared = _scan(packed, id="text", task="text", step="float", probability="float")
    found["step"] = np.nan_to_num(found["step"], nan=-1).astype(np.intp)
    return found, [Observation(**_OWN, **dict(zip(_SHARED, s, strict=True))) for s in shared]


def _rows(found: _Arrays, first_profile: int, episode: Ints, steps: Ints) -> _Arrays:
    return {
        "probability": found["probability"],
        "step": found["step"],
        "seq": np.full(len(episode), -1),
        "profile": found["shared"] + first_profile,
        "episode": episode,
        "steps": steps,
    }


def _joined(first: _Arrays, second: _Arrays) -> _Arrays:
    return {
        name: np.concatenate([values, second[name]]) if len(second[name]) else values
        for name, values in first.items()
    }


def _joined_texts(*lists: list[str]) -> Texts:
    return np.array([text for each in lists for text in each], dtype=np.dtypes.StringDType())


def _bits(phases: Iterable[str]) -> int:
    return sum(1 << number for number, phase in enumerate(PHASES) if phase in phases)


def _assembled(
    profiles: list[Observation],
    rows: _Arrays,
    episodes: _Arrays,
    sets: Texts,
    attempts: dict[str, str | None],
) -> Columns:
    """`sets` holds the task set for each of the episodes' shared codes."""
    set_names, set_of = np.unique(sets, return_inverse=True)
    task_set = set_of[episodes["shared"]]
    task, first = distinct(episodes["task hash"], task_set)
    ids = episodes["task"][first]
    by_id = ids.argsort(kind="stable")
    order = by_id[task_set[first][by_id].argsort(kind="stable")]
    return Columns(
        profiles,
        **rows,
        task=order.argsort()[task][rows["episode"]],
        episode_ids=episodes["id"],
        task_sets=set_names[task_set[first][order]],
        task_ids=ids[order],
        attempts=attempts,
    )
