"""A study's conditions, in and out of its file. Each field of a Condition is a key."""

from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec.structs import FieldInfo, fields, replace

from calibtui._core.condition import SCHEDULES, Condition, parse_phases
from calibtui._core.errors import did_you_mean
from calibtui._experiments.studies.design import DEFAULT_CONDITION
from calibtui._files.fields import brief
from calibtui._files.toml import Table

_OF_PEOPLE = ("feedback", "time_limit")
# In a study, max_cost caps the whole of it, and seed chooses its sample of tasks.
_RENAMED = {"max_cost": "max_episode_cost", "seed": "sampling_seed"}
KEYS: dict[str, FieldInfo] = {
    _RENAMED.get(field.name, field.name): field
    for field in fields(Condition)
    if field.name not in _OF_PEOPLE
}
_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text, in quotes"}


def read_conditions(top: Table) -> dict[str, Condition]:
    """Keys at the top of the file hold for every condition that does not say otherwise."""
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
    """The keys and values that a file needs in order to give this condition."""
    default = Condition()
    return {
        key: msgspec.to_builtins(value)
        for key, field in KEYS.items()
        if (value := getattr(condition, field.name)) != getattr(default, field.name)
    }


def _condition(table: Table, base: Condition) -> Condition:
    given = {field.name: _value(table, key, field) for key, field in KEYS.items() if key in table}
    if given.keys() & {"mid", "mid_every"}:  # either takes the place of the other
        base = replace(base, mid=None, mid_every=0)
    return replace(base, **given)


def _value(table: Table, key: str, field: FieldInfo) -> object:
    if key == "phases":
        words = ",".join(table.texts(key)) or "none"
        with table.blaming(key):
            return parse_phases(words)
    if key == "mid" or get_origin(field.type) is Literal:
        known, value = SCHEDULES if key == "mid" else get_args(field.type), table.values[key]
        if value not in known:
            hint = f"{did_you_mean(str(value).lower(), known)}Choose from {', '.join(known)}."
            raise table.error(key, f"cannot be {brief(value)}", hint)
    kinds = get_args(field.type) or (field.type,)
    wanted = next((_WANTED[kind] for kind in kinds if kind in _WANTED), "another kind of value")
    return table.get(key, field.type, None, wanted)
