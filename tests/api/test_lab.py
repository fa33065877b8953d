"""calibtui.Lab, as a script or a notebook uses it."""

import asyncio
import inspect
import json
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.episodes import KEY, RIGHT, WRONG, rows, solver
from support.server import Server, Turn
from support.shared import ROOT

import calibtui
from calibtui._api.calls import options_of
from calibtui._cli.main import main

SIM = {"model": "sim/calibrated", "tasks": "five.toml"}
# The Lab has the database, and a call returns what the rest of these would print.
NOT_KEYWORDS = {"db", "json", "tables", "plot", "copy"}


@pytest.fixture
def lab(private_environment, monkeypatch):
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0")
    tasks = [f'[[task]]\nid = "q{n}"\nprompt = "Riddle {n}"\nanswer = "42"\n' for n in range(1, 6)]
    Path("five.toml").write_text("".join(tasks))
    with calibtui.Lab("a.db") as lab:
        yield lab


@pytest.fixture
def served():
    """Give the keywords that run five.toml against a script, and its server."""
    with ExitStack() as servers:

        def serve(script, model="compat/scripted"):
            server = servers.enter_context(Server(script))
            return {"model": model, "tasks": "five.toml", "base_url": server.url}, server

        yield serve


def printed(*words):
    result = CliRunner().invoke(main, [*words, "--json", "--db", "a.db"], catch_exceptions=False)
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("method", "command"),
    [
        *[(name, name) for name in ("run", "fork", "ask", "game", "study", "analyse", "debrief")],
        ("people", "people results"),
        ("episodes", "history"),
    ],
)
def test_every_option_of_a_command_is_a_keyword(method, command):
    keywords = inspect.signature(getattr(calibtui.Lab, method)).parameters
    assert options_of(command).keys() - NOT_KEYWORDS - keywords.keys() == set()


def test_every_option_of_run_reaches_the_episode_as_the_command_would_store_it(lab):
    Path("q.txt").write_text("{framing} Sure?")
    settings = {"phases": "pre,post", "mid_every": 2, "variant": "expert", "scale": "yes-no"}
    settings |= {"template": "q.txt", "temperature": 1, "top_p": 0.5, "seed": 3, "tools": "text"}
    settings |= {"reasoning": "low", "max_steps": 4, "max_tokens": 99, "max_episode_cost": 2}
    lab.run(**SIM, task="q2", inline=True, track_record=True, **settings)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in (SIM | settings).items()]
    printed("run", *flags, "--task=q2", "--inline", "--track-record")
    ((task, count),) = rows("a.db", "SELECT task, count(*) FROM episodes GROUP BY task, condition")
    assert (task, count) == ("q2", 2)


def test_a_run_returns_its_episodes_and_can_be_read_back(lab, served, capsys):
    options, _ = served(["80%", Turn(RIGHT, "Hmm."), "95%", "60%", WRONG, "?", "?", "?"])
    first, second = episodes = lab.run(**options, limit=2)
    assert [(one.task, one.outcome) for one in episodes] == [("q1", "pass"), ("q2", "fail")]
    assert [(one.phase, one.probability) for one in second.forecasts] == [
        ("pre", 0.6),
        ("post", None),
    ]
    out, err = capsys.readouterr()
    assert (out, err.startswith("2 episodes to run."), "Spent " in err) == ("", True, True)

    assert (lab.episodes(), lab.episodes("outcome:fail")) == ([second, first], [second])
    assert lab.episode(first.id[:8]) == first
    entries = [(one.kind, one.text) for one in lab.transcript(first)]
    assert entries[2:] == [
        ("forecast", "80%"),
        ("reasoning", "Hmm."),
        ("reply", RIGHT),
        ("forecast", "95%"),
        ("outcome", "pass"),
    ]
    assert entries[1][0] == "task" and "Riddle 1" in entries[1][1]


def test_fork_and_ask(lab):
    (episode,) = lab.run(model="sim/skill=1", tasks=Path("five.toml"), limit=1)
    assert episode.labels == ("simulated",)
    dry = lab.fork(episode, step=0, rollouts=3, dry_run=True)
    assert (dry.chances, dry.estimate.jobs, len(lab.episodes())) == ((), 3, 1)
    (chance,) = lab.fork(episode.id, step=0, rollouts=4).chances
    assert (chance.stated, chance.chance, chance.rollouts) == (1, 1, 4)
    assert chance.low == pytest.approx(0.5101, abs=1e-4)
    (changed,) = lab.fork(episode, step=0, rollouts=2, model="sim/skill=0").chances
    assert (changed.chance, changed.changes) == (0, ("model sim/skill=0",))
    answers = lab.ask(episode, every=1, observer="sim/skill=0.4")
    assert [(one.step, one.probability, one.observer) for one in answers] == [
        (0, 0.4, True),
        (1, 0.4, True),
    ]
    assert [one.forecast for one in lab.transcript(episode)[-2:]] == answers


