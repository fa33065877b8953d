import json
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.commands import cli, records
from support.frames import random_frame

from calibtui._analysis import selection
from calibtui._analysis.catalog import VIEWS
from calibtui._analysis.panel import Options
from calibtui._cli import analyse_options
from calibtui._cli.main import main
from calibtui._render import report
from calibtui._render.palette import DARK
from calibtui._render.terminal import draw_figure


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    folder = tmp_path_factory.mktemp("analyse")
    rows = [
        f"{who},t{n},{50 + n * 4},{int(n % 3 > 0)},{['law', 'maths'][n % 2]},{'ab'[n % 2]}"
        for who in ("alpha", "[/b]beta")
        for n in range(12)
    ]
    table = folder / "forecasts.csv"
    table.write_text("\n".join(["participant,task,confidence,correct,domain,condition", *rows]))
    done = CliRunner().invoke(main, ["import", str(table), "--db", str(folder / "a.db")])
    assert done.exit_code == 0, done.output
    return folder / "a.db"


@pytest.fixture
def calibtui(database):
    def run(line):
        arguments = ["--db", str(database), *line.replace("DB", str(database)).split()]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return run


def test_with_no_view_the_questions_are_listed(calibtui):
    listed = calibtui("analyze").stdout
    assert all(view.question in listed for view in VIEWS)
    assert [one["view"] for one in json.loads(calibtui("analyse --json").stdout)] == [
        view.name for view in VIEWS
    ]


def test_an_answer_is_a_chart_a_table_and_a_sentence(calibtui):
    record = json.loads(calibtui("analyse calibration --json").stdout)
    printed = calibtui("analyse Calibration")
    assert printed.exit_code == 0
    assert "┤" in printed.stdout
    assert "[/b]beta" in printed.stdout
    assert record["sentence"] in printed.stdout
    lines = [line.split() for line in printed.stdout.splitlines()]
    assert all(" ".join(row).split() in lines for row in record["table"]["rows"])
    assert "--panel" in printed.stderr


def test_every_filter_and_option_has_a_flag_that_reaches_the_answer(calibtui):
    assert tuple(analyse_options.FILTERS) == selection.FILTERS
    record = json.loads(
        calibtui(
            "analyse calibration --json --participant alpha --domain law,maths --phase POST "
            "--by domain --no-intervals --resample seeds --equal-mass --threshold 70% --seed 3 "
            "--failure-cost 0 --handover-cost 2 --escalate-to alpha --precision 0.1 --promise 10%"
        ).stdout
    )
    assert record["filters"] == {"participant": ["alpha"], "domain": ["law", "maths"]}
    assert record["options"] == {
        "by": ["domain"],
        "intervals": False,
        "resample": "seeds",
        "equal_mass": True,
        "threshold": 0.7,
        "failure_cost": 0,
        "handover_cost": 2,
        "escalate_to": "alpha",
        "precision": 0.1,
        "promise": 0.1,
        "seed": 3,
    }
    assert set(record["options"]) == {field.name for field in fields(Options)}
    assert {row[0] for row in record["table"]["rows"]} == {"law", "maths"}
    assert "12 episodes" in " ".join(record["notes"])


def test_stats_says_when_it_pools_conditions(calibtui):
    assert "--by participant,phase,condition" in calibtui("stats --json").stderr
    assert not calibtui("stats --by domain").stderr


