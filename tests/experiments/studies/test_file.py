from pathlib import Path

import pytest
from support.server import Server, Turn
from support.studies import write_study

from calibtui._experiments.studies.file import read_design


@pytest.mark.parametrize(
    ("keys", "extra", "line", "words"),
    [
        ({}, "repeat = 2", 4, "Did you mean repeats?"),
        ({"models": ["sim/expert", "antropic/x"]}, "", 2, "Did you mean anthropic?"),
        ({"models": ["sim/exprt"]}, "", 2, "Did you mean expert?"),
        ({"models": ["human/ann"]}, "", 2, "calibtui human"),
        ({"models": []}, "", 2, "names no model"),
        ({"models": ["openai/gpt-6-luna"]}, "", 2, "OPENAI_API_KEY"),
        ({"tasks": ["easy", "print"]}, "", 3, "Did you mean prints?"),
        ({"tasks": ["prints", "prints:plain"]}, "", 3, "in two of the sets"),
        ({}, 'phases = ["pre", "psot"]', 4, "Did you mean post?"),
        ({}, 'repeats = "3"', 4, "without quotes"),
        ({}, "[conditions.a]\n[conditions.b]\n# variant\nvariant = 'humilty'", 7, "humility?"),
        ({}, "[conditions.a]\ntemprature = 1", 5, "Did you mean temperature?"),
        ({}, "[conditions.a]\n\n[conditions.b]", 6, "is the same as 'a'"),
        ({}, "[conditions.a]\ntemperature = 9", 4, "out of range"),
        ({}, "[concurrency]\nopnai = 2", 5, "Did you mean openai?"),
        ({"models": ["compat/x"]}, "max_cost = 1", 4, "with token_cap"),
    ],
)
def test_a_mistake_is_reported_with_its_place_before_anything_runs(
    calibtui, keys, extra, line, words
):
    write_study(extra, **keys)
    refused = calibtui("study", "study.toml")
    assert refused.exit_code == 2
    assert f"study.toml, line {line}:" in refused.stderr and words in refused.stderr
    assert not Path("a.db").exists()


def test_a_model_that_its_server_does_not_know_stops_the_others_too(calibtui):
    with Server(
        lambda body: Turn(status=404, error="The model `scriptd` does not exist")
    ) as server:
        write_study(models=["sim/expert", "compat/scriptd"], base_url=server.url)
        refused = calibtui("study", "study.toml")
    assert refused.exit_code == 2
    assert "line 2" in refused.stderr and "Did you mean scripted?" in refused.stderr
    assert not Path("a.db").exists()


def test_shared_settings_reach_each_condition_and_paths_are_beside_the_file():
    Path("deep").mkdir()
    Path("riddles.toml").rename("deep/riddles.toml")
    write_study("[conditions.a]\n[conditions.b]\ntemperature = 1", temperature=0.5, phases="pre")
    design = read_design(Path("study.toml").rename("deep/study.toml"))
    assert [(one.temperature, one.phases) for one in design.conditions.values()] == [
        (0.5, ("pre",)),
        (1.0, ("pre",)),
    ]
    assert design.task_sets[0].source == str(Path("deep/riddles.toml").absolute())
