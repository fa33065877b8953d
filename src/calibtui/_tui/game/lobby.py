"""The games in the database: start one, go on with one, or debrief a series."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import accumulate

import msgspec
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static
from textual.worker import Worker

from calibtui._core.episode import HUMAN_PREFIX, is_human, is_simulated
from calibtui._core.errors import CalibError
from calibtui._core.games import Rules, money
from calibtui._core.text import counted, local_time, one_line
from calibtui._episodes.live import LiveEpisode
from calibtui._experiments.games import dealing
from calibtui._experiments.games.dealing import GameSetup
from calibtui._experiments.people.ids import person_name
from calibtui._runs.caps import Cap, cap_for, parse_limit
from calibtui._runs.runner import Setup
from calibtui._runs.scheduler import Job
from calibtui._store.games import GameListing, list_games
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


class LobbyScreen(DatabaseScreen):
    HELP = f"""{_RULES}

A player is `me`, a model or a simulation. With an opponent, both get the same offers, and \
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
        self._listings = await self.app.store.read(list_games, _MOST_LISTED)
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
            self._sit_at(await dealing.open_match(self.app.runner, match_id))

        self.app.spawn(opened(self._listings[self._table.cursor_row].match))

    def action_debrief(self) -> None:
        game = self._listings[self._table.cursor_row].id
        self.app.spawn(open_debrief(self.app, [game], series=True))

    def _sit_at(self, match: dealing.Match) -> None:
        if self.is_active:
            self.app.push_screen(TableScreen(match))

    async def _set_up(self) -> None:
        """A refusal brings the form back as it was typed."""
        while chosen := await self.app.answer_to(game_form(self.app, self._typed)):
            plan, self._typed = chosen
            self.app.preferences.cap = self._typed["cap"]
            self.app.save_preferences()
            try:
                if match := await self._deal(plan):
                    self._sit_at(match)
                    return
            except CalibError as error:
                self.app.show_error(error)

    async def _deal(self, plan: dealing.GameSetup) -> dealing.Match | None:
        runner = self.app.runner
        try:
            return await dealing.new_match(runner, plan)
        except dealing.PoolsTooSmall as shortfall:
            jobs = await dealing.solving_jobs(runner, plan)
            if not jobs:
                raise
            about = f"{shortfall.cause}. Run {counted(len(jobs), 'attempt')} now, to fill them?"
        limit = parse_limit(self.app.preferences.cap)
        cap = cap_for(await dealing.estimate_solving(runner, plan), limit)
        about += "" if cap.estimate.free else f" {cap.plan}"
        offer = Form("Solving pass", (), lambda values: True, about=about, verb="Run")
        if not await self.app.answer_to(offer):
            return None
        await self._solve(jobs, cap)
        return await dealing.new_match(runner, plan)

    async def _solve(self, jobs: list[Job], cap: Cap) -> None:
        begun = 0

        def report() -> None:
            self._progress.update(f"Solving pass: attempt {begun} of {len(jobs)}… {cap.status}")

        async def announced(number: int, job: Job) -> LiveEpisode:
            nonlocal begun
            begun = number
            report()
            return await job()

        cap.on_spend = report
        numbered: Iterable[Job] = (partial(announced, *pair) for pair in enumerate(jobs, 1))
        self._solving = self._progress.display = True
        self.refresh_bindings()
        try:
            errors = await dealing.solve(numbered, _SOLVING_AT_ONCE, cap)
        finally:
            if not cap.estimate.free:
                self.app.say(f"The solving pass spent {cap.total or 'nothing'}.")
            self._solving = self._progress.display = False
            self.refresh_bindings()
        if errors:
            self.app.say(f"{counted(len(errors), 'attempt')} ended in an error: {errors[0]}")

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


def game_form(app: BaseApp, last: Values) -> Form[tuple[GameSetup, Values]]:
    """`last` is what was typed the time before."""

    def seat(name: str) -> Setup:
        if name.lower() == "me":
            name = app.person
        elif is_human(name):
            name = person_name(name.removeprefix(HUMAN_PREFIX))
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
        plan = GameSetup(
            tuple(seat(name) for name in names if name),
            required(values, "tasks", "The task set"),
            msgspec.convert(
                {name: rules[name] for name in rules if rules[name] is not None}, Rules
            ),
            optional_count(values, "seed", "The seed", least=0),
            tuple(values["pools"].split()),
        )
        plan.rules.check()
        parse_limit(values["cap"])
        return plan, values

    rival = next(iter(app.preferences.models), "sim/overconfident")
    fields = [
        Field("player", "Player", "me", "me, human/ID or any PROVIDER/ID"),
        Field("opponent", "Opponent", rival, "nobody"),
        Field("tasks", "Task set", "prints", "a name or a path"),
        Field("contracts", "Contracts", "9"),
        Field("reward", "Reward", "1"),
        Field("penalty", "Penalty", "1"),
        Field("stakes", "Stakes", _STAKES[False], options=_STAKES),
        Field("dealing", "Dealing", _DEALING[0], options=_DEALING),
        Field("pools", "Pools shared with", hint="when balanced: other models"),
        Field("seed", "Seed", hint="random"),
    ]
    fields = [replace(field, value=last.get(field.name, field.value)) for field in fields]
    return Form("New game", [*fields, cap_field(app.preferences.cap)], read, verb="Deal")
