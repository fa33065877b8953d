import json
from pathlib import Path

import pytest
from support.studies import query, write_study

from calibtui._analysis.study_figures import figures_of
from calibtui._experiments.studies.file import read_design
from calibtui._experiments.studies.ready_made import ready_file, ready_made, ready_names

THREE = ("--model", "sim/calibrated", "--model", "sim/noisy", "--model", "sim/novice")
ONE = ("--model", "sim/calibrated")


# `charts` is the least, since some are blank if so small a sample has no pass or no failure.
@pytest.mark.parametrize(
    ("name", "options", "charts"),
    [
        ("ladder", (*ONE, "--limit", "1", "--repeats", "1"), 5),
        ("single-step", (*ONE, "--limit", "1"), 1),
        ("contracts", (*ONE, "--repeats", "2"), 3),
        ("every-step", (*ONE, "--limit", "1"), 2),
        ("framing", (*ONE, "--limit", "8"), 3),
        ("shared-difficulty", (*THREE, "--limit", "12"), 2),
    ],
)
def test_each_runs_by_name_and_ends_in_its_figures(calibtui, name, options, charts):
    ran = calibtui("study", name, *options)
    assert ran.exit_code == 0, ran.stderr
    assert ran.stdout.count("└") >= charts and "simulated" in ran.stdout
    for figure in figures_of(read_design(ready_file(name))):
        assert figure.title in ran.stdout


def test_the_study_of_true_chance_says_what_it_will_measure(calibtui):
    assert (
        "Rollouts: 10 from each step" in calibtui("study", "true-chance", *ONE, "--dry-run").stdout
    )


def test_each_is_listed_and_has_original_benchmarks_under_a_name_of_its_own(calibtui):
    assert [design.name for design in ready_made()] == ready_names()
    listed = json.loads(calibtui("study", "--json").stdout)["ready_made"]
    assert [one["name"] for one in listed] == ready_names() and len(listed) == 7
    for name in ready_names():
        original = read_design(ready_file(name), original=True)
        assert original.name == f"{name}-original" and figures_of(original)
    contracts = read_design(ready_file("contracts"), original=True)
    assert (contracts.repeats, contracts.game.contracts, contracts.pools) == (512, 9, "common")
    assert "Did you mean ladder?" in calibtui("study", "lader").stderr


def test_a_benchmark_that_is_missing_gives_its_command(calibtui, monkeypatch, tmp_path):
    monkeypatch.setenv("CALIBTUI_CACHE", str(tmp_path / "empty"))
    for words in (("single-step", "--original"), ("single-step-original",)):
        refused = calibtui("study", *words, *ONE)
        assert refused.exit_code == 2 and "calibtui tasks add bigcodebench" in refused.stderr


def test_a_copy_is_a_study_of_its_own_and_overwrites_nothing(calibtui):
    assert calibtui("study", "framing", "--copy", "framing.toml").exit_code == 0
    assert read_design(Path("framing.toml")).name == "my-framing"
    assert calibtui("study", "ladder", "--copy", "framing.toml").exit_code == 2
    assert "humility" in Path("framing.toml").read_text()


def test_where_the_file_names_no_model_a_later_one_joins_the_earlier(calibtui):
    Path("open.toml").write_text(
        'name = "open"\ntasks = ["riddles.toml"]\n[original]\ntasks = ["prints"]\nlimit = 3'
    )
    calibtui("study", "open.toml", "--model", "sim/expert", "--limit", "2")
    later = calibtui("study", "open", "--model", "sim/novice")
    assert "no longer asks" not in later.stderr
    assert query("SELECT solver, count(*) FROM episodes GROUP BY 1") == [
        ("sim/expert", 2),
        ("sim/novice", 12),
    ]
    assert "sim/expert [simulated]" in later.stdout
    assert calibtui("study", "open").stdout == later.stdout

    calibtui("study", "open", "--original", "--model", "sim/expert")
    stored = json.loads(calibtui("study", "--json").stdout)["stored"]
    assert {one["name"]: one["done"] for one in stored} == {"open": 14, "open-original": 3}


def test_a_plain_file_ends_in_the_figures_that_stats_gives(calibtui):
    write_study(models=["sim/noisy"], phases=["pre", "post"])
    assert calibtui("study", "study.toml", "--no-figures").stdout == ""
    rows = [line.split()[3:7] for line in calibtui("study", "study.toml").stdout.splitlines()[1:]]
    groups = json.loads(calibtui("stats", "--json").stdout)
    assert [row[:2] for row in rows] == [["PRE", "12"], ["POST", "12"]]
    for row, group in zip(rows, groups, strict=True):
        shown = [float(cell.rstrip("%")) / 100 for cell in row[2:]]
        assert shown == pytest.approx([group["accuracy"], group["confidence"]], abs=0.0051)


def test_no_figure_pools_conditions(calibtui):
    figures = "figures = ['shared', { view = 'calibration', panel = 'scores', phase = 'post' }]"
    write_study(f"{figures}\n[conditions.a]\n[conditions.b]\nvariant = 'expert'", limit=3)
    printed = calibtui("study", "study.toml").stdout
    assert "difficulty · a" in printed and "difficulty · b" in printed
    assert "are pooled" not in printed
    assert "POST forecasts (simulated)" in printed and "sim/expert · expert" in printed


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("'phses'", "Did you mean phases?"),
        ("{ view = 'phases', panel = 'by-stp' }", "Did you mean by-step?"),
        ("{ view = 'ranking', by = ['teir'] }", "Did you mean tier?"),
        ("{ view = 'ranking', phase = 'mid' }", "does not ask for"),
        ("{ view = 'ranking', pannel = 'roc' }", "Did you mean panel?"),
        ("'debrief'", "Only a study of games"),
    ],
)
def test_a_mistake_in_a_figure_is_reported_before_anything_runs(calibtui, entry, words):
    write_study(f"figures = [\n'calibration',\n{entry},\n]", phases=["pre"])
    refused = calibtui("study", "study.toml")
    assert refused.exit_code == 2 and not Path("a.db").exists()
    assert "study.toml, line 7:" in refused.stderr and words in refused.stderr


def test_the_report_of_games_holds_their_debriefs(calibtui):
    write_study("[game]\ncontracts = 2", name="<b>", repeats=2)
    assert calibtui("study", "study.toml", "--report", "r.html").exit_code == 0
    page = Path("r.html").read_text()
    assert "sim/expert (simulated) · riddles · 2 live games" in page and "<b>" not in page


def test_a_studys_report_leads_with_its_own_figures_unless_it_is_filtered(calibtui):
    write_study("figures = [{view = 'ranking', panel = 'roc'}]", name="mine", phases=["pre"])
    assert calibtui("study", "study.toml").exit_code == 0

    def leads(*more):
        assert calibtui("report", "--study", "mine", "-o", "r.html", *more).exit_code == 0
        return 'id="own0"' in Path("r.html").read_text()

    assert leads() and not leads("--participant", "sim/*")
    Path("study.toml").unlink()
    assert not leads()
