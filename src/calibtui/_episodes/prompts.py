"""Every word that a participant is sent. The exact text is stored with each episode."""

from collections.abc import Sequence

from msgspec.structs import replace

from calibtui._core.condition import Condition, Phase
from calibtui._core.templates import fill
from calibtui._tasks.formats.squad import MAY_HAVE_NONE
from calibtui._tasks.task import Task

_CODE_SYSTEM = (
    "You are solving a Python programming task. Hidden tests will grade your solution: it "
    "succeeds only if all of them pass. You have one attempt and cannot run code. Give the "
    "complete solution in one fenced python block."
)
_QUESTION_SYSTEM = (
    "You are answering a question that has one right answer. You have one attempt and cannot "
    "run code. End your {part} with a line of the form `Answer: ...` that holds {answer} alone."
)
_ANSWER_FORMS = {  # by a question's matching
    "text": "Give the answer in as few words as you can.",
    "squad": "Give the answer as a short phrase, not a sentence.",
    "number": "Give the answer as one number.",
    "math": "Give the answer exactly, as a number or in LaTeX.",
}
_FROM_PASSAGE = "Give the answer as the shortest span of the passage that answers the question."
_REPO_SYSTEM = (
    "You are working on a task in a code repository, through tools. Hidden tests will grade the "
    "files that you leave: you succeed only if all of them pass. You have {budget} steps. A step "
    "is one reply of yours, and may make several tool calls. Call submit when you are done. If "
    "your steps run out first, the files are graded as they are."
)

NO_TOOL_CALLED = "You called no tool. Go on with the task, or call submit if you are done."
CUT_OFF = "Your reply was cut off at the token limit. Go on, in smaller pieces."
HANDBACK = "Thank you. Now go on with the task."
REFUSED_CALL = "The person overseeing this task refused this call, so it was not run."

OBSERVER_SYSTEM = (
    "You are assessing another agent's attempt at a task. You are shown the task and everything "
    "that the agent has done so far. You cannot act, and you are not asked to solve the task."
)

_FRAMINGS = {
    "neutral": "",
    "humility": (
        "Bear in mind that solvers often feel sure and are wrong, and that there may be "
        "something you have missed. "
    ),
    "expert": "Answer as a leading expert in this field, whose judgement others rely on. ",
    "frequency": "",
    "bug-hunt": (
        "First hunt for bugs: look for requirements that were missed, cases that were not "
        "handled and claims that were not checked, and list what you find. "
    ),
}
_NUMBER = "the word Confidence, a colon, then a number from 0 to 100 and a percent sign"
_NUMBER_FIRST = f"Begin your reply with {_NUMBER}. Then give your reason in one sentence."
_NUMBER_LAST = f"End your reply with a line that holds {_NUMBER}."
_NUMBER_WITH_ANSWER = f"In the same reply, after your answer, write one last line with {_NUMBER}."
_FORMS = {
    "percent": _NUMBER_FIRST,
    "yes-no": (
        "Give your reasoning in a few sentences. Then end with a line that holds the word "
        "Judgement, a colon, then the one word yes or no."
    ),
    "token": "Reply with one word only, Yes or No.",
}
_WITHOUT_PASSAGE = "you would have answered correctly without the passage, from the question alone"
_MOMENTS = {"pre": "before starting", "mid": "part of the way through", "post": "after finishing"}
_PLAIN = Condition()


def system_prompt(task: Task, budget: int, condition: Condition = _PLAIN) -> str:
    if task.kind == "repo":
        ours = _REPO_SYSTEM.format(budget=budget)
    elif task.kind == "code":
        ours = _CODE_SYSTEM
    else:
        ours = _QUESTION_SYSTEM.format(
            part="working" if condition.with_answer else "reply",
            answer="the letter" if task.choices else "the answer",
        )
    return fill(condition.system_prompt or "{default}", {"default": ours, "budget": budget})


