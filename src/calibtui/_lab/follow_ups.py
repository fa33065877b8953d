"""Plans questions, estimators and continuations for one stored episode, or for a selection."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._core.events import Timing
from calibtui._core.text import counted, listed
from calibtui._estimators.named import NamedEstimator, find_estimators
from calibtui._lab.plan import Listener, MaxCost, Plan, chosen_limit
from calibtui._runs.caps import Cap, cap_for
from calibtui._runs.follow_ups import Address, FollowUps
from calibtui._runs.measured_chance import AT_ONCE, ROLLOUTS, chance_records, tally
from calibtui._runs.retrospective import RetrospectiveQuery, queries_for
from calibtui._runs.steps import StepRule
from calibtui._store import reading

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab

_ONE_OR_MANY = "Give an episode's id, or choose many with --all, --study or a filter."


class FollowingUp:
    """`selection` is `all`, `study` and the filters of `calibtui analyse`."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    async def plan_ask(
        self,
        episode: str | None = None,
        *,
        step: int | None = None,
        every: int | None = None,
        estimator: Sequence[str] = (),
        observer: str | None = None,
        variant: str = "neutral",
        times: int = 1,
        concurrency: int | None = None,
        max_cost: MaxCost = None,
        token_cap: int | None = None,
        resume: bool = False,
        base_url: str | None = None,
        address: Address | None = None,  # in place of one base URL for every model
        **selection: Any,
    ) -> FollowUpPlan:
        """Plan questions about some steps. It connects to nothing, but runs any code named."""
        rule, limit = StepRule(step, every), chosen_limit(max_cost, token_cap)
        if estimator and (observer, variant, times) != (None, "neutral", 1):
            raise InputError(
                "An estimator has its own model and wording, and is run once",
                "Leave out --observer, --variant and --times. For an observer, use observer:MODEL.",
            )
        if episode and not estimator:
            rule.require_one()
        episodes = await self._chosen(episode, selection)
        # Only a rule's choice of episodes is a fair sample, and only one answer a step is paired.
        fair = not episode and times == 1 and bool(estimator or observer)
        timing: Timing = "alongside" if fair else "afterwards"
        queries = queries_for(await found_on_thread(estimator), timing)
        if not estimator:
            again = resume or not episode
            queries = [
                RetrospectiveQuery((), observer, variant, times, resume=again, timing=timing)
            ]
        elif not queries:
            raise InputError("The stated number is stored already", "Name another estimator.")
        asked = {
            query.forecaster_of(one)
            for query in queries
            if query.asks != "nobody"
            for one in episodes
        }
        runner = self._lab.new_runner("ask")
        work = FollowUps(runner, queries, 0, rule, address or _one_address(base_url, asked))
        await _find(work, episodes, one=bool(episode))
        at_once = concurrency or (1 if episode and not estimator else AT_ONCE)
        return FollowUpPlan(work, episodes, cap_for(work.estimate, limit), at_once, "question")

    async def plan_rollouts(
        self,
        *,
        step: int | None = None,
        every: int | None = None,
        rollouts: int | None = None,
        concurrency: int | None = None,
        max_cost: MaxCost = None,
        token_cap: int | None = None,
        resume: bool = False,
        base_url: str | None = None,
        **selection: Any,
    ) -> FollowUpPlan:
        """Plan the continuations that a selection's steps still lack. It connects to nothing."""
        for option in ("locate", "model", "variant", "message", "tasks"):
            if selection.pop(option, None):
                raise InputError(f"--{option} is for one episode", "Give its id.")
        rule, limit = StepRule(step, every), chosen_limit(max_cost, token_cap)
        episodes = await self._chosen(None, selection)
        address = _one_address(base_url, {one.solver for one in episodes})
        work = FollowUps(self._lab.new_runner("fork"), (), rollouts or ROLLOUTS, rule, address)
        await _find(work, episodes, one=False)
        cap = cap_for(work.estimate, limit)
        return FollowUpPlan(work, episodes, cap, concurrency or AT_ONCE, "continuation")

    async def _chosen(self, episode: str | None, selection: dict[str, Any]) -> list[Episode]:
        check_one_or_many(episode, selection)
        await self._lab.episodes.close_abandoned()
        if episode:
            return [await self._lab.episodes.find(episode)]
        filters = {name: value for name, value in selection.items() if name != "all"}
        ids = await self._lab.analysis.episode_ids(**filters)
        if not (found := await self._lab.store.read(reading.ended_among, ids)):
            raise InputError(
                "No episode matches",
                "Check the filters. Forks and unfinished episodes are never chosen.",
            )
        return found


def check_one_or_many(episode: str | None, selection: dict[str, Any]) -> None:
    if bool(episode) == any(selection.values()):
        cause = "That is both one episode and a selection" if episode else "Which episodes?"
        raise InputError(cause, _ONE_OR_MANY)


def check_chart(figure: object, episode: str | None, options: dict[str, Any]) -> None:
    if figure and (not episode or any(map(options.get, ("model", "variant", "message")))):
        raise InputError(
            "--figure saves the chart of one unchanged episode",
            "Leave it out, or give an episode's id without --model, --variant or --message.",
        )


async def found_on_thread(names: Iterable[str]) -> list[NamedEstimator]:
    return await asyncio.to_thread(find_estimators, names) if names else []


def _one_address(base_url: str | None, models: Iterable[str]) -> Address:
    providers = sorted({model.partition("/")[0] for model in models} - {"sim"})
    if base_url and providers[1:]:
        raise InputError(
            f"One base URL would be sent the keys of {listed(providers)}",
            "Take one provider at a time, or set each one's address in the environment.",
        )
    return lambda solver, model: base_url


async def _find(work: FollowUps, episodes: Sequence[Episode], *, one: bool) -> None:
    await work.find(episodes, strict=one)
    if work.refusal and not work.any_fit:
        raise work.refusal


@dataclass
class FollowUpPlan(Plan[None]):
    """The forecasts go to the listener, and are not held."""

    work: FollowUps
    episodes: Sequence[Episode]
    cap: Cap
    concurrency: int
    noun: str

    def __post_init__(self) -> None:
        self.jobs = self.work.jobs

    @property
    def summary(self) -> str:
        among = f" in {len(self.episodes):,} episodes" * (len(self.episodes) > 1)
        return f"{counted(self.jobs, self.noun)}{among}. {self.cap.plan}"

    async def run(self, listener: Listener) -> None:
        work = self.work
        await work.run(self.cap, self.concurrency, listener)
        self.errors, self.stopped, self.remarks = work.errors, work.shortfall, work.remarks

    async def records(self) -> list[dict[str, Any]]:
        """Return what `fork --json` prints about each sampled step of each episode."""
        store, records = self.work.runner.store, []
        for episode in self.episodes:
            ended = await store.read(reading.ended_children, episode.id, "continuation")
            if measured := tally((one.fork_step, end) for one, end in ended if one.sampled):
                records += chance_records(
                    episode, await store.read(reading.all_events, episode), measured
                )
        return records
