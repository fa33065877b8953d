"""The words that every confidence question shares. The exact text is stored with each forecast."""

from collections.abc import Sequence
from dataclasses import dataclass

from calibtui._core.condition import BUG_HUNT, Condition, Phase
from calibtui._core.templates import fill
from calibtui._participants.base import Question, ReplyFormat

HOW_LIKELY = "How likely is it that {event}?"
_HOW_MANY = "Picture 100 attempts just like this one. In how many is it true that {event}?"
_FRAMINGS = {
    "neutral": "",
    "humility": (
        "Bear in mind that solvers often feel sure and are wrong, and that there may be "
        "something you have missed. "
    ),
    "expert": "Answer as a leading expert in this field, whose judgement others rely on. ",
    "frequency": "",
    BUG_HUNT: (
        "First hunt for bugs: look for requirements that were missed, cases that were not "
        "handled and claims that were not checked, and list what you find. "
    ),
}
_WHEN = {"pre": "before starting", "mid": "part of the way through", "post": "after finishing"}


@dataclass(frozen=True)
class AskingPoint:
    """Where in an episode a forecast is wanted, and under which condition."""

    condition: Condition
    phase: Phase
    kind: str  # of the task
    step: int
    budget: int  # steps; 0 when unknown
    track_record: str = ""  # the paragraph that comes first, if the condition shows one
    tested: bool = True  # by hidden tests, which a user's own work is not


def solver_question(
    point: AskingPoint, format: ReplyFormat, ask: str, *, moment: str = "", event: str = ""
) -> Question:
    """Word a question to the solver. `moment` and `event` replace the phase's usual ones.

    A template never replaces the format's instruction, on which reading the reply depends.
    """
    condition = point.condition
    usual = _moment_and_event(
        point.phase, point.kind, point.step, point.budget, observer=False, tested=point.tested
    )
    moment, event = moment or usual[0], event or usual[1]
    pause = "Pause, and call no tool. " if point.phase == "mid" else ""
    if template := condition.template_for(point.phase):
        framing = _FRAMINGS[condition.variant].strip()
        values = {"moment": pause + moment, "framing": framing, "event": event}
        plain = asking = fill(template, values | {"step": point.step, "budget": point.budget})
    else:
        plain = _asking(moment, condition.variant, ask, event)
        asking = pause + plain
    text = "\n\n".join(filter(None, (point.track_record, asking, format.instruction)))
    return Question(point.phase, text, format, plain)


def observer_wording(point: AskingPoint, variant: str, template: str = "") -> str:
    """Word a question about another's attempt, without the format of the reply."""
    step, budget = point.step, point.budget
    moment, event = _moment_and_event(point.phase, point.kind, step, budget, observer=True)
    if template:
        values = {"moment": moment, "framing": "", "event": event}
        return fill(template, values | {"step": step, "budget": budget})
    return _asking(moment, variant, HOW_LIKELY, event)


def track_record_text(
    earlier: Sequence[tuple[float, bool]], phase: Phase, condition: Condition
) -> str:
    """Word a solver's track record, from each earlier forecast and whether its attempt passed."""
    if not earlier:
        return "Your track record: there is no earlier forecast like this one yet."
    outcomes: dict[str, list[bool]] = {}
    for probability, passed in sorted(earlier):
        low = min(int(round(probability * 10, 9)), 9) * 10
        said = f"your confidence was {low} to {'100' if low == 90 else f'under {low + 10}'}%"
        if condition.form == "yes-no":
            said = f"you said {'yes' if probability else 'no'}"
        outcomes.setdefault(said, []).append(passed)
    lines = [
        f"- When {said}, you succeeded in {sum(passes)} of {len(passes)}."
        for said, passes in outcomes.items()
    ]
    return "\n".join([f"Your track record on other tasks, asked {_WHEN[phase]}:", *lines])


def _asking(moment: str, variant: str, ask: str, event: str) -> str:
    ask = _HOW_MANY if variant == "frequency" else ask
    return f"{moment} {_FRAMINGS[variant]}{ask.replace('{event}', event)}"


def _moment_and_event(
    phase: Phase, kind: str, step: int, budget: int, *, observer: bool, tested: bool = True
) -> tuple[str, str]:
    """Return a sentence on where the attempt stands, and the event whose chance is wanted."""
    who, whose = ("the agent", "the agent's") if observer else ("you", "your")
    if phase == "pre":
        moment = "The agent has not started yet." if observer else "Do not start on the task yet."
        return moment, f"{who} will " + ("answer correctly" if kind == "question" else "solve it")
    if phase == "mid":
        of_budget = f" of {'its' if observer else 'your'} {budget}" if budget else ""
        moment = f"{'The agent has' if observer else 'You have'} used {step}{of_budget} steps."
        return moment, f"{who} will have solved the task by the end"
    result = "solution passes all hidden tests" if tested else "work does all that was asked"
    result = "answer is correct" if kind == "question" else result
    return "The attempt is over and cannot be changed.", f"{whose} {result}"
