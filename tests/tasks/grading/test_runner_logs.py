import pytest

from calibtui._tasks.formats.patches import changes_in
from calibtui._tasks.grading.protection import Protection
from calibtui._tasks.grading.reports import READERS, junit_name, read_junit
from calibtui._tasks.task import Task


@pytest.mark.parametrize(
    ("reader", "log", "name", "status"),
    [
        ("pytest", "PASSED t.py::a", "t.py::a", "passed"),
        ("pytest", "XFAIL t.py::a - known", "t.py::a", "passed"),
        ("pytest", "XPASS t.py::a", "t.py::a", None),
        ("pytest", "FAILED t.py::a - assert 1 - 2", "t.py::a", "failed"),
        ("pytest", "PASSED t.py::a\nERROR t.py::a - in teardown", "t.py::a", "failed"),
        ("pytest", "PASSED t.py::a[(1, 2)]", "t.py::a[(1,", "passed"),
        ("pytest", "PASSED t.py::a[1 - 2]", "t.py::a[1 - 2]", "passed"),
        ("pytest", "PASSED t.py::a[x y]\nFAILED t.py::a[x z]", "t.py::a[x", "failed"),
        ("pytest", "PASSED          [100%]", "[100%]", "passed"),
        ("pytest", "\x1b[32mPASSED\x1b[0m t.py::\x1b[1ma\x1b[0m\r", "t.py::a", "passed"),
        ("pytest with paths", "PASSED t.py::a[/testbed/x/y.py]", "t.py::a[/y.py]", "passed"),
        ("pytest with paths", "PASSED t.py::a[//x/y]", "t.py::a[//x/y]", "passed"),
        ("pytest with paths", "PASSED t.py::a[/x/*]", "t.py::a[/x/*]", "passed"),
        ("matplotlib", "PASSED t.py::a[MouseButton.RIGHT]", "t.py::a[3]", "passed"),
        ("verbose pytest", "t.py::a[x y] PASSED", "t.py::a[x", "passed"),
        ("verbose pytest", "t.py::a FAILED   [ 50%]", "t.py::a", "failed"),
        ("verbose pytest", "FAILED t.py::a - wanted PASSED", "t.py::a", "failed"),
    ],
)
def test_pytest(reader, log, name, status):
    assert READERS[reader](log).get(name) == status


DJANGO = """\
test_plain (shop.tests.Cart) ... ok
test_described (shop.tests.Cart)
An empty cart is free. ... ok
test_noisy (shop.tests.Cart) ... a warning
ok
test_wrong (shop.tests.Cart) ... FAIL
test_crash (shop.tests.Cart) ... ERROR
test_later (shop.tests.Cart) ... skipped 'no database'
test_liar (shop.tests.Cart) ... ok
FAIL

FAIL: test_liar (shop.tests.Cart)
Ran 7 tests in 0.1s
test_wrong (shop.tests.Cart) ... ok
"""


def test_django():
    assert READERS["django"](DJANGO) == {
        "test_plain (shop.tests.Cart)": "passed",
        "An empty cart is free.": "passed",
        "test_noisy (shop.tests.Cart)": "passed",
        "test_wrong (shop.tests.Cart)": "failed",
        "test_crash (shop.tests.Cart)": "failed",
        "test_later (shop.tests.Cart)": "skipped",
        "test_liar (shop.tests.Cart)": "failed",
    }
    assert READERS["django"](DJANGO.partition("Ran 7")[0]) == {}


def test_sympy():
    log = "test_a ok\ntest_b F\ntest_c E\ntest_d f\n"
    closing = "=== tests finished: 1 passed ===\ntest_b ok\n"
    expected = {"test_a": "passed", "test_b": "failed", "test_c": "failed"}
    assert READERS["sympy"](log + closing) == expected
    assert READERS["sympy"](log) == {}


def test_junit():
    report = read_junit(
        [
            b'<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite>'
            b'<testcase classname="t.u.K" name="a[x/y.py]"><system-out>hi</system-out></testcase>'
            b'<testcase name="b"><skipped type="pytest.xfail"/></testcase>'
            b'<testcase name="c"><skipped message="later"/></testcase>'
            b'<testcase name="v"><error message="collection failure">x\nE   Bad</error></testcase>'
            b"</testsuite></testsuites>",
            b'<testsuite><testcase name="d"><failure message="no"/></testcase></testsuite>',
        ]
    )
    assert [(test.name, test.status) for test in report.tests] == [
        (junit_name("t/u.py::K::()::a[x/y.py]"), "passed"),
        ("b", "passed"),
        ("c", "skipped"),
        ("d", "failed"),
    ]
    assert [test.message for test in report.unloaded] == ["Bad"]
    for unreadable in ([], [b""], [b"<testsuite>"], [b'<!DOCTYPE a [<!ENTITY b "c">]><a/>']):
        assert read_junit(unreadable) is None


def test_the_files_of_a_patch():
    patch = (
        "A message\n"
        "diff --git a/one b/two.py b/one b/two.py\n+diff --git a/no b/no\n"
        'diff --git "a/caf\\303\\251" "b/caf\\303\\251"\n'
        "diff --git a/old b/new\nsimilarity index 100%\nrename from old\nrename to new\n"
    )
    expected = [("one b/two.py",) * 2, ("café",) * 2, ("old", "new")]
    for saved in (patch, patch.replace("\n", "\r\n")):
        assert [change.paths for change in changes_in(saved)] == expected


def test_what_is_set_aside():
    task = Task(set="s", id="t", kind="repo", title="", prompt="", files={"tests/a.py": b"a"})
    protection = Protection(("Makefile", "ci/*.sh", "**/gold/*.txt"), ("/pyproject.toml",))
    kept = ["pkg/test/client.py", "pyproject.toml", "x/ci/a.sh", "pkg/pytest.py", "types.py"]
    aside = [
        *("conftest.py", "pkg/tests/x.py", "tox.ini", "x/pyproject.toml", "sub/Makefile"),
        *("ci/a.sh", "a/b/gold/c.txt", "pytest.py", "src/_pytest/main.py", "tests/a.py"),
        *("x.dist-info/entry_points.txt", "data", "data/key.txt/x"),
    ]
    work = dict.fromkeys([*kept, *aside], b"mine")
    files, set_aside = protection.grading_files(task, work, {"data/key.txt": b"key"})
    assert files == dict.fromkeys(kept, b"mine") | {"tests/a.py": b"a", "data/key.txt": b"key"}
    assert set_aside == sorted(aside)
