"""What a sitting needs of the screen. The screen shows what it is given, and nothing else."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from calibtui._core.episode import Episode
from calibtui._core.events import Event
from calibtui._episodes.signals import Signal
from calibtui._participants.human import Prompt, Response

Role = Literal["solver", "forecaster", "contractor"]


class Page(Struct, frozen=True):
    """Something to read or to answer, off the clock: consent, instructions, a question."""

    title: str
    text: str
    choices: tuple[str, ...] = ()  # one of these is the answer
    wants_text: bool = False  # or a typed line is; with neither, the page is only read


class Brief(Struct, frozen=True):
    """All of a task that a person may see. It has no key, hidden test or reference."""

    kind: str
    title: str
    prompt: str
    choices: tuple[str, ...] = ()
    stub: str = ""  # a code task's starting text


class Item(Struct, frozen=True, kw_only=True):
    role: Role
    number: int  # from 1, within the practice items or within the real ones
    total: int
    practice: bool = False
    brief: Brief
    episode: Episode | None = None  # None for an attention check
    events: Sequence[Event] = ()  # what has happened already, on resuming, as it may be seen
    time_used: float = 0.0  # working time on this item before this sitting
    draft: str = ""  # as last given to `keep_draft`
    # Stores unconfirmed work and the item's working time so far.
    keep_draft: Callable[[str, float], Awaitable[None]]
    record_pause: Callable[[float], Awaitable[None]]  # with its length in seconds


class Contracts(Protocol):
    """A study's side of a game. Positions count from 1, as the game's do."""

    def shown(self, event: Event) -> Event | None:
        """An event of the person's attempt, less what the study keeps from them."""

    async def time_used(self, position: int) -> float: ...

    async def draft(self, position: int, step: int) -> str: ...

    async def keep(self, position: int, step: int, draft: str | None, seconds: float) -> None:
        """With no draft, only the contract's working time is stored."""

    async def record_pause(self, position: int, seconds: float) -> None: ...


class Host(Protocol):
    async def read(self, page: Page) -> str:
        """Returns the choice or the typed line, once it is confirmed."""

    def begin(self, item: Item) -> None:
        """Clear the screen for the next item. Its clock runs only during `ask`."""

    def show(self, signal: Signal) -> None:
        """Something happened in this item that the person may see."""

    async def ask(self, prompt: Prompt) -> Response:
        """Work that outlasts `time_left` comes back as it stands, stopped "out of time"."""

    async def proceed(self) -> None:
        """Wait for a key, leaving the item on screen, as after feedback."""

    async def play_game(self, match_id: str, contracts: Contracts) -> None:
        """Run a stored match to its end, with this person in it."""
