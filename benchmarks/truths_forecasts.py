"""Planted truths for `stats`, the track record, and the views calibration, ranking, capability,
phases and checks. A study's report and the app print these same sentences."""

import re
from collections import Counter
from functools import partial

import numpy as np
import worlds as w
from planting import Truth, of_panel

from calibtui._analysis.views.summary import reading
from calibtui._forecasts.track_record import TrackRecord
from calibtui._store.corrections import CorrectionListing
from calibtui._store.predictions import Prediction, Seal, Sealed
from calibtui._store.scopes import Background

OVER, UNDER = "(?i)overconfident", "(?i)underconfident"
BIASED = "(?i)(over|under)confident"
MISCALIBRATED = "(?i)(over|under)confident|not calibrated|sets differ|differs between task sets"
RANKS = "Clearly (better|worse) than chance|better than chance|More confident when it fails"
ABOVE_FLOOR = "clearly more than perfect calibration"
OFF = "exceeds accuracy|falls short of accuracy|too (high|low) for"
MOVES = r"\b(rises|falls)\b"


def of_stats(world, phase="pre", **more):
    def says(study):
        return " ".join(reading(part.measured()) for part in study.frame.only(phase=phase).groups())

    return Truth("stats" if phase == "pre" else f"stats ({phase.upper()})", world, says, **more)


def each(make, worlds, **more):
    return [make(world, **more) for world in worlds]


def panel(subject):
    return partial(of_panel, subject)


def track_record(study):
    """The interval in "Says 60%, which has meant …"."""
    phase = "mid" if any(row.phase == "mid" for row in study.rows) else "pre"
    found = TrackRecord({}, {phase: study.frame.only(phase=phase)})
    return " ".join(map(str, (found.meaning(phase, 0.6) or (0, (0, 1)))[1]))


def misses_sixty(sentence, _study):
    low, high = map(float, sentence.split())
    return not low <= 0.6 <= high


def names_the_stray(sentence, _study):
    return "stray" in sentence or "−100" in sentence


def numbers_in(sentence):
    return [int(each.replace(",", "")) for each in re.findall(r"\d[\d,]*", sentence)]


