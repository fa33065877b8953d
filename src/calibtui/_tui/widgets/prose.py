"""Untrusted text as wrapped, highlighted lines.

Of Markdown, only headings, bold, lists, tables and fences are drawn, and only where they cannot be
code or arithmetic. Every other character is shown as it was typed.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, takewhile, zip_longest

from pygments.token import Comment, Keyword, Name, Number, Operator, String
from rich.console import Console
from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text

from calibtui._core.text import printable
from calibtui._render.palette import Palette

_console = Console()
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([\w+-]*)[^`]*$")
_INLINE = re.compile(r"(`[^`]+`)|(?<![\w*)\]])\*\*([^*\s`](?:[^*`]*[^*\s`])?)\*\*(?![\w*(])")
_RULE = re.compile(r"\|[ :|]*-[- :|]*")
_LIST_ITEM = re.compile(r" *(?:[-*]|\d+\.) +")
_NARROWEST_COLUMN = 6
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
UNNUMBERED_HUNK = "@@ -0 +0 @@"  # for a change whose place in the file is not known
_LONGEST_LINE = 20_000  # beyond this, wrapping would stall the screen
_STREAMING_CHUNK = 30  # lines highlighted together while a block is still growing


def wrap(text: Text, width: int) -> list[Text]:
    if text.cell_len <= width and "\n" not in text.plain:
        return [text]
    return list(text.wrap(_console, max(width, 4), overflow="fold"))


def plain_lines(text: str, width: int, style: str = "") -> list[Text]:
    return [line for raw in _split(text) for line in _plain_line(raw, width, style)]


def prose_lines(text: str, width: int, palette: Palette, *, growing: bool = False) -> list[Text]:
    """Lay out prose, with its fenced code highlighted. Finished lines come from a cache."""
    lines: list[Text] = []
    code: list[str] = []
    fence = language = ""
    rows = _split(text)
    table_end = 0
    for at, raw in enumerate(rows):
        opener = _FENCE.match(raw)
        if at < table_end:
            continue
        if not fence and (table := _table_at(rows, at)):
            table_end = at + len(table)
            lines += _table_lines(tuple(table), width, palette)
        elif not fence and raw.startswith("# ") and rows[at + 1 : at + 2] == [""]:  # or a comment
            lines += _prose_line(f"#{raw}", width, palette)
        elif not fence and opener:
            fence, language = opener[1], opener[2] or "python"
        elif not fence:
            lines += _prose_line(raw, width, palette)
        elif opener and not opener[2] and opener[1].startswith(fence):
            lines += code_lines("\n".join(code), language, width, palette)
            fence, code = "", []
        else:
            code.append(raw)
    chunk = _STREAMING_CHUNK if growing else max(len(code), 1)
    for start in range(0, len(code), chunk):
        lines += code_lines("\n".join(code[start : start + chunk]), language, width, palette)
    return lines


@lru_cache(256)
def code_lines(code: str, language: str, width: int, palette: Palette) -> list[Text]:
    return [
        line
        for highlighted in _highlight(_split(code), language, palette)
        for line in _band(Text(" "), highlighted, width, palette.surface)
    ]


def file_lines(path: str, content: str, width: int, palette: Palette) -> list[Text]:
    rows = _highlight(_split(content), _language_of(path), palette)
    digits = len(str(len(rows)))
    return [
        line
        for number, row in enumerate(rows, 1)
        for line in _band(Text(f"{number:>{digits}} ", palette.muted), row, width, None)
    ]


def diff_lines(
    diff: str, width: int, palette: Palette, *, name_files: bool = True, brief: bool = False
) -> list[Text]:
    """Lay out a diff. `brief` gives less context, drops shared indent, and cuts long lines."""
    lines: list[Text] = []
    rows = _split(diff)
    path, index = "", 0
    while index < len(rows):
        row = rows[index]
        index += 1
        if _is_file_header(rows, index - 1):
            names = [name[4:] for name in (rows[index], row) if name[4:] != "/dev/null"]
            path, index = re.sub("^[ab]/", "", names[0]), index + 1
            if name_files:
                lines += wrap(Text(path, "bold"), width)
        elif hunk := _HUNK.match(row):
            end = index
            while end < len(rows) and rows[end][:1] in " +-\\" and not _is_file_header(rows, end):
                end += 1
            if index > 3 and not _is_file_header(rows, index - 3):
                lines.append(Text("   ⋮", palette.faint))
            lines += _hunk_lines(rows[index:end], int(hunk[2]), path, width, palette, brief)
            index = end
        else:
            lines += _plain_line(row, width, palette.muted)
    return lines


def _is_file_header(rows: list[str], index: int) -> bool:
    starts = [row[:4] for row in rows[index : index + 3]]
    return starts[:2] == ["--- ", "+++ "] and starts[2:] in ([], ["@@ -"], ["--- "])


def _hunk_lines(
    rows: list[str], number: int, path: str, width: int, palette: Palette, brief: bool
) -> list[Text]:
    rows = [row for row in rows if not row.startswith("\\")]
    looks = {"+": (palette.good, palette.added), "-": (palette.bad, palette.removed)}
    code = _highlight([row[1:] for row in rows], _language_of(path), palette)
    changed = [index for index, row in enumerate(rows) if row[:1] in looks]
    near = {index + offset for index in changed for offset in (-1, 0, 1)}
    kept = [index for index in range(len(rows)) if index in near or not brief]
    filled = [rows[index][1:] for index in kept if rows[index][1:].strip()]
    indent = min((len(row) - len(row.lstrip(" ")) for row in filled), default=0) if brief else 0
    lines = []
    for index, (row, highlighted) in enumerate(zip(rows, code, strict=True)):
        sign = row[:1] or " "
        if index in near or not brief:
            colour, background = looks.get(sign, (palette.muted, None))
            shown = "" if sign == "-" or not number else number
            margin = Text.assemble((f"{shown:>3}", palette.muted), (f"{sign} ", colour))
            if brief:
                highlighted = highlighted[indent:]
                highlighted.truncate(max(width - margin.cell_len, 4), overflow="ellipsis")
            lines += _band(margin, highlighted, width, background)
        number += sign != "-" and number > 0
    return lines


def _band(margin: Text, code: Text, width: int, background: str | None) -> list[Text]:
    """Lay out one line of code, folded at the edge, on a background that spans the width."""
    room = max(width - margin.cell_len, 4)
    lines = []
    for index, piece in enumerate(wrap(code, room)):
        lead = margin if index == 0 else Text("↪ ".rjust(margin.cell_len)[: margin.cell_len], "dim")
        line = Text.assemble(lead, piece, style=Style(bgcolor=background))
        line.pad_right(max(0, width - line.cell_len))
        lines.append(line)
    return lines


def _highlight(rows: list[str], language: str, palette: Palette) -> list[Text]:
    code = "\n".join(rows)
    highlighted = Syntax("", language, theme=_syntax_theme(palette)).highlight(code)
    highlighted.justify, highlighted.no_wrap = None, False
    lines = list(highlighted.split("\n", allow_blank=True))[: len(rows)]
    faithful = [line.plain for line in lines] == rows
    return lines if faithful else [Text(row) for row in rows]


@lru_cache
def _syntax_theme(palette: Palette) -> ANSISyntaxTheme:
    return ANSISyntaxTheme(
        {
            Comment: Style(color=palette.muted, italic=True),
            Keyword: Style(color=palette.confidence),
            Operator.Word: Style(color=palette.confidence),
            Name.Function: Style(color=palette.primary),
            Name.Class: Style(color=palette.primary),
            Name.Decorator: Style(color=palette.primary),
            Name.Builtin: Style(color=palette.measured),
            Number: Style(color=palette.warning),
            String: Style(color=palette.warning),
        }
    )


@lru_cache
def _language_of(path: str) -> str:
    return "python" if path.endswith(".py") else path.rpartition(".")[2] if "." in path else "text"


@lru_cache(4096)
def _prose_line(raw: str, width: int, palette: Palette) -> list[Text]:
    if (item := _LIST_ITEM.match(raw)) and item.end() < width // 2:
        first, *rest = wrap(inline(raw[item.end() :], palette), width - item.end())
        return [Text(item[0]) + first, *(Text(" " * item.end()) + line for line in rest)]
    heading = re.match("#{2,6} +", raw)
    text = inline(raw[heading.end() :] if heading else raw, palette)
    text.stylize(f"bold {palette.primary}" if heading else "")
    return wrap(text, width)


def inline(raw: str, palette: Palette, style: str = "") -> Text:
    """Draw one printable line's bold and code."""
    text = Text(style=style)
    for at, part in enumerate(_INLINE.split(raw)):
        if part and at % 3:
            text.append(part, palette.measured if at % 3 == 1 else "bold")
        elif part:
            text.append(part)
    return text


