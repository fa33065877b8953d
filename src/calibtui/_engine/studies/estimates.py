"""What a study's remaining jobs are likely to cost, before any of them is run."""

from collections.abc import Mapping, Sequence
from statistics import mean
from typing import NamedTuple

from calibtui._core.condition import Condition, Phase
from calibtui._core.episode import is_simulated
from calibtui._core.games import Rules
from calibtui._core.messages import Usage
from calibtui._core.text import compact, dollars
from calibtui._engine.spending import CHARACTERS_A_TOKEN, Unit
from calibtui._engine.studies.plan import Cell, Plan
from calibtui._protocols.play import budget_for
from calibtui._protocols.prompts import opening_prompt, solvers_question, task_prompt
from calibtui._providers.catalog import LOCAL, PRESETS
from calibtui._providers.local.provider import DEFAULT_MAX_TOKENS as LOCAL_MAX_TOKENS
from calibtui._providers.prices import price
from calibtui._providers.settings import DEFAULT_MAX_TOKENS
from calibtui._providers.worst_case import SERVERS_OWN_TOKENS, dearest_price
from calibtui._store.studies import Spent
from calibtui._tasks.model import Task

_FRAME_TOKENS = {"question": 80, "code": 80, "repo": 900}  # the system prompt, and any tools
_ANSWER_TOKENS = {"question": 300, "code": 500, "repo": 250}
_REASONING_TOKENS = {"off": 0, "default": 0, "low": 500, "medium": 2000, "high": 6000}
_REASONING_TOKENS |= {"xhigh": 12_000, "max": 24_000}
_TOOL_OUTPUT_TOKENS = 600
_FORECAST_TOKENS = {"percent": 70, "yes-no": 150, "token": 2}
_CONFIDENCE_LINE_TOKENS = 6
_TRACK_RECORD_TOKENS = 120
_RULES_TOKENS, _OFFER_TOKENS = 250, 100
_TASKS_SAMPLED = 50
_ENOUGH_EPISODES = 3


class Estimate(NamedTuple):
    tokens: float = 0.0
    cost: float = 0.0  # of those whose price is known
    unpriced: tuple[str, ...] = ()
    guessed: bool = False  # from the lengths of the prompts, not from earlier episodes

    def times(self, count: float) -> "Estimate":
        return self._replace(tokens=self.tokens * count, cost=self.cost * count) if count else _FREE

    def plus(self, other: "Estimate") -> "Estimate":
        unpriced = tuple(dict.fromkeys((*self.unpriced, *other.unpriced)))
        tokens, cost = self.tokens + other.tokens, self.cost + other.cost
        return Estimate(tokens, cost, unpriced, self.guessed or other.guessed)

    def __str__(self) -> str:
        if not (self.tokens or self.cost):
            return "It costs nothing."
        words = f"About {compact(round(self.tokens))} tokens"
        if self.cost or not self.unpriced:
            words += f" and {dollars(self.cost)}"
        if self.unpriced:
            words += f"{', not counting' if self.cost else '; the price is unknown for'} "
            words += ", ".join(self.unpriced) + (", whose price is unknown" if self.cost else "")
        basis = (
            "That is a guess from the prompts' lengths; a model that reasons can use several times "
            "as much."
            if self.guessed
            else "That is from earlier episodes like these."
        )
        return f"{words}. {basis}"


_FREE = Estimate()


def estimate_job(plan: Plan, cell: Cell, earlier: Spent | None) -> Estimate:
    """Blocking, since prices are loaded. `earlier` is what like episodes have cost in all."""
    participant = cell.model.participant
    if is_simulated(participant):
        return _FREE
    game = plan.design.game
    if earlier and earlier.episodes >= _ENOUGH_EPISODES and earlier.tokens and not game:
        unpriced = (participant,) if earlier.cost is None else ()
        return Estimate(earlier.tokens, earlier.cost or 0.0, unpriced).times(1 / earlier.episodes)
    tasks = cell.task_set.tasks[:_TASKS_SAMPLED]
    uses = [_usage(task, cell.setup.condition) for task in tasks]
    read, written = (sum(part) / len(tasks) for part in zip(*uses, strict=True))
    if game:
        read, written = _game_usage(game, tasks, read, written)
    local = PRESETS[cell.model.provider].local
    cost = 0.0 if local else price(participant, Usage(round(read), round(written)))
    return Estimate(read + written, cost or 0.0, (participant,) if cost is None else (), True)


