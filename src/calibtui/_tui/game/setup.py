"""The form that sets up a game."""

from __future__ import annotations

from dataclasses import replace

import msgspec

from calibtui._core.episode import HUMAN_PREFIX, is_human
from calibtui._core.games import Rules
from calibtui._experiments.games.starting import GameSetup
from calibtui._experiments.people.ids import person_name
from calibtui._runs.caps import parse_limit
from calibtui._runs.runner import Setup
from calibtui._tui.base import BaseApp
from calibtui._tui.widgets.dialogs import (
    Field,
    Form,
    Values,
    cap_field,
    optional_count,
    optional_number,
    required,
)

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
