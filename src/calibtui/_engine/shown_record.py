"""The track record that a solver is shown of itself."""

from collections.abc import Sequence

from calibtui._core.condition import Condition, Phase
from calibtui._core.episode import Episode, labels_of
from calibtui._engine.groups import own_labels
from calibtui._protocols.prompts import track_record_text
from calibtui._store.observations import Observation, observations
from calibtui._store.store import Store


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
