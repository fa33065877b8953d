"""Corrects and reviews stored grades and forecasts, and freezes records."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibtui._core.background import OnProgress, unwatched
from calibtui._core.errors import InputError
from calibtui._store import corrections, freezes, writing
from calibtui._store.corrections import CorrectionListing, CorrectionScope
from calibtui._store.freezes import CheckedFreeze, Freeze

if TYPE_CHECKING:
    from calibtui._analysis.selection import Selection
    from calibtui._lab.lab import Lab
    from calibtui._runs.corrections import Proposal
    from calibtui._runs.review import Review, ReviewCase

__all__ = ["CheckedFreeze", "CorrectionListing", "Corrections", "Freeze"]


class Corrections:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._store = lab, lab.store

    async def propose(
        self,
        *,
        replies: bool = False,
        grades: bool = False,
        reason: str = "",
        dry_run: bool = False,
        show: OnProgress = unwatched,
        **selection: str,
    ) -> Proposal:
        """Find what parsing the replies or grading the attempts again would change.

        `selection` has any of study, session, participant, task_set and condition; with none,
        every episode is taken. A dry run writes nothing, and needs no reason.
        """
        from calibtui._runs.corrections import propose

        if not (dry_run or reason.strip()):
            raise InputError("A correction needs its reason", 'Add --reason "…", or try --dry-run.')
        runner, scope = self._lab.new_runner("correct"), CorrectionScope(**selection)
        if not dry_run:
            await runner.close_abandoned()
        return await propose(
            runner, scope, reason.strip(), replies=replies, grades=grades, show=show
        )

    async def apply(self, proposal: Proposal) -> None:
        """Store all of a proposal's changes, or none."""
        if proposal.additions:
            await self._store.write(writing.append_corrections, proposal.additions)

    async def history(self) -> list[CorrectionListing]:
        """List every change that has been made, oldest first."""
        return await self._store.read(corrections.list_corrections)

    async def review(
        self, task_set: str = "", reason: str = "", *, again: bool = False, dry_run: bool = False
    ) -> Review:
        """Find the near misses that wait for a review; with `again`, the decided ones too."""
        from calibtui._runs.review import start_review

        return await start_review(self._store, task_set, reason, again=again, dry_run=dry_run)

    async def decide(self, review: Review, case: ReviewCase, right: bool) -> None:
        """Pass or fail, at once, every episode that gave this answer."""
        from calibtui._runs.review import decide

        await decide(self._store, case, right, review.batch)
        review.decided.append(case)

    async def give_verdict(self, episode: str, passed: bool) -> int:
        """Give an ungraded episode the user's verdict. Return how many episodes changed."""
        from calibtui._runs.verdicts import Given, give

        return await give(self._store, [Given(episode, passed)], "by the user")

    async def give_verdicts(self, table: Path) -> int:
        from calibtui._runs.verdicts import give, read_verdicts

        verdicts = await asyncio.to_thread(read_verdicts, table)
        return await give(self._store, verdicts, f"in {table.name}")

    async def freezes(self) -> list[Freeze]:
        return await self._store.read(freezes.list_freezes)

    async def freeze(
        self, name: str, *, study: str = "", selection: Selection | None = None, **filters: Any
    ) -> tuple[Freeze, int]:
        """Freeze each whole episode or game that `selection`, or else the `filters`, match.

        Also return how many of its episodes are frozen as errors or interruptions.
        """
        from calibtui._analysis.selection import filtered, records_in_words

        if not self._lab.path.exists():
            raise InputError(f"There is no database at {self._lab.path}", "Check --db.")
        query = await self._lab.analysis.query(study=study, **filters)
        selection = selection or query.selection
        rows, words = filtered(query.frame, selection), records_in_words(study, selection)
        only = rows.record_ids() if any(selection.filters.values()) else None
        made = await self._store.write(freezes.make_freeze, name, words, study, only)
        return made, rows.tally.interrupted + rows.tally.errors

    async def verify(self, name: str = "") -> list[CheckedFreeze]:
        """Check the freeze of that name, or else every one, against its hash and the database."""
        read = self._store.read
        chosen = [await read(freezes.find_freeze, name)] if name else await self.freezes()
        return [await read(freezes.check_freeze, one) for one in chosen]
