import json
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from support.server import Server, Turn, last_text
from support.studies import outcomes, query, riddler, write_study

HAIKU = "anthropic/claude-haiku-4-5"
WITHOUT_DASK = (  # which the default must not need
    "import sys; sys.modules['dask'] = sys.modules['distributed'] = None\n"
    "from calibtui._cli.entry import start; start()"
)


def study(calibtui, *more):
    return calibtui("study", "study.toml", *more)


def test_running_again_runs_only_what_is_new(calibtui):
    with Server(riddler, models=("a", "b")) as server:
        keys = {"base_url": server.url, "phases": ["pre"]}
        write_study(models=["compat/a"], **keys)
        dry = json.loads(study(calibtui, "--dry-run", "--json").stdout)
        assert (dry["to_run"], dry["cost"], server.gets) == (12, None, [])
        assert not Path("a.db").exists()
        assert len(study(calibtui, "--json").stdout.splitlines()) == 12
        assert study(calibtui).exit_code == 0 and len(server.bodies) == 24

        write_study(models=["compat/a", "compat/b"], repeats=2, **keys)
        dry = json.loads(study(calibtui, "--dry-run", "--json").stdout)
        assert (dry["jobs"], dry["done"]) == (48, 12)
        study(calibtui)
        assert Counter(body["model"] for body in server.bodies) == {"a": 48, "b": 48}
    assert outcomes() == {"pass": 48}


def test_a_changed_condition_or_task_is_never_mixed_with_the_old(calibtui):
    write_study(sample=2)
    study(calibtui)
    write_study(sample=2, variant="humility")
    refused = study(calibtui)
    assert refused.exit_code == 2 and "was “default”, and is now “humility”" in refused.stderr

    write_study("[conditions.humble]\nvariant = 'humility'", sample=2)
    assert "no longer asks for 2 episodes" in study(calibtui).stderr
    assert query("SELECT condition_name, current, count(*) FROM study_jobs GROUP BY 1") == [
        ("default", 0, 2),
        ("humble", 1, 2),
    ]
    Path("riddles.toml").write_text(Path("riddles.toml").read_text().replace("Riddle", "Puzzle"))
    assert "has changed since s ran it" in study(calibtui).stderr
    assert query("SELECT count(*) FROM episodes") == [(4,)]


def test_a_wrong_key_fails_one_job_and_other_providers_go_on(calibtui):
    with Server(lambda body: Turn(status=401, error="Bad key")) as server:
        write_study(models=["compat/scripted", "sim/expert"], base_url=server.url, concurrency=8)
        ran = study(calibtui)
        assert ran.exit_code == 1 and "compat was stopped" in ran.stderr
        assert len(server.bodies) == 1
        assert (outcomes()["error"], outcomes()[None]) == (1, 11)
        server.script = riddler
        assert study(calibtui).exit_code == 0
    assert set(outcomes()) <= {"pass", "fail"}


def test_rate_limits_and_cut_streams_end_in_one_outcome_for_each_job(calibtui):
    rng, answered = random.Random(1), Counter()

    def unreliable(body):
        draw = rng.random()
        if draw < 0.5:
            return Turn(status=429, error="Slow down") if draw < 0.25 else Turn("Ans", stop=None)
        answered[json.dumps(body["messages"])] += 1
        return riddler(body)

    with Server(unreliable) as server:
        write_study(models=["compat/scripted"], base_url=server.url, concurrency=6)
        assert any(study(calibtui).exit_code == 0 for _ in range(3))
    assert outcomes() == {"pass": 12}
    assert set(answered.values()) == {1} and len(answered) == 36


def test_concurrency_is_reached_and_never_passed(calibtui):
    at_once, peak, lock, full = 0, 0, threading.Lock(), threading.Event()

    def counting(body):
        nonlocal at_once, peak
        with lock:
            at_once += 1
            peak = max(peak, at_once)
        if at_once == 3:
            full.set()
        if len(server.bodies) > 1:
            full.wait(20)
        with lock:
            at_once -= 1
        return riddler(body)

    with Server(counting) as server:
        write_study("[concurrency]\ncompat = 3", models=["compat/scripted"], base_url=server.url)
        study(calibtui)
    assert peak == 3


def test_a_model_that_gives_no_log_probabilities_is_stopped_after_one_episode(calibtui):
    def script(body):
        return Turn(tokens=[{"Yes": 0.6, "No": 0.2}]) if body["model"] == "b" else "Yes"

    with Server(script, models=("a", "b")) as server:
        keys = {"base_url": server.url, "phases": ["pre"], "limit": 3, "token_probability": True}
        write_study(models=["compat/a", "compat/b"], **keys)
        ran = study(calibtui)
        assert ran.exit_code == 2 and "compat/a was stopped. It gave no log-prob" in ran.stderr
        assert Counter(body["model"] for body in server.bodies) == {"a": 2, "b": 6}
        flags = ["--tasks", "riddles.toml", "--phases", "pre", "--token-probability"]
        ran = calibtui("run", "--model", "compat/a", "--base-url", server.url, *flags)
        assert ran.exit_code == 2 and len(server.bodies) == 10


def test_another_server_is_refused_unless_the_model_is_said_to_have_moved(calibtui):
    with Server(riddler) as first, Server(riddler) as second:
        write_study(models=["compat/scripted"], base_url=first.url, phases=["pre"], limit=1)
        study(calibtui)
        more = "--base-url", second.url, "--repeats"
        assert "--moved" in study(calibtui, *more, "2").stderr and not second.bodies
        assert "--moved" in study(calibtui, *more, "2", "--dry-run").stderr
        study(calibtui, *more, "2", "--moved")
        assert study(calibtui, *more, "3").exit_code == 0 and len(second.bodies) == 4


def test_an_episode_at_its_own_limit_is_not_given_more_by_a_rerun(calibtui, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    with Server(riddler, models=[HAIKU.partition("/")[2]]) as server:
        write_study(models=[HAIKU], base_url=server.url, limit=2, max_episode_cost=0.0001)
        for _ in range(2):
            assert "2 at its cost limit" in study(calibtui).stderr
        assert len(server.bodies) == 2


def test_being_killed_again_and_again_repeats_nothing_that_was_recorded(calibtui):
    attempted = "SELECT task FROM events JOIN episodes ON id = episode WHERE type = 'acted'"
    with Server(lambda body: Turn(riddler(body), delay=0.01)) as server:
        write_study(models=["compat/scripted"], base_url=server.url, concurrency=3)
        for requests in (7, 20):
            command = [sys.executable, "-c", WITHOUT_DASK, "study", "study.toml"]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                while len(server.bodies) < requests and process.poll() is None:
                    time.sleep(0.002)
                process.kill()
        solved, asked = {task for (task,) in query(attempted)}, len(server.bodies)
        assert study(calibtui).exit_code == 0
        later = {last_text(body) for body in server.bodies[asked:]}
    assert solved and not {f"Riddle {task[1:]}." for task in solved} & later
    assert outcomes() == {"pass": 12}
    assert query("SELECT count(*) FROM episodes") == [(12,)]
    assert query("SELECT count(*) FROM forecasts") == [(24,)]
