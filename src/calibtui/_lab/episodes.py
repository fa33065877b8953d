"""Finds, lists and annotates stored episodes."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab


class Episodes:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
