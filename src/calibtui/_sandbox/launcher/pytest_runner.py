"""Runs pytest inside the sandbox, and reports each test on a channel of its own.

The plan has `paths` (for pytest), `token` (starts every line of the report), `needs` (modules that
must be installed), `own` (the task's top-level modules), `trusted` (the task's test files, or null
when the solver's own tests count too), `collect_only`, and perhaps `plugins` (modules) and `plain`
(whether `plain_tests` may be tried). For grading it also has `watch` (see `Watch`), `emptied` (test
files to take off the disk) and, if the solution is to have its own process, `apart`.

Each line of the report is the token and a JSON array: ["missing", modules], ["ready", token for
the rest] before any code from the workspace runs, ["collected", names], ["broken", file, message],
["begin", name], ["result", name, status, message], ["tampered", kind, evidence], ["done"].
`plain_tests` starts with ["plain"], and may give up with ["needs pytest"]. `apart` says ["lent"]
when a test hands over an object as a proxy and ["slowed"] when its own cost may matter, and may
give up with ["needs one process"].

It runs in a task's environment, so it keeps to Python 3.7 and pytest 6.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import importlib.util
import inspect
import io
import json
import os
import sys
import tempfile
from collections.abc import Callable, Generator
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any

import _pytest.config
import pytest
from _pytest.reports import TestReport
from _pytest.runner import CallInfo

from . import REPORT_FD
from .apart import Solution
from .watch import Watch

if TYPE_CHECKING:
    from .plain_tests import PlainTests

_UNUSED_PLUGINS = (
    *("cacheprovider", "stepwise", "doctest", "junitxml", "pastebin", "faulthandler"),
    *("unraisableexception", "threadexception"),
)

_plain: PlainTests | None = None
_watch = functools.lru_cache(None)(Watch)  # the one for this process and its forks


def preload(scratch: Path, *, ours: bool) -> None:
    """Import and warm up pytest before forking.

    `ours` says that this is the pytest which calibtui depends on.
    """
    global _plain
    for name in _pytest.config.default_plugins:
        _list_only_what_pytest_seeks(importlib.import_module(f"_pytest.{name}"))
    for name in ("pdb", "_pytest._argcomplete", "pygments.lexers.python", "unittest.mock"):
        with contextlib.suppress(ImportError):  # an older pytest has no pygments
            importlib.import_module(name)
    # A rehearsal on a test of our own fills pytest's caches, of patterns and signatures and so on.
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        test = Path(folder, "test_rehearsal.py")
        test.write_text("def test_passes(): assert 1\ndef test_fails(): assert [1] == [2]\n")
        witness = _Witness()
        # Left in the real stream's buffer, its report would open every forked run's output.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            pytest.main([*_options(Path(folder)), "--capture=no", str(test)], plugins=[witness])
        sys.modules.pop(test.stem, None)
        if ours:
            from .plain_tests import PlainTests

            plain = PlainTests(witness.config)
            _plain = plain if plain.rehearse(test) else None
            sys.modules.pop(test.stem, None)
    _watch()


class _Witness:
    def pytest_configure(self, config: pytest.Config) -> None:
        self.config = config


def _list_only_what_pytest_seeks(plugin: Any) -> None:
    """Limit a plugin's `dir()` to its hooks and fixtures, for speed.

    Each run inspects every name in every plugin, twice, to find them.
    """
    names = [
        name
        for name, value in vars(plugin).items()
        if name.startswith("pytest_")
        # A fixture is a wrapper of a function, in every version.
        or hasattr(value, "__wrapped__")
    ]
    plugin.__dir__ = lambda: names


def _options(root: Path) -> list[str]:
    options = ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}", "-q", "--color=no"]
    options += ["--import-mode=importlib", "--continue-on-collection-errors"]
    return options + [f"-pno:{name}" for name in _UNUSED_PLUGINS]


class Reporter:
    def __init__(self, send: Callable[..., None], root: Path, trusted: list[str] | None) -> None:
        self.send = send
        self.root = root
        self.grading = trusted is not None
        self.trusted = {root / path for path in trusted or ()}
        self.verdicts: dict[str, tuple[str, str]] = {}
        self.begin_test: Callable[[], None] = lambda: None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.send("broken", report.nodeid, _message(report))

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.send("broken", "", excinfo.exconly()[:500])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        _watch().check_plugins(session.config.pluginmanager)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self.grading:
            items[:] = [item for item in items if not self._is_solvers(item)]

    def _is_solvers(self, item: pytest.Item) -> bool:
        """Return whether the solver wrote this test.

        `from solution import *` brings along whatever the solver called test_*.
        """
        function: Any = getattr(item, "function", None)
        code = getattr(inspect.unwrap(function), "__code__", None)
        path = Path(code.co_filename) if code else _path_of(item)
        return self.root in path.parents and path not in self.trusted

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.send("collected", [item.nodeid for item in session.items])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.begin_test()
        self.send("begin", nodeid)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if call.excinfo is not None and report.failed:
            self._note(item.nodeid, "failed", call.excinfo.exconly(tryshort=True))

    def pytest_runtest_logreport(self, report: TestReport) -> None:
        if not report.passed:
            self._note(report.nodeid, report.outcome, _message(report))
        elif report.when == "call" and type(report) is TestReport:  # not a subtest's
            self._note(report.nodeid, "passed", "")

    def _note(self, name: str, status: str, message: str) -> None:
        if self.verdicts.get(name, ("passed",))[0] == "passed":  # the first fault stands
            self.verdicts[name] = status, message[:500]

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.send("result", nodeid, *self.verdicts.pop(nodeid, ("not run", "")))


def _path_of(node: Any) -> Path:
    return Path(getattr(node, "path", None) or node.fspath)


def _message(report: TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2][:500]
    return last_error(report.longreprtext)


def last_error(traceback: str) -> str:
    lines = traceback.splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    named = [line for line in errors if line.partition(":")[0].endswith(("Error", "Exception"))]
    return (named or errors or lines or [""])[-1][:500]


class _Channel:
    def __init__(self, token: str) -> None:
        self.token = token
        self.file = os.fdopen(os.dup(REPORT_FD), "w", encoding="utf-8")  # not inherited by commands
        os.close(REPORT_FD)
        self._encode, self._pid, self._getpid = json.JSONEncoder().encode, os.getpid(), os.getpid

    def send(self, *event: object) -> None:
        if self._getpid() == self._pid:  # a fork that runs on into pytest has no say
            self.file.write(f"\n{self.token}{self._encode(event)}\n")
            self.file.flush()


def _load_from_memory(
    sources: dict[str, bytes], otherwise: Callable[[str], CodeType] | None
) -> None:
    """Have pytest take test files from `sources`, so that the files need not hold them."""
    rewrite: Any = sys.modules["_pytest.assertion.rewrite"]
    from_file = rewrite._rewrite_test

    def load(path: Path, config: pytest.Config) -> Any:
        name = str(path)
        if name not in sources:
            return (None, otherwise(name)) if otherwise else from_file(path, config)
        tree = ast.parse(sources[name], name)
        rewrite.rewrite_asserts(tree, sources[name], name, config)
        return None, compile(tree, name, "exec", dont_inherit=True)

    rewrite._rewrite_test, rewrite._read_pyc = load, lambda *_: None


def _guard(
    root: Path, plan: dict[str, Any], solution: Solution | None, send: Callable[..., None]
) -> Callable[[], None]:
    """Put the tests out of the solution's reach. Gives what to call before each test."""
    trusted = [root / path for path in plan["trusted"] if path.endswith(".py")]
    sources = {str(path): path.read_bytes() for path in trusted}
    for path in plan["emptied"]:
        (root / path).write_bytes(b"")
    _load_from_memory(sources, solution.code_for if solution else None)
    if solution:
        solution.connect(sources, send)
        return solution.begin_test
    _watch().start(str(root), plan["watch"], lambda *finding: send("tampered", *finding))
    return _watch().check


