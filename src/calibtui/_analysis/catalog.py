"""The views, in the order in which they are offered."""

from calibtui._analysis.panel import View
from calibtui._analysis.views import (
    calibration,
    capability,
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
    for module in (calibration, ranking, capability, phases, prompt, shared, trust, checks)
)


def view_named(name: str) -> View:
    views = {view.name: view for view in VIEWS}
    if name not in views:
        raise InputError(
            f"There is no view called '{name}'",
            f"{did_you_mean(name, views)}Choose from {', '.join(views)}.",
        )
    return views[name]
