"""Whether a study's cap holds, by the count of the server that it runs against.

Replies are very uneven, 30% of forecasts must be asked again, and 10% of requests are refused or
cut off. A cut reply is billed whole. Each study is run, 16 jobs at once, until it can do no more.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.billing import HAIKU, Billing, player
from support.cluster import Cluster
from support.server import Server
from support.studies import query, write_study

MODES = {
    "small": {"token_cap": 30_000},
    "tokens": {"token_cap": 300_000},
    "dollars": {"max_cost": 0.5},
    "games": {"token_cap": 300_000},
    "killed": {"token_cap": 300_000},  # SIGKILL three times
    "cluster": {"token_cap": 300_000},  # two workers, of which one is killed
}
RIDDLES = "".join(f'[[task]]\nid = "q{n}"\nprompt = "Say {n}."\nanswer = "42"\n' for n in range(50))


def share_served(mode: str, seed: int) -> tuple[float, int]:
    """Of the cap; and how many episodes were left unfinished."""
    rng, script = random.Random(seed), Billing(seed, player, delay=0.01)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        server = stack.enter_context(Server(script, models=[HAIKU.partition("/")[2]]))
        Path("riddles.toml").write_text(RIDDLES)
        keys = {"concurrency": 16, "repeats": 100, "max_tokens": 1000}
        game = "[game]\ncontracts = 3" * (mode == "games")
        write_study(game, models=[HAIKU], **keys, **MODES[mode])
        command = [sys.executable, "-m", "calibtui", "study", "study.toml", "--db", "a.db"]
        command += ["--base-url", server.url]
        if mode == "cluster":
            cluster = stack.enter_context(Cluster(Path("cluster")))
            for _ in range(2):
                cluster.add_worker(ANTHROPIC_API_KEY="not-a-key")
            command += ["--cluster", cluster.address]
        for _ in range({"killed": 3, "cluster": 1}.get(mode, 0)):
            due = len(server.bodies) + rng.randint(20, 100)
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
                while len(server.bodies) < due and run.poll() is None:
                    time.sleep(0.01)
                if mode == "cluster":
                    cluster.kill_worker(0)
                else:
                    run.kill()
        said = subprocess.run(command, capture_output=True, text=True, check=False).stderr
        assert "has no room for more" in said, said
        ((unfinished,),) = query("SELECT count(*) FROM outcomes WHERE outcome = 'interrupted'")
    (cap,) = MODES[mode].values()
    return (script.dollars if mode == "dollars" else script.tokens) / cap, unfinished


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=list(MODES), help="only this one")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    os.environ |= {"CALIBTUI_RETRY_WAIT": "0", "ANTHROPIC_API_KEY": "not-a-key"}
    for mode in [options.mode] if options.mode else MODES:
        runs = [share_served(mode, seed) for seed in range(options.seeds)]
        shares, unfinished = zip(*runs, strict=True)
        print(
            f"{mode}: served {min(shares):.0%} to {max(shares):.0%} of the cap, median "
            f"{median(shares):.0%}; at most {max(unfinished)} episodes left unfinished.",
            flush=True,
        )
        assert max(shares) <= 1, "The cap was passed"
