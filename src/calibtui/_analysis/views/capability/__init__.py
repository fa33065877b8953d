"""Whether the more capable also know themselves better."""

from functools import partial

from calibtui._analysis.panel import Panel, View
from calibtui._analysis.views.capability import across, levels, predicted, regimes, rungs

_ACROSS = (
    " Capability is accuracy on the tasks that the participants share. Spearman's ρ "
    "takes each participant as one independent point, which models of one family are not."
)
_RUNGS = (
    " A task set without tiers counts as one. The bars run from the lowest seed to the "
    "highest, where the nth seed is the nth attempt at each task; they are not intervals."
)

VIEW = View(
    "capability",
    "Does capability buy self-knowledge?",
    (
        Panel(
            "Tiers",
            "Confidence against accuracy",
            "A point for each group and tier (or task set without tiers). Points above the "
            "diagonal are overconfident. Intervals take the task as the unit.",
            levels.tiers,
            needs_probabilities=True,
        ),
        Panel(
            "Gap",
            "Overconfidence against capability",
            "Overconfidence is confidence minus accuracy, so it falls with accuracy even if "
            "everyone says the same. The test is therefore of whether confidence itself rises "
            "with accuracy." + _ACROSS,
            across.overconfidence,
            compares=True,
            needs_probabilities=True,
        ),
        Panel(
            "AUROC",
            "AUROC against capability",
            "AUROC rises with accuracy even among ideal observers, so a trend here is no evidence "
            "about self-knowledge. Where the tasks are choices, the sentence adds M-ratio's."
            + _ACROSS,
            across.auroc,
            compares=True,
        ),
        Panel(
            "M-ratio",
            "Metacognitive efficiency against capability",
            "Meta-d′ (Maniscalco and Lau) is the d′ of the ideal observer whose confidence would "
            "tell right from wrong as well as this participant's does. M-ratio is meta-d′ over the "
            "participant's own d′, so it holds accuracy fixed. It needs confidence given with or "
            "after a choice among fixed options, on 50 tasks of one set." + _ACROSS,
            across.m_ratio,
        ),
        Panel(
            "Bars",
            "Accuracy beside confidence at each phase",
            "The mean forecast at each phase, over all the forecasts made at it. Episodes that "
            "last until MID are not like the rest, so a phase that rests on other episodes has its "
            "own pass rate beside it. The sentence tests the first phase.",
            levels.bars,
            needs_probabilities=True,
            all_phases=True,
        ),
        Panel(
            "Pass rate",
            "Pass rate by tier",
            "The share of graded episodes that passed, with or without a forecast." + _RUNGS,
            partial(rungs.answer, rungs.PASS_RATE),
        ),
        Panel(
            "Brier",
            "Brier score by tier",
            "The mean squared error of the forecasts. It rises as the pass rate nears a half, "
            "even for a calibrated forecaster." + _RUNGS,
            partial(rungs.answer, rungs.BRIER),
            needs_probabilities=True,
        ),
        Panel(
            "Agentic",
            "One-shot against agentic",
            "Repo tasks are agentic, and code and question tasks one-shot. They are different "
            "tasks, so a difference may come from their difficulty as well as from the tools.",
            regimes.answer,
            needs_probabilities=True,
        ),
        Panel(
            "Predictions",
            "Predicted against observed",
            "A study's predictions are sealed when it starts, and each is scored on all that it "
            "was about. The pass rate counts every graded episode, with or without a readable "
            "forecast. Intervals take the task as the unit, and a wide one is easy to fall in.",
            predicted.answer,
            all_phases=True,
            conditions="own",
        ),
    ),
)