def _import_from(root: Path, plan: dict[str, Any]) -> None:
    sys.path[:] = dict.fromkeys([str(root), str(root / "src"), *sys.path])
    # Tests import the helpers that lie beside them.
    sys.path += sorted({str((root / path.partition("::")[0]).parent) for path in plan["paths"]})
    # A task's calendar.py, say, which pytest has loaded its own of.
    if any(name in sys.modules for name in plan["own"]):
        for name in [name for name in sys.modules if name.partition(".")[0] in plan["own"]]:
            del sys.modules[name]
    importlib.invalidate_caches()


def run(plan: dict[str, Any]) -> None:
    channel = _Channel(plan["token"])
    send = channel.send
    root = Path.cwd()
    sys.dont_write_bytecode = True
    tempfile.tempdir = None
    missing = [name for name in plan["needs"] if importlib.util.find_spec(name) is None]
    if missing:
        send("missing", missing)
        return
    reporter = Reporter(send, root, plan["trusted"])
    options = _options(root)
    # Capturing goes to a file or to memory, and a talkative solution would overflow either.
    options += ["--tb=no", "--capture=no"] if reporter.grading else ["--tb=short"]
    options += ["--collect-only"] if plan["collect_only"] else []
    # Only the environment's own: one found on the path could be the solver's.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    plugins = [importlib.import_module(name) for name in plan.get("plugins", ())]
    if int(pytest.__version__.partition(".")[0]) < 6:
        raise RuntimeError(f"the grader needs pytest 6 or newer, not {pytest.__version__}")
    _watch()
    _import_from(root, plan)
    solution = Solution(root, plan, _watch(), channel.file.fileno()) if plan.get("apart") else None
    plain = _plain if plan.get("plain") and _plain and _plain.suit(root, plan["paths"]) else None
    if plan.get("watch"):
        reporter.begin_test = _guard(root, plan, solution, send)
    token = os.urandom(16).hex()  # the solution's process has a copy of the first
    send("ready", token)
    channel.token = token
    try:
        if plain:
            plain.run(root, plan["paths"][0], send, reporter.begin_test)
        else:
            pytest.main([*options, "--", *plan["paths"]], plugins=[*plugins, reporter])
    except BaseException as error:
        send("broken", "", f"{type(error).__name__}: {error}"[:500])
    (solution or _watch()).check()
    send("done")
    with contextlib.suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()


def main() -> None:
    given = json.load(sys.stdin)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    run(given)
    os._exit(0)  # without waiting for threads that the solution left running
