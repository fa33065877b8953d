"""`calibtui bundle`: episodes out to one portable file."""

from pathlib import Path

import click

from calibtui._cli import common
from calibtui._core.errors import InputError


@click.command()
@click.argument("name", metavar="EPISODE_OR_SESSION")
@click.option("-o", "--output", required=True, metavar="FILE", type=Path, help="Such as run.calib.")
@click.option("--about", metavar="TEXT", help="A sentence on what produced it.")
@click.option("--force", is_flag=True, help="Replace FILE if it is a bundle already.")
@common.db_option
def bundle(name: str, output: Path, about: str | None, force: bool) -> None:
    """Export an episode or a session as one portable file, with its forks, notes and files."""
    from msgspec.structs import replace

    from calibtui._core.text import counted, one_line, printable
    from calibtui._exchange.bundles import write_bundle
    from calibtui._store.transfer import collect

    _check_destination(output, force=force)
    collected = common.with_runner("bundle", lambda runner: runner.store.read(collect, name))
    write_bundle(replace(collected, about=one_line(about or collected.about)), output)
    print(printable(f"Wrote {counted(len(collected.recordings), 'episode')} to {output}."))


def _check_destination(path: Path, *, force: bool) -> None:
    try:
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}", "Make it, or choose another.")
        if not (path.exists() or path.is_symlink()):
            return
        if not path.is_file():
            raise InputError(f"{path} is not a file", "Give a file's name, such as run.calib.")
        if not force:
            raise InputError(f"{path} is there already", "Choose another name, or pass --force.")
        with path.open("rb") as file:
            if file.read(2) not in (b"", b"\x1f\x8b"):  # it could be the database itself
                raise InputError(f"{path} is not a bundle, so it is kept", "Choose another name.")
    except OSError as error:
        raise InputError(f"Cannot use {path}: {error.strerror}", "Choose another name.") from None
