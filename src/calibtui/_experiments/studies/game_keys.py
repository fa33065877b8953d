"""The keys of a study of games."""

from typing import Any

from msgspec.structs import fields, replace

from calibtui._core.condition import Condition
from calibtui._core.games import Dealing, Rules
from calibtui._experiments.studies import conditions
from calibtui._experiments.studies.design import Pooling
from calibtui._files.toml import Table

_HEEDED = ("temperature", "top_p", "reasoning", "max_tokens", "max_steps", "tools")


def read_game(top: Table) -> dict[str, Any]:
    """The fields of a Design that its [game] table decides."""
    table, usual = top.table("game"), Rules()
    table.allow_only([*(one.name for one in fields(Rules)), "pools", "attempt_declined"], "a game")
    rules = Rules(
        contracts=table.count("contracts", 1000) or usual.contracts,
        reward=table.get("reward", float, usual.reward, "a number"),
        penalty=table.get("penalty", float, usual.penalty, "a number"),
        varied=table.get("varied", bool, usual.varied, "true or false"),
        dealing=table.get("dealing", Dealing, usual.dealing, '"live" or "balanced"'),
    )
    with table.blaming():
        rules.check()
    attempt_declined = table.get("attempt_declined", bool, False, "true or false")
    if rules.dealing == "live" and "pools" in table:
        raise table.error("pools", "is only for balanced games", 'Add dealing = "balanced".')
    if rules.dealing == "balanced" and attempt_declined:
        hint = "A balanced game knows the outcome of every contract, so leave it out."
        raise table.error("attempt_declined", "is only for live games", hint)
    return {
        "game": rules,
        "pools": table.get("pools", Pooling, "own", '"own" or "common"'),
        "attempt_declined": attempt_declined,
    }


def game_conditions(top: Table) -> dict[str, Condition]:
    """A game asks its own question, so keys about asking are refused."""
    named = top.table("conditions")
    for table in (top, *map(named.table, named.values)):
        for key in table.values:
            if key in conditions.KEYS and key not in _HEEDED:
                hint = f"Leave it out. A game heeds {', '.join(_HEEDED)}."
                raise table.error(key, "means nothing in a game", hint)
    return {name: replace(one, phases=()) for name, one in conditions.read_conditions(top).items()}
