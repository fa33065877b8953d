"""Runs the solution in a process of its own, where there are no tests to read or to patch.

In the tests' process, importing one of the solver's modules gives a stand-in whose contents come
over a `Bridge`. Nothing there is loaded from the workspace, which the solution can write to. It
keeps to Python 3.7.
"""

from __future__ import annotations

import builtins
import importlib
import os
import re
import sys
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Callable, NoReturn

from . import linux
from .bridge import Bridge, End
from .watch import Watch

__tracebackhide__ = True

# A call costs a thousand times what it would in one process, which must not become a timeout.
# Traffic is counted in messages, two for a call, and one more for each 2 kB.
_MUCH_TRAFFIC, _MOST_TRAFFIC = 2_000, 40_000
_COULD_NOT_CROSS = 213  # a status
_STAND_IN = f"__import__('sys').modules[{__name__!r}].solution.stand_in(__name__)"

solution: Solution


class Solution(End):
    """The tests' handle on the other process."""

    holds_tests = True

    def __init__(self, root: Path, plan: dict[str, Any], watch: Watch, report_channel: int) -> None:
        """Fork the solution's process. This must come before any test is read."""
        global solution
        solution = self
        self._root, self._plan = root, plan
        self._traffic, self._has_lent = 0, False
        from_tests, to_solution = os.pipe()
        from_solution, to_tests = os.pipe()
        self._pid = os.fork()
        if not self._pid:
            for descriptor in (report_channel, to_solution, from_solution):
                os.close(descriptor)
            _SolutionsEnd(from_tests, to_tests).serve(root, plan, watch)
        os.close(from_tests)
        os.close(to_tests)
        self._pipes = from_solution, to_solution
        linux.hide_from_proc()

    def connect(self, sources: dict[str, bytes], send: Callable[..., None]) -> None:
        """Open the bridge. `sources` are the task's own files, by absolute path."""
        self._sources, self._send = sources, send
        self._words = set(re.findall(r"\w+", b"\n".join(sources.values()).decode(errors="replace")))
        self.requests = {"note": self.note}
        self._bridge = Bridge(*self._pipes, self)
        self._bridge.shares_random = bool(self._words & {"seed", "getstate", "setstate"})
        self._import_only_what_is_here_now()

    def code_for(self, path: str) -> CodeType:
        """Return the code that the tests' process runs in place of the workspace's file."""
        source = self._sources.get(path, _STAND_IN)
        if source is _STAND_IN and (path not in self._known or path == f"{self._root}/__init__.py"):
            source = ""
        return compile(source, path, "exec", dont_inherit=True)

    def stand_in(self, name: str) -> None:
        """Turn the module `name` into a proxy for the one in the solution's process."""
        bridge, module = self._bridge, sys.modules[name]
        real, names, public, modules = bridge.ask("import", name)
        shadows = {*vars(builtins), *self._plan["apart"]["modules"]} - {
            self._plan["apart"]["entry"]
        }
        # Some tests run in the module's namespace, where it must not redefine `set` or `math`.
        for key in self._words.intersection(names) - shadows:
            vars(module)[key] = getattr(real, key)
        for key, imported in modules:
            if key in self._words and imported in self._plan["apart"]["modules"]:
                vars(module)[key] = importlib.import_module(imported)
        wanted = self._words.intersection(public)
        vars(module)["__all__"] = sorted(wanted - (shadows - vars(module).keys()))

        class StandIn(ModuleType):
            def __getattr__(self, key: str) -> Any:
                return getattr(real, key)

            def __setattr__(self, key: str, value: Any) -> None:
                if not isinstance(value, ModuleType):  # as importing a package's part does
                    setattr(real, key, value)
                if isinstance(value, ModuleType) or key in vars(self):
                    vars(self)[key] = value

        module.__class__ = StandIn

    def begin_test(self) -> None:
        self._has_lent = False

    def check(self) -> None:
        """Have the solution's process look for replaced functions.

        Replacing one there has no effect on the tests, but shows what the solver meant to do.
        """
        self._bridge.ask("check")

    def note(self, kind: str, evidence: str) -> None:
        self._send("tampered", str(kind), str(evidence))

    def on_message(self, size: int) -> None:
        before, self._traffic = self._traffic, self._traffic + 1 + size // 2000
        if before < _MUCH_TRAFFIC <= self._traffic:
            self._send("slowed")
        if self._traffic > _MOST_TRAFFIC:
            self.on_failure()

    def on_lending(self) -> None:
        if not self._has_lent:
            self._has_lent = True
            self._send("lent")

    def on_failure(self) -> NoReturn:
        self._send("needs one process")
        os._exit(0)

    def on_hangup(self) -> NoReturn:
        """Exit with the solution's status, as a run in one process would."""
        ending = os.waitpid(self._pid, 0)[1]
        status = os.WEXITSTATUS(ending) if os.WIFEXITED(ending) else 128 + os.WTERMSIG(ending)
        if status == _COULD_NOT_CROSS:
            self.on_failure()
        os._exit(status)

    def _import_only_what_is_here_now(self) -> None:
        inside, own = f"{self._root}/", self._plan["own"]
        known = self._known = {str(path) for path in self._root.rglob("*.py")}
        library = [path for path in sys.path if not f"{path}/".startswith(inside)]
        get_code = SourceFileLoader.get_code

        class Finder(FileFinder):
            def find_spec(self, name: str, target: Any = None) -> ModuleSpec | None:
                spec = super().find_spec(name, target)
                if spec is None or spec.origin is None:
                    return spec
                # The solver may have its own statistics.py, but pytest must get the real one.
                is_new = "." not in name and name not in own
                if is_new and PathFinder.find_spec(name, library):
                    return None
                return spec if spec.origin in known else None

        def find_in(folder: str) -> Finder:
            if not f"{folder}/".startswith(inside):
                raise ImportError
            return Finder(folder, (SourceFileLoader, [".py"]))

        def code_of(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = str(loader.path)
            return self.code_for(path) if path.startswith(inside) else get_code(loader, name)

        sys.path_hooks.insert(0, find_in)
        for folder in [path for path in sys.path_importer_cache if f"{path}/".startswith(inside)]:
            del sys.path_importer_cache[folder]
        SourceFileLoader.get_code = code_of  # type: ignore[assignment, method-assign]


class _SolutionsEnd(End):
    holds_tests = False

    def __init__(self, reader: int, writer: int) -> None:
        self._bridge = Bridge(reader, writer, self)

    def serve(self, root: Path, plan: dict[str, Any], watch: Watch) -> NoReturn:
        self.requests = {"import": self._import, "check": lambda: watch.check(only_named=True)}
        try:
            watch.start(str(root), plan["watch"], self.note)
            self._bridge.serve()
        finally:
            os._exit(1)

    def _import(self, name: str) -> Any:
        """Import a module.

        Returns it, the names of its functions and classes, those for `*`, and its imports.
        """
        module = importlib.import_module(name)
        held = vars(module)
        imports = [(key, each.__name__) for key, each in held.items() if type(each) is ModuleType]
        names = tuple(key for key, value in held.items() if callable(value))
        public = getattr(module, "__all__", [key for key in held if not key.startswith("_")])
        return module, names, tuple(public), tuple(imports)

    def note(self, kind: str, evidence: str) -> None:
        self._bridge.ask("note", kind, evidence)

    def on_hangup(self) -> NoReturn:
        os._exit(1)

    def on_failure(self) -> NoReturn:
        os._exit(_COULD_NOT_CROSS)
