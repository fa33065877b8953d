"""A matrix of correlations in the terminal: numbers where they fit, and shades where not."""

import math
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from calibtui._analysis.figure import Matrix
from calibtui._core.text import one_line
from calibtui._render.layout import correlation, fitted, flow, shortened_apart
from calibtui._render.palette import Palette

# Each shade stands for the values from its own up to the next one's.
_SHADES = ((-1, "="), (-0.5, "-"), (-0.1, "·"), (0.1, "░"), (0.4, "▒"), (0.6, "▓"), (0.8, "█"))
_UNDEFINED = "?"
_NUMBER_WIDTH = 5  # "−.25" and a space
_LEAST_NAME = 9


def draw_matrix(matrix: Matrix, width: int, height: int, palette: Palette) -> Text:
    names = [one_line(name) for name in matrix.names]
    count = len(names)
    if count < height and count * _NUMBER_WIDTH + _LEAST_NAME + 3 <= width:
        return fitted(_numbers(matrix, names, width, height, palette), width, height)

    key = _key(matrix, width, palette)
    across = math.ceil(count / (width - 2 * len(str(count)) - 2))
    for down in range(1, count + 1):
        pooled = [Text(f"means of {down}×{across} cells", palette.muted)] * (down * across > 1)
        footer = flow([*key, *pooled], width)
        if math.ceil(count / down) + len(footer) < height:
            break
    row_groups = [range(count)[at : at + down] for at in range(0, count, down)]
    column_groups = [range(count)[at : at + across] for at in range(0, count, across)]
    cell = max(1, min(3 if down == 1 else 2, (width - 20) // len(column_groups)))
    room = width - cell * len(column_groups) - 1
    labels = [_row_label(group, names, room) for group in row_groups]
    margin = max(map(cell_len, labels)) + 1

    heading = ""
    stride = next((step for step in (1, 2) if step * cell > len(str(count))), 5)
    for index in (0, *range(stride - 1, len(column_groups), stride)):
        number = str(column_groups[index][0] + 1)
        if (not heading or index * cell > len(heading)) and (
            margin + index * cell + len(number) <= width
        ):
            heading = heading.ljust(index * cell) + number
    lines = [Text(" " * margin + heading, palette.muted)]
    for label, group in zip(labels, row_groups, strict=True):
        line = Text.assemble((set_cell_size(label, margin), palette.muted))
        for columns in column_groups:
            if len(group) == len(columns) == 1 and group == columns:
                line.append("╲".center(cell), palette.faint)
            else:
                value = _mean(matrix, group, columns)
                line.append(_shade(value) * cell, _colour(value, palette))
        lines.append(line)
    return fitted([*lines, *footer], width, height)


def _numbers(
    matrix: Matrix, names: Sequence[str], width: int, height: int, palette: Palette
) -> list[Text]:
    count = len(names)
    spare = width - max(map(cell_len, names)) - 4
    cell = max(_NUMBER_WIDTH, min(9, spare // count))
    labels = [_row_label(range(i, i + 1), names, width - cell * count) for i in range(count)]
    margin = max(map(cell_len, labels))
    heading = "".join(str(number + 1).rjust(cell) for number in range(count))
    lines = [Text(" " * margin + heading, palette.muted)]
    for row, label in enumerate(labels):
        if height > 2 * count + 1:
            lines.append(Text())
        line = Text.assemble((set_cell_size(label, margin), palette.muted))
        for column in range(count):
            value = _value(matrix, row, column)
            if row == column:
                line.append("╲".rjust(cell), palette.faint)
                continue
            shade = _shade(value) if value is not None and value >= 0.1 and cell > 6 else ""
            words = f"{shade * 2} {correlation(value)}".strip()
            line.append(words.rjust(cell), _colour(value, palette))
        lines.append(line)
    return lines


def _row_label(group: range, names: Sequence[str], room: int) -> str:
    digits = len(str(len(names)))
    if len(group) > 1:
        number = f"{group[0] + 1:>{digits}}–{group[-1] + 1:<{digits}}"
    else:
        number = f"{group[0] + 1:>{digits}}"
    each = min(32, (room - len(number) - 1) // len(group) - 2 * (len(group) > 1))
    if len(group) > 1 and each < 2 * _LEAST_NAME:  # one name says more than scraps of several
        each = min(32, room - len(number) - len(" , …"))
        if each >= _LEAST_NAME:
            return f"{number} {shortened_apart(names, each)[group.start]}, …"
    if each < _LEAST_NAME - 1:
        return number if len(number) <= room else str(group[0] + 1)
    return f"{number} " + ", ".join(shortened_apart(names, each)[group.start : group.stop])


def _key(matrix: Matrix, width: int, palette: Palette) -> list[Text]:
    """Draw the scale, with each boundary written between its two shades."""
    scale = Text()
    for low, shade in _SHADES:
        scale.append(f"{low:g}".replace("0.", ".").replace("-", "−") + " ", palette.muted)
        scale.append(shade * (1 if width < 60 else 2) + " ", _colour(low + 0.01, palette))
    scale.append("1", palette.muted)
    span = range(len(matrix.names))
    holes = any(_value(matrix, i, j) is None for i in span for j in span if i != j)
    return [scale, *[Text(f"{_UNDEFINED} undefined", palette.muted)] * holes]


def _value(matrix: Matrix, row: int, column: int) -> float | None:
    value = matrix.values[row][column]
    return value if value is not None and math.isfinite(value) else None


def _mean(matrix: Matrix, rows: range, columns: range) -> float | None:
    """Average a block of cells, less the diagonal, which is 1 by definition."""
    values = [_value(matrix, i, j) for i in rows for j in columns if i != j]
    defined = [value for value in values if value is not None]
    return sum(defined) / len(defined) if defined else None


def _shade(value: float | None) -> str:
    if value is None:
        return _UNDEFINED
    return next((shade for low, shade in reversed(_SHADES) if value >= low), _SHADES[0][1])


def _colour(value: float | None, palette: Palette) -> str:
    if value is None or -0.1 <= value < 0.1:
        return palette.muted
    return palette.primary if value > 0 else palette.warning
