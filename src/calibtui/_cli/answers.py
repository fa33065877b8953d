"""An answer on stdout: its title, chart, table, sentence and notes."""

from __future__ import annotations

from textwrap import fill
from typing import TYPE_CHECKING

from calibtui._cli import common
from calibtui._core.text import one_line

if TYPE_CHECKING:
    from calibtui._analysis.panel import Answer

_WIDTHS = (40, 100)
_HEIGHT = 22
_MOST_MULTIPLES = 12


def print_answer(found: Answer, title: str = "", *, question: str = "", chart: bool = True) -> None:
    """Print an answer under its own title or this one, and above that any `question`."""
    from calibtui._analysis.figure import Blank, Matrix, Multiples, Waterfall
    from calibtui._render.palette import EITHER
    from calibtui._render.tables import draw_table
    from calibtui._render.terminal import draw_figure

    out, figure = common.console(), found.figure
    width = min(max(out.width, _WIDTHS[0]), _WIDTHS[1])

    def say(words: str, style: str = "") -> None:
        line = one_line(words, 5000)
        # Through a pipe a sentence stays on one line, for grep.
        out.print(
            fill(line, width, break_on_hyphens=False) if out.is_terminal else line, style=style
        )

    if question:
        say(question, f"bold {EITHER.primary}")
    say(title or found.title, "bold")
    out.print()
    if chart and not isinstance(figure, Blank):
        height = _HEIGHT
        if isinstance(figure, Matrix | Waterfall):
            height = len(figure.names if isinstance(figure, Matrix) else figure.steps) + 4
        elif isinstance(figure, Multiples):
            height = 1 + 14 * -(-min(len(figure.plots), _MOST_MULTIPLES) // max(width // 26, 1))
        lines = draw_figure(figure, width, max(height, 8), EITHER).split("\n")
        for line in filter(lambda line: line.plain.strip(), lines):
            line.rstrip()
            out.print(line)
        out.print()
    elif chart and isinstance(figure, Blank) and figure.reason != found.sentence:
        say(figure.reason, EITHER.muted)
        out.print()
    if found.table.rows:
        common.print_whole(draw_table(found.table, EITHER))
        out.print()
    say(found.sentence)
    for note in found.notes:
        say(note, EITHER.muted)
