"""Attaches scores that were computed elsewhere to the stored episodes that they name."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from calibtui._core.condition import as_estimator_name, variant_for
from calibtui._core.episode import Episode, short_id
from calibtui._core.errors import InputError
from calibtui._core.events import Event, Forecast
from calibtui._core.timeline import is_graded, steps_taken, verdict
from calibtui._estimators.named import NamedEstimator
from calibtui._exchange.tables.reading import ForecastTable, Score
from calibtui._participants.base import Answer
from calibtui._runs.forks import check_step
from calibtui._runs.retrospective import queries_for
from calibtui._runs.steps import phase_at
from calibtui._store import reading, writing


class Attached(NamedTuple):
    scores: int
    repeated: int
    episodes: list[str]
    estimators: list[str]


def attach_scores(db: Any, table: ForecastTable, name: str) -> Attached | None:
    """Store a table's scores, under `name` if it has none. None if it holds episodes of its own."""
    by_episode: dict[str, list[Score]] = defaultdict(list)
    for score in table.scores:
        by_episode[score.episode].append(score)
    stored = {one for one in by_episode if reading.episodes_beginning(db, one)}
    if not stored and (table.batches or not by_episode):
        return None
    added, episodes, names = 0, [], dict[str, None]()
    for prefix, scores in by_episode.items():
        if table.exported and prefix not in stored:
            continue
        score = scores[0]
        try:
            episode = reading.find_episode(db, prefix)
            events, new = reading.all_events(db, episode), list[Forecast]()
            for score in scores:
                forecast = _forecast(episode, events, score, name)
                names[forecast.estimator] = None
                if _is_new(forecast, [*events, *new]):
                    new.append(forecast)
        except InputError as error:
            raise InputError(f"{score.place}: {error.cause}", error.hint) from None
        if new:
            writing.append(db, episode, new)
        added += len(new)
        episodes.append(episode.id)
    given = sum(len(by_episode[one]) for one in stored)
    return Attached(added, given - added, episodes, list(names))


def _forecast(episode: Episode, events: Sequence[Event], score: Score, name: str) -> Forecast:
    if (grade := verdict(events)) is None:
        raise InputError(f"Episode {short_id(episode.id)} is still running", "Wait until it ends.")
    if is_graded(grade) and score.outcome in ("pass", "fail") and score.outcome != grade.outcome:
        raise InputError(
            f"Episode {short_id(episode.id)} is stored with the opposite outcome",
            "Check that these scores are for that episode, or remove the table's outcome column.",
        )
    if score.step is None and score.phase == "mid":
        raise InputError("A score at MID needs its step", "Add a column named step.")
    step = score.step if score.step is not None else steps_taken(events) * (score.phase != "pre")
    check_step(events, step)
    phase = phase_at(episode, events, step)
    # The last step of a run that was cut short is no POST, though a table would call it so.
    if score.step is not None and score.phase not in (None, phase) and is_graded(grade):
        raise InputError(
            f"Step {step} of episode {short_id(episode.id)} is {phase.upper()}, but the table "
            "gives another phase",
            "Count steps from 0 at PRE, as `calibtui export` does, or leave out the phase.",
        )
    named = name if score.estimator in ("", episode.solver) else score.estimator
    (query,) = queries_for([NamedEstimator(variant_for(as_estimator_name(named)))], "alongside")
    answer = Answer(score.probability, missing="not in the table" * (score.probability is None))
    return query.stored(answer, episode, events, step, phase)


def _is_new(forecast: Forecast, events: Sequence[Event]) -> bool:
    hint = "Give these scores a name of their own, with --estimator NAME."
    if forecast.estimator in ("stated", "observer", "bug-hunt"):
        raise InputError(f"The name {forecast.estimator} is taken by a built-in estimator", hint)
    place = forecast.variant, forecast.step
    for one in events:
        if isinstance(one, Forecast) and (one.variant, one.step) == place:
            if one.probability != forecast.probability:
                cause = f"{forecast.estimator} has another score at step {forecast.step} already"
                raise InputError(
                    cause, f"{hint} If they are for several steps, add a column named step."
                )
            return False
    return True
