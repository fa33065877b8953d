"""Draws any figure with matplotlib. Markers, dashes and hatches differ, for print in grey."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import BoundaryNorm, ListedColormap, to_rgb
from matplotlib.figure import Figure as Sheet
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox

from calibtui._analysis.figure import (
    Matrix,
    Multiples,
    Plot,
    Series,
    Waterfall,
)
from calibtui._core.text import one_line
from calibtui._render.layout import (
    Layout,
    Look,
    broken,
    correlation,
    lay_out,
    points_of,
    shortened,
    shortened_apart,
    tick_label,
    tick_unit,
    without_makers,
)

Key = tuple[Artist, str]

INK, MUTED = "#1c2230", "#566072"
_GUIDE: dict[str, Any] = {"color": "#8a93a3", "linewidth": 0.8, "zorder": 1.5}
# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
_COLOURS = {
    "auto": ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#333333"),
    "pass": ("#00845f",),
    "fail": ("#d55e00",),
    "stated": ("#7b52ab",),
    "measured": ("#0b8f9b",),
    "notable": ("#e69f00",),
    "plain": (INK,),
    "reference": ("#8a93a3",),
}
_MARKERS = {
    "auto": "o^sDvP*hX<>p",
    "pass": "oP",
    "fail": "Xv",
    "stated": "Dd",
    "measured": "sh",
    "notable": "^*",
    "plain": "hp",
    "reference": "os^D",
}
_DASHES: Sequence[Any] = ("-", (0, (5, 2)), (0, (1, 1.3)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 1.5)))
_HATCHES = ("", "///", "...", "\\\\\\", "xxx", "---", "++")
_MOST_KEYS, _MOST_LABELS, _MOST_MULTIPLES = 40, 80, 48
_SHADE = "#fbf1df"  # below the diagonal
_BENEATH = 0.2  # of the y axis, for a histogram
_GRAIN = 600  # points closer than this part of an axis are drawn once
_BOUNDS = (-1, -0.7, -0.5, -0.3, -0.1, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
_SHADES = (
    *("#b35806", "#e08214", "#fdb863", "#fee0b6", "#f7f7f7"),
    *("#d3e3f3", "#9ecae1", "#529dcc", "#1f69ac", "#08306b"),
)
_MOST_NUMBERED = 14


class _Pen(NamedTuple):
    colour: str
    marker: str
    dash: Any
    hatch: str
    face: str
    depth: float


def plain_words(text: str, limit: int) -> str:
    """Shorten text to one line, without the two further characters that XML forbids."""
    return shortened(one_line(text, 1000), limit).replace("\ufffe", "").replace("\uffff", "")


def draw_plot(axes: Axes, plot: Plot, layout: Layout, *, small: bool = False) -> list[Key]:
    _axes(axes, plot, layout)
    written = _square_frame(axes, plot, small) if plot.sides else []
    if plot.diagonal:
        ends = max(layout.x[0], layout.y[0]), min(layout.x[1], layout.y[1])
        axes.plot(ends, ends, linestyle=(0, (4, 3)), **_GUIDE)
    for level in layout.levels:
        axes.axhline(level, linestyle=(0, (4, 3)), **_GUIDE)
    for x, _, tone in layout.marks:
        colour = MUTED if tone == "reference" else _COLOURS[tone][0]
        axes.axvline(x, linestyle=":", **{**_GUIDE, "color": colour})

    keys: list[Key] = []
    for index, look in enumerate(layout.looks):
        bars_before = sum("bars" in other.kinds for other in layout.looks[:index])
        pen = _pen(look, bars_before, index / len(layout.looks))
        _bars(axes, look, pen, layout.bar_width)
        _lines(axes, look, pen, (index + 0.5) / len(layout.looks))
        _intervals(axes, look, pen, crowded=len(layout.looks) > 3 and not plot.x.categories)
        _marks(axes, look, pen, layout, 0.3 if small else 1)
        if look.name:
            keys.append((_key(look, pen), plain_words(look.name, 64)))
    if not small:
        _labels(axes, layout, written)
    if len(keys) > _MOST_KEYS:
        keys[_MOST_KEYS:] = _note_keys([f"+{len(keys) - _MOST_KEYS} more"])
    if plot.sides and not keys:  # under the axis, a name would read as that axis's
        axes.set_title(plain_words(" · ".join(plot.notes), 48), size=9, color=MUTED, loc="left")
        return []
    return keys + _note_keys(plot.notes)


def square_shape(plot: Plot) -> float:
    """Return the axes' height over their width, where both run from 0% to 100%."""
    return (1.04 + _BENEATH) / 1.08 if plot.histogram else 1


