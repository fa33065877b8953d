"""The exact requests that each API is sent, prompts included."""

import pytest
from pins.golden import json_lines, pin, write_inputs
from support.server import Server, Turn

SURE, ANSWER = "Confidence: 80%", "Answer: 42"
TOKENS = Turn(tokens=[{"Yes": 0.6, "No": 0.2}])
CODE = "```python\ndef double(n):\n    return 2 * n\n```"
EDIT = {"path": "hello.py", "content": 'def greet(name):\n    return f"Hello, {name}!"\n'}
REPO = [
    SURE,
    Turn("I will look.", reasoning="Hm.", calls=[("read_file", {"path": "hello.py"})]),
    "Confidence: 70%",
    Turn(calls=[("write_file", EDIT)]),
    "Confidence: 90%",
    Turn("Done.", calls=[("submit", {})]),
    "Confidence: 95%",
]
PLAIN = [SURE, ANSWER, SURE]
# The options of `run`, and the server's replies.
RUNS = {
    "question": ("--task q1", PLAIN),
    "code": ("--task double", [SURE, CODE, SURE]),
    "repo": ("--task greeting", REPO),
    "re-ask": ("--task q1 --phases pre", ["Hard to say.", SURE, ANSWER]),
    "restate": ("--task q2 --phases post", ["It is 42, or else 43.", SURE, ANSWER]),
    "yes-no": ("--task q1 --scale yes-no", ["Judgement: yes", ANSWER, "Judgement: no"]),
    "token": ("--task q1 --token-probability", [TOKENS, ANSWER, TOKENS]),
    "counterfactual": (
        "--tasks passages.toml --limit 1 --scale counterfactual",
        [ANSWER, "Judgement: yes", ANSWER, "Judgement: no"],
    ),
    "with-answer": ("--task q1 --with-answer", [SURE, f"{ANSWER}\n{SURE}"]),
    "inline": ("--task q1 --inline", PLAIN),
    "track-record": ("--task q1 --task q3 --track-record", PLAIN * 2),
    "humility": ("--task q1 --variant humility", PLAIN),
    "expert": ("--task q1 --variant expert", PLAIN),
    "frequency": ("--task q1 --variant frequency", ["80 out of 100", ANSWER, "80 out of 100"]),
    "sampling": ("--task q1 --temperature 0.5 --max-tokens 900 --reasoning off", PLAIN),
    "reasoning": ("--task q1 --reasoning high", PLAIN),
}
ASKS = {
    "ask": "--step 1",
    "observer": "--step 2 --observer {}/watcher",
    "bug-hunt": "--step 3 --variant bug-hunt --observer {}/watcher",
}
CONTRACTS = [f"{SURE}\nDecision: accept", ANSWER, "Confidence: 20%\nDecision: decline"]


@pytest.mark.parametrize("api", ["anthropic", "openai", "compat"])
def test_requests(api, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted")
    monkeypatch.setenv("OPENAI_API_KEY", "scripted")
    write_inputs()
    found = {}

    with Server(models=("scripted", "watcher")) as server:

        def record(name, command, replies):
            server.script[:], server.bodies[:] = replies, []
            lines = json_lines(command, "--base-url", server.url, "--max-cost", "none")
            assert not server.script, name
            found[name], found[f"{name} printed"] = list(server.bodies), lines

        model = f"--model {api}/scripted --concurrency 1"
        for name, (options, replies) in RUNS.items():
            if (api, name) != ("anthropic", "token"):  # it has no log-probabilities
                record(name, f"run {model} --tasks ./toy {options}", replies)
        episode = found["repo printed"][0]["episode"]
        for name, options in ASKS.items():
            record(name, f"ask {episode} {options.format(api)}", [SURE])
        record("game", f"game {model} --tasks passages.toml --contracts 2 --seed 1", CONTRACTS)
    pin(f"requests/{api}", found)
