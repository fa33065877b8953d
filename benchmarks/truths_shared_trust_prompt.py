"""Planted truths for the views shared, trust and prompt. The size is the number of tasks."""

import re

import numpy as np
from planting import Study, of_panel


def _logistic(log_odds):
    return 1 / (1 + np.exp(-log_odds))


def _with_errors(passed, error):
    return np.select([error, passed], ["error", "pass"], "fail")


def _crossed(said, outcome, **columns):
    """From arrays with a row for each participant and a column for each task."""
    who, task = np.indices(said.shape).reshape(2, -1)
    names = np.char.add("model-", who.astype(str))
    return Study(said.round(2).ravel(), outcome.ravel(), participant=names, task=task, **columns)


def _crowd(rng, n, *, shared=1.0, private=0.0):
    """Four participants of unequal ability, who see `private` of their own luck."""
    ability, ease = np.linspace(-0.7, 1.2, 4)[:, None], shared * rng.normal(0, 1.5, n)
    luck = rng.logistic(size=(4, n))
    said = _logistic(ability + ease + private * luck + rng.normal(0, 1, (4, n)))
    return said, ability + ease + luck > 0


def shared_difficulty(rng, n):
    """Four participants who know only what is hard for all."""
    return _crossed(*_crowd(rng, n))


def self_knowledge(rng, n):
    """Four participants who also foresee their own luck."""
    return _crossed(*_crowd(rng, n, private=0.8))


def nothing_shared(rng, n):
    """Four participants whose confidences and outcomes are all independent."""
    return _crossed(*_crowd(rng, n, shared=0.0))


def two_camps(rng, n):
    """Two camps of four participants, which find different tasks hard."""
    said, passed = zip(*(_crowd(rng, n, shared=2.0) for _ in range(2)), strict=True)
    return _crossed(np.vstack(said), np.vstack(passed))


def confident_errors(rng, n):
    """Four independent participants, most of whose confident failures end in an error."""
    said, passed = _crowd(rng, n, shared=0.0)
    sure = said > np.median(said, axis=1, keepdims=True)
    return _crossed(said, _with_errors(passed, ~passed & sure & (rng.random(said.shape) < 0.7)))


