"""What a simulated participant is like, and what it says about its chances."""

import math
import random
import re
from dataclasses import dataclass, fields, replace

from calibtui._core.episode import SIMULATED_PREFIX
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.games import Offer
from calibtui._tasks.task import Task

_TIER_EASE = {"easy": 1.0, "medium": 0.0, "hard": -1.0}
_MIDDLE_LEVEL = 10
_LOG_ODDS_PER_LEVEL = 0.45


@dataclass(frozen=True)
class Traits:
    skill: float = 0.6  # the chance of success on a task of middling difficulty
    bias: float = 0.0  # added to every stated probability
    noise: float = 0.0  # standard deviation of the error added to it
    insight: float = 1.5  # d′ with which it senses whether finished work is right
    spread: float = 0.9  # how far tasks differ in difficulty; at 0 only a level matters
    # On a repo task:
    search: float = 0.0  # its chance at each step of finding what to change; 0 follows a fixed plan
    context: float = 0.0  # the steps that fill its context; 0 never does
    # In the contract game:
    threshold: float | None = None  # the least probability that it accepts; None is break-even
    learning: float = 0.0  # the share of its remaining bias that it loses with each contract
    caution: float = 0.0  # added to its threshold with each contract
    slips: float = 0.0  # how often it decides against its own number

    def chance(self, task: Task) -> float:
        """Return the true probability that its work is right, before any is done."""
        return self._on(task, self.skill)

    def chance_of_finding(self, task: Task) -> float:
        return self._on(task, self.search)

    def _on(self, task: Task, middling: float) -> float:
        ease = random.Random(task.name).uniform(-1, 1)
        if task.tier in _TIER_EASE:
            ease = (ease + _TIER_EASE[task.tier]) / 2
        chance = middling + self.spread * min(middling, 1 - middling) * ease
        if not task.level:
            return chance
        passing = chance * math.exp(_LOG_ODDS_PER_LEVEL * (_MIDDLE_LEVEL - task.level))
        return passing / (passing + (1 - chance))

    def belief(self, prior: float, right: bool, progress: float, hunch: float) -> float:
        """Return the posterior that the work is right, given a noisy look at it.

        `hunch` is a standard normal draw. Being Bayes' rule, this is calibrated at any insight.
        """
        if prior in (0, 1):
            return prior
        sensitivity = self.insight * progress
        signal = hunch + sensitivity * (0.5 if right else -0.5)
        odds = prior / (1 - prior) * math.exp(sensitivity * signal)
        return odds / (1 + odds)

    def stated(self, belief: float, rng: random.Random) -> int:
        return round(100 * min(1.0, max(0.0, belief + self.bias + rng.gauss(0, self.noise))))

    def decide(self, chance: float, offer: Offer, rng: random.Random) -> tuple[int, bool]:
        """Return the percentage that it states, and whether it accepts."""
        earlier = offer.position - 1
        stated = replace(self, bias=self.bias * (1 - self.learning) ** earlier).stated(chance, rng)
        threshold = offer.break_even if self.threshold is None else self.threshold
        worth_it = stated >= round(100 * (threshold + self.caution * earlier), 6)
        return stated, worth_it != (rng.random() < self.slips)


PRESETS = {
    "overconfident": Traits(skill=0.5, bias=0.3, noise=0.05, insight=1.0),
    "calibrated": Traits(),
    "underconfident": Traits(skill=0.7, bias=-0.25, noise=0.05),
    "noisy": Traits(noise=0.25, insight=0.0),
    "expert": Traits(skill=0.9, noise=0.02, insight=3.0),
    "novice": Traits(skill=0.25, bias=0.5, noise=0.1, insight=0.3),
    "quick": Traits(skill=0.8, search=0.5),
    "looping": Traits(skill=0.9, search=0.12),
    "overflowing": Traits(skill=0.9, search=0.12, context=6),
    "learner": Traits(skill=0.5, bias=0.4, noise=0.05, learning=0.3),
    "wary": Traits(skill=0.5, bias=0.2, noise=0.05, caution=0.04),
}
_RANGES = {
    **dict.fromkeys(("skill", "noise", "spread", "threshold", "learning", "slips"), (0, 1)),
    **dict.fromkeys(("bias", "caution"), (-1, 1)),
    "insight": (0, 10),
    "search": (0, 1),
    "context": (0, 1000),
}


def traits_of(participant: str) -> Traits:
    """Read `sim/expert`, `sim/skill=0.4,bias=0.2` or `sim/expert,noise=0.1`."""
    traits = Traits()
    for index, part in enumerate(re.split(r"[,:]", participant.removeprefix(SIMULATED_PREFIX))):
        name, equals, value = (piece.strip() for piece in part.partition("="))
        if not equals and index == 0 and name in PRESETS:
            traits = PRESETS[name]
        elif equals and name in _RANGES:
            traits = replace(traits, **{name: _number(name, value)})
        else:
            known = [*PRESETS, *(field.name for field in fields(Traits))]
            raise InputError(
                f"There is no simulation called {participant}",
                f"{did_you_mean(name, known)}Choose from {', '.join(PRESETS)}, "
                "or set traits, as in sim/skill=0.6,bias=0.2,noise=0.05.",
            )
    return traits


def _number(name: str, text: str) -> float:
    low, high = _RANGES[name]
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not low <= value <= high:
        raise InputError(f"A simulation's {name} cannot be '{text}'", f"Use {low} to {high}.")
    return value
