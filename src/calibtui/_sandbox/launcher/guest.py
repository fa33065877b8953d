"""A launcher that forks pytest for a built environment.

It starts in an empty virtual environment of the same Python, and imports only pytest and the
libraries that it is told to. The environment's start-up hooks wait until a fork is confined.
"""

import contextlib
import importlib
import site
import sys
from collections.abc import Sequence

_packages: list[str] = []


def adopt(venv: str, packages: str) -> None:
    sys.path[:] = [path for path in sys.path if not path.startswith(sys.prefix)] + [packages]
    sys.prefix = sys.exec_prefix = venv
    sys.executable = f"{venv}/bin/python"
    site.PREFIXES = [venv]
    _packages.append(packages)


def import_libraries(names: Sequence[str]) -> None:
    for name in names:
        with contextlib.suppress(Exception):  # the test's own import then fails, with a report
            importlib.import_module(name)
    sys.stdout.flush()  # or what they printed would open every run's output


def start_afresh() -> None:
    """In a confined fork, do what a new Python would have done."""
    for packages in _packages:
        site.addsitedir(packages)
        site.execsitecustomize()
    if generator := sys.modules.get("numpy.random"):
        generator.seed()  # or every fork would draw the same numbers
