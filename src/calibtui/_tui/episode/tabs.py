"""The episodes that are open in tabs. They go on running whichever screen is showing."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

from calibtui._core.episode import Episode, is_human
from calibtui._core.errors import CalibError, StoreError
from calibtui._core.events import Finished
from calibtui._core.review import is_final
from calibtui._core.timeline import through_step
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Notice, Signal
from calibtui._experiments.people.host import Brief
from calibtui._lab.runs import EpisodePlan
from calibtui._participants.human import Prompt, Response
from calibtui._runs.runner import Setup, setup_of
from calibtui._tasks.task import Task
from calibtui._tui.audience import audience_of
from calibtui._tui.base import BaseApp
from calibtui._tui.episode.player import Player
from calibtui._tui.episode.tab_state import ELSEWHERE, TabState
from calibtui._tui.person.panel import Assignment, PersonPanel
from calibtui._tui.picker.preparing import make_ready
from calibtui._tui.widgets.dialogs import HOW_TO_RAISE


class ObserverPanel(PersonPanel):
    """Asks the person at the keyboard for their own forecast, under the episode it is about."""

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
        """Show the question only with its own tab. Its clock waits while it is hidden."""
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
        self._runs, self._episodes = app.lab.runs, app.lab.episodes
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
        taken = self._taken(setup.participant, task.set)
        task = await self._runs.adapted_task(setup, task, source, taken, self._observer)
        await self._begin(setup, task, source, over)

    async def start_after(self, tab: TabState, offset: int) -> None:
        """Begin with the same model and condition, on the task this far along in the same set."""
        episode = tab.episode
        taken = self._taken(episode.solver, episode.task_set)
        task = await self._runs.task_after(
            episode, offset, skip=self._declined, taken=taken, observer=self._observer
        )
        await self._begin(setup_of(episode), task, episode.task_source, tab)

    async def play(self, plan: EpisodePlan, over: TabState | None = None) -> None:
        """Build an episode, and play it in a new tab or in place of `over`."""
        live = await plan.build()
        tab = TabState(live.episode, live.events, self.changed)
        if over and over.episode.id == live.episode.id:
            await self._annotate(tab)
        tab.plan, plan.cap.on_spend = plan, tab.touch
        self._play(tab, plan, live)
        await self.add(tab, over)

    async def open(self, episode_id: str) -> None:
        """Show a stored episode, from its start."""
        stale = next((one for one in self.all if one.episode.id == episode_id), None)
        if stale and (stale.busy or stale.problem):
            await self.show(stale)
            return
        await self.add(await self._load_and_follow(episode_id), stale)

    async def show_attached(self) -> None:
        """Open each attached episode as it begins. It takes over only a screen that is idle."""
        app = self._app
        async for episode_id in self._episodes.attached():
            if app.locked or any(one.episode.id == episode_id for one in self.all):
                continue
            tab = await self._load_and_follow(episode_id)
            idle = len(app.screen_stack) == 1 and not any(one.busy for one in self.all)
            if idle and app.current_mode in ("picker", "episode"):
                await self.add(tab)
            else:
                await self.add(tab, show=False)
                app.say(f"{tab.episode.condition.agent} is attached. F3 has it in a tab.")

    async def give_verdict(self, tab: TabState, passed: bool) -> None:
        await self._app.lab.corrections.give_verdict(tab.episode.id, passed)
        judged = await self.load(tab.episode.id)
        judged.viewport.following = True
        await self.add(judged, tab)

    async def _load_and_follow(self, episode_id: str) -> TabState:
        """Load an episode. If another process is running it, go on showing what that adds."""
        tab = await self.load(episode_id)

        async def follow() -> None:
            async for event in self._episodes.follow(episode_id, len(tab.events)):
                tab.receive(event)

        if tab.grade is None:
            tab.viewport.following, tab.progress = True, ELSEWHERE
            self.work_on(tab, follow())
        return tab

    async def load(self, episode_id: str) -> TabState:
        tab = TabState(*await self._episodes.load(episode_id), self.changed)
        await self._annotate(tab)
        tab.viewport.following = False
        return tab

    async def replay(
        self, episode_id: str, over: TabState | None = None, after: int | None = None
    ) -> None:
        """Play a stored episode back, from its start or from after a step."""
        playlist = self._app.launch.playlist
        episode, events = await self._episodes.load(episode_id)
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

    async def resume(self, tab: TabState) -> None:
        """Continue after an error, an interruption or a failure to save."""
        if tab.plan and tab.live and tab.problem:  # it holds events that are not yet in the file
            self._play(tab, tab.plan, tab.live)
            return
        plan = await self._runs.plan_resume(tab.episode, max_cost=self._app.preferences.cap)
        if not tab.busy:
            await self.play(plan, tab)

    def base_url_for(self, episode: Episode, participant: str) -> str | None:
        """Return the episode's address if the provider is the same, or else the user's."""
        provider = participant.partition("/")[0]
        if episode.origin != "imported" and provider == episode.solver.partition("/")[0]:
            return episode.endpoint or None
        return self._app.base_urls.get(provider) or None

    def work_on(self, tab: TabState, work: Coroutine[Any, Any, object]) -> None:
        """Run work that keeps a tab busy, and that its stop key cancels."""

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

    async def add(self, tab: TabState, over: TabState | None = None, *, show: bool = True) -> None:
        if over is not None and over in self.all and not over.busy:
            self.all[self.all.index(over)] = tab
        else:
            self.all.append(tab)
        idle = [one for one in self.all if not (one.busy or one.problem or one is tab)]
        for one in idle[:-_MOST_IDLE_TABS]:
            self.all.remove(one)
        if show:
            await self.show(tab)
        else:
            self.current = self.current or tab
            self.changed()
        self._app.spawn(self._load_track_record(tab))
        self._app.spawn(self._app.lab.people.note_seen(self._app.person, tab.episode))

    async def show(self, tab: TabState) -> None:
        self.current = tab
        self.changed()
        await self._app.action_go("episode")

    def switch(self, direction: int) -> None:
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
        if not await make_ready(self._app, task):
            self._declined.add(task.name)
            self._app.say(f"{task.name} was not started. From now on, n skips it.")
            return
        self._declined.discard(task.name)
        cap, others = self._app.preferences.cap, self._app.preferences.estimators
        plan = await self._runs.plan_episode(setup, task, source, max_cost=cap, estimators=others)
        await self.play(plan, over)
        self._app.preferences.task = task.name
        self._app.save_preferences()

    @property
    def _observer(self) -> str:
        """The person at the keyboard, if they forecast too."""
        return "" if self._app.preferences.forecasting == "no" else self._app.person

    def _taken(self, solver: str, task_set: str) -> list[str]:
        """Return the ids of this solver's tasks in open tabs, which may not be stored yet."""
        episodes = [tab.episode for tab in self.all]
        return [one.task for one in episodes if (one.solver, one.task_set) == (solver, task_set)]

    def _play(self, tab: TabState, plan: EpisodePlan, live: LiveEpisode) -> None:
        async def played() -> None:
            try:
                await plan.play(live)
                if plan.cap.stopped:
                    tab.receive(Notice(f"Press r to spend as much again. {HOW_TO_RAISE}"))
            except StoreError as error:
                tab.problem = str(error)
                tab.receive(Notice(f"Not saved yet: {error}"))

        app, forecasting = self._app, self._app.preferences.forecasting
        if self._observer and not is_human(live.episode.solver):
            ask = partial(self._ask_observer, tab)
            app.lab.people.forecast_along(live, app.person, ask, revise=forecasting == "twice")

        def show(signal: Signal) -> None:
            if audience_of(app).present and isinstance(signal, Finished) and is_final(signal.grade):
                tab.withheld = signal
            else:
                tab.receive(signal)

        tab.live, tab.problem, live.show = live, "", show
        self.work_on(tab, played())

    async def _ask_observer(self, tab: TabState, prompt: Prompt) -> Response:
        return await (await asyncio.shield(self.observer_panel)).ask_about(tab, prompt)

    async def _annotate(self, tab: TabState) -> None:
        tab.note = await self._episodes.note(tab.episode.id)
        tab.add_continuations(await self._episodes.continuations(tab.episode.id))

    async def _load_track_record(self, tab: TabState) -> None:
        tab.set_track_record(await self._episodes.track_record(tab.episode))


def tabs_of(app: BaseApp) -> EpisodeTabs:
    return app.singleton(EpisodeTabs)
