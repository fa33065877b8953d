"""Numbers that the back row can read."""

from collections.abc import Sequence

from rich.text import Text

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
    "+": "   | # |###| # |   ",
    "−": "   |   |###|   |   ",
    "?": "###|  #| ##|   | # ",
}
_GLYPH_ROWS = 5


def large(text: str, width: int, height: int) -> list[str]:
    """Draw the text in blocks, as big as fits. A cell is two pixels tall."""
    rows = [" ".join(_GLYPHS[sign].split("|")[row] for sign in text) for row in range(_GLYPH_ROWS)]
    scale = max(1, min(width // len(rows[0]), height * 2 // _GLYPH_ROWS))
    pixels = ["".join(dot * scale for dot in row) for row in rows for _ in range(scale)]
    pixels.append(" " * len(pixels[0]))
    return [
        "".join(" ▄▀█"[2 * (up == "#") + (down == "#")] for up, down in zip(*pair, strict=True))
        for pair in zip(pixels[::2], pixels[1::2], strict=False)
    ]


def centred(lines: Sequence[Text], width: int, height: int) -> Text:
    placed = [Text.assemble(" " * ((width - line.cell_len) // 2), line) for line in lines]
    return Text("\n" * ((height - len(lines)) // 2)) + Text("\n").join(placed)
