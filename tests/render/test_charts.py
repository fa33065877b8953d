import pytest
from rich.console import Console
from support.frames import observations_of

from calibtui._forecasts.groups import measure_group
from calibtui._render import figures
from calibtui._render.palette import DARK
from calibtui._render.reliability import MARK, bin_label, reliability_diagram
from calibtui._stats.summary import summarize


def drawn(p, y, width=44, height=14):
    bins = summarize(p, y, intervals=False).bins
    return reliability_diagram(bins, width, height, DARK).plain.splitlines()


def marks(lines):
    """Each mark as (stated, passed), read off the axes to the nearest tenth."""
    plot = [line[4:] for line in lines[: next(i for i, x in enumerate(lines) if "└" in x)]]
    return sorted(
        (round(column / 39, 1), round(1 - row / (len(plot) - 1), 1))
        for row, line in enumerate(plot)
        for column, cell in enumerate(line)
        if cell == MARK
    )


def group(p, y, participant="model"):
    return measure_group({"participant": participant}, observations_of(p, y))


def shown(renderable):
    console = Console(width=200, color_system=None)
    with console.capture() as capture:
        console.print(renderable)
    return capture.get()


def test_two_bins_are_exactly_two_marks_in_their_places():
    lines = drawn([0.2, 0.8, 0.8], [0, 1, 0])
    assert marks(lines) == [(0.2, 0), (0.8, 0.5)]
    assert lines[-1].split() == ["n", "1", "2"]


def test_ten_rows_at_one_draw():
    lines = drawn([1] * 10, [1] * 10)
    assert (marks(lines), lines[-1].split()) == ([(1, 1)], ["n", "10"])


def test_nothing_draws_as_empty_axes():
    assert marks(drawn([], [])) == []


@pytest.mark.parametrize("size", [(16, 6), (24, 9), (56, 16), (150, 40)])
def test_no_mark_is_hidden_and_the_chart_fits(size):
    p = [0, 0.199, 0.2, 0.399, 0.4, 0.599, 0.6, 0.799, 0.899, 0.9]
    lines = drawn(p, [1] * 10, *size)
    assert "".join(lines).count(MARK) == 10
    assert max(map(len, lines)) <= size[0]
    assert len(lines) <= size[1]


def test_bins_are_named_by_what_they_hold():
    bins = summarize([0, 0.3, 0.95, 1], [1, 1, 1, 0]).bins
    assert [bin_label(one) for one in bins] == ["0–9%", "30–39%", "90–100%"]


def test_undefined_figures_are_dashes_and_ece_stands_beside_its_floor():
    table = shown(figures.figures_table(group([1] * 10, [1] * 10), DARK))
    lines = [" ".join(line.split()) for line in table.splitlines()]
    assert lines[-2:] == ["ECE 0.000 noise ≤0.000", "AUROC – none failed"]
    empty = shown(figures.groups_table([group([], [], "[/b] \x1b[2J")], DARK))
    assert empty.splitlines()[1].split() == ["[/b]", "␛[2J", "0", "0", *["–"] * 8]


@pytest.mark.parametrize(
    "p, y, words",
    [
        ([], [], "No graded episode"),
        ([0.9], [0], "too few"),
        ([0.9, 0.8] * 30, [1, 0] * 30, "Overconfident on average. Tells its passes"),
        ([0.1, 0.2] * 30, [1, 0] * 30, "Underconfident on average. More confident when it fails"),
        ([0.4, 0.6] * 30, [1, 1, 0, 0] * 15, "No clear bias either way. Not shown"),
    ],
)
def test_the_reading_claims_only_what_the_intervals_allow(p, y, words):
    assert words in figures.reading(group(p, y))
