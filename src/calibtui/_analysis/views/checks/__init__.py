"""What a result rests on, and what it would take to firm it up."""

from calibtui._analysis.panel import View
from calibtui._analysis.views import corrected
from calibtui._analysis.views.checks import ceilings, failures, items, precision, sample

VIEW = View(
    "checks",
    "Can I believe this result?",
    (sample.PANEL, failures.PANEL, ceilings.PANEL, items.PANEL, precision.PANEL, corrected.PANEL),
)