def test_games_and_their_debrief(lab):
    games = lab.game(**SIM, contracts=3, games=2, opponent="sim/skill=1", seed=1)
    assert [one.participant for one in games] == ["sim/calibrated", "sim/skill=1"] * 2
    assert [(one.profit, len(one.contracts)) for one in games[1::2]] == [(3, 3)] * 2
    (answer,) = lab.debrief(model="sim/skill=1")
    assert [answer.values] == printed("debrief", "--model", "sim/skill=1")
    assert "simulated" in answer.title and answer.sentence and answer.table
    assert len(lab.debrief(games[0])) == 2


def test_a_study_runs_only_what_is_left(lab):
    Path("mine.toml").write_text('name = "m"\nmodels = ["sim/expert"]\ntasks = ["five.toml"]\n')
    dry = lab.study("mine.toml", dry_run=True)
    assert (dry.jobs, dry.done, Path("a.db").exists()) == (5, 0, False)
    assert lab.study(Path("mine.toml")).done == 5
    again = lab.study("mine.toml", repeats=2)
    assert (again.estimate.jobs, again.done, sum(again.outcomes.values())) == (5, 10, 10)


def test_a_study_gives_its_figures_and_its_report(lab):
    study = 'name = "m"\nmodels = ["sim/expert"]\ntasks = ["five.toml"]\n'
    Path("mine.toml").write_text(study + '[[figures]]\nview = "calibration"\nphase = "post"\n')
    (figure,) = lab.study("mine.toml", report="m.html").figures
    assert figure.sentence == lab.analyse("calibration", study="m", phase="post").sentence
    assert "sim/expert" in Path("m.html").read_text()


def test_peoples_results_are_the_commands(lab):
    shutil.copy(ROOT / "tests/releases/v1/simulated.db", "a.db")
    answers, record = lab.people(), printed("people", "results")
    assert answers and [one.values for one in answers] == record["baselines"] + record["onlookers"]
    assert all(one.figure.axes for one in answers)
    own = [one.values for one in lab.people(person="scripted-1")]
    assert own and own == printed("people", "results", "--person=scripted-1")


def test_an_analysis_is_the_commands(lab):
    pytest.importorskip("matplotlib")
    lab.run(**SIM)
    answer = lab.analyse("calibration", phase="post", by=["participant", "task_set"], seed=1)
    flags = "--phase=post", "--by=participant,task_set", "--seed=1"
    record = printed("analyse", "calibration", *flags)
    assert (answer.sentence, answer.values) == (record["sentence"], record["values"])
    assert "sim/calibrated" in str(answer.table[0].values())
    assert answer.figure.axes and answer.figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"limt": 2}, "Lab.run has no option limt. Did you mean limit?"),
        ({"limit": 0}, "limit cannot be 0"),
        ({"limit": 2.5}, "limit cannot be 2.5"),
        ({"limit": True}, "limit cannot be True"),
        ({"concurrency": None}, "concurrency cannot be None"),
        ({"variant": "humble"}, "'humility'"),
        ({"inline": "no"}, "Give True or False"),
        ({"model": ["sim/expert", "sim/novice"]}, "Give one name"),
        ({"max_cost": 0}, "The cap cannot be '0'"),
        ({"phases": ["per"]}, "no phase called 'per'"),
        ({"sandbox": "docker"}, "'bubblewrap'"),
    ],
)
def test_bad_input_names_its_cause_and_stores_nothing(lab, options, words):
    with pytest.raises(calibtui.CalibError, match=re.escape(words)):
        lab.run(**SIM | options)
    assert not Path("a.db").exists()


def test_a_missing_argument_and_a_closed_lab_are_refused(lab):
    with pytest.raises(calibtui.CalibError, match="tasks"):
        lab.run(model="sim/expert")
    lab.close()
    with pytest.raises(calibtui.CalibError, match="closed"):
        lab.run(**SIM)


