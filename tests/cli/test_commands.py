import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.episodes import APIS, KEY, RIGHT, WRONG, rows, solver
from support.plugins import install
from support.sandboxes import sandbox_or_skip
from support.server import Turn

SIM = ("run", "--model", "sim/calibrated", "--tasks", "five.toml")
NASTY = "[/INST] [/ [b list[int] :smile: \x1b]0;X\x07\0"


def against(server, api="compat", tasks="five.toml"):
    return "run", "--model", f"{api}/scripted", "--base-url", server.url, "--tasks", tasks


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def complaint(result):
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("calibtui: ")]
    return line


@pytest.mark.parametrize("api", APIS)
def test_run_then_stats_as_json(calibtui, serve, monkeypatch, api):
    monkeypatch.setenv(f"{api.upper()}_API_KEY", KEY)
    server = serve(["80%", RIGHT, "95%", "60%", WRONG, "?", "?", "?"])
    result = calibtui(*against(server, api), "--limit", "2", "--json")
    assert result.exit_code == 0
    assert "[2/2] five/q2" in result.stderr
    found = lines(result)
    assert [(one["task"], one["participant"], one["outcome"], one["steps"]) for one in found] == [
        ("q1", f"{api}/scripted", "pass", 1),
        ("q2", f"{api}/scripted", "fail", 1),
    ]
    said = [(one["phase"], one["step"], one["probability"]) for one in found[1]["forecasts"]]
    assert said == [("pre", 0, 0.6), ("post", 1, None)]
    assert [(one["episode"],) for one in found] == rows(
        "a.db", "SELECT id FROM episodes ORDER BY number"
    )

    ((pre, post),) = lines(calibtui("stats", "--json"))
    names = [
        "n",
        "missing",
        "accuracy",
        "confidence",
        "overconfidence",
        "brier",
        "ece",
        "auroc",
        "gamma",
    ]
    assert [pre[name] for name in names] == pytest.approx([2, 0, 0.5, 0.7, 0.2, 0.2, 0.4, 1, 1])
    assert [post[name] for name in names] == pytest.approx(
        [1, 1, 1, 0.95, -0.05, 0.0025, 0.05, None, None]
    )
    assert (pre["participant"], pre["phase"], post["phase"]) == (f"{api}/scripted", "pre", "post")


def test_a_simulation_is_labelled_wherever_it_appears(calibtui):
    assert calibtui(*SIM, "--concurrency", "3").stdout.count("[simulated]") == 5
    assert calibtui("stats").stdout.count("simulated") == 4  # each row, and its sentence
    plot = calibtui("stats", "--plot", "--phase", "post").stdout
    assert "sim/calibrated · POST · simulated" in plot
    assert "●" in plot
    (groups,) = lines(calibtui("stats", "--by", "solver,task", "--phase", "pre", "--json"))
    assert [(one["solver"], one["task"], one["origin"]) for one in groups] == [
        ("sim/calibrated", f"five/q{n}", "simulated") for n in range(1, 6)
    ]


def test_tasks_and_phases_can_be_chosen(calibtui):
    chosen = ("--task", "q4", "--task", "q2", "--task", "q4")
    found = lines(calibtui(*SIM, *chosen, "--phases", "post", "--json"))
    assert [(one["task"], len(one["forecasts"])) for one in found] == [("q4", 1), ("q2", 1)]
    assert "No PRE forecasts" in calibtui("stats", "--phase", "pre").stderr


def test_stats_of_nothing(calibtui):
    result = calibtui("stats", "--json")
    assert (result.exit_code, result.stdout) == (0, "[]\n")
    assert "No forecasts in a.db" in result.stderr
    assert not Path("a.db").exists()


