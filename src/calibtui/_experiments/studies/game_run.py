"""Running a study of games: its solving pass, if it is balanced, and then the games."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from calibtui._core.errors import InputError
from calibtui._core.messages import Fragment, Retry
from calibtui._core.text import counted
from calibtui._episodes.signals import Notice
from calibtui._experiments.games.match import GameStopped, Match
from calibtui._experiments.games.signals import Attempting, Deciding, GameSignal, LedgerChanged
from calibtui._experiments.studies.design import Server
from calibtui._experiments.studies.game_dealer import Dealer
from calibtui._experiments.studies.game_progress import GameStudyProgress, total
from calibtui._experiments.studies.layout import Cell, Job
from calibtui._experiments.studies.progress import PLAYED, WITH_A_VOID, StudyProgress
from calibtui._experiments.studies.run import TRIES, Running, StudyRun
from calibtui._providers.base import ProviderError
from calibtui._runs.caps import Ticket
from calibtui._runs.runner import Runner
from calibtui._runs.scheduler import ProviderLimiter


@dataclass
class Playing:
    job: Job
    match: Match
    attempt: Running | None = None  # the one that is being made


class GameRun(StudyRun):
    standing: GameStudyProgress

    def __init__(self, runner: Runner, standing: GameStudyProgress) -> None:
        super().__init__(runner, standing)
        self.playing: dict[str, Playing] = {}
        self.on_game: Callable[[Match], None] = lambda match: None
        self._dealer = Dealer(self.runner, standing)

    async def _run_jobs(self) -> None:
        standing = self.standing
        unsolved = await self._solve(standing.solving) if standing.solving else set()
        for cell in filter(standing.left_in, standing.plan.cells):
            members = standing.members.get(cell, ())
            if waiting := [one for one in members if (one, *_terms(cell)) in unsolved]:
                self.troubles[f"Games wait for the solving pass of {waiting[0]} to end."] = None
                continue
            try:
                await self._dealer.take_on(cell)
            except InputError as error:
                self._refuse(error)
        await super()._run_jobs()

    async def _solve(self, solving: StudyProgress) -> set[tuple[str, str, str]]:
        """Gives whose pass is not over. Pools from part of one would favour the quick tasks."""
        erred = {job for job, outcome in solving.outcomes.items() if outcome == "error"}
        await self._alongside(solving)._run_jobs()
        unsolved = set()
        for cell in filter(solving.left_in, solving.plan.cells):
            who, jobs = cell.model.participant, (Job(cell, one, 1) for one in cell.task_set.tasks)
            # An error in two runs running must not hold the games up for ever.
            lost = sum(
                self._id(job) in erred and solving.outcomes.get(self._id(job)) == "error"
                for job in jobs
            )
            stopped = self.lanes[cell.model.server].stopped or who in self._dropped
            if stopped or lost < solving.left_in(cell):
                unsolved.add((who, *_terms(cell)))
                continue
            self.runner.say(
                f"The pools leave out {counted(lost, 'task')} of {cell.task_set.name}, on which "
                f"{who} has ended in an error twice."
            )
            solving.tallies[cell]["left out"] += solving.tallies[cell].pop("error")
        return unsolved

    def _waiting_jobs(self, server: Server) -> Iterator[tuple[Job, int]]:
        return (one for one in super()._waiting_jobs(server) if self._dealer.deals(one[0].cell))

    async def _see_through(
        self, job: Job, tries: int, ticket: Ticket, again: deque[tuple[Job, int]]
    ) -> None:
        model, job_id = job.cell.model, self._id(job)
        lane = self.lanes[model.server]
        outcome, alone = "", not lane.proven
        if earlier := self.standing.dealt.get(job_id):
            spent = total([earlier.decisions, earlier.attempts])
            ticket.spent = spent.tokens if self.cap.unit == "tokens" else spent.known_cost
        try:
            match = await self._dealer.match(job)
            outcome = "interrupted"
            await self._play(Playing(job, match), lane, ticket)
            void = any(contract.outcome == "error" for contract in match.ledger(0))
            outcome = WITH_A_VOID if void else PLAYED
            self.standing.profits[job.cell] += match.profit(0)
        except (GameStopped, ProviderError) as stop:
            if not stop.fault:
                self._stop(lane, stop.cause)
            elif self._may_pass(stop.fault, model.participant, str(stop), lane, alone):
                if tries < TRIES:
                    again.append((job, tries + 1))
                else:
                    self.troubles[f"A game of {model.participant} was stopped. {stop}"] = None
            elif self._failures[model.participant].cause:
                self._drop_failing(model.participant)
            outcome = "error" if stop.fault else outcome
        except InputError as error:
            self._dropped.add(model.participant)
            self._refuse(error)
        finally:
            lane.running -= 1
            self.cap.release(ticket, finished=outcome in (PLAYED, WITH_A_VOID))
            self._note(job, outcome)
            self._wake()
        if outcome in (PLAYED, WITH_A_VOID):
            self.on_game(match)

    async def _play(self, playing: Playing, lane: ProviderLimiter, ticket: Ticket) -> None:
        match = playing.match
        self.playing[match.id] = playing
        match.failures = self._failures[playing.job.cell.model.participant]
        match.cap = ticket
        match.on_decision = partial(self._hear, None, lane)
        match.show = partial(self._hear_table, playing, lane)
        try:
            async with match.claimed():
                while not match.finished:
                    await match.play_turn()
                if self.standing.plan.design.attempt_declined:
                    await match.attempt_declined()
        finally:
            self._end_attempt(self.playing.pop(match.id))

    def _hear_table(
        self, playing: Playing, lane: ProviderLimiter, player: int, signal: GameSignal
    ) -> None:
        if isinstance(signal, Fragment | Retry | Notice):
            self._hear(None, lane, signal)
        elif isinstance(signal, Attempting):
            live = signal.live
            playing.attempt = self.running[live.episode.id] = Running(playing.job, live)
            live.show = partial(self._hear, playing.attempt, lane)
        elif isinstance(signal, Deciding | LedgerChanged):
            self._end_attempt(playing)

    def _end_attempt(self, playing: Playing) -> None:
        if playing.attempt:
            self.running.pop(playing.attempt.live.episode.id).ended.set()
            playing.attempt = None

    def _refuse(self, error: InputError) -> None:
        self.refused = True
        self.troubles[str(error)] = None


def _terms(cell: Cell) -> tuple[str, str]:
    return cell.task_set.source, cell.condition
