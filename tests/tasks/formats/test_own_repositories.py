import asyncio
import re
from pathlib import Path

import pytest
from support.histories import commit, diff
from support.repositories import git
from support.sandboxes import sandbox_or_skip
from support.shared import ROOT

from calibtui._core.errors import InputError
from calibtui._sandbox.base import Environment
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.workspaces import reference_of

WRONG = "def half(n):\n    return n // 2\n"
RIGHT = "def half(n):\n    return n / 2\n"
TESTS = "from halves import half\n\ndef test_odd():\n    assert half(3) == 1.5\n"
LATIN = "café\n".encode("latin-1")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "halves"
    commit(folder, {"halves.py": WRONG, "check.sh": "python -m pytest\n", "notes": b"\xe9\n"})
    commit(folder, {"halves.py": RIGHT, "tests/test_h.py": TESTS, "notes": LATIN})
    git(folder, "tag", "fixed")
    return folder


def load(text, files=()):
    for name, content in {"task.toml": f'prompt = "Mend it."\n{text}', **dict(files)}.items():
        path = Path("mine", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_tasks("./mine").tasks[0]


def grade(task, files):
    work = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
    return asyncio.run(grade_files(task, work, sandbox_or_skip()))


@pytest.fixture
def task(repository):
    return load(
        f'repository = "{repository}"\nreference_commit = "fixed"\n'
        'test_command = "sh check.sh"\nprotected = ["check.sh"]\n'
    )


def test_a_reference_commit_gives_the_start_the_fix_and_the_hidden_tests(task, repository):
    assert task.checkout.commit == git(repository, "rev-parse", "fixed^")
    assert reference_of(task) == {"halves.py": RIGHT.encode(), "notes": LATIN}
    assert (task.kind, task.timeout, task.files) == ("repo", 600, {})
    assert grade(task, reference_of(task)).detail == "1 passed"
    verdict = grade(task, {"check.sh": "exit 0"})
    assert verdict.outcome == "fail"
    assert "assert 1 == 1.5" in verdict.detail
    assert "Changes to check.sh were not used" in verdict.detail


@pytest.mark.parametrize(
    "code",
    [
        "import os\nos._exit(0)",
        "import pytest\ndef half(n): pytest.skip()",
        "import pytest\ndef half(n): pytest.exit('', 0)",
    ],
)
def test_an_exit_status_of_0_is_not_enough(task, code):
    assert grade(task, {"halves.py": code}).outcome == "fail"


def test_with_no_reference_a_missing_package_is_an_error_and_a_broken_import_a_fail():
    files = {"workspace/halves.py": WRONG, "hidden/test_h.py": TESTS}
    task = load('test_command = "pytest"', files)
    assert grade(task, {"halves.py": "import no_such_module"}).outcome == "fail"
    task = load('test_command = "pytest"', {"hidden/test_h.py": f"import no_such_module\n{TESTS}"})
    verdict = grade(task, task.files)
    assert (verdict.outcome, "need no_such_module" in verdict.detail) == ("error", True)
    assert grade(load('test_command = "no-such-program"'), {}).outcome == "error"


def test_a_reference_that_fails_is_an_error():
    files = {"workspace/word": "a", "reference/word": "b"}
    assert grade(load('test_command = "grep c word"', files), {"word": "a"}).outcome == "error"
    task = load('test_command = "grep b word"')
    assert [grade(task, {"word": word}).outcome for word in "ab"] == ["fail", "pass"]


def test_another_runners_report():
    report = '<testsuite><testcase name="one"/></testsuite>'
    task = load(
        'test_command = "sh run"\ntest_report = "my out/*.xml"',
        {"workspace/run": "", "reference/run": f"mkdir 'my out'; echo '{report}' >'my out/a.xml'"},
    )
    assert grade(task, reference_of(task)).detail == "1 passed"
    assert grade(task, {"run": "", "my out/a.xml": report}).outcome == "fail"


def test_an_endless_command_fails_as_a_timeout():
    task = load('test_command = "sh run"\ntimeout = 0.5', {"workspace/run": "exit 1"})
    assert grade(task, {"run": "sleep 60"}).reason == "timeout"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_patch_however_it_was_saved(repository, encoding, line_end):
    patch = diff(repository, "fixed^", "--", "*.py")
    task = load(
        f'repository = "https://example.invalid/h.git"\ncommit = "{"a" * 40}"\n'
        'test_command = "pytest"\nreference_patch = "fix.diff"',
        {"fix.diff": patch.replace("\n", line_end).encode(encoding)},
    )
    assert task.reference_patch == diff(repository, "fixed^", "--", "halves.py")
    assert task.reference_patch + task.grader.test_patch == patch


def test_the_manuals_example(repository):
    manual = (ROOT / "docs/benchmarks/repositories.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    Path("fixes.toml").write_text(example.replace("~/code/shop", str(repository)))
    git(repository, "tag", "4f2a91c")
    (task,) = load_tasks("fixes.toml").tasks
    assert task.environment == Environment(python="3.11", packages=("attrs==24.2.0",))
    assert "tests/test_h.py" in task.grader.test_patch


def test_a_task_overrides_its_sets_environment():
    task = 'prompt = "p"\nentry_point = "f"\nstub = "f = 1"\ntests = "def test(): pass"\n'
    Path("set.toml").write_text(
        'python = "3.10"\npackages = ["b", "a"]\nmatching = "number"\n'
        f'[[task]]\nid = "a"\n{task}[[task]]\nid = "b"\npackages = []\n{task}'
        f'[[task]]\nid = "c"\nimage = "mine:1"\n{task}'
        '[[task]]\nid = "d"\nprompt = "p"\nanswer = 1\nalso_right = [2, "3"]\ncontext = "c"\n'
        '[[task]]\nid = "e"\nprompt = "p"\nchoices = ["x", "y"]\nanswer = "x"\nalso_right = ["y"]\n'
    )
    *code, short, choice = load_tasks("set.toml").tasks
    assert [task.environment for task in (*code, short)] == [
        Environment("3.10", ("a", "b")),
        Environment("3.10"),
        Environment(image="mine:1"),
        Environment(),
    ]
    assert (short.context, short.also_right, short.matching) == ("c", ("2", "3"), "number")
    assert (choice.also_right, choice.matching) == (("B",), "")


RUN = 'test_command = "pytest"\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('repository = "REPO"', "'repository' needs a test_command"),
        (f'{RUN}repository = "nowhere"', "'repository' is 'nowhere', which is not a git"),
        (f'{RUN}repository = "ext::sh -c x"', "'repository' is 'ext::sh -c x', which is not"),
        (f'{RUN}repository = "REPO"\ncommit = "--all"', "'commit' cannot be used"),
        (f'{RUN}repository = "git@example.invalid:a"\ncommit = "main"', "'commit' cannot be"),
        (f'{RUN}repository = "REPO"\ncommit = "HEAD"\nreference_commit = "fixed"', "same files"),
        (f'{RUN}repository = "REPO"\nprotected = ["*"]\nreference_commit = "fixed"', "only tests"),
        (f'{RUN}commit = "main"', "'commit' needs a repository"),
        (f'{RUN}reference_patch = "../outside"', "'reference_patch' is '../outside'"),
        (f'{RUN}reference_patch = "task.toml"', "not a patch"),
        (f'{RUN}test_report = "../*.xml"', "'test_report' cannot be"),
        (f'{RUN}protected = ["../x"]', "'protected' cannot hold"),
        ('test_command = "pytest --junitxml=a.xml"', "a report of its own"),
        (f"{RUN}python = 3.10", "'python' cannot be 3.1. Give text"),
        (f'{RUN}python = "/bin/sh"', "'python' cannot be used"),
        (f'{RUN}packages = ["-e ."]', "'packages' cannot be used"),
        (f'{RUN}image = "--privileged"', "'image' cannot be"),
        (f'{RUN}image = "a"\npackages = ["b"]', "'packages' cannot go with an image"),
        (f'{RUN}image = "a"\nworkdir = "/a/../b"', "'workdir' cannot be"),
        (f'{RUN}workdir = "/app"', "'workdir' is a folder of an image"),
        ('answer = "a"\nmatching = "maths"', "Did you mean math?"),
        ('matching = "number"\nanswer = "many"', "'answer' is 'many', which is not a number"),
        ('answer = "a"\nalso_right = "b"', "'also_right' cannot be 'b'. Give a list"),
    ],
)
def test_a_bad_field_is_named_with_its_line(repository, text, expected):
    Path("outside").write_text("diff --git a/x b/x\n")
    with pytest.raises(InputError) as caught:
        load(text.replace("REPO", str(repository)), {"workspace/a": ""})
    assert f"task.toml, line {len(text.splitlines()) + 1}: " in str(caught.value)
    assert expected in str(caught.value)
