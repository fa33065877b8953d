"""The episode screen: a transcript with its confidence beside it, live or from the database."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Static

from calibtui._core.episode import short_id
from calibtui._core.errors import CalibError
from calibtui._core.text import one_line
from calibtui._tui.base import STYLES, Page, key
from calibtui._tui.episode import browsing, exploring, playing, steering
from calibtui._tui.episode.onlooker import OnlookerPanel
from calibtui._tui.episode.panels import ConfidencePanel, RecordPanel, TaskPanel
from calibtui._tui.episode.stage import Stage
from calibtui._tui.episode.status import TabStrip, Timeline, activity_words, status_line
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.episode.transcript import Transcript, Viewport
from calibtui._tui.widgets.frames import Frames
from calibtui._tui.widgets.keybar import KeyBar
from calibtui._tui.widgets.navbar import NavBar

_COMMANDS = {
    command.name: command
    for command in (  # a narrow footer drops keys from the end
        *playing.COMMANDS,
        *steering.COMMANDS,
        *exploring.COMMANDS,
        *browsing.COMMANDS,
        exploring.make_study,
    )
}


class EpisodeScreen(Page):
    HELP = """\
The transcript is on the left, with each confidence question as a card. On the right are the \
curve of what the solver has said, the task, and how this solver fared on other episodes when it \
said about the same. Click an entry, or select it and press enter, to see all of it."""

    CSS_PATH = [STYLES / "episode/screen.tcss", STYLES / "person/person.tcss"]
    AUTO_FOCUS = "Transcript"
    BINDINGS = [
        *(
            Binding(
                one.keys, f"do('{name}')", one.label, bool(one.label), tooltip=one.meaning, id=name
            )
            for name, one in _COMMANDS.items()
        ),
        key("escape", "leave", "back", "Go back to the last screen", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(classes="-presenting" if self.calib.launch.presenting else "")
        self.desk = self.calib.open_desk
        self.transcript = Transcript()
        self._tabs, self._timeline = TabStrip(), Timeline(classes="content")
        self._status = Static(id="status", classes="content")
        self._caption = Static(id="caption", markup=False)
        self._stage, self._confidence = Stage(classes="panel"), ConfidencePanel()
        self._task_panel, self._record = TaskPanel(), RecordPanel()
        self._onlooker = OnlookerPanel()
        self._frames = Frames(self, self._draw)
        self._drawn: object = None
        self._plotted: object = None
        self._possible: set[str] = set()

    def compose(self) -> ComposeResult:
        yield NavBar("episode")
        yield self._tabs
        yield self._status
        yield self._caption
        yield Static(
            "No episode is open.\n\nF2 starts a new one. F4 finds a stored one.", classes="empty"
        )
        with Horizontal(id="episode", classes="content"):
            with Vertical(id="main"):
                yield self.transcript
                yield self._onlooker
            with Vertical(id="side"):
                yield self._stage
                yield self._confidence
                yield self._task_panel
                yield self._record
        yield self._timeline
        yield KeyBar()

    def on_mount(self) -> None:
        self.desk.on_change = self._frames.want
        self.desk.onlooker_panel.set_result(self._onlooker)
        self._draw()

    def on_screen_resume(self) -> None:
        self._frames.want()
        self.transcript.focus()

    def on_screen_suspend(self) -> None:
        self._onlooker.stopwatch.pause()

    def on_resize(self) -> None:
        self.repaint()

    def repaint(self) -> None:
        self._drawn = self._plotted = None
        self._frames.want()

    def on_transcript_moved(self) -> None:
        self._frames.want()

    def on_timeline_sought(self, sought: Timeline.Sought) -> None:
        if self.desk.current:
            self.transcript.seek_to(self.desk.current.story, sought.step)

    async def on_tab_strip_chosen(self, chosen: TabStrip.Chosen) -> None:
        await self.desk.show(chosen.watch)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        watch = self.desk.current
        if action != "do":
            return True
        return watch is not None and bool(_COMMANDS[str(parameters[0])].when(watch))

    def action_do(self, name: str) -> None:
        if (watch := self.desk.current) and _COMMANDS[name].when(watch):
            self.transcript.viewport = watch.viewport  # a key can outrun the frame after a switch
            try:
                _COMMANDS[name].run(self, watch)
            except CalibError as error:
                self.calib.complain(error)
            watch.touch()

    async def action_leave(self) -> None:
        await self.calib.action_go(self.calib.came_from)

    def _draw(self) -> None:
        watch = self.desk.current
        self.set_class(watch is None, "-empty")
        self._tabs.watches, self._tabs.current = self.desk.watches, watch
        self._tabs.display = len(self.desk.watches) > 1
        self._tabs.refresh()
        self.transcript.viewport = watch.viewport if watch else Viewport()
        self.transcript.redraw()
        if self.is_active:
            self._onlooker.follow(watch)
        possible = {name for name, one in _COMMANDS.items() if watch and one.when(watch)}
        if possible != self._possible:
            self._possible = possible
            self.refresh_bindings()
        if watch and self.is_current and self._drawn != (watch, watch.revision, watch.cursor):
            self._drawn = (watch, watch.revision, watch.cursor)
            self._draw_panels(watch)

    def _draw_panels(self, watch: TabState) -> None:
        self._status.update(status_line(watch, self.size.width - 2, self.palette), layout=False)
        caption = one_line(self.calib.launch.captions.get(watch.episode.id) or watch.note.text)
        if caption != self._caption.content:
            self._caption.update(caption)
        self._caption.display = bool(caption)
        self.transcript.border_title = Content(one_line(watch.episode.task_name))
        resting = " ".join([*(f"#{tag}" for tag in watch.note.tags), short_id(watch.episode.id)])
        self.transcript.border_subtitle = Content(activity_words(watch) or one_line(resting))
        self._timeline.shown = self._stage.shown = watch
        self._timeline.refresh()
        self._stage.refresh()
        self._task_panel.show_task(watch)
        # Most events move no point on either chart, and a chart is dear.
        points = len(watch.forecasts), watch.grade, watch.measured, id(watch.track_record)
        if self._plotted != (plotted := (watch, watch.extent, watch.cursor, points)):
            self._plotted = plotted
            self._confidence.show(watch)
            self._record.show(watch)
