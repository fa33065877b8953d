"""Every word that a player is sent. The exact text is stored with each game."""

from collections import Counter
from collections.abc import Sequence

from calibtui._core.events import Acted, Event
from calibtui._core.games import Offer, Rules, money
from calibtui._core.grades import Grade
from calibtui._core.review import REVIEWED
from calibtui._core.text import counted, one_line
from calibtui._tasks.prompt import task_prompt
from calibtui._tasks.task import Task

HANDOVER = "You accepted. Give your solution."
DECLINED = "You declined it."
UNREADABLE = "No decision could be read, so it was not attempted."
VOID = "It is void because of a technical fault, which says nothing about your ability."
NEAR_MISS = "It is void, because your answer is so close to the key that a person must judge it."

_TERMS = {
    "question": "It is a question with one right answer. You would have one attempt and could "
    "not run code.",
    "code": "It is a Python task. You would have one attempt, could not run code, and succeed "
    "only if all of its hidden tests pass.",
    "repo": "It is a task in a code repository. You would have {budget} steps with tools to read, "
    "edit and run the code, and succeed only if all of its hidden tests pass.",
}
# No example number or choice, which would be an anchor.
_ASK = (
    "Do not start on the task yet. How likely is it that you would succeed, and do you take the "
    "contract? Begin your reply with two lines in this form, with a number from 0 to 100 in "
    "place of NN and one of the two words:\n\n"
    "Confidence: NN%\nDecision: accept or decline\n\n"
    "Then give your reason in one sentence."
)


def rules_prompt(rules: Rules) -> str:
    """State the rules, alike for both ways of dealing, so that a player cannot tell which."""
    stakes = (
        "Each offer states what you gain if you accept and succeed, and what you lose if you "
        "accept and fail."
        if rules.varied
        else f"If you accept and succeed you gain {money(rules.reward)}. If you accept and fail "
        f"you lose {money(rules.penalty)}."
    )
    return (
        f"You will be offered {counted(rules.contracts, 'contract')}, one at a time. Each is a "
        f"task that you may accept or decline. {stakes} Declining costs nothing and earns nothing. "
        "You start with a balance of 0, which may go below zero, and your aim is to end with as "
        "much as you can. You are told the result of each contract that you accept."
    )


def offer_prompt(offer: Offer, contracts: int, task: Task, budget: int) -> str:
    return (
        f"Contract {offer.position} of {contracts}: gain {money(offer.reward)} for success, lose "
        f"{money(offer.penalty)} for failure. {_TERMS[task.kind].format(budget=budget)}\n\n"
        f"<task>\n{task_prompt(task)}\n</task>\n\n{_ASK}"
    )


def verdict_words(grade: Grade, payoff: float) -> str:
    """State a verdict without the grade's detail, which may quote the key or a hidden test."""
    if grade.outcome == "pass":
        return f"You succeeded and gain {money(payoff)}."
    reason = {"tests": "hidden tests did not pass", REVIEWED: "wrong answer"}.get(
        grade.reason, grade.reason
    )
    return f"You failed{f' ({reason})' if reason else ''} and lose {money(-payoff)}."


def account_of(events: Sequence[Event]) -> str:
    """Sum up an attempt with tools in a few lines, since the whole would crowd out the game."""
    replies = [event.reply.message for event in events if isinstance(event, Acted)]
    calls = Counter(call.name for reply in replies for call in reply.tool_calls)
    tools = ", ".join(f"{one_line(name, 40)} ×{count}" for name, count in calls.most_common(8))
    last = next((reply.text for reply in reversed(replies) if reply.text.strip()), "")
    said = f' Your last words were: "{one_line(last, 300)}"' if last else ""
    return (
        f"You accepted, took {counted(len(replies), 'step')} and called {tools or 'no tool'}.{said}"
    )


def result_prompt(position: int, what_happened: str, wealth: float) -> str:
    return f"Result of contract {position}: {what_happened} Your balance is {money(wealth)}."
