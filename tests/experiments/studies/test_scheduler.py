"""Every command backs off from a rate limit, since one scheduler runs them all."""

import threading
import time

import pytest
from support.billing import player
from support.server import Server, Turn
from support.studies import query, write_study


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
    monkeypatch.setattr(
        "calibtui._runs.scheduler.ProviderLimiter.answered", lambda it: setattr(it, "proven", True)
    )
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
