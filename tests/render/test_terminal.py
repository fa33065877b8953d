import math
import random
import re

import pytest
from rich.console import Console
from support.figures import HOSTILE, PASSED, SAID, gallery, matrix

from calibtui._analysis.figure import Axis, Matrix, Plot, Series
from calibtui._analysis.panel import Row, Table
from calibtui._render.layout import lay_out, shortened, shortened_apart
from calibtui._render.palette import DARK
from calibtui._render.tables import draw_table
from calibtui._render.terminal import draw_figure

GALLERY = gallery()


def lines_of(figure, width=80, height=20):
    drawn = draw_figure(figure, width, height, DARK)
    lines = drawn.split("\n", allow_blank=True)
    assert [line.cell_len for line in lines] == [width] * height
    return [line.plain for line in lines]


def text_of(figure, width=80, height=20):
    return "\n".join(lines_of(figure, width, height))


def read_off(lines, marker):
    """The x and y of each marker, worked out from the ticks and their labels alone."""

    def number(label):
        return float(label.replace("−", "-").replace(",", "").removesuffix("%"))

    def along(ticks, place):
        (a, low), (b, high) = ticks[0], ticks[-1]
        return low + (high - low) * (place - a) / (b - a), abs((high - low) / (b - a))

    base = next(index for index, line in enumerate(lines) if "└" in line)
    rows = [(row, number(line.split("┤")[0])) for row, line in enumerate(lines) if "┤" in line]
    columns = [column for column, sign in enumerate(lines[base]) if sign == "┬"]
    across = list(zip(columns, map(number, lines[base + 1].split()), strict=True))
    return [
        (along(across, column), along(rows, row))
        for row, line in enumerate(lines[:base])
        for column, sign in enumerate(line)
        if sign == marker
    ]


@pytest.mark.parametrize("name", GALLERY)
def test_every_figure_fills_exactly_its_space_with_nothing_cropped(name):
    for size in [(40, 8), (57, 13), (80, 24), (160, 45)]:
        lines = lines_of(GALLERY[name], *size)
        assert not any(re.search(r"\d…$", line) for line in lines)
        assert not re.search("[\x00-\x1f]", "".join(lines))
    lines_of(GALLERY[name], 1, 1)


@pytest.mark.parametrize("seed", range(10))
def test_a_point_can_be_read_back_from_the_axes(seed):
    rng = random.Random(seed)
    scale = 10 ** rng.randint(-3, 5)
    xs, ys = ([rng.uniform(-1, 2) * scale for _ in range(3)] for _ in "xy")
    plot = Plot(Axis("x"), Axis("y"), [Series("a", xs[:1], ys[:1]), Series("b", xs[1:], ys[1:])])
    lines = lines_of(plot, rng.randint(40, 120), rng.randint(8, 30))
    [((x, column), (y, row))] = read_off(lines, "●")
    assert abs(x - xs[0]) <= 2 * column  # ticks are themselves rounded to columns
    assert abs(y - ys[0]) <= row * 0.501


def test_an_interval_runs_from_its_low_end_to_its_high_end():
    lines = lines_of(Plot(SAID, PASSED, [Series("", [0.4], [0.5], intervals=[(0.25, 1)])]), 80, 21)
    ends = [read_off(lines, sign)[0][1][0] for sign in "┴●┬"]
    assert ends == pytest.approx([25, 50, 100])


def test_limits_give_way_to_data_outside_them():
    plot = Plot(SAID, PASSED, [Series("", [1.5], [0.5], intervals=[(-0.2, 0.9)])])
    assert (lay_out(plot).x, lay_out(plot).y) == ((0, 1.5), (-0.2, 1))


@pytest.mark.parametrize("kind", ["points", "line", "line and points", "bars"])
@pytest.mark.parametrize(
    "values",
    [[0], [1], [0.9, 0.9], [1e-30, 2e-30], [1e15, 1e15 + 2], [-5, 1e40], [math.nan, 1, math.inf]],
)
def test_degenerate_numbers_draw(kind, values):
    series = Series("a", values, values, kind, [(math.nan, 1)] * len(values))
    plot = Plot(Axis("x"), Axis("y", percent=True), [series], True, [math.nan], [(math.inf, "far")])
    assert "└" in text_of(plot, 40, 8)


def test_a_plot_with_no_finite_point_says_so():
    assert "nothing to draw" in text_of(Plot(SAID, PASSED, [Series("a", [math.nan], [1])]))


def test_series_differ_without_colour():
    *body, legend = lines_of(GALLERY["curves"])
    keys = dict(re.findall(r"(\S) (root \d|half)", legend))
    assert len(keys) == 4
    assert all(marker in "".join(body) for marker in keys)
    assert len(set(re.findall(r"(\S) (?:accuracy|PRE|MID)", lines_of(GALLERY["bars"])[-1]))) == 3


