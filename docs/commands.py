"""Write the command reference, docs/reference/commands.md, from the commands' own help."""

import inspect
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from calibtui._cli.main import main

PAGE = Path(__file__).parent / "reference" / "commands.md"
INTRODUCTION = """\
<!-- Written by `make docs`. To change it, edit the commands' help. -->
# Commands

This page has the same text as `calibtui COMMAND --help`. Results go to stdout, and progress to
stderr. Options that many commands share are [described once](#shared-options), at the end."""
SHARED_BY = 3  # an option with the same help in this many commands is described once

Option = tuple[str, str]  # as it is typed, and its help


def commands(context: click.Context) -> Iterator[click.Context]:
    """Yield a command's context, then those of its visible subcommands."""
    yield context
    for name, command in sorted(getattr(context.command, "commands", {}).items()):
        if not command.hidden:
            yield from commands(click.Context(command, context, name))


def options(context: click.Context) -> list[Option]:
    listed = [one for one in context.command.params if isinstance(one, click.Option)]
    return [record for one in listed if (record := one.get_help_record(context))]


def describe(listed: list[Option]) -> str:
    lines = (f"- `{usage}`: {' '.join(text.split())}".rstrip(": ") for usage, text in listed)
    return "\n".join(lines)


def section(context: click.Context, shared: list[Option]) -> Iterator[str]:
    """Yield the paragraphs that describe one command."""
    command = context.command
    yield f"## {context.command_path}"
    yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        laid_out = paragraph.startswith("\b")  # click's mark for text that it must not rewrap
        yield f"```{paragraph[1:]}\n```" if laid_out else paragraph
    yield describe([option for option in options(context) if option not in shared])
    if names := [f"`{option[0].split()[0]}`" for option in options(context) if option in shared]:
        yield f"Shared options: {', '.join(names)}."


def page() -> str:
    contexts = list(commands(click.Context(main, info_name="calibtui")))
    uses = Counter(option for context in contexts for option in options(context))
    often = [option for option, count in reversed(uses.most_common()) if count >= SHARED_BY]
    shared = sorted(dict(often).items())  # of two that are typed alike, the commoner
    sections = [paragraph for context in contexts for paragraph in section(context, shared)]
    paragraphs = [INTRODUCTION, *sections, "## Shared options", describe(shared)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
