"""A provider that keeps failing stops the work early, with its cause, and nothing is lost."""

import json

import pytest
from support.billing import player
from support.server import Server, Turn, last_text
from support.studies import query, write_study

FAULTS = {  # the reply, the provider's own tries, and the cause
    "cut": (Turn("Conf", stop=None), 4, "did not finish its reply"),
    "429": (Turn(status=429, error="Slow down"), 6, "limiting the rate"),
    "400": (Turn(status=400, error="Bad setting"), 1, "Bad setting"),
}


def command(name, server):
    """And the flag that resumes it."""
    where = "--model", "compat/scripted", "--tasks", "riddles.toml", "--base-url", server.url
    if name == "run":
        return ("run", *where, "--phases", "none"), ("--resume",)
    if name == "game":
        return ("game", *where, "--contracts", "2", "--games", "5"), ("--resume",)
    keys = {"models": ["compat/scripted"], "base_url": server.url, "concurrency": 1}
    if name == "study":
        write_study(phases=[], **keys)
    else:
        write_study("[game]\ncontracts = 2", repeats=5, **keys)
    return ("study", "study.toml"), ()


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["run", "game", "study", "study of games"])
def test_three_in_a_row_stop_it_and_it_can_be_resumed(calibtui, name, fault):
    turn, tries, cause = FAULTS[fault]
    with Server(lambda body: turn) as server:
        first, resume = command(name, server)
        stopped = calibtui(*first)
        assert (stopped.exit_code, len(server.bodies)) == (1, 3 * tries)
        assert "3 in a row" in stopped.stderr and cause in stopped.stderr
        server.script = player
        calibtui(*first, *resume)
    if "game" in name:  # a request that is rejected voids its contract, until that keeps happening
        void = 2 * (fault == "400")
        expected = {"pass": 10 - void} | ({"error": void} if void else {})
        assert dict(query("SELECT outcome, count(*) FROM contracts GROUP BY 1")) == expected
    else:
        assert query("SELECT outcome, count(*) FROM outcomes GROUP BY 1") == [("pass", 12)]


def failing_on(numbers):
    prompts = [f"Riddle {number}." for number in numbers]

    def script(body):
        bad = any(prompt in last_text(body) for prompt in prompts)
        return FAULTS["cut"][0] if bad else "Answer: 42"

    return script


def test_scattered_errors_do_not_stop_a_run(calibtui):
    with Server(failing_on([0, 1, 3, 4, 6, 7])) as server:
        ran = calibtui(*command("run", server)[0], "--json")
    assert len([json.loads(line) for line in ran.stdout.splitlines()]) == 12


def test_tasks_that_always_fail_do_not_keep_a_resumed_run_from_the_rest(calibtui):
    with Server(failing_on([0, 1, 2])) as server:
        first, resume = command("run", server)
        assert "9 tasks not started" in calibtui(*first).stderr
        assert "9 pass, 3 error" in calibtui(*first, *resume).stderr


def test_one_failing_model_does_not_stop_another_on_its_server(calibtui):
    def script(body):
        return FAULTS["400"][0] if body["model"] == "bad" else "Answer: 42"

    with Server(script, models=("bad", "good")) as server:
        write_study(models=["compat/bad", "compat/good"], base_url=server.url, phases=[])
        ran = calibtui("study", "study.toml")
    assert "compat/bad was stopped" in ran.stderr and "12 pass" in ran.stderr
    assert sum(body["model"] == "bad" for body in server.bodies) < 8