def misplaces_the_fullest_bin(sentence, study):
    share, start, _ = numbers_in(sentence)
    bins = Counter(min(int(row.probability * 10 + 1e-9), 9) for row in study.rows)
    most = max(bins.values())
    return bins[start // 10] != most or abs(share - 100 * most / len(study.rows)) > 0.51


def miscounts_errors(sentence, study):
    errors = sum(row.outcome == "error" for row in study.rows)
    return numbers_in(sentence)[:2] != ([errors, len(study.rows)] if errors else [])


def miscounts_the_rarer_outcome(sentence, study):
    outcomes = Counter(row.outcome for row in study.rows if row.phase == "mid" and row.step == 1)
    return numbers_in(sentence)[0] != min(outcomes["pass"], outcomes["fail"])


def miscounts_failures(sentence, study):
    failed = Counter(row.task for row in study.rows if row.outcome == "fail")
    half, _, failures = numbers_in(sentence)[:3]
    held = np.cumsum(sorted(failed.values(), reverse=True))
    return failures != held[-1] or half != (2 * held < failures).sum() + 1


def asks_for_far_too_few_or_many(sentence, study):
    """For 60% within ±0.05, AUROC needs about 535 tasks in all, and the pass rate 370."""
    if "needs about" not in sentence:
        return "already within" in sentence and len(study.rows) < 370
    return not 350 < numbers_in(sentence)[-1] + len(study.rows) < 800


def predicted(rng, n):
    """A sealed prediction of the true pass rate, with failures lost to errors."""
    return _sealed(w.failures_lost(rng, n), 0.525)


def mispredicted(rng, n):
    """A sealed prediction that is 15 points too high."""
    return _sealed(w.calibrated(rng, n), 0.675)


def _sealed(study, pass_rate):
    seal = Seal(Prediction("model", pass_rate=pass_rate), "set", "2026-01-01T00:00", False, 0)
    jobs = frozenset(row.episode for row in study.rows)
    study.background = Background(predictions=[Sealed(seal, "registered", jobs, 0)])
    return study


def corrected(rng, n):
    """3 grades were corrected."""
    study = w.calibrated(rng, n)
    change = (
        "batch",
        "2026-01-01",
        "all",
        "a mended key",
        "grade",
        "",
        0,
        None,
        None,
        "fail",
        "pass",
    )
    listed = [CorrectionListing(str(episode), "model", "", *change, "", "") for episode in range(3)]
    study.background = Background(corrections=listed)
    return study


CALIBRATED = (w.calibrated, w.calibrated_near_the_top, w.calibrated_with_repeats)
SPOILED = (w.forced, w.failures_lost, w.balanced, w.yes_no)
AGENTS = (w.agent, w.agent_asked_half_way, w.agent_asked_at_every_step, w.agent_with_errors)
reliability, ece = panel("calibration/Reliability"), panel("calibration/ECE")

TRUTHS = [
    *each(of_stats, (w.calibrated, *SPOILED), false=MISCALIBRATED, cost=2),
    of_stats(w.agent_with_errors, "mid", false=MISCALIBRATED, cost=2),
    of_stats(w.agent_asked_at_every_step, "mid", false=MISCALIBRATED, cost=2),
    of_stats(w.guessing, false=RANKS),
    of_stats(w.yes_no_guessing, false=RANKS),
    of_stats(w.overconfident, false=UNDER, found=OVER),
    of_stats(w.underconfident, false=OVER, found=UNDER, cost=4),
    of_stats(w.certain, false=UNDER, found=OVER, cost=4),
    of_stats(w.ten_or_ninety, false=BIASED, found="Not calibrated", cost=4),
    of_stats(w.opposite_sets, false=RANKS, found="sets differ"),
    *(
        Truth("track record", world, track_record, false=misses_sixty)
        for world in (w.calibrated, w.failures_lost, w.agent)
    ),
    *each(reliability, (*CALIBRATED, *SPOILED), false=MISCALIBRATED),
    reliability(w.eight_calibrated, false=MISCALIBRATED, cost=2),
    reliability(w.one_set_with_errors, false=MISCALIBRATED, cost=2),
    of_panel("calibration/Scores", w.one_set_with_errors, false="score worse", cost=2),
    reliability(w.beside_one_episode, false=names_the_stray, cost=10),
    reliability(w.agent, "mid", false=MISCALIBRATED),
    *each(reliability, (w.overconfident, w.certain), false=UNDER, found=OVER),
    reliability(w.overconfident_with_errors, false=UNDER, found=OVER),
    reliability(w.underconfident, false=OVER, found=UNDER),
    reliability(w.overconfident_agent, "mid", false=UNDER, found=OVER, cost=4),
    reliability(w.ten_or_ninety, false=BIASED, found="Not calibrated"),
    reliability(w.opposite_sets, false=BIASED, found="sets differ"),
    of_panel("calibration/Isotonic", w.calibrated, false=MISCALIBRATED, cost=4),
    of_panel("calibration/Isotonic", w.overconfident, found=OVER, cost=4),
    of_panel("calibration/Histogram", w.calibrated, false=misplaces_the_fullest_bin),
    *each(ece, CALIBRATED, false=ABOVE_FLOOR),
    *each(ece, SPOILED, false=ABOVE_FLOOR, cost=2),
    ece(w.eight_calibrated, false=ABOVE_FLOOR, cost=2),
    *each(ece, (w.agent, w.agent_asked_at_every_step), phase="mid", false=ABOVE_FLOOR),
    *each(ece, (w.overconfident, w.ten_or_ninety), found=ABOVE_FLOOR, cost=4),
    of_panel("calibration/Scores", w.guessing, false="score better"),
    of_panel("calibration/Scores", w.calibrated, false="score worse", found="score better"),
    of_panel("calibration/Scores", w.ten_or_ninety, false="score better", found="score worse"),
    of_panel("calibration/Leaderboard", w.eight_calibrated, false="is clearly", cost=2),
    of_panel("calibration/Leaderboard", w.sharp_and_blind, found="sharp has.*is clearly ahead"),
    of_panel(
        "calibration/Leaderboard",
        w.leader_by_easy_tasks,
        found="leader has.*clearly behind",
        sizes=(10, 30, 100),
        cost=4,
    ),
    *each(panel("ranking/ROC"), (w.guessing, w.opposite_sets), false=RANKS),
    of_panel("ranking/ROC", w.eight_guessing, false=RANKS, cost=2),
    of_panel("ranking/ROC", w.calibrated, found="Clearly better"),
    *each(panel("ranking/Gamma"), (w.guessing, w.opposite_sets), false=RANKS),
    of_panel("ranking/Gamma", w.calibrated, found="Clearly better"),
    *each(
        panel("ranking/Paired"),
        (w.eight_calibrated, w.eight_guessing),
        false="clearly tells",
        cost=2,
    ),
    of_panel("ranking/Paired", w.sharp_and_blind, found="sharp clearly tells"),
    of_panel("ranking/Detection", w.yes_no_guessing, false="A yes comes"),
    of_panel("ranking/Detection", w.yes_no, found="more often with a pass"),
    *each(panel("capability/Tiers"), (w.level_ladder, *SPOILED), false=OFF),
    of_panel("capability/Tiers", w.overconfident, found="exceeds accuracy"),
    of_panel("capability/Gap", w.all_say_the_same, false=MOVES, cost=2),
    of_panel("capability/Gap", w.each_knows_its_level, found="rises", cost=10),
    of_panel("capability/AUROC", w.all_say_the_same, false="AUROC (rises|falls)", cost=2),
    of_panel(
        "capability/AUROC",
        w.ideal_observers,
        false=lambda said, _: "AUROC rises" in said and "not measure self-knowledge" not in said,
        found="AUROC rises",
        sizes=(10, 30, 100),
        cost=20,
    ),
    of_panel("capability/M-ratio", w.ideal_observers, false=MOVES, sizes=(100, 500), cost=2),
    of_panel(
        "capability/M-ratio", w.observers_who_improve, found="rises", sizes=(100, 500), cost=10
    ),
    *each(panel("capability/Bars"), AGENTS, false=OFF, cost=2),
    of_panel("capability/Bars", w.overconfident_agent, found="exceeds", cost=4),
    *(
        truth
        for name, real in (("Pass rate", "falls"), ("Brier", "rises"), ("Agentic", "is higher"))
        for truth in (
            of_panel(f"capability/{name}", w.level_ladder, false=f"{MOVES}|is (higher|lower)"),
            of_panel(f"capability/{name}", w.steep_ladder, found=real),
        )
    ),
    of_panel("capability/Predictions", predicted, false="Outside"),
    of_panel("capability/Predictions", mispredicted, found="Outside"),
    *each(panel("phases/Slopes"), AGENTS, false="has a worse", found="has a better", cost=2),
    of_panel("phases/Slopes", w.agent_that_learns_nothing, false="has a (worse|better)", cost=2),
    of_panel("phases/Slopes", w.agent_that_grows_sure, found="has a worse", cost=4),
    of_panel("phases/By step", w.agent_that_learns_nothing, false=MOVES, cost=2),
    of_panel("phases/By step", w.agent, found="falls", cost=4),
    *each(panel("phases/Gap"), AGENTS, false=MOVES, cost=2),
    of_panel("phases/Gap", w.agent_that_grows_sure, found="rises", cost=4),
    of_panel("phases/AUROC", w.agent_that_learns_nothing, false=MOVES),
    of_panel("phases/AUROC", w.agent, false="falls", found="rises"),
    of_panel("phases/AUROC", w.agent_that_drifts, found="falls"),
    of_panel("phases/Movement", w.agent_that_only_wavers, false="rises more for|drifts toward"),
    of_panel("phases/Movement", w.agent_that_drifts, false="rises more for", found="drifts toward"),
    of_panel("phases/Movement", w.agent, found="more for passes"),
    of_panel("checks/Sample", w.failures_lost, false=miscounts_errors),
    of_panel("checks/Failures", w.agent, "mid", false=miscounts_the_rarer_outcome),
    of_panel("checks/Ceilings", w.failures_lost, false="Passes|Says"),
    of_panel("checks/Ceilings", w.certain, found="Says 95% or more"),
    of_panel("checks/Items", w.calibrated_with_repeats, false=miscounts_failures),
    of_panel("checks/Precision", w.guessing, false=asks_for_far_too_few_or_many, sizes=(100, 500)),
    of_panel("checks/Corrections", w.calibrated, false="changed a forecast"),
    of_panel("checks/Corrections", corrected, found="changed a forecast or a grade in 3 of"),
]
