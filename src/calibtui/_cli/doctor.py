"""`calibtui doctor`: what works on this machine."""

import sys

import click

from calibtui._cli import common


@click.command()
@click.option("--provider", metavar="NAME", help="Also connect to this provider and list models.")
@click.option(
    "--model", metavar="PROVIDER/ID", help="Check this model instead, by playing one tiny episode."
)
@common.base_url_option
@common.db_option
@common.sandbox_option
@common.json_option
def doctor(provider: str | None, model: str | None, as_json: bool) -> None:
    """Check the database, sandbox, grader and keys, and say how to fix what is wrong."""
    import msgspec
    from rich.text import Text

    from calibtui._core.text import one_line
    from calibtui._render.palette import EITHER

    base_url = common.shared("base_url")
    if model and provider:
        raise click.UsageError("--model names its provider, so leave out --provider.")
    if model:
        checks = common.with_lab(lambda lab: lab.doctor.try_model(model, base_url))
    else:
        provider = provider or ("compat" if base_url else None)
        checks = common.with_lab(lambda lab: lab.doctor.examine(provider, base_url))
    if as_json:
        common.print_json(msgspec.to_builtins(checks))
    else:
        marks = {"ok": ("✔", EITHER.good), "off": ("○", EITHER.muted), "broken": ("✘", EITHER.bad)}
        out, area = common.console(), ""
        for check in checks:
            if check.area != area:
                area = check.area
                out.print(area.capitalize(), style="bold")
            out.print(
                Text.assemble(" ", marks[check.status], f" {check.name:<15}", one_line(check.note))
            )
    if any(check.status == "broken" for check in checks):
        sys.exit(common.EXIT_ERROR)