def test_series_of_one_name_share_a_key():
    assert lines_of(GALLERY["slopes"])[-1].split() == ["✔", "pass", "✘", "fail"]


def test_a_legend_counts_what_it_has_no_room_for():
    series = [Series(f"model {n}", [n / 40], [0.5]) for n in range(33)]
    legend = lines_of(Plot(SAID, PASSED, series), 40, 8)[-1]
    assert legend.count("model") + int(re.search(r"\+(\d+) more", legend)[1]) == 33


def test_bars_at_one_place_stand_side_by_side_and_equally_wide():
    body = lines_of(GALLERY["bars"])
    floor = body[next(index for index, line in enumerate(body) if "└" in line) - 1]
    clusters = floor.split("┤")[1].split()
    assert len(clusters) == 5
    assert len(set(clusters)) == 1
    assert len(set(clusters[0])) == 3


def test_a_bar_is_as_tall_as_its_value_to_within_part_of_a_row():
    heights = []
    for value in (0, 0.002, 0.5, 0.52, 0.54):
        lines = lines_of(Plot(SAID, PASSED, [Series("", [0.5], [value], "bars")]), 40, 15)
        heights.append(sum("▁▂▃▄▅▆▇█".find(line[22]) + 1 for line in lines))
    assert heights == [0, 1, 44, 46, 47]  # in eighths of a row, from half a row below zero


def test_equal_series_do_not_hide_each_other_at_whole_steps():
    series = [Series(name, [0, 1, 2], [0.5] * 3, "line and points") for name in "abc"]
    body = "".join(lines_of(Plot(Axis("step"), PASSED, series))[:-1])
    assert [body.count(marker) for marker in "●▲■"] == [3, 3, 3]


def test_labels_sit_beside_their_points_and_cover_none():
    assert re.search("● model-7b|model-7b ●", text_of(GALLERY["labelled"]))
    xs = [n / 30 for n in range(30)]
    bare, labelled = (
        text_of(Plot(SAID, PASSED, [Series("", xs, xs[::-1], labels=labels)]))
        for labels in ((), [f"name {n}" for n in range(30)])
    )
    assert "name" in labelled
    assert labelled.count("●") == bare.count("●")


def test_names_are_shown_as_typed():
    assert "[/b] $\\x$ <script>&␛]0;X␇␀ 漢字" in text_of(GALLERY["hostile"])


def test_shortening_keeps_numbers_whole_and_names_apart():
    for width in range(1, 24):
        short = shortened("claude-4.5 at 1,500 tasks", width)
        assert len(short) <= width
        assert set(re.findall(r"\d[\d.,]*", short)) <= {"4.5", "1,500"}
    names = ["maker/model-alpha-instruct", "maker/model-gamma-instruct", "sim/steady"]
    short = shortened_apart(names, 11)
    assert len(set(short)) == 3
    assert short[2] == "sim/steady"
    dated = ["maker/big-5.4-2026-03-17", "maker/small-4@20250514"]
    assert shortened_apart(dated, 11) == ["big-5.4", "small-4"]
    assert len(set(shortened_apart(["big-2026-03-17", "big-2025-03-17"], 11))) == 2


def test_a_small_matrix_gives_its_numbers():
    found = Matrix(["a", "b", "c"], [[1, -0.25, None], [-0.25, 1, 0.999], [None, 0.999, 1]])
    rows = [line.split() for line in lines_of(found, 40, 8) if line.strip()]
    assert rows[1] == ["1", "a", "╲", "−.25", "–"]
    assert rows[2][-1] == "1.0"


@pytest.mark.parametrize("count", [1, 8, 13, 33, 40, 90])
def test_a_matrix_shows_every_row_at_any_size(count):
    for size in [(40, 8), (80, 14), (100, 44)]:
        rows = re.findall(r"^ *(\d+)(?:–(\d+))? +[^\d\s]", text_of(matrix(count), *size), re.M)
        covered = [n for first, last in rows for n in range(int(first), int(last or first) + 1)]
        assert covered == list(range(1, count + 1))


def test_pooled_cells_say_so_and_leave_out_the_diagonal():
    names = [f"m{n}" for n in range(30)]
    lines = lines_of(Matrix(names, [[float(a == b) for a in names] for b in names]), 80, 14)
    assert "means of 3×1 cells" in "".join(lines)
    assert "4–6  m3, …" in lines[2]
    assert all(line.split()[-1].strip("·") == "" for line in lines[1:11])


def test_a_narrow_table_loses_no_digit():
    table = Table(["name", "n"], [Row([HOSTILE, "1,234,567"])])
    for width, wanted in ((80, "[/b] $\\x$ <script>&␛]0;X␇␀ 漢字  1,234,567"), (22, "1,234,567")):
        console = Console(width=width, color_system=None)
        with console.capture() as captured:
            console.print(draw_table(table, DARK))
        assert wanted in captured.get()
