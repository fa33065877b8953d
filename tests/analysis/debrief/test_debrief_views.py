import io
import json
import re

import pytest
from msgspec.structs import replace
from rich.console import Console
from support.debrief_games import game, play

from calibtui._render.chart import Trace, line_chart
from calibtui._render.debrief import VIEWS, debrief, debrief_record, findings
from calibtui._render.palette import DARK
from calibtui._render.wealth import baselines, wealth_chart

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


def printed(table, width):
    console = Console(file=io.StringIO(), width=width)
    console.print(table)
    return console.file.getvalue()


def assert_fills(chart, width, height):
    assert [line.cell_len for line in chart.split("\n", allow_blank=True)] == [width] * height


@pytest.mark.parametrize("case", CASES)
def test_every_view_draws_any_data(case):
    d = debrief(CASES[case])
    json.dumps(debrief_record(d), allow_nan=False)
    words = findings(d)
    for view in VIEWS:
        for width, height in ((40, 8), (100, 26)):
            chart = view.chart(d, width, height, DARK)
            assert_fills(chart, width, height)
            assert "…" not in chart.plain
            assert "n=" in chart.plain or chart.plain.strip().endswith(".")
        table = printed(view.table(d, DARK), 76)
        assert table == printed(view.table(d, DARK), 200)
        assert "n = " in table
        assert view.sentence(d).endswith(".")
        words += [table, view.sentence(d)]
    assert not re.search(r"\b(nan|None|inf)\b", " ".join(words))


def test_figures_from_accepted_contracts_alone_say_so():
    d = debrief(play(12, hindsight=False))
    for view in (one for one in VIEWS if one.name in ("Losses", "AUROC")):
        assert "accepted only" in view.chart(d, 40, 8, DARK).plain
        assert "accepted contracts alone" in " ".join(printed(view.table(d, DARK), 76).split())
        assert "accepted contracts alone" in view.sentence(d)


def test_no_policy_is_credited_with_contracts_that_were_never_tried():
    d = debrief([game((0.9, True, "pass"), (0.8, True, "pass"), (0.7, False, "unattempted"))])
    table = " ".join(printed(VIEWS[0].table(d, DARK), 76).split())
    assert "profit on these 2" in table
    assert "always accept unknown" in table
    assert "On those 2 only, accepting above 50% would have made +2" in VIEWS[0].sentence(d)
    assert not VIEWS[0].chart(d, 60, 12, DARK).plain.splitlines()[0].strip()


def test_an_empty_view_gives_its_reason_once():
    d, view = debrief([game(*[(0.9, True, "pass")] * 4)]), VIEWS[-1]
    shown = view.chart(d, 100, 8, DARK).plain + view.sentence(d) + printed(view.table(d, DARK), 76)
    assert shown.count("No utility curve") == 1
    assert "wealth" not in shown


@pytest.mark.parametrize("height", [6, 7, 9, 12, 25])
@pytest.mark.parametrize("span", [(-1, 1), (-9, 4), (0, 1), (-0.03, 0.21), (0, 45_000), (3, 3)])
def test_a_mark_stands_on_the_row_of_its_tick(height, span):
    def rows(ys):
        trace = Trace("x", "●", DARK.primary, list(enumerate(ys)), line="")
        chart = line_chart([trace], (0, 30), (), 60, height, DARK, y_range=span, y_label=repr)
        return [line for line in chart.plain.splitlines() if "┤" in line]

    ticks = [float(line.split("┤")[0]) for line in rows(span)]
    assert len(ticks) >= 2
    inside = [tick for tick in ticks if span[0] <= tick <= span[1]]
    for line in rows(inside or span):
        if float(line.split("┤")[0]) in inside:
            assert line.count("●") == 1


def test_baselines_by_hand():
    rows = (0.9, True, "pass"), (0.8, False, "pass"), (0.2, True, "fail"), (0.9, True, "error")
    found = baselines(game(*rows, (0.1, False, "fail"), reward=3.0, penalty=2.0))
    assert found == {"always": 2, "never": 0, "own": 6, "oracle": 6}


def test_a_baseline_never_guesses_an_outcome():
    unknown = {"always": None, "never": 0, "oracle": None}
    won = 0.9, True, "pass"
    assert baselines(game(won, (0.2, False, "unattempted"), won)) == unknown | {"own": 2}
    assert baselines(game(won, (0.8, False, "unattempted"))) == unknown | {"own": None}


def plot_area(chart):
    return "".join(
        re.split("[┤│]", line)[1] for line in chart.plain.split("└")[0].splitlines()[:-1]
    )


def test_always_accept_stops_at_the_first_unknown_outcome():
    rows = (0.9, False, "fail"), (0.9, False, "fail"), (0.9, False, "unattempted")
    chart = wealth_chart({"you": game(*rows, (0.9, True, "pass"))}, 9, 60, 12, DARK)
    assert plot_area(chart).count("+") == 2
    assert "oracle" not in chart.plain
    assert "own" not in chart.plain


def test_outcomes_kept_from_the_player_are_not_drawn_before_the_end():
    def drawn(outcome, length):
        first, second = game((0.9, True, "pass"), (0.6, False, outcome))
        return wealth_chart({"you": [first, replace(second, hindsight=True)]}, length, 60, 12, DARK)

    assert drawn("pass", 9) == drawn("fail", 9) == drawn("error", 9)
    assert drawn("pass", 2) != drawn("fail", 2)


def test_coinciding_lines_do_not_hide_a_player():
    wins = game(*[(0.9, True, "pass")] * 4)
    assert plot_area(wealth_chart({"you": wins}, 9, 44, 12, DARK)).count("●") == 5
    together = wealth_chart({"you": wins, "rival": wins}, 9, 44, 12, DARK)
    assert plot_area(together).count("◉") == 5
    assert "◉ both" in together.plain


@pytest.mark.parametrize("turns", [0, 1, 9])
def test_the_wealth_chart_fits_with_its_whole_legend(turns):
    ledgers = {"[b]\x1b]0;a long name" * 3: play(1)[0][:turns], "模型" * 9: play(1, 1)[0][:turns]}
    chart = wealth_chart(ledgers, 9, 40, 8, DARK)
    assert_fills(chart, 40, 8)
    assert "\x1b" not in chart.plain
    assert "[b]" in chart.plain
    assert "never" in chart.plain
