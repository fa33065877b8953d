"""What `agreement` and `fitted` may be worked out from, since each is stored for good."""

import math
from pathlib import Path

import pytest
from support.commands import cli
from support.episodes import QUESTION, RIGHT, WRONG, rows
from support.server import Server, Turn

from calibtui._episodes.controls import Order
from calibtui._episodes.play import play
from calibtui._estimators.named import find_estimators
from calibtui._lab.plan import Listener
from calibtui._runs import across_episodes
from calibtui._runs.caps import Cap
from calibtui._runs.follow_ups import FollowUps
from calibtui._runs.forks import Change, fork
from calibtui._runs.retrospective import queries_for

STORED = "SELECT probability FROM forecasts WHERE variant LIKE ? ORDER BY probability"


@pytest.fixture
def fits(monkeypatch):
    """The examples of each fit, which then needs no 30 tasks."""
    seen = []
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0")
    monkeypatch.setattr(
        across_episodes, "fitted_chances", lambda given: seen.append(given) or [0.5] * len(given)
    )
    Path("sums.csv").write_text("question,answer\n1 + 6?,7\n2 + 6?,8\n3 + 6?,9")
    return seen


def stored(name):
    return [probability for (probability,) in rows("a.db", STORED, f"%{name}%")]


@pytest.mark.parametrize(
    "second, limit, status",
    [(Turn(status=400, error="No"), [], 1), (Turn("60%"), ["--token-cap", 10_000], 0)],
    ids=["error", "cap"],
)
def test_the_fit_waits_for_the_estimators_that_feed_it(fits, second, limit, status):
    cli("run", "--model", "sim/noisy", "--tasks", "sums.csv", "--phases", "post")
    replies = iter([Turn("60%", usage=(20_000, 10)), second])
    with Server(lambda body: next(replies, "60%")) as server:
        ask = "ask", "--all", "--estimator", "fitted", "--estimator", "observer:compat/m"
        ask += "--base-url", server.url, "--concurrency", 1
        said = cli(*ask, *limit, status=status).stderr
        assert stored("fitted") == [] and "fitted: 3 missing, since it waits" in said
        cli(*ask)
    assert [len(one.numbers) for fit in fits for one in fit] == [2, 2, 2]
    assert len(stored("fitted")) == 3


def test_agreement_waits_for_an_attempt_that_its_study_will_resume(fits):
    replies = iter(["Answer: 7", "Answer: 7", Turn(status=400, error="No")])
    with Server(lambda body: next(replies, "Answer: 0")) as server:
        Path("s.toml").write_text(
            f'name = "s"\nmodels = [{{model = "compat/m", base_url = "{server.url}"}}]\n'
            'tasks = ["sums.csv"]\nlimit = 1\nrepeats = 3\nconcurrency = 1\nphases = []\n'
            'estimators = ["agreement", "fitted"]'
        )
        cli("study", "s.toml", status=1)
        assert stored("agreement") == stored("fitted") == []
        cli("study", "s.toml")
    assert stored("agreement") == [0, 0.5, 0.5] and stored("fitted")


async def compare(bench, lives, *names):
    work = FollowUps(bench.runner, queries_for(find_estimators(names), "alongside"))
    await work.find([one.episode for one in lives])
    await work.run(Cap(math.inf, "dollars"), 1, Listener())
    query = "SELECT probability FROM forecasts WHERE episode = ? AND variant LIKE '%agreement%'"
    return [bench.rows(query, one.episode.id) for one in lives]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("kind", ["steered", "forked"])
async def test_only_ordinary_episodes_are_compared_with_or_learnt_from(bench, fits, kind, order):
    plain = [await bench.run(QUESTION, [RIGHT, "80%"], phases=("post",)) for _ in range(2)]
    odd = await bench.prepare(QUESTION, [WRONG, "80%"], phases=("post",))
    if kind == "steered":
        odd.controls.order(Order("message", "Say 41."))
    else:
        change = Change(base_url=bench.server.url)
        odd = await fork(bench.runner, plain[0].episode, plain[0].events, QUESTION, 0, change)
    assert (await play(odd)).outcome == "fail"
    found = await compare(bench, [odd, *plain][::order], "agreement", "fitted")
    assert found[::order] == [[(0.0,)], [(1.0,)], [(1.0,)]]
    assert False not in [one.passed for fit in fits for one in fit]
    assert [True, True] in [[one.passed for one in fit] for fit in fits]


async def test_a_fork_does_not_agree_with_the_episode_whose_steps_it_shares(bench):
    first, _ = [await bench.run(QUESTION, [one], phases=()) for one in (RIGHT, WRONG)]
    child = await fork(bench.runner, first.episode, first.events, QUESTION, 1, Change())
    await play(child)
    assert await compare(bench, [child], "agreement") == [[(0.0,)]]


async def test_a_simulated_observer_does_not_feed_the_fit_of_a_real_solver(bench, fits):
    live = await bench.run(QUESTION, [RIGHT, "80%"], phases=("post",))
    await compare(bench, [live], "observer:sim/expert", "fitted")
    assert [[*one.numbers.values()] for one in fits[0]] == [[0.8]]
