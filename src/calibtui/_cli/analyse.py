"""`calibtui analyse` and `calibtui report`: the analysis without its screen."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common
from calibtui._cli.analyse_options import analysis_flags, options_from, selection_from
from calibtui._cli.answers import print_answer
from calibtui._core.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from calibtui._analysis.panel import Panel, View
    from calibtui._forecasts.frame import Frame


@click.command()
@click.argument("view_name", metavar="[VIEW]", required=False)
@click.option("--panel", metavar="NAME", help="Which of the view's panels, or all. Else its first.")
@click.option("--figure", metavar="FILE", help="Also save the chart, as .svg or .png.")
@analysis_flags
@common.db_option
@common.json_option
def analyse(
    view_name: str | None, panel: str | None, figure: str | None, as_json: bool, **flags: Any
) -> None:
    """Answer a question with a chart, a table and a sentence. With no VIEW, list the questions."""
    from calibtui._analysis.catalog import view_named
    from calibtui._analysis.panel import slug
    from calibtui._analysis.records import answer_record, filters_in_words
    from calibtui._analysis.selection import answer, phase_of
    from calibtui._render import pictures

    options = options_from(flags)
    if view_name is None:
        if panel or figure:
            raise InputError("Name a view first", "`calibtui analyse` lists them.")
        _list_views(as_json)
        return
    view = view_named(view_name.lower())
    panels = _panels(view, panel)
    path = None
    if figure is not None:
        if len(panels) > 1:
            raise InputError("--figure saves one chart", "Name one panel with --panel.")
        path = output_path(figure)
        pictures.picture_format(path)
        pictures.require_matplotlib()

    frame = _load(flags)
    selection = selection_from(flags, frame)
    selection = replace(selection, phase=phase_of(frame, selection))
    for chosen in panels:
        found, _ = answer(chosen, frame, selection, options)
        if only := filters_in_words(selection):
            found = replace(found, notes=(f"Only {only}.", *found.notes))
        if as_json:
            record = answer_record(view, chosen, found, selection, options)
            common.print_json(record | frame.background.provenance.record)
        else:
            print_answer(view, chosen, found, first=chosen is panels[0])
        if path:
            pictures.save_figure(found, chosen.title, path)
            common.note(f"Wrote {path}.")
    if not len(frame):
        common.note(f"{_nothing_recorded()}.")
    elif panel is None and not as_json and len(view.panels) > 1:
        others = ", ".join(slug(other.name) for other in view.panels[1:])
        common.note(f"More with --panel: {others}, or all.")


analyze = click.Command(
    "analyze", callback=analyse.callback, params=analyse.params, help=analyse.help, hidden=True
)


@click.command()
@click.option("-o", "--output", required=True, metavar="FILE.html", help="The file to write.")
@analysis_flags
@common.db_option
def report(output: str, **flags: Any) -> None:
    """Write every view as one HTML file that needs no network."""
    from calibtui._render.pictures import require_matplotlib
    from calibtui._render.report import write_report

    options = options_from(flags)
    path = output_path(output)
    require_matplotlib()
    frame = _load(flags)

    def progress(doing: str, done: int = 0, total: int = 0, /) -> None:
        common.note(f"[{done + 1}/{total}] {doing}")

    write_report(frame, selection_from(flags, frame), options, path, progress)
    if not len(frame):
        common.note(f"{_nothing_recorded()}.")
    common.note(f"Wrote {path}.")


def _load(flags: dict[str, Any]) -> Frame:
    from calibtui._analysis.scope import Scope, load_scope

    scope = Scope(flags["study"], flags["freeze"])
    return common.with_runner("analyse", lambda runner: load_scope(runner.store, scope))


def _nothing_recorded() -> str:
    from calibtui._store.store import database_path

    return (
        f"No forecasts in {database_path(common.shared('db'))}. "
        "Make some with `calibtui run` or `calibtui import`, or check --db"
    )


def output_path(name: str) -> Path:
    from calibtui._render.pictures import check_destination
    from calibtui._store.store import database_path

    path = Path(os.path.expanduser(name))  # noqa: PTH111  Path's raises on an unknown user
    database = os.path.realpath(database_path(common.shared("db")))
    if os.path.realpath(path) in (database + ending for ending in ("", "-wal", "-shm", "-journal")):
        raise InputError(f"{path} is the database", "Choose another name.")
    check_destination(path)
    return path


def _panels(view: View, name: str | None) -> list[Panel]:
    from calibtui._analysis.panel import slug

    panels = {slug(panel.name): panel for panel in view.panels}
    if name is None:
        return [view.panels[0]]
    if slug(name) in panels:
        return [panels[slug(name)]]
    if slug(name) == "all":
        return list(view.panels)
    raise InputError(
        f"{view.name} has no panel called '{name}'",
        f"{did_you_mean(slug(name), panels)}Choose from {', '.join(panels)}, or all.",
    )


def _list_views(as_json: bool) -> None:
    from rich.table import Table
    from rich.text import Text

    from calibtui._analysis.catalog import VIEWS
    from calibtui._analysis.panel import slug
    from calibtui._render.palette import EITHER

    if as_json:
        common.print_json(
            [
                {
                    "view": v.name,
                    "question": v.question,
                    "panels": [panel.name for panel in v.panels],
                }
                for v in VIEWS
            ]
        )
        return
    table = Table.grid(padding=(0, 2))
    table.add_column(style=EITHER.primary, no_wrap=True)
    for view in VIEWS:
        panels = ", ".join(slug(panel.name) for panel in view.panels)
        table.add_row(view.name, Text.assemble(view.question, (f"\n{panels}", EITHER.muted)))
    common.console().print(table, soft_wrap=False)
    common.note("Ask one with `calibtui analyse VIEW [--panel NAME]`.")
