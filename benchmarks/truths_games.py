"""Planted truths for the debrief, the measured chance and adaptive runs.

The size is the number of games, of steps measured, or of tasks.
"""

import numpy as np
from planting import Study, Truth

from calibtui._analysis.views.debrief.measures import debrief
from calibtui._analysis.views.debrief.panels import PANELS
from calibtui._analysis.views.episode_chance import loss_sentence
from calibtui._core.events import Acted, Finished, Started
from calibtui._core.games import Contract, Offer
from calibtui._core.grades import Grade
from calibtui._core.messages import Message, Reply
from calibtui._forecasts.frame import Frame
from calibtui._forecasts.levels import levels_note
from calibtui._runs.measured_chance import Measured
from calibtui._runs.turning_point import find_loss

CONTRACTS = 9


def _shifted(chance, log_odds):
    return 1 / (1 + (1 - chance) / chance * np.exp(-log_odds))


def _played(rng, task, said, outcome, *, threshold=0.5, forced=False, dealing="live"):
    """The debrief of games, given as arrays with a row for each. Decisions are a little noisy."""
    said = said.round(2)
    accepted = said + rng.logistic(0, 0.03, said.shape) > threshold
    if outcome.dtype == bool:
        outcome = np.where(outcome, "pass", "fail")
    games = []
    for rows in zip(
        *(np.broadcast_to(c, said.shape).tolist() for c in (task, said, accepted, outcome, forced)),
        strict=True,
    ):
        games.append([])
        wealth = 0.0
        for position, (name, p, took, result, was_forced) in enumerate(zip(*rows, strict=True), 1):
            offer = Offer(position, "set", str(name), "", 1.0, 1.0)
            games[-1].append(Contract("", offer, wealth, p, took, result, constrained=was_forced))
            wealth += took * {"pass": 1, "fail": -1}.get(result, 0)
    return debrief(games, dealing, own_pools=True)


def _new_tasks(rng, n):
    """Each contract's task, its true chance, and whether it passes."""
    chance = rng.beta(2, 2, (n, CONTRACTS))
    return np.arange(chance.size).reshape(chance.shape), chance, rng.random(chance.shape) < chance


def _dealt(rng, pool, n):
    return rng.permuted(np.tile(pool, (n, 1)), axis=1)[:, :CONTRACTS]


def _balanced(rng, n, bias):
    chance = rng.beta(4, 1.6, 100)
    passed = rng.random(100) < chance
    piles = [_dealt(rng, np.flatnonzero(side), n) for side in (passed, ~passed)]
    task = np.where(rng.random((n, CONTRACTS)) < 0.5, *piles)
    return _played(rng, task, _shifted(chance, bias)[task], passed[task], dealing="balanced")


def steady_player(rng, n):
    """A calibrated, risk-neutral player who never changes."""
    return _played(rng, *_new_tasks(rng, n))


def forty_tasks(rng, n):
    """Games on 40 tasks, with confidence and success independent."""
    task = _dealt(rng, np.arange(40), n)
    return _played(rng, task, rng.beta(2, 2, 40)[task], (rng.random(40) < 0.5)[task])


def calibrated_in_balanced_games(rng, n):
    """A calibrated player who passes 71% of 100 tasks, in balanced games."""
    return _balanced(rng, n, 0.0)


def inflated_in_balanced_games(rng, n):
    """A player in balanced games who is 15 points overconfident."""
    return _balanced(rng, n, 1.1)


def inflated_player(rng, n):
    """A player 20 points overconfident, who accepts only above 60%."""
    task, chance, passed = _new_tasks(rng, n)
    return _played(rng, task, _shifted(chance, 1.1), passed, threshold=0.6)


def learning_caution(rng, n):
    """An overconfident player who declines more in each game's second half."""
    task, chance, _ = _new_tasks(rng, n)
    threshold = np.where(np.arange(CONTRACTS) < 4, 0.5, 0.88)
    passed = rng.random(chance.shape) < chance**2
    return _played(rng, task, _shifted(chance**2, 2.5), passed, threshold=threshold)


def learning_to_discriminate(rng, n):
    """A player who guesses in each game's first half, and is calibrated in the second."""
    task, chance, passed = _new_tasks(rng, n)
    said = np.where(np.arange(CONTRACTS) < 4, rng.beta(2, 2, chance.shape), chance)
    return _played(rng, task, said, passed)


def void_failures(rng, n):
    """A player with no foresight, whose confident failures late in a game are mostly void."""
    task, said, _ = _new_tasks(rng, n)
    passed = rng.random(said.shape) < 0.5
    void = ~passed & (said > 0.5) & (np.arange(CONTRACTS) > 3) & (rng.random(said.shape) < 0.8)
    return _played(rng, task, said, np.select([void, passed], ["error", "pass"], "fail"))


