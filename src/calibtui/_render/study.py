"""A study's figures: panels of the analysis, and for games the debrief's charts."""

import io
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from calibtui._analysis.catalog import view_named
from calibtui._analysis.panel import slug
from calibtui._analysis.selection import Selection
from calibtui._analysis.study_figures import StudyFigure, chosen_name, panel_figures
from calibtui._core.episode import is_simulated
from calibtui._core.errors import InputError
from calibtui._core.text import counted, one_line
from calibtui._experiments.studies.design import Design, FigureChoice
from calibtui._render import debrief
from calibtui._render.palette import EITHER
from calibtui._render.pictures import write_whole
from calibtui._render.report import STYLE
from calibtui._store.games import FinishedGame, Series, in_series

_DEBRIEF = "debrief"
_USUAL = (FigureChoice("calibration"), FigureChoice("capability"))
_CHART_IN_A_PAGE = (90, 20)


class Debriefed(NamedTuple):
    series: Series
    title: str
    found: debrief.Debrief


def figures_of(design: Design) -> list[StudyFigure | debrief.View]:
    """Raises InputError, with its place, for a mistake."""
    if design.game and not design.figures:
        return list(debrief.VIEWS)
    figures: list[StudyFigure | debrief.View] = []
    for choice in design.figures or _USUAL:
        if slug(choice.view) == _DEBRIEF:
            figures.append(_debrief_view(design, choice))
        else:
            figures += panel_figures(design, choice)
    return figures


def scored_predictions() -> StudyFigure:
    view = view_named("capability")
    (panel,) = (one for one in view.panels if one.name == "Predictions")
    return StudyFigure(view, panel, ("participant",), Selection(include=("contract",)))


def debriefs(games: Iterable[FinishedGame]) -> list[Debriefed]:
    """Blocking. Models, task sets and conditions are never pooled."""
    return [
        Debriefed(
            series,
            _title(series, len(own)),
            debrief.debrief(own, series.rules.dealing, own_pools=len(series.pool_of) == 1),
        )
        for series, own in sorted(in_series(games).items(), key=lambda one: one[0].player)
    ]


def write_debriefs(name: str, debriefed: Iterable[Debriefed], path: Path) -> None:
    """The report of a study of games: one HTML file, with no script and nothing to fetch."""
    page = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{_text(name)}: a calibtui report</title><style>{STYLE}",
        "pre { overflow-x: auto; font-size: 13px; line-height: 1.15 }</style></head><body><main>",
        f'<header><p class="kicker">calibtui report</p><h1>{_text(name)}</h1>',
        '<p class="lead">The finished games of this study, as it now stands.</p></header>',
        *(line for one in debriefed for line in _section(one)),
        "</main></body></html>\n",
    ]
    write_whole(path, "\n".join(page).encode())


def _section(one: Debriefed) -> Iterator[str]:
    yield f"<section><h2>{_text(one.title)}</h2>"
    for view in debrief.VIEWS:
        drawn = Console(file=io.StringIO(), record=True, width=200, markup=False, highlight=False)
        drawn.print(view.chart(one.found, *_CHART_IN_A_PAGE, EITHER), view.table(one.found, EITHER))
        yield f"<article><h3>{_text(view.title)}</h3>"
        yield f'<p class="finding">{_text(view.sentence(one.found))}</p>'
        yield drawn.export_html(inline_styles=True, code_format="<pre>{code}</pre></article>")
    yield "</section>"


def _text(words: str) -> str:
    return escape(one_line(words, 10_000))


def _debrief_view(design: Design, choice: FigureChoice) -> debrief.View:
    if not design.game:
        problem = InputError("Only a study of games has a debrief", "Add a [game] table.")
        raise design.blame(problem, "figures", choice.view)
    if choice.by or choice.phase:
        problem = InputError("The debrief takes no grouping and no phase", "Leave them out.")
        raise design.blame(problem, "figures", choice.panel or choice.view)
    views = {slug(view.name): view for view in debrief.VIEWS}
    wanted = choice.panel or next(iter(views))
    return views[chosen_name(design, wanted, list(views), "panel of debrief")]


def _title(series: Series, games: int) -> str:
    rules = series.rules
    parts = [
        series.player + " (simulated)" * is_simulated(series.player),
        series.task_set,
        series.condition.label.removeprefix("no questions").strip(", "),
        f"{counted(games, f'{rules.dealing} game')} of {counted(rules.contracts, 'contract')}",
        f"pools common to {', '.join(series.pool_of)}" if len(series.pool_of) > 1 else "",
    ]
    return one_line(" · ".join(filter(None, parts)), 1000)
