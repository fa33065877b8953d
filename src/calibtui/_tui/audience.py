"""The presenter's side of a room that votes: the way in, the votes as they come, and the score."""

from __future__ import annotations

import asyncio
import importlib
from collections import Counter
from contextlib import AsyncExitStack

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widget import Widget
from textual.widgets import Static

from calibtui._core.errors import InputError
from calibtui._core.text import counted, percent
from calibtui._experiments.room import BANDS, Poll, Room
from calibtui._render.layout import bar_rows
from calibtui._render.palette import Palette
from calibtui._tui.base import BaseApp, Dialog, MainScreen, app_of, grouped, key
from calibtui._tui.widgets.dialogs import Field, Form, Values, optional_count
from calibtui._tui.widgets.digits import centred
from calibtui._tui.widgets.prose import wrap

ROOM_KEYS = grouped(
    "With an audience",
    [
        key("ctrl+n", "open_room", "room vote", "Show a QR code, for phones to vote"),
        key("ctrl+y", "count_hands", "hands", "Type in a show of hands", show=False),
    ],
)
_REFRESH_SECONDS = 0.1
_BINS = 10
_THIS_COMPUTER, _LOOPBACK = "Only this computer", "127.0.0.1"


class Audience:
    def __init__(self, app: BaseApp) -> None:
        self.room, self._app = Room(), app
        self.present = False  # from the first QR code or show of hands
        self.address = ""  # of the page
        self.exposed = False
        self.changes = 0
        self.room.on_change = self._changed

    def _changed(self) -> None:
        self.changes += 1

    async def open(self, screen: RoomScreen) -> None:
        """Show the QR code. The first time, ask who may reach the page, and serve it."""
        if not self.address:
            await asyncio.to_thread(importlib.import_module, "calibtui._web.room")
            await self._app.answer_to(self._where())
        if self.address:
            self.present = True
            screen.repaint()
            await self._app.push_screen(JoinDialog(self))

    async def count_hands(self, screen: RoomScreen) -> None:
        self.present = True
        screen.repaint()
        screen.follow_room()
        poll = self.room.current
        if poll is None or poll.state != "open":
            self._app.say("There is nothing to vote on now. Count hands before the verdict shows.")
            return

        def read(values: Values) -> bool:
            hands = [optional_count(values, name, "A count", least=0) or 0 for name in values]
            self.room.count_hands(poll.id, hands)
            return True

        fields = [
            Field(f"band{at}", f"{band - 0.1:.0%} to {band + 0.1:.0%}", str(count or ""), "0")
            for at, (band, count) in enumerate(zip(BANDS, poll.hands, strict=True))
        ]
        about = f"{poll.question} Count the hands for each chance."
        await self._app.push_screen(Form("Show of hands", fields, read, about=about, verb="Count"))

    def _where(self) -> Form[bool]:
        from calibtui._web.room import serving_room  # slow to import
        from calibtui._web.serving import network_addresses

        hosts = {f"Phones on the network of {one}": one for one in network_addresses()}
        hosts = {_THIS_COMPUTER: _LOOPBACK, **hosts}

        async def read(values: Values) -> bool:
            host, public = hosts[values["who"]], values["public"].strip().rstrip("/")
            port = optional_count(values, "port", "The port") or 0
            if port > 65_535:
                raise InputError(f"There is no port {port}", "Use 65535 at most.")
            if public and not (public.startswith(("https://", "http://")) and len(public) < 200):
                raise InputError("That is not a web address", "Begin it with https://.")
            serving = AsyncExitStack()
            address = await serving.enter_async_context(serving_room(self.room, host, port))
            self._app.closing.push_async_exit(serving)
            self.address = f"{public}/{address.rpartition('/')[2]}" if public else address
            self.exposed = host != _LOOPBACK
            return True

        fields = [
            Field("who", "Who can join", _THIS_COMPUTER, options=list(hosts)),
            Field("port", "Port", hint="any that is free"),
            Field("public", "Public address", hint="only behind your own proxy or tunnel"),
        ]
        about = (
            "Phones need a network. Anyone on it with the code can then read the task on screen "
            "and vote, without encryption. Votes are not stored. With no network, ctrl+y counts "
            "a show of hands."
        )
        return Form("Let the room vote", fields, read, about=about, verb="Open")


def audience_of(app: BaseApp) -> Audience:
    return app.singleton(Audience)


