"""Plans runs, forks and retrospective questions."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab


class Runs:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
