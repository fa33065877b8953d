"""Draw the manual's pictures by driving the real app with a simulated participant."""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from textual.pilot import Pilot

from calibtui._tui.app import CalibApp
from calibtui._tui.base import Launch

PICTURES = Path(__file__).with_name("pictures")


def run(*options: str) -> str:
    command = [Path(sys.executable).with_name("calibtui"), "run", "--model", "sim/overconfident"]
    return subprocess.check_output([*command, *options], text=True, stderr=subprocess.DEVNULL)


def record_episodes() -> None:
    """Build a track record, and end it with an episode in which the solver is sure and wrong."""
    for _ in range(4):
        run("--tasks", "prints")
    while True:
        episode = json.loads(run("--tasks", "repo", "--task", "lru-cache", "--json"))
        if episode["outcome"] == "fail" and episode["forecasts"][-1]["probability"] > 0.8:
            return


async def press(pilot: Pilot[None], *keys: str) -> None:
    for key in keys:
        await pilot.press(key)
        await pilot.pause(3)


def save(app: CalibApp, name: str) -> None:
    """Write the screen as an SVG that loads nothing from elsewhere."""
    picture = app.export_screenshot(title="calibtui, with a simulated participant", simplify=True)
    picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    picture = re.sub(r"terminal-\d+", "t", picture)
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
    picture = picture.replace("Fira Code,", "Fira Code, DejaVu Sans Mono, Menlo,")
    (PICTURES / f"{name}.svg").write_text(picture, encoding="utf-8")


async def draw(database: Path) -> None:
    app = CalibApp(Launch(database, pace=0))
    async with app.run_test(size=(120, 40)) as pilot:
        await press(pilot, "f4", "enter", "end")
        save(app, "episode")
        await pilot.resize_terminal(96, 30)
        await press(pilot, "f5", "tab")
        save(app, "reliability")
    recording = PICTURES.parents[1] / "sessions/3-agent.calib"
    app = CalibApp(Launch(database.with_name("recording.db"), pace=0))
    async with app.run_test(size=(96, 30)) as pilot:
        await app.lab.episodes.add_recordings([recording])
        await press(pilot, "f4", "enter", "g")
        save(app, "chance")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder) / "pictures.db"
        os.environ.update(XDG_STATE_HOME=folder, XDG_CONFIG_HOME=folder, CALIBTUI_DB=str(database))
        record_episodes()
        asyncio.run(draw(database))
