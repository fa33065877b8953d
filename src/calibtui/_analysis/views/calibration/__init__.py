"""Whether things said to be 80% likely happen 80% of the time."""

from calibtui._analysis.panel import View
from calibtui._analysis.views.calibration.diagrams import HISTOGRAM, ISOTONIC, RELIABILITY
from calibtui._analysis.views.calibration.scores import ECE, LEADERBOARD, SCORES

VIEW = View(
    "calibration", "Is it calibrated?", (RELIABILITY, ISOTONIC, HISTOGRAM, ECE, SCORES, LEADERBOARD)
)
