"""How long the analysis takes to show its first view, and how that grows with the data.

python benchmarks/analysis.py [--panels] [FORECASTS ...]

Each size is measured in a fresh process, imports included, and the best of three is kept.
`--panels` also times every panel, with and without intervals.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PARTICIPANTS = 20


def build(path: Path, forecasts: int) -> None:
    """One forecast to an episode, with random ids: the slowest shape to load."""
    import numpy as np

    from calibtui._store.connection import connect, transaction

    rng = np.random.default_rng(0)
    logit = rng.normal(0.5, 1.2, forecasts // PARTICIPANTS + 1).repeat(PARTICIPANTS)[:forecasts]
    said = np.round(1 / (1 + np.exp(-rng.normal(logit + 0.5, 1))), 2).tolist()
    outcomes = np.where(rng.logistic(size=forecasts) < logit, "pass", "fail").tolist()
    ids = [rng.bytes(12).hex() for _ in range(forecasts)]
    solvers = [f"sim/benchmark-{n % PARTICIPANTS}" for n in range(forecasts)]
    tasks = [n // PARTICIPANTS for n in range(forecasts)]
    db = connect(path, 10, writes=True)
    db.execute("PRAGMA cache_size = -400000")
    with transaction(db):
        db.execute("INSERT INTO sessions VALUES ('benchmark', 'run', '2026-01-01', '0')")
        db.execute("""INSERT INTO conditions VALUES ('pre', 'pre', '{"phases":["pre"]}')""")
        db.conn.executemany(
            """INSERT INTO episodes VALUES (NULL, ?, 'benchmark', '2026-01-01', ?, '', 'benchmark',
            ?, 'question', '', '', ?, '', '', 'pre', 'simulated', 'probe', NULL, 0, 0, '', 0, NULL,
            NULL, 0)""",
            ((i, s, f"t{t}", f"d{t % 6}") for i, s, t in zip(ids, solvers, tasks, strict=True)),
        )
        db.conn.executemany(
            """INSERT INTO forecasts VALUES (?, 1, ?, 'pre', 0, ?, '', 'scheduled', 0, 'neutral',
            1, 0, 0, 0, 'How likely are you to pass?', 'Quite likely.', NULL, '', 0, 0, 0, 0,
            NULL, NULL)""",
            zip(ids, solvers, said, strict=True),
        )
        db.conn.executemany(
            "INSERT INTO outcomes VALUES (?, ?, '', '', 1, NULL, NULL, 0, 0)",
            zip(ids, outcomes, strict=True),
        )
    db.close()


def measure(path: Path, *, panels: bool) -> None:
    began = time.perf_counter()
    import asyncio

    from calibtui._analysis.catalog import VIEWS
    from calibtui._analysis.panel import Options
    from calibtui._analysis.selection import Selection, answer
    from calibtui._forecasts.loading import load_frame
    from calibtui._store.store import Store

    def seconds(panel, *, intervals: bool) -> float:
        start = time.perf_counter()
        answer(panel, frame, Selection(), Options(intervals=intervals))
        return time.perf_counter() - start

    imported = time.perf_counter()
    frame = asyncio.run(load_frame(Store(path)))
    found = {"imports": imported - began, "load": time.perf_counter() - imported}
    found["answer"] = seconds(VIEWS[0].panels[0], intervals=False)
    found["first view"] = time.perf_counter() - began
    found["intervals"] = seconds(VIEWS[0].panels[0], intervals=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    found["peak MB"] = peak / (2**20 if sys.platform == "darwin" else 2**10)
    if not panels:
        print(json.dumps(found))
        return
    for view in VIEWS:
        for panel in view.panels:
            quick, full = (seconds(panel, intervals=each) for each in (False, True))
            print(f"  {view.name:12}{panel.name:16}{quick:6.2f} s, {full:6.2f} s with intervals")


def main(arguments: list[str]) -> None:
    def again(*words: object) -> str:
        command = [sys.executable, __file__, *map(str, words)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    firsts = []
    for size in [int(word) for word in arguments if word.isdigit()] or [100_000, 1_000_000]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "benchmark.db"
            again("build", path, size)
            runs = [json.loads(again("measure", path)) for _ in range(3)]
            best = min(runs, key=lambda run: run["first view"])
            firsts.append(best["first view"])
            figures = ", ".join(f"{name} {value:.2f}" for name, value in best.items())
            print(f"{size:,} forecasts: {figures} ({firsts[-1] / firsts[0]:.1f}×)", flush=True)
            if "--panels" in arguments:
                print(again("panels", path), end="")


if __name__ == "__main__":
    from calibtui._cli.entry import leave_out_unused

    leave_out_unused()  # as the program does
    match sys.argv[1:]:
        case ["build", path, size]:
            build(Path(path), int(size))
        case ["measure" | "panels" as what, path]:
            measure(Path(path), panels=what == "panels")
        case arguments:
            main(arguments)