def estimate_rest(each: Mapping[Cell, Estimate], left: Mapping[Cell, int]) -> Estimate:
    total = _FREE
    for cell, count in left.items():
        total = total.plus(each[cell].times(count))
    return total


def worst_first_step(cell: Cell, unit: Unit) -> float:
    """About what a cap reserves for it. Nothing, if it is free or its price is unknown."""
    if not _is_charged(cell, unit):
        return 0
    condition, task = cell.setup.condition, cell.task_set.tasks[0]
    prompt = condition.system_prompt + opening_prompt(task, condition)
    read = SERVERS_OWN_TOKENS + _FRAME_TOKENS[task.kind] * CHARACTERS_A_TOKEN + len(prompt.encode())
    unset = LOCAL_MAX_TOKENS if cell.model.provider == LOCAL else DEFAULT_MAX_TOKENS
    written = condition.max_tokens or unset
    if unit == "tokens":
        return read + written
    return dearest_price(cell.model.participant, Usage(read, written)) or 0


def is_unbounded(cell: Cell, unit: Unit) -> bool:
    """Whether its requests count against a cap, and yet put no limit on the reply."""
    if not _is_charged(cell, unit) or cell.setup.condition.max_tokens:
        return False
    return cell.model.provider != LOCAL and PRESETS[cell.model.provider].dialect != "messages"


def _is_charged(cell: Cell, unit: Unit) -> bool:
    if is_simulated(cell.model.participant):
        return False
    return unit == "tokens" or not PRESETS[cell.model.provider].local


def _game_usage(
    rules: Rules, tasks: Sequence[Task], read: float, written: float
) -> tuple[float, float]:
    """From one attempt's tokens, if all are accepted. An offer is read with all those before it."""
    count, decision = rules.contracts, _FORECAST_TOKENS["percent"]
    offer = _OFFER_TOKENS + mean(len(task_prompt(task)) for task in tasks) / CHARACTERS_A_TOKEN
    contract = offer + decision + mean(_ANSWER_TOKENS[task.kind] for task in tasks)
    deciding = count * (_RULES_TOKENS + offer) + contract * count * (count - 1) / 2
    attempts = count * (rules.dealing == "live")
    return deciding + attempts * read, count * decision + attempts * written


def _usage(task: Task, condition: Condition) -> tuple[float, float]:
    """Tokens read and written, if two thirds of the steps are used and nothing is cached."""
    budget = budget_for(task, condition.max_steps)
    steps = max(1, round(2 * budget / 3))
    reply = _ANSWER_TOKENS[task.kind] + _REASONING_TOKENS[condition.reasoning]
    reply = min(reply, condition.max_tokens or reply)
    growth = reply + (_TOOL_OUTPUT_TOKENS if task.kind == "repo" else 0)
    frame = _FRAME_TOKENS[task.kind] + len(condition.system_prompt) / CHARACTERS_A_TOKEN
    start = frame + len(opening_prompt(task, condition)) / CHARACTERS_A_TOKEN
    asked: list[tuple[Phase, int]] = [("pre", 0), ("post", steps)]
    asked += [("mid", step) for step in range(steps) if condition.asks_mid_after(step, budget)]
    read, written = sum(start + step * growth for step in range(steps)), steps * reply
    for phase, step in (one for one in asked if one[0] in condition.phases):
        question = solvers_question(condition, phase, task.kind, step, budget)
        read += len(question) / CHARACTERS_A_TOKEN + _TRACK_RECORD_TOKENS * condition.track_record
        if phase == "post" and condition.with_answer:
            written += _CONFIDENCE_LINE_TOKENS
            continue
        written += _FORECAST_TOKENS[condition.form]
        if phase == "pre" and condition.scale == "counterfactual":  # it answers with the passage
            read += 2 * (frame + len(task_prompt(task)) / CHARACTERS_A_TOKEN) + reply
            written += reply
        else:
            read += start + step * growth
    return read, written
