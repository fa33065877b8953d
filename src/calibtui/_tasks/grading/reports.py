"""Reads each test's status from a runner's printed log, or from JUnit XML.

SWE-bench's lists of tests were cut from such logs, so a name here is what its harness would call
the test, oddities included: a pytest id ends at its first space, and a Django test that has a
docstring goes by that.
"""

import re
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from calibtui._core.grades import TestResult

Status = Literal["passed", "failed", "skipped"]
Statuses = dict[str, Status]

_PYTEST_WORDS: Statuses = {
    "PASSED": "passed",
    "XFAIL": "passed",
    "SKIPPED": "skipped",
    "FAILED": "failed",
    "ERROR": "failed",
}
_SYMPY_WORDS: Statuses = {"ok": "passed", "F": "failed", "E": "failed"}
_DJANGO_ENDINGS: Statuses = {
    " ... ok": "passed",
    " ... OK": "passed",
    " ...  OK": "passed",
    " ... FAIL": "failed",
    " ... ERROR": "failed",
}
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_DJANGO_FAILURE = re.compile(r"(?:FAIL|ERROR): (\w+ \([\w.]+\))")
_DJANGO_VERSION_TEST = "--version is equivalent to version"  # its output breaks up its own line


def without_colour(log: str) -> str:
    return _COLOUR.sub("", log)


def read_pytest(log: str) -> Statuses:
    """Read the summary that -rA prints, where failures come last and so have the last word."""
    return _read_pytest(log, lambda name: name)


def read_pytest_with_paths(log: str) -> Statuses:
    """Read a suite that has absolute paths as parameters, which go by their last part."""

    def shortened(name: str) -> str:
        if found := re.match(r"([^\[]*)\[(.*)\]", name):
            test, parameter = found.groups()
            if re.fullmatch(r"/(?!/)[^*]*", parameter):
                parameter = f"/{parameter.rpartition('/')[2]}"
            return f"{test}[{parameter}]"
        return name

    return _read_pytest(log, shortened)


def read_matplotlib(log: str) -> Statuses:
    """Read matplotlib's log, where a mouse button is a name or a number by Python's version."""
    return read_pytest(log.replace("MouseButton.LEFT", "1").replace("MouseButton.RIGHT", "3"))


def read_verbose_pytest(log: str) -> Statuses:
    """Also read "name PASSED", which is all that a pytest without -rA says of a pass."""
    turned = r"(?m)^(?=\S+::)(.*) (PASSED|XFAIL|SKIPPED|FAILED|ERROR)(?: +\[ *\d+%\])? *$"
    return read_pytest(re.sub(turned, r"\2 \1", without_colour(log)))


def _read_pytest(log: str, rename: Callable[[str], str]) -> Statuses:
    statuses: Statuses = {}
    for line in without_colour(log).split("\n"):
        word, _, rest = line.partition(" ")
        if word in _PYTEST_WORDS and (rest := rest.strip()):
            whole = rest if word == "PASSED" else rest.partition(" - ")[0]
            statuses[whole] = statuses[rename(rest.split()[0])] = _PYTEST_WORDS[word]
    return statuses


def read_django(log: str) -> Statuses:
    """Read the log of runtests.py at verbosity 2."""
    statuses: Statuses = {}
    failures: Statuses = {}
    running = ""
    for line in _until_last(r"Ran \d+ tests? in ", log):
        if _DJANGO_VERSION_TEST in line:
            statuses[_DJANGO_VERSION_TEST] = "passed"
        if " ... " in line:
            running = line.partition(" ... ")[0]
        for ending, status in _DJANGO_ENDINGS.items():
            if line.endswith(ending):
                statuses[line.removesuffix(ending)] = status
        if " ... skipped" in line:
            statuses[line.partition(" ... skipped")[0]] = "skipped"
        elif line.startswith("ok") and running:  # the test printed something before its verdict
            statuses[running] = "passed"
        elif failure := _DJANGO_FAILURE.match(line):
            failures[failure[1]] = "failed"
    return statuses | failures


def read_sympy(log: str) -> Statuses:
    """Read the log of bin/test --verbose, which names a test by its function alone."""
    statuses: Statuses = {}
    for line in _until_last(r"[= ]*tests finished: ", log):
        words = line.split()
        if line.startswith("test_") and words[-1] in _SYMPY_WORDS:
            statuses[words[0]] = _SYMPY_WORDS[words[-1]]
        elif failure := re.fullmatch(r"_*+ ?(\S+\.py:\w++) ?_*", line):
            statuses[failure[1]] = "failed"
    return statuses


def _until_last(closing: str, log: str) -> list[str]:
    """Return the lines before the runner's closing line, or none if it is missing."""
    lines = [line.strip() for line in log.split("\n")]
    ends = [number for number, line in enumerate(lines) if re.match(closing, line)]
    return lines[: ends[-1]] if ends else []


READERS: dict[str, Callable[[str], Statuses]] = {
    "pytest": read_pytest,
    "pytest with paths": read_pytest_with_paths,
    "verbose pytest": read_verbose_pytest,
    "matplotlib": read_matplotlib,
    "django": read_django,
    "sympy": read_sympy,
}


class JUnitReport(NamedTuple):
    tests: list[TestResult]
    unloaded: list[TestResult]  # files whose tests could not be collected


def read_junit(documents: Iterable[bytes]) -> JUnitReport | None:
    """Read JUnit XML. None unless there are documents and all can be read."""
    report, found = JUnitReport([], []), False
    for document in documents:
        found = True
        if b"<!ENTITY" in document.replace(b"\0", b""):
            return None
        try:
            root = ElementTree.fromstring(document.lstrip())
        except (ElementTree.ParseError, ValueError, LookupError):  # or an unknown encoding
            return None
        for case in root.iter("testcase"):
            is_a_file = case.find("error[@message='collection failure']") is not None
            (report.unloaded if is_a_file else report.tests).append(_result(case, is_a_file))
    return report if found else None


def junit_name(node_id: str) -> str:
    """Convert pytest's id of a test to the name that `read_junit` gives it."""
    address, bracket, parameters = node_id.partition("[")
    file, *names = (part for part in address.split("::") if part != "()")
    return ".".join([file.removesuffix(".py").replace("/", "."), *names]) + bracket + parameters


def _result(case: ElementTree.Element, is_a_file: bool) -> TestResult:
    name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
    status: Status = "passed"
    message = ""
    for note in case:
        if note.tag in ("failure", "error"):
            last_line = (note.text or "").strip().rpartition("\n")[2].removeprefix("E ")
            status, message = "failed", last_line if is_a_file else note.get("message", last_line)
            break
        if note.tag == "skipped" and not _is_expected_failure(note):
            status, message = "skipped", note.get("message", "")
    return TestResult(name, status, without_colour(message).strip()[:500])


def _is_expected_failure(note: ElementTree.Element) -> bool:
    return note.get("type") == "pytest.xfail" or note.get("message") == "expected test failure"
