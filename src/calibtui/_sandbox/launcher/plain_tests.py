"""Runs a file of plain test functions without a pytest session, which costs more than most tests.

pytest still imports the file and explains its assertions. Whatever else a session would have a view
on is reported as ["needs pytest"], and the run is made again in a new sandbox, with a session.

It uses pytest's private parts, so it serves only our own pytest, and only after a rehearsal.
"""

from __future__ import annotations

import ast
import bdb
import inspect
import logging
import os
import sys
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import pytest
from _pytest import assertion
from _pytest.compat import safe_getattr, safe_isclass
from _pytest.fixtures import FixtureFunctionDefinition
from _pytest.logging import LogCaptureHandler, catching_logs
from _pytest.pathlib import import_path

from .pytest_runner import last_error

_CHANGE_THE_SESSION = ("conftest.py", "__init__.py")
_MEANINGFUL = ("setup", "teardown", "pytest_", "pytestmark", "__test__", "__getattr__", "__dir__")
_FAILURES = (Exception, SystemExit, pytest.fail.Exception)
_NOT_FAILURES = (unittest.SkipTest, pytest.xfail.Exception, pytest.exit.Exception, bdb.BdbQuit)
_NOT_PLAIN = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class _NeedsPytest(BaseException):
    pass


class PlainTests:
    def __init__(self, config: pytest.Config) -> None:
        """Take the `config` of a pytest session that has ended."""
        self._config = config

    def rehearse(self, test: Path) -> bool:
        """Return whether this runner works with the installed pytest, by running a known file.

        In `test`, the first test must pass, and the second must fail comparing [1] with [2].
        """
        events: list[tuple[Any, ...]] = []
        finders, variables = sys.meta_path[:], dict(os.environ)
        try:
            self.run(test.parent, test.name, lambda *event: events.append(event), lambda: None)
        finally:
            sys.meta_path[:] = finders
            for name in os.environ.keys() - variables.keys():
                del os.environ[name]
        results = [event[2:] for event in events if event[0] == "result"]
        return [status for status, _ in results] == ["passed", "failed"] and "diff" in results[1][1]

    def suit(self, root: Path, paths: list[str]) -> bool:
        """Return whether the tests look plain enough to try.

        The file is checked again once it is imported.
        """
        if len(paths) != 1:
            return False
        folders = [root / parent for parent in Path(paths[0]).parents]
        if any((folder / name).exists() for folder in folders for name in _CHANGE_THE_SESSION):
            return False
        try:
            return all(map(_looks_plain, ast.parse((root / paths[0]).read_bytes()).body))
        except (SyntaxError, OSError):
            return False

    def run(
        self, root: Path, path: str, send: Callable[..., None], begin_test: Callable[[], None]
    ) -> None:
        send("plain")
        assertion.install_importhook(self._config)
        os.environ["PYTEST_VERSION"] = pytest.__version__
        try:
            # With a handler on the root, as in a session, logging.basicConfig does nothing.
            with catching_logs(logging.NullHandler()):
                tests = self._collect(root, path, send)
                send("collected", list(tests))
                for name, test in tests.items():
                    begin_test()
                    send("begin", name)
                    send("result", name, *self._call(name, test))
        except BaseException:
            send("needs pytest")

    def _collect(self, root: Path, path: str, send: Callable[..., None]) -> dict[str, FunctionType]:
        try:
            with self._config._catch_configured_warnings(record=True):
                module = import_path(
                    root / path, mode="importlib", root=root, consider_namespace_packages=False
                )
        except _NOT_FAILURES:
            raise
        except Exception as error:
            style: Any = "short" if isinstance(error, (SyntaxError, ImportError)) else "no"
            report = pytest.ExceptionInfo.from_current().getrepr(style=style)
            send("broken", path, last_error(str(report)))
            return {}
        return {f"{path}::{name}": test for name, test in _tests_of(module, root / path)}

    def _call(self, name: str, test: FunctionType) -> tuple[str, str]:
        os.environ["PYTEST_CURRENT_TEST"] = f"{name} (call)"
        with self._as_in_a_session():
            try:
                returned = test()
            except _NOT_FAILURES:
                raise
            except _FAILURES:
                return "failed", pytest.ExceptionInfo.from_current().exconly(tryshort=True)[:500]
        if hasattr(returned, "__await__") or hasattr(returned, "__aiter__"):
            raise _NeedsPytest
        return "passed", ""

    @contextmanager
    def _as_in_a_session(self) -> Iterator[None]:
        item: Any = SimpleNamespace(config=self._config, ihook=self._config.hook)
        explaining_comparisons = contextmanager(assertion.pytest_runtest_protocol)
        with (
            explaining_comparisons(item),
            self._config._catch_configured_warnings(record=True),
            catching_logs(LogCaptureHandler()),  # which raises if a message cannot be formatted
        ):
            yield


def _looks_plain(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        names = [node.name, *map(ast.unparse, node.bases)]
        return not any("Test" in name for name in names)
    if isinstance(node, ast.FunctionDef):
        takes_fixtures = node.name.startswith("test") and node.args.args
        return not (node.decorator_list or takes_fixtures or _is_meaningful(node.name))
    return True


def _is_meaningful(name: str) -> bool:
    return name.lower().startswith(_MEANINGFUL)


def _tests_of(module: ModuleType, file: Path) -> Iterator[tuple[str, FunctionType]]:
    if type(module) is not ModuleType:
        raise _NeedsPytest
    for name, value in list(vars(module).items()):
        if (
            _is_meaningful(name)
            or isinstance(value, FixtureFunctionDefinition)
            or safe_getattr(value, "__test__", False) is True
            or (safe_isclass(value) and name.startswith("Test"))
            or (safe_isclass(value) and issubclass(value, unittest.TestCase))
        ):
            raise _NeedsPytest
        if name.startswith("test") and (callable(value) or isinstance(value, classmethod)):
            if not _is_plain_function(value, file):
                raise _NeedsPytest
            yield name, value


def _is_plain_function(value: object, file: Path) -> bool:
    """Return whether a test is an ordinary function of this file, with no parameters.

    Marks and wrappers show in its attributes.
    """
    if type(value) is not FunctionType or vars(value):
        return False
    code = value.__code__
    has_parameters = code.co_argcount or code.co_kwonlyargcount
    return code.co_filename == str(file) and not has_parameters and not code.co_flags & _NOT_PLAIN