class RoomScreen(MainScreen):
    """A screen on whose subject the room can vote."""

    def __init__(self) -> None:
        super().__init__()
        self.set_class(self.app.launch.tour, "-presenting", update=False)

    def follow_room(self) -> None:
        audience = audience_of(self.app)
        self.set_class(audience.present, "-voting")
        if audience.present:
            self.tell_room(audience.room)

    def tell_room(self, room: Room) -> None:
        """Tell the room what is on screen, and how far it has got."""
        raise NotImplementedError

    def action_open_room(self) -> None:
        self.app.spawn(audience_of(self.app).open(self), self)

    def action_count_hands(self) -> None:
        self.app.spawn(audience_of(self.app).count_hands(self), self)


def qr_code(address: str) -> list[Text]:
    """Black on white in any theme, as cameras expect. A cell is two modules tall."""
    import segno

    rows = [list(row) for row in segno.make_qr(address, error="L").matrix_iter(border=2)]
    rows += [[0] * len(rows[0])] * (len(rows) % 2)
    return [
        Text(
            "".join("█▀▄ "[2 * bool(up) + bool(down)] for up, down in zip(*pair, strict=True)),
            "#ffffff on #000000",
        )
        for pair in zip(rows[::2], rows[1::2], strict=True)
    ]


class JoinDialog(Dialog[None]):
    BINDINGS = [key("space,ctrl+n", "cancel", "close", "Close this; the room stays open")]

    def __init__(self, audience: Audience) -> None:
        super().__init__()
        self._audience, self._code = audience, Static()
        self._code.styles.text_wrap = "nowrap"

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog sheet") as box:
            box.border_title = "Scan to vote"
            reach = "open to the network" if self._audience.exposed else "on this computer only"
            box.border_subtitle = f"{reach} · space closes"
            yield self._code

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def _draw(self) -> None:
        address, (width, height) = self._audience.address, self.query_one(".sheet").size
        code = qr_code(address)
        if len(code) >= height or code[0].cell_len > width:
            code = [Text("The window is too small for a QR code.")]
        self._code.update(centred([*code, Text(address, "bold")], width, height))


class RoomPanel(Widget):
    """Is drawn at a steady rate, however fast the votes come."""

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._drawn = -1

    def on_mount(self) -> None:
        self.set_interval(_REFRESH_SECONDS, self._follow)

    def _follow(self) -> None:
        audience = audience_of(app_of(self))
        if audience.present and self._drawn != audience.changes:
            self._drawn, poll = audience.changes, audience.room.current
            votes = counted(len(poll.probabilities), "vote") if poll else "no vote now"
            self.border_title = f"The room · {votes}"
            self.border_subtitle = Text(poll.question if poll and poll.state == "open" else "")
            self.refresh()

    def render(self) -> Text:
        room, palette = audience_of(app_of(self)).room, app_of(self).palette
        (width, height), lines = self.size, []
        if poll := room.current:
            lines.append(_round(poll, palette))
        if score := room.score():
            best = min(score.people, score.model)
            room_, solver = (
                (f"{'★' * (one == best)}{name} {one:.2f}", "bold" if one == best else palette.muted)
                for name, one in (("room", score.people), ("solver", score.model))
            )
            rounds = f" over {score.rounds}" * (width >= 42)
            lines.append(Text.assemble((f"Brier{rounds}: ", palette.muted), room_, "  ", solver))
        lines = [piece for line in lines for piece in wrap(line, width)]  # never cut a number short
        if poll:
            lines[:0] = _histogram(poll, width - 2, height - len(lines), palette)
        return centred(lines, width, height)


def _round(poll: Poll, palette: Palette) -> Text:
    if poll.mean is None:
        return Text("Voting is open" if poll.state == "open" else "Nobody voted", palette.muted)
    line = Text.assemble("Room ", (percent(poll.mean), f"bold {palette.measured}"))
    if poll.state == "revealed":
        line += Text.assemble(" · solver ", (percent(poll.model), f"bold {palette.confidence}"))
        endings = {True: ("✔ pass", palette.good), False: ("✘ fail", palette.bad)}
        line += Text.assemble(" · ", "untried" if poll.passed is None else endings[poll.passed])
    return line


def _histogram(poll: Poll, width: int, height: int, palette: Palette) -> list[Text]:
    counts = Counter(min(int(one * _BINS + 1e-9), _BINS - 1) for one in poll.probabilities)
    each = max(width // _BINS, 1)
    columns = [counts[at // each] * (at % each < max(each - 1, 1)) for at in range(each * _BINS)]
    bars = bar_rows(columns, max(height - 1, 1), top=max(*columns, 3))
    axis = "0%" + "50%".center(len(columns) - 6) + "100%"
    return [*(Text(row, palette.measured) for row in bars), Text(axis, palette.muted)]
