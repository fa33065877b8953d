"""How a participant has fared before, at each level of confidence."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from calibtui._core.episode import Episode, labels_of
from calibtui._engine.groups import Group, labels, measure_group, split
from calibtui._engine.tally import is_scored
from calibtui._store.observations import Observation, observations
from calibtui._store.store import Store

if TYPE_CHECKING:
    from calibtui._stats.calibration import Bin


@dataclass(frozen=True)
class TrackRecord:
    by_phase: Mapping[str, Group]
    scored: Mapping[str, Sequence[Observation]] = field(default_factory=dict)  # by phase

    def meaning(self, phase: str, stated: float | None) -> tuple[float, tuple[float, float]] | None:
        """The pass rate after forecasts like this one, with its interval, if there are enough."""
        if stated is None or not (rows := self.scored.get(phase)):
            return None
        from calibtui._stats.recalibration import meaning

        return meaning(
            [row.probability or 0.0 for row in rows],
            [row.outcome == "pass" for row in rows],
            [row.episode for row in rows],
            [(row.task_set, row.task) for row in rows],
            stated,
        )

    def at(self, phase: str, probability: float | None) -> "Bin | None":
        """Earlier forecasts of this phase that fell in the same tenth of the scale."""
        if probability is None or phase not in self.by_phase:
            return None
        from calibtui._stats.calibration import bin_index

        bins = self.by_phase[phase].summary.bins
        return next((one for one in bins if bin_index(one.low) == bin_index(probability)), None)


async def track_record(store: Store, episode: Episode) -> TrackRecord:
    """From the solver's other ordinary episodes of the same origin, on any task."""
    rows = await store.read(observations, episode.solver)
    return await asyncio.to_thread(_from_rows, rows, episode)


def _from_rows(rows: list[Observation], episode: Episode) -> TrackRecord:
    origin = labels_of(episode.solver, episode.origin, "probe", steered=False)
    own = (episode.id, episode.parent)
    others = [row for row in rows if row.episode not in own and labels(row) == origin]
    others = [row for row in others if "token" not in row.variant.split()]  # these were not said
    phases = {str(keys["phase"]): (keys, members) for keys, members in split(others, ())}
    return TrackRecord(
        {phase: measure_group(*phases[phase], intervals=False) for phase in phases},
        {phase: list(filter(is_scored, phases[phase][1])) for phase in phases},
    )
