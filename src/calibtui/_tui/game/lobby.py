"""The games in the database: start one, go on with one, or debrief a series."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate

import msgspec
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static
from textual.worker import Worker

from calibtui._core.episode import is_human, is_simulated
from calibtui._core.errors import CalibError
from calibtui._core.games import Rules, money
from calibtui._core.text import counted, local_time, one_line
from calibtui._episodes.live import LiveEpisode
from calibtui._experiments.people.study import person_name
from calibtui._lab.games import GameListing, GameSetup, Match, PoolsTooSmall, Setup, SolvingPlan
from calibtui._lab.plan import Listener, chosen_limit
from calibtui._tui.base import STYLES, BaseApp, DatabaseScreen, in_background, key
from calibtui._tui.game.cards import signed
from calibtui._tui.game.debrief import open_debrief
from calibtui._tui.game.table import TableScreen
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.dialogs import (
    Field,
    Form,
    Values,
    cap_field,
    optional_count,
    optional_number,
    required,
)
from calibtui._tui.widgets.table import RowTable

_RULES = """\
The contract game asks whether confidence is good enough to bet on.

Each contract is a task. Say how likely you are to solve it.
Accept and succeed, and you earn. Accept and fail, and you pay.
Decline, and no money moves."""
_COLUMNS = ("player", "played", "profit", "against", "tasks", "terms", "when")
_ALWAYS_SHOWN = 3
_MOST_LISTED = 200
_SOLVING_AT_ONCE = 4


class _SolvingLine(Listener):
    """Keeps a line up to date with a solving pass."""

    def __init__(self, plan: SolvingPlan, line: Static) -> None:
        self._plan, self._line, self._begun = plan, line, 0
        plan.cap.on_spend = self._show

    def episode_started(self, live: LiveEpisode) -> None:
        self._begun += 1
        self._show()

    def _show(self) -> None:
        plan = self._plan
        self._line.update(f"Solving pass: attempt {self._begun} of {plan.jobs}… {plan.cap.status}")


class LobbyScreen(DatabaseScreen):
    HELP = f"""{_RULES}

A player is `me`, `room`, a model or a simulation. With an opponent, both get the same offers, and \
each choice is sealed until both have committed.

