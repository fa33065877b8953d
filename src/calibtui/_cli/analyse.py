"""`calibtui analyse` and `calibtui report`: the analysis without its screen."""

from __future__ import annotations

from typing import Any

import click

from calibtui._cli import common
from calibtui._cli.analyse_options import analysis_flags, figure_flags
from calibtui._cli.answers import print_answer
from calibtui._core.errors import InputError


@click.command()
@click.argument("view_name", metavar="[VIEW]", required=False)
@click.option(
    "--panel", metavar="NAME", help="One of the view's panels, or all. By default, its first."
)
@figure_flags
@analysis_flags
@common.db_option
@common.json_option
def analyse(
    view_name: str | None, panel: str | None, figure: str | None, as_json: bool, **flags: Any
) -> None:
    """Answer a question with a chart, a table and a sentence. With no VIEW, list the questions."""
    from calibtui._analysis.panel import slug

    if view_name is None:
        if panel or figure:
            raise InputError("Name a view first", "`calibtui analyse` lists them.")
        _list_views(as_json)
        return
    answers = common.with_lab(
        lambda lab: lab.analysis.analyse(view_name, panel=panel, figure=figure, **flags)
    )
    for number, one in enumerate(answers):
        if as_json:
            common.print_json(one.record)
        else:
            print_answer(one.answer, one.panel.title, question=one.view.question * (not number))
    if one.figure_file:
        common.note(f"Wrote {one.figure_file}.")
    if one.nothing_recorded:
        common.note_no_forecasts()
    elif panel is None and not as_json and len(one.view.panels) > 1:
        others = ", ".join(slug(other.name) for other in one.view.panels[1:])
        common.note(f"More with --panel: {others}, or all.")


analyze = click.Command(
    "analyze", callback=analyse.callback, params=analyse.params, help=analyse.help, hidden=True
)


@click.command()
@click.option("-o", "--output", required=True, metavar="FILE.html", help="The file to write.")
@click.option("--all", "whole", is_flag=True, help="Include every panel, at every phase.")
@analysis_flags
@common.db_option
def report(output: str, whole: bool, **flags: Any) -> None:
    """Write a summary and the main figures as one HTML file that needs no network."""

    def progress(doing: str, done: int = 0, total: int = 0, /) -> None:
        common.note(f"[{done + 1}/{total}] {doing}")

    query, path = common.with_lab(lambda lab: lab.analysis.report(output, **flags))
    query.write_report(path, progress, whole=whole)
    if not len(query.frame):
        common.note_no_forecasts()
    common.note(f"Wrote {path}.")


def _list_views(as_json: bool) -> None:
    from calibtui._analysis.catalog import VIEWS
    from calibtui._analysis.panel import Row, Styled, Table, slug
    from calibtui._render.palette import EITHER
    from calibtui._render.tables import draw_table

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
    rows = []
    for view in VIEWS:
        panels = ", ".join(slug(panel.name) for panel in view.panels)
        rows += [
            Row([Styled(view.name, "auto"), view.question]),
            Row(["", Styled(panels, "reference")]),
        ]
    common.console().print(draw_table(Table((), rows, names=2), EITHER), soft_wrap=False)
    common.note("Ask one with `calibtui analyse VIEW [--panel NAME]`.")