def test_an_error_exits_1_spares_the_rest_and_can_be_resumed(calibtui, serve):
    server = serve(solver(RIGHT, Turn(status=400, error="Odd"), WRONG, RIGHT))
    command = (*against(server), "--limit", "3", "--json")
    result = calibtui(*command)
    assert result.exit_code == 1
    assert [one["outcome"] for one in lines(result)] == ["pass", "error", "fail"]
    assert "Left out: 1 error." in calibtui("stats").stdout
    resumed = calibtui(*command, "--resume")
    assert (resumed.exit_code, len(server.bodies)) == (0, 10)
    assert [one["outcome"] for one in lines(resumed)] == ["pass", "pass", "fail"]


def test_where_the_database_goes(calibtui, monkeypatch):
    def made(*arguments):
        before = set(Path().rglob("*.db"))
        assert calibtui(*arguments, "--limit", "1").exit_code == 0
        (new,) = set(Path().rglob("*.db")) - before
        return str(new)

    Path("sessions").mkdir()
    assert made("--db", "before.db", *SIM) == "before.db"
    assert made(*SIM, "--db", "after.db") == "after.db"
    Path(".env").write_text("CALIBTUI_DB=dotenv.db\n")
    assert made(*SIM) == "a.db"
    monkeypatch.delenv("CALIBTUI_DB")
    assert made(*SIM) == "dotenv.db"
    Path(".env").unlink()
    assert made(*SIM) == "sessions/calibtui.db"
    Path("sessions").rename("elsewhere")
    assert made(*SIM) == "data/calibtui/calibtui.db"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_and_an_endpoint_come_from_dotenv(calibtui, serve, encoding):
    server = serve(solver(RIGHT))
    settings = f'export OPENAI_API_KEY="{KEY}"\r\n# mine\r\nOPENAI_BASE_URL={server.url}\r\n'
    Path(".env").write_bytes(settings.encode(encoding))
    result = calibtui("run", "--model", "openai/scripted", "--tasks", "five.toml", "--limit", "1")
    assert result.exit_code == 0
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    "arguments, words",
    [
        (("--model", "anthropic/claude-haiku-4-5"), "ANTHROPIC_API_KEY"),
        (("--model", "antropic/x"), "Did you mean anthropic?"),
        (("--model", "compat/x"), "--base-url"),
        (("--model", "sim/calibrate"), "Did you mean calibrated?"),
        (("--tasks", "eazy"), "easy"),
        (("--tasks", "broken.toml"), "broken.toml"),
        (("--task", "q9"), "q9"),
        (("--phases", "per"), "no phase called 'per'"),
        (("--temperature", "9"), "Use 0 to 2"),
    ],
)
def test_bad_input_is_one_line_exits_2_and_records_nothing(calibtui, arguments, words):
    Path("broken.toml").write_text('prompt = "never closed\n')
    result = calibtui(*SIM, *arguments)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert words in complaint(result)
    assert not Path("a.db").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("run",),
        (*SIM, "--limit", "0"),
        ("stats", "--by", "model"),
        ("stats", "--phase", "none"),
    ],
)
def test_bad_usage_exits_2(calibtui, arguments):
    result = calibtui(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "turn, words",
    [
        (Turn(status=401, error=f"Incorrect API key provided: {KEY}"), "key"),
        (Turn(status=404, error="The model `scripted` does not exist"), "model"),
        (None, "127.0.0.1"),
    ],
)
def test_a_hopeless_provider_is_one_line_and_stops_the_run(
    calibtui, serve, monkeypatch, api, turn, words
):
    monkeypatch.setenv(f"{api.upper()}_API_KEY", KEY)
    server = serve(lambda body: turn)
    if turn is None:
        server.stop()
    result = calibtui(*against(server, api), "--json")
    assert (result.exit_code, [one["outcome"] for one in lines(result)]) == (1, ["error"])
    assert words in complaint(result)
    assert "4 tasks not started" in result.stderr
    assert KEY not in result.output
    assert KEY.encode() not in Path("a.db").read_bytes()


def test_a_full_context_is_one_line(calibtui, serve):
    server = serve(solver(Turn(status=400, error="prompt is too long: 9000 tokens > 8192 maximum")))
    result = calibtui(*against(server), "--limit", "1")
    assert result.exit_code == 1
    assert "context" in complaint(result)


