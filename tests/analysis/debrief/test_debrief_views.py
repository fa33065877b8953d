import io
import json
import re

import pytest
from msgspec.structs import replace
from rich.console import Console
from support.debrief_games import game, play

from calibtui._analysis.figure import Axis, Blank, Plot, Series
from calibtui._analysis.views.debrief.measures import debrief, debrief_record
from calibtui._analysis.views.debrief.panels import PANELS
from calibtui._analysis.views.debrief.sentences import findings
from calibtui._analysis.views.debrief.wealth import wealth_figure
from calibtui._render.palette import DARK
from calibtui._render.tables import draw_table
from calibtui._render.terminal import draw_figure

CASES = {
    "empty": [],
    "not begun": [[], game((None, None, None))],
    "one contract": [game((0.7, True, "pass"))],
    "one game": play(1, 3, slips=0.2, hindsight=False),
    "all declined": play(12, margin=1, hindsight=False),
    "all missing": [game(*[(None, None, "unattempted")] * 9)] * 2,
    "no forecasts": [game(*[(None, True, "fail")] * 3)],
    "no decisions": [game(*[(0.5, None, "pass")] * 3)],
    "all void": [game(*[(0.5, True, "error")] * 3)],
    "one class": [game(*[(1.0, True, "pass")] * 9)] * 12,
    "many": play(40, margin=0.1),
    "varied": play(12, stakes=[(1.0, 3.0), (2.5, 1.0), (0.7, 0.0)], margin=0.1),
    "large stakes": play(30, stakes=[(1e6, 1e6)], margin=0.3),
    "small stakes": play(12, stakes=[(0.001, 0.002)]),
}


def printed(answer, width):
    console = Console(file=io.StringIO(), width=width)
    console.print(draw_table(answer.table, DARK))
    return console.file.getvalue() + " ".join(answer.notes)


def chart_of(panel, d, width, height):
    return draw_figure(panel.answer(d).figure, width, height, DARK)


def wealth_chart(ledgers, length, width, height):
    return draw_figure(wealth_figure(ledgers, length), width, height, DARK)


def baselines(contracts):
    """The wealth in which each line ends, if it reaches the game's end."""
    lines = wealth_figure({"you": contracts}, len(contracts)).series[1:]
    return {one.name.split()[0]: one.y[-1] for one in lines if one.x[-1] == len(contracts)}


def assert_fills(chart, width, height):
    assert [line.cell_len for line in chart.split("\n", allow_blank=True)] == [width] * height


@pytest.mark.parametrize("case", CASES)
def test_every_view_draws_any_data(case):
    d = debrief(CASES[case])
    json.dumps(debrief_record(d), allow_nan=False)
    words = findings(d)
    for view in PANELS:
        for width, height in ((40, 8), (100, 26)):
            chart = chart_of(view, d, width, height)
            assert_fills(chart, width, height)
            assert "…" not in chart.plain
            assert "n=" in chart.plain or chart.plain.strip().endswith(".")
        table = printed(view.answer(d), 76)
        assert table == printed(view.answer(d), 200)
        assert "n = " in table
        assert view.sentence(d).endswith(".")
        words += [table, view.sentence(d)]
    assert not re.search(r"\b(nan|None|inf)\b", " ".join(words))


def test_figures_from_accepted_contracts_alone_say_so():
    d = debrief(play(12, hindsight=False))
    for view in (one for one in PANELS if one.name in ("Losses", "AUROC")):
        assert "accepted only" in chart_of(view, d, 40, 8).plain
        assert "accepted contracts alone" in " ".join(printed(view.answer(d), 76).split())
        assert "accepted contracts alone" in view.sentence(d)


def test_no_policy_is_credited_with_contracts_that_were_never_tried():
    d = debrief([game((0.9, True, "pass"), (0.8, True, "pass"), (0.7, False, "unattempted"))])
    table = " ".join(printed(PANELS[0].answer(d), 76).split())
    assert "profit on these 2" in table
    assert "always accept unknown" in table
    assert "On those 2 only, accepting above 50% would have made +2" in PANELS[0].sentence(d)
    assert not chart_of(PANELS[0], d, 60, 12).plain.splitlines()[0].strip()