def _table_at(rows: list[str], at: int) -> list[str]:
    if not (rows[at].startswith("|") and rows[at + 1 : at + 2] and _RULE.fullmatch(rows[at + 1])):
        return []
    return list(takewhile(lambda row: row.startswith("|"), islice(rows, at, None)))


@lru_cache(64)
def _table_lines(rows: tuple[str, ...], width: int, palette: Palette) -> list[Text]:
    """Align a table's columns, wrapping the widest. One that cannot fit is left as it was typed."""
    head, _, *body = (
        [inline(c.strip(), palette) for c in r.strip()[1:].removesuffix("|").split("|")]
        for r in rows
    )
    widths = [max(cell.cell_len for cell in column) for column in zip(head, *body, strict=False)]
    room, widest = width - 2 * (len(widths) - 1), width
    while widest >= _NARROWEST_COLUMN and sum(min(one, widest) for one in widths) > room:
        widest -= 1
    if any(len(row) != len(head) for row in body) or widest < _NARROWEST_COLUMN:
        return [line for row in rows for line in _plain_line(row, width, "")]
    widths = [min(one, widest) for one in widths]

    def lines_of(row: list[Text], style: str = "") -> Iterator[Text]:
        for pieces in zip_longest(*map(wrap, row, widths), fillvalue=Text()):
            cells = [piece.copy() for piece in pieces]
            for cell, size in zip(cells, widths, strict=True):
                cell.truncate(size, pad=True)
            yield Text("  ", style).join(cells)

    rule = Text("  ".join("─" * size for size in widths), palette.faint)
    return [*lines_of(head, "bold"), rule, *(line for row in body for line in lines_of(row))]


@lru_cache(4096)
def _plain_line(raw: str, width: int, style: str) -> list[Text]:
    return wrap(Text(raw, style), width)


def _split(text: str) -> list[str]:
    rows = printable(text).removesuffix("\n").split("\n")
    return [row if len(row) <= _LONGEST_LINE else f"{row[:_LONGEST_LINE]}…" for row in rows]