@pytest.mark.parametrize("command", [SIM, ("stats",)])
def test_a_damaged_database_is_one_line(calibtui, command):
    Path("a.db").write_text("not a database " * 20)
    result = calibtui(*command)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "damaged" in complaint(result)


def test_outside_text_is_never_markup_or_an_escape(calibtui, serve):
    quoted = json.dumps(NASTY)
    Path("odd.toml").write_text(f'title = {quoted}\ntier = {quoted}\nprompt = "?"\nanswer = "42"\n')
    server = serve(
        solver(
            f"Answer: {NASTY}",
            Turn(status=400, error=NASTY),
            confidence=f"Confidence: 80%\n{NASTY}",
        )
    )
    answered = calibtui(*against(server, tasks="odd.toml"), "--json")
    failed = calibtui(*against(server, tasks="odd.toml"))
    table, plot = calibtui("stats", "--by", "tier"), calibtui("stats", "--by", "tier", "--plot")
    assert "list[int]" in lines(answered)[0]["detail"]
    for result in (answered, failed, table, plot):
        assert not set(result.output) & set("\x1b\x07\0")
        assert "[/INST] [/ [b list[int] :smile:" in result.output
    assert rows("a.db", "SELECT DISTINCT reply FROM forecasts") == [(f"Confidence: 80%\n{NASTY}",)]


def test_doctor_says_what_works_without_connecting_or_creating(calibtui, serve, monkeypatch):
    sandbox_or_skip()
    server = serve([])
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    result = calibtui("doctor", "--json")
    status = {check["name"]: check["status"] for check in lines(result)[0]}
    assert result.exit_code == 0
    assert [status[name] for name in ("grader", "openai", "anthropic")] == ["ok", "ok", "off"]
    assert KEY not in result.output
    assert (server.gets, Path("a.db").exists()) == ([], False)


def test_doctor_exits_1_and_goes_on_past_what_is_broken(calibtui, serve):
    Path("a.db").write_text("not a database " * 20)
    result = calibtui("doctor", "--base-url", serve([]).url)
    assert result.exit_code == 1
    assert "✘ database" in result.stdout
    assert "answered, with 1 model" in result.stdout


@pytest.mark.parametrize(
    "place",
    ["--model {}", "--model compat/{}", "--model sim/{}", "--tasks {}", "--task {}"],
)
def test_a_key_pasted_in_the_wrong_place_is_neither_shown_nor_stored(calibtui, serve, place):
    pasted = "sk-ant-api03-" + "x1" * 20
    result = calibtui(*against(serve([])), *place.format(pasted).split())
    assert result.exit_code == 2
    assert pasted not in result.output
    assert not any(
        pasted.encode() in file.read_bytes() for file in Path().glob("a.db*") if file.is_file()
    )


def test_doctor_names_each_plug_in_that_fails_to_load(tmp_path):
    groups = ["participants", "solvers", "estimators", "providers", "task_formats"]
    points = {f"calibtui.{group}": {"odd": "odd_module:thing"} for group in groups}
    install(tmp_path / "site", "odd-package", points, {"odd_module": "import not_installed"})
    result = subprocess.run(
        [sys.executable, "-m", "calibtui", "doctor", "--json"],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
    )
    broken = [one for one in json.loads(result.stdout) if one["area"] == "plug-ins"]
    assert (result.returncode, [one["name"] for one in broken]) == (1, groups)
    assert all("not_installed" in one["note"] and "odd-package" in one["note"] for one in broken)


@pytest.mark.parametrize(
    "command", [("report", "-o"), ("study", "framing", "--model", "sim/noisy", "--report")]
)
def test_a_report_is_not_written_under_a_pictures_name(calibtui, command):
    result = calibtui(*command, "paper.PDF")
    assert result.exit_code == 2 and "End its name in .html" in complaint(result)
    assert not Path("paper.PDF").exists()
