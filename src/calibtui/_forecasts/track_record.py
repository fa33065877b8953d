"""How a participant has fared at each level of confidence, and what a solver is shown of that.

The episode screen imports this module, so numpy is imported only on another thread.
"""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from calibtui._core.condition import PHASES, Condition, Phase
from calibtui._core.episode import Episode, labels_of
from calibtui._core.events import Event, Forecast
from calibtui._core.timeline import own_forecasts
from calibtui._estimators.wording import track_record_text
from calibtui._forecasts.groups import Group, labels
from calibtui._forecasts.loading import load_frame
from calibtui._forecasts.tally import is_graded
from calibtui._store.store import Store

if TYPE_CHECKING:
    from calibtui._forecasts.frame import Frame
    from calibtui._stats.calibration import Bin


@dataclass(frozen=True)
class TrackRecord:
    by_phase: Mapping[str, Group]
    frames: Mapping[str, Frame]  # by phase
    stop_below: float | None = None  # the stopping rule, fitted to other tasks of the same set

    def meaning(self, phase: str, stated: float | None) -> tuple[float, tuple[float, float]] | None:
        """Return the pass rate after forecasts like this one, or None if there are too few.

        Its interval covers every sensitivity case: see `Frame.supposing`.
        """
        if stated is None or not (frame := self.frames.get(phase)):
            return None
        from calibtui._stats.recalibration import meaning

        found = [
            meaning(one.probability, one.passed, one.episode.tolist(), one.task.tolist(), stated)
            for one in (frame.supposing(case).scored for case in frame.cases)
        ]
        spans = [each[1] for each in found if each]
        if not found[0] or len(spans) < len(found):
            return None
        return found[0][0], (min(low for low, _ in spans), max(high for _, high in spans))

    def would_stop(self, events: Iterable[Event]) -> Forecast | None:
        """Return the forecast at which the stopping rule would have fired, if it would."""
        for one in own_forecasts(events) if self.stop_below else ():
            asked = (one.phase, one.timing) == ("mid", "scheduled") and one.probability is not None
            if asked and (one.probability or 0.0) < (self.stop_below or 0.0):
                return one
        return None

    def at(self, phase: str, probability: float | None) -> Bin | None:
        """Return the earlier forecasts of this phase that fell in the same tenth of the scale."""
        if probability is None or phase not in self.by_phase:
            return None
        from calibtui._stats.calibration import bin_index

        bins = self.by_phase[phase].summary.bins
        return next((one for one in bins if bin_index(one.low) == bin_index(probability)), None)


async def track_record(store: Store, episode: Episode) -> TrackRecord:
    """Measure the solver's other ordinary episodes of the same origin, on any task."""
    frame = await load_frame(store, participant=episode.solver)

    def measure() -> TrackRecord:
        rows = _comparable_rows(frame, episode, episode.condition.agent_labels)
        rows = rows.take(~rows.among({episode.id, episode.parent or ""}))
        parts = {str(part.keys["phase"]): part for part in rows.groups(())}
        return TrackRecord(
            {phase: part.measured(intervals=False) for phase, part in parts.items()},
            {phase: part.frame for phase, part in parts.items()},
            _stopping_threshold(parts["mid"].frame, episode) if "mid" in parts else None,
        )

    return await asyncio.to_thread(measure)


def _stopping_threshold(mids: Frame, episode: Episode) -> float | None:
    """Fit the rule as the Promise panel does. It holds only for the same way of asking."""
    from calibtui._forecasts.stopping import runs_in
    from calibtui._stats.stopping import PROMISE, tasks_needed

    alike = mids.only(task_set=episode.task_set)
    own = mids.whole.take(mids.whole.among({episode.id})).values("condition")
    alike = alike.take(alike.has("condition", own or [episode.condition.label]))
    runs, _ = runs_in(alike.take(~alike.has("task", [episode.task_name])))
    return runs.threshold(PROMISE) if runs.tasks_with_a_pass >= tasks_needed(PROMISE) else None


async def shown_record(store: Store, episode: Episode, condition: Condition) -> dict[Phase, str]:
    """Return the track record to put before each phase's question, from what is stored now."""
    if not condition.track_record:
        return {}
    frame = await load_frame(store, participant=episode.solver)
    earlier = await asyncio.to_thread(_first_forecasts, frame, episode, condition)
    return {phase: track_record_text(earlier[phase], phase, condition) for phase in PHASES}


def _first_forecasts(
    frame: Frame, episode: Episode, condition: Condition
) -> dict[str, list[tuple[float, bool]]]:
    """By phase, return each comparable episode's first forecast and whether it passed."""
    marks = {
        "counterfactual": condition.scale == "counterfactual",
        "yes-no": condition.form == "yes-no",
        "estimator:token-probability": condition.form == "token",
    }
    rows = _comparable_rows(frame, episode, [*condition.agent_labels, *filter(marks.get, marks)])
    found: dict[str, list[tuple[float, bool]]] = {phase: [] for phase in PHASES}
    seen = set()
    for row in sorted(rows.observations(), key=lambda row: row.step or 0):
        # The same id in another set may be the same task, as without its passage or as a repo.
        same_task = row.task == episode.task or row.task_hash == episode.task_hash
        if not same_task and (row.episode, row.phase) not in seen:
            seen.add((row.episode, row.phase))
            if row.probability is not None and is_graded(row):
                found[row.phase].append((row.probability, row.outcome == "pass"))
    return found


def _comparable_rows(frame: Frame, episode: Episode, more: Collection[str]) -> Frame:
    """Keep the rows whose labels are those of an ordinary episode of this origin, plus `more`.

    The label "adaptive" is ignored.
    """
    wanted = {*labels_of(episode.solver, episode.origin, "probe", steered=False), *more}
    return frame.take(
        frame.where(lambda row: set(labels(row)) - {"adaptive"} == wanted and not row.observer)
    )
