"""Blind review of near misses. The reviewer sees only the question, the key and the answer."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from calibtui._core.corrections import regraded
from calibtui._core.episode import Episode, new_id, now
from calibtui._core.events import Batch, Corrected
from calibtui._core.review import REVIEWED
from calibtui._core.timeline import opening, verdict
from calibtui._store import corrections, reading, writing
from calibtui._store.store import Store


class ReviewCase(NamedTuple):
    """One answer to one task, whoever gave it and however often."""

    task: str
    question: str
    answer: str  # with the key, as the grade's detail gives them
    decided: str  # "pass" or "fail" if it has been reviewed, and otherwise empty
    episodes: tuple[Episode, ...]  # never shown


@dataclass
class Review:
    batch: Batch
    cases: list[ReviewCase]
    decided: list[ReviewCase] = field(default_factory=list)  # in this review

    @property
    def waiting(self) -> int:
        undecided = [sum(not one.decided for one in each) for each in (self.cases, self.decided)]
        return undecided[0] - undecided[1]


async def start_review(
    store: Store, task_set: str, reason: str, *, again: bool, dry_run: bool
) -> Review:
    """Find the answers that wait, in an order that tells nothing of who gave them or when.

    `again` adds those already decided. Except in a dry run, an answer that waits though it has
    been decided in another episode, as after a merge, is given that decision.
    """
    selection = f"near misses in {task_set}" if task_set else "near misses"
    batch = Batch(new_id(), now(), selection, reason.strip() or "Reviewed blind")
    found = await store.read(corrections.near_misses, task_set)
    cases = []
    for (task, answer), group in groupby(found, lambda one: (one.episode.task_name, one.detail)):
        episodes, outcomes, _ = zip(*group, strict=True)
        decisions = set(outcomes) - {"ungraded"}
        case = ReviewCase(
            task, "", answer, decisions.pop() if len(decisions) == 1 else "", episodes
        )
        if not dry_run and case.decided and "ungraded" in outcomes:
            await decide(store, case, case.decided == "pass", batch)
        if again or not case.decided:
            start = opening(await store.read(reading.all_events, episodes[0]))
            cases.append(case._replace(question=start.prompt if start else ""))
    return Review(batch, cases)


async def decide(store: Store, case: ReviewCase, right: bool, batch: Batch) -> None:
    """Store the decision at once, for every episode that gave this answer."""
    additions: list[tuple[Episode, int, list[Corrected]]] = []
    for episode in case.episodes:
        events = await store.read(reading.all_events, episode)
        own, old = events[episode.inherited :], verdict(events)
        assert old is not None
        new = replace(old, outcome="pass" if right else "fail", reason=REVIEWED)
        if new != old:
            additions.append((episode, len(own), [regraded(episode, events, new, batch)]))
    await store.write(writing.append_corrections, additions)
