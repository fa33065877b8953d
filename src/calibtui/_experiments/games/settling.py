"""How a contract ends: what money moves, and what the player is told."""

from collections.abc import Sequence

from calibtui._core.events import Acted, Event, steers
from calibtui._core.games import Decided, GameEvent, Settled, by_position, deal_of, wealth_of
from calibtui._core.grades import Grade
from calibtui._core.review import awaits_review
from calibtui._core.timeline import is_graded, verdict
from calibtui._experiments.games import prompts as prompts


def settle(
    events: Sequence[GameEvent], position: int, episode: str, attempt: Sequence[Event]
) -> Settled:
    """`episode` and its events, `attempt`, are empty if the contract was not taken."""
    card, choice = deal_of(events).cards[position - 1], by_position(events, Decided)[position]
    payoff, handover = 0.0, ""
    if choice.error:
        grade, words = Grade("error", "provider", choice.error), prompts.VOID
    elif not choice.accepted:
        grade = Grade("unattempted")
        words = prompts.UNREADABLE if choice.accepted is None else prompts.DECLINED
    elif not is_graded(grade := grade_of(attempt)):
        words = prompts.NEAR_MISS if awaits_review(grade) else prompts.VOID
    else:
        payoff = card.offer.reward if grade.outcome == "pass" else -card.offer.penalty
        words = prompts.verdict_words(grade, payoff)
        if card.task_kind == "repo":
            words = f"{prompts.account_of(attempt)} {words}"
        elif solution_of(attempt).strip():
            handover = prompts.HANDOVER
    return Settled(
        position=position,
        outcome=grade.outcome,
        payoff=payoff,
        episode=episode,
        handover=handover,
        result=prompts.result_prompt(position, words, wealth_of(events) + payoff),
        error=grade.detail if grade.outcome == "error" else "",
    )


def grade_of(attempt: Sequence[Event]) -> Grade:
    if any(map(steers, attempt)):
        return Grade("error", "environment", "The attempt was steered, so it is not the player's.")
    grade = verdict(attempt)
    assert grade is not None
    return grade


def solution_of(attempt: Sequence[Event]) -> str:
    return next((event.reply.message.text for event in attempt if isinstance(event, Acted)), "")
