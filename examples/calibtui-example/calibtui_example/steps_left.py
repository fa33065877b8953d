"""An estimator that ignores the work: the longer an attempt has run, the worse its chances."""

from calibtui.extend import EstimatorView


def estimate(view: EstimatorView) -> float | None:
    if view.kind != "repo":
        return None  # stored as missing
    return 1 - view.step / (view.budget + 1)
