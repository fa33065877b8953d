"""What passes between the coordinator and a worker.

The coordinator starts a call, the worker may ask it things on the way, and the call ends once.
No call is a Dask task, so Dask never runs one again and a worker's threads do not limit them.
"""

import hashlib
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import calibtui
from calibtui._core.errors import CalibError

POLL_SECONDS = 5.0  # the longest that a worker holds a request for news
SILENCE_SECONDS = 120.0  # after which each side gives the other up

# What decides how an episode goes, or how its events are laid out.
_SHARED_CODE = (
    "_core",
    "_episodes",
    "_estimators",
    "_files",
    "_participants",
    "_providers",
    "_runs/cluster",
    "_sandbox",
    "_tasks",
)


class Note(NamedTuple):
    call: int
    # To the worker: start, answer, drop. From it: ask, tell, return, raise.
    kind: Literal["start", "answer", "drop", "ask", "tell", "return", "raise"]
    content: Any = None


class Unfit(Exception):
    """This worker lacks something that another may have."""

    def __init__(self, need: Hashable, error: CalibError) -> None:
        super().__init__(need, error)
        self.need, self.error = need, error


class WorkerLost(Exception):
    pass


@cache
def build() -> str:
    """The version, and a hash that tells two checkouts of one version apart."""
    root, digest = Path(calibtui.__file__).parent, hashlib.sha256()
    for package in _SHARED_CODE:
        for file in sorted((root / package).rglob("*.py")):
            digest.update(file.read_bytes())
    return f"{calibtui.__version__} ({digest.hexdigest()[:8]})"
