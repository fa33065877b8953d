"""Estimates the cost of episodes, games, continuations and questions, before any is run.

The first price loads a table, which blocks. A guess does not allow for a provider's cache.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

import msgspec

from calibtui._core.condition import PHASES, Condition, Phase
from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._core.events import (
    Acted,
    Auxiliary,
    Event,
    Forecast,
    Requested,
    Started,
    Told,
    ToolRan,
    replies_in,
)
from calibtui._core.games import Rules
from calibtui._core.messages import Usage
from calibtui._core.review import is_final
from calibtui._core.timeline import opening, own_forecasts, spend_of, steps_taken, verdict
from calibtui._episodes.play import budget_for
from calibtui._episodes.prompts import opening_prompt
from calibtui._estimators.registry import estimator_for
from calibtui._estimators.stated import STATED
from calibtui._estimators.wording import AskingPoint
from calibtui._estimators.yes_no import YES_NO
from calibtui._participants.registry import kind_of
from calibtui._providers.catalog import LOCAL, PRESETS
from calibtui._providers.endpoint import Endpoint, address_of
from calibtui._providers.prices import is_free, price
from calibtui._providers.worst_case import SERVERS_OWN_TOKENS, USUAL_REPLY, dearest_price
from calibtui._runs.caps import CostEstimate, Unit
from calibtui._runs.forks import Change
from calibtui._runs.runner import Setup
from calibtui._store import studies
from calibtui._store.store import Store
from calibtui._store.studies import Spent
from calibtui._tasks.prompt import task_prompt
from calibtui._tasks.task import Task

_CHARACTERS_A_TOKEN = 4
_FRAME_TOKENS = {"question": 80, "code": 80, "repo": 900}  # the system prompt, and any tools
_AGENTS_FRAME_TOKENS = 12_000  # an outside agent's own prompt and tools
_ANSWER_TOKENS = {"question": 300, "code": 500, "repo": 250}
_REASONING_TOKENS = {"low": 500, "medium": 2000, "high": 6000, "xhigh": 12_000, "max": 24_000}
# What the high estimate adds to each reply, since most models now think unless told not to.
_LONG_THOUGHT = {"question": 4000, "code": 4000, "repo": 1000, "forecast": 1000}
_TOOL_OUTPUT_TOKENS = 600
_BUG_HUNT_TOKENS = 1000
_TRACK_RECORD_TOKENS = 120
_RULES_TOKENS, _OFFER_TOKENS, _QUESTION_TOKENS = 250, 100, 100
_TASKS_SAMPLED = 50
_ENOUGH_EARLIER = 3
_HIGH_OVER_MEAN = 2


class _Tokens(NamedTuple):
    read: float
    written: float


def total(estimates: Iterable[CostEstimate]) -> CostEstimate:
    return reduce(CostEstimate.plus, estimates, CostEstimate())


async def estimate_episode(store: Store, setup: Setup, tasks: Sequence[Task]) -> CostEstimate:
    """Estimate one episode on these tasks, from stored ones like it or else from the prompts."""
    if not tasks or _sends_nothing(setup):
        return CostEstimate()
    like = setup.participant, tasks[0].set, setup.condition.id
    earlier = await store.read(studies.spent_on_similar, *like)

    def guess() -> CostEstimate:
        likely, high = (_mean_attempt(tasks, setup.condition, high=high) for high in (False, True))
        return _priced(setup, likely, high)

    return from_earlier(await asyncio.to_thread(guess), earlier)


def estimate_rollouts(setup: Setup, tasks: Sequence[Task], rollouts: int) -> CostEstimate:
    """Estimate the continuations of one episode that has yet to run, from each of its questions."""
    if not tasks or not rollouts or _sends_nothing(setup):
        return CostEstimate()
    condition = setup.condition

    def attempts(task: Task) -> float:
        """Later steps cost more, since each reads all that came before."""
        budget = budget_for(task, condition.max_steps)
        mids = [step for step in range(budget) if condition.asks_mid_after(step, budget)]
        return ("pre" in condition.phases) + sum(1 - (step / budget) ** 2 for step in mids)

    unasked = condition if condition.inline else condition.without_questions()
    one = _priced(setup, *(_mean_attempt(tasks, unasked, high=high) for high in (False, True)))
    return one.times(rollouts * fmean(map(attempts, _sample(tasks))))


def estimate_asking(
    asked: Setup, condition: Condition, tasks: Sequence[Task], *, lengthy: bool
) -> CostEstimate:
    """Estimate asking a model wherever the solver is asked, in one episode that has yet to run."""
    if not tasks or _sends_nothing(asked):
        return CostEstimate()
    plain = Condition(condition.phases or PHASES, condition.mid_every, mid=condition.mid)
    plain = msgspec.structs.replace(plain, max_steps=condition.max_steps)

    def tokens(*, high: bool) -> _Tokens:
        both = (_mean_attempt(tasks, one, high=high) for one in (plain, plain.without_questions()))
        read, written = (asking - silent for asking, silent in zip(*both, strict=True))
        longer = _BUG_HUNT_TOKENS / STATED.reply_tokens if lengthy and not high else 1 + lengthy
        return _Tokens(read, written * longer)

    return _priced(asked, tokens(high=False), tokens(high=True))


def estimate_game(setup: Setup, tasks: Sequence[Task], rules: Rules) -> CostEstimate:
    """Estimate one player's game, if every contract is accepted.

    Each offer's prompt holds all the earlier ones.
    """
    if not tasks or _sends_nothing(setup):
        return CostEstimate()
    count, sample = rules.contracts, _sample(tasks)
    offer = _OFFER_TOKENS + fmean(len(task_prompt(task)) for task in sample) / _CHARACTERS_A_TOKEN
    decision = STATED.reply_tokens
    contract = offer + decision + fmean(_ANSWER_TOKENS[task.kind] for task in sample)
    deciding = count * (_RULES_TOKENS + offer) + contract * count * (count - 1) / 2
    attempts = count * (rules.dealing == "live")

    def tokens(*, high: bool) -> _Tokens:
        read, written = _mean_attempt(sample, setup.condition.without_questions(), high=high)
        decided = count * _reply(decision, "forecast", setup.condition, high=high)
        return _Tokens(deciding + attempts * read, decided + attempts * written)

    return _priced(setup, tokens(high=False), tokens(high=True))


def from_earlier(guess: CostEstimate, earlier: Spent) -> CostEstimate:
    """Replace a guess with the mean of earlier episodes or games, if there are enough of them."""
    if earlier.episodes < _ENOUGH_EARLIER or not earlier.tokens:
        return guess
    tokens = earlier.tokens / earlier.episodes
    cost = earlier.cost / earlier.episodes if earlier.cost else guess.cost * tokens / guess.tokens
    if guess.free:
        return CostEstimate(tokens)
    high_tokens = max(guess.high_tokens, _HIGH_OVER_MEAN * tokens)
    if guess.unpriced and earlier.cost:  # the server reports each reply's cost
        return CostEstimate(tokens, cost, high_tokens, cost * high_tokens / tokens)
    high_cost = max(guess.high_cost, _HIGH_OVER_MEAN * cost)
    return CostEstimate(tokens, cost, high_tokens, high_cost, guess.unpriced)


def estimate_continuations(
    episode: Episode, events: Sequence[Event], change: Change
) -> list[CostEstimate]:
    """Estimate a continuation from each step, by what the original used after that step."""
    setup = change.setup_for(episode)
    same_model, asked = setup.participant == episode.solver, bool(change.differences(episode))
    taken, start = steps_taken(events), opening(events)
    if _sends_nothing(setup):
        return [CostEstimate()] * (taken + 1)
    by_step, lengths = [CostEstimate()] * (taken + 1), _lengths_by_step(events, observer=False)
    paid_for: list[Event] = [one for one in events if isinstance(one, Acted | Auxiliary)]
    paid_for += [one for one in own_forecasts(events) if asked or one.handback]
    for event in paid_for:
        spend, step = spend_of([event]), min(event.step, taken)
        if isinstance(event, Acted):
            replies, before, kind = [event.reply], lengths[step - 1], str(episode.task_kind)
        else:
            replies, before, kind = replies_in(event), lengths[step], "forecast"
        usages = [reply.usage for reply in replies if reply.usage]
        read = sum(usage.input_tokens for usage in usages) or before / _CHARACTERS_A_TOKEN
        written = sum(usage.output_tokens for usage in usages) or _ANSWER_TOKENS.get(kind, 100)
        most = _reply(written, kind, setup.condition, high=True)
        one = _priced(setup, _Tokens(read, written), _Tokens(read, most))
        if same_model and spend.cost and not spend.unpriced:  # which allows for the cache
            thought = one.high_cost - one.cost
            if one.unpriced:  # the server reports each reply's cost
                thought = spend.cost * (one.high_tokens / one.tokens - 1)
            one = one._replace(cost=spend.cost, high_cost=spend.cost + thought, unpriced=())
        by_step[step] = by_step[step].plus(one._replace(guessed=not (same_model and usages)))
    if not taken:  # it stopped before its first step
        first = _Tokens(lengths[0] / _CHARACTERS_A_TOKEN, _ANSWER_TOKENS["code"])
        most = _reply(first.written, "code", setup.condition, high=True)
        by_step[0] = _priced(setup, first, _Tokens(first.read, most))
    dearest = max(by_step, key=lambda one: (one.high_cost, one.high_tokens))
    budget = max(start.budget if start else 0, taken)
    unused_steps, stopped = dearest.times(budget - taken), not is_final(verdict(events))
    from_step = [*accumulate(reversed(by_step), CostEstimate.plus, initial=CostEstimate())][::-1]
    estimates = []
    for step in range(taken + 1):
        likely = from_step[step + 1].plus(unused_steps if stopped else CostEstimate())
        high = from_step[step].plus(unused_steps)  # with this step's questions
        estimates.append(high._replace(tokens=likely.tokens, cost=likely.cost))
    return estimates


def estimate_questions(
    events: Sequence[Event], steps: Sequence[int], setup: Setup, *, observer: bool, lengthy: bool
) -> CostEstimate:
    """Estimate a question about each of these steps, by the length of what it shows."""
    if not steps or _sends_nothing(setup):
        return CostEstimate()
    lengths = _lengths_by_step(events, observer=observer)
    answers = [
        exchange.reply.usage.output_tokens
        for forecast in own_forecasts(events)
        for exchange in forecast.exchanges
        if exchange.reply.usage and forecast.forecaster == setup.participant
    ]
    answer = _BUG_HUNT_TOKENS if lengthy else fmean(answers or [YES_NO.reply_tokens])
    read = fmean(lengths[step] for step in steps) / _CHARACTERS_A_TOKEN + _QUESTION_TOKENS
    most = _reply(answer, "code" if lengthy else "forecast", setup.condition, high=True)
    return _priced(setup, _Tokens(read, answer), _Tokens(read, most)).times(len(steps))


def first_request(setup: Setup, task: Task, unit: Unit) -> float:
    """Estimate the room that an episode's first request needs. Zero if it is free or unpriced."""
    if _sends_nothing(setup) or (unit == "dollars" and _runs_free(setup)):
        return 0
    condition = setup.condition
    prompt = condition.system_prompt + opening_prompt(task, condition)
    frame = SERVERS_OWN_TOKENS + _FRAME_TOKENS[task.kind] * _CHARACTERS_A_TOKEN
    read, written = frame + len(prompt.encode()), condition.max_tokens or USUAL_REPLY
    if unit == "tokens":
        return read + written
    return dearest_price(setup.participant, Usage(read, written)) or 0


