"""A panel's answer on stdout: its chart, its table and its sentence."""

from __future__ import annotations

from typing import TYPE_CHECKING

from calibtui._cli import common

if TYPE_CHECKING:
    from calibtui._analysis.panel import Answer, Panel, View

_WIDTHS = (40, 100)
_HEIGHT = 22


def print_answer(view: View, panel: Panel, found: Answer, *, first: bool) -> None:
    from textwrap import fill

    from calibtui._analysis.figure import Blank, Matrix
    from calibtui._core.text import one_line
    from calibtui._render.palette import EITHER
    from calibtui._render.terminal import answer_table, draw_figure

    out = common.console()
    width = min(max(out.width, _WIDTHS[0]), _WIDTHS[1])

    def say(words: str, style: str = "") -> None:
        line = one_line(words, 5000)
        # Through a pipe a sentence stays on one line, for grep.
        out.print(
            fill(line, width, break_on_hyphens=False) if out.is_terminal else line, style=style
        )

    say(view.question if first else "", f"bold {EITHER.primary}")
    say(panel.title, "bold")
    out.print()
    if not isinstance(found.figure, Blank):
        height = len(found.figure.names) + 4 if isinstance(found.figure, Matrix) else _HEIGHT
        lines = draw_figure(found.figure, width, max(height, 8), EITHER).split("\n")
        for line in filter(lambda line: line.plain.strip(), lines):
            line.rstrip()
            out.print(line)
        out.print()
    elif found.figure.reason != found.sentence:
        say(found.figure.reason, EITHER.muted)
        out.print()
    if found.table.rows:
        common.print_whole(answer_table(found.table, EITHER))
        out.print()
    say(found.sentence)
    for note in found.notes:
        say(note, EITHER.muted)
