"""Each episode's forecasts from phase to phase, so that phases are compared on like episodes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from calibtui._analysis.frame import Frame, Part
from calibtui._analysis.measures import filled, units_of
from calibtui._analysis.views.comparing import across_phases
from calibtui._core.condition import PHASES
from calibtui._core.text import counted
from calibtui._stats.influence import Units
from calibtui._stats.sample import Bools, Floats, Ints
from calibtui._store.columns import distinct as combinations


@dataclass(frozen=True, eq=False)
class Path:
    """An entry for each forecaster of each episode that has all of these phases."""

    part: Part
    rows: Frame
    entry: Ints  # of each row
    forecasts: dict[str, Floats]  # by phase, in order; MID is the mean of the episode's
    passed: Bools
    episode: Ints
    units: Units

    @property
    def episodes(self) -> int:
        return self.rows.episodes


def paths_of(frame: Frame, by: Iterable[str], phases: Sequence[str] = ()) -> list[Path]:
    """Without `phases`, those at which at least half of a group's episodes have a forecast.

    One-shot episodes have no MID, so they are then a group apart from agentic ones.
    """
    parts = filled(across_phases(frame, by))
    if not phases:
        parts = [each for part in parts for each in _by_regime(part)]
    return [path for part in parts if (path := _path(part, phases))]


def left_out(paths: Sequence[Path]) -> list[str]:
    lacking = sum(path.part.scored.episodes - path.episodes for path in paths)
    return [f"Left out for lack of a phase: {counted(lacking, 'episode')}."] * bool(lacking)


def entries(rows: Frame) -> tuple[Ints, Ints]:
    """Each row's forecaster-and-episode, and the first row of each."""
    return combinations(rows.episode, rows.column("participant").codes)


def _by_regime(part: Part) -> list[Part]:
    agentic = part.frame.has("kind", ["repo"])
    sides = filled(
        Part(part.keys | {"regime": name}, f"{part.title} · {name}", part.frame.take(rows))
        for name, rows in (("one-shot", ~agentic), ("agentic", agentic))
    )
    return sides if len(sides) > 1 and "mid" in part.scored.values("phase") else [part]


def _path(part: Part, phases: Sequence[str]) -> Path | None:
    rows = part.scored
    entry, first = entries(rows)
    masks = {phase: rows.has("phase", [phase]) for phase in phases or PHASES}
    counts = {phase: np.bincount(entry, mask) for phase, mask in masks.items()}
    if not phases:
        most = max(np.count_nonzero(each) for each in counts.values())
        counts = {k: each for k, each in counts.items() if np.count_nonzero(each) * 2 >= most}
    whole = np.all([each > 0 for each in counts.values()], axis=0)
    if not whole.any():  # its phases were asked of different episodes
        return None if phases else _path(part, [next(iter(counts))])
    forecasts = {
        phase: np.bincount(entry, masks[phase] * rows.probability)[whole] / each[whole]
        for phase, each in counts.items()
    }
    used = whole[entry] & np.any([masks[phase] for phase in counts], axis=0)
    one = rows.take(first[whole])
    number = (whole.cumsum() - 1)[entry[used]]
    return Path(part, rows.take(used), number, forecasts, one.passed, one.episode, units_of(one))
