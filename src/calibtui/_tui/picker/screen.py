"""The first screen: pick a model and a task, and start."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import Static
from textual.worker import Worker

from calibtui._core.condition import OWN_AGENT, Condition
from calibtui._core.errors import CalibError
from calibtui._core.text import one_line
from calibtui._lab.models import provider_of, without_credentials
from calibtui._tui.base import MainScreen, in_background, key, with_priority
from calibtui._tui.picker.choices import (
    GUIDE_TITLE,
    ListedTask,
    ModelList,
    TaskChoice,
    TaskList,
    UnopenedSet,
    first_sets,
    guide,
    preview,
    rows_of,
)
from calibtui._tui.picker.estimators import estimators_form
from calibtui._tui.picker.settings import Settings, describe, settings_form
from calibtui._tui.preferences import with_newest
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.dialogs import Field, Form, required
from calibtui._tui.widgets.document import Document
from calibtui._tui.widgets.lists import Chooser

if TYPE_CHECKING:
    from calibtui._tasks.task import TaskSet

_FIRST_TASK = "repo/lru-cache"


class PickerScreen(MainScreen):
    HELP = """\
Pick a model, press enter, pick a task, and press enter again to watch the attempt.

Type to filter either list. A row such as `anthropic/…` asks that provider for its models, and \
any `PROVIDER/ID` can be typed in full. The `sim/` participants need no key.

`ctrl+g` picks the agent that drives the model through a repo task: ours, Claude Code, Codex, \
opencode, mini-swe-agent or any command.

