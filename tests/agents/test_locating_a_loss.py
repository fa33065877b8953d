import pytest
from support.agents import bundled_fix, small_agent, working
from support.episodes import KEY
from support.server import Server

from calibtui import Lab, Stopped

pytestmark = pytest.mark.slow


@pytest.fixture
def lost_at_2(monkeypatch):
    """An outside agent solves the task, then breaks it, which no continuation does again."""
    monkeypatch.setenv("COMPAT_API_KEY", KEY)
    with Server(working(bundled_fix(), "echo broken > stash/cache.py", "ls")) as server:
        monkeypatch.setenv("COMPAT_BASE_URL", server.url)
        lab = Lab("a.db", progress=False)
        options = {"tasks": "repo", "task": "lru-cache", "phases": "none"}
        (episode,) = lab.run(model="compat/m", agent=small_agent(), **options)
        server.script = working(bundled_fix())
        yield lab, episode


def test_a_loss_is_found_across_a_stop_and_is_not_paid_for_twice(lost_at_2, calibtui):
    lab, episode = lost_at_2
    early = lab.fork(episode, locate=True, rollouts=2).located
    assert early == {"shape": None, "lost": None, "rollouts": 2}
    with pytest.raises(Stopped, match=r"Stopped before it was sure\. The cap"):
        lab.fork(episode, locate=True, token_cap=1)
    found = calibtui("fork", episode.id, "--locate", "--concurrency", "2", "--json").last
    assert (found["shape"], found["lost"]) == ("drop", {"first": 2, "last": 2})
    assert sum(one["rollouts"] for one in found["steps"]) == found["rollouts"] + 2 < 20
    again = calibtui("fork", episode.id, "--locate")
    assert "The stored continuations are enough." in again.stderr
    assert "Lost at step 2:" in again.stdout and "-class Cache:" in again.stdout
