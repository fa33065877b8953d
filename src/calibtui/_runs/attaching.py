"""Builds the episode of an agent that the user runs in their own folder."""

import asyncio
import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from calibtui._core.condition import agent_name
from calibtui._core.episode import Episode, new_id, now
from calibtui._core.errors import InputError, StoreError
from calibtui._core.events import Event
from calibtui._core.keys import without_keys
from calibtui._core.text import one_line
from calibtui._episodes.agents import commands
from calibtui._episodes.agents.attached import AttachedModel, Attachment
from calibtui._episodes.agents.presets import AGENTS, preset_named
from calibtui._episodes.live import Blobs, LiveEpisode
from calibtui._estimators.registry import estimators_for
from calibtui._runs.runner import Runner, Setup
from calibtui._sandbox.installations import find_program, named_path
from calibtui._store import writing
from calibtui._tasks.task import Task


class Backlog:
    """Stores an episode with its keys masked. What cannot be stored waits, and holds nothing up."""

    def __init__(self, runner: Runner, live: LiveEpisode) -> None:
        self._runner, self._live = runner, live
        self._waiting: list[Event] = []

    async def save(self, event: Event, blobs: Blobs) -> None:
        self._waiting.append(await asyncio.to_thread(without_keys, event))
        if len(self._waiting).bit_count() == 1:  # ever more rarely, while it keeps failing
            with suppress(StoreError):
                await self.flush()

    async def flush(self) -> None:
        runner, episode = self._runner, self._live.episode
        while self._waiting:
            await runner.store.write(writing.record, episode, runner.kind, self._waiting[0], {})
            del self._waiting[0]


async def attach(
    runner: Runner, setup: Setup, command: Sequence[str]
) -> tuple[Attachment, LiveEpisode, Backlog]:
    """Check the command and the model, and build what runs them."""
    name, version, command = await asyncio.to_thread(_identify, command)
    preset = AGENTS.get(preset_named(Path(command[0]).name))
    condition = replace(setup.condition, agent=name, agent_version=version).scheduled()
    condition.check()
    commands.api_for(preset, setup.participant)
    setup, folder = replace(setup, condition=condition), one_line(Path.cwd().name, 80) or "work"
    task = Task(set=folder, id="", kind="repo", title="", prompt="")
    for estimator in estimators_for(condition):
        estimator.check(condition, task)
    episode = Episode(
        id=new_id(),
        session=runner.session,
        started=now(),
        solver=setup.participant,
        endpoint=await runner.endpoint(setup),
        task_set=folder,
        task="",
        task_kind="repo",
        condition=condition,
        origin="attached",
    )
    await runner.store.write(writing.close_abandoned)  # so that a bad database is refused now
    participant = AttachedModel(setup.participant, await runner.provider(setup), condition)
    live = dataclasses.replace(
        await runner.build_episode(episode, setup, task, []), participant=participant
    )
    backlog = Backlog(runner, live)
    live.save = backlog.save
    return Attachment(live, command, preset), live, backlog


def _identify(command: Sequence[str]) -> tuple[str, str, Sequence[str]]:
    """Return an agent's name and version, and the command to run.

    The rest of a command, such as a prompt, is no part of its version.
    """
    program, (given, *arguments) = find_program(command[0]), command
    name = preset_named(Path(given).name)
    if name and (program or "/" not in given):
        program = program if program and "/" in given else commands.program_of(AGENTS[name])
        return name, commands.version_of(AGENTS[name], program), [str(program), *arguments]
    if program is None:
        raise InputError(
            f"There is no program {given}", "Check its name, and that it is on your PATH."
        )
    name = agent_name(command)
    scripts = [word for word in arguments if agent_name([word]) == name and named_path(word)]
    return name, commands.digest_of(scripts[:1] or [str(program)]), command
