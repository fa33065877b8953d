"""What running work may ask of the front end that started it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from calibtui._core.background import Waiter, wait_unwatched
from calibtui._providers.trust import AskTrust, refuse_unasked

if TYPE_CHECKING:
    from calibtui._participants.base import Participant


async def _decline(action: str, question: str) -> bool:
    return False


@dataclass(frozen=True)
class Frontend:
    """Callbacks to the user interface. The defaults suit a script that nobody is watching."""

    say: Callable[[str], None] = lambda message: None
    wait_on: Waiter = wait_unwatched  # shows the progress of a download, a build or a check
    ask_trust: AskTrust = refuse_unasked  # whether a key may go to a new address
    confirm: Callable[[str, str], Awaitable[bool]] = _decline  # an action, and what it entails
    person: Callable[[str], Participant] | None = None  # only where there is a keyboard