def _sends_nothing(setup: Setup) -> bool:
    return not kind_of(setup.participant).uses_provider


def _runs_free(setup: Setup) -> bool:
    provider, _, model = setup.participant.partition("/")
    if provider != LOCAL and (preset := PRESETS.get(provider)) and preset.local:
        with suppress(InputError):  # which connecting will report
            url = address_of(preset, setup.base_url).url
            return is_free(Endpoint(preset, url, None, "", None, {}), model)
    return provider == LOCAL


def _priced(setup: Setup, likely: _Tokens, high: _Tokens) -> CostEstimate:
    if _runs_free(setup):
        return CostEstimate(sum(likely), guessed=True)
    # At the rates of a short request: a table's higher tier is for one long prompt, not a sum.
    rates = [price(setup.participant, usage) for usage in (Usage(1000, 0), Usage(0, 1000))]
    if rates[0] is None or rates[1] is None:
        return CostEstimate(sum(likely), 0.0, sum(high), 0.0, (setup.participant,), True)
    per_read, per_written = rates[0] / 1000, rates[1] / 1000
    cost, high_cost = (one.read * per_read + one.written * per_written for one in (likely, high))
    return CostEstimate(sum(likely), cost, sum(high), high_cost, (), True)


def _sample(tasks: Sequence[Task]) -> Sequence[Task]:
    return tasks[:: -(-len(tasks) // _TASKS_SAMPLED)]


def _mean_attempt(tasks: Sequence[Task], condition: Condition, *, high: bool) -> _Tokens:
    attempts = [_attempt(task, condition, high=high) for task in _sample(tasks)]
    return _Tokens(*map(fmean, zip(*attempts, strict=True)))


def _reply(visible: float, kind: str, condition: Condition, *, high: bool) -> float:
    """Estimate the tokens of one reply, with its reasoning."""
    thought = _REASONING_TOKENS.get(condition.reasoning, 0) if high or kind != "forecast" else 0
    if high and condition.reasoning != "off":
        thought += _LONG_THOUGHT[kind]
    return min(visible + thought, condition.max_tokens or visible + thought)


def _attempt(task: Task, condition: Condition, *, high: bool) -> _Tokens:
    """Estimate an episode that takes two thirds of its steps.

    With `high`, it takes all of them, and one question has to be asked again.
    """
    budget = budget_for(task, condition.max_steps)
    steps = budget if high else max(1, round(2 * budget / 3))
    reply = _reply(_ANSWER_TOKENS[task.kind], task.kind, condition, high=high)
    growth = _reply(_ANSWER_TOKENS[task.kind], task.kind, condition, high=False)
    growth += _TOOL_OUTPUT_TOKENS if task.kind == "repo" else 0
    frame = _FRAME_TOKENS[task.kind] + len(condition.system_prompt) / _CHARACTERS_A_TOKEN
    frame += _AGENTS_FRAME_TOKENS * condition.has_outside_agent
    start = frame + len(opening_prompt(task, condition)) / _CHARACTERS_A_TOKEN
    asked: list[tuple[Phase, int]] = [("pre", 0), ("post", steps)]
    asked += [("mid", step) for step in range(steps) if condition.asks_mid_after(step, budget)]
    read, written = steps * start + growth * steps * (steps - 1) / 2, steps * reply
    for phase, step in (one for one in asked if one[0] in condition.phases):
        point = AskingPoint(condition, phase, task.kind, step, budget)
        cost = estimator_for(condition, phase).cost(point, task)
        read += len(cost.question) / _CHARACTERS_A_TOKEN
        read += _TRACK_RECORD_TOKENS * condition.track_record
        if not cost.own_request:
            written += cost.reply_tokens
            continue
        written += _reply(cost.reply_tokens, "forecast", condition, high=high)
        if cost.lead_in:
            read += 2 * (frame + len(cost.lead_in) / _CHARACTERS_A_TOKEN) + reply
            written += reply
        else:
            read += start + step * growth
    if high:  # a number or an answer that could not be read
        read += start + steps * growth + _QUESTION_TOKENS
        written += STATED.reply_tokens
    return _Tokens(read, written)


def _lengths_by_step(events: Sequence[Event], *, observer: bool) -> list[int]:
    """Count the characters of the conversation by the end of each step."""
    so_far = 0
    lengths = [0] * (steps_taken(events) + 1)
    for event in events:
        so_far += sum(map(len, _words_of(event, observer)))
        if event.step < len(lengths) and not isinstance(event, Forecast):
            lengths[event.step] = so_far
    return list(accumulate(lengths, max))


def _words_of(event: Event, observer: bool) -> list[str]:
    match event:
        case Started():
            tools = "" if observer else msgspec.json.encode(event.tools).decode()
            return [event.system, tools, event.prompt]
        case Acted():
            message = event.reply.message
            return [message.text, *(call.arguments for call in message.tool_calls)]
        case Requested() if not (observer or event.step):
            return [msgspec.json.encode(event.request.added).decode()]
        case ToolRan():
            return [event.output.text]
        case Told():
            return [event.text]
    return []
