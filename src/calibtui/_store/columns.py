"""Reads forecasts beside their outcomes from the plain tables, as arrays.

Each table is read once from end to end and joined here, which is several times quicker than
looking up random ids in an index.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from calibtui._core.condition import PHASES, Condition
from calibtui._stats.sample import Floats, Ints
from calibtui._store.arrays import TEXT, Arrays, from_rows, read_table
from calibtui._store.observations import BALANCED, Observation, Rollouts
from calibtui._store.sql import AMONG, as_list

if TYPE_CHECKING:
    from sqlite_utils import Database

Texts = NDArray[Any]  # of StringDType, which packs its strings


def _is_adaptive(source: str) -> str:
    """Return SQL for whether a column names a generator with the option `adaptive`."""
    return f"({source} GLOB '[a-z]*:*adaptive*')"


# The fields that rows share, each with its SQL.
_EPISODE_FIELDS = {
    **{name: name for name in ("task_set", "condition", "solver", "tier", "domain", "session")},
    **{name: name for name in ("endpoint", "origin", "purpose", "steered")},
    "kind": "task_kind",
    "balanced": f"purpose = 'contract' AND task_source = '{BALANCED}'",
    "adaptive": _is_adaptive("task_source"),
}
_FORECAST_FIELDS = {
    **{name: name for name in ("phase", "timing", "observer", "variant", "constrained")},
    **{name: name for name in ("reasoned", "saw_task", "saw_outcome", "saw_numbers", "reasked")},
    "sitting": "sitting",
    "participant": "forecaster",
    "knew_task": """CASE WHEN sitting = '' THEN 0 ELSE EXISTS (
        SELECT 1 FROM items INDEXED BY items_by_episode
        WHERE episode = forecasts.episode AND sitting = forecasts.sitting AND knew_task
    ) END""",
}
_OF_PARTICIPANT = """IN (
    SELECT id FROM episodes WHERE solver = ?1
    UNION SELECT episode FROM forecasts WHERE forecaster = ?1
)"""

# The next three give the fields of `Observation`, in order.
# An episode that ended before a question came must still be counted as left out.
_NOT_ASKED = f"""
WITH wanted AS (
    SELECT json_extract(value, '$[0]') AS condition, json_extract(value, '$[1]') AS phase,
        json_extract(value, '$[2]') AS variant
    FROM json_each(?)
    LIMIT -1  -- so that it is worked out once, and not for each episode
)
SELECT e.id, e.solver, e.solver, w.phase, NULL, NULL, 0, 'scheduled', 0, w.variant, 0, 0,
    o.outcome, o.reason, e.task_set, e.task, e.task_kind, e.tier, e.domain, c.label,
    e.session, e.endpoint, e.origin, e.purpose, e.steered, 0, e.task_hash,
    coalesce(i.sitting, ''), NULL, coalesce(i.saw_task, 0), 0, 0, coalesce(i.knew_task, 0),
    0, coalesce(o.restated, 0), {_is_adaptive("e.task_source")}
FROM episodes e JOIN conditions c ON c.id = e.condition LEFT JOIN outcomes o ON o.episode = e.id
JOIN wanted w ON w.condition = e.condition
LEFT JOIN items i INDEXED BY items_by_episode ON i.episode = e.id AND i.person = e.solver
WHERE e.purpose = 'probe' AND (w.phase != 'mid' OR e.task_kind = 'repo') AND NOT EXISTS (
    SELECT 1 FROM forecasts
    WHERE episode = e.id AND phase = w.phase AND timing = 'scheduled' AND NOT observer
) AND e.number {AMONG} AND ? IN ('', e.solver)
"""
_ENDED = f"""
SELECT e.id, e.solver, e.solver, 'pre', 0, NULL, 1, 'scheduled', 0, 'neutral', 0, 0,
    NULL, NULL, e.task_set, e.task, e.task_kind, e.tier, e.domain, c.label,
    e.session, e.endpoint, e.origin, e.purpose, e.steered, 0, e.task_hash,
    '', NULL, 0, 0, 0, 0, 0, 0, {_is_adaptive("e.task_source")}
