"""Forks a stored episode at any step, with its conversation and workspace restored."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.condition import Variant
from calibtui._core.episode import Episode, Purpose
from calibtui._core.errors import InputError
from calibtui._core.events import (
    Aside,
    Corrected,
    Event,
    Finished,
    Forecast,
    Forked,
    Resumed,
    Told,
)
from calibtui._core.timeline import first_edit, pending_calls, steps_taken, through_step
from calibtui._episodes.agents.commands import api_for, preset_of
from calibtui._episodes.controls import Order
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.play import end_as_cancelled
from calibtui._episodes.solvers.registry import check_can_fork, ending_of
from calibtui._participants.registry import kind_of
from calibtui._runs.runner import Runner, Setup, setup_of
from calibtui._store.table_episodes import TABLE
from calibtui._tasks.task import Task


class Change(Struct, frozen=True):
    """What differs in a fork. The defaults change nothing."""

    participant: str | None = None
    variant: Variant | None = None
    message: str = ""
    base_url: str | None = None  # another way to the same model, so not itself a change

    def differences(self, episode: Episode) -> tuple[str, ...]:
        found = (
            self.participant not in (None, episode.solver) and f"model {self.participant}",
            self.variant not in (None, episode.condition.variant) and f"{self.variant} wording",
            bool(self.message) and "a message",
        )
        return tuple(difference for difference in found if difference)

    def setup_for(self, episode: Episode) -> Setup:
        setup = setup_of(episode, self.base_url)
        if self.participant not in (None, episode.solver):
            setup = Setup(str(self.participant), self.base_url, setup.condition)
        variant = self.variant or setup.condition.variant
        return replace(setup, condition=replace(setup.condition, variant=variant))


def check_forkable(episode: Episode) -> None:
    if episode.imported_from == TABLE:
        raise InputError(
            "This episode cannot be forked: it came from a table, which holds only its forecasts "
            "and its outcome",
            "Run the task with `calibtui run`, and fork that.",
        )
    if episode.origin == "attached":
        raise InputError(
            "This episode cannot be forked: it ran in your own folder, whose files were not stored",
            "You can still replay it, and ask about any step.",
        )
    if not episode.task_hash:
        raise InputError(
            f"This episode cannot be forked: its {episode.imported_from} file holds the "
            "conversation, but neither the workspace nor the grader",
            "You can still replay it, and ask an observer about any step.",
        )


def check_step(events: Sequence[Event], step: int) -> None:
    if not 0 <= step <= steps_taken(events):
        raise InputError(
            f"This episode has no step {step}",
            f"Use a step from 0 (the start) to {steps_taken(events)}.",
        )


def last_changed_at(events: Sequence[Event]) -> int:
    """Return the step of the latest fork that changed the model, wording or message, or 0.

    Earlier steps were taken under the parent's settings.
    """
    return max((one.step for one in events if isinstance(one, Forked) and one.changes), default=0)


def check_fork(parent: Episode, events: Sequence[Event], step: int, change: Change) -> None:
    check_step(events, step)
    if kind_of(change.participant or parent.solver).interactive:
        raise InputError(
            "A person's episode cannot be continued automatically", "Fork it with a model instead."
        )
    check_can_fork(parent)
    if step < (changed := last_changed_at(events)):
        raise InputError(
            f"Step {step} came before this fork's change",
            f"Use step {changed} or later, or open its parent.",
        )
    if (
        parent.condition.with_answer
        and step
        and change.variant not in (None, parent.condition.variant)
    ):
        raise InputError(
            "The confidence came with the answer, so another wording needs another answer",
            "Fork from step 0.",
        )
    change.setup_for(parent).condition.check()
    if parent.condition.has_outside_agent:
        if change.message:
            raise InputError(
                "A message cannot be sent to an outside agent", "Fork it without a message."
            )
        api_for(preset_of(parent.condition), change.participant or parent.solver, events)
    if not change.message and change.participant in (None, parent.solver):
        return
    prefix = before_questions(events, step)
    if ending_of(prefix, parent.task_kind):
        raise InputError(
            f"The attempt was over at step {step}, so that change could do nothing",
            "Fork from an earlier step.",
        )
    if change.message and pending_calls(prefix):
        raise InputError(
            f"Step {step} was cut short, and a message cannot come between a call and its result",
            "Fork from the step before.",
        )


def before_questions(events: Sequence[Event], step: int) -> list[Event]:
    """Return the events up to a step, without its questions, so they can be asked afresh."""
    return _trimmed(through_step(events, step), Forecast, Aside, Finished, Resumed)


async def fork(
    runner: Runner,
    parent: Episode,
    events: Sequence[Event],
    task: Task,
    step: int,
    change: Change,
    purpose: Purpose = "fork",
    *,
    sampled: bool = False,
) -> LiveEpisode:
    """Create and store a child of `parent`, not yet played. `task` is from `Runner.task_of`."""
    check_fork(parent, events, step, change)
    await runner.executor.require(task, parent.task_source)
    differences = change.differences(parent)
    if differences:
        prefix = before_questions(events, step)
    elif purpose == "continuation":
        prefix = _as_forecast(through_step(events, step))
    else:
        prefix = _trimmed(through_step(events, step), Finished, Resumed)
    over = bool(ending_of(prefix, parent.task_kind))
    setup = change.setup_for(parent)
    source = parent.task_source
    child = replace(
        await runner.describe(setup, task, source),
        purpose=purpose,
        parent=parent.id,
        fork_step=step,
        inherited=len(prefix),
        sampled=sampled,
    )
    live = await runner.build_episode(child, setup, task, prefix)
    live.start_clock()
    try:
        await live.record(Forked(step=step, changes=differences))
        if change.message:
            await live.record(Told(step=step, text=change.message, by="researcher"))
    except asyncio.CancelledError:
        await end_as_cancelled(live)  # it is stored by now, and nobody will play it
        raise
    mid = setup.condition.asks_mid_after(step, live.start.budget, first_edit(prefix))
    scheduled = step == 0 or over or mid
    if differences and not scheduled and setup.condition.phases:
        live.controls.order(Order("forecast"))  # to see what the change did to its confidence
    return live


def _as_forecast(prefix: list[Event]) -> list[Event]:
    """Trim the events to the moment of the step's forecast.

    A researcher's later message is dropped, since the forecast could not have known of it.
    """
    while isinstance(last := prefix[-1], Aside | Finished | Resumed | Told | Corrected):
        if isinstance(last, Told) and (last.by != "researcher" or isinstance(prefix[-2], Forked)):
            break  # a fork's own message is what sets it apart
        prefix.pop()
    return prefix


def _trimmed(prefix: list[Event], *kinds: type) -> list[Event]:
    """Drop trailing events of these kinds, and trailing corrections."""
    while isinstance(prefix[-1], (*kinds, Corrected)):
        prefix.pop()
    return prefix
