"""The `calibtui` command. Commands import what they need when run, so start-up stays quick."""

import errno
import io
import os
import sys
from itertools import chain
from typing import Any

import click

from calibtui import __version__
from calibtui._cli import common
from calibtui._cli.analyse import analyse, analyze, report
from calibtui._cli.attach import attach, verdict
from calibtui._cli.bundle import bundle
from calibtui._cli.completion import completion, offer_names
from calibtui._cli.correct import correct
from calibtui._cli.debrief import debrief
from calibtui._cli.defaults import defaults_from
from calibtui._cli.doctor import doctor
from calibtui._cli.export import export
from calibtui._cli.freeze import freeze
from calibtui._cli.game import game
from calibtui._cli.history import history
from calibtui._cli.human import human
from calibtui._cli.importing import import_files
from calibtui._cli.people import merge, people
from calibtui._cli.run import ask, chart, fork, run
from calibtui._cli.screens import demo, open_app, replay
from calibtui._cli.serve import serve
from calibtui._cli.stats import stats
from calibtui._cli.study import study
from calibtui._cli.tasks import tasks as task_commands
from calibtui._cli.trust import trust
from calibtui._core.errors import CalibError, InputError

_BY_PURPOSE: dict[str, list[click.Command]] = {
    "Start here": [demo, doctor],
    "Probe a model or an agent": [run, attach, study, game],
    "Look into episodes": [history, replay, fork, ask, chart],
    "Measure people": [human, serve, people],
    "Analyse": [stats, analyse, report, debrief],
    "Move data": [import_files, export, bundle, merge],
    "Keep the record": [verdict, correct, freeze],
    "Set up": [task_commands, trust, completion],
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for purpose, commands in _BY_PURPOSE.items():
            with formatter.section(purpose):
                formatter.write_dl(
                    [(f"{one.name:{width}}", one.get_short_help_str()) for one in commands]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            name = error.filename or "the output"
            common.note(f"calibtui: Cannot write {name}: {error.strerror}. Free some space.")
            # Or Python would try the rest of the output again on its way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            ctx.exit(common.EXIT_ERROR)
        except CalibError as error:
            common.note(f"calibtui: {error}")
            ctx.exit(common.EXIT_USAGE if isinstance(error, InputError) else common.EXIT_ERROR)
        except KeyboardInterrupt:
            common.note("calibtui: interrupted. Everything recorded so far is kept.")
            ctx.exit(common.EXIT_INTERRUPTED)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("--model", metavar="PROVIDER/ID", help="Open the app with this model chosen.")
@click.option("--tasks", metavar="SET", help="Open the app with this task set or file chosen.")
@common.base_url_option
@common.db_option
@common.sandbox_option
@click.version_option(__version__, message="calibtui %(version)s")
@click.pass_context
def main(context: click.Context, model: str | None, tasks: str | None) -> None:
    """Find out whether an AI agent knows when it will succeed. With no command, opens the app.

    The exit status is 0 when the work is done, even if the solver failed. It is 1 for an error,
    2 for bad usage or input, and 130 when interrupted.
    """
    from calibtui._configuration.environment import forget_dotenv, load_settings

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # charts on a terminal that is not UTF-8
    context.call_on_close(forget_dotenv)
    configuration = load_settings(common.note)
    usual = defaults_from(configuration, context) if configuration else {}
    if context.invoked_subcommand is None:
        open_app(model=model or usual.get("model"), tasks=tasks or usual.get("tasks"))
    elif model or tasks:
        raise click.UsageError("--model and --tasks go after the command's name.")


def _describe_whole(group: click.Group) -> None:
    """List each command with its whole first sentence, which click would cut to fit a line."""
    for command in group.commands.values():
        command.short_help = command.get_short_help_str(limit=sys.maxsize)
        if isinstance(command, click.Group):
            _describe_whole(command)


for command in (*chain(*_BY_PURPOSE.values()), analyze):
    main.add_command(command)
_describe_whole(main)
offer_names(main)
