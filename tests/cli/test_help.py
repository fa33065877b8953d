"""A newcomer finds each command, and the next one to run, from what the commands print."""

import re
import sys

import click
import pytest
from support.sandboxes import sandbox_or_skip

from calibtui._cli.main import main
from calibtui._core.errors import to_install


def commands(command=main, *path):
    yield pytest.param(command, path, id=" ".join(path) or "calibtui")
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, *path, name)


@pytest.mark.parametrize(("command", "path"), list(commands()))
def test_help_explains_every_option_and_subcommand_in_whole_sentences(calibtui, command, path):
    printed = " ".join(calibtui(*path, "--help").stdout.split())
    options = [one for one in command.params if isinstance(one, click.Option)]
    assert [one.name for one in options if not one.help] == []
    for name, inner in getattr(command, "commands", {}).items():
        first_sentence = re.split(r"(?<=\.) ", " ".join(inner.help.split()))[0]
        assert (f" {name} {first_sentence}" in printed) is not inner.hidden


@pytest.mark.parametrize(("typed", "words"), [("0", "Give 1 or more"), ("1.5", "valid integer")])
def test_a_count_is_a_whole_number_from_one(calibtui, typed, words):
    result = calibtui("history", "--limit", typed)
    assert result.exit_code == 2 and words in result.stderr


def test_doctor_says_how_to_install_a_missing_extra(calibtui, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = calibtui("doctor")
    (line,) = [one for one in result.stdout.splitlines() if "saved figures" in one]
    assert result.exit_code == 0 and "○ report" in line and to_install("report") in line


def test_a_run_that_failed_after_several_steps_names_the_command_that_finds_where(calibtui):
    sandbox_or_skip()
    hopeless = "run", "--model", "sim/skill=0", "--limit", "1", "--tasks"
    assert "--locate" not in calibtui(*hopeless, "five.toml").stderr
    result = calibtui(*hopeless, "repo")
    (command,) = re.findall(r"`calibtui (fork \w+ --locate)`", result.stderr)
    assert result.stdout.startswith(command.split()[1])
    assert "[1 of at most 2]" in calibtui(*command.split(), "--rollouts", "2").stderr
