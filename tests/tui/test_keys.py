"""A key means the same everywhere."""

import importlib
import pkgutil
from collections import defaultdict
from string import ascii_lowercase

import pytest
from textual.binding import Binding

import calibtui._tui

# All that a key may do, by the names of its actions.
RESERVED = {
    "f1": {"help"},
    **{f"f{number}": {"go", "test_yourself", "leave_for"} for number in range(2, 10)},
    "ctrl+s": {"submit", "save_figure"},
    "ctrl+r": {"run_tests"},
    "escape": {"cancel", "dismiss", "leave", "escape", "clear", "everything", "pause"},
}
# The letters that have several actions, by the one meaning that those share.
PARALLEL = {
    "a: ask for a forecast": {"ask_now", "ask_again"},
    "b: export": {"bundle", "export", "report"},
    "d: say no": {"deny", "choose"},
    "e: edit": {"annotate", "options"},
    "f: fork": {"fork_here", "explain_no_fork"},
    "g: graph the results": {"graph", "debrief", "analyse"},
    "i: how it is worked out": {"method", "plan"},
    "l: large": {"zoom", "present"},
    "m: measure": {"measure", "explain_no_fork"},
    "n: next or new": {"next_task", "next_recording", "new_game", "seat"},
    "o: open files": {"open_files", "open_file"},
    "r: run again": {"go_on", "run_again"},
    "v: view what is behind this": {"table", "view_request"},
    "x: stop": {"stop", "skip"},
    "y: say yes": {"approve", "choose"},
}


@pytest.fixture(scope="module")
def uses():
    """For each key, its actions and where each is bound."""
    found = defaultdict(lambda: defaultdict(set))
    for module in pkgutil.walk_packages(calibtui._tui.__path__, "calibtui._tui."):
        for kind in vars(importlib.import_module(module.name)).values():
            if not isinstance(kind, type) or kind.__module__ != module.name:
                continue
            for binding in Binding.make_bindings(vars(kind).get("BINDINGS", ())):
                action, _, argument = binding.action.rpartition(".")[2].partition("(")
                if action in ("do", "dismiss") and argument:
                    action = argument.strip("')")
                found[binding.key][action].add(kind.__name__)
    return found


@pytest.mark.parametrize("key", RESERVED)
def test_a_reserved_key_does_nothing_else(uses, key):
    assert uses[key]
    assert {action: uses[key][action] for action in uses[key].keys() - RESERVED[key]} == {}


@pytest.mark.parametrize("letter", ascii_lowercase)
def test_a_letter_has_one_meaning(uses, letter):
    parallel = next((PARALLEL[meaning] for meaning in PARALLEL if meaning[0] == letter), set())
    assert len(uses[letter]) <= 1 or uses[letter].keys() <= parallel, dict(uses[letter])