def test_an_empty_view_gives_its_reason_once():
    d, view = debrief([game(*[(0.9, True, "pass")] * 4)]), PANELS[-1]
    found = view.answer(d)
    assert found.sentence.startswith("No utility curve")
    assert found.figure == Blank(found.sentence)  # which a front end shows once
    assert not found.table.rows


@pytest.mark.parametrize("height", [6, 7, 9, 12, 25])
@pytest.mark.parametrize("span", [(-1, 1), (-9, 4), (0, 1), (-0.03, 0.21), (0, 45_000), (3, 3)])
def test_a_mark_stands_on_the_row_of_its_tick(height, span):
    def rows(ys):
        plot = Plot(Axis("", (0, 30)), Axis("", span), [Series("", range(len(ys)), ys)])
        text = draw_figure(plot, 60, height, DARK, bare=True).plain
        return [
            line for line in text.replace("−", "-").replace(",", "").splitlines() if "┤" in line
        ]

    ticks = [float(line.split("┤")[0]) for line in rows(span)]
    assert len(ticks) >= 2
    inside = [tick for tick in ticks if span[0] <= tick <= span[1]]
    for line in rows(inside or span):
        if float(line.split("┤")[0]) in inside:
            assert line.count("●") == 1


def test_baselines_by_hand():
    rows = (0.9, True, "pass"), (0.8, False, "pass"), (0.2, True, "fail"), (0.9, True, "error")
    found = baselines(game(*rows, (0.1, False, "fail"), reward=3.0, penalty=2.0))
    assert found == {"always": 2, "never": 0, "following": 6, "best": 6}


def test_a_baseline_never_guesses_an_outcome():
    unknown = {"never": 0}
    won = 0.9, True, "pass"
    assert baselines(game(won, (0.2, False, "unattempted"), won)) == unknown | {"following": 2}
    assert baselines(game(won, (0.8, False, "unattempted"))) == unknown


def plot_area(chart):
    return "".join(re.findall("[┤│](.*)", chart.plain.split("└")[0]))


def test_always_accept_stops_at_the_first_unknown_outcome():
    rows = (0.9, False, "fail"), (0.9, False, "fail"), (0.9, False, "unattempted")
    chart = wealth_chart({"you": game(*rows, (0.9, True, "pass"))}, 9, 60, 12)
    assert plot_area(chart).count("+") == 2
    assert "best" not in chart.plain
    assert "forecasts" not in chart.plain


def test_outcomes_kept_from_the_player_are_not_drawn_before_the_end():
    def drawn(outcome, length):
        first, second = game((0.9, True, "pass"), (0.6, False, outcome))
        return wealth_chart({"you": [first, replace(second, hindsight=True)]}, length, 60, 12)

    assert drawn("pass", 9) == drawn("fail", 9) == drawn("error", 9)
    assert drawn("pass", 2) != drawn("fail", 2)


def test_coinciding_lines_do_not_hide_a_player():
    wins = game(*[(0.9, True, "pass")] * 4)
    assert plot_area(wealth_chart({"you": wins}, 9, 44, 12)).count("●") == 5
    together = wealth_chart({"you": wins, "rival": wins}, 9, 44, 12)
    assert plot_area(together).count("◉") == 5
    assert "◉ both" in together.plain


@pytest.mark.parametrize("turns", [0, 1, 9])
def test_the_wealth_chart_fits_with_its_whole_legend(turns):
    ledgers = {"[b]\x1b]0;a long name" * 3: play(1)[0][:turns], "模型" * 9: play(1, 1)[0][:turns]}
    chart = wealth_chart(ledgers, 9, 40, 8)
    assert_fills(chart, 40, 8)
    assert "\x1b" not in chart.plain
    assert "[b]" in chart.plain
    assert "never" in chart.plain
