"""What it costs to have each finished episode on the disk before it is shown.

Simulations answer at once, so this is the worst case: a real model's time is not counted.
"""

import asyncio
import statistics
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from calibtui._lab.lab import Lab
from calibtui._lab.plan import Listener
from calibtui._store.open_file import OpenFile

ROUNDS = 5


async def seconds_each(source: str, count: int, concurrency: int, *, syncing: bool) -> float:
    with tempfile.TemporaryDirectory(dir=".") as folder:  # /tmp may be in memory
        lab = Lab(Path(folder, "a.db"))
        await lab.store.write(lambda db: None)
        plan = await lab.runs.plan_run(
            model="sim/expert", tasks=source, limit=count, concurrency=concurrency
        )
        with nullcontext() if syncing else patch.object(OpenFile, "sync", lambda *_: None):
            began = time.perf_counter()
            await plan.run(Listener())
            took = time.perf_counter() - began
        await lab.close()
    return took / plan.jobs


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        questions = Path(folder, "questions.toml")
        task = '[[task]]\nid = "q{0}"\nprompt = "Riddle {0}"\nanswer = "42"\n'
        questions.write_text("".join(map(task.format, range(100))))
        for name, *work in (
            ("Questions, one at a time", str(questions), 100, 1),
            ("Questions, 8 at once", str(questions), 100, 8),
            ("Code tasks, 4 at once", "easy", 12, 4),
        ):
            rounds = [
                [await seconds_each(*work, syncing=syncing) for syncing in (True, False)]
                for _ in range(ROUNDS)
            ]
            synced, plain = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"{name}: {synced / plain:.2f}× ({synced * 1e3:.1f} ms against {plain * 1e3:.1f})"
            )


if __name__ == "__main__":
    asyncio.run(main())