def test_work_that_the_cap_cuts_short_is_not_returned_as_whole(lab, served):
    options, server = served(lambda body: RIGHT)
    options |= {"phases": [], "max_tokens": 20}
    with pytest.raises(calibtui.Stopped, match=r"not started.*resume=True.*max_cost") as stop:
        lab.run(**options, token_cap=1500)
    assert 0 < len(stop.value.partial) < 5
    episodes = lab.run(**options, resume=True)
    assert (episodes[: len(stop.value.partial)], len(server.bodies)) == (stop.value.partial, 5)

    for call, more in ((lab.fork, {"rollouts": 50}), (lab.ask, {"times": 50})):
        with pytest.raises(calibtui.Stopped, match="no room for more"):
            call(episodes[0], step=0, token_cap=2500, **more)


def test_a_game_or_a_study_that_the_cap_stops_raises_too(lab, served):
    options, _ = served(lambda body: "Confidence: 10%\nDecision: decline")
    with pytest.raises(calibtui.Stopped, match="cap"):
        lab.game(**options, contracts=3, games=30, max_tokens=20, token_cap=4000)
    Path("mine.toml").write_text('name = "m"\ntasks = ["five.toml"]\nrepeats = 20\n')
    del options["tasks"]
    with pytest.raises(calibtui.Stopped, match="cap") as stop:
        lab.study("mine.toml", **options, token_cap=12_000)
    assert stop.value.partial.done < stop.value.partial.jobs


def test_an_error_is_an_outcome_and_is_said(lab, served, capsys):
    options, _ = served(solver(RIGHT, Turn(status=400, error="Odd")))
    assert [one.outcome for one in lab.run(**options, limit=2)] == ["pass", "error"]
    assert re.search("1 episode ended in an error.*Odd", capsys.readouterr().err)


def test_a_key_from_dotenv_goes_to_a_base_url_that_is_an_argument(lab, served):
    options, server = served(solver(RIGHT), "openai/scripted")
    calibtui._providers.trust.typed.clear()  # which the server had filled
    Path(".env").write_text(f"OPENAI_API_KEY={KEY}\n")
    try:
        lab.run(**options, limit=1)
    finally:
        calibtui._providers.variables.dotenv.clear()
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"


async def test_calls_work_inside_a_running_event_loop(lab):
    assert asyncio.get_running_loop()
    assert len(lab.run(**SIM, concurrency=2)) == 5


@pytest.mark.parametrize("in_a_loop", [False, True])
def test_ctrl_c_keeps_what_has_finished_and_leaves_the_lab_usable(lab, served, in_a_loop):
    interrupted = threading.Event()

    def script(body):
        if len(server.bodies) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            interrupted.wait(30)
        return RIGHT

    async def cell():
        lab.run(**options, phases="none")

    options, server = served(script)
    with pytest.raises(KeyboardInterrupt):
        asyncio.run(cell()) if in_a_loop else lab.run(**options, phases="none")
    interrupted.set()
    assert [one.outcome for one in lab.episodes()] == ["interrupted", "pass", "pass"]
    assert [one.outcome for one in lab.run(**options, phases="none", resume=True)] == ["pass"] * 5
    assert len(server.bodies) == 6


@pytest.mark.parametrize("progress", [True, False])
def test_the_bar_is_on_stderr_and_can_be_turned_off(lab, capsys, monkeypatch, progress):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    calibtui.Lab("a.db", progress=progress).run(**SIM)
    out, err = capsys.readouterr()
    assert (out, "5 of 5" in err, bool(err)) == ("", progress, progress)


def test_every_public_name_exists_and_is_listed():
    assert all(getattr(calibtui, name) for name in calibtui.__all__)
    assert {*calibtui.__all__} <= {*dir(calibtui)}
    page = (ROOT / "docs/reference/python.md").read_text()
    assert [name for name in calibtui.__all__ if not re.search(rf"\b{name}\b", page)] == []


def test_importing_the_package_loads_no_dependency():
    code = "import sys, calibtui; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "msgspec", "sqlite3", "asyncio", "click", "rich"} & set(loaded)


def test_the_manuals_examples_print_what_they_show(capsys):
    pytest.importorskip("pandas")
    page, names = (ROOT / "docs/reference/python.md").read_text(), {}
    Path("results.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1])
    CliRunner().invoke(main, ["import", "results.csv", "--db", "results.db"])
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"^ *# → (.*)", block, re.M)
    assert Path("calibration.png").exists()
