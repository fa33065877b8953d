"""What works on this machine, and how to mend the rest. Makes no connection unless asked to."""

import asyncio
import platform
from collections.abc import Awaitable
from typing import Literal

from msgspec import Struct

from calibtui import __version__
from calibtui._configuration.environment import configuration_path
from calibtui._core.errors import CalibError
from calibtui._core.text import counted
from calibtui._providers.catalog import PRESETS
from calibtui._runs.runner import Runner, Setup
from calibtui._sandbox.choose import survey
from calibtui._sandbox.container import engine_status
from calibtui._store import history
from calibtui._store.reading import check_integrity
from calibtui._tasks.catalog import bundled_names, load_tasks
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.workspaces import reference_of

Status = Literal["ok", "off", "broken"]  # "off" is optional, and absent


class Check(Struct, frozen=True):
    area: str
    name: str
    status: Status
    note: str


async def examine(runner: Runner, provider: str | None, base_url: str | None) -> list[Check]:
    """With a provider's name, also asks that provider for its models."""
    checks = [
        Check("program", "calibtui", "ok", f"{__version__}, Python {platform.python_version()}"),
        _configuration(),
        await _attempt("program", "database", _database(runner)),
        *[await _attempt("tasks", name, _task_set(name)) for name in bundled_names()],
    ]
    for status in await asyncio.to_thread(lambda: [*survey(), engine_status()]):
        checks.append(Check("sandbox", status.name, "ok" if status.works else "off", status.note))
    checks.append(await _attempt("sandbox", "grader", _grader(runner)))
    checks.append(Check("providers", "sim", "ok", "simulated; needs no key"))
    for preset in PRESETS.values():
        if preset.name != provider:
            ready, note = preset.readiness()
            checks.append(Check("providers", preset.name, "ok" if ready else "off", note))
    if provider:
        checks.append(await _attempt("providers", provider, _models(runner, provider, base_url)))
    return checks


async def _attempt(area: str, name: str, trial: Awaitable[str]) -> Check:
    try:
        return Check(area, name, "ok", await trial)
    except CalibError as error:
        return Check(area, name, "broken", str(error))


def _configuration() -> Check:
    path = configuration_path()
    if path.exists():
        return Check("program", "settings", "ok", str(path))
    return Check("program", "settings", "off", f"defaults and providers may be set in {path}")


async def _database(runner: Runner) -> str:
    store = runner.store
    await store.read(check_integrity)
    version = ".".join(map(str, await store.read(lambda db: db.sqlite_version)))
    if not store.path.exists():
        return f"{store.path} will be made by the first episode; SQLite {version}"
    episodes = await store.write(history.count_episodes)  # as a write, to find a held lock
    return f"{store.path}, {counted(episodes, 'episode')}; SQLite {version}"


async def _task_set(name: str) -> str:
    return counted(len((await asyncio.to_thread(load_tasks, name)).tasks), "task")


async def _grader(runner: Runner) -> str:
    sandbox = await runner.sandbox()
    task = load_tasks("easy").tasks[0]
    right = await grade_files(task, reference_of(task), sandbox)
    wrong = await grade_files(task, task.files, sandbox)
    if (right.outcome, wrong.outcome) != ("pass", "fail"):
        raise CalibError(
            f"A right solution was graded {right.outcome} and a wrong one {wrong.outcome}",
            right.detail or "Try another --sandbox.",
        )
    return f"passed a right solution and failed a wrong one, in {sandbox.name}"


async def _models(runner: Runner, provider: str, base_url: str | None) -> str:
    models = await runner.list_models(Setup(f"{provider}/", base_url))
    return f"answered, with {counted(len(models), 'model')}"
