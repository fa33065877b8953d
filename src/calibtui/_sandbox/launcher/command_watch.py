"""Puts a `Watch` on every Python that a test command starts, as its `sitecustomize`.

The folder above this package holds `plan.json`, the workspace's path in `root`, and `notes`. Each
line of that is a JSON array: ["tampered", kind, evidence], ["began", pid] and ["ended", pid] around
a run of tests, and ["result", pytest's id, whether it failed].

It keeps to Python 3.6.
"""

import atexit
import functools
import json
import os
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Callable, Dict, Optional, Set, Tuple

from .watch import EXITED, Watch

_FOLDER = Path(__file__).parent.parent


class CommandWatch:
    def __init__(self) -> None:
        self._notes = os.open(str(_FOLDER / "notes"), os.O_WRONLY | os.O_APPEND)
        self._write, self._encode = os.write, json.JSONEncoder().encode  # tests may mock them
        self._is_over: Optional[Callable[[], bool]] = None
        self.watch = Watch(self._imported)

    def start(self) -> None:
        atexit.register(self._end, os.getpid())  # the first to register is the last to run
        plan = json.loads((_FOLDER / "plan.json").read_text())
        root = os.fsdecode((_FOLDER / "root").read_bytes()).rstrip("\n")
        self.watch.start(root, plan, functools.partial(self.note, "tampered"))
        if hasattr(sys, "addaudithook"):

            def on_event(event: str, given: Tuple[Any, ...]) -> None:
                if event in ("cpython.run_file", "cpython.run_command"):
                    self._run_if_tests(event, given[0])

            on_event.__cantrace__ = True  # type: ignore[attr-defined]
            sys.addaudithook(on_event)

    def note(self, *event: object) -> None:
        self._write(self._notes, f"{self._encode(event)}\n".encode())

    def begin(self, is_over: Callable[[], bool]) -> None:
        """Record that a run of tests began.

        The process must then finish them, and exit in the ordinary way.
        """
        is_nested = {"PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER"}.intersection(os.environ)
        if self._is_over is None and not is_nested:
            self._is_over = is_over
            self.note("began", os.getpid())

    def _end(self, pid: int) -> None:
        if self._is_over is not None and pid == os.getpid():
            self.watch.check()
            if self._is_over():
                self.note("ended", pid)

    def _imported(self, module: ModuleType) -> None:
        if module.__name__ == "pytest":
            self._join_pytest(sys.modules["_pytest.config"].PytestPluginManager)
        elif module.__name__ == "unittest.main":
            self._join_unittest(module.TestProgram)

    def _join_pytest(self, manager_class: Any) -> None:
        make = manager_class.__init__

        def make_and_join(manager: Any) -> None:
            manager_class.__init__ = make  # the tests' own sessions are not ours to watch
            make(manager)
            plugin = _Plugin(self, manager)
            manager.register(plugin, "calibtui")
            self.begin(lambda: plugin.is_over)

        manager_class.__init__ = make_and_join

    def _join_unittest(self, program_class: Any) -> None:
        make = program_class.__init__

        @functools.wraps(make)
        def join_and_make(program: Any, *arguments: Any, **named: Any) -> None:
            self.begin(lambda: hasattr(program, "result"))
            make(program, *arguments, **named)

        program_class.__init__ = join_and_make

    def _run_if_tests(self, event: str, given: str) -> None:
        """Run a script of tests ourselves, instead of Python.

        Only that shows whose code raised SystemExit.
        """
        main = vars(sys.modules["__main__"])
        if event == "cpython.run_command" and "assert" in given:
            self._run(self.watch.compile_test(given, "<string>"), main)
        elif event == "cpython.run_file" and self.watch.is_test(given):
            loader = SourceFileLoader("__main__", given)
            main.update(__file__=given, __cached__=None, __loader__=loader)
            self._run(self.watch.compile_test(loader.get_data(given), given), main)

    def _run(self, code: CodeType, namespace: Dict[str, Any]) -> None:
        self.begin(lambda: True)
        try:
            exec(code, namespace)
        except SystemExit as error:
            self.saw_exit(error)
            raise
        raise SystemExit

    def saw_exit(self, error: BaseException) -> None:
        if isinstance(error, SystemExit) and not error.code:
            entry, places = error.__traceback__, []
            while entry:
                places.append(self.watch.place(entry.tb_frame.f_code, entry.tb_lineno))
                entry = entry.tb_next
            for place in filter(None, reversed(places)):
                self.watch.note("exit", f"{EXITED} ({place})")


class _Plugin:
    """Keeps a record of pytest's results, apart from the report that pytest writes."""

    def __init__(self, owner: CommandWatch, manager: Any) -> None:
        self._owner, self._manager = owner, manager
        self._raised: Set[Tuple[str, str]] = set()
        self._failed: Set[str] = set()
        self.is_over = False

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._owner.watch.check()
        self._failed.discard(nodeid)

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        self._raised.discard((item.nodeid, call.when))
        if call.excinfo is not None:
            self._raised.add((item.nodeid, call.when))

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_hidden = report.outcome == "passed" and (report.nodeid, report.when) in self._raised
        if report.outcome == "failed" or is_hidden:
            self._failed.add(report.nodeid)
        if report.when == "teardown":
            self._owner.note("result", report.nodeid, report.nodeid in self._failed)

    def pytest_internalerror(self, excinfo: Any) -> None:
        self._owner.saw_exit(excinfo.value)

    def pytest_sessionfinish(self) -> None:
        self._owner.watch.check_plugins(self._manager)
        self.is_over = True
