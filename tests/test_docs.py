"""The manual's links lead somewhere, and its commands run and print what it shows."""

import doctest
import json
import re
import runpy
import shlex
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from support.sandboxes import sandbox_or_skip
from support.shared import ROOT

from calibtui._cli.main import main

README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
# These need a key, a download, a cluster, a terminal, people or your files, so are only parsed.
CANNOT_RUN = re.compile(
    r"^(human|import|serve) |--cluster|--original|--provider|anthropic/claude|local/|human/"
    r"|humaneval|mbpp|bigcodebench|slopcode|verified"
)
SMALLER = {"study contracts": "--repeats 2", "study true-chance": "--limit 1 --rollouts 1"}


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [README, ROOT / "CHANGELOG.md", *MANUAL], ids=name_of)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


@pytest.mark.parametrize("page", MANUAL, ids=name_of)
def test_named_source_files_exist(page):
    named = re.findall(r"`((?:_\w+|src|benchmarks)/[a-z_/]+\.py)[` ]", page.read_text())
    named += re.findall(r"`(tests/\w+/[\w/]+\.py)[` ]", page.read_text())
    roots = (ROOT, ROOT / "src/calibtui")
    absent = {name for name in named if not any((root / name).exists() for root in roots)}
    assert absent <= {"_analysis/views/certainty.py"}  # the example that the reader writes


def test_the_readme_lists_every_page():
    assert [name for name in map(name_of, MANUAL) if name not in README.read_text()] == []


def test_the_readmes_python_runs():
    (example,) = blocks(README, "python")
    exec(example, {})


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/commands.py"))
    assert script["PAGE"].read_text() == script["page"](), "Run `make docs`."


def test_the_guide_to_the_analysis_lists_every_panel():
    guide = (ROOT / "docs/guides/analysis.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", guide, re.MULTILINE)
    listed = {view: re.findall(r"`(.+?)`", panels) for view, panels in rows}
    printed = re.findall(r"^(\w+) .*\?\s*\n((?: .*\n)+)", calibtui("analyse"), re.MULTILINE)
    assert listed
    assert listed == {view: re.findall(r"[\w-]+", panels) for view, panels in printed}


def commands_of(page):
    """List a page's commands, each with the output that a `console` block shows after it."""
    command = r"^(?:\$ )?calibtui (.*)\n((?:(?!\$ |calibtui ).*\n)*)"
    return [
        (shlex.split(line, comments=True), output if language == "console" else "")
        for language, block in blocks(page, "(sh|console)")
        for line, output in re.findall(command, block, re.MULTILINE)
    ]


def calibtui(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, (words, result.output)
    return result.stdout


def only_parse(words):
    command = main
    while isinstance(command, click.Group):
        command, words = command.commands[words[0]], words[1:]
    command.make_context("calibtui", words)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(commands_of, [README, *MANUAL])), ids=name_of)
def test_commands_run_as_shown(page):
    sandbox_or_skip()
    for example in (*blocks(page, "toml"), *blocks(page, "python")):
        if named := re.match(r"# (\w+\.(toml|py))\b", example):
            Path(named[1]).write_text(example)
    calibtui("run", "--model", "sim/noisy", "--tasks", "prints", "--limit", "8")
    for words, shown in commands_of(page):
        if CANNOT_RUN.search(" ".join(words)):
            assert not shown, "This output cannot be checked."
            only_parse(words)
            continue
        latest = json.loads(calibtui("history", "--json"))[0]["id"]
        stand_ins = {"EPISODE": latest, "MODEL": "sim/expert"}
        words = words[: words.index(">")] if ">" in words else words
        smaller = SMALLER.get(" ".join(words[:2]), "").split()
        printed = calibtui(*(stand_ins.get(word, word) for word in words), *smaller)
        loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(shown or "...", printed, loosely), printed
