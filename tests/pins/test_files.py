"""The output of the commands that import, export, check, freeze and correct."""

import json
import shutil
from pathlib import Path

from pins.golden import RELEASE, copy_release, outputs, pin, pin_text, printed, write_inputs


def exported():
    return [json.loads(line) for line in printed("export --format jsonl").splitlines()]


def test_imports():
    write_inputs()
    shutil.copy(RELEASE / "simulated.calib", ".")
    found = outputs("import forecasts.csv", "import simulated.calib", "import ./forecasts.csv")
    pin("files/imports", found | {"export": exported()})


def test_released_export():
    copy_release()
    pin_text("files/export", printed("export").replace("\r\n", "\n"))


def test_tasks():
    write_inputs()
    pin("files/tasks", outputs("tasks list", "tasks list ./toy", "tasks check ./toy"))


def test_freezes():
    copy_release()
    found = outputs("freeze", "freeze paper --verify", "freeze experts --participant sim/expert")
    pin("files/freezes", found)


def test_corrections():
    copy_release()
    tasks = Path("toy/set.toml")
    tasks.write_text(tasks.read_text().replace('answer = "42"', 'answer = "41"', 1))
    found = outputs(
        "correct --replies --all --dry-run",
        "correct --grades --study simulated --dry-run",
        "correct --grades --study simulated --reason Simulated.",
        "correct --list",
    )
    pin("files/corrections", found)
