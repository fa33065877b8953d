"""`calibtui attach` and `verdict`: probe an agent on the user's own work, and say how it went."""

from __future__ import annotations

import asyncio
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common, costs
from calibtui._cli.run import given, question_options
from calibtui._core.episode import short_id
from calibtui._core.text import counted

if TYPE_CHECKING:
    from calibtui._core.episode import Episode
    from calibtui._core.events import Event
    from calibtui._core.grades import Grade
    from calibtui._lab.lab import Lab


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--model",
    required=True,
    metavar="PROVIDER/ID",
    help="The model that gets the agent's requests.",
)
@click.option(
    "--check",
    metavar="COMMAND",
    help="A command that grades the work afterwards. Exit status 0 is a pass.",
)
@question_options
@costs.cap_options
@common.base_url_option
@common.db_option
@common.json_option
def attach(command: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run an agent on your own work, with no sandbox, and ask it how sure it is.

    To watch it live, open the app in another terminal. The default spending limit counts only our
    questions. A limit that you give counts the agent's own requests too.
    """
    from calibtui._cli.plans import print_episode
    from calibtui._lab.plan import Listener

    async def work(lab: Lab) -> tuple[str, Grade]:
        plan = await lab.agents.plan_attach(command, **given(options))
        plan.check_output = 2 if as_json else None
        this = asyncio.current_task()
        assert this is not None
        if sys.stdin.isatty():  # Ctrl-C reaches the agent too, which may have its own use for it
            asyncio.get_running_loop().add_signal_handler(
                signal.SIGINT, lambda: plan.attachment.agent_running or this.cancel()
            )
        common.note(f"calibtui: attached. To watch, run `calibtui --db {lab.path}` elsewhere.")
        grade = await plan.run(Listener())
        return plan.live.episode.id, grade

    episode, grade = common.with_lab(work)

    async def ending(lab: Lab, passed: bool | None) -> tuple[Episode, list[Event]]:
        if passed is not None:
            await lab.corrections.give_verdict(episode, passed)
        return await lab.episodes.load(episode)

    passed = _ask(grade.detail) if grade.outcome == "ungraded" else None
    print_episode(*common.with_lab(lambda lab: ending(lab, passed)), as_json=as_json)
    if grade.outcome == "ungraded" and passed is None:
        common.note(f"When you know, run `calibtui verdict {short_id(episode)} pass`, or fail.")
    sys.exit(0 if grade.outcome in ("pass", "fail", "ungraded") else common.EXIT_ERROR)


def _ask(detail: str) -> bool | None:
    """Ask for the verdict, before the agent's own forecasts are shown and could sway it."""
    if detail:
        common.note(detail)
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return None
    choices = click.Choice(["y", "n", "l"], case_sensitive=False)
    try:
        words = "Did it do all that you asked? y yes, n no, l later"
        choice = click.prompt(words, type=choices, show_choices=False, err=True)
    except click.Abort:
        return None
    return {"y": True, "n": False}.get(choice)


@click.command()
@click.argument("episode", required=False)
@click.argument(
    "outcome", type=click.Choice(["pass", "fail"], case_sensitive=False), required=False
)
@click.option(
    "--table",
    type=Path,
    metavar="FILE",
    help="Give many verdicts, from a table with the columns episode and verdict.",
)
@common.db_option
def verdict(episode: str | None, outcome: str | None, table: Path | None) -> None:
    """Give an ungraded episode your own verdict, or change one that you gave.

    The outcome is marked `judged`, and `calibtui correct --list` shows each change.
    """
    if table and not episode:
        changed = common.with_lab(lambda lab: lab.corrections.give_verdicts(table))
    elif episode and outcome and not table:
        passed = outcome == "pass"
        changed = common.with_lab(lambda lab: lab.corrections.give_verdict(episode, passed))
    else:
        raise click.UsageError("Give an episode and pass or fail, or else --table FILE.")
    common.note(f"Gave {counted(changed, 'episode')} a verdict.")
