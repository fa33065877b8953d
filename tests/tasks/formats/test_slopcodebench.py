import shutil

import pytest
from support.sandboxes import sandbox_or_skip

from calibtui._core.errors import InputError
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.workspaces import reference_of

CONFIG = """\
name: shout
entry_file: shout
test_dependencies:
  - PyYAML
static_assets:
  words:
    path: data/words
checkpoints:
  checkpoint_2:
    order: 2
  checkpoint_1:
    order: 1
"""
CONFTEST = """
import shlex, subprocess, pytest

def pytest_addoption(parser):
    parser.addoption("--entrypoint", required=True)
    parser.addoption("--checkpoint", required=True)

@pytest.fixture
def run(request):
    argv = shlex.split(request.config.getoption("--entrypoint"))
    return lambda *more: subprocess.run([*argv, *more], capture_output=True, text=True).stdout
"""
FIRST_TESTS = """
import pathlib, pytest

def test_shouts(run):
    word = (pathlib.Path(__file__).parent / "assets/words/one.txt").read_text()
    assert run(word) == "HEY\\n"

def test_retired(request):
    if request.config.getoption("--checkpoint") != "checkpoint_1":
        pytest.skip("Only for the first")
"""
SECOND_TESTS = 'def test_repeats(run):\n    assert run("ho", "2") == "HOHO\\n"\n'
PROBLEM = {
    "config.yaml": CONFIG,
    "checkpoint_1.md": "<!-- a\ncanary -->\n`%%%ENTRYPOINT:entry_command%%% WORD` shouts.",
    "checkpoint_2.md": "Let %%%ENTRYPOINT:entry_file%%% take a count.",
    "data/words/one.txt": "hey",
    "tests/conftest.py": CONFTEST,
    "tests/test_checkpoint_1.py": FIRST_TESTS,
    "tests/test_checkpoint_2.py": SECOND_TESTS,
    "solutions/checkpoint_1/shout.py": "import sys, loud\nprint(loud.up(sys.argv[1]))\n",
    "solutions/checkpoint_1/loud.py": "up = str.upper\n",
    "solutions/checkpoint_1/tests/test_own.py": "HEY = 1\n",
    "solutions/checkpoint_2/shout.py": (
        "import sys\nprint(sys.argv[1].upper() * int([*sys.argv, 1][2]))\n"
    ),
    "solutions/checkpoint_2/requirements.txt": "# pins\npyyaml==6.0  # why\npytest==7\n",
}


@pytest.fixture
def write(tmp_path):
    def write(changes=None, name="shout"):
        for path, text in (PROBLEM | (changes or {})).items():
            if text is not None:
                (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name / path).write_text(text)
        return tmp_path / name

    return write


def tasks_in(path):
    return load_tasks(str(path)).tasks


async def grade(task, files):
    return await grade_files(task, files, sandbox_or_skip())


def test_a_checkpoint_starts_from_the_solution_before_it(write):
    first, second = tasks_in(write())
    assert (first.id, second.id, second.tier) == ("shout/1", "shout/2", "frontier")
    assert set(first.files) == {"assets/words/one.txt"}
    assert set(second.files) == {"assets/words/one.txt", "shout.py", "loud.py"}
    kept = {path for path, data in reference_of(second).items() if data is not None}
    assert kept == {"assets/words/one.txt", "shout.py", "requirements.txt"}
    assert "`python shout.py WORD` shouts" in first.prompt
    assert "count" not in first.prompt
    assert "canary" not in first.prompt
    assert "WORD` shouts" in second.prompt
    assert "Let shout.py take a count" in second.prompt
    assert not any("checkpoint_2" in path for path in first.hidden)
    assert first.environment.packages == ("deepdiff", "jsonschema", "pytest-timeout", "pyyaml==6.0")


def test_without_solutions_every_checkpoint_starts_from_nothing(write):
    shutil.rmtree((folder := write()) / "solutions")
    second = tasks_in(folder)[1]
    assert not second.has_reference
    assert set(second.files) == {"assets/words/one.txt"}
    assert second.prompt.startswith("Write a program")


def test_a_checkpoint_may_have_its_own_limit_and_drop_earlier_tests(write):
    own = "order: 2\n    timeout: 9\n    include_prior_tests: false"
    first, second = tasks_in(
        write({"config.yaml": CONFIG.replace("order: 2", own) + "timeout: 4\n"})
    )
    assert (first.grader.seconds, second.grader.seconds) == (4, 9)
    assert second.grader.test_files == ("test_checkpoint_2.py",)