def _square_frame(axes: Axes, plot: Plot, small: bool) -> list[Bbox]:
    """Name the sides of the diagonal, and draw any histogram under 0%. Returns the names' boxes."""
    ticks = (0, 0.5, 1) if small or axes.bbox.width < 150 else (0, 0.25, 0.5, 0.75, 1)
    axes.set(xticks=ticks, yticks=ticks, xlim=(-0.04, 1.04))
    axes.set_ylim(-_BENEATH if plot.histogram else -0.04, 1.04)
    axes.spines.left.set_bounds(0, 1)
    if all(plot.sides):
        axes.fill_between((0, 1), (0, 1), color=_SHADE, linewidth=0, zorder=0)
    heights = np.array(plot.histogram) / max(plot.histogram, default=1) * (_BENEATH - 0.05)
    boxes = [
        [(x - 0.02, -_BENEATH), (x - 0.02, y), (x + 0.02, y), (x + 0.02, -_BENEATH)]
        for x, y in zip(np.linspace(0, 1, len(heights)), heights - _BENEATH, strict=True)
    ]
    axes.add_collection(PolyCollection(boxes, facecolor="#8a93a3", linewidth=0), autolim=False)
    if small and all(plot.sides):  # the legend names the shaded side
        return []
    style: dict[str, Any] = {"size": 7 if small else 8.5, "style": "italic", "color": MUTED}
    above = axes.text(0.04, 0.96, plot.sides[0], va="top", **style)
    below = axes.text(0.85 if plot.histogram else 1, 0.04, plot.sides[1], ha="right", **style)
    return [above.get_window_extent(), below.get_window_extent()]


def draw_multiples(sheet: Sheet, first: Axes, figure: Multiples, width: float) -> list[Key]:
    plots = figure.plots[:_MOST_MULTIPLES]
    most = max(int(width / 0.95), 1)
    columns = min(len(plots) if len(plots) <= 3 else math.ceil(len(plots) ** 0.5), most)
    rows, each = math.ceil(len(plots) / columns), min(width / columns, 3.2)
    height = each * 0.86 * square_shape(plots[0][1])
    sheet.set_size_inches(each * columns, (height + 0.36) * rows)
    names = without_makers([plain_words(name, 200) for name, _ in plots])
    names = shortened_apart(names, 2 * int(each * 15) - 4)
    first.set_axis_off()
    for at, (name, (_, plot)) in enumerate(zip(names, plots, strict=True)):
        row, column = divmod(at, columns)
        tall = height / sheet.get_figheight()
        axes = sheet.add_axes((column / columns, 1 - (row + 1) / rows, 0.86 / columns, tall))
        draw_plot(axes, plot, lay_out(plot), small=each < 2)
        axes.set(xlabel="", ylabel="")
        top, *rest = broken(name, int(each * 15))
        lines = [top, *[shortened(name.removeprefix(top).strip(), int(each * 16))] * bool(rest)]
        axes.set_title("\n".join(lines), size=7 if each < 2 else 9, pad=2)
        # Or they would touch the next plot's.
        axes.get_xticklabels()[0].set_horizontalalignment("left")
        axes.get_xticklabels()[-1].set_horizontalalignment("right")
        axes.tick_params(labelsize=7, labelleft=not column, labelbottom=at + columns >= len(plots))
    across, up = plots[0][1].x.label, plots[0][1].y.label
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    first.annotate(across, (0.5, 0), (0, -20), ha="center", va="top", **place)
    first.annotate(up, (0, 0.5), (-32, 0), ha="right", va="center", rotation=90, **place)
    left_out = len(figure.plots) - len(plots)
    sides = plots[0][1].sides
    shaded = [(Patch(color=_SHADE), side) for side in sides[1:] if all(sides)]
    return [*shaded, *_note_keys([f"{left_out} more are not shown"] * bool(left_out))]


def _note_keys(notes: Sequence[str]) -> list[Key]:
    return [(Line2D([], [], linestyle=""), plain_words(note, 64)) for note in notes]


