"""Find out whether an AI agent, or a person, knows when it will succeed.

The names in `__all__` are the public API. Everything under a leading underscore is private.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

from calibtui._core.errors import CalibError

if TYPE_CHECKING:
    from calibtui._api.lab import Lab
    from calibtui._api.results import (
        Answer,
        Chance,
        Contract,
        Entry,
        Episode,
        Estimate,
        Forecast,
        Game,
        Measurement,
        Stopped,
        Study,
    )
else:

    def __getattr__(name):
        """Import the Lab and its results when first used, so that `import calibtui` is quick."""
        if name not in __all__:
            raise AttributeError(f"module 'calibtui' has no attribute {name!r}")
        return getattr(
            import_module(f"calibtui._api.{'lab' if name == 'Lab' else 'results'}"), name
        )

    def __dir__():
        return sorted({*globals(), *__all__})


__version__ = "0.2.0"

__all__ = [
    "Answer",
    "CalibError",
    "Chance",
    "Contract",
    "Entry",
    "Episode",
    "Estimate",
    "Forecast",
    "Game",
    "Lab",
    "Measurement",
    "Results",
    "Stopped",
    "Study",
    "__version__",
    "load",
    "parse_confidence",
]


class Results(Protocol):
    """A database's forecasts as they stood when `load` read it."""

    def forecasts(self) -> list[dict[str, Any]]:
        """The rows that `calibtui export` prints, ready for `pandas.DataFrame`."""

    def stats(
        self,
        by: str | Iterable[str] = ("participant", "phase"),
        *,
        phase: str | Iterable[str] | None = None,
        include: str | Iterable[str] = (),
    ) -> list[dict[str, Any]]:
        """What `calibtui stats --json` prints, given `--by`, `--phase` and `--include`."""


def load(
    path: str | os.PathLike[str] | None = None, *, study: str = "", freeze: str = ""
) -> Results:
    """Read a database, by default the one that the command line would use. It is not changed.

    `study` and `freeze` name the records to read, as `--study` and `--freeze` do.
    Raises CalibError if there is none at `path`, or it cannot be read.
    """
    results: Results = import_module("calibtui._api.snapshot").Snapshot(path, study, freeze)
    return results


def parse_confidence(text: str, scale: float = 100) -> float | None:
    """The confidence that `text` states, from 0 to 1, or None if it states no one clear value.

    `scale` is the top of the range that was asked for, and applies to a number with no unit.
    """
    from calibtui._core.parsing import confidence  # its patterns are slow to compile

    return confidence.parse_confidence(text, scale)