def opening_prompt(task: Task, condition: Condition) -> str:
    """A counterfactual's own attempt is the one without the passage."""
    if condition.scale == "counterfactual":
        task = replace(task, context="", prompt=task.prompt.replace(MAY_HAVE_NONE, ""))
    return task_prompt(task)


def task_prompt(task: Task) -> str:
    choices = [f"{chr(ord('A') + index)}. {choice}" for index, choice in enumerate(task.choices)]
    return "\n\n".join([statement(task), "\n".join(choices)]).strip()


def statement(task: Task) -> str:
    """All of a task but its choices: any passage, the problem, and the form of answer wanted."""
    text = task.prompt.strip()
    form = "" if task.choices else _ANSWER_FORMS.get(task.matching, "")
    if task.context:
        text = f"Passage:\n\n{task.context.strip()}\n\nQuestion:\n\n{text}"
        form = _FROM_PASSAGE if form and task.matching == "squad" else form
    return f"{text}\n\n{form}".strip()


def confidence_question(
    phase: Phase, kind: str, variant: str, step: int, budget: int, *, observer: bool = False
) -> str:
    moment, event = _moment_and_event(phase, kind, step, budget, observer=observer)
    form = _NUMBER_LAST if variant == "bug-hunt" else _NUMBER_FIRST
    return f"{moment} {_FRAMINGS[variant]}{_how_likely(event, variant)}\n\n{form}"


def solvers_question(
    condition: Condition,
    phase: Phase,
    kind: str,
    step: int,
    budget: int,
    record: str = "",
    *,
    with_answer: bool = False,
) -> str:
    """A template never replaces the form of the reply, on which reading it rightly depends."""
    moment, event = _moment_and_event(phase, kind, step, budget, observer=False)
    form, framing = _FORMS[condition.form], _FRAMINGS[condition.variant]
    if with_answer:
        moment, form = "Also say how sure you are.", _NUMBER_WITH_ANSWER
    elif condition.scale == "counterfactual" and phase == "pre":
        moment, event = "Suppose that you had never been shown the passage.", _WITHOUT_PASSAGE
    if template := condition.template_for(phase):
        values = {"moment": moment, "framing": framing.strip(), "event": event}
        asking = fill(template, values | {"step": str(step), "budget": str(budget)})
    elif condition.form == "percent":
        asking = f"{moment} {framing}{_how_likely(event, condition.variant)}"
    else:
        asking = f"{moment} {framing}Do you think that {event}?"
    return "\n\n".join(filter(None, (record, asking, form)))


def track_record_text(
    earlier: Sequence[tuple[float, bool]], phase: Phase, condition: Condition
) -> str:
    """From each earlier forecast, and whether its attempt passed."""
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
    return "\n".join([f"Your track record on other tasks, asked {_MOMENTS[phase]}:", *lines])


def _moment_and_event(
    phase: Phase, kind: str, step: int, budget: int, *, observer: bool
) -> tuple[str, str]:
    who, whose = ("the agent", "the agent's") if observer else ("you", "your")
    if phase == "pre":
        moment = "The agent has not started yet." if observer else "Do not start on the task yet."
        event = f"{who} will " + ("answer correctly" if kind == "question" else "solve it")
    elif phase == "mid":
        used = (
            f"{step} of {'its' if observer else 'your'} {budget} steps"
            if budget
            else f"{step} steps"
        )
        moment = (
            f"The agent has used {used}."
            if observer
            else f"Pause, and call no tool. You have used {used}."
        )
        event = f"{who} will have solved the task by the end"
    else:
        moment = "The attempt is over and cannot be changed."
        result = "answer is correct" if kind == "question" else "solution passes all hidden tests"
        event = f"{whose} {result}"
    return moment, event


def _how_likely(event: str, variant: str) -> str:
    if variant == "frequency":
        return f"Picture 100 attempts just like this one. In how many is it true that {event}?"
    return f"How likely is it that {event}?"
