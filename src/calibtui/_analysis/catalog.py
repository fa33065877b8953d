"""The views, in the order in which they are offered."""

from calibtui._analysis.panel import Panel, View, slug
from calibtui._analysis.views import (
    calibration,
    capability,
    chance,
    checks,
    phases,
    prompt,
    ranking,
    shared,
    trust,
)
from calibtui._core.errors import InputError, did_you_mean

VIEWS: tuple[View, ...] = tuple(
    module.VIEW
    for module in (calibration, ranking, capability, phases, chance, prompt, shared, trust, checks)
)


def view_named(name: str) -> View:
    views = {view.name: view for view in VIEWS}
    if name not in views:
        owners = [view.name for view in VIEWS if name in (slug(one.name) for one in view.panels)]
        if owners:
            raise InputError(
                f"'{name}' is a panel, not a view", f"Ask for `{owners[0]} --panel {name}`."
            )
        raise InputError(
            f"There is no view called '{name}'",
            f"{did_you_mean(name, views)}Choose from {', '.join(views)}.",
        )
    return views[name]


def panels_named(view: View, name: str | None) -> list[Panel]:
    """Return the panel of that name, every panel for "all", or the first for None."""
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
