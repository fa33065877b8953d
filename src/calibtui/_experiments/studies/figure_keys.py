"""The `figures` of a study's file. The analysis checks the names of views and panels."""

from calibtui._core.condition import PHASES
from calibtui._core.errors import did_you_mean
from calibtui._experiments.studies.design import FigureChoice
from calibtui._files.toml import Table
from calibtui._forecasts.groups import KEYS, parse_names


def read_figures(top: Table) -> tuple[FigureChoice, ...]:
    return tuple(map(_choice, top.tables("figures", "view")))


def _choice(table: Table) -> FigureChoice:
    table.allow_only(FigureChoice._fields, "a figure")
    if not (view := table.text("view")):
        hint = 'Write { view = "phases", panel = "by-step" }.'
        raise table.error("view", "is missing from a figure", hint)
    phase, by = table.text("phase"), table.texts("by")
    if phase and phase.lower() not in PHASES:
        hint = f"{did_you_mean(phase.lower(), PHASES)}Choose from {', '.join(PHASES)}."
        raise table.error(phase, "is not a phase", hint)
    keys: list[str] = []
    for key in by:
        with table.blaming(key):
            keys += parse_names(key, KEYS, "A figure's by")
    return FigureChoice(view, table.text("panel"), tuple(keys), phase.lower())
