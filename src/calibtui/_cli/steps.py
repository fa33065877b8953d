"""What `fork` and `ask` share: choosing steps of a stored episode, and charting them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._core.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from calibtui._core.episode import Episode
    from calibtui._core.events import Event
    from calibtui._runs.measured_chance import Measured
    from calibtui._runs.runner import Runner

_CHART_SIZE = (72, 14)

step_option = click.option("--step", type=int, metavar="N", help="This step; 0 is the start.")
every_option = click.option("--every", type=common.POSITIVE, metavar="N", help="Every N-th step.")


async def stored_episode(runner: Runner, episode_id: str) -> tuple[Episode, list[Event]]:
    from calibtui._store import reading

    await runner.close_abandoned()
    episode = await runner.store.read(reading.find_episode, episode_id)
    return episode, await runner.store.read(reading.all_events, episode)


def check_one_of(step: int | None, every: int | None) -> None:
    if (step is None) == (every is None):
        raise InputError("Which step?", "Give --step N, with 0 the start, or else --every N.")


def print_chances(
    episode: Episode,
    events: Sequence[Event],
    measured: Sequence[Measured],
    changes: Sequence[str] = (),
) -> None:
    from calibtui._core.events import steers
    from calibtui._core.text import one_line
    from calibtui._render import chance, curve
    from calibtui._render.palette import EITHER
    from calibtui._runs.turning_point import find_loss

    loss = None if changes else find_loss(events, measured)
    series = chance.chance_series(events, measured, EITHER)
    labels = "".join(f" [{label}]" for label in episode.labels(steered=any(map(steers, events))))
    common.console().print(
        one_line(f"{episode.solver} on {episode.task_name}{labels}"), style="bold"
    )
    flags = chance.loss_flags(loss, EITHER)
    last_step = chance.axis_end(events, episode.task_kind)
    common.print_whole(curve.confidence_curve(series, last_step, *_CHART_SIZE, EITHER, flags=flags))
    common.print_whole(curve.legend(series, EITHER))
    common.print_whole(chance.chance_table(events, measured, EITHER))
    if changes:
        common.console().print(
            one_line(f"Measured with {', '.join(changes)}; stated by the original, without.")
        )
    elif sentence := chance.loss_sentence(events, measured, loss):
        common.console().print(sentence)
