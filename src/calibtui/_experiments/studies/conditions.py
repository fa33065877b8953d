"""A study's conditions, in and out of its file. Each field of a Condition is a key."""

from typing import Any

import msgspec
from msgspec.structs import FieldInfo, fields, replace

from calibtui._core.condition import Condition, parse_phases
from calibtui._core.errors import InputError
from calibtui._episodes.agents.commands import from_file
from calibtui._experiments.studies.design import DEFAULT_CONDITION
from calibtui._files.fields import Labels
from calibtui._files.toml import Section

_IN_GAMES = ("temperature", "top_p", "reasoning", "max_tokens", "max_steps", "tools")
_NOT_KEYS = ("feedback", "time_limit", "preview", "agent_version", "agent_command")
# In a study, max_cost caps the whole of it, and seed chooses its sample of tasks.
_RENAMED = {"max_cost": "max_episode_cost", "seed": "sampling_seed"}
KEYS: dict[str, FieldInfo] = {
    _RENAMED.get(field.name, field.name): field
    for field in fields(Condition)
    if field.name not in _NOT_KEYS
}


def read_conditions(top: Section) -> dict[str, Condition]:
    """Read each condition. Keys at the top of the file hold for any that does not give its own."""
    shared = _condition(top, Condition())
    named = top.table("conditions")
    conditions: dict[str, Condition] = {}
    for name in named.values:
        table = named.table(name)
        table.allow_only(KEYS, "a condition")
        condition = _condition(table, shared)
        alike = (one for one in conditions if conditions[one].scheduled() == condition.scheduled())
        if twin := next(alike, None):
            raise named.error(name, f"is the same as {twin!r}", "For more episodes, raise repeats.")
        conditions[name] = condition
    for name, condition in (conditions or {DEFAULT_CONDITION: shared}).items():
        with top.blaming(*(("conditions", name) if conditions else ())):
            condition.check()
    return conditions or {DEFAULT_CONDITION: shared}


def settings_of(condition: Condition) -> dict[str, Any]:
    """Return the keys and values that a file needs in order to give this condition."""
    default = Condition()
    condition = replace(condition, agent=condition.agent_command or condition.agent)
    return {
        key: msgspec.to_builtins(value)
        for key, field in KEYS.items()
        if (value := getattr(condition, field.name)) != getattr(default, field.name)
    }


def _condition(table: Section, base: Condition) -> Condition:
    kinds = {key: field.type for key, field in KEYS.items()} | {"phases": Labels}
    given = {KEYS[key].name: value for key, value in table.given(kinds).items()}
    if "phases" in given:
        with table.blaming("phases"):
            given["phases"] = parse_phases(",".join(given["phases"]) or "none")
    if given.keys() & {"mid", "mid_every"}:  # either takes the place of the other
        base = replace(base, mid=None, mid_every=0)
    if "agent" in given:
        with table.blaming("agent"):
            base = from_file(base.with_agent(given.pop("agent")), table.path.parent)
    return replace(base, **given)


def read_agents(top: Section) -> tuple[Condition, ...]:
    with top.blaming("agents"):
        written: tuple[str, ...] | str = top.get("agents", tuple[str, ...] | str, ())
        if written and ("game" in top or "agent" in top):
            raise InputError(
                "The key agents cannot be used with the key agent, or in a game",
                "Keep one of them.",
            )
        names = [written] if isinstance(written, str) else written
        return tuple(from_file(Condition().with_agent(one), top.path.parent) for one in names)


def game_conditions(top: Section) -> dict[str, Condition]:
    """Read the conditions of a game. It asks its own question, so keys about asking are refused."""
    named = top.table("conditions")
    for table in (top, *map(named.table, named.values)):
        for key in table.values:
            if key in KEYS and key not in _IN_GAMES:
                hint = f"Leave it out. A game uses only {', '.join(_IN_GAMES)}."
                raise table.error(key, "means nothing in a game", hint)
    return {name: replace(one, phases=()) for name, one in read_conditions(top).items()}
