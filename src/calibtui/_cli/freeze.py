"""`calibtui freeze`: fix a set of records by hash; list and verify those fixed."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common
from calibtui._cli.analyse_options import filter_flags

if TYPE_CHECKING:
    from calibtui._lab.corrections import Freeze


@click.command()
@click.argument("name", required=False)
@click.option("--study", default="", metavar="NAME", help="Only this study's records.")
@filter_flags
@click.option("--verify", is_flag=True, help="Only check that NAME, or every freeze, is intact.")
@common.db_option
@common.json_option
def freeze(name: str | None, study: str, verify: bool, as_json: bool, **flags: Any) -> None:
    """Keep a named copy of some records, whose figures never change.

    Analyse it with `--freeze NAME`. A filter keeps the whole of each episode or game that it
    matches. With no NAME, it lists the freezes.
    """
    if (verify or name is None) and (study or any(flags.values())):
        raise click.UsageError("Filters are for making a freeze: give a NAME, and no --verify.")
    if verify:
        _verify(name or "", as_json)
    elif name is None:
        _list(as_json)
    else:
        _make(name, study, flags, as_json)


def _make(name: str, study: str, flags: dict[str, Any], as_json: bool) -> None:
    from calibtui._render.corrections import made_in_words, ungraded_in_words

    made, ungraded = common.with_lab(lambda lab: lab.corrections.freeze(name, study=study, **flags))
    if as_json:
        common.print_json(_record(made))
    else:
        common.console().print(made_in_words(made))
    if ungraded:
        common.note(ungraded_in_words(ungraded))
    common.note("Publish that hash, and analyse it with --freeze.")


def _list(as_json: bool) -> None:
    from calibtui._render.corrections import content_in_words

    found = common.with_lab(lambda lab: lab.corrections.freezes())
    if as_json:
        common.print_json(list(map(_record, found)))
        return
    common.print_columns(
        [[one.name, one.short_digest, one.made[:10], content_in_words(one)] for one in found]
    )
    if not found:
        common.note("There are no freezes. Make one with `calibtui freeze NAME`.")


def _verify(name: str, as_json: bool) -> None:
    from calibtui._core.text import one_line
    from calibtui._render.corrections import finding

    results = common.with_lab(lambda lab: lab.corrections.verify(name))
    if as_json:
        common.print_json(
            [
                _record(one.freeze)
                | {"intact": one.intact, **one.drift._asdict(), "finding": finding(one)}
                for one in results
            ]
        )
    for one in [] if as_json else results:
        common.console().print(one_line(finding(one), 2000))
    if not results:
        common.note("There are no freezes to verify.")
    if any(one.failed for one in results):
        sys.exit(common.EXIT_ERROR)


def _record(one: Freeze) -> dict[str, Any]:
    kept = ("name", "made", "selection", "episodes", "games", "withdrawn")
    return {"hash": one.digest} | {key: getattr(one, key) for key in kept}
