"""What a study ends in: a table of its cells, its figures, and its report."""

from __future__ import annotations

import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

from calibtui._cli import common
from calibtui._core.episode import is_simulated
from calibtui._core.text import counted, percent, printable
from calibtui._experiments.studies.design import DEFAULT_CONDITION
from calibtui._store import studies, study_results

if TYPE_CHECKING:
    from pathlib import Path

    from calibtui._experiments.studies.design import Design
    from calibtui._forecasts.frame import Frame
    from calibtui._render.study import Debriefed
    from calibtui._store.store import Store

_MOST_CELLS, _MOST_ROWS = 40, 12
_CHART_SIZE = (72, 14)


def check_figures(design: Design) -> None:
    """A file that names none pays for no import."""
    if design.figures:
        from calibtui._render.study import figures_of

        figures_of(design)


async def print_ending(store: Store, design: Design) -> None:
    study = await store.read(studies.find_study, design.name)
    if design.game or not design.figures:
        await _print_cells(store, design, study.id)
    if design.figures:
        await _print_figures(store, design, study.id)
    name = shlex.quote(design.name)
    database = f" --db {shlex.quote(path)}" if (path := common.shared("db")) else ""
    apart = " --by participant,condition" * (len(design.conditions) > 1)
    common.note(
        f"More: `calibtui debrief --plot --study {name}{database}`, or add --report FILE.html."
        if design.game
        else f"More: `calibtui analyse calibration --study {name}{apart}{database}`, or add "
        "--report FILE.html."
    )


async def write_study_report(store: Store, design: Design, path: Path) -> None:
    from calibtui._analysis.panel import Options
    from calibtui._analysis.selection import Selection
    from calibtui._analysis.study_figures import apart_by_condition
    from calibtui._render.report import write_report
    from calibtui._render.study import write_debriefs

    if design.game:
        study = await store.read(studies.find_study, design.name)
        write_debriefs(design.name, await _debriefs(store, study.id), path)
    else:
        frame = await _frame(store, design)
        write_report(frame, Selection(), Options(apart_by_condition(frame, ("participant",))), path)
    common.note(f"Wrote {path}.")


async def _print_cells(store: Store, design: Design, study: str) -> None:
    cells = await store.read(study_results.cell_figures, study)
    profits = await store.read(study_results.mean_profits, study) if design.game else {}
    rows = [["model", "tasks", "condition", "phase", "n", "accuracy", "confidence", "overconf."]]
    rows[0] += ["profit/game"] * bool(profits)
    for cell in cells[:_MOST_CELLS]:
        gap = None if cell.confidence is None else cell.confidence - (cell.accuracy or 0)
        rows.append(
            [
                cell.model + " [simulated]" * is_simulated(cell.model),
                *(cell.task_set, cell.condition_name, cell.phase.upper(), f"{cell.n:,}"),
                *(percent(cell.accuracy), percent(cell.confidence)),
                percent(None) if gap is None else f"{round(100 * gap):+d}",
            ]
        )
        if profits:
            profit = profits.get(cell[:3])
            rows[-1].append(percent(None) if profit is None else f"{round(profit, 2) + 0.0:+.2f}")
    named = any(row[2] != DEFAULT_CONDITION for row in rows[1:])
    shown = rows if named else [row[:2] + row[3:] for row in rows]
    common.print_columns(shown, numbers_from=3 + named)
    if len(cells) > _MOST_CELLS:
        print(f"And {counted(len(cells) - _MOST_CELLS, 'more row')}.")
    if design.game and design.game.dealing == "balanced":
        print("n counts contracts. Dealing imposes the pass rate, so it is not the task set's.")
    elif design.game:
        which = "all" if design.attempt_declined else "accepted"
        print(f"n counts contracts with a forecast and an outcome, of {which} contracts.")
    elif any("adaptive" in choice.source for choice in design.task_sets):
        await _print_levels(store, design)


async def _print_levels(store: Store, design: Design) -> None:
    from calibtui._forecasts.levels import levels_note
    from calibtui._store.observations import observations
    from calibtui._store.scopes import Scope, read_scope

    rows, _ = await store.read(read_scope, Scope(study=design.name), observations)
    if note := levels_note(row for row in rows if row.adaptive):
        print(printable(note))


async def _print_figures(store: Store, design: Design, study: str) -> None:
    from calibtui._analysis.panel import Table
    from calibtui._analysis.study_figures import StudyFigure
    from calibtui._cli.answers import print_answer
    from calibtui._render.palette import EITHER
    from calibtui._render.study import figures_of

    figures, out = figures_of(design), common.console()
    panels = [one for one in figures if isinstance(one, StudyFigure)]
    charts = [one for one in figures if not isinstance(one, StudyFigure)]
    for one in await _debriefs(store, study) if charts else ():
        out.print(f"\n{one.title}", style=f"bold {EITHER.primary}")
        for chart in charts:
            out.print(f"\n{chart.title}", style="bold")
            common.print_whole(chart.chart(one.found, *_CHART_SIZE, EITHER))
            out.print(chart.sentence(one.found))
    if not panels:
        return
    frame, before = await _frame(store, design), None
    for figure in panels:
        found = figure.answer(frame)
        if figure is not panels[-1]:
            source = frame.background.provenance.sentence
            found = replace(found, notes=[note for note in found.notes if note != source])
        if len(found.table.rows) > _MOST_ROWS:
            left_out = f"Its table of {len(found.table.rows):,} rows is in the report."
            found = replace(found, table=Table(), notes=(*found.notes, left_out))
        if first := figure.view is not before:
            out.print()
        print_answer(figure.view, replace(figure.panel, title=figure.title), found, first=first)
        before = figure.view


async def _frame(store: Store, design: Design) -> Frame:
    from calibtui._analysis.scope import Scope, load_scope

    return await load_scope(store, Scope(study=design.name))


async def _debriefs(store: Store, study: str) -> list[Debriefed]:
    from calibtui._render.study import debriefs

    return debriefs(await store.read(study_results.finished_games, study))
