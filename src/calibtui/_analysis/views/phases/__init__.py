"""Whether forecasts get better as the work goes on."""

from calibtui._analysis.panel import Panel, View
from calibtui._analysis.views.phases import by_phase, by_step

_STEPS = (
    " Step 0 is PRE. An episode counts at a step if it gave a forecast there. Once it has ended it "
    "carries its POST forward, or drops out if it has none, and the table says how many were still "
    "running. The sentence takes the last step at which ten tasks count."
)

VIEW = View(
    "phases",
    "Does working on it help?",
    (
        Panel(
            "Slopes",
            "Confidence from phase to phase, by outcome",
            "The episodes that have both PRE and POST, split by how they ended. MID is the mean of "
            "the forecasts of those that reached it. The sentence tests the change in Brier score "
            "from PRE to POST, paired by episode with the task as the unit. Without one of those "
            "phases, each MID forecast is paired with the other.",
            by_phase.slopes,
            all_phases=True,
            needs_probabilities=True,
        ),
        Panel(
            "By step",
            "Confidence by step, by outcome",
            "The mean forecast of the episodes that passed, and of those that failed." + _STEPS,
            by_step.confidence,
            all_phases=True,
            needs_probabilities=True,
        ),
        Panel(
            "Gap",
            "Overconfidence by step",
            "The mean forecast minus the final pass rate." + _STEPS,
            by_step.overconfidence,
            all_phases=True,
            needs_probabilities=True,
        ),
        Panel(
            "AUROC",
            "Change in AUROC by step",
            "AUROC at each step minus AUROC at the first, with the paired DeLong interval, "
            "clustered by task." + _STEPS,
            by_step.auroc,
            all_phases=True,
        ),
        Panel(
            "Movement",
            "Toward the truth, or toward the middle?",
            "Truth is how much nearer the outcome a later forecast is, and middle how much nearer "
            "50%. One who was sure and wrong nears the truth just by drifting to the middle, so "
            "the test of learning is the parting: how much further passes rose than failures "
            "that began at a like forecast.",
            by_phase.movement_answer,
            all_phases=True,
            needs_probabilities=True,
        ),
    ),
)
