"""How a participant has fared at each level of confidence, and what a solver is shown of that."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from calibtui._core.condition import Condition, Phase
from calibtui._core.episode import Episode, labels_of
from calibtui._estimators.wording import track_record_text
from calibtui._forecasts.groups import Group, in_each_case, measure_group, own_labels, split
from calibtui._store.observations import Observation, observations
from calibtui._store.store import Store

if TYPE_CHECKING:
    from calibtui._stats.calibration import Bin


@dataclass(frozen=True)
class TrackRecord:
    by_phase: Mapping[str, Group]
    stated: Mapping[str, Sequence[Observation]] = field(default_factory=dict)  # by phase

    def meaning(self, phase: str, stated: float | None) -> tuple[float, tuple[float, float]] | None:
        """The pass rate after forecasts like this one, if there are enough. Its interval covers
        every case that a verdict must survive."""
        if stated is None or not (rows := self.stated.get(phase)):
            return None
        from calibtui._stats.recalibration import meaning

        found = [
            meaning(
                [row.probability or 0.0 for row in kept],
                passed,
                [row.episode for row in kept],
                [(row.task_set, row.task) for row in kept],
                stated,
            )
            for kept, passed in in_each_case(rows).values()
        ]
        spans = [each[1] for each in found if each]
        if not found[0] or len(spans) < len(found):
            return None
        return found[0][0], (min(low for low, _ in spans), max(high for _, high in spans))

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
    others = [row for row in rows if row.episode not in own and own_labels(row) == origin]
    others = [row for row in others if "token" not in row.variant.split()]  # these were not said
    phases = {str(keys["phase"]): (keys, members) for keys, members in split(others, ())}
    return TrackRecord(
        {phase: measure_group(*phases[phase], intervals=False) for phase in phases},
        {phase: phases[phase][1] for phase in phases},
    )


async def shown_record(store: Store, episode: Episode, condition: Condition) -> dict[Phase, str]:
    """The words to put before each phase's question, from what is stored just now."""
    if not condition.track_record:
        return {}
    rows = await store.read(observations, episode.solver)
    return {
        phase: track_record_text(_earlier(rows, episode, condition, phase), phase, condition)
        for phase in ("pre", "mid", "post")
    }


def _earlier(
    rows: Sequence[Observation], episode: Episode, condition: Condition, phase: Phase
) -> list[tuple[float, bool]]:
    """Each episode's first forecast at the phase, and whether it passed."""
    alike = labels_of(episode.solver, episode.origin, "probe", steered=False)
    alike += ["counterfactual"] * (condition.scale == "counterfactual")
    alike += ["yes-no"] * (condition.form == "yes-no")
    first: dict[str, Observation] = {}
    for row in sorted(rows, key=lambda row: row.step or 0):
        # The same id in another set may be the same task, as without its passage or as a repo.
        same_task = row.task == episode.task or row.task_hash == episode.task_hash
        same_form = ("token" in row.variant.split()) == (condition.form == "token")
        if row.phase == phase and same_form and not same_task and own_labels(row) == alike:
            first.setdefault(row.episode, row)
    return [
        (row.probability, row.outcome == "pass")
        for row in first.values()
        if row.probability is not None and row.outcome in ("pass", "fail")
    ]
