"""The presenter view's panel: the confidence in digits that the back row can read."""

from rich.text import Text
from textual.widget import Widget

from calibtui._core.review import is_final
from calibtui._core.text import stated_percent
from calibtui._render.palette import OUTCOME_MARKS
from calibtui._tui.base import app_of
from calibtui._tui.episode.cards import gauge
from calibtui._tui.episode.panels import forecasts_in_view, latest_change
from calibtui._tui.episode.tab_state import TabState

_GLYPHS = {
    "0": "###|# #|# #|# #|###",
    "1": " # |## | # | # |###",
    "2": "###|  #|###|#  |###",
    "3": "###|  #|###|  #|###",
    "4": "# #|# #|###|  #|  #",
    "5": "###|#  |###|  #|###",
    "6": "###|#  |###|# #|###",
    "7": "###|  #|  #|  #|  #",
    "8": "###|# #|###|# #|###",
    "9": "###|# #|###|  #|###",
    ".": " | | | |#",
    "%": "#  #|   #| ## |#   |#  #",
    "<": "  | #|# | #|  ",
    ">": "  |# | #|# |  ",
    "?": "###|  #| ##|   | # ",
}
_GLYPH_ROWS = 5
_OTHER_LINES = 4


def large(text: str, width: int, height: int) -> list[str]:
    """The text in blocks, as big as fits. A cell is two pixels tall."""
    rows = [" ".join(_GLYPHS[sign].split("|")[row] for sign in text) for row in range(_GLYPH_ROWS)]
    scale = max(1, min(width // len(rows[0]), height * 2 // _GLYPH_ROWS))
    pixels = ["".join(dot * scale for dot in row) for row in rows for _ in range(scale)]
    pixels.append(" " * len(pixels[0]))
    return [
        "".join(" ▄▀█"[2 * (up == "#") + (down == "#")] for up, down in zip(*pair, strict=True))
        for pair in zip(pixels[::2], pixels[1::2], strict=False)
    ]


class PresenterPanel(Widget):
    shown: TabState | None = None

    def render(self) -> Text:
        tab, palette = self.shown, app_of(self).palette
        if tab is None:
            return Text()
        forecasts = forecasts_in_view(tab)
        latest = forecasts[-1] if forecasts else None
        stated = latest.probability if latest else None
        heading = Text("Will it succeed?", "bold")
        if latest:
            heading = Text.assemble(
                (f"{latest.phase.upper()} confidence ", "bold"),
                latest_change(forecasts, palette),
                (" missing" if stated is None else " forced" * latest.constrained, palette.warning),
            )
        width, height = self.size
        number = "?" if stated is None else stated_percent(stated)
        # Scaled for the widest usual number, so that the digits do not jump about.
        room = min(width - 2, (width - 2) * (4 * len(number)) // 16)
        digits = [
            Text(row, palette.confidence) for row in large(number, room, height - _OTHER_LINES)
        ]
        ending = Text()
        if tab.player and tab.player.holding:
            ending = Text(" Did it pass? ", f"bold reverse {palette.warning}")
        elif (grade := tab.grade) and is_final(grade):
            words = f"   {OUTCOME_MARKS[grade.outcome]} {grade.outcome.upper()}   "
            ending = Text(words, f"bold reverse {palette.of_outcome(grade.outcome)}")
        lines = [heading, Text(), *digits, gauge(stated or 0, max(width - 6, 1), palette), ending]
        centred = [Text.assemble(" " * ((width - line.cell_len) // 2), line) for line in lines]
        return Text("\n" * ((height - len(lines)) // 2)) + Text("\n").join(centred)
