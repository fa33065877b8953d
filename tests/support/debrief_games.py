"""Games written out by hand, or played by seeded players with planted traits."""

import math
import random
from itertools import count

from calibtui._core.games import Contract, Offer

_TASKS = count()


def game(*rows, reward=1.0, penalty=1.0):
    """Each row is a probability, a decision and an outcome, then perhaps its own stakes.

    No task is offered twice.
    """
    contracts, wealth = [], 0.0
    for position, (probability, accepted, outcome, *stakes) in enumerate(rows, 1):
        offer = Offer(position, "set", f"t{next(_TASKS)}", "", *(stakes or (reward, penalty)))
        payoffs = {"pass": offer.reward, "fail": -offer.penalty}
        payoff = payoffs.get(outcome, 0.0) if accepted else 0.0
        contracts.append(Contract("g", offer, wealth, probability, accepted, outcome, payoff))
        wealth += payoff
    return contracts


def play(
    games,
    seed=0,
    *,
    skill=1.0,
    bias=0.0,
    margin=0.0,
    slips=0.0,
    base_rate=0.5,
    stakes=((1.0, 1.0),),
    patterns=False,
    hindsight=True,
):
    """Forecasts are calibrated until `bias` is added to their log-odds.

    `skill` (d′), `bias` and `margin` (the threshold above break-even) are numbers, or functions
    of position and wealth. `patterns` deals game k the outcomes that spell k in binary.
    """
    rng = random.Random(seed)
    played = []
    for number in range(games):
        rows, wealth = [], 0.0
        for position in range(1, 10):
            d, shift, above = (
                trait(position, wealth) if callable(trait) else trait
                for trait in (skill, bias, margin)
            )
            passed = number >> (position - 1) & 1 if patterns else rng.random() < base_rate
            odds = d * rng.gauss(d * (passed - 0.5), 1) + math.log(base_rate / (1 - base_rate))
            p = round(1 / (1 + math.exp(-odds - shift)), 2)
            reward, penalty = rng.choice(stakes)
            accepted = (p > penalty / (reward + penalty) + above) != (rng.random() < slips)
            outcome = ("pass" if passed else "fail") if accepted or hindsight else "unattempted"
            rows.append((p, accepted, outcome, reward, penalty))
            wealth += accepted * (reward if passed else -penalty)
        played.append(game(*rows))
    return played
