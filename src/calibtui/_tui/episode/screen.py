"""The episode screen: a transcript with its confidence beside it, live or from the database."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Static

from calibtui._core.episode import short_id
from calibtui._core.review import is_final
from calibtui._core.text import one_line
from calibtui._core.timeline import is_graded, last_probability, own_forecasts
from calibtui._experiments.room import Room
from calibtui._tui.audience import ROOM_KEYS, RoomPanel
from calibtui._tui.base import STYLES, FrameLimiter, grouped, key
from calibtui._tui.episode.exploring import EXPLORING, make_study
from calibtui._tui.episode.keys import BROWSING, JUDGING, PLAYBACK, STEERING, TabScreen
from calibtui._tui.episode.panels import ConfidencePanel, RecordPanel, TaskPanel
from calibtui._tui.episode.status import (
    PresenterPanel,
    TabStrip,
    Timeline,
    activity_words,
    status_line,
)
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.episode.tabs import ObserverPanel
from calibtui._tui.episode.transcript import Viewport
from calibtui._tui.widgets.bars import KeyBar, NavBar

# A narrow footer drops keys from the end.
_COMMANDS = {
    "Play back": PLAYBACK,
    "Run and steer": (*STEERING, *JUDGING),
    "Ask what if": EXPLORING,
    "Look closer": (*BROWSING, make_study),
}


class EpisodeScreen(TabScreen):
    HELP = """\
The transcript is on the left, with each confidence question as a card. On the right are the \
curve of the solver's confidence, the task, and how this solver fared on other episodes when it \
said about the same. Click an entry, or select it and press enter, to see all of it."""

    CSS_PATH = [STYLES / "episode/screen.tcss", STYLES / "person/person.tcss"]
    AUTO_FOCUS = "Transcript"
    KEYS = {command.name: command for group in _COMMANDS.values() for command in group}
    BINDINGS = [
        *(
            binding
            for purpose, commands in _COMMANDS.items()
            for binding in grouped(purpose, (command.binding for command in commands))
        ),
        *ROOM_KEYS,
        key("escape", "leave", "back", "Go back to the last screen", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._tab_strip, self._timeline = TabStrip(), Timeline(classes="content")
        self._status = Static(id="status", classes="content")
        self._caption = Static(id="caption", markup=False)
        self._presenter, self._confidence = PresenterPanel(classes="panel"), ConfidencePanel()
        self._task_panel, self._record = TaskPanel(), RecordPanel()
        self._observer = ObserverPanel()
        self._frames = FrameLimiter(self, self._draw)
        self._drawn: object = None
        self._plotted: object = None
        self._possible: set[str] = set()

    def compose(self) -> ComposeResult:
        yield NavBar("episode")
        yield self._tab_strip
        yield self._status
        yield self._caption
        yield Static(
            "No episode is open.\n\nF2 starts a new one. F4 finds a stored one.", classes="empty"
        )
        with Horizontal(id="episode", classes="content"):
            with Vertical(id="main"):
                yield self.transcript
                yield self._observer
            with Vertical(id="side"):
                yield self._presenter
                yield RoomPanel()
                yield self._confidence
                yield self._task_panel
                yield self._record
        yield self._timeline
        yield KeyBar()

    def on_mount(self) -> None:
        self.tabs.on_change = self._frames.want
        self.tabs.observer_panel.set_result(self._observer)
        self._draw()

    def on_screen_resume(self) -> None:
        self.repaint()
        self.transcript.focus()

    def on_screen_suspend(self) -> None:
        self._observer.stopwatch.pause()

    def on_resize(self) -> None:
        self.repaint()

    def repaint(self) -> None:
        self._drawn = self._plotted = None
        self._frames.want()

    def on_transcript_moved(self) -> None:
        self._frames.want()

    def on_timeline_seek(self, seek: Timeline.Seek) -> None:
        if self.tabs.current:
            self.transcript.seek_to(self.tabs.current.builder, seek.step)

    async def on_tab_strip_chosen(self, chosen: TabStrip.Chosen) -> None:
        await self.tabs.show(chosen.tab)

    async def action_leave(self) -> None:
        if not self.app.guide:
            await self.app.action_go(self.app.came_from)

    def tell_room(self, room: Room) -> None:
        if (tab := self.tabs.current) and tab.start:
            ended = tab.grade if tab.grade and is_final(tab.grade) else None
            room.follow(tab.episode.id, "Will it pass?", tab.start.prompt, closed=bool(ended))
            if ended:
                last = last_probability(own_forecasts(tab.forecasts))
                room.reveal(ended.outcome == "pass" if is_graded(ended) else None, last)

    def _draw(self) -> None:
        tab = self.tabs.current
        self.set_class(tab is None, "-empty")
        self._tab_strip.tabs, self._tab_strip.current = self.tabs.all, tab
        self._tab_strip.display = len(self.tabs.all) > 1
        self._tab_strip.refresh()
        self.transcript.viewport = tab.viewport if tab else Viewport()
        self.transcript.redraw()
        if self.is_active:
            self._observer.follow(tab)
        possible = {name for name, one in self.KEYS.items() if tab and one.when(tab)}
        if possible != self._possible:
            self._possible = possible
            self.refresh_bindings()
        if tab and self.is_current and self._drawn != (tab, tab.revision, tab.cursor):
            self._drawn = (tab, tab.revision, tab.cursor)
            self._draw_panels(tab)

    def _draw_panels(self, tab: TabState) -> None:
        self.follow_room()
        self._status.update(status_line(tab, self.size.width - 2, self.palette), layout=False)
        caption = one_line(self.app.captions.get(tab.episode.id) or tab.note.text)
        if caption != self._caption.content:
            self._caption.update(caption)
        self._caption.display = bool(caption)
        self.transcript.border_title = Content(one_line(tab.episode.task_name))
        resting = " ".join([*(f"#{tag}" for tag in tab.note.tags), short_id(tab.episode.id)])
        self.transcript.border_subtitle = Content(activity_words(tab) or one_line(resting))
        self._timeline.shown = self._presenter.shown = tab
        self._timeline.refresh()
        self._presenter.refresh()
        self._task_panel.show_task(tab)
        # Most events move no point on either chart, and a chart is dear.
        points = len(tab.forecasts), tab.grade, tab.measured, id(tab.track_record)
        if self._plotted != (plotted := (tab, tab.extent, tab.cursor, points)):
            self._plotted = plotted
            self._confidence.show(tab)
            self._record.show(tab)