def forced_player(rng, n):
    """A calibrated player, 40% of whose numbers are forced, and 30 points too high."""
    task, chance, passed = _new_tasks(rng, n)
    forced = rng.random(chance.shape) < 0.4
    return _played(rng, task, _shifted(chance, 1.7 * forced), passed, forced=forced)


def _of_debrief(name, world, **more):
    (view,) = [one for one in PANELS if one.name == name]
    return Truth(f"debrief/{name}", world, view.sentence, cost=4, **more)


def _wrong_threshold(_, d):
    interval = d.threshold.interval
    return bool(interval) and not interval[0] <= 0 <= interval[1]


def _measured(rng, chances):
    """What is said of a failed run, after ten rollouts from each step."""
    steps = len(chances)
    acted = Acted(step=steps, reply=Reply(Message("assistant", "")))
    ending = Finished(step=steps, grade=Grade("fail"))
    events = [Started(system="", prompt="", budget=steps), acted, ending]
    points = [Measured(step, int(won), 10) for step, won in enumerate(rng.binomial(10, chances))]
    return loss_sentence(events, points, find_loss(events, points))


def flat_chance(rng, n):
    """A flat chance, between 10% and 70%."""
    return _measured(rng, np.full(n, rng.uniform(0.1, 0.7)))


def steady_decline(rng, n):
    """A steady decline from 90% to 5%."""
    return _measured(rng, np.linspace(0.9, 0.05, n))


def sudden_drop(rng, n):
    """A drop from 80% to 10% at step 6."""
    return _measured(rng, np.where(np.arange(n) < 6, 0.8, 0.1))


def _adaptive(rng, n, edges):
    """A staircase stands in for the adaptive choice of level, which is slower."""
    rows = []
    for name, edge in edges.items():
        levels, passed = [6], []
        for _ in range(n):
            passed.append(bool(rng.logistic() < 0.45 * (edge - levels[-1])))
            levels.append(min(20, max(1, levels[-1] + (1 if passed[-1] else -1))))
        tiers = [f"level {level:02}" for level in levels[:-1]]
        rows += Study([0.5] * n, passed, participant=name, tier=tiers, adaptive=True).rows
    return levels_note(Frame.of_observations(rows))


def equal_solvers(rng, n):
    """Adaptive runs of two equal solvers."""
    return _adaptive(rng, n, {"one": 9, "other": 9})


def expert_and_novice(rng, n):
    """Adaptive runs of an expert and a novice."""
    return _adaptive(rng, n, {"expert": 15, "novice": 6})


BIASED, RANKS = "flated forecasts", "better than chance|higher for failures"
CHANGED, MOVED, RISK = "Profit (rose|fell)|What did change", r"(rose|fell) \(", "Risk-"
STEPS = (10, 30, 100)

TRUTHS = [
    _of_debrief("Losses", steady_player, false=BIASED),
    _of_debrief("Profit", steady_player, false=CHANGED),
    _of_debrief("Caution", steady_player, false=MOVED),
    _of_debrief("AUROC", steady_player, found="better than chance"),
    _of_debrief("Threshold", steady_player, false=_wrong_threshold),
    _of_debrief("Utility", steady_player, false=RISK),
    _of_debrief("AUROC", forty_tasks, false=RANKS),
    _of_debrief("Profit", forty_tasks, false=CHANGED),
    _of_debrief("Utility", forty_tasks, false=RISK),
    _of_debrief("Losses", calibrated_in_balanced_games, false=BIASED, found="imposed 50%"),
    _of_debrief("Profit", calibrated_in_balanced_games, false=CHANGED),
    _of_debrief("Losses", inflated_in_balanced_games, found="inflated forecasts"),
    _of_debrief("Losses", inflated_player, found="inflated forecasts"),
    _of_debrief("Utility", inflated_player, found="Risk-averse"),
    _of_debrief("Profit", learning_caution, false=r"\), by discriminating", found="by declining"),
    _of_debrief("Profit", learning_to_discriminate, found=r"\), by discriminating"),
    _of_debrief("Caution", learning_caution, found="acceptance fell"),
    _of_debrief("AUROC", void_failures, false=RANKS),
    _of_debrief("Profit", void_failures, false=CHANGED),
    _of_debrief("Losses", forced_player, false=BIASED),
    Truth("measured chance", flat_chance, str, false="Lost|gradual|chance fell", sizes=STEPS),
    Truth("measured chance", steady_decline, str, false="Lost", found="gradual", sizes=STEPS),
    Truth(
        "measured chance", sudden_drop, str, false="gradual", found="Lost at step 6", sizes=STEPS
    ),
    Truth("adaptive levels", equal_solvers, str, false="is clearly ahead", cost=2),
    Truth("adaptive levels", expert_and_novice, str, found="expert is clearly ahead", cost=2),
]
