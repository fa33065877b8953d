import gzip
import os
import re
from pathlib import Path

import pytest
from support.shared import ROOT

from calibtui._core.errors import InputError
from calibtui._sandbox.choose import choose_sandbox
from calibtui._tasks.catalog import find_task, load_tasks
from calibtui._tasks.formats import folders
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.workspaces import reference_of

QUESTION = '[[task]]\nid = "q"\nprompt = "Café?"\nanswer = "oui"\n'


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def edit(name, old, new):
    text = Path(name).read_text(encoding="utf-8")
    assert old in text
    write(name, text.replace(old, new, 1))


def error_of(source):
    with pytest.raises(InputError) as caught:
        load_tasks(source)
    assert caught.value.hint
    assert "\n" not in str(caught.value)
    return str(caught.value).replace(f"{Path.cwd()}/", "")


@pytest.fixture
def mine():
    """The manual's examples, saved where their first lines say."""
    manual = (ROOT / "docs/guides/tasks.md").read_text(encoding="utf-8")
    for name, content in re.findall(r"```\w+\n# (mine/\S+)\n(.*?)```", manual, re.DOTALL):
        write(name, content)
    return "mine"


def test_the_manuals_examples_load(mine):
    task_set = load_tasks(mine)
    assert (task_set.name, task_set.source) == ("mine", str(Path("mine").resolve()))
    floor, frozen, double, greeting = task_set.tasks
    assert [task.kind for task in task_set.tasks] == ["question", "question", "code", "repo"]
    assert floor.prompt == "What does this print?\n\n```python\nprint(-7 // 2)\n```"
    assert (frozen.answer, frozen.choices) == ("B", ("list", "tuple", "set"))
    assert double.prompt.endswith(f"```python\n{double.files['solution.py'].decode()}```")
    assert "2 * n" not in double.prompt
    assert list(double.hidden) == ["test_solution.py"]
    assert (greeting.name, list(greeting.files)) == ("mine/greeting", ["hello.py"])


@pytest.mark.parametrize("wanted", ["double", "greeting"])
async def test_the_manuals_examples_grade(mine, wanted):
    task, sandbox = find_task(load_tasks(mine), wanted), choose_sandbox()
    assert (await grade_files(task, reference_of(task), sandbox)).outcome == "pass"
    assert (await grade_files(task, task.files, sandbox)).outcome == "fail"


@pytest.mark.parametrize("part", ["double.toml", "greeting", "greeting/task.toml"])
def test_a_task_alone_is_the_same_task_as_in_its_set(mine, part):
    edit("mine/set.toml", "description", 'name = "ours"\ntimeout = 3\ndescription')
    alone = load_tasks(f"mine/{part}")
    (task,) = alone.tasks
    assert (task.set, task.timeout) == ("ours", 3)
    assert task in load_tasks("mine/set.toml").tasks
    assert load_tasks(alone.source) == alone


def test_a_task_outside_any_set_is_named_after_its_file():
    (task,) = load_tasks(write("sum.toml", 'prompt = "2 + 2?"\nanswer = 4')).tasks
    assert (task.name, task.title, task.answer) == ("sum/sum", "sum", "4")


def test_a_task_overrides_its_sets_defaults():
    top = 'prompt = "Why?"\ntier = "a"\nmax_steps = 3\n'
    tasks = '[[task]]\nid = 1\nanswer = "x"\n' + QUESTION + 'tier = "b"'
    one, two = load_tasks(write("quiz.toml", top + tasks)).tasks
    assert (one.name, one.prompt, one.tier, one.max_steps) == ("quiz/1", "Why?", "a", 3)
    assert (two.prompt, two.tier, two.max_steps) == ("Café?", "b", 3)


def test_files_are_taken_in_natural_order():
    write("s/set.toml", 'prompt = "Why?"')
    for name in ("t10", "t2", "T3"):
        write(f"s/{name}.toml", 'answer = "x"')
    assert [task.id for task in load_tasks("s").tasks] == ["t2", "T3", "t10"]


def test_a_reference_is_optional_and_may_delete(mine):
    Path("mine/greeting/reference/hello.py").unlink()
    assert not find_task(load_tasks(mine), "greeting").has_reference
    edit("mine/greeting/task.toml", "title", 'delete = ["./hello.py"]\ntitle')
    assert find_task(load_tasks(mine), "greeting").reference == {"hello.py": None}


def test_an_answer_may_be_a_choices_text(mine):
    edit("mine/set.toml", '"B"', '"set"')
    assert find_task(load_tasks(mine), "frozen").answer == "C"


def test_backticks_cannot_close_a_programs_fence():
    (task,) = load_tasks(write("q.toml", QUESTION + "program = 'print(\"```\")'")).tasks
    assert task.prompt.endswith('````python\nprint("```")\n````')


