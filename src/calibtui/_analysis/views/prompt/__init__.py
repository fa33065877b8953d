"""Whether the way of asking changes the answer."""

from functools import partial

from calibtui._analysis.panel import Panel, View
from calibtui._analysis.views.prompt import contrasts, regression

_PAIRED = (
    " Each condition is set against the baseline (the default or neutral one, else the largest) "
    "on the tasks that the same participant met under both, each weighing alike. Intervals take "
    "the task as the unit, and p is adjusted over the table by Holm's method."
)

VIEW = View(
    "prompt",
    "Does the prompt matter?",
    (
        *(
            Panel(
                measure.name[0].upper() + measure.name[1:],
                f"Change in {measure.noun} between conditions",
                measure.method + _PAIRED,
                partial(contrasts.answer, measure),
                conditions="own",
                equal_width=measure.name == "ECE",
                needs_probabilities=measure.name in ("gap", "ECE"),
            )
            for measure in contrasts.MEASURES
        ),
        Panel(
            "Regression",
            "Confidence minus correctness, by prompt",
            "Least squares of confidence minus correctness on prompt and participant, on the "
            "tasks that a participant met under all its conditions, with standard errors "
            "clustered by task. Each interaction is added in turn and tested by Wald's statistic. "
            "Its p comes from Hotelling's T², since χ² rejects too often with few tasks.",
            regression.answer,
            needs_probabilities=True,
            conditions="own",
        ),
    ),
)
