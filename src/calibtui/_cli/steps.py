"""What `fork` and `ask` share: choosing steps of a stored episode, and charting them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from calibtui._cli import common

if TYPE_CHECKING:
    from collections.abc import Sequence

    from calibtui._core.episode import Episode
    from calibtui._core.events import Event
    from calibtui._runs.measured_chance import Measured

_CHART_SIZE = (72, 14)


def print_chances(
    episode: Episode,
    events: Sequence[Event],
    measured: Sequence[Measured],
    changes: Sequence[str] = (),
) -> None:
    from calibtui._analysis.views import chance
    from calibtui._core.events import steers
    from calibtui._core.text import one_line
    from calibtui._render.palette import EITHER
    from calibtui._render.tables import draw_table
    from calibtui._render.terminal import draw_figure, legend
    from calibtui._runs.turning_point import find_loss

    loss = None if changes else find_loss(events, measured)
    labels = "".join(f" [{label}]" for label in episode.labels(steered=any(map(steers, events))))
    common.console().print(
        one_line(f"{episode.solver} on {episode.task_name}{labels}"), style="bold"
    )
    last_step = chance.axis_end(events, episode.task_kind)
    figure = chance.chance_figure(events, measured, last_step, chance.loss_marks(loss))
    common.print_whole(draw_figure(figure, *_CHART_SIZE, EITHER, bare=True))
    common.print_whole(legend(figure, EITHER))
    common.print_whole(draw_table(chance.chance_table(events, measured), EITHER))
    if changes:
        common.console().print(
            one_line(f"Measured with {', '.join(changes)}; stated by the original, without.")
        )
    elif sentence := chance.loss_sentence(events, measured, loss):
        common.console().print(sentence)
