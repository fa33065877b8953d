import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.billing import fix_worst_case
from support.episodes import rows
from support.games import ACCEPT, DECLINE, RIGHT, WRONG, player, position_in, riddles
from support.server import Turn


def against(server, contracts="3"):
    where = "--base-url", server.url, "--tasks", riddles(), "--contracts", contracts
    return "game", "--model", "compat/scripted", *where, "--json"


def test_a_game_as_json_then_its_debrief(calibtui, serve):
    command = against(serve([ACCEPT, RIGHT, DECLINE, ACCEPT, WRONG, WRONG]))
    result = calibtui(*command)
    game = json.loads(result.stdout)
    assert (result.exit_code, game["profit"]) == (0, 0)
    assert [(c["probability"], c["accepted"], c["outcome"]) for c in game["contracts"]] == [
        (0.8, True, "pass"),
        (0.2, False, "unattempted"),
        (0.8, True, "fail"),
    ]
    assert json.loads(calibtui("stats", "--json").stdout) == []
    assert (
        "1 contract declined and never tried" in calibtui("stats", "--include", "contract").stdout
    )

    again = json.loads(calibtui(*command, "--resume", "--attempt-declined").stdout)
    assert (again["game"], again["contracts"][1]["outcome"]) == (game["game"], "fail")
    [found] = json.loads(calibtui("debrief", game["game"][:8], "--json").stdout)
    assert (found["participant"], found["counts"]["accepted"]) == ("compat/scripted", 2)
    assert "1 live game of 3 contracts" in calibtui("debrief").stdout
    assert "Where was profit lost?" in calibtui("debrief", "--plot").stdout
    assert "No finished games" in calibtui("debrief", "--model", "sim/expert").stderr


def test_all_patterns_after_a_solving_pass_under_a_cap(calibtui, serve, monkeypatch):
    fix_worst_case(monkeypatch, 100, 20)
    server = serve(player())
    command = *against(server, "2"), "--balanced", "--games", "all", "--concurrency", "2"
    assert calibtui(*command).exit_code == 2
    capped = calibtui(*command, "--solve", "--token-cap", "1900")
    assert (capped.exit_code, "The cap of 1.9k tokens" in capped.stderr) == (1, True)
    done = calibtui(*command, "--resume")
    assert sorted(json.loads(line)["profit"] for line in done.stdout.splitlines()) == [-2, 0, 0, 2]
    assert len(server.bodies) == 12 + 8


def test_an_answer_forced_by_a_schema_is_said_to_be(calibtui, serve):
    forced = '{"confidence": 0, "decision": "decline"}'
    result = calibtui(*against(serve(["Hm.", "Hm.", forced, DECLINE]), "2"))
    assert [one["constrained"] for one in json.loads(result.stdout)["contracts"]] == [True, False]
    assert "In 1 contract, only a schema" in result.stderr
    assert "In 1 contract, only a schema" in calibtui("debrief").stdout
    assert json.loads(calibtui("debrief", "--json").stdout)[0]["constrained"] == 1


def test_a_void_contract_is_reported_and_is_an_error(calibtui, serve):
    result = calibtui(*against(serve([Turn(status=400, error="Filtered")]), "1"))
    assert (result.exit_code, json.loads(result.stdout)["profit"]) == (1, 0)
    assert "Filtered" in result.stderr


def test_kill_in_an_attempt_then_resume(calibtui, serve):
    server = serve([ACCEPT, RIGHT, ACCEPT, Turn("Answ", hang=True), WRONG, DECLINE])
    command = against(server)
    with subprocess.Popen([sys.executable, "-m", "calibtui", *command]) as process:
        try:
            assert server.hanging.wait(60)
            rival = calibtui(*command, "--resume")
        finally:
            process.kill()
    assert (rival.exit_code, "being played elsewhere" in rival.stderr) == (2, True)
    game = json.loads(calibtui(*command, "--resume").stdout)
    assert [contract["payoff"] for contract in game["contracts"]] == [1, -1, 0]
    assert [position_in(body) for body in server.bodies] == [1, None, 2, None, None, 3]
    assert rows("a.db", "SELECT count(*) FROM episodes") == [(2,)]


def test_a_person_is_sent_to_the_app_and_nothing_is_stored(calibtui):
    result = calibtui("game", "--model", "human/ada", "--tasks", "prints")
    assert (result.exit_code, "only answer in the app" in result.stderr) == (2, True)
    assert not Path("a.db").exists()


@pytest.mark.parametrize(
    "options",
    [
        "--games all",
        "--games many",
        "--games 0",
        "--games all --balanced --contracts 20",
        "--solve",
        "--penalty -1",
        "--max-cost 0",
        "--max-cost 1 --token-cap 5",
        "--contracts 41",
        "--opponent human/ada",
    ],
)
def test_bad_options_get_one_line(calibtui, options):
    result = calibtui("game", "--model", "sim/expert", "--tasks", "prints", *options.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
