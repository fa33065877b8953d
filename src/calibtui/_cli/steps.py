"""What `fork` and `ask` share: choosing steps of a stored episode, and charting them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from calibtui._cli import common

if TYPE_CHECKING:
    from collections.abc import Sequence

    from calibtui._core.episode import Episode
    from calibtui._core.events import Event
    from calibtui._lab.lab import Lab
    from calibtui._runs.measured_chance import Measured

_CHART_SIZE = (72, 14)
_DIFF_LINES = 40


def print_chances(
    episode: Episode,
    events: Sequence[Event],
    measured: Sequence[Measured],
    changes: Sequence[str] = (),
) -> None:
    from calibtui._analysis.figure import Plot
    from calibtui._analysis.views.episode_chance import episode_answer
    from calibtui._render.palette import EITHER
    from calibtui._render.tables import draw_table
    from calibtui._render.terminal import draw_figure, legend

    found = episode_answer(episode, events, measured, changes)
    assert isinstance(found.figure, Plot)
    common.console().print(found.title, style="bold")
    common.print_whole(draw_figure(found.figure, *_CHART_SIZE, EITHER, bare=True))
    common.print_whole(legend(found.figure, EITHER))
    common.print_whole(draw_table(found.table, EITHER))
    if found.sentence:
        common.console().print(found.sentence)


async def print_changes(lab: Lab, events: Sequence[Event], first: int, last: int) -> None:
    """Print the start of what these steps changed in the files, if there are any."""
    from calibtui._core.text import printable
    from calibtui._core.timeline import latest_snapshot

    lines: list[str] = []
    for step in range(first, last + 1) if latest_snapshot(events) else ():
        diff = (await lab.episodes.step_files(events, step)).step_diff
        lines += [f"Step {step} changed{':' if diff else ' no file.'}", *diff.splitlines()]
        if len(lines) > _DIFF_LINES:
            lines[_DIFF_LINES:] = ["… The app shows the rest."]
            break
    for line in lines:
        common.console().print(printable(line), markup=False, soft_wrap=True)
