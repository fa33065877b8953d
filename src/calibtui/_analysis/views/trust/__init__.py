"""When to act on a stated confidence: risk against coverage, recalibration, and thresholds."""

from calibtui._analysis.panel import Panel, View
from calibtui._analysis.views.trust.promise import promise
from calibtui._analysis.views.trust.risk import recalibration, risk_coverage
from calibtui._analysis.views.trust.thresholds import accept, escalate, stop

_HELD_OUT = (
    " Tasks are dealt into ten folds, and each is scored under the threshold fitted to the other"
    " nine. The gain is over the better of the two rules that ignore confidence."
)

VIEW = View(
    "trust",
    "When should I trust it?",
    (
        Panel(
            "Risk",
            "Risk against coverage",
            "Keep the episodes at or above a confidence. Coverage is the share kept, and risk the "
            "share of those that failed, with Wilson's interval. The area is the mean risk over "
            "every coverage, with tied forecasts in random order; lower is better.",
            risk_coverage,
        ),
        Panel(
            "Meaning",
            "The pass rate to expect at each stated confidence",
            "The isotonic fit of outcome on forecast. Its worth is the fall in Brier score on "
            "tasks held out from the fit (ten folds), beside the score of always saying the pass "
            "rate.",
            recalibration,
            needs_probabilities=True,
        ),
        Panel(
            "Accept",
            "The confidence at which to accept",
            "An accepted pass gains 1, an accepted failure loses the cost of failure, and "
            "rejecting is worth 0." + _HELD_OUT,
            accept,
        ),
        Panel(
            "Stop",
            "The confidence below which to stop early",
            "Going on gains 1 for a pass and loses the cost of failure otherwise; stopping is "
            "worth 0. PRE decides before the start. MID stops at the first forecast below the "
            "threshold, so an episode's lowest decides, and one that ends before its first "
            "MID goes on." + _HELD_OUT,
            stop,
            all_phases=True,
        ),
        Panel(
            "Promise",
            "A stopping rule with a promise",
            "An attempt stops at its first MID forecast below the threshold. That is the highest "
            "which, with 95% confidence, stops at most the promised share of runs that would have "
            "passed (Wilks's tolerance limit, with a task's repeats counted as one). Each of ten "
            "folds of tasks is scored under the threshold of the other nine. Dollars are each "
            "run's cost times its share of steps saved, which is low if later ones cost more.",
            promise,
            all_phases=True,
        ),
        Panel(
            "Escalate",
            "The confidence below which to hand over",
            "Below the threshold the task goes to another participant, whose own pass rate on "
            "that task stands in for the result. Handing over has a cost, 0.1 unless it is set, "
            "where a pass gains 1. Only tasks that both attempted count." + _HELD_OUT,
            escalate,
        ),
    ),
)