def test_all_panels_give_a_line_of_json_each(calibtui):
    lines = calibtui("analyse calibration --panel all --json --no-intervals").stdout.splitlines()
    assert [json.loads(line)["panel"] for line in lines] == [one.name for one in VIEWS[0].panels]


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("analyse calibraton", "Did you mean calibration?"),
        ("analyse calibration --panel reliabilty", "Did you mean reliability?"),
        ("analyse calibration --participant alpah", "Did you mean alpha?"),
        ("analyse trust --escalate-to alpah", "Did you mean alpha?"),
        ("analyse calibration --by domian", "Did you mean domain?"),
        ("analyse calibration --phase pre,post", "Choose one of pre, mid, post"),
        ("analyse calibration --resample seed", "Did you mean seeds?"),
        ("analyse calibration --threshold 70", "0.7 or 70%"),
        ("analyse calibration --precision 0", "--precision cannot be '0'"),
        ("analyse calibration --failure-cost nan", "--failure-cost cannot be 'nan'"),
        ("analyse calibration --figure a.jpg", ".svg or .png"),
        ("analyse calibration --panel all --figure a.svg", "one chart"),
        ("analyse --figure a.svg", "Name a view"),
        ("analyse calibration --figure DB", "is the database"),
        ("report -o DB", "is the database"),
        ("report -o DB-wal", "is the database"),
        ("report -o absent/r.html", "no folder"),
        ("report -o .", "not an ordinary file"),
        ("report -o r.html --domain lw", "Did you mean law?"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(calibtui, line, wanted):
    result = calibtui(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert wanted in result.stderr
    assert result.stderr.count("\n") == 1
    assert list(Path().iterdir()) == []


def test_the_database_is_safe_behind_a_link(calibtui, database):
    Path("soft.html").symlink_to(database)
    Path("hard.html").hardlink_to(database)
    assert [calibtui(f"report -o {name}.html").exit_code for name in ("soft", "hard")] == [2, 2]


def test_a_figure_says_what_data_it_shows(calibtui):
    assert calibtui("analyse calibration --domain law --figure a.svg").exit_code == 0
    picture = Path("a.svg").read_text(encoding="utf-8")
    assert f"{VIEWS[0].panels[0].title} (imported)" in picture
    assert "Only domain law." in picture


def test_a_report_keeps_its_progress_off_stdout(calibtui, monkeypatch):
    monkeypatch.setattr(report, "VIEWS", VIEWS[1:2])
    result = calibtui("report -o r.html --participant alpha")
    assert (result.exit_code, result.stdout) == (0, "")
    assert result.stderr.startswith("[1/")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "<svg" in page
    assert "beta" not in page


def test_an_absent_database_is_explained_and_not_made():
    result = CliRunner().invoke(main, ["analyse", "calibration", "--db", "none.db"])
    assert result.exit_code == 0
    assert "No forecasts in none.db" in result.stderr
    assert not Path("none.db").exists()


@pytest.mark.parametrize("view", VIEWS, ids=lambda view: view.name)
def test_every_panel_draws_in_the_least_space(view):
    frame = random_frame(5, participants=3, tasks=12)
    for panel in view.panels:
        found, _ = selection.answer(panel, frame, selection.Selection(), Options(intervals=False))
        lines = draw_figure(found.figure, 40, 8, DARK).split("\n")
        assert [line.cell_len for line in lines] == [40] * 8


def test_text_output_loads_no_matplotlib(database):
    program = (
        "import sys; from calibtui._cli.main import main; assert 'numpy' not in sys.modules;"
        "main(sys.argv[1:], standalone_mode=False); assert 'matplotlib' not in sys.modules"
    )
    arguments = ["analyse", "calibration", "--db", str(database)]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, capture_output=True)


def test_filters_take_patterns_and_stats_groups_by_family():
    names = ["anthropic/claude-3", "bedrock/anthropic.claude-4", "openai/gpt-5", "x/[a]"]
    lines = [f"{name},t{task},90,1" for name in names for task in range(3)]
    Path("t.csv").write_text("\n".join(["model,task,confidence,correct", *lines]))
    cli("import", "t.csv")

    def listed(key, *words):
        return [(row[key], row["n"]) for row in records("stats", "--by", key, *words)[0]]

    assert listed("family") == [("[a]", 3), ("claude", 6), ("gpt", 3)]
    assert listed("family", "--participant", "Anthropic/*,*-5") == [("claude", 3), ("gpt", 3)]
    assert listed("participant", "--participant", "*[a]") == [("x/[a]", 3)]
    assert "no participant called 'z*'" in cli("stats", "--participant", "z*", status=2).stderr


@pytest.mark.parametrize("view, size", [("calibration", "3.3x3"), ("ranking", "84x70mm")])
def test_a_figure_is_saved_at_the_size_asked_for(view, size):
    cli("run", "--model", "sim/noisy", "--tasks", "everyday", "--limit", 20)
    cli("analyse", view, "--figure", "f.svg", "--bare", "--size", size)
    found = re.search(r'width="([\d.]+)pt" height="([\d.]+)pt"', Path("f.svg").read_text())
    wanted = [3.3, 3] if size == "3.3x3" else [84 / 25.4, 70 / 25.4]
    assert [float(one) / 72 for one in found.groups()] == pytest.approx(wanted, abs=0.006)
    assert (
        "do not fit" in cli("analyse", view, "--figure", "f.svg", "--size", "1x1", status=2).stderr
    )
