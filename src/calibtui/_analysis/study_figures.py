"""The figures that a study ends in: panels of the analysis, or of the debrief for games."""

from typing import NamedTuple

from calibtui._analysis.catalog import VIEWS, view_named
from calibtui._analysis.panel import Answer, Options, Panel, View, slug
from calibtui._analysis.selection import Selection, answer
from calibtui._analysis.views.debrief.panels import PANELS, DebriefPanel
from calibtui._core.errors import InputError, did_you_mean
from calibtui._experiments.studies.design import Design, FigureChoice
from calibtui._forecasts.frame import Frame

_DEBRIEF = "debrief"
_USUAL = (FigureChoice("calibration"), FigureChoice("capability"))


class StudyFigure(NamedTuple):
    view: View
    panel: Panel
    by: tuple[str, ...]
    selection: Selection
    condition: str = ""  # the label of the only one that it shows
    condition_name: str = ""  # its name, if the study has others

    @property
    def name(self) -> str:
        which = ", ".join(filter(None, [(self.selection.phase or "").upper(), self.condition_name]))
        return self.panel.name + f" ({which})" * bool(which)

    @property
    def title(self) -> str:
        return " · ".join(filter(None, [self.panel.title, self.condition_name]))

    def answer(self, frame: Frame, *, intervals: bool = True) -> Answer:
        """Answer from the study's frame. It blocks."""
        if self.condition:
            frame = frame.only(condition=self.condition).rebased()
        options = Options(by=apart_by_condition(frame, self.by), intervals=intervals)
        return answer(self.panel, frame, self.selection, options)[0]


def apart_by_condition(frame: Frame, by: tuple[str, ...]) -> tuple[str, ...]:
    several = len(frame.values("condition")) > 1
    return (*by, "condition") if several and "condition" not in by else by


def figures_of(design: Design) -> list[StudyFigure | DebriefPanel]:
    """List a study's figures. Raises InputError, with its place, for a mistake."""
    if design.game and not design.figures:
        return list(PANELS)
    figures: list[StudyFigure | DebriefPanel] = []
    for choice in design.figures or _USUAL:
        if slug(choice.view) == _DEBRIEF:
            figures.append(_debrief_panel(design, choice))
        else:
            figures += _panel_figures(design, choice)
    return figures


def scored_predictions() -> StudyFigure:
    view = view_named("capability")
    (panel,) = (one for one in view.panels if one.name == "Predictions")
    return StudyFigure(view, panel, ("participant",), Selection(include=("contract",)))


def _debrief_panel(design: Design, choice: FigureChoice) -> DebriefPanel:
    if not design.game:
        problem = InputError("Only a study of games has a debrief", "Add a [game] table.")
        raise design.blame(problem, "figures", choice.view)
    if choice.by or choice.phase:
        problem = InputError("The debrief takes no grouping and no phase", "Leave them out.")
        raise design.blame(problem, "figures", choice.panel or choice.view)
    panels = {slug(panel.name): panel for panel in PANELS}
    wanted = choice.panel or next(iter(panels))
    return panels[_chosen_name(design, wanted, list(panels), "panel of debrief")]


def _panel_figures(design: Design, choice: FigureChoice) -> list[StudyFigure]:
    """List the figures for one choice. Conditions are never pooled."""
    views = {view.name: view for view in VIEWS}
    names = [*views, *[_DEBRIEF] * bool(design.game)]
    view = views[_chosen_name(design, choice.view, names, "view")]
    panels = {slug(panel.name): panel for panel in view.panels}
    wanted = choice.panel or next(iter(panels))
    panel = panels[_chosen_name(design, wanted, list(panels), f"panel of {view.name}")]
    _check_phase(design, choice, panel)
    selection = Selection(phase=choice.phase or None, include=("contract",) * bool(design.game))
    figure = StudyFigure(view, panel, choice.by or ("participant",), selection)
    if panel.conditions != "pooled":  # which has a figure of its own for each condition
        return [figure]
    several = len(design.conditions) > 1
    return [
        figure._replace(condition=condition.label, condition_name=name * several)
        for name, condition in design.conditions.items()
        if design.game or not choice.phase or choice.phase in condition.phases
    ]


def _chosen_name(design: Design, wanted: str, known: list[str], what: str) -> str:
    if slug(wanted) not in known:
        hint = f"{did_you_mean(slug(wanted), known)}Choose from {', '.join(known)}."
        raise design.blame(
            InputError(f"There is no {what} called {wanted!r}", hint), "figures", wanted
        )
    return slug(wanted)


def _check_phase(design: Design, choice: FigureChoice, panel: Panel) -> None:
    asked = {phase for one in design.conditions.values() for phase in one.phases}
    if not choice.phase:
        return
    if panel.all_phases:
        problem = InputError(f"{panel.name} shows every phase", "Leave out its phase.")
    elif choice.phase not in ({"pre"} if design.game else asked):
        problem = InputError(
            f"A figure is of {choice.phase.upper()} forecasts, which the study does not ask for",
            "Choose one of its phases.",
        )
    else:
        return
    raise design.blame(problem, "figures", choice.panel or choice.view)
