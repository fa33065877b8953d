"""Lists providers and their models, and keeps the addresses that may be sent a key."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab


class Models:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
