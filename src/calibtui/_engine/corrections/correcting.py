"""Working out a correction for a whole selection, and then storing all of it or none."""

from collections import Counter
from dataclasses import dataclass, field

from calibtui._core.cancelling import task_group
from calibtui._core.cores import usable_cores
from calibtui._core.corrections import next_round
from calibtui._core.episode import Episode, new_id, now
from calibtui._core.errors import CalibError, InputError, StoreError
from calibtui._core.events import Batch, Corrected, Forecast
from calibtui._core.progress import OnProgress
from calibtui._core.timeline import verdict
from calibtui._engine.corrections.grades import Regrader
from calibtui._engine.corrections.replies import reread, was_parsed
from calibtui._engine.runner import Runner
from calibtui._store import corrections, reading, writing
from calibtui._store.corrections import Listed, Whole

_MOST_AT_ONCE = 4  # with more, graded tests would compete for time and could run out of it


@dataclass
class Proposal:
    batch: Batch
    # Each episode that would change, how many events of its own it had, and those to add.
    additions: list[tuple[Episode, int, list[Corrected]]] = field(default_factory=list)
    # "episodes" looked at, and those left alone: "not parsed", "imported", "contracts", "games".
    counts: Counter[str] = field(default_factory=Counter)
    troubles: Counter[str] = field(default_factory=Counter)  # why episodes could not be graded

    @property
    def changes(self) -> list[Listed]:
        return [
            corrections.describe(episode, event)
            for episode, _, events in self.additions
            for event in events
        ]


async def propose(
    runner: Runner, whole: Whole, reason: str, *, replies: bool, grades: bool, show: OnProgress
) -> Proposal:
    """Only reads."""
    episodes = await runner.store.read(corrections.episodes_of, whole)
    if not episodes:
        raise InputError("No episode is in that selection", "Check it, and --db.")
    proposal = Proposal(Batch(new_id(), now(), str(whole), reason))
    regrader, counts = Regrader(runner, proposal.batch), proposal.counts
    waiting, found = iter(episodes), {}

    async def examine(episode: Episode) -> None:
        events = await runner.store.read(reading.all_events, episode)
        if verdict(events) is None:
            raise InputError(
                f"{episode.solver} is still at work on {episode.task_name}, and a correction "
                "takes all of a selection or none",
                "Let it end, or stop it, then try again.",
            )
        own = events[episode.inherited :]
        round_ = next_round(own)
        made: list[Corrected | None] = []
        for forecast in (one for one in own if replies and isinstance(one, Forecast)):
            if was_parsed(forecast):
                made.append(reread(forecast, events, proposal.batch, round_))
            else:
                counts["not parsed"] += 1
        if grades and episode.origin == "imported":
            counts["imported"] += 1
        elif grades:
            try:
                made.append(await regrader.regrade(episode, events, round_))
            except StoreError:
                raise
            except (CalibError, OSError) as error:
                proposal.troubles[str(error)] += 1
        if changed := [one for one in made if one]:
            found[episode.id] = episode, len(own), changed

    async def work() -> None:
        for episode in waiting:
            await examine(episode)
            counts["episodes"] += 1
            show(f"{len(found):,} to correct", counts["episodes"], len(episodes))

    async with task_group() as group:
        for _ in range(min(_MOST_AT_ONCE, usable_cores())):
            group.create_task(work())
    proposal.additions = [found[one.id] for one in episodes if one.id in found]
    flipped = [one.episode for one in proposal.changes if one.old_outcome != one.new_outcome]
    counts["contracts"] = await runner.store.read(corrections.count_contracts_on, flipped)
    counts["games"] = await runner.store.read(corrections.count_games) if replies else 0
    return proposal


async def apply(runner: Runner, proposal: Proposal) -> None:
    if proposal.additions:
        await runner.store.write(writing.append_corrections, proposal.additions)