def _pen(look: Look, bars_before: int, order: float) -> _Pen:
    colours, markers = _COLOURS[look.tone], _MARKERS[look.tone]
    colour = colours[look.number % len(colours)]
    dash = _DASHES[(look.number + {"fail": 1, "reference": 2}.get(look.tone, 0)) % len(_DASHES)]
    quiet = look.tone == "reference"
    return _Pen(
        colour,
        markers[look.number % len(markers)],
        dash,
        _HATCHES[(look.number if quiet else bars_before) % len(_HATCHES)],
        "white" if quiet else colour,
        2 if quiet else 3 - order / 2,
    )


def _axes(axes: Axes, plot: Plot, layout: Layout) -> None:
    on_the_floor = layout.y[0] == 0 and all(look.kinds == {"bars"} for look in layout.looks)
    for name, ruler, axis, (low, high) in (
        ("x", axes.xaxis, plot.x, layout.x),
        ("y", axes.yaxis, plot.y, layout.y),
    ):
        margin = (high - low) * (0.025 if axis.limits or axis.categories else 0.05)
        axes.set(
            **{f"{name}lim": (low - margin * (name == "x" or not on_the_floor), high + margin)}
        )
        ruler.set_label_text(plain_words(axis.label, 70))
        if axis.categories:
            stride = 1 + len(axis.categories) // 60
            names = shortened_apart(
                [plain_words(one, 200) for one in axis.categories[::stride]], 32
            )
            ruler.set_ticks(range(0, len(axis.categories), stride), names, color=INK)
        else:
            whole = tick_unit(plot, name) >= 1
            ruler.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=whole))
            ruler.set_major_formatter(
                FuncFormatter(lambda at, _, a=axis: tick_label(a, round(at, 12)))
            )
            ruler.grid(True, color="#e9ebef", linewidth=0.6)
    if plot.x.categories:
        _fit_categories(axes)


def _fit_categories(axes: Axes) -> None:
    """Set the category names as they are, or else on a few lines, or else aslant."""
    names = [label.get_text() for label in axes.get_xticklabels()]
    room = axes.bbox.width / len(names) - 4
    wrapped = [broken(name, int(room / 4.7)) for name in without_makers(names)]
    ways = [(names, 9.5), (["\n".join(lines) for lines in wrapped], 8)]
    for texts, size in ways[: 1 + (max(map(len, wrapped)) <= 4)]:
        labels = axes.set_xticklabels(texts, size=size)
        if all(label.get_window_extent().width <= room for label in labels):
            return
    axes.set_xticklabels(names, size=8.5, rotation=40, ha="right", rotation_mode="anchor")


def _bar_style(look: Look, pen: _Pen) -> dict[str, Any]:
    # Pale where they are a backdrop to something else.
    pale = look.tone == "reference" or look.kinds != {"bars"}

    def tint(strength: float) -> tuple[float, ...]:
        """Mix with white. Transparency in an SVG would fade the hatch into its background."""
        return tuple(1 - strength * (1 - channel) for channel in to_rgb(pen.colour))

    return {
        "facecolor": tint(0.3 if pale or pen.hatch else 0.85),
        "edgecolor": tint(0.5) if pale else MUTED if pen.hatch else pen.colour,
        "hatch": pen.hatch,
        "linewidth": 0.6,
    }


def _bars(axes: Axes, look: Look, pen: _Pen, width: float) -> None:
    half = width * 0.46
    boxes = [
        [(x - half, 0), (x - half, y), (x + half, y), (x + half, 0)]
        for one in look.series
        if one.kind == "bars"
        for x, y in zip(one.x, one.y, strict=True)
    ]
    if boxes:
        axes.add_collection(PolyCollection(boxes, zorder=1, **_bar_style(look, pen)), autolim=False)


def _lines(axes: Axes, look: Look, pen: _Pen, offset: float) -> None:
    lines = [one for one in look.series if one.kind not in ("points", "bars")]
    if len(lines) > 3:
        bundle = LineCollection(
            [points_of(one) for one in lines],
            colors=pen.colour,
            linestyles=[pen.dash],
            linewidths=0.8,
            alpha=max(0.12, min(0.7, 3 / len(lines) ** 0.6)),
            zorder=pen.depth - 0.6,
        )
        axes.add_collection(bundle, autolim=False)
        return
    for one in lines:
        style: dict[str, Any] = {"color": pen.colour, "linestyle": pen.dash, "zorder": pen.depth}
        if len(one.x) == 1:
            style |= {"marker": pen.marker}
        elif _badged(look) and one.kind != "line and points":
            style |= {"marker": pen.marker, "markevery": (0.3 * offset, 0.3), "markersize": 4}
        axes.plot(*zip(*points_of(one), strict=True), linewidth=1.4, **style)


