"""Draws inside a terminal plot's axes: references, bars, lines, intervals, marks and labels."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len

from calibtui._analysis.figure import Plot, Series
from calibtui._core.text import one_line
from calibtui._render.canvas import Canvas, Point
from calibtui._render.layout import Layout, Look, points_of, shortened_apart, without_makers
from calibtui._render.palette import Palette

Cell = tuple[int, int]

_CROWD = 300  # more points than this, in a look with no rival, are drawn as fine dots
_MOST_LABELS = 200
_FEW_LINES = 3  # in one look; more are a bundle


class Pen(NamedTuple):
    look: Look
    colour: str
    marker: str
    fill: str  # from nearly empty to full


class Sketch:
    """Draws each cell or dot once, however many points fall on it, and remembers which are used."""

    def __init__(self, surface: Canvas, palette: Palette) -> None:
        self._surface = surface
        self._palette = palette
        self._solid: set[Cell] = set()  # no label may cover these
        self._lined: set[Cell] = set()  # a label covers these only if it must
        self._polylines: list[Sequence[Point]] = []  # not yet in `_lined`: few plots have labels

    def references(self, plot: Plot, layout: Layout) -> None:
        surface, faint = self._surface, self._palette.faint
        for level in layout.levels:
            row = self._cell(layout.x[0], level)[1]
            self._put(((column, row) for column in range(surface.columns)), "┄", faint)
        for x, word, tone in layout.marks:
            column = self._cell(x, layout.y[0])[0]
            colour = self._palette.of_tone(tone) if word else faint
            self._put(((column, row) for row in range(surface.rows)), "┊", colour)
        low, high = max(layout.x[0], layout.y[0]), min(layout.x[1], layout.y[1])
        if plot.diagonal and low < high:
            surface.line([(low, low), (high, high)], self._palette.muted if plot.sides else faint)

    def series(self, pens: Sequence[Pen], bar_width: float | None, *, spaced: bool) -> None:
        """Draw every series. Where x values are `spaced`, a mark steps aside for another."""
        for pen in pens:
            for one in pen.look.series:
                if one.kind == "guide":
                    self._surface.line(points_of(one), pen.colour, pen.marker)
        pens = [pen for pen in pens if pen.look.kinds != {"guide"}]

        # References and crowds go underneath, and the first named goes on top.
        def depth(pen: Pen) -> tuple[bool, int]:
            size = sum(len(one.x) for one in pen.look.series)
            return pen.look.tone != "reference", -size if size > 50 else 0

        pens = sorted(pens, key=depth, reverse=True)[::-1]
        if bar_width is not None:
            for pen in pens:
                for one in pen.look.series:
                    if one.kind == "bars":
                        self._bars(one, bar_width, pen)
        for pen in pens:
            self._lines(pen)
        for pen in pens:
            for one in pen.look.series:
                self._whiskers(one, pen, over_bars=bar_width is not None and one.kind == "bars")
        rivals = sum(pen.look.tone != "reference" for pen in pens) > 1
        marked: set[Cell] = set()
        for turn, pen in enumerate(pens):
            kinds = {"points", "line and points", *["bars"] * (bar_width is None)}
            points = [p for one in pen.look.series if one.kind in kinds for p in self._marked(one)]
            if len(points) > _CROWD and not rivals:
                dots = set(map(self._dot, points))
                self._surface.marks([self._at_dot(dot) for dot in dots], "braille", pen.colour)
                self._lined |= {(x // 2, y // 4) for x, y in dots}
                continue
            if self._by_weight(pen):
                continue
            cells = {self._cell(*point) for point in points}
            if not cells and (pen.look.name or rivals):
                cells = self._badges(pen, (turn + 0.5) / len(pens))
            elif spaced and not any(one.intervals or one.marker for one in pen.look.series):
                cells = {_free_beside(cell, marked) for cell in cells}
            marked |= cells
            self._solid |= self._put(cells, pen.marker, pen.colour)

    def labels(self, pens: Sequence[Pen], layout: Layout) -> list[tuple[int, int, str, str]]:
        """Return each word that has room, with its first column, its row and its colour."""
        placed = []
        top = self._surface.rows - 1
        for x, word, tone in layout.marks:
            column = self._cell(x, layout.y[0])[0]
            starts = (column + 1, column - cell_len(word))
            spots = [(start, row) for row in range(top, -1, -1) for start in starts]
            if word and (spot := self._claim(spots, cell_len(word))):
                placed.append((*spot, word, self._palette.of_tone(tone)))
        wanted = [
            (
                self._cell(x, y),
                label,
                pen.colour if len(pens) > 1 else self._palette.muted,
                one.kind == "bars",
            )
            for pen in pens
            for one in pen.look.series
            for x, y, label in zip(one.x, one.y, one.labels, strict=False)
            if label
        ]
        sharing = Counter(cell for cell, *_ in wanted)
        wanted = wanted[:_MOST_LABELS]
        room = max(12, self._surface.columns // 3)
        words = shortened_apart(without_makers([one_line(one[1]) for one in wanted]), room)
        for ((column, row), _, colour, bar), word in zip(wanted, words, strict=True):
            size = cell_len(word)
            spots = [(column + 2, row), (column - 1 - size, row)]
            if bar:
                spots = [(column - (size - 1) // 2, row + rise) for rise in (1, 2)]
            # Beside another mark, it could be read as that one's label.
            if sharing[column, row] == 1 and (spot := self._claim(spots, size, column, bar)):
                placed.append((*spot, word, colour))
        return placed

    def sides(self, names: Sequence[str]) -> list[tuple[int, int, str, str]]:
        """Name the two sides of the diagonal, each as near to its own corner as there is room."""
        columns, rows, placed = self._surface.columns, self._surface.rows, []
        for name, below in zip(names, (False, True), strict=False):
            size = cell_len(name)
            # Counted from the corner, and kept clear of the diagonal.
            spots = sorted(
                (across + 2 * up, across, up)
                for across in range(1, columns)
                for up in range(rows > 8, rows)
                if (across + size + 1) / columns + (up + 0.5) / rows < 1
            )
            cells = [
                (columns - size - across, up) if below else (across, rows - 1 - up)
                for _, across, up in spots
            ]
            if name and (spot := self._claim(cells, size)):
                placed.append(
                    (*spot, name, self._palette.warning if below else self._palette.muted)
                )
        return placed

    def _by_weight(self, pen: Pen) -> bool:
        """Draw points that have counts, the larger the more they rest on. Say if there were any."""
        weighed = [one for one in pen.look.series if one.counts and not one.marker]
        most = max((count for one in weighed for count in one.counts), default=1)
        for one in weighed:
            for point, count in zip(points_of(one), one.counts, strict=True):
                sign = "●" if count >= most / 2 else "•"
                self._solid |= self._put([self._cell(*point)], sign, self._palette.text)
        return bool(weighed)

    def _marked(self, one: Series) -> list[Point]:
        """Return the points to mark: only a line's last, if they would hide the line."""
        crowded = len(one.x) > self._surface.columns // 2 and not one.intervals
        return points_of(one)[-1 if crowded and one.kind == "line and points" else 0 :]

    def _claim(
        self, spots: Sequence[Cell], size: int, owner: int | None = None, tight: bool = False
    ) -> Cell | None:
        self._lined |= {(x // 2, y // 4) for x, y in self._dots_along(self._polylines)}
        self._polylines.clear()
        for avoided in (self._solid | self._lined, self._solid):
            for start, row in spots:
                # It must be plainly nearer to its own mark than to one at its other end.
                reach = (1, 1) if tight or owner is None else (2, 4) if owner < start else (4, 2)
                around = range(start - reach[0], start + size + reach[1])
                inside = start >= 0 and start + size <= self._surface.columns
                cells = {(column, row) for column in around if tight or column != owner}
                if inside and row < self._surface.rows and avoided.isdisjoint(cells):
                    self._solid |= {(column, row) for column in range(start, start + size)}
                    return start, row
        return None

    def _bars(self, one: Series, width: float, pen: Pen) -> None:
        place = self._surface.place
        across = place((width, 0))[0] - place((0, 0))[0]
        size = max(1, min(int(across + 0.15), 12))
        base = self._cell(0, 0)[1]
        cells: dict[str, set[Cell]] = {}
        for x, y in points_of(one):
            centre, top = place((x, y))
            if across < size + 1:  # neighbours touch exactly, unless that parts them from whiskers
                centre += pen.look.beside * (size - across)
            first, end = math.floor(centre - size / 2 + 1 + 1e-6), round(top)
            rows = dict.fromkeys(range(min(base, end), max(base, end) + 1), pen.fill[-1])
            if y > 0:
                # Zero is at the centre of its row, but a tiny bar should not fill half of it.
                filled = 2 * (top - end) if end == base else top - end + 0.5
                rows[end] = (" " + pen.fill)[round(filled * len(pen.fill))]
                rows[base] = rows[base].strip() or "▁"
            elif end == base:
                rows = {base: "▔"} if y else {}
            for row, fill in rows.items():
                cells.setdefault(fill, set()).update((first + i, row) for i in range(size))
        for fill, found in cells.items():
            self._solid |= self._put(found, fill, pen.colour)

    def _lines(self, pen: Pen) -> None:
        lines = [points_of(one) for one in pen.look.series if one.kind.startswith("line")]
        self._polylines += lines
        if len(lines) > _FEW_LINES:  # plotext takes a while over each, so send their dots at once
            dots = self._dots_along(lines)
            self._surface.marks([self._at_dot(dot) for dot in dots], "braille", pen.colour)
            return
        for points in lines:
            self._surface.line(points, pen.colour)

    def _dots_along(self, lines: Iterable[Sequence[Point]]) -> set[Cell]:
        dots = set()
        for (x0, y0), (x1, y1) in {pair for one in lines for pair in pairwise(map(self._dot, one))}:
            steps = max(abs(x1 - x0), abs(y1 - y0), 1)
            dx, dy = (x1 - x0) / steps, (y1 - y0) / steps
            dots |= {(round(x0 + dx * i), round(y0 + dy * i)) for i in range(steps + 1)}
        return dots

    def _badges(self, pen: Pen, offset: float) -> set[Cell]:
        """Place a few markers along a bare line, so that it can be told without colour."""
        lines = [one for one in pen.look.series if one.kind == "line"]
        if len(lines) > _FEW_LINES:
            return {self._cell(one.x[-1], one.y[-1]) for one in lines}
        cells = set()
        for one in lines:
            places = [self._surface.place(point) for point in points_of(one)]
            lengths = [abs(b[0] - a[0]) + abs(b[1] - a[1]) for a, b in pairwise(places)]
            if not sum(lengths):
                cells.add(self._cell(one.x[0], one.y[0]))
                continue
            gap = sum(lengths) / max(1, min(4, round(sum(lengths) / 20)))
            ahead = gap * offset
            for (a, b), length in zip(pairwise(places), lengths, strict=True):
                while ahead < length:
                    column, row = (a[i] + (b[i] - a[i]) * ahead / length for i in (0, 1))
                    cells.add((round(column), round(row)))
                    ahead += gap
                ahead -= length
        return cells

    def _whiskers(self, one: Series, pen: Pen, *, over_bars: bool) -> None:
        stem, foot, head = "╎╎╎" if one.ranges else "│┴┬"
        cells: dict[str, set[Cell]] = {stem: set(), foot: set(), head: set()}
        for x, interval in zip(one.x, one.intervals, strict=False):
            if interval:
                bottom, top = (self._surface.place((x, end))[1] for end in interval)
                if top - bottom >= 1:  # a shorter one would show only how it was rounded
                    column, low, high = self._cell(x, 0)[0], round(bottom), round(top)
                    cells[stem] |= {(column, row) for row in range(low + 1, high)}
                    cells[foot].add((column, low))
                    cells[head].add((column, high))
        for sign, found in cells.items():
            self._solid |= self._put(found, sign, self._palette.text if over_bars else pen.colour)

    def _put(self, cells: Iterable[Cell], sign: str, colour: str) -> set[Cell]:
        surface = self._surface
        inside = {(x, y) for x, y in cells if 0 <= x < surface.columns and 0 <= y < surface.rows}
        surface.marks([surface.point(*cell) for cell in inside], sign, colour)
        return inside

    def _cell(self, x: float, y: float) -> Cell:
        column, row = self._surface.place((x, y))
        return round(column), round(row)

    def _dot(self, point: Point) -> Cell:
        """Return the nearest braille dot, of which a cell has two across and four down."""
        column, row = self._surface.place(point)
        return round(column * 2 + 0.5), round(row * 4 + 1.5)

    def _at_dot(self, dot: Cell) -> Point:
        return self._surface.point((dot[0] - 0.5) / 2, (dot[1] - 1.5) / 4)


def _free_beside(cell: Cell, taken: set[Cell]) -> Cell:
    inward = 1 if cell[0] < 5 else -1  # the first and last positions have one column outside them
    beside = ((cell[0] + inward * step, cell[1]) for step in (0, -1, 1, 2, 3))
    return next((spot for spot in beside if spot not in taken), cell)
