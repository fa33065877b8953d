"""`calibtui serve`: a study in the browser."""

from __future__ import annotations

import asyncio
import signal
from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._core.machine import is_loopback

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab

_EXPOSED = (
    "This study is OPEN TO THE NETWORK, without encryption: anyone who can reach this machine can "
    "take part, and anyone on the way can read the answers. Beyond a network that you trust, keep "
    "it on 127.0.0.1 and put it behind TLS, as docs/guides/browser.md shows."
)


@click.command()
@click.option("--protocol", required=True, metavar="FILE", help="The study's TOML file.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    metavar="N",
    help="The port to listen on. With 0, any free one.",
)
@click.option(
    "--participants",
    type=click.IntRange(1, 10_000),
    default=1000,
    show_default=True,
    metavar="N",
    help="Turn away new people once this many have begun.",
)
@common.db_option
@common.sandbox_option
def serve(protocol: str, host: str, port: int, participants: int) -> None:
    """Run a study with people in their browsers, until ctrl+c. Starting it again resumes."""
    from calibtui._lab.people import choose_study
    from calibtui._web.study import serving_study

    study = choose_study(protocol)

    async def until_stopped(lab: Lab) -> None:
        stopped = asyncio.Event()
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(stop, stopped.set)
        async with serving_study(lab, study, host, port, participants, common.note) as address:
            common.note("Only this machine can reach it." if is_loopback(host) else _EXPOSED)
            common.note(f"Answers go to {lab.path}. `calibtui people` shows who has come.")
            common.note("Send each person this link, with an id of their own in place of ID:")
            print(f"{address}/?participant=ID", flush=True)
            await stopped.wait()

    common.with_lab(until_stopped)
