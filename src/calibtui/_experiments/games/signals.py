"""What a watcher is told as a match is played, each time with the index of the player."""

from collections.abc import Callable

from msgspec import Struct

from calibtui._core.games import Offer
from calibtui._core.messages import Fragment, Notice, Retry
from calibtui._episodes.live import LiveEpisode
from calibtui._participants.base import Reasked


class Deciding(Struct, frozen=True):
    offer: Offer


class Committed(Struct, frozen=True):
    pass


class Attempting(Struct, frozen=True):
    """Sent before the attempt is played. A resumed one has events already."""

    live: LiveEpisode


class Replayed(Struct, frozen=True):
    episode_id: str


class LedgerChanged(Struct, frozen=True):
    pass


GameSignal = (
    Deciding
    | Committed
    | Attempting
    | Replayed
    | LedgerChanged
    | Fragment
    | Retry
    | Notice
    | Reasked
)
GameWatcher = Callable[[int, GameSignal], None]