In the task list, type `download` for the benchmarks and `adaptive` for the generated sets. It \
also opens any path that you type, and a name with options, such as \
`trace:level=7` or `easy:repo`."""

    AUTO_FOCUS = "#models Input"
    BINDINGS = [
        Binding("enter", "choose_model", "choose model", priority=True),
        Binding("enter", "choose_task", "start", priority=True),
        Binding("tab", "app.focus_next", "switch", priority=True),
        with_priority(key("ctrl+g", "agent", "agent", "Pick the agent that drives the model")),
        with_priority(key("ctrl+e", "settings", "settings", "Edit how a model is run and asked")),
        with_priority(key("ctrl+o", "estimators", "estimators", "Run other estimators live")),
        with_priority(key("ctrl+k", "check", "check set", "Check that this set's tasks work here")),
        key("escape", "clear", "clear", "Clear the filter", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        preferences = self.app.preferences
        self._model_list = ModelList(preferences.models, self.app.base_urls)
        self._task_list = TaskList()
        self._models = Chooser(
            "Model", " filter, or type any id", self._model_list.choices, "models"
        )
        self._tasks = Chooser("Task", " filter, or type a path", self._task_list.choices, "tasks")
        self._preview = Document(id="preview", classes="panel")
        self._starting = False
        self._cost = ""  # of the highlighted model on the highlighted task
        self._estimating: Worker[None] | None = None
        self._remembered = self._last_task

    def compose(self) -> ComposeResult:
        yield NavBar("picker")
        with Container(id="picker"):
            yield self._models
            yield self._tasks
            yield self._preview
        yield Static(id="plan", classes="caption")
        yield KeyBar()

    def on_mount(self) -> None:
        if self.app.locked:  # a participant must not glimpse the tasks
            self.query("#picker, #plan, KeyBar").set(display=False)
        else:
            self._fill()

    def _fill(self) -> None:
        launch = self.app.launch
        self._preview.can_focus = False
        if launch.model:
            self._model_list.recent = [launch.model, *self._model_list.recent]
        self._models.fill()
        self._tasks.border_subtitle = "loading…"
        self._show_preview()
        self.app.spawn(self._load_tasks(), self)
        self.app.spawn(self._load_installed(), self)

    def on_screen_resume(self) -> None:
        if not (self.app.locked or self.query_one("#picker").display):  # an unlocked sitting ended
            self.query("#picker, #plan, KeyBar").set(display=True)
            self._fill()
            self._models.box.focus()
        if self._remembered != self._last_task:  # episodes have been started since
            self._remembered = self._last_task
            self._tasks.type("")
            self._tasks.fill(self._last_task)

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_preview)

    def on_descendant_focus(self) -> None:
        self.refresh_bindings()
        self._show_preview()

    def repaint(self) -> None:
        self._models.refill()
        self._tasks.refill()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.app.locked:  # keys pressed before the sitting's first screen is up
            return False
        on_models = self._models.has_focus_within
        if action == "check":
            return not on_models
        return {"choose_model": on_models, "choose_task": not on_models}.get(action, True)

    def on_chooser_moved(self, moved: Chooser.Moved) -> None:
        if moved.chooser is self._tasks:
            self._show_preview()
        self._plan_changed()

    def on_chooser_picked(self, picked: Chooser.Picked) -> None:
        if picked.chooser is self._models:
            self._choose_model()
        else:
            self._choose_task()

    def action_clear(self) -> None:
        (self._models if self._models.has_focus_within else self._tasks).type("")

    async def action_choose_model(self) -> None:
        await self._models.box.catch_up()  # Enter has priority, so it overtakes what was typed
        self._choose_model()

    async def action_choose_task(self) -> None:
        await self._tasks.box.catch_up()
        self._choose_task()

    def _choose_model(self) -> None:
        if not (model := self._model):
            return
        provider = provider_of(model)
        if self._model_list.has_server(provider) and not self._model_list.providers[
            provider
        ].chosen_url(self._base_url):
            self._ask_for_address(provider)
        elif self._model_list.is_provider_row(model):
            self._models.type(model)
            self.app.spawn(self._list_models(provider), self)
        else:
            self.set_focus(self._tasks.box)  # at once, for the keys that follow

    def _choose_task(self) -> None:
        pick = self._pick
        if isinstance(pick, UnopenedSet):
            self.app.spawn(self._open(pick.source), self)
        elif not self._model or self._model_list.is_provider_row(self._model):
            self._models.box.focus()
            self.app.say("Pick a model first.")
        elif pick and not self._starting:
            self._starting = True
            self.app.spawn(self._start(self._model, pick), self)

    def action_check(self) -> None:
        if isinstance(pick := self._pick, ListedTask) and not self._starting:
            self._starting = True
            self.app.spawn(self._check(pick.task_set), self)

    async def action_agent(self) -> None:
        await self.app.load_engine()
        from calibtui._lab.agents import known_agents
        from calibtui._tui.picker.agents import AgentDialog

        def keep(agent: str | None) -> None:
            if agent is not None:
                self.app.preferences.agent = agent
                self.app.save_preferences()
                self._plan_changed()

        agents = await asyncio.to_thread(known_agents)
        if self.is_active:
            self.app.push_screen(AgentDialog(agents, self.app.preferences.agent), keep)

    def action_estimators(self) -> None:
        def keep(names: list[str] | None) -> None:
            if names is not None:
                self.app.preferences.estimators = names
                self.app.save_preferences()
                self._plan_changed()

        self.app.push_screen(estimators_form(self.app.preferences.estimators), keep)

    def action_settings(self) -> None:
        preferences, provider = self.app.preferences, provider_of(self._model)

        def keep(settings: Settings | None) -> None:
            if settings:
                preferences.condition = settings.condition
                preferences.forecasting, preferences.person = settings.forecasting, settings.person
                preferences.cap = settings.cap
                if self._model_list.has_server(provider):
                    self._set_base_url(provider, settings.base_url)
                self.app.save_preferences()
                self._models.refill()
                self._plan_changed()

        base_url = (self._base_url or "") if self._model_list.has_server(provider) else None
        self.app.push_screen(settings_form(preferences, base_url), keep)

    @property
    def _last_task(self) -> str:
        return self.app.preferences.task or _FIRST_TASK

    @property
    def _condition(self) -> Condition:
        return self.app.preferences.condition.with_agent(self.app.preferences.agent)

    @property
    def _model(self) -> str:
        return self._models.chosen.value if self._models.chosen else ""

    @property
    def _pick(self) -> TaskChoice | None:
        return self._tasks.chosen.value if self._tasks.chosen else None

    @property
    def _base_url(self) -> str | None:
        return self._model_list.base_urls.get(provider_of(self._model)) or None

    def _show_preview(self) -> None:
        pick = self._pick
        if pick and self.focused is self._tasks.box:
            self._preview.border_title = "Preview"
            self._preview.show(partial(preview, pick))
        else:
            self._preview.border_title = GUIDE_TITLE
            self._preview.show(partial(guide, pick if self.has_class("-tall") else None))

    def _plan_changed(self) -> None:
        self._cost = ""
        self._show_plan()
        if self._estimating:
            self._estimating.cancel()
        self._estimating = in_background(self, self._estimate)

    async def _estimate(self) -> None:
        model, pick, preferences = self._model, self._pick, self.app.preferences
        if (
            not isinstance(pick, ListedTask)
            or self._model_list.is_provider_row(model)
            or provider_of(model) not in self._model_list.providers
        ):
            return
        await self.app.load_engine()
        from calibtui._estimators.named import is_code
        from calibtui._runs.runner import Setup

        with suppress(CalibError):  # starting it will say why
            setup = Setup(model, self._base_url, self._condition)
            priced = [one for one in preferences.estimators if not is_code(one)]
            plan = await self.app.lab.runs.plan_episode(
                setup, pick.task, pick.task_set.source, max_cost=preferences.cap, estimators=priced
            )
            self._cost = plan.cap.outlook
            self._show_plan()

    def _show_plan(self) -> None:
        palette = self.palette
        about = self._model_list.describe(self._model or self._models.box.value)
        ready = self._model_list.readiness(self._model)[0]
        plan = Text.assemble(
            (one_line(about), palette.text if ready else palette.warning),
            "\n",
            (
                " · ".join(filter(None, [self._cost, describe(self.app.preferences)])),
                palette.muted,
            ),
        )
        self.query_one("#plan", Static).update(plan, layout=False)
        agent = one_line(self.app.preferences.agent or OWN_AGENT, 20)
        chosen = f"bold {palette.primary}" if self.app.preferences.agent else ""
        self._models.border_title = Text.assemble("Model · agent: ", (agent, chosen))

    def _set_base_url(self, provider: str, base_url: str) -> None:
        if base_url != self._model_list.base_urls.get(provider, ""):
            self._model_list.listed.pop(provider, None)
        self.app.set_base_url(provider, base_url)
        if without_credentials(base_url) == base_url:  # else it could hold a key
            self.app.preferences.base_urls[provider] = base_url

    def _ask_for_address(self, provider: str) -> None:
        def go_on(base_url: str | None) -> None:
            if base_url:
                self._set_base_url(provider, base_url)
                self._models.refill()
                self._choose_model()

        fields = [Field("url", "Base URL", hint="http://127.0.0.1:8080/v1")]
        about = "Where is the server? Any that speaks OpenAI's Chat Completions will do."
        read = partial(required, name="url", label="The base URL")
        self.app.push_screen(
            Form(self._model_list.providers[provider].title, fields, read, about=about), go_on
        )

    async def _list_models(self, provider: str) -> None:
        await self.app.load_engine()
        self._models.border_subtitle = f"asking {provider}…"
        try:
            base_url = self._model_list.base_urls.get(provider) or None
            self._model_list.listed[provider] = await self.app.lab.models.list(provider, base_url)
        finally:
            self._models.refill()

    async def _load_installed(self) -> None:
        await self.app.first_frame.wait()
        await self.app.load_engine()
        await asyncio.to_thread(self._model_list.add_installed)
        self._models.refill()

    async def _load_tasks(self) -> None:
        """List the bundled sets and then the others, since a benchmark can take seconds to read."""
        await self.app.first_frame.wait()
        preferences = self.app.preferences
        shipped, further, self._task_list.offers = await asyncio.to_thread(first_sets)
        for task_set in shipped:
            self._task_list.add(task_set.source, rows_of(task_set, {}))
        self._tasks.fill(self._last_task)
        if self.app.launch.tasks:
            await self._open(self.app.launch.tasks)
        for source in dict.fromkeys([*preferences.task_files, *further]):
            try:
                await self._list(await _loaded(source))
            except CalibError as error:
                self.app.show_error(error)
                preferences.task_files = [one for one in preferences.task_files if one != source]
                continue
            touched = self._tasks.has_focus_within or self.app.launch.tasks
            if touched or self._tasks.box.value:
                self._tasks.refill()
            else:
                self._tasks.fill(self._last_task)

    async def _list(self, task_set: TaskSet, *, first: bool = False) -> None:
        await self.app.load_engine()
        try:
            known = await self.app.lab.runs.checker.known_problems(task_set.tasks)
        except CalibError:
            known = {}  # with no sandbox nothing has been checked, and starting will say so
        problems = {
            task: check.reason for task, check in known.items() if check.problem != "not set up"
        }
        rows = await asyncio.to_thread(rows_of, task_set, problems)
        self._task_list.add(task_set.source, rows, first=first)

    async def _open(self, source: str) -> None:
        await self.app.load_engine()
        from calibtui._tasks.catalog import bundled_names
        from calibtui._tui.picker.preparing import download

        if not await download(self.app, source):
            return
        task_set = await _loaded(source)
        for remark in task_set.remarks:
            self.app.say(remark)
        await self._list(task_set, first=True)
        self._tasks.type("")
        self._tasks.fill()
        if task_set.source not in bundled_names():
            preferences = self.app.preferences
            preferences.task_files = with_newest(preferences.task_files, task_set.source)

    async def _check(self, task_set: TaskSet) -> None:
        try:
            await self.app.load_engine()
            from calibtui._tui.picker.preparing import check_set

            await check_set(self.app, task_set)
        finally:
            self._starting = False
        await self._list(task_set)
        self._tasks.refill()

    async def _start(self, model: str, pick: ListedTask) -> None:
        preferences = self.app.preferences
        self._tasks.border_subtitle = "starting…"
        try:
            await self.app.load_engine()
            from calibtui._runs.runner import Setup
            from calibtui._tui.episode.tabs import tabs_of
            from calibtui._tui.picker.preparing import make_ready

            if not await make_ready(self.app, pick.task):
                return
            setup = Setup(model, self._base_url, self._condition)
            await tabs_of(self.app).start(setup, pick.task, pick.task_set.source)
        finally:
            self._starting = False
            self._tasks.border_subtitle = ""
        if self._base_url:
            self._set_base_url(provider_of(model), self._base_url)
        self._model_list.recent = preferences.models = with_newest(preferences.models, model)
        self._remembered = ""
        self._models.type("")
        self._models.fill(model)
        self.app.save_preferences()


async def _loaded(source: str) -> TaskSet:
    from calibtui._tasks.catalog import load_tasks

    return await asyncio.to_thread(load_tasks, source)
