import json
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from support.billing import fix_worst_case
from support.server import Server, Turn, last_text
from support.studies import query, write_study

LIVE = "[game]\ncontracts = 2\n"
BALANCED = "[game]\ncontracts = 3\ndealing = 'balanced'\n"


def study(calibtui, *more):
    return calibtui("study", "study.toml", *more)


def is_offer(body):
    return "Decision:" in json.dumps(body["messages"])


def player(body):
    """Model a fails the odd riddles, and b those and riddle 0 too. Each accepts everything."""
    if is_offer(body):
        return Turn("Confidence: 80%\nDecision: accept", usage=(90, 10))
    number = int(last_text(body).split("Riddle ")[1].split(".")[0])
    wrong = number % 2 or (body["model"], number) == ("b", 0)
    return Turn(f"Answer: {42 + wrong}", usage=(90, 10))


def hands(model, column):
    rows = query(
        f"""SELECT j.repeat, k.{column} FROM study_jobs j JOIN contracts k ON k.game = j.job
        WHERE j.model = '{model}' ORDER BY j.repeat, k.position"""
    )
    return [tuple(value for at, value in rows if at == game) for game in dict(rows)]


def test_added_games_and_models_run_only_what_is_new_and_every_pattern_comes_once(calibtui):
    with Server(player, models=("a", "b")) as server:
        write_study(BALANCED, models=["compat/a"], base_url=server.url, repeats=3)
        dry = json.loads(study(calibtui, "--dry-run", "--json").stdout)
        assert (dry["to_run"], dry["to_solve"]) == (3, 12) and not Path("a.db").exists()
        lines = [json.loads(line) for line in study(calibtui, "--json").stdout.splitlines()]
        assert [len(line["contracts"]) for line in lines] == [3, 3, 3]
        assert {line["game"] for line in lines} == {
            job for (job,) in query("SELECT job FROM study_jobs")
        }
        dry = json.loads(study(calibtui, "--dry-run", "--json", "--repeats", "8").stdout)
        assert (dry["to_run"], dry["to_solve"], dry["tokens"]) == (5, 0, 5 * 300)

        write_study(BALANCED, models=["compat/a", "compat/b"], base_url=server.url, repeats=8)
        ran = study(calibtui)
        assert Counter(body["model"] for body in server.bodies) == {"a": 12 + 24, "b": 12 + 24}
    assert len(set(hands("compat/a", "outcome"))) == 8
    assert hands("compat/a", "outcome") == hands("compat/b", "outcome")
    assert ran.stdout.splitlines()[1].split() == [
        *("compat/a", "riddles", "PRE", "24", "50%", "80%", "+30", "+0.00")
    ]
    assert "16 of 16 done" in calibtui("study").stdout


def test_common_pools_give_every_model_the_same_offers(calibtui):
    with Server(player, models=("a", "b")) as server:
        keys = {"models": ["compat/a", "compat/b"], "base_url": server.url, "repeats": 4}
        write_study(BALANCED.replace("3", "6") + "pools = 'common'", **keys)
        small = study(calibtui)
        assert small.exit_code == 2 and "passed 5 and failed 6" in small.stderr
        write_study(BALANCED + "pools = 'common'", **keys)
        assert study(calibtui).exit_code == 0
        assert sum(not is_offer(body) for body in server.bodies) == 24
    assert hands("compat/a", "task") == hands("compat/b", "task")
    assert "q0" not in {task for hand in hands("compat/a", "task") for task in hand}

    write_study(BALANCED, **keys)
    assert "The game of s has changed" in study(calibtui).stderr
    write_study(BALANCED + "pools = 'common'", seed=1, **keys)
    assert "or the seed, have changed" in study(calibtui).stderr


def test_only_chosen_tasks_are_dealt_and_declined_ones_can_be_attempted_later(calibtui):
    keys = {"models": ["sim/threshold=1"], "tasks": ["riddles.toml"], "limit": 3, "repeats": 4}
    write_study(LIVE, **keys)
    study(calibtui)
    assert query("SELECT DISTINCT outcome FROM contracts") == [("unattempted",)]
    write_study(LIVE + "attempt_declined = true", **keys)
    assert "4 of 4 done: 4 played" in study(calibtui).stderr
    assert query("SELECT count(*), sum(hindsight) FROM contracts") == [(8, 8)]
    assert {task for (task,) in query("SELECT task FROM episodes")} <= {"q0", "q1", "q2"}


