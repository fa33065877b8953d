"""How long a typed letter takes to filter the task list, with 12,000 more tasks against without."""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from textual.events import Key

from calibtui._tui.app import CalibApp
from calibtui._tui.base import Launch

TASKS = 12_000


async def typing(folder: Path, tasks: str | None) -> list[float]:
    app = CalibApp(Launch(folder / "bench.db", tasks=tasks, temporary=True))
    async with app.run_test(size=(120, 40)):
        chooser = app.screen.query_one("#tasks")
        while not (chooser.chosen and chooser.chosen.name.startswith("many" if tasks else "repo")):
            await asyncio.sleep(0.1)
        chooser.box.focus()
        await asyncio.sleep(3)  # until start-up's imports are over
        drawn, times = asyncio.Event(), []
        app.post_display_hook = drawn.set
        for key in [*"ea 1", *["backspace"] * 4] * 5:
            typed, began = chooser.box.value, time.perf_counter()
            app.post_message(Key(key, key if len(key) == 1 else None))
            while chooser._filled_for == typed:
                drawn.clear()
                await drawn.wait()
            times.append(time.perf_counter() - began)
            await asyncio.sleep(0.2)
    return times


async def main(folder: Path) -> None:
    rows = (f"What is the mean of {k} and {k + 2}?,{k + 1}" for k in range(TASKS))
    (folder / "many.csv").write_text("\n".join(["question,answer", *rows]))
    few, many = [await typing(folder, tasks) for tasks in (None, str(folder / "many.csv"))]
    usual, worst = statistics.median(many), max(many)
    print(f"A letter: {usual * 1000:.0f} ms, at worst {worst * 1000:.0f} ms")
    print(f"That is {usual / statistics.median(few):.1f} times as long as with the bundled tasks")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for variable in ("XDG_STATE_HOME", "XDG_DATA_HOME", "CALIBTUI_CACHE"):
            os.environ[variable] = name
        asyncio.run(main(Path(name)))
