"""Providers from another package: a compatible server, and an API with a client of its own."""

import json

import pytest
from click.testing import CliRunner
from support.plugins import install, use
from support.server import Server

from calibtui._cli.main import main
from calibtui._providers.catalog import Preset, environment_without_keys

KEY = "made-up-key-1234"
CODE = """
from calibtui.extend import Message, Preset, Reply, Usage

class Client:
    def __init__(self, model, endpoint):
        self.model, self.key = model, endpoint.key

    async def complete(self, request, on_stream):
        if self.model == "crashes":
            raise RuntimeError(f"the key {self.key} was refused")
        return Reply(Message("assistant", "Answer: A. Confidence: 70%"), usage=Usage(5000, 5000))

    async def close(self):
        pass

COMPATIBLE = Preset("my-lab", "My lab", key_variables=("LAB_PASS",))
OWN = Preset("own", "Own API", default_url="http://127.0.0.1:1", key_variables=("LAB_PASS",),
             client=Client)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    entries = {"my-lab": "labs:COMPATIBLE", "own": "labs:OWN", "broken": "labs:ABSENT"}
    install(tmp_path, "lab-providers", {"calibtui.providers": entries}, {"labs": CODE})
    use(tmp_path, monkeypatch)
    monkeypatch.setenv("LAB_PASS", KEY)
    words = ["run", "--tasks", "prints", "--phases", "pre", "--db", "a.db", "--json"]
    return lambda *more: CliRunner().invoke(main, [*words, *more], catch_exceptions=False)


def test_a_compatible_server_needs_only_a_preset(run, monkeypatch):
    with Server(lambda body: "Confidence: 80%\nAnswer: A") as server:
        monkeypatch.setenv("MY_LAB_BASE_URL", server.url)
        result = run("--model", "my-lab/scripted", "--limit", "1")
    assert json.loads(result.stdout)["forecasts"][0]["probability"] == 0.8
    assert {name.lower(): value for name, value in server.headers[0].items()}[
        "authorization"
    ] == f"Bearer {KEY}"
    assert "LAB_PASS" not in environment_without_keys()


def test_a_hyphenated_name_gives_variables_that_a_shell_can_set():
    preset = Preset("my-lab", "My lab", "messages")
    assert preset.url_variable == "MY_LAB_BASE_URL"
    assert preset.workspace_variable == "MY_LAB_WORKSPACE_ID"


def test_a_client_of_its_own_is_held_to_the_cap(run):
    result = run("--model", "own/any", "--limit", "20", "--max-cost", "100000 tokens")
    episodes = [json.loads(line) for line in result.stdout.splitlines()]
    assert episodes[0]["forecasts"][0]["probability"] == 0.7
    assert len(episodes) <= 5 and "--resume" in result.stderr


def test_a_clients_crash_is_an_error_that_holds_no_key(run):
    result = run("--model", "own/crashes", "--limit", "1")
    assert json.loads(result.stdout)["outcome"] == "error"
    assert "the key [key] was refused" in result.output and KEY not in result.output


def test_a_broken_one_is_named(run):
    result = run("--model", "broken/any")
    assert result.exit_code == 1 and "uninstall lab-providers" in result.stderr
