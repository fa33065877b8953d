import pytest
from rich.console import Console
from support.frames import frame_of

from calibtui._analysis.figure import Multiples
from calibtui._analysis.views import summary
from calibtui._analysis.views.reliability import bin_label, reliability_figure, yes_no_figure
from calibtui._forecasts.frame import Part
from calibtui._render.palette import DARK
from calibtui._render.tables import draw_table
from calibtui._render.terminal import draw_figure
from calibtui._stats.summary import summarize

MARK = "●"


def drawn(p, y, width=44, height=14):
    bins = summarize(p, y, intervals=False).bins
    return draw_figure(reliability_figure(bins), width, height, DARK, bare=True).plain.splitlines()


def marks(lines):
    """Each mark as (stated, passed), read off the axes to the nearest tenth."""
    axis = next(line for line in lines if "└" in line)
    left = axis.index("└") + 2
    plot = [line[left:] for line in lines[: lines.index(axis)] if line.strip()]
    return sorted(
        (round(column / (2 * len(plot) - 2), 1), round(1 - row / (len(plot) - 1), 1))
        for row, line in enumerate(plot)
        for column, cell in enumerate(line)
        if cell == MARK
    )


def group(p, y, participant="model"):
    return Part({"participant": participant}, "", frame_of(p, y)).measured()


def shown(table):
    console = Console(width=200, color_system=None)
    with console.capture() as capture:
        console.print(draw_table(table, DARK))
    return capture.get()


def test_two_bins_are_exactly_two_marks_in_their_places():
    lines = drawn([0.2, 0.8, 0.8], [0, 1, 0])
    assert marks(lines) == [(0.2, 0), (0.8, 0.5)]
    assert ["n", "1", "2"] in map(str.split, lines)


def test_ten_rows_at_one_draw():
    lines = drawn([1] * 10, [1] * 10)
    assert marks(lines) == [(1, 1)] and ["n", "10"] in map(str.split, lines)


@pytest.mark.parametrize("count, sizes", [(7, [7]), (10, [6, 4]), (1000, [100] * 10)])
def test_the_marks_suit_the_amount_of_data_whatever_the_outcomes(count, sizes):
    p = [0.5 + 0.05 * (at % 10) for at in range(count)]
    for y in ([1] * count, [at % 2 for at in range(count)]):
        assert [one.count for one in summarize(p, y, intervals=False).drawn_bins] == sizes


def test_the_diagram_names_its_sides_shows_weights_and_has_its_histogram():
    figure = summary.group_figure(group([0.5] * 20 + [0.9] * 80, [1, 0] * 50))
    lines = draw_figure(figure, 100, 24, DARK, bare=True).plain.splitlines()
    rows = {
        words: at for at, line in enumerate(lines) for words in ("modest", "sure") if words in line
    }
    assert rows["modest"] < rows["sure"] and marks(lines) == [(0.9, 0.5)] and "•" in "".join(lines)
    assert [line.split() for line in lines if "█" in line] == [["█"], ["▄", "█"]]


def test_several_forecasters_get_a_small_diagram_each():
    plot = summary.group_figure(group([0.9] * 8, [1, 0] * 4))
    figure = Multiples([(f"model-{n}", plot) for n in range(12)])
    drawing = draw_figure(figure, 76, 14, DARK).plain
    assert drawing.count(MARK) == drawing.count("model-") == 3 and "3 of 12 shown" in drawing
    assert draw_figure(figure, 140, 30, DARK).plain.count(MARK) == 12


def test_nothing_draws_as_empty_axes():
    assert marks(drawn([], [])) == []


@pytest.mark.parametrize("size", [(24, 9), (56, 16), (150, 40)])
def test_no_mark_is_hidden_and_the_chart_fits(size):
    p = [0, 0.199, 0.2, 0.399, 0.4, 0.599, 0.6, 0.799, 0.899, 0.9]
    lines = drawn(p, [1] * 10, *size)
    assert "".join(lines).count(MARK) == 10
    assert max(map(len, lines)) <= size[0]
    assert len(lines) <= size[1]


def test_a_highlighted_bin_keeps_its_place_and_its_count():
    bins = summarize([0.2, 0.8, 0.8], [0, 1, 0], intervals=False).bins
    lit = draw_figure(
        reliability_figure(bins, (), bins[1].confidence), 44, 14, DARK, bare=True
    ).plain
    assert lit.count("◆") == 1
    assert lit.replace("◆", MARK).splitlines() == drawn([0.2, 0.8, 0.8], [0, 1, 0])


def test_yes_no_judgements_are_charted_as_their_four_counts():
    bins = summarize([1] * 20 + [0] * 18, [1] * 13 + [0] * 18 + [1] * 7, intervals=False).bins
    figure = yes_no_figure(bins)
    counts = {
        (one.name, figure.x.categories[x]): y
        for one in figure.series
        for x, y in zip(one.x, one.y, strict=True)
    }
    assert counts == {
        ("passed", "said yes"): 13,
        ("failed", "said yes"): 7,
        ("passed", "said no"): 7,
        ("failed", "said no"): 11,
    }
    plot = draw_figure(figure, 38, 12, DARK, bare=True).plain
    assert {"13", "7", "11"} <= set(plot.split())


def test_bins_are_named_by_what_they_hold():
    bins = summarize([0, 0.3, 0.95, 1], [1, 1, 1, 0]).bins
    assert [bin_label(one) for one in bins] == ["0–9%", "30–39%", "90–100%"]


def test_undefined_figures_are_dashes_and_ece_stands_beside_its_floor():
    table = shown(summary.figures_table(group([1] * 10, [1] * 10)))
    lines = [" ".join(line.split()) for line in table.splitlines()]
    assert lines[-2:] == ["ECE 0.000 noise ≤0.000", "AUROC – none failed"]
    empty = shown(summary.groups_table([group([], [], "[/b] \x1b[2J")]))
    assert empty.splitlines()[1].split() == ["[/b]", "␛[2J", "0", "0", *["–"] * 7]


@pytest.mark.parametrize(
    "p, y, words",
    [
        ([], [], "No graded episode"),
        ([0.9], [0], "too few"),
        ([0.9, 0.8] * 30, [1, 0] * 30, "Overconfident on average. Tells its passes"),
        ([0.1, 0.2] * 30, [1, 0] * 30, "Underconfident on average. More confident when it fails"),
        ([0.4, 0.6] * 30, [1, 1, 0, 0] * 15, "No clear bias either way. No clear sign"),
    ],
)
def test_the_reading_claims_only_what_the_intervals_allow(p, y, words):
    assert words in summary.reading(group(p, y))
