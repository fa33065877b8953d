"""A script for the loopback server that bills as a provider does, and keeps the true total."""

import json
import random
import threading

from calibtui._core.messages import Usage
from support.server import Turn, last_text

HAIKU = "anthropic/claude-haiku-4-5"
SONNET = "anthropic/claude-sonnet-5-6"  # $2 and $10 for a million tokens
_BYTES_A_TOKEN = 3
_DOLLARS_A_TOKEN = 1e-6, 5e-6  # read and written, for HAIKU


class Billing:
    """Replies are of very uneven length, and some are unreadable, cut off or refused.

    A reply that is cut off is billed whole. `answer` gives the reply to a request's body.
    """

    def __init__(self, seed, answer, *, faults=0.1, delay=0.0):
        self.tokens, self.dollars, self.cut = 0, 0.0, 0
        self._rng, self._lock = random.Random(seed), threading.Lock()
        self._answer, self._faults, self._delay = answer, faults, delay

    def __call__(self, body):
        with self._lock:
            rng, most = self._rng, body["max_tokens"]
            if rng.random() < self._faults / 2:
                return Turn(status=429, error="Slow down")
            read = len(json.dumps(body).encode()) // _BYTES_A_TOKEN
            written = most if rng.random() < 0.1 else rng.randint(1, max(most // 10, 1))
            self.tokens += read + written
            self.dollars += read * _DOLLARS_A_TOKEN[0] + written * _DOLLARS_A_TOKEN[1]
            if rng.random() < self._faults / 2:
                self.cut += 1
                return Turn("Confid", stop=None)
            asked = "Confidence" in last_text(body)
            turn = "Who can say?" if asked and rng.random() < 0.3 else self._answer(body)
            turn = Turn(turn) if isinstance(turn, str) else turn
            turn.usage, turn.delay = (read, written), rng.uniform(0, self._delay)
            return turn


class Crowd:
    """A script that holds its replies until `size` requests are waiting, and notes the peak."""

    def __init__(self, size, *, alone=False):
        self.peak, self._at_once, self._size, self._alone = 0, 0, size, alone
        self._lock, self._full = threading.Lock(), threading.Event()

    def __call__(self, body):
        with self._lock:
            alone, self._alone = self._alone, False
            self._at_once += 1
            self.peak = max(self.peak, self._at_once)
        if self.peak >= self._size or not (alone or self._full.wait(20)):
            self._full.set()
        with self._lock:
            self._at_once -= 1
        return player(body)


def fix_worst_case(monkeypatch, read, written):
    """For a test that counts requests: each reserves just what its scripted reply will report."""
    worst = Usage(read, written)
    monkeypatch.setattr("calibtui._providers.worst_case.TokenBounds.worst", lambda *_: worst)
    monkeypatch.setattr("calibtui._experiments.studies.progress.first_request", lambda *_: 0)


def player(body):
    """Forecasts, accepts every contract, and answers riddles."""
    asked = "confidence" in last_text(body).lower()
    return "Confidence: 80%\nDecision: accept" if asked else "Answer: 42"