FROM episodes e JOIN conditions c ON c.id = e.condition JOIN outcomes o ON o.episode = e.id
WHERE e.purpose = 'probe' ORDER BY e.number
"""
# A contract stands in for an episode: a declined one may have none, and a replayed one shares it.
_CONTRACTS = f"""
SELECT k.game || ':' || k.position, g.player, g.player, 'pre', 0, k.probability,
    k.probability IS NOT NULL OR k.missing != '', 'scheduled', 0, 'contract', k.constrained,
    k.reasoned, CASE k.outcome WHEN 'ungraded' THEN o.outcome ELSE k.outcome END,
    o.reason, g.task_set, k.task, k.task_kind, k.tier, k.domain, c.label,
    g.session, g.endpoint, CASE WHEN g.player GLOB 'sim/*' THEN 'simulated' ELSE 'live' END,
    'contract', 0, g.dealing = 'balanced', '',
    coalesce(i.sitting, ''), NULL, coalesce(i.saw_task, 0), 0, 0, 0,
    k.asks > 1 AND k.probability IS NOT NULL, coalesce(o.restated, 0),
    {_is_adaptive("g.task_source")}
FROM contracts k JOIN games g ON g.id = k.game JOIN conditions c ON c.id = g.condition
LEFT JOIN outcomes o ON o.episode = k.episode
LEFT JOIN items i ON i.person = g.player AND i.match = g.match AND i.task = k.task
WHERE ? IN ('', g.player) ORDER BY g.number, k.position
"""
# The fields that differ from row to row, which a profile leaves blank.
_OWN: dict[str, Any] = dict.fromkeys(("episode", "task", "task_hash"), "")
_OWN |= dict.fromkeys(("step", "probability", "seconds"))


@dataclass(frozen=True, eq=False)
class Columns:
    """Forecasts, and questions never asked, as arrays. An unknown integer is -1, a float NaN."""

    profiles: list[Observation]  # each distinct combination of the fields that rows share
    # For each row:
    profile: Ints
    probability: Floats
    seconds: Floats
    step: Ints
    steps: Ints
    seq: Ints  # of the forecast's event
    episode: Ints  # counted in the order in which they began, and then contracts
    task: Ints  # counted in order of set and id
    # For each episode:
    episode_ids: Texts
    task_hashes: Texts
    # For each task:
    task_sets: Texts
    task_ids: Texts
    attempts: dict[str, str | None] = field(default_factory=dict)  # each contract's episode
    rollouts: Mapping[tuple[str, int], Rollouts] = field(
        default_factory=dict
    )  # by episode and step


def columns(db: Database, participant: str = "") -> Columns:
    """Read every forecast, or only one participant's."""

    def table(name: str, test: str, shared: Iterable[str], **own: str) -> tuple[Arrays, list[Any]]:
        return read_table(db, name, (test, participant) if participant else None, shared, own)

    labels, conditions = {}, {}
    for key, label, settings in db.execute("SELECT id, label, settings FROM conditions"):
        labels[key], conditions[key] = label, msgspec.json.decode(settings, type=Condition)
    episodes, of_episode = table(
        "episodes",
        f"id {_OF_PARTICIPANT}",
        _EPISODE_FIELDS.values(),
        id="key",
        task="key",
        task_hash="text",
        number="int",
    )
    outcomes, of_outcome = table(
        "outcomes",
        f"episode {_OF_PARTICIPANT}",
        ("outcome", "reason", "restated"),
        episode="hash",
        steps="int",
    )
    forecasts, of_forecast = table(
        "forecasts",
        "forecaster = ?",
        _FORECAST_FIELDS.values(),
        episode="hash",
        seq="int",
        step="int",
        probability="float",
        seconds="float",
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
        fields["condition"] = labels[fields["condition"]]
        profiles.append(Observation(**_OWN, asked=True, **fields))
    rows = {name: forecasts[name] for name in ("probability", "seconds", "step", "seq")}
    rows |= {"profile": profile, "episode": episode, "steps": steps[episode]}

    # Only an episode short of some scheduled answer can have a question that was never asked.
    answered = np.zeros(len(steps), dtype=np.intp)
    bits = [_bits([f[0]]) if f[1] == "scheduled" and not f[2] else 0 for f in of_forecast]
    np.bitwise_or.at(answered, episode, np.array(bits, dtype=np.intp)[forecasts["shared"]])
    wanted = np.array([_bits(conditions[e[1]].phases) for e in of_episode], dtype=np.intp)
    short = episodes["number"][wanted[episodes["shared"]] & ~answered != 0]
    questions = [
        (key, phase, one.variant_of_forecast(with_answer=one.with_answer and phase == "post"))
        for key, one in conditions.items()
        for phase in one.phases
    ]
    unasked, more = _from_rows(
        db.execute(_NOT_ASKED, [json.dumps(questions), as_list(short.tolist()), participant])
    )
    at = finder.find(unasked["id hash"])
    rows = _joined(rows, _rows(unasked, len(profiles), at, steps[at]))
    profiles += more

    contracts, more = _from_rows(db.execute(_CONTRACTS, [participant]))
    at = np.arange(len(contracts["id"])) + len(steps)
    rows = _joined(rows, _rows(contracts, len(profiles), at, np.full(len(at), -1)))
    sets = _texts([*(e[0] for e in of_episode), *(each.task_set for each in more)])
    del episodes["number"]
    episodes = _joined(episodes, contracts | {"shared": contracts["shared"] + len(of_episode)})
    attempts = dict(db.execute("SELECT game || ':' || position, episode FROM contracts"))
    found = _assembled(profiles + more, rows, episodes, sets, attempts)
    return replace(found, rollouts={} if participant else _rollouts(db))


def _rollouts(db: Database) -> dict[tuple[str, int], Rollouts]:
    """Count the continuations from each step. Where any were sampled, only those count."""
    rows = db.execute(
        """SELECT parent, fork_step, sum(outcome IS 'pass'), sum(outcome IS 'fail'), count(*),
            sampled
        FROM episodes e LEFT JOIN outcomes ON episode = e.id
        WHERE parent IS NOT NULL AND purpose = 'continuation'
        GROUP BY parent, fork_step, sampled ORDER BY sampled"""
    )
    return {
        (parent, step): Rollouts(passes, passes + fails, begun - passes - fails, bool(sampled))
        for parent, step, passes, fails, begun, sampled in rows
    }


def columns_from(observations: Sequence[Observation]) -> Columns:
    """Convert rows that are in no database. An episode's steps are the most that any row gives."""
    found, profiles = _from_rows(observations)
    first = np.sort(distinct(found["id hash"])[1])
    episode = _Finder(found["id hash"][first]).find(found["id hash"])
    steps = np.full(len(first), -1)
    np.maximum.at(steps, episode, found["step"])
    names = {name: values[first] for name, values in found.items()}
    sets = _texts([each.task_set for each in profiles])
    return _assembled(profiles, _rows(found, 0, episode, steps[episode]), names, sets, {})


def episode_columns(db: Database) -> Columns:
    """Read a row for each ordinary episode that has ended, with no forecast and no outcome."""
    return columns_from(db.execute(_ENDED).fetchall())


def replies(db: Database, data: Columns, index: Ints) -> list[str]:
    """Return the last raw reply of each of these rows, or "" where none is stored."""
    query = "SELECT reply FROM forecasts WHERE episode = ? AND seq = ?"
    ids, seqs = data.episode_ids[data.episode[index]].tolist(), data.seq[index].tolist()
    keys = zip(ids, seqs, strict=True)
    return [(db.execute(query, key).fetchone() or [""])[0] for key in keys]


def costs(db: Database, data: Columns, index: Ints) -> tuple[Floats, Floats, Floats]:
    """Return, for these rows, the forecast's tokens and dollars, and its episode's dollars."""
    query = """SELECT f.tokens, f.cost, o.cost FROM forecasts f
        LEFT JOIN outcomes o ON o.episode = f.episode WHERE f.episode = ? AND seq = ?
        UNION ALL SELECT NULL, NULL, cost FROM outcomes WHERE episode = ?1 LIMIT 1"""
    keys = zip(
        data.episode_ids[data.episode[index]].tolist(), data.seq[index].tolist(), strict=True
    )
    found = [db.execute(query, key).fetchone() or (None,) * 3 for key in keys]
    tokens, cost, whole = np.array(found, dtype=np.float64).reshape(-1, 3).T
    return tokens, cost, whole


def all_replies(db: Database, data: Columns) -> list[str]:
    """Return `replies` for every row, in one scan."""
    rows = db.execute("SELECT episode, seq, reply FROM forecasts")
    found = {(episode, seq): reply for episode, seq, reply in rows}
    keys = zip(data.episode_ids[data.episode].tolist(), data.seq.tolist(), strict=True)
    return [found.get(key, "") for key in keys]


def titles(db: Database) -> dict[str, tuple[str, str]]:
    """Return each episode's and contract's task title, and the file that it was imported from."""
    rows = db.execute(
        """SELECT id, title, imported_from FROM episodes
        UNION ALL SELECT game || ':' || position, title, '' FROM contracts"""
    )
    return {one: (title, source) for one, title, source in rows}


# As the grader writes it, "Answered B; the key is C", or an imported table, "Answered: B".
_ANSWERED = re.compile(r"Answered:? ([^;]*)")


def answers(db: Database) -> dict[str, str]:
    """Return the option that each episode chose, where it was kept."""
    rows = db.execute("SELECT episode, detail FROM outcomes WHERE detail LIKE 'Answered%'")
    found = ((episode, _ANSWERED.match(detail)) for episode, detail in rows)
    return {episode: match[1].strip().upper() for episode, match in found if match}


def distinct(*codes: NDArray[Any]) -> tuple[Ints, Ints]:
    """Number the combinations in rising order, and return the first row of each."""
    combined = codes[0]
    for more in codes[1:]:
        if int(combined.max(initial=0)) >= 2**31 or combined.min(initial=0) < 0:
            combined = np.unique(combined, return_inverse=True)[1]
        combined = combined * (int(more.max(initial=0)) + 1) + more
    _, first, number = np.unique(combined, return_index=True, return_inverse=True)
    return number, first


class _Finder:
    """Finds rows by the 64-bit hash of their id.

    A million ids collide less than once in ten million loads.
    """

    def __init__(self, hashes: Ints) -> None:
        self._order = hashes.argsort()
        self._sorted = hashes[self._order]

    def find(self, hashes: Ints) -> Ints:
        order = hashes.argsort()
        found = np.empty(len(hashes), dtype=np.intp)
        found[order] = self._order[self._sorted.searchsorted(hashes[order])]
        return found


_SHARED = [name for name in Observation._fields if name not in _OWN]


def _from_rows(rows: Iterable[Sequence[Any]]) -> tuple[Arrays, list[Observation]]:
    """Split rows of `Observation` fields into arrays, and their distinct profiles."""
    own, rest = (itemgetter(*map(Observation._fields.index, names)) for names in (_OWN, _SHARED))
    packed = ((*own(row), rest(row)) for row in rows)
    numbers = dict.fromkeys(("step", "probability", "seconds"), "float")
    found, shared = from_rows(packed, {"id": "key", "task": "key", "task_hash": "text"} | numbers)
    found["step"] = np.nan_to_num(found["step"], nan=-1).astype(np.intp)
    return found, [Observation(**_OWN, **dict(zip(_SHARED, s, strict=True))) for s in shared]


def _rows(found: Arrays, first_profile: int, episode: Ints, steps: Ints) -> Arrays:
    return {
        "probability": found["probability"],
        "seconds": found["seconds"],
        "step": found["step"],
        "seq": np.full(len(episode), -1),
        "profile": found["shared"] + first_profile,
        "episode": episode,
        "steps": steps,
    }


def _joined(first: Arrays, second: Arrays) -> Arrays:
    return {
        name: np.concatenate([values, second[name]]) if len(second[name]) else values
        for name, values in first.items()
    }


def _texts(texts: list[str]) -> Texts:
    return np.array(texts, dtype=TEXT)


def _bits(phases: Iterable[str]) -> int:
    """Return a bit mask of these phases."""
    return sum(1 << number for number, phase in enumerate(PHASES) if phase in phases)


def _assembled(
    profiles: list[Observation],
    rows: Arrays,
    episodes: Arrays,
    sets: Texts,
    attempts: dict[str, str | None],
) -> Columns:
    """Build the columns, numbering tasks in order of set and id.

    `sets` holds the task set for each of the episodes' shared codes.
    """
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
        task_hashes=episodes["task_hash"],
        task_sets=set_names[task_set[first][order]],
        task_ids=ids[order],
        attempts=attempts,
        rollouts={},
    )
