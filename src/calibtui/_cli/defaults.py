"""Options' defaults, from the configuration file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from calibtui._files.toml import Section

_SHARED = ("model", "tasks", "sandbox")
# A default for one of these would change what a command does or prints, or where keys go.
_NEVER = ("json", "resume", "task", "limit", "base_url", "db", "sandbox")


def defaults_from(configuration: Section, context: click.Context) -> dict[str, Any]:
    """Set those of `run` and `game`, and return those that the app opens with."""
    group = context.command
    assert isinstance(group, click.Group)
    shared = _checked(configuration.table("defaults"), group, context, _SHARED)
    if sandbox := shared.pop("sandbox", None):
        context.meta.setdefault("calibtui.sandbox", sandbox)
    context.default_map = {
        name: shared | _checked(configuration.table(name), group.commands[name], context, ())
        for name in ("run", "game")
    }
    return shared


def _checked(
    table: Section, command: click.Command, context: click.Context, only: tuple[str, ...]
) -> dict[str, Any]:
    from calibtui._files.fields import Labels

    options = {one.opts[0].lstrip("-").replace("-", "_"): one for one in command.params}
    table.allow_only(only or [key for key in options if key not in _NEVER], f"[{table.trail[0]}]")
    defaults = {}
    for key, value in table.values.items():
        option = options[key]
        words = table.get(key, Labels, ()) if isinstance(value, list) else (str(value),)
        given = words if option.multiple else ",".join(words)
        try:
            defaults[str(option.name)] = option.type_cast_value(context, given)
        except click.BadParameter as error:
            raise table.error(key, "is not valid", error.message) from None
    return defaults
