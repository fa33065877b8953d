"""Exports forecasts as tidy rows, which `calibtui import` reads back to the same figures."""

import re
from collections.abc import Iterator
from functools import cache

from calibtui._core.condition import estimator_of
from calibtui._core.episode import is_human
from calibtui._exchange.bundles import without_secrets
from calibtui._exchange.tables.tidy import Value
from calibtui._forecasts.frame import Frame
from calibtui._forecasts.groups import labels, origin_of
from calibtui._store.scopes import Snapshot

COLUMNS = (
    *("participant", "solver", "task_set", "task", "phase", "step", "confidence", "correct"),
    *("outcome", "reason", "condition", "variant", "kind", "tier", "domain", "origin", "labels"),
    *("purpose", "timing", "asked", "constrained", "reasoned", "episode", "session", "endpoint"),
    *("imported_from", "title", "reply", "reasked", "restated"),
    *("estimator", "measured_chance", "rollouts", "sampled"),
)
_COPIED = (
    *("task_set", "task", "phase", "step", "condition", "variant", "kind", "tier", "domain"),
    *("purpose", "timing", "episode", "session"),
)
# A local server names a model by its file, as in compat//home/me/models/small.gguf.
_FOLDERS = re.compile(r"(?:^|(?<=/))(?:/|~/|\.\./|[A-Za-z]:[\\/]).*[\\/]|(?<=/)(?:/|~/)")


def tidy_rows(snapshot: Snapshot) -> Iterator[dict[str, Value]]:
    """Yield a row for each forecast, with nothing that a person typed.

    An episode that ended before a question came has a row too, with `asked` false.
    """
    frame = Frame.of(snapshot.data).in_order()
    names = _public_names(set(map(str, frame.values("participant") + frame.values("solver"))))
    endpoint = cache(without_secrets)
    rows = zip(frame.observations(), frame.rows.tolist(), frame.rollouts(), strict=True)
    for one, at, measured in rows:
        title, imported_from = snapshot.titles[one.episode]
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
            "reply": "" if is_human(one.participant) else snapshot.replies[at],
            "estimator": estimator_of(one.variant, one.observer),
            "measured_chance": measured.passes / measured.graded
            if measured and measured.graded
            else None,
            "rollouts": measured and measured.graded,
            "sampled": measured and measured.sampled,
        }
        yield {name: row[name] for name in COLUMNS}


def _public_names(names: set[str]) -> dict[str, str]:
    """Strip folders from names, yet never give two participants one name."""
    public = {name: name for name in names if not _FOLDERS.search(name)}
    for name in sorted(names - public.keys()):
        short = candidate = _FOLDERS.sub("", name)
        number = 1
        while candidate in public.values():
            number += 1
            candidate = f"{short} ({number})"
        public[name] = candidate
    return public