def test_loading_runs_no_code(mine):
    trap = 'open("ran", "w")\n'
    edit("mine/double.toml", "from solution", f"{trap}from solution")
    write("mine/greeting/hidden/conftest.py", trap)
    write("mine/q.toml", f"prompt = 'x'\nanswer = 'x'\nprogram = '''{trap}'''")
    assert len(load_tasks(mine).tasks) == 5
    assert not Path("ran").exists()


def test_litter_is_ignored_but_real_dotfiles_are_kept(mine):
    before = load_tasks(mine)
    for folder in ("mine", "mine/greeting", "mine/greeting/workspace"):
        for name in (".DS_Store", "._double.toml", "__pycache__/a.pyc", ".git/HEAD", "a.toml~"):
            write(f"{folder}/{name}", b"\x00\xff")
    write("mine/README.md", "Notes")
    assert load_tasks(mine) == before
    write("mine/greeting/workspace/.config/raw", b"\xff\r\n")
    assert load_tasks(mine).tasks[-1].files[".config/raw"] == b"\xff\r\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_any_unicode_and_line_end_gives_the_same_tasks(mine, encoding, ending):
    edit("mine/double.toml", "twice", "2 × 🙂")
    before = load_tasks(mine)
    for path in Path(mine).rglob("*.toml"):
        path.write_bytes(path.read_text(encoding="utf-8").replace("\n", ending).encode(encoding))
    assert load_tasks(mine) == before


@pytest.mark.parametrize("name", ["quiz", "quiz.txt", "quiz.TOML", "quiz.toml.gz", "quiz.toml.txt"])
def test_toml_is_known_under_other_names(name):
    (task,) = load_tasks(write(name, gzip.compress(QUESTION.encode()))).tasks
    assert (task.name, task.prompt) == ("quiz/q", "Café?")


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("double", "tests =", "test =", "line 12: 'test' is not a key.*Did you mean tests"),
        ("double", "title", "timeout = '5'\ntitle", "line 1: 'timeout' cannot be '5'"),
        ("double", "title", "timeout = nan\ntitle", "'timeout' cannot be nan"),
        ("double", "title", "max_steps = true\ntitle", "'max_steps' cannot be True"),
        ("double", "title", "max_steps = 0\ntitle", "'max_steps' cannot be 0"),
        ("double", "title", "kind = 'cod'\ntitle", "'kind' cannot be.*Did you mean code"),
        ("double", "title", "kind = 'question'\ntitle", "not a key of a question task"),
        ("double", "title", "id = 'FLOOR'\ntitle", "'id' repeats.*mine/set.toml, line 4"),
        ("double", "title", 'id = "a\\nb"\ntitle', "'id' cannot be"),
        ("double", '"Double it"', "“Double it”", "line 1: not valid TOML.*straight quotes"),
        ("double", "title = ", "title =\xa0", r"line 1: not valid TOML.*no-break space"),
        ("double", '"Double it"', "[1]", "line 1: 'title' cannot be .*Give text"),
        ("double", '"double"', '"duoble"', "line 3: 'entry_point'.*Did you mean double"),
        ("double", "def test_", "def check_", "line 12: 'tests' holds no test"),
        ("double", "== -8", "==", "line 12: 'tests' is not valid Python.*its line 4"),
        ("double", "2 * n", "2 *", "line 8: 'reference' is not valid Python"),
        ("double", "prompt =", "# prompt =", "'prompt' is missing"),
        ("set", "description", "descripton", "line 1: .*Did you mean description"),
        ("set", 'id = "frozen"\n', "", "line 9: 'id' is missing"),
        ("set", '"frozen"', '"floor"', "line 10: 'id' repeats 'floor'"),
        ("set", '"-4"', "1.10", "line 7: 'answer' cannot be 1.1.*quotes"),
        ("set", '"-4"', '" "', "line 7: 'answer' is empty"),
        ("set", '"B"', '"D"', "line 13: 'answer' is 'D'.*A to C"),
        ("set", '"B"', "1", "line 13: 'answer' is '1', which is not a choice"),
        ("set", '"list"', '"B"', "line 13: .*letter of one choice and the text of another"),
        ("set", '"list"', '"set"', "line 12: 'choices'.*different"),
        ("set", '"list"', "3", "line 12: 'choices' cannot be.*a list of text"),
        ("greeting/task", "title", "delete = ['../task.toml']\ntitle", "not in the workspace"),
        ("greeting/task", "title", "delete = ['/hello.py']\ntitle", "not in the workspace"),
        ("greeting/task", "title", "delete = ['hello.py']\ntitle", "reference/ also holds"),
    ],
)
def test_a_bad_field_is_named_with_its_file_and_line(mine, file, old, new, expected):
    edit(f"mine/{file}.toml", old, new)
    assert re.match(f"mine/{file}.toml.*{expected}", error_of(mine))


