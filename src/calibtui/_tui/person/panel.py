"""The panel in which a person answers, and the base of the screens that show it under a task."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.events import Key

from calibtui._core.events import Event
from calibtui._core.stopwatch import Stopwatch
from calibtui._core.timeline import opening, steps_taken
from calibtui._experiments.people.host import Brief
from calibtui._participants.human import Prompt, Response
from calibtui._tui.base import (
    Dialog,
    FrameLimiter,
    MainScreen,
    app_of,
    key,
    left_right_keys,
    with_priority,
)
from calibtui._tui.episode.transcript import Transcript
from calibtui._tui.person.forms import AnswerForm, ConfidenceForm, LineForm, TypeAhead
from calibtui._tui.widgets.bars import KeyBar
from calibtui._tui.widgets.document import Document, Layout
from calibtui._tui.widgets.lists import Selector
from calibtui._tui.widgets.prose import plain_lines

_DRAFT_SECONDS = 0.5  # how long an edit waits to be stored
_CLOCK_SECONDS = 5.0  # and the time used, when nothing is typed
_TICK_SECONDS = 0.25


async def _keep_nothing(draft: str, seconds: float) -> None:
    pass


@dataclass
class Assignment:
    """The task that the next prompts are about."""

    brief: Brief
    events: Callable[[], Sequence[Event]]
    time_used: float = 0.0
    draft: str = ""
    keep_draft: Callable[[str, float], Awaitable[None]] = _keep_nothing


class PersonPanel(Vertical):
    def __init__(self) -> None:
        super().__init__(id="person", classes="panel")
        self.display = False
        self.stopwatch = Stopwatch()
        self.prompt: Prompt | None = None  # what is being asked just now
        self._assignment: Assignment | None = None
        self._form: AnswerForm | None = None
        self._bench: AnswerForm | None = None  # a workbench lasts from step to step
        # These two are put up again and again, since mounting one takes longer than all else.
        self._confidence = ConfidenceForm(self._take_key)
        self._line: AnswerForm | None = None
        self.ahead = TypeAhead()
        self._asked_at = 0.0
        self._began = 0.0  # the stopwatch's reading when the open question was put
        self._keep_at = 0.0

    def assign(self, assignment: Assignment) -> None:
        paused = self.stopwatch.paused
        self._assignment, self.stopwatch = assignment, Stopwatch(assignment.time_used)
        if paused:
            self.stopwatch.pause()
        if self._bench:
            self._bench.remove()
        self._bench = None

    async def ask(self, prompt: Prompt) -> Response:
        self._form = form = await self._put_up(prompt)
        answered: asyncio.Future[Response] = asyncio.get_running_loop().create_future()

        def listener(response: Response) -> None:
            if not answered.done():
                answered.set_result(response)
            if not roomy and response.stop != "out of time":
                self.ahead.expect()

        roomy = form.has_class("roomy")
        self.prompt, self.display, form.disabled, form.listener = prompt, True, False, listener
        self.screen.set_class(roomy, "-working")
        self.border_title = self._title(prompt)
        form.take_focus()
        self._began, self._asked_at = self.stopwatch.elapsed, time.monotonic()
        self.stopwatch.start()
        for typed in self.ahead.release():
            self._take_key(typed)
        self._tick()
        try:
            response = await answered
            return replace(response, seconds=self.stopwatch.elapsed - self._began)
        except asyncio.CancelledError:
            await self._keep_draft()
            raise
        finally:
            self.stopwatch.stop()
            self.prompt, form.listener, form.disabled = None, None, roomy

    def catch(self, key: Key) -> None:
        """For a key that went elsewhere on the screen because no question was up yet."""
        early = key.time <= self._asked_at or not (self._form and self._form.listener)
        if early and self._take_key(key):
            key.stop()

    def rest(self) -> None:
        """Nothing more will be asked for now."""
        self.display = False
        self.screen.remove_class("-working")

    def take_focus(self) -> None:
        if self._form and self.prompt:
            self._form.take_focus()

    def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, self._tick)

    def on_key(self, key: Key) -> None:
        if self._take_key(key):
            key.stop()

    def on_answer_form_edited(self) -> None:
        self._keep_at = min(self._keep_at, self.stopwatch.elapsed + _DRAFT_SECONDS)

    def _take_key(self, key: Key) -> bool:
        form = self._form
        return form.press(key) if form and form.listener else self.ahead.hold(key)

    async def _put_up(self, prompt: Prompt) -> AnswerForm:
        if prompt.wants == "work":
            form = await self._work_form()
        else:
            form = self._confidence
            await self._mounted(form)
            form.put(prompt)
        for old in list(self.query_children(AnswerForm)):
            old.display = old is form
            if old not in (form, self._bench, self._confidence, self._line):
                old.remove()
        await self._mounted(form)
        return form

    async def _mounted(self, form: AnswerForm) -> None:
        if not form.is_attached:
            await self.mount(form)

    async def _work_form(self) -> AnswerForm:
        # The editor is slow to import, and most people never need it.
        from calibtui._tui.person.editor import CodeForm, Workbench

        assert self._assignment is not None
        brief, draft = self._assignment.brief, self._assignment.draft
        if brief.kind == "question":
            if not isinstance(self._line, LineForm):
                self._line = LineForm(self._take_key)
            await self._mounted(self._line)
            self._line.put(brief.choices, draft)
            return self._line
        if brief.kind == "code":
            return CodeForm(draft or brief.stub)
        files = await app_of(self).lab.episodes.files(self._assignment.events())
        if isinstance(self._bench, Workbench):
            self._bench.next_step(files)
        else:
            self._bench = Workbench(files, draft)
        return self._bench

    def _title(self, prompt: Prompt) -> str:
        if prompt.wants != "work":
            return "Your decision" if prompt.offer else "Your confidence"
        events = self._assignment.events() if self._assignment else ()
        start = opening(events)
        if start is None or not start.tools:
            return "Your attempt"
        return f"Your work · step {steps_taken(events) + 1} of {start.budget}"

    def _tick(self) -> None:
        assignment, prompt = self._assignment, self.prompt
        if assignment is None or self._form is None:
            return
        if prompt is None:
            self._form.disabled = True  # not at once: the next question is usually a moment away
            return
        elapsed, left, working = self.stopwatch.elapsed, prompt.time_left, prompt.wants == "work"
        subtitle = ""
        if left is not None:
            left = max(left - (elapsed - self._began) * working, 0)
            clock = "{}:{:02}".format(*divmod(round(left), 60))
            subtitle = f"{clock} left" if working else f"clock stopped · {clock} left for the task"
        if subtitle != (self.border_subtitle or ""):
            self.border_subtitle = subtitle
        if left == 0 and working:
            self._form.answer(replace(self._form.as_it_stands(), stop="out of time"))
        elif elapsed >= self._keep_at:
            self._keep_at = elapsed + _CLOCK_SECONDS
            app_of(self).spawn(self._keep_draft())

    async def _keep_draft(self) -> None:
        assignment, form = self._assignment, self._form
        if assignment and form and self.prompt:
            if self.prompt.wants == "work":
                assignment.draft = form.draft
            await assignment.keep_draft(assignment.draft, self.stopwatch.elapsed)


class TaskView(Transcript):
    """Says when there is more, or a question under a long passage would never be found."""

    def redraw(self) -> None:
        super().redraw()
        if not self.is_attached:
            return
        rows, last = self._rows(), len(self.viewport.entries) - 1
        editing = self.screen.has_class("-working")  # an editor takes the page keys
        hint = ""
        if rows and rows[-1] != (last, self._height(last) - 1):
            hint = f"▼ more below · {'ctrl+f' if editing else 'pgdn'}"
        elif rows and rows[0] != (0, 0) and not editing:
            hint = "▲ more above · pgup"
        if hint != (self.border_subtitle or ""):
            self.border_subtitle = hint


# Ahead of the editor, which would take escape to move the focus.
PAUSE = with_priority(key("escape", "pause", "pause", "Pause the clock, or stop for now"))


class FullText(Dialog[None]):
    """Reading it is work, so the clock runs on."""

    BINDINGS = [*left_right_keys("turn", "output or task", "text")]

    def __init__(self, texts: Mapping[str, Layout]) -> None:
        super().__init__()
        self._names, self._layouts = Selector(list(texts), self._turned), list(texts.values())
        self._names.display = len(texts) > 1
        self._text = Document(self._layouts[0])
        self._heading = " and ".join(texts).capitalize()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog reader") as box:
            box.border_title = self._heading
            yield self._names
            yield self._text
        yield KeyBar()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "turn" or len(self._layouts) > 1

    def action_turn(self, direction: int) -> None:
        self._names.turn(direction)

    def _turned(self) -> None:
        self._text.show(self._layouts[self._names.index])


class AnsweringPage(MainScreen):
    AUTO_FOCUS = "Transcript"
    BINDINGS = [
        key("ctrl+f", "full_text", "read", "Read the full task, and the last output"),
        key("pageup", "page(-1)", "scroll", "Scroll back", show=False),
        key("pagedown", "page(1)", "scroll", "Scroll on", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._transcript, self._person = TaskView(), PersonPanel()
        self._frames = FrameLimiter(self, self._draw)

    def on_resize(self) -> None:
        self.repaint()

    def repaint(self) -> None:
        self._frames.want()

    def action_page(self, direction: int) -> None:
        self._transcript.action_page(direction)

    def _read_in_full(self, task: Layout, output: str) -> None:
        texts: dict[str, Layout] = {}
        if output:
            texts["Last output"] = lambda width, _: plain_lines(output, width)
        self.app.push_screen(FullText(texts | {"Task": task}))

    def _draw(self) -> None:
        raise NotImplementedError
