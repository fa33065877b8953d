"""`calibtui bundle`: episodes out to one portable file."""

from pathlib import Path

import click

from calibtui._cli import common


@click.command()
@click.argument("name", metavar="EPISODE_OR_SESSION")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    type=Path,
    help="The file to write, such as run.calib.",
)
@click.option("--about", metavar="TEXT", help="A sentence on what produced it.")
@click.option("--force", is_flag=True, help="Replace FILE if it is a bundle already.")
@common.db_option
def bundle(name: str, output: Path, about: str | None, force: bool) -> None:
    """Export an episode or a session as one file, with its forks, notes and files."""
    from calibtui._core.text import counted, printable

    count = common.with_lab(lambda lab: lab.episodes.bundle(name, output, about=about, force=force))
    print(printable(f"Wrote {counted(count, 'episode')} to {output}."))
