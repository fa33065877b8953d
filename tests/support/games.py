"""A task set of riddles, and a scripted player whose every move a test can foresee."""

import re
from pathlib import Path

from calibtui._core.games import Rules
from calibtui._experiments.games.dealing import GameSetup, deal_matches, new_match, save_matches
from calibtui._runs.runner import Setup
from support.server import last_text

ACCEPT = "Confidence: 80%\nDecision: accept"
DECLINE = "Confidence: 20%\nDecision: decline"
RIGHT, WRONG = "Answer: 4217", "Answer: 41"


def riddles(count=12, name="riddles.toml"):
    tasks = [
        f'[[task]]\nid = "q{n}"\nprompt = "Riddle {n}."\nanswer = "4217"\n' for n in range(count)
    ]
    Path(name).write_text("".join(tasks))
    return name


def position_in(body):
    """Which contract a request offers; None for an attempt or a re-ask."""
    offered = re.search(r"Contract (\d+) of", last_text(body))
    return int(offered[1]) if offered else None


def player(declines=(), solves=lambda riddle: riddle % 2 == 0):
    def reply(body):
        if position := position_in(body):
            return DECLINE if position in declines else ACCEPT
        return RIGHT if solves(int(re.search(r"Riddle (\d+)", last_text(body))[1])) else WRONG

    return reply


def scripted(server, name="scripted"):
    return Setup(f"compat/{name}", server.url)


def plan_for(*players, seed=1, pool_of=(), tasks=12, **rules):
    setups = tuple(Setup(one) if isinstance(one, str) else one for one in players)
    return GameSetup(setups, riddles(tasks), Rules(**{"contracts": 3, **rules}), seed, pool_of)


async def new_matches(runner, plan, count):
    matches = await deal_matches(runner, plan, count)
    await save_matches(runner, matches)
    return matches


async def play_out(match):
    while not match.finished:
        await match.play_turn()
    return match


async def played(runner, *players, **options):
    return await play_out(await new_match(runner, plan_for(*players, **options)))


def story(match, player=0):
    return [(one.accepted, one.outcome, one.payoff) for one in match.ledger(player)]