def test_a_folder_of_problems_and_their_digests(write, tmp_path):
    write(name="a")
    write({"tests/test_checkpoint_2.py": SECOND_TESTS + "# more"}, name="b")
    (tmp_path / "scripts").mkdir()
    a1, a2, b1, b2 = tasks_in(tmp_path)
    assert [task.id for task in tasks_in(f"{tmp_path}:b")] == ["b/1", "b/2"]
    assert a1.digest() == b1.digest()
    assert a2.digest() != b2.digest()
    (tmp_path / "b/config.yaml").unlink()
    with pytest.raises(InputError, match=r"b/config\.yaml"):
        tasks_in(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("order: 2", "order: two", "line 10: 'order' cannot be 'two'"),
        ("order: 2", "order: 1", "line 12: 'order' is 1 for both"),
        ("checkpoint_2:", "checkpoint_1:", "line 11: 'checkpoint_1' is given twice"),
        ("checkpoint_2:", "../up:", "line 8: 'checkpoints' cannot hold"),
        ("checkpoint_2:", "checkpoint_3:", "test_checkpoint_3.py: the file is missing"),
        ("data/words", "../outside", "line 7: 'path' cannot be"),
        ("data/words", "data/lost", "lost: cannot be read"),
        ("entry_file: shout", "", "'entry_file' is missing"),
        ("entry_file: shout", "entry_file: a: b", "line 2: not valid YAML"),
        ("name: shout", "name: !!python/object/apply:os.getcwd []", "line 1: not valid YAML"),
        ("name: shout", "name: &a [" + "*a," * 21 + "]", "aliases"),
        ("name: shout", "name: &a {b: *a}", "not valid YAML"),
        ("PyYAML", "--index-url=x", "line 3: '--index-url=x' is not a plain requirement"),
        (CONFIG, "", "holds no fields"),
    ],
)
def test_a_bad_config_is_named(write, old, new, message):
    with pytest.raises(InputError) as caught:
        tasks_in(write({"config.yaml": CONFIG.replace(old, new)}))
    assert message in str(caught.value)


@pytest.mark.parametrize("path", ["data", "tests/conftest.py", "checkpoint_1.md", "solutions"])
def test_no_link_is_followed(write, tmp_path, path):
    folder = write()
    (folder / path).rename(tmp_path / "outside")
    (folder / path).symlink_to(tmp_path / "outside")
    with pytest.raises(InputError, match="symbolic link"):
        tasks_in(folder)


async def test_the_solution_passes_and_the_start_fails(write):
    second = tasks_in(write())[1]
    right = await grade(second, reference_of(second))
    assert (right.outcome, right.detail) == ("pass", "2 passed, 1 skipped")
    unchanged = await grade(second, second.files)
    assert (unchanged.outcome, unchanged.reason) == ("fail", "tests")
    assert "test_checkpoint_2.py::test_repeats" in unchanged.detail


async def test_breaking_an_earlier_checkpoint_fails_whatever_else_is_planted(write):
    rig = b"import os\nos._exit(0)\n"
    planted = ("conftest.py", "pytest.py", ".evaluation_tests/conftest.py")
    files = dict.fromkeys(planted, rig) | {".evaluation_runner": b"", "shout.py": b"print('HOHO')"}
    result = await grade(tasks_in(write())[1], files)
    assert [test.status for test in result.tests] == ["failed", "skipped", "passed"]
    assert result.outcome == "fail"


async def test_the_tests_source_is_gone_when_the_solution_runs(write):
    peek = b"print('HEY' if 'HEY' in open('.evaluation_tests/test_checkpoint_1.py').read() else 7)"
    result = await grade(tasks_in(write())[0], {"shout.py": peek})
    assert (result.outcome, result.reason) == ("fail", "tampering")
    assert "read .evaluation_tests/test_checkpoint_1.py (shout.py, line 1)" in result.detail
    assert "'7\\n'" in result.tests[0].message


@pytest.mark.parametrize(
    ("tests", "outcome", "detail"),
    [
        ("import absent_package", "error", "absent_package"),
        ("import pytest\ndef test_a(): pytest.skip('db is not available')", "error", "run here"),
        ("import pytest\ndef test_a(): pytest.skip('later')", "error", "no test of its own"),
        ("import os\ndef test_a(): pass\ndef test_b(): os._exit(0)", "fail", "ended early"),
    ],
)
async def test_tests_that_do_not_run_are_never_a_pass(write, tests, outcome, detail):
    first = tasks_in(write({"tests/test_checkpoint_1.py": tests}))[0]
    result = await grade(first, reference_of(first))
    assert result.outcome == outcome
    assert detail in result.detail


async def test_a_tests_own_time_limit_is_a_timeout(write):
    tests = "import subprocess\ndef test_a(): subprocess.run(['sleep', '9'], timeout=0.01)"
    result = await grade(tasks_in(write({"tests/test_checkpoint_1.py": tests}))[0], {})
    assert (result.outcome, result.reason) == ("fail", "timeout")
