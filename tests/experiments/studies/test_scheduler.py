"""The one scheduler: its rules, and that every command backs off from a rate limit."""

import asyncio
import random
import threading
import time
from collections import Counter
from dataclasses import dataclass
from typing import get_args

import pytest
from support.billing import player
from support.server import Server, Turn
from support.studies import query, write_study

from calibtui._core.messages import Retry
from calibtui._providers.base import Fault
from calibtui._runs.runner import Setup
from calibtui._runs.scheduler import Job, JobResult, ProviderLimiter, Scheduler


class RateLimited:
    """Refuses four requests that come together, and notes how many then come at once."""

    def __init__(self, let_through=0):
        self.let_through, self.seen, self.at_once, self.crowds = let_through, 0, 0, []
        self.lock, self.burst = threading.Lock(), threading.Barrier(4)

    def __call__(self, body):
        with self.lock:
            self.seen += 1
            if not (refused := 0 < self.seen - self.let_through <= 4):
                self.at_once += 1
                self.crowds.append(self.at_once)
        if refused:
            self.burst.wait(30)
            return Turn(status=429, error="Slow down")
        time.sleep(0.03)
        with self.lock:
            self.at_once -= 1
        return player(body)


@pytest.mark.parametrize("name", ["run", "game", "head to head", "study"])
def test_a_rate_limit_lowers_the_concurrency(calibtui, monkeypatch, name):
    # It would climb back within a few replies, which the limiter's own test shows.
    monkeypatch.setattr(ProviderLimiter, "answered", lambda it: setattr(it, "proven", True))
    with Server(script := RateLimited(let_through=name == "study")) as server:
        where = "--model", "compat/scripted", "--tasks", "riddles.toml", "--base-url", server.url
        game = "game", *where, "--games", "4", "--contracts", "2"
        write_study(models=["compat/scripted"], base_url=server.url, phases=[])
        command = {
            "run": ("run", *where, "--phases", "none"),
            "game": game,
            "head to head": (*game, "--opponent", "sim/expert"),
            "study": ("study", "study.toml"),
        }[name]
        assert calibtui(*command, "--concurrency", "4").exit_code == 0
    # The four episodes or contracts that were refused finish together, and the rest go singly.
    assert script.crowds[-7:] == [1] * 7
    assert not query("SELECT 1 FROM outcomes WHERE outcome = 'error'")


def test_a_limiter_halves_once_for_a_burst_of_refusals_and_climbs_back():
    limiter = ProviderLimiter("x", 16)
    assert limiter.width == 1
    limiter.answered()
    assert limiter.width == 16
    for _ in range(16):
        limiter.slow_down(30)
    assert limiter.width == 8 and limiter.hold
    for _ in range(120):
        limiter.answered()
    assert limiter.width == 16


@pytest.mark.parametrize(
    ("most", "running", "grading", "room"),
    [(4, 4, 0, False), (4, 4, 1, True), (4, 5, 1, False), (4, 7, 7, False), (1, 1, 1, False)],
)
def test_a_job_being_graded_makes_way_but_the_queue_is_bounded(most, running, grading, room):
    assert ProviderLimiter("compat", most, running, grading, proven=True).has_room == room


@dataclass(eq=False, kw_only=True)
class Erratic(Job):
    """Is rate-limited, pauses and fails at random."""

    rng: random.Random
    most: int
    faults: tuple
    tries: int = 0
    endings: int = 0

    async def run(self, slot):
        self.tries += 1
        models = Counter(job.setup.participant for job in slot.scheduler.running.values())
        assert models[self.setup.participant] <= self.most
        for _ in range(self.rng.randrange(4)):
            slot.hear(
                Retry(1, 6, self.rng.choice([0, 0.001]), "Slow down", self.rng.random() < 0.2)
            )
            await asyncio.sleep(0)
            if not await slot.may_go_on():
                return JobResult()
            slot.limiter.answered()
        if fault := self.rng.choice(self.faults):
            slot.failures.failed(fault, "It failed")
            return JobResult(fault=fault, why="It failed")
        slot.failures.succeeded()
        return JobResult(finished=True)

    def ended(self):
        self.endings += 1


@pytest.mark.parametrize("as_a_study", [False, True])
async def test_under_any_faults_it_ends_and_runs_every_job_or_says_why_not(as_a_study):
    whole = 0
    for seed in range(100):
        rng = random.Random(seed)
        most, faults = rng.randint(1, 5), ("",) * 8 + ("busy", rng.choice(["", *get_args(Fault)]))
        queues = [
            [Erratic(setup=Setup(model), rng=rng, most=most, faults=faults) for _ in range(12)]
            for model in ("one/a", "two/b")
        ]
        scheduler = Scheduler(None, most)
        if as_a_study:
            scheduler = Scheduler(
                None, lambda _, n=most: n, tries=3, first_alone=True, keep_going=True
            )
        async with asyncio.timeout(30):
            await scheduler.run(*queues)
        for jobs in queues:
            assert all(job.endings <= 1 and job.tries <= 1 + 2 * as_a_study for job in jobs)
            if not scheduler.has_stopped(jobs[0].setup):
                assert all(job.endings for job in jobs)
                whole += 1
            else:
                assert scheduler.stopped
        assert not (scheduler.running or any(one.running for one in scheduler.limiters.values()))
    assert 50 < whole < 200