def _badged(look: Look) -> bool:
    """Tell whether a line needs markers, because the dash patterns have run out."""
    return look.number >= len(_DASHES)


def _intervals(axes: Axes, look: Look, pen: _Pen, *, crowded: bool) -> None:
    strength = 0.35 if crowded else 0.75
    for one in look.series:
        found = [(x, *ends) for x, ends in zip(one.x, one.intervals, strict=False) if ends]
        if not found:
            continue
        xs, lows, highs = zip(*found, strict=True)
        if one.kind == "line" and len(found) == len(one.x) > 8:
            axes.fill_between(xs, lows, highs, color=pen.colour, alpha=0.14, linewidth=0)
            continue
        colour = INK if one.kind == "bars" else pen.colour
        axes.vlines(xs, lows, highs, colour, linewidth=0.9, alpha=strength, zorder=pen.depth)
        if not crowded and len(found) <= 40:
            axes.plot(xs * 2, lows + highs, "_", color=colour, ms=4, mew=0.9, zorder=pen.depth)


def _marks(axes: Axes, look: Look, pen: _Pen, layout: Layout, scale: float) -> None:
    marked = [one for one in look.series if one.kind in ("points", "line and points")]
    if not marked:
        return
    if marked[0].counts:  # a mark's area shows how much it rests on
        for one in marked:
            areas = scale * (14 + 110 * np.array(one.counts) / max(one.counts))
            style: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.5, "clip_on": False}
            axes.scatter(one.x, one.y, areas, pen.colour, zorder=pen.depth + 1, **style)
        return
    points = np.concatenate([np.column_stack([one.x, one.y]) for one in marked])
    spans = [layout.x[1] - layout.x[0], layout.y[1] - layout.y[0]]
    _, distinct = np.unique(np.round(points / spans * _GRAIN), axis=0, return_index=True)
    crowd = len(distinct) > 150
    axes.plot(
        *points[distinct].T,
        linestyle="",
        marker=pen.marker,
        markersize=2.8 if crowd else 6,
        markerfacecolor=pen.face,
        markeredgecolor=pen.colour if pen.face == "white" else "white",
        markeredgewidth=0.8 if pen.face == "white" else 0 if crowd else 0.5,
        alpha=0.45 if crowd else 1,
        zorder=pen.depth + (0 if crowd else 1),
    )


def _key(look: Look, pen: _Pen) -> Artist:
    if look.kinds == {"bars"}:
        return Patch(**_bar_style(look, pen))
    marked = bool(look.kinds & {"points", "line and points"}) or _badged(look)
    return Line2D(
        [],
        [],
        color=pen.colour,
        linewidth=1.4,
        linestyle=pen.dash if look.kinds - {"points", "bars"} else "",
        marker=pen.marker if marked else "",
        markersize=5,
        markerfacecolor=pen.face,
    )


def _labels(axes: Axes, layout: Layout, taken: list[Bbox]) -> None:
    """Write each label on the first side on which it covers no point and no other label."""
    series = [one for look in layout.looks for one in look.series]
    everywhere = [point for one in series for point in points_of(one)]
    points = axes.transData.transform(everywhere)

    def write(
        text: str, at: Any, spots: Sequence[Any], *, must: bool = False, **style: Any
    ) -> None:
        label = axes.annotate(text, at, (0, 0), textcoords="offset points", zorder=5, **style)
        for dx, dy, across, up in spots:
            label.set(position=(dx, dy), ha=across, va=up)
            box = label.get_window_extent()
            inside = axes.bbox.x0 <= box.x0 and box.x1 <= axes.bbox.x1 + 30
            inside = inside and box.y0 >= axes.bbox.y0
            clear = must or _nearest_to(box, axes.transData.transform(at), points)
            if inside and clear and not any(map(box.padded(1).overlaps, taken)):
                taken.append(box)
                return
        label.remove()

    for x, word, _ in layout.marks:
        above = [
            (0, 3 + 11 * row, side, "bottom") for row in range(4) for side in ("center", "left")
        ]
        top = ("data", "axes fraction")
        write(plain_words(word, 40), (x, 1), above, must=True, xycoords=top, size=8.5, color=MUTED)
    beside = [(6, 0, "left", "center"), (-6, 0, "right", "center")]
    beside += [(3, 4, "left", "bottom"), (-3, -4, "right", "top")]
    wanted = [
        (label, (x, y), [(0, 3, "center", "bottom")] if one.kind == "bars" else beside)
        for one in series
        for x, y, label in zip(one.x, one.y, one.labels or _counts(one), strict=False)
        if label
    ]
    wanted = wanted[:_MOST_LABELS]
    names = shortened_apart(without_makers([plain_words(label, 200) for label, *_ in wanted]), 32)
    for name, (_, at, spots) in zip(names, wanted, strict=True):
        write(name, at, spots, size=7.5, color=MUTED)


