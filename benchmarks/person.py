"""How long a person waits for a key to show, idle and busy, and for the next question."""

import asyncio
import os
import statistics
import tempfile
import time
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path

from textual.events import Key

from calibtui._experiments.people.protocol import study_from_options
from calibtui._runs.runner import Setup
from calibtui._tasks.catalog import find_task, load_tasks
from calibtui._tui.app import CalibApp
from calibtui._tui.base import Launch
from calibtui._tui.episode.tabs import tabs_of

ITEMS = 20
PATIENCE_SECONDS = 30


def on_screen(app: CalibApp) -> str:
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def seconds_until(app: CalibApp, key: str, text: str) -> float:
    """Looks once for each frame drawn, since polling would slow the app that it measures."""
    drawn = asyncio.Event()
    app.post_display_hook = drawn.set
    began = time.perf_counter()
    app.post_message(Key(key, key if len(key) == 1 else None))
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(drawn.wait(), 1)
        seconds = time.perf_counter() - began
        drawn.clear()
        if text in on_screen(app):
            await asyncio.sleep(0.1)
            return seconds
        if seconds > PATIENCE_SECONDS:
            raise SystemExit(f"After {key}, '{text}' never came:\n{on_screen(app)}")


async def ended(app: CalibApp, work: Awaitable[object]) -> None:
    done, _ = await asyncio.wait([asyncio.ensure_future(work)], timeout=4 * PATIENCE_SECONDS)
    if not done:
        for task in asyncio.all_tasks():
            task.print_stack(limit=1)
        raise SystemExit(f"The episode never ended:\n{on_screen(app)}")
    done.pop().result()


async def typing(app: CalibApp) -> float:
    app.focused.value = ""
    letters = "qwertyuiopasdfghjklzxcvbnm" * 2
    times = [await seconds_until(app, key, letters[: at + 1]) for at, key in enumerate(letters)]
    return statistics.median(times)


async def main(folder: Path) -> None:
    study = study_from_options("prints", limit=ITEMS, phases="post", feedback="never")
    app = CalibApp(Launch(folder / "bench.db", sitting=(study, "human/benchmark")))
    async with app.run_test(size=(120, 40)):
        await seconds_until(app, "f10", "enter to go on")
        await seconds_until(app, "enter", "Your answer:")
        idle = await typing(app)
        tabs, task = tabs_of(app), find_task(load_tasks("repo"), "lru-cache")
        await ended(app, tabs.start(Setup("sim/calibrated"), task, "repo"))
        await asyncio.sleep(3)  # until it is streaming edits and running tests
        busy = await typing(app)
        await ended(app, tabs.current.work)
        waits = []
        for number in range(2, ITEMS + 1):
            await seconds_until(app, "x", "Your answer:")
            waits.append(await seconds_until(app, "enter", "How likely"))
            await seconds_until(app, "5", "●")
            waits.append(await seconds_until(app, "enter", f"Task {number} of"))
    print(f"a key: {idle * 1000:.0f} ms idle, {busy * 1000:.0f} ms busy, ratio {busy / idle:.2f}")
    median, worst = statistics.median(waits), max(waits)
    print(f"the next question: median {median:.3f} s, worst {worst:.3f} s (target 0.1)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        asyncio.run(main(Path(scratch)))