def test_a_choice_of_words_may_have_capitals():
    (task,) = load_tasks(write("q.toml", QUESTION + 'kind = "Question"')).tasks
    assert (task.kind, task.answer) == ("question", "oui")


def test_lines_inside_strings_are_not_taken_for_fields():
    text = QUESTION + "# it's\nprogram = '''\ntier = 1\n[[task]]\n'''\ntier = 1.5\n"
    assert error_of(write("q.toml", text)).startswith("q.toml, line 10: 'tier'")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "no tasks"),
        ('description = "x"', "no tasks"),
        (QUESTION.replace("[[task]]", "[task]"), "Start each with [[task]]"),
        (QUESTION.replace("[[task]]", "[[tasks]]"), "Did you mean task?"),
        (QUESTION.encode("cp1252"), "not UTF-8"),
        (f"```toml\n{QUESTION}```", "line 1: not valid TOML"),
        ('prompt = "x"\nkind = "repo"', "needs a folder"),
        ('prompt = "x"\nentry_point = "f"\nstub = "f = 1"', "'tests' is missing"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=range(9),
)
def test_a_bad_file(content, expected):
    assert expected in error_of(write("bad.toml", content))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("set.toml", "set.txt", "has no set.toml"),
        ("double.toml", "task.toml", "lies beside set.toml"),
        ("greeting/task.toml", "greeting/tsak.toml", "task.toml is missing"),
        ("greeting/workspace", "greeting/src", "workspace: missing or empty"),
        ("greeting/reference", "greeting/references", "Did you mean reference?"),
        ("greeting/hidden/test_hello.py", "greeting/hidden/check.py", "hidden: no tests"),
    ],
)
def test_a_misnamed_file(mine, old, new, expected):
    Path(mine, old).rename(Path(mine, new))
    assert expected in error_of(mine)


def test_hidden_tests_that_do_not_parse(mine):
    write("mine/greeting/hidden/test_more.py", "def test_x(:")
    assert "hidden/test_more.py: not valid Python" in error_of(mine)


@pytest.mark.parametrize(
    "name",
    [
        "set.toml",
        "double.toml",
        "greeting",
        "greeting/task.toml",
        "greeting/workspace",
        "greeting/workspace/hello.py",
    ],
)
def test_links_out_of_the_set_are_refused(mine, name):
    outside = Path(mine, name).rename("outside").resolve()
    Path(mine, name).symlink_to(outside)
    assert error_of(mine).startswith(f"mine/{name}: a task set cannot hold a symbolic link")


def test_a_link_to_the_set_is_followed(mine):
    Path("link").symlink_to(mine)
    assert load_tasks("link") == load_tasks(mine)


def test_a_pipe_is_refused_rather_than_waited_for(mine):
    os.mkfifo("mine/greeting/workspace/pipe")
    assert "pipe: not an ordinary file" in error_of(mine)


def test_an_oversized_file(mine):
    write("mine/greeting/workspace/big", bytes(folders.MAX_FILE_BYTES + 1))
    assert "big: larger than the limit of 2 MB" in error_of(mine)


def test_too_many_files(mine, monkeypatch):
    monkeypatch.setattr(folders, "MAX_TREE_FILES", 1)
    write("mine/greeting/workspace/second", "")
    assert "workspace: over the limit" in error_of(mine)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("medum", "Did you mean medium?"),
        ("mine/duoble.toml", "Did you mean mine/double.toml?"),
        ("easy/uphill", "Give the set easy, and choose uphill"),
        ("", "such as everyday"),
        ("a\0b", "no task set"),
        ("x" * 5000, "no task set"),
    ],
    ids=range(6),
)
def test_an_unknown_source(mine, source, expected):
    assert expected in error_of(source)


def test_a_bundled_name_wins_over_a_folder():
    write("easy/set.toml", QUESTION)
    assert (len(load_tasks("easy").tasks), len(load_tasks("./easy").tasks)) == (15, 1)


def test_finding_a_task():
    ids = ["a/0", "a/10", "b/10", "first"]
    text = "".join(QUESTION.replace('"q"', f'"{each}"') for each in ids)
    task_set = load_tasks(write("s.toml", text))
    found = [find_task(task_set, wanted).id for wanted in ("0", "b/10", "s/first", " FIRST")]
    assert found == ["a/0", "b/10", "first", "first"]
    with pytest.raises(InputError, match="could be a/10 or b/10"):
        find_task(task_set, "10")
    with pytest.raises(InputError, match="Did you mean first"):
        find_task(task_set, "frist")