def test_the_cap_covers_the_solving_pass_and_decisions_across_runs(calibtui, monkeypatch):
    fix_worst_case(monkeypatch, 90, 10)
    with Server(player, models=["a"]) as server:
        for cap, requests in ((850, 7), (1950, 18), (1950, 18), (2250, 21)):
            keys = {"base_url": server.url, "repeats": 8, "concurrency": 8, "token_cap": cap}
            write_study(BALANCED, models=["compat/a"], **keys)
            ran = study(calibtui)
            assert "has no room for more" in ran.stderr and len(server.bodies) == requests
            assert ("wait for the solving pass" in ran.stderr) == (cap == 850)
    assert query("SELECT count(*), min(played) FROM games") == [(3, 3)]


def test_a_wrong_key_or_a_busy_server_voids_no_contract(calibtui):
    rng = random.Random(0)
    with Server(lambda body: Turn(status=401, error="Bad key"), models=["a"]) as server:
        write_study(LIVE, models=["compat/a"], base_url=server.url, repeats=3)
        ran = study(calibtui)
        assert ran.exit_code == 1 and "compat was stopped" in ran.stderr
        assert len(server.bodies) == 1
        busy = Turn(status=503, error="Busy")
        for down in (is_offer, lambda body: not is_offer(body), lambda body: rng.random() < 0.3):
            server.script = lambda body, down=down: busy if down(body) else player(body)
            ran = study(calibtui, "--repeats", "1")
        server.script = player
        assert study(calibtui).exit_code == 0
    assert query("SELECT count(*), sum(outcome IN ('pass', 'fail')) FROM contracts") == [(6, 6)]
    assert query("SELECT count(*) FROM episodes") == [(6,)]


def test_games_wait_for_an_attempt_that_erred_but_not_for_ever(calibtui):
    def all_but_one(body):
        return Turn(status=400, error="No") if "Riddle 3." in last_text(body) else player(body)

    with Server(all_but_one, models=["a"]) as server:
        write_study(BALANCED, models=["compat/a"], base_url=server.url)
        first = study(calibtui)
        assert first.exit_code == 1 and query("SELECT count(*) FROM games") == [(0,)]
        second = study(calibtui)
    assert second.exit_code == 0 and "The pools leave out 1 task" in second.stderr


def test_being_killed_ends_with_each_game_played_once(calibtui):
    def slow(body):
        time.sleep(0.01)
        return player(body)

    with Server(slow, models=["a"]) as server:
        write_study(BALANCED, models=["compat/a"], base_url=server.url, repeats=8, concurrency=2)
        command = [sys.executable, "-m", "calibtui", "study", "study.toml"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while len(server.bodies) < 20 and process.poll() is None:
                time.sleep(0.002)
            process.kill()
        decided = query("SELECT count(*) FROM game_events WHERE type = 'decided'")[0][0]
        asked = len(server.bodies)
        assert study(calibtui).exit_code == 0
        assert 0 < len(server.bodies) - asked == 24 - decided
    assert len(set(hands("compat/a", "outcome"))) == 8
    assert query("SELECT (SELECT count(*) FROM games), count(*) FROM episodes") == [(8, 12)]


@pytest.mark.parametrize(
    ("extra", "line", "words"),
    [
        ("phases = ['pre']\n" + LIVE, 4, "means nothing in a game"),
        (LIVE + "[conditions.a]\nvariant = 'expert'", 7, "means nothing in a game"),
        ("system_prompt = 'Be bold.'\n" + LIVE, 4, "means nothing in a game"),
        (LIVE + "pools = 'common'", 6, "only for balanced games"),
        (BALANCED + "attempt_declined = true", 7, "only for live games"),
        ("limit = 5\n" + BALANCED, 3, "needs at least 6"),
        ("figures = [{ view = 'debrief', panel = 'proft' }]\n" + LIVE, 4, "Did you mean profit?"),
    ],
)
def test_a_mistake_in_a_game_is_reported_with_its_place(calibtui, extra, line, words):
    write_study(extra)
    refused = study(calibtui)
    assert refused.exit_code == 2 and not Path("a.db").exists()
    assert f"study.toml, line {line}:" in refused.stderr and words in refused.stderr
