"""How many requests run at once under a cap, and how far a runaway can pass it.

`calibtui run` works through 48 questions, 16 at once, on a loopback server that answers as a priced
model with a limit of 128,000 tokens a reply. Each reply takes two seconds.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.billing import SONNET, player
from support.server import Server, Turn

AT_ONCE, TASKS, SECONDS, LONGEST = 16, 48, 2.0, 128_000
CAPS = {
    "none": ["--max-cost", "none"],
    "default": [],
    "$50": ["--max-cost", "50"],
    "$5": ["--max-cost", "5"],
    "$5, max_tokens 8,000": ["--max-cost", "5", "--max-tokens", "8000"],
}


class Model:
    """Replies with 500 tokens, and after `sane` requests with as many as it may."""

    def __init__(self, sane: float) -> None:
        self.sane, self.dollars, self.at_once = sane, 0.0, 0
        self.crowds: list[int] = []
        self._lock = threading.Lock()

    def __call__(self, body: dict) -> Turn:
        with self._lock:
            self.at_once += 1
            self.crowds.append(self.at_once)
            written = 500 if len(self.crowds) <= self.sane else min(body["max_tokens"], LONGEST)
            read = len(json.dumps(body)) // 4
            self.dollars += 2e-6 * read + 10e-6 * written
        time.sleep(SECONDS)
        with self._lock:
            self.at_once -= 1
        return Turn(player(body), usage=(read, written))


def run(flags: list[str], model: Model) -> float:
    """The cap that was in force."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Server(model) as server:
        tasks = (f'[[task]]\nid = "q{n}"\nprompt = "{n}?"\nanswer = "42"\n' for n in range(TASKS))
        Path("riddles.toml").write_text("".join(tasks))
        command = [sys.executable, "-m", "calibtui", "run", "--db", "a.db", "--model", SONNET]
        command += ["--tasks", "riddles.toml", "--base-url", server.url, *flags]
        command += ["--concurrency", str(AT_ONCE)]
        said = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    cap = re.search(r"cap is \$([\d.]+\d)", said)
    assert model.crowds, said
    return float(cap[1]) if cap else float("inf")


if __name__ == "__main__":
    os.environ["ANTHROPIC_API_KEY"] = "not-a-key"
    for name, flags in CAPS.items():
        cap = run(flags, normal := Model(float("inf")))
        words = f"{name} (${cap:g}): {len(normal.crowds)} requests, {max(normal.crowds)} at once"
        words += f" at most and {sum(normal.crowds) / len(normal.crowds):.1f} on average"
        for sane in (0, 72) if name != "none" else ():
            run(flags, runaway := Model(sane))
            words += f"; running away after {sane} requests, ${runaway.dollars:.2f}"
        print(words, flush=True)
