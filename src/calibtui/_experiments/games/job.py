"""A match as a job for the scheduler."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from calibtui._core.messages import Fragment, Notice, Retry
from calibtui._episodes.signals import Signal, Watcher
from calibtui._experiments.games.match import Attempting, GameSignal, GameStopped, Match
from calibtui._providers.base import ProviderError
from calibtui._runs.scheduler import Job, JobResult, Slot, add_watcher


@dataclass(eq=False, kw_only=True)
class MatchJob(Job):
    """Plays a match to its end. `setup` is the first player's, and stands for both.

    A busy server or a cut stream stops only this match, unless it keeps happening. After any other
    cause no match on the server begins another contract. The cause is kept in `error` and is not
    raised, since cancelling the other matches would lose replies that are already paid for.
    """

    build: Callable[[], Awaitable[Match]]
    attempt_declined: bool = False
    on_start: Callable[[Match], None] = lambda match: None  # may set `match.show`
    on_end: Callable[[Match], None] = lambda match: None  # only of one that has finished
    on_signal: Watcher = lambda signal: None  # of its decisions and attempts
    match: Match | None = field(default=None, init=False)
    error: Exception | None = field(default=None, init=False)

    async def run(self, slot: Slot) -> JobResult:
        self.error = None
        try:
            self.match = await self.build()
            return JobResult(finished=await self._play(self.match, slot))
        except Exception as error:
            self.error = error
        fault = self.error.fault if isinstance(self.error, GameStopped | ProviderError) else ""
        return JobResult(fault=fault, why=str(self.error) or repr(self.error))

    async def _play(self, match: Match, slot: Slot) -> bool:
        """Return whether it got to the end."""
        self.on_start(match)
        show = match.show

        def pass_on(signal: Signal) -> None:
            slot.hear(signal)
            self.on_signal(signal)

        def hear(player: int, signal: GameSignal) -> None:
            show(player, signal)
            if isinstance(signal, Fragment | Retry | Notice):
                pass_on(signal)
            elif isinstance(signal, Attempting):
                add_watcher(signal.live, pass_on)

        match.show, match.on_decision, match.failures = hear, pass_on, slot.failures
        async with match.claimed():
            while not match.finished:
                if not await slot.may_go_on():
                    return False
                await match.play_turn()
            if self.attempt_declined:
                if not await slot.may_go_on():
                    return False
                await match.attempt_declined()
        return True

    def ended(self) -> None:
        if self.match and self.match.finished:
            self.on_end(self.match)
