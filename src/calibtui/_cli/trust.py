"""`calibtui trust`, and the question that other commands ask before a key goes somewhere new."""

from __future__ import annotations

import asyncio
import os
import sys
from typing import TYPE_CHECKING

import click

from calibtui._cli import common

if TYPE_CHECKING:
    from calibtui._lab.models import AskTrust, Question


@click.group()
def trust() -> None:
    """Say which addresses may be sent a provider's key.

    An address from --base-url, the environment or your configuration is trusted already. One from
    a folder's .env, a study, a protocol or a database gets no key until you add it here.
    """


@trust.command()
@click.argument("provider")
@click.argument("url")
def add(provider: str, url: str) -> None:
    """Let PROVIDER's key be sent to URL, from any folder."""
    from calibtui._lab.models import add_trust

    common.note(f"The key for {provider} may now be sent to {add_trust(provider, url)}.")


@trust.command("list")
@common.json_option
def list_trusted(as_json: bool) -> None:
    """Show the trusted addresses."""
    from calibtui._lab.models import trusted_addresses

    rows = [
        (one.provider, one.url, "only the key that you sent there" if one.key_digest else "any key")
        for one in trusted_addresses()
    ]
    names = ("provider", "url", "gets")
    if as_json:
        common.print_json([dict(zip(names, row, strict=True)) for row in rows])
    elif rows:
        common.print_columns([names, *rows])
    else:
        common.note("No address has been trusted.")


@trust.command()
@click.argument("provider")
@click.argument("url", required=False)
def remove(provider: str, url: str | None) -> None:
    """Withdraw trust from URL, or from all of PROVIDER's addresses."""
    from calibtui._lab.models import remove_trust

    for one in remove_trust(provider, url):
        common.note(f"{one.url} is no longer trusted with the key for {provider}.")


def terminal_asker() -> AskTrust:
    """Return a function that asks about each address once. With no terminal, it answers no."""
    asked: set[Question] = set()

    async def ask(question: Question) -> bool:
        if question in asked:
            return False
        asked.add(question)
        return await confirm("Trust this address from now on", question.text)

    return ask


async def confirm(action: str, question: str) -> bool:
    """Ask for a yes. With no terminal, it is no."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    common.note(question)
    print(f"{action}? [y/N] ", end="", file=sys.stderr, flush=True)
    return (await _typed_line()).strip().lower() in (b"y", b"yes")


async def _typed_line() -> bytes:
    """Wait on the event loop, since Ctrl-C could not stop a thread that was reading."""
    loop, keyboard, ready = asyncio.get_running_loop(), sys.stdin.fileno(), asyncio.Event()
    loop.add_reader(keyboard, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(keyboard)
    return os.read(keyboard, 1024)
