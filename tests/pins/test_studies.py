"""The JSON of studies of episodes and of games."""

from pathlib import Path

from pins.golden import copy_release, outputs, pin, write_inputs

GAMES = """
name = "games"
models = ["sim/learner"]
tasks = ["arithmetic"]
repeats = 3

[game]
contracts = 3
varied = true
attempt_declined = true
"""


def test_a_study_of_episodes():
    write_inputs()
    found = outputs(
        "study study.toml --dry-run",
        "study study.toml --concurrency 1",
        "study simulated",
        "study study.toml --repeats 2 --concurrency 1",
        "study",
        "stats --study simulated --by condition",
    )
    pin("studies/episodes", found)


def test_a_study_of_games():
    Path("games.toml").write_text(GAMES)
    found = outputs(
        "study games.toml --dry-run", "study games.toml --concurrency 1", "debrief --study games"
    )
    pin("studies/games", found)


def test_the_released_study_goes_on():
    copy_release()
    found = outputs("study simulated --dry-run", "study study.toml --repeats 2 --concurrency 1")
    pin("studies/released", found)