`live` dealing really attempts and grades each accepted contract. `balanced` dealing offers a \
model tasks that it is known to pass and to fail, half and half, and replays its solutions."""

    CSS_PATH = [STYLES / "game/game.tcss", STYLES / "widgets/tables.tcss"]
    AUTO_FOCUS = "DataTable"
    BINDINGS = [
        key("n", "new_game", "new game", "Set up a new game"),
        Binding("enter", "open", "open or resume", priority=True),
        key("g", "debrief", "debrief", "See the graphs and findings of all games like this one"),
        key("x", "stop", "stop", "Stop the solving pass; what has finished is kept"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._table = RowTable(classes="panel content")
        self._progress = Static(id="progress", markup=False)
        self._progress.display = False
        self._listings: list[GameListing] = []
        self._typed: Values = {}
        self._solving = False
        self._setting_up: Worker[None] | None = None

    def compose(self) -> ComposeResult:
        yield NavBar("game")
        yield Static(classes="empty")
        yield self._table
        yield self._progress
        yield KeyBar()

    async def load(self) -> None:
        self._listings = await self.app.lab.games.recent(_MOST_LISTED)
        self.show_instead(None if self._listings else f"{_RULES}\n\nPress n to play.")
        table, row = self._table, self._table.cursor_row
        table.border_title = "Games"
        table.clear(columns=True)
        rows = [list(map(Text, _COLUMNS)), *map(self._cells, self._listings)]
        # A column that would be cut short is left out.
        edges = accumulate(
            max(cell.cell_len for cell in cells) + 2 for cells in zip(*rows, strict=True)
        )
        room = self.size.width - 4
        fit = max(sum(edge <= room for edge in edges), _ALWAYS_SHOWN)
        table.add_columns(*_COLUMNS[:fit])
        table.add_rows(cells[:fit] for cells in rows[1:])
        table.move_cursor(row=row)
        table.focus()
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        listed, solving = bool(self._listings), self._solving
        return {"open": listed, "debrief": listed, "stop": solving, "new_game": not solving}.get(
            action, True
        )

    def on_resize(self) -> None:
        if self._listings:
            self.reload()

    def on_data_table_row_selected(self) -> None:
        self.action_open()

    def action_new_game(self) -> None:
        self.action_stop()
        self._setting_up = in_background(self, self._set_up)

    def action_stop(self) -> None:
        if self._setting_up:
            self._setting_up.cancel()

    def action_open(self) -> None:
        async def opened(match_id: str) -> None:
            self._open_table(await self.app.lab.games.open(match_id))

        self.app.spawn(opened(self._listings[self._table.cursor_row].match))

    def action_debrief(self) -> None:
        game = self._listings[self._table.cursor_row].id
        self.app.spawn(open_debrief(self.app, [game]))

    def _open_table(self, match: Match) -> None:
        if self.is_active:
            self.app.push_screen(TableScreen(match))

    async def _set_up(self) -> None:
        """Ask for a game and open it. A refusal brings the form back as it was typed."""
        while chosen := await self.app.answer_to(game_form(self.app, self._typed)):
            setup, self._typed = chosen
            self.app.preferences.cap = self._typed["cap"]
            self.app.save_preferences()
            try:
                if match := await self._deal(setup):
                    self._open_table(match)
                    return
            except CalibError as error:
                self.app.show_error(error)

    async def _deal(self, setup: GameSetup) -> Match | None:
        """Deal a match, and offer a solving pass if its pools are too small."""
        games, cap = self.app.lab.games, self.app.preferences.cap
        try:
            return await games.deal(setup)
        except PoolsTooSmall as shortfall:
            if not shortfall.unsolved:
                raise
            cause = shortfall.cause
        plan = await games.plan_solving(setup, max_cost=cap, concurrency=_SOLVING_AT_ONCE)
        about = f"{cause}. Run {counted(plan.jobs, plan.noun)} now, to fill them?"
        about += "" if plan.cap.estimate.free else f" {plan.cap.plan}"
        offer = Form("Solving pass", (), lambda values: True, about=about, verb="Run")
        if not await self.app.answer_to(offer):
            return None
        await self._solve(plan)
        if plan.stopped:
            raise CalibError(plan.stopped, "It goes on from here when it is run again.")
        return await games.deal(setup)

    async def _solve(self, plan: SolvingPlan) -> None:
        self._solving = self._progress.display = True
        self.refresh_bindings()
        try:
            await plan.run(_SolvingLine(plan, self._progress))
        finally:
            if not plan.cap.estimate.free:
                self.app.say(f"The solving pass spent {plan.cap.total or 'nothing'}.")
            self._solving = self._progress.display = False
            self.refresh_bindings()
        if plan.warning:
            self.app.say(plan.warning)

    def _cells(self, game: GameListing) -> list[Text]:
        palette, rules = self.palette, game.rules
        stakes = "varied" if rules.varied else f"+{money(rules.reward)}/−{money(rules.penalty)}"
        label = " [simulated]" if is_simulated(game.player) and self.size.width >= 120 else ""
        return [
            Text.assemble(one_line(game.player, 40), (label, palette.warning)),
            Text(f"{game.played}/{rules.contracts}", "" if game.finished else palette.warning),
            Text(signed(game.profit), "bold", justify="right"),
            Text(one_line(game.opponent, 40) or "–", palette.muted),
            Text(one_line(game.task_set, 20)),
            Text(f"{rules.dealing} {stakes}", palette.muted),
            Text(local_time(game.started), palette.muted),
        ]


_STAKES = ("the same for every contract", "varied, to reveal the threshold")
_DEALING = ("live", "balanced")
_ABOUT = (
    "Each contract is a task to accept or decline. Accepting earns the reward for a pass, and costs"
    " the penalty for a failure."
)


def game_form(app: BaseApp, last: Values) -> Form[tuple[GameSetup, Values]]:
    """Return the form that sets up a game. `last` is what was typed the time before."""

    def player(name: str) -> Setup:
        if name.lower() == "me":
            name = app.person
        elif is_human(name) or name.lower() == "room":
            name = person_name(name)
        return Setup(
            name, app.base_urls.get(name.partition("/")[0]) or None, app.preferences.condition
        )

    def read(values: Values) -> tuple[GameSetup, Values]:
        rules = {
            "contracts": optional_count(values, "contracts", "The number of contracts"),
            "reward": optional_number(values, "reward", "The reward"),
            "penalty": optional_number(values, "penalty", "The penalty"),
            "varied": values["stakes"] == _STAKES[True],
            "dealing": values["dealing"],
        }
        names = [required(values, "player", "The player"), values["opponent"]]
        setup = GameSetup(
            tuple(player(name) for name in names if name),
            required(values, "tasks", "The task set"),
            msgspec.convert(
                {name: rules[name] for name in rules if rules[name] is not None}, Rules
            ),
            optional_count(values, "seed", "The seed", least=0),
            tuple(values["pools"].split()),
        )
        setup.check()
        chosen_limit(values["cap"])
        return setup, values

    rival = next(iter(app.preferences.models), "sim/overconfident")
    fields = [
        Field("player", "Player", "me", "me, room, human/ID or PROVIDER/ID"),
        Field("opponent", "Opponent", rival, "nobody"),
        Field("tasks", "Task set", "everyday", "a name or a path"),
        Field("contracts", "Contracts", "9"),
        Field("reward", "Reward", "1"),
        Field("penalty", "Penalty", "1"),
        Field("stakes", "Stakes", _STAKES[False], options=_STAKES),
        Field("dealing", "Dealing", _DEALING[0], options=_DEALING),
        Field("pools", "Pools shared with", hint="when balanced: other models"),
        Field("seed", "Seed", hint="random"),
    ]
    fields = [replace(field, value=last.get(field.name, field.value)) for field in fields]
    fields.append(cap_field(app.preferences.cap))
    return Form("New game", fields, read, about=_ABOUT, verb="Deal")
