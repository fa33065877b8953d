"""The episodes that are open in tabs. They go on running whichever screen is showing."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from calibtui._core.episode import Episode, is_human
from calibtui._core.errors import CalibError, InputError, StoreError
from calibtui._core.timeline import through_step
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.play import play
from calibtui._episodes.signals import Notice
from calibtui._experiments.people.exposure import note_seen
from calibtui._experiments.people.forecasting import watch_as
from calibtui._experiments.people.host import Brief
from calibtui._participants.human import Prompt, Response
from calibtui._providers.metering import metered
from calibtui._runs.adaptive import next_task, pinned_notice
from calibtui._runs.caps import Cap, cap_for, parse_limit
from calibtui._runs.cost_estimates import estimate_episode
from calibtui._runs.runner import Setup, setup_of
from calibtui._runs.usable_tasks import without_problems
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.generators import task_by_id
from calibtui._tasks.task import Task, TaskSet
from calibtui._tui.base import BaseApp
from calibtui._tui.episode.player import Player
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.person.panel import Assignment, PersonPanel
from calibtui._tui.picker.preparing import make_ready
from calibtui._tui.widgets.dialogs import HOW_TO_RAISE


class ObserverPanel(PersonPanel):
    def __init__(self) -> None:
        super().__init__()
        self.about: TabState | None = None
        self._one_at_a_time = asyncio.Lock()

    async def ask_about(self, tab: TabState, prompt: Prompt) -> Response:
        async with self._one_at_a_time:
            self.about = tab
            self.assign(Assignment(Brief(tab.episode.task_kind, "", ""), list))
            tab.touch()
            try:
                return await self.ask(prompt)
            finally:
                self.about = None
                tab.touch()

    def follow(self, shown: TabState | None) -> None:
        """The question, and its clock, wait while another tab or screen is in front."""
        wanted = self.about is not None and self.about is shown
        if wanted:
            self.stopwatch.resume()
        else:
            self.stopwatch.pause()
        if wanted != self.display:
            self.display = wanted
            self.screen.query_one("Transcript").focus()
        if wanted:
            self.app.call_later(self.take_focus)  # after any `focus()`, which waits its turn there


_MOST_IDLE_TABS = 5


class EpisodeTabs:
    def __init__(self, app: BaseApp) -> None:
        self._app = app
        self.runner = app.runner
        # Given by the episode screen, once that exists.
        self.observer_panel: asyncio.Future[ObserverPanel] = asyncio.Future()
        self.all: list[TabState] = []
        self.current: TabState | None = None
        self._launching = False
        self._declined: set[str] = set()  # tasks that the user would not have set up
        self.on_change: Callable[[], None] = lambda: None

    def launch(self, starting: Callable[[], Awaitable[None]]) -> None:
        """Run what leads to a new tab. While it does, a repeated key cannot start another."""

        async def alone() -> None:
            try:
                await starting()
            finally:
                self._launching = False

        if not self._launching:
            self._launching = True
            self._app.spawn(alone())

    async def start(
        self, setup: Setup, task: Task, source: str, over: TabState | None = None
    ) -> None:
        """Begin an episode in a new tab, or in place of `over`. An adaptive set picks the task."""
        if task.level and (task_set := await asyncio.to_thread(load_tasks, source)).adaptive:
            task = await self._adapted(setup, task_set)
        await self._begin(setup, task, source, over)

    async def start_after(self, tab: TabState, offset: int) -> None:
        """The same model and condition, on the task this far along in the same set."""
        episode = tab.episode
        task_set = await asyncio.to_thread(load_tasks, episode.task_source)
        setup, ids = setup_of(episode), [task.id for task in task_set.tasks]
        if offset and task_set.adaptive:
            task = await self._adapted(setup, task_set)
        elif episode.task in ids:
            at = (ids.index(episode.task) + offset) % len(ids)
            task = await self._first_usable(task_set, at) if offset else task_set.tasks[at]
        elif unlisted := task_by_id(task_set, episode.task):
            task = task_set.tasks[0] if offset else unlisted
        else:
            raise InputError(f"{task_set.name} no longer has {episode.task}", "Pick a task afresh.")
        await self._begin(setup, task, task_set.source, tab)

    async def adopt(
        self, live: LiveEpisode, over: TabState | None = None, cap: Cap | None = None
    ) -> None:
        """Play an episode in a tab, under this cap or else the one that the user has set."""
        if cap is None:
            estimate = await estimate_episode(self._app.store, setup_of(live.episode), [live.task])
            cap = cap_for(estimate, parse_limit(self._app.preferences.cap))
        tab = TabState(live.episode, live.events, self.changed)
        if over and over.episode.id == live.episode.id:
            await self._annotate(tab)
        tab.cap, cap.on_spend = cap, tab.touch
        self._play(tab, live)
        await self.add(tab, over)

    async def open(self, episode_id: str) -> None:
        """Show a stored episode, from its start."""
        stale = next((one for one in self.all if one.episode.id == episode_id), None)
        if stale and (stale.busy or stale.problem):
            await self.show(stale)
            return
        await self.add(await self.load(episode_id), stale)

    async def load(self, episode_id: str) -> TabState:
        tab = TabState(*await self._app.lab.episodes.load(episode_id), self.changed)
        await self._annotate(tab)
        tab.viewport.following = False
        return tab

    async def replay(
        self, episode_id: str, over: TabState | None = None, after: int | None = None
    ) -> None:
        """Play a stored episode back, from its start or from after a step."""
        playlist = self._app.launch.playlist
        episode, events = await self._app.lab.episodes.load(episode_id)
        tab = TabState(episode, (), self.changed)
        tab.player = player = Player(events, tab.touch)
        if episode.id in playlist and len(playlist) > 1:
            tab.next_recording = playlist[(playlist.index(episode.id) + 1) % len(playlist)]
        if over and over.player and over.work:
            player.speed = over.player.speed
            over.stop()
            await asyncio.wait([over.work])

        async def played() -> None:
            await player.play(tab.receive, 0 if after is None else len(through_step(events, after)))
            await self._annotate(tab)  # only now, since a note could give the ending away
            tab.player = None

        self.work_on(tab, played())
        await self.add(tab, over)

    async def go_on(self, tab: TabState) -> None:
        """Continue after an error, an interruption or a failure to save."""
        if tab.live and tab.problem:  # it holds events that are not yet in the file
            self._play(tab, tab.live)
            return
        live = await self.runner.reopen(tab.episode)
        if not tab.busy:
            await self.adopt(live, tab)

    async def cost_of(self, participant: str, base_url: str | None, task: Task) -> str:
        """A few words on what an episode would cost if it were started now. Empty if nothing."""
        preferences = self._app.preferences
        setup = Setup(participant, base_url, preferences.condition.scheduled([task.kind]))
        try:
            estimate = await estimate_episode(self._app.store, setup, [task])
            return cap_for(estimate, parse_limit(preferences.cap)).outlook
        except CalibError:
            return ""  # starting it will say why

    def base_url_for(self, episode: Episode, participant: str) -> str | None:
        """None where the episode remembers its own; otherwise the one that the user has set."""
        provider = participant.partition("/")[0]
        if episode.origin != "imported" and provider == episode.solver.partition("/")[0]:
            return episode.endpoint or None
        return self._app.base_urls.get(provider) or None

    def work_on(self, tab: TabState, work: Coroutine[Any, Any, object]) -> None:
        async def guarded() -> None:
            try:
                await work
            except CalibError as error:
                self._app.show_error(error)

        def settle() -> None:
            work.close()  # in case it was stopped before it began
            tab.builder.drop_drafts()
            tab.activity, tab.progress = None, ""
            tab.touch()

        tab.work = self._app.start_task(guarded(), settle)
        tab.touch()

    async def add(self, tab: TabState, over: TabState | None = None) -> None:
        if over is not None and over in self.all and not over.busy:
            self.all[self.all.index(over)] = tab
        else:
            self.all.append(tab)
        idle = [one for one in self.all if not (one.busy or one.problem or one is tab)]
        for one in idle[:-_MOST_IDLE_TABS]:
            self.all.remove(one)
        await self.show(tab)
        self._app.spawn(self._load_track_record(tab))
        self._app.spawn(self._note_seen(tab))

    async def show(self, tab: TabState) -> None:
        self.current = tab
        self.changed()
        await self._app.action_go("episode")

    def turn(self, direction: int) -> None:
        if self.current:
            index = self.all.index(self.current) + direction
            self.current = self.all[index % len(self.all)]
            self.changed()

    def remove(self, tab: TabState) -> None:
        index = self.all.index(tab)
        self.all.remove(tab)
        self.current = self.all[max(index - 1, 0)] if self.all else None
        self.changed()

    def close_idle(self) -> None:
        for tab in [one for one in self.all if not (one.busy or one.problem)]:
            self.remove(tab)

    def changed(self) -> None:
        self.on_change()

    async def _begin(self, setup: Setup, task: Task, source: str, over: TabState | None) -> None:
        setup = replace(setup, condition=setup.condition.scheduled([task.kind]))
        if not await make_ready(self._app, task):
            self._declined.add(task.name)
            self._app.say(f"{task.name} was not started. From now on, n passes over it.")
            return
        self._declined.discard(task.name)
        await self.adopt(await self.runner.prepare(setup, task, source), over)
        self._app.preferences.task = task.name
        self._app.save_preferences()

    async def _adapted(self, setup: Setup, task_set: TaskSet) -> Task:
        store = self._app.store
        if notice := await pinned_notice(store, task_set, setup):
            self._app.say(notice)
        taken = [
            one.episode.task
            for one in self.all
            if (one.episode.solver, one.episode.task_set) == (setup.participant, task_set.name)
        ]
        onlooker = self._app.person if self._app.preferences.forecasting != "no" else ""
        return await next_task(store, task_set, setup.participant, setup.condition, taken, onlooker)

    async def _first_usable(self, task_set: TaskSet, start: int) -> Task:
        """Or the next-task key would stop for good at one that is known to be broken here."""
        tasks = task_set.tasks[start:] + task_set.tasks[:start]
        problem = (await self.runner.checker.known_problems(tasks[:1])).get(tasks[0].id)
        if tasks[0].name in self._declined:
            tasks = tuple(task for task in tasks if task.name not in self._declined) or tasks
        elif problem is None or problem.problem == "not set up":
            return tasks[0]
        return (await without_problems(self.runner, task_set, tasks))[0]

    def _play(self, tab: TabState, live: LiveEpisode) -> None:
        async def played() -> None:
            try:
                with metered(tab.cap):
                    await play(live)
                if tab.cap and tab.cap.stopped:
                    tab.receive(Notice(f"Press r to spend as much again. {HOW_TO_RAISE}"))
            except StoreError as error:
                tab.problem = str(error)
                tab.receive(Notice(f"Not saved yet: {error}"))

        app, forecasting = self._app, self._app.preferences.forecasting
        if forecasting != "no" and not is_human(live.episode.solver):
            ask = partial(self._ask_observer, tab)
            watch_as(live, app.person, ask, forecasting == "twice", app.store)
        tab.live, tab.problem, live.show = live, "", tab.receive
        self.work_on(tab, played())

    async def _ask_observer(self, tab: TabState, prompt: Prompt) -> Response:
        return await (await asyncio.shield(self.observer_panel)).ask_about(tab, prompt)

    async def _note_seen(self, tab: TabState) -> None:
        with suppress(StoreError):  # looking must work while another program holds the lock
            await note_seen(self._app.store, self._app.person, tab.episode)

    async def _annotate(self, tab: TabState) -> None:
        episodes = self._app.lab.episodes
        tab.note = await episodes.note(tab.episode.id)
        tab.add_continuations(await episodes.continuations(tab.episode.id))

    async def _load_track_record(self, tab: TabState) -> None:
        tab.set_track_record(await self._app.lab.episodes.track_record(tab.episode))


def tabs_of(app: BaseApp) -> EpisodeTabs:
    return app.singleton(EpisodeTabs)
