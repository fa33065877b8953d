"""`doctor --model` judges each ability from what came back."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from support import services
from support.server import Turn, chunk, last_text, sse

from calibtui._lab.doctor import MOST_TOKENS

MODEL = "openrouter/anthropic/claude-opus-5"
ABILITIES = ("streaming", "reasoning off", "tools", "side questions", "caching", "pricing")


def able(body):
    last = last_text(body)
    if "onfidence" in last:
        return Turn("Confidence: 90%")
    if "marmalade" in last:
        return Turn("marmalade 1 2 3 4 5 6 7 8 9 10")
    if "note.txt" in last:
        return Turn(calls=[("read_file", {"path": "note.txt"})])
    return Turn("OK", usage=(5000, 2), cached=4900)


def all_at_once(turn, body):
    calls = [{"function": {"name": name, "arguments": given}} for name, given in turn.calls]
    usage = {"prompt_tokens": 9, "completion_tokens": 9, "prompt_cache_hit_tokens": 5}
    whole = chunk("stop", content=turn.text, tool_calls=calls)
    return Turn(raw=sse(whole | {"usage": usage, "model": body["model"]}))


def no_question_after_a_call(turn, body):
    roles = [message["role"] for message in body["messages"]]
    return Turn(status=400, error="Odd order") if roles[-2:] == ["tool", "user"] else turn


BREAKS = {
    "streaming": all_at_once,
    "reasoning off": lambda turn, body: replace(turn, reasoning="Hm.", hidden=True),
    "tools": lambda turn, body: Turn("I have no tools.") if turn.calls else turn,
    "side questions": no_question_after_a_call,
    "caching": lambda turn, body: replace(turn, cached=0),
}


@pytest.fixture
def doctor(calibtui, serve, monkeypatch):
    def run(script, model=MODEL):
        monkeypatch.setenv(f"{model.partition('/')[0].upper()}_API_KEY", "made-up")
        run.server = serve(script)
        result = calibtui("doctor", "--model", model, "--base-url", run.server.url, "--json")
        run.exit_code, checks = result.exit_code, json.loads(result.stdout)
        run.notes = {check["name"]: check["note"] for check in checks}
        return {check["name"] for check in checks if check["status"] != "ok"}

    return run


@pytest.mark.parametrize("model", [MODEL, "anthropic/claude-haiku-5-5", "openai/gpt-6-luna"])
def test_all_works_and_nothing_is_stored(doctor, model):
    assert doctor(able, model) == set()
    assert (list(doctor.notes), doctor.exit_code) == ([*ABILITIES, "cost"], 0)
    assert doctor.notes["cost"].startswith("10,484 tokens, $0.0")
    assert (len(doctor.server.bodies), Path("a.db").exists()) == (6, False)


@pytest.mark.parametrize("ability", BREAKS)
def test_only_what_is_broken_is_named(doctor, ability):
    assert doctor(lambda body: BREAKS[ability](able(body), body)) == {ability}
    assert doctor.exit_code == (ability not in ("streaming", "caching"))


def test_an_unknown_price(doctor):
    assert doctor(able, "compat/scripted") == {"pricing"}
    assert "cost unknown" in doctor.notes["cost"]


def test_a_result_that_never_reaches_the_model(doctor):
    assert doctor(lambda b: Turn("It is empty.") if last_text(b) == "marmalade" else able(b)) == {
        "tools"
    }


def test_a_model_that_reasons_at_length_is_given_room(doctor):
    def thinker(body):
        if body.get("reasoning") == {"effort": "none"} or body["max_tokens"] > 1000:
            return able(body)
        return Turn(reasoning="Hm.", stop="length")

    assert doctor(thinker) == set()


def test_a_refused_key_takes_one_request(doctor):
    assert doctor(lambda _: services.rejected("No", 401)) == {"connection"}
    assert (len(doctor.server.bodies), doctor.exit_code) == (1, 1)
    assert "OPENROUTER_API_KEY" in doctor.notes["connection"]


def test_a_model_that_rambles_is_stopped_by_the_cap(doctor):
    doctor(lambda body: Turn("Well " * 50, stop="length", usage=(9000, 2048)))
    assert "cap was reached" in doctor.notes["side questions"]
    assert len(doctor.server.bodies) * 11_048 <= MOST_TOKENS
