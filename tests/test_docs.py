"""The manual's links lead somewhere, and the commands that need no key run as they are shown."""

import json
import re
import shlex
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from support.sandboxes import sandbox_or_skip
from support.shared import ROOT

from calibtui._cli.main import main

PAGES = [ROOT / "README.md", *sorted(p for p in ROOT.glob("docs/**/*.md") if not p.is_symlink())]
# These need a download, a cluster, a terminal or the reader's own files, so they are only parsed.
CANNOT_RUN = re.compile(
    r"^(human|import) |--cluster|--original|local/|humaneval|mbpp|bigcodebench|slopcode|verified"
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if page.name not in PAGES[0].read_text()] == []


def test_the_readmes_python_runs():
    (example,) = blocks("README.md", "python")
    exec(example, {})


def commands_of(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("calibtui ")]


def calibtui(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, (words, result.output)
    return result.stdout


def only_parse(words):
    command = main
    while isinstance(command, click.Group):
        command, words = command.commands[words[0]], words[1:]
    command.make_context("calibtui", words)


@pytest.mark.parametrize("page", list(filter(commands_of, PAGES)), ids=lambda page: page.name)
def test_commands_run_as_shown(page):
    sandbox_or_skip()
    for example in blocks(page, "toml"):
        if example.startswith("# study.toml"):
            Path("study.toml").write_text(example)
    Path("docs").symlink_to(ROOT / "docs")
    calibtui("run", "--model", "sim/noisy", "--tasks", "prints", "--limit", "8")
    for words in commands_of(page):
        if CANNOT_RUN.search(" ".join(words)):
            only_parse(words)
            continue
        latest = json.loads(calibtui("history", "--json"))[0]["id"]
        stand_ins = {"EPISODE": latest, "460209b9": latest, "MODEL": "sim/expert"}
        words = words[: words.index(">")] if ">" in words else words
        smaller = ["--repeats", "2"] if words[:2] == ["study", "contracts"] else []
        calibtui(*(stand_ins.get(word, word) for word in words), *smaller)
