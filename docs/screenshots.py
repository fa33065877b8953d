"""Draw the README's picture by driving the real app with a simulated participant."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from calibtui._runs.runner import Setup
from calibtui._runs.scheduler import fresh_jobs, run_jobs
from calibtui._tasks.catalog import find_task, load_tasks
from calibtui._tui.app import CalibApp
from calibtui._tui.launch import Launch

PICTURE = Path(__file__).with_name("episode.svg")
SIZE = (124, 44)
SETUP = Setup("sim/overconfident")


async def confident_failure(app: CalibApp) -> None:
    """Build a track record, then run one task until the solver is sure and wrong."""
    desk = await app.desk()
    questions = load_tasks("prints")
    jobs = fresh_jobs(desk.runner, SETUP, questions.tasks * 2, questions.source)
    await run_jobs(jobs, 4, lambda live: None)
    task = find_task(load_tasks("repo"), "lru-cache")
    while True:
        await desk.start(SETUP, task, "repo", over=desk.current)
        await desk.current.work
        if desk.current.grade.outcome == "fail" and desk.current.forecasts[-1].probability > 0.8:
            return


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        app = CalibApp(Launch(Path(folder) / "picture.db", pace=0))
        async with app.run_test(size=SIZE) as pilot:
            await confident_failure(app)
            await pilot.pause(2)
            picture = app.export_screenshot(title="calibtui, with a simulated participant")
    # The picture should load nothing from elsewhere.
    picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
    PICTURE.write_text(picture.replace("Fira Code,", "Fira Code, DejaVu Sans Mono, Menlo,"))


if __name__ == "__main__":
    asyncio.run(main())
