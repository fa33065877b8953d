import sys
from pathlib import Path

import pytest
from support.plugins import install

from calibtui._core.errors import CalibError
from calibtui._tasks import reading
from calibtui._tasks.catalog import load_tasks

CARDS = """
from calibtui._tasks.task import Task

name = "Cards"

def recognises(file):
    return file.has_fields("front", "back") or file.has_fields("question")

def load(file):
    file.notes.append("Shuffled." * file.options.flag("shuffle"))
    return [
        Task(set=file.set_name, id=one.text("id", str(at)), kind="question", title="card",
             prompt=one.text("front", "?"), answer=one.values.get("back", "!"))
        for at, one in enumerate(file.records)
    ]
"""
RASH = "name = 'Rash'\ndef recognises(file): return 1 / 0"


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    formats = {"cards": "cards_format", "broken": "absent_module", "a-rash": "rash_format"}
    modules = {"cards_format": CARDS, "rash_format": RASH}
    install(tmp_path / "site", "decks", {"calibtui.task_formats": formats}, modules)
    monkeypatch.syspath_prepend(tmp_path / "site")
    ours = reading.FORMATS
    fresh = type(ours)(ours.noun, "calibtui._tasks.formats", "FORMAT", ours.group)
    monkeypatch.setattr(reading, "FORMATS", fresh)
    yield
    for module in modules:
        sys.modules.pop(module, None)


def load(text, options="", name="deck.csv"):
    Path(name).write_text(text)
    return load_tasks(f"{name}:{options}" if options else name)


def test_an_installed_format_reads_what_ours_do_not():
    deck = load("front;back\nchien;dog\n", "shuffle")
    assert [(task.name, task.prompt, task.answer) for task in deck.tasks] == [
        ("deck/0", "chien", "dog")
    ]
    assert (deck.remarks, "Cards" in deck.description) == (("Shuffled.",), True)
    assert load_tasks(deck.source) == deck


def test_it_takes_over_one_of_our_files_only_when_it_is_chosen():
    text = "question,answer\n2 + 2?,4\n"
    assert load(text).tasks[0].answer == "4"
    assert "cards_format" not in sys.modules
    chosen = load(text, "format=cards")
    assert load_tasks(chosen.source).tasks[0].answer == "!"


def test_broken_formats_are_named_when_a_file_is_not_recognised():
    with pytest.raises(CalibError) as caught:
        load("a,b\n1,2\n")
    said = str(caught.value)
    assert "not a known task format" in said and "uninstall decks" in said
    assert "'broken' failed to load" in said and "'a-rash' failed on deck.csv" in said


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ('{"id": "a", "front": "x", "back": "y"}\n' * 2, "", "deck/a repeats an id"),
        ('{"front": "x", "back": 7}', "", "needs text as its answer"),
        ('{"front": 7, "back": "y"}', "", "line 1: 'front' cannot be 7"),
        ('{"front": "x", "back": "y"}', "shufle", "Did you mean shuffle"),
        ('{"front": "x", "back": "y"}', "format=crads", "Did you mean cards"),
        ('{"front": "x", "back": "y"}', "format=mbpp", "not in the format mbpp"),
    ],
)
def test_what_could_not_be_graded_rightly_is_refused(text, options, words):
    with pytest.raises(CalibError, match=words):
        load(text, options, "deck.jsonl")
