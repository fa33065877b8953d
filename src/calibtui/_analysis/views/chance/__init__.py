"""Stated against measured chance, across episodes."""

from calibtui._analysis.panel import Panel, View
from calibtui._analysis.views.chance.distance import changes, distance
from calibtui._analysis.views.chance.noticing import noticing

_SAMPLED = (
    " Only steps that a study or a selection chose are used, since those picked by eye depend on"
    " how the episode ended."
)

VIEW = View(
    "chance",
    "Does it know its true chance?",
    (
        Panel(
            "Distance",
            "Stated against true chance",
            "The measured chance at a step is the pass rate p of K continuations from it. The "
            "distance is the root mean square of stated minus measured, after taking p(1−p)/(K−1) "
            "from each square, which is the rollouts' own noise. Intervals are over tasks."
            + _SAMPLED,
            distance,
            all_phases=True,
            needs_probabilities=True,
        ),
        Panel(
            "Changes",
            "Do changes in confidence follow changes in chance?",
            "From each measured step to the next, the change in confidence is regressed on the "
            "change in chance, with the rollouts' noise taken out of the latter. A slope of 1 "
            "follows fully, and 0 not at all. A steady drift does not count." + _SAMPLED,
            changes,
            all_phases=True,
            needs_probabilities=True,
        ),
        Panel(
            "Noticing",
            "How late a loss is noticed",
            "A run is lost where its chance is shown to drop abruptly. It has noticed once its "
            "confidence has come down by half as much, or to where the chance now is; POST counts. "
            "Runs that never notice count as later than any other. The delay can be no finer than "
            "the steps at which it was asked." + _SAMPLED,
            noticing,
            all_phases=True,
            needs_probabilities=True,
        ),
    ),
)
