import json
import re
from pathlib import Path
from unittest import mock

import pytest
from click.shell_completion import ShellComplete
from support.shared import ROOT

from calibtui._cli.main import main
from calibtui._providers.catalog import PRESETS


@pytest.fixture
def configure(monkeypatch):
    monkeypatch.setenv("CALIBTUI_CONFIG", "config.toml")
    with mock.patch.dict(PRESETS):
        yield Path("config.toml").write_text


def test_the_manuals_example_gives_defaults_and_a_provider(calibtui, configure, serve, monkeypatch):
    server = serve(lambda body: "Confidence: 80%")
    example = re.search(
        r"```toml\n(.*?)```", (ROOT / "docs/start/installing.md").read_text(), re.S
    )[1]
    configure(example.replace("http://127.0.0.1:8000/v1", server.url))
    assert "Set LAB_KEY" in calibtui("run", "--limit", "1").stderr

    monkeypatch.setenv("LAB_KEY", "its-own")
    episode = json.loads(calibtui("run", "--limit", "1", "--json").stdout)
    assert (episode["participant"], episode["task_set"]) == ("lab/small", "prints")
    assert {headers["authorization"] for headers in server.headers} == {"Bearer its-own"}
    assert Path("a.db").exists()  # the environment's wins

    typed = calibtui("run", "--model", "sim/expert", "--phases", "pre", "--limit", "1", "--json")
    assert [one["phase"] for one in json.loads(typed.stdout)["forecasts"]] == ["pre"]
    assert "WORK_ANTHROPIC_KEY" in calibtui("run", "--model", "anthropic/x").stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\n[defalts]", "Did you mean defaults?"),
        ("[run]\nconcurency = 2", "Did you mean concurrency?"),
        ("[run]\nconcurrency = 0", "Give 1 or more"),
        ("[defaults]\nsandbox = 'jail'", "bubblewrap"),
        ("[providers.openai]\napi_key = 'sk-secret'", "key_variable"),
        ("[providers.openai]\nkey_variable = 'sk-secret'", "not a variable's name"),
        ("[providers.lab]\nbase_url = 'sk-secret'", "not an http(s):// address"),
        ("\n[providers.sim]", "cannot be a provider's name"),
    ],
)
def test_a_mistake_names_its_line_and_repeats_no_key(calibtui, configure, text, words):
    configure(text)
    refused = calibtui("history")
    assert refused.exit_code == 2 and "config.toml, line 2" in refused.stderr
    assert words in refused.stderr and "sk-secret" not in refused.stderr


@pytest.mark.parametrize(
    ("words", "typed", "offered"),
    [
        ([], "stu", ["study"]),
        (["run", "--model"], "sim/overc", ["sim/overconfident"]),
        (["tasks", "check"], "mb", ["mbpp", "mbpp-sanitized"]),
    ],
)
def test_completion(calibtui, words, typed, offered):
    found = ShellComplete(main, {}, "calibtui", "_CALIBTUI_COMPLETE").get_completions(words, typed)
    assert [item.value for item in found] == offered
    assert "_CALIBTUI_COMPLETE=zsh_complete" in calibtui("completion", "zsh").stdout