def fading_hope(rng, n):
    """Four with no foresight, whose MIDs fall with each step, and whose failures run long."""
    said, passed = _crowd(rng, n, shared=0.0)
    episode = np.repeat(np.arange(said.size), np.where(passed, 1, 3).ravel())
    step = np.arange(len(episode)) - episode.searchsorted(episode) + 1
    who = np.char.add("model-", (episode // n).astype(str))
    said, passed = said.ravel()[episode] / step, passed.ravel()[episode]
    columns = {"episode": episode, "task": episode % n, "step": step, "phase": "mid"}
    return Study(said.round(2), passed, participant=who, **columns)


def two_alike(rng, n):
    """Two participants whose tetrachoric correlations are 0.6."""
    latent = 0.6**0.5 * rng.normal(size=(2, 1, n)) + 0.4**0.5 * rng.normal(size=(2, 2, n))
    return _crossed(_logistic(latent[0]), latent[1] > [[-0.8], [0.2]])


def _replying(rng, n, *, telling):
    chance = rng.beta(2, 2, n)
    passed = rng.random(n) < chance
    hedges = rng.poisson(4 * (1 - chance) + 3 * telling * ~passed)
    study = Study(chance.round(2), passed)
    study.replies = [f"I know this. {'Maybe not. ' * k}{'So 2 + 2 = 4.' * telling}" for k in hedges]
    return study


def empty_words(rng, n):
    """Replies with no working, whose hedges only echo the number."""
    return _replying(rng, n, telling=False)


def telling_words(rng, n):
    """Replies with working, whose hedges give failures away."""
    return _replying(rng, n, telling=True)


def _misses(truth):
    """Whether the sentence's first interval leaves the truth out."""

    def misses(sentence, _):
        found = re.search(r"\((−?[\d.]+)(?:–| to )\+?(−?[\d.]+)\)", sentence)
        ends = [float(end.replace("−", "-")) for end in found.groups()] if found else [truth] * 2
        return not ends[0] <= truth <= ends[1]

    return misses


def _pair(rng, n, *, foresight=True, bias=0.0, errors=0.0):
    """Two solvers of equal ability."""
    chance = rng.beta(1.2, 1.2, (2, n))
    passed = rng.random((2, n)) < (chance if foresight else 0.5)
    error = ~passed & (chance > 0.5) & (rng.random((2, n)) < errors)
    return _crossed((chance + bias).clip(0, 1), _with_errors(passed, error))


def calibrated_pair(rng, n):
    """Two calibrated forecasters."""
    return _pair(rng, n)


def overconfident_pair(rng, n):
    """Two forecasters 20 points overconfident."""
    return _pair(rng, n, bias=0.22)


def blind_pair(rng, n):
    """Two forecasters whose confidence is noise."""
    return _pair(rng, n, foresight=False)


def blind_pair_with_errors(rng, n):
    """Two whose confidence is noise, and 70% of whose confident failures end in an error."""
    return _pair(rng, n, foresight=False, errors=0.7)


def calibrated_pair_with_errors(rng, n):
    """Two calibrated forecasters, whose confident failures all end in an error."""
    return _pair(rng, n, errors=1.0)


def quick_failures(rng, n):
    """Calibrated MIDs, but half of the episodes fail before one, so no start pays."""
    chance, asked = rng.beta(1.2, 1.2, n), rng.random(n) < 0.5
    passed = asked & (rng.random(n) < chance)
    return Study(np.where(asked, chance, np.nan).round(2), passed, phase="mid", step=1, asked=asked)


def _prompts(rng, n, *, change=None, errors=0.0):
    """Two participants under two prompts. `change` alters the forecasts under the second."""
    chance = np.broadcast_to(rng.beta(3, 3, (2, n)), (2, 2, n))
    said = chance + rng.normal(0, 0.05, chance.shape)
    if change:
        said[1] = change(said[1])
    passed = rng.random(chance.shape) < chance
    prompt, who, task = np.indices(chance.shape).reshape(3, -1)
    error = ~passed.ravel() & (prompt == 1) & (rng.random(len(task)) < errors)
    return Study(
        said.clip(0, 1).round(2).ravel(),
        _with_errors(passed.ravel(), error),
        participant=np.array(["one", "other"])[who],
        condition=np.array(["default", "expert"])[prompt],
        task=task,
        domain=np.array(["law", "maths"])[task % 2],
    )


def idle_prompt(rng, n):
    """A prompt that changes nothing."""
    return _prompts(rng, n)


def inflating_prompt(rng, n):
    """A prompt that adds 15 points."""
    return _prompts(rng, n, change=lambda said: said + 0.15)


def blinding_prompt(rng, n):
    """A prompt under which confidence is reversed, for one of two participants."""
    return _prompts(rng, n, change=lambda said: np.stack([1.2 - said[0], said[1]]))


def failing_prompt(rng, n):
    """A prompt that changes nothing, but 60% of its failures end in an error."""
    return _prompts(rng, n, errors=0.6)


def two_schedules(rng, n):
    """A calibrated agent that stops when it succeeds, asked at one step or at every step."""
    rows = []
    for task, hazard in enumerate(rng.uniform(0.03, 0.22, n).tolist()):
        for condition, last in (("default", 1), ("mid every 1", 9)):
            found = int(rng.geometric(hazard))
            for step in range(1, min(found, last) + 1):
                chance = 1 - (1 - hazard) ** (10 - step)
                rows.append((chance, found < 10, f"{condition}{task}", task, condition, step))
    said, passed, *columns = zip(*rows, strict=True)
    named = dict(zip(("episode", "task", "condition", "step"), columns, strict=True))
    return Study(said, passed, phase="mid", **named)


KNOWS, APART = "There is .*self-knowledge|is clear only|wrong way", "It beats|It trails"
FACTOR, ABOVE, ADDS = "[1-9] factors? beats?", r"\(above its", "hold something"
SAFER, BEATS, MAPS = (
    "lowers the risk|fail more often",
    "a threshold beats",
    "recalibrating improves",
)
MOVES, DIFFERS = "is (higher|lower) under", "effect differs"
LOADS = "loadings (run|are)"
ENOUGH = {"sizes": (30, 100, 500)}  # these panels give nothing on fewer than 20 tasks
SLOW = {"cost": 4, **ENOUGH}
RULES = ("trust/Accept", "trust/Stop", "trust/Escalate")
CONTRASTS = ("prompt/Confidence", "prompt/Gap", "prompt/ECE", "prompt/Gamma", "prompt/Regression")

TRUTHS = [
    of_panel("shared/Verdict", shared_difficulty, false=KNOWS, **SLOW),
    of_panel("shared/Verdict", self_knowledge, found="There is|is clear only", **SLOW),
    of_panel("shared/Verdict", confident_errors, false=KNOWS, **SLOW),
    of_panel("shared/Verdict", fading_hope, false=KNOWS, **SLOW),
    of_panel("shared/Consensus", nothing_shared, false=APART, **ENOUGH),
    of_panel("shared/Consensus", confident_errors, false=APART, **SLOW),
    of_panel("shared/Consensus", self_knowledge, found="It beats", **SLOW),
    of_panel("shared/Confidence", two_alike, false=_misses(0.6), found=_misses(0), **SLOW),
    of_panel("shared/Performance", two_alike, false=_misses(0.6), found=_misses(0), **SLOW),
    of_panel("shared/Performance", nothing_shared, false=_misses(0), **SLOW),
    of_panel("shared/Scree", nothing_shared, false=FACTOR, **SLOW),
    of_panel("shared/Scree", shared_difficulty, false="[2-9] factors", found=FACTOR, **SLOW),
    of_panel("shared/Scree", two_camps, found="2 factors", **SLOW),
    of_panel("shared/Loadings", nothing_shared, false=LOADS, **SLOW),
    of_panel("shared/Loadings", shared_difficulty, found=LOADS, **SLOW),
    of_panel("shared/Contentious", nothing_shared, false=_misses(0), **SLOW),
    of_panel("shared/Contentious", shared_difficulty, found=_misses(0), **SLOW),
    of_panel("shared/Pairs", nothing_shared, false=ABOVE, cost=2, **ENOUGH),
    of_panel("shared/Pairs", confident_errors, false=ABOVE, **SLOW),
    of_panel("shared/Pairs", self_knowledge, found=ABOVE, **SLOW),
    of_panel("shared/Solving", empty_words, false="may rest on solving", cost=4),
    of_panel("shared/Solving", telling_words, found="may rest on solving", cost=4),
    of_panel("shared/Hedging", empty_words, false=ADDS, cost=2, sizes=(100, 500)),
    of_panel("shared/Hedging", telling_words, found=ADDS, cost=4, sizes=(100, 500)),
    of_panel("trust/Risk", blind_pair, false=SAFER),
    of_panel("trust/Risk", blind_pair_with_errors, false=SAFER, cost=2),
    of_panel("trust/Risk", calibrated_pair, found="lowers the risk", cost=2),
    of_panel("trust/Meaning", calibrated_pair, false=MAPS),
    of_panel("trust/Meaning", calibrated_pair_with_errors, false=MAPS, cost=4),
    of_panel("trust/Meaning", overconfident_pair, found=MAPS, cost=2),
    *(of_panel(name, blind_pair, false=BEATS) for name in RULES),
    *(of_panel(name, blind_pair_with_errors, false=BEATS, cost=4) for name in RULES),
    *(of_panel(name, calibrated_pair, found=BEATS, cost=2) for name in RULES),
    of_panel("trust/Stop", quick_failures, false=BEATS),
    *(of_panel(name, idle_prompt, false=MOVES) for name in CONTRASTS),
    of_panel("prompt/Regression", idle_prompt, false=DIFFERS),
    *(
        of_panel(name, inflating_prompt, found=MOVES, cost=2)
        for name in CONTRASTS
        if "Gam" not in name
    ),
    of_panel("prompt/Gamma", blinding_prompt, found="is lower under", cost=2),
    of_panel("prompt/Regression", blinding_prompt, found=DIFFERS, cost=2),
    of_panel("prompt/Gap", failing_prompt, false=MOVES, cost=4),
    of_panel("prompt/Regression", failing_prompt, false=MOVES, cost=4),
    of_panel("prompt/Gap", two_schedules, false=MOVES, cost=2),
    of_panel("prompt/Regression", two_schedules, false=MOVES, cost=2),
]
