"""The `calibtui` command. Commands import what they need when run, so start-up stays quick."""

import errno
import io
import os
import sys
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


class _Commands(click.Group):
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
@click.option("--model", metavar="PROVIDER/ID", help="Open the picker on this model.")
@click.option("--tasks", metavar="SET", help="Open the picker on this task set or file.")
@common.base_url_option
@common.db_option
@common.sandbox_option
@click.version_option(__version__, message="calibtui %(version)s")
@click.pass_context
def main(context: click.Context, model: str | None, tasks: str | None) -> None:
    """Find out whether an AI agent knows when it will succeed. With no command, opens the app.

    Exit status: 0 done (even if the solver failed), 1 an error, 2 bad usage or input,
    130 interrupted.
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


for command in (
    run,
    attach,
    verdict,
    study,
    task_commands,
    game,
    debrief,
    human,
    serve,
    stats,
    analyse,
    analyze,
    report,
    freeze,
    correct,
    doctor,
    trust,
    history,
    fork,
    ask,
    chart,
    replay,
    demo,
    import_files,
    export,
    bundle,
    people,
    merge,
    completion,
):
    main.add_command(command)
offer_names(main)