def _counts(one: Series) -> list[str]:
    return [f"n={count:,}" for count in one.counts]


def _nearest_to(box: Bbox, own: Any, points: Any) -> bool:
    """Tell whether a label there covers no point, and could be taken for no other's."""
    gaps = np.hypot(*np.maximum(0, np.maximum(box.min - points, points - box.max)).T)
    others = np.hypot(*(points - own).T) > 0.5
    return bool((gaps[others] > 7).all())


def draw_waterfall(axes: Axes, figure: Waterfall) -> list[Key]:
    keys: dict[str, Artist] = {}
    for row, step in enumerate(figure.steps):
        hatch = {"fail": "///", "pass": "..."}.get(step.tone, "")
        style: dict[str, Any] = {"hatch": hatch, "edgecolor": "white", "linewidth": 0}
        style["facecolor"] = _COLOURS[step.tone][0]
        left, right = sorted((step.start, step.end))
        axes.barh(row, right - left, 0.7, left, **style)
        axes.annotate(step.label, (right, row), (4, 0), textcoords="offset points", va="center")
        keys[step.key] = Patch(**style)
    axes.set_yticks(range(len(figure.steps)), [step.name for step in figure.steps], color=INK)
    axes.set_xlabel(figure.label)
    axes.invert_yaxis()
    axes.xaxis.grid(True, color="#e9ebef", linewidth=0.6)
    return [(patch, name) for name, patch in keys.items()] + _note_keys(figure.notes)


def draw_matrix(sheet: Sheet, axes: Axes, matrix: Matrix, scale: float) -> None:
    count = len(matrix.names)
    side = scale * min(7.5, max(2.2, min(0.55 * count, 4.6), 0.15 * count))
    sheet.set_size_inches(side, side)
    cell = side * 72 / count
    values = np.array(matrix.values, dtype=float)
    np.fill_diagonal(values, np.nan)
    shades = ListedColormap(_SHADES)
    mesh = axes.pcolormesh(
        np.ma.masked_invalid(values),
        cmap=shades,
        norm=BoundaryNorm(_BOUNDS, shades.N, clip=True),
        edgecolors="white",
        linewidth=0.4,
    )
    axes.plot([0, count], [0, count], color="#c8ccd4", linewidth=0.7)
    holes = ~np.isfinite(values) & ~np.eye(count, dtype=bool)
    if count <= _MOST_NUMBERED:
        for (row, column), value in np.ndenumerate(values):
            if row != column:
                text = correlation(None if holes[row, column] else float(value))
                style: dict[str, Any] = {"color": "white" if abs(value) >= 0.7 else INK}
                style |= {"size": min(9, cell / 3), "ha": "center", "va": "center"}
                axes.text(column + 0.5, row + 0.5, text, **style)
    else:  # in grey, a negative shade looks like a positive one
        for where, marker in ((values < -0.1, "_"), (holes, "x")):
            rows, columns = np.nonzero(where)
            axes.plot(columns + 0.5, rows + 0.5, marker, color=INK, ms=cell / 2.5, mew=0.6)
        signs = ["– negative"] * bool((values < -0.1).any()) + ["× undefined"] * bool(holes.any())
        axes.set_xlabel("    ".join(signs), color=MUTED, size=8)

    centres, size = np.arange(count) + 0.5, min(9, cell * 0.7)
    names = [f"{plain_words(name, 44)} ({index + 1})" for index, name in enumerate(matrix.names)]
    axes.set_yticks(centres, names, size=size, color=INK)
    axes.set_xticks(centres, [str(index + 1) for index in range(count)], size=min(9, cell * 0.6))
    axes.set(xlim=(0, count), ylim=(count, 0))
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    bar = sheet.colorbar(
        mesh, cax=sheet.add_axes((1 + 0.15 / side, 0, 0.12 / side, 1)), spacing="proportional"
    )
    ticks = (-1, -0.5, 0, 0.5, 1)
    bar.set_ticks(ticks, labels=[f"{tick:g}".replace("-", "−") for tick in ticks], size=8)
    bar.minorticks_off()
    bar.ax.spines[:].set_visible(False)
