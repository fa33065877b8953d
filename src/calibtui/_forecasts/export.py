"""A database's forecasts as tidy rows, which `calibtui import` reads back to the same figures."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from calibtui._exchange.bundles import without_secrets
from calibtui._exchange.tables.tidy import Value
from calibtui._forecasts.groups import labels, origin_of
from calibtui._store.observations import Exported

COLUMNS = (
    *("participant", "solver", "task_set", "task", "phase", "step", "confidence", "correct"),
    *("outcome", "reason", "condition", "variant", "kind", "tier", "domain", "origin", "labels"),
    *("purpose", "timing", "asked", "constrained", "reasoned", "episode", "session", "endpoint"),
    *("imported_from", "title", "reply", "reasked", "restated"),
)
_COPIED = (
    *("task_set", "task", "phase", "step", "condition", "variant", "kind", "tier", "domain"),
    *("purpose", "timing", "episode", "session"),
)
# A local server names a model by its file, as in compat//home/me/models/small.gguf.
_FOLDERS = re.compile(r"(?:^|(?<=/))(?:/|~/|\.\./|[A-Za-z]:[\\/]).*[\\/]|(?<=/)(?:/|~/)")


def tidy_rows(found: Iterable[Exported]) -> Iterator[dict[str, Value]]:
    """An episode that ended before a question came has a row too, with `asked` false."""
    found = list(found)
    names = _public_names(
        {name for one in found for name in (one.observation.participant, one.observation.solver)}
    )
    endpoint = cache(without_secrets)
    for one, title, imported_from, reply in found:
        row: dict[str, Value] = {name: getattr(one, name) for name in _COPIED}
        row |= {
            "participant": names[one.participant],
            "solver": names[one.solver],
            "confidence": one.probability,
            "correct": {"pass": True, "fail": False}.get(one.outcome or ""),
            "outcome": one.outcome or "running",
            "reason": one.reason or "",
            "origin": origin_of(one),
            "labels": " ".join(labels(one)),
            "asked": bool(one.asked),
            "constrained": bool(one.constrained),
            "reasoned": bool(one.reasoned),
            "reasked": bool(one.reasked),
            "restated": bool(one.restated),
            "endpoint": endpoint(one.endpoint),
            "imported_from": imported_from,
            "title": title,
            "reply": reply,
        }
        yield {name: row[name] for name in COLUMNS}


def _public_names(names: set[str]) -> dict[str, str]:
    """Without folders, yet never one name for two participants."""
    public = {name: name for name in names if not _FOLDERS.search(name)}
    for name in sorted(names - public.keys()):
        short = candidate = _FOLDERS.sub("", name)
        number = 1
        while candidate in public.values():
            number += 1
            candidate = f"{short} ({number})"
        public[name] = candidate
    return public
