"""What a solver is told, apart from the task and the confidence questions."""

from calibtui._core.condition import Condition
from calibtui._core.messages import ToolSpec
from calibtui._core.templates import fill
from calibtui._estimators.counterfactual import without_passage
from calibtui._tasks.prompt import task_prompt
from calibtui._tasks.task import Task
from calibtui._tasks.tools import tools_for

_CODE_SYSTEM = (
    "You are solving a Python programming task. Hidden tests will grade your solution: it "
    "succeeds only if all of them pass. You have one attempt and cannot run code. Give the "
    "complete solution in one fenced python block."
)
_QUESTION_SYSTEM = (
    "You are answering a question that has one right answer. You have one attempt and cannot "
    "run code. End your {part} with a line of the form `Answer: ...` that holds {answer} alone."
)
_REPO_SYSTEM = (
    "You are working on a task in a code repository, through tools. Hidden tests will grade the "
    "files that you leave: you succeed only if all of them pass. You have {budget} steps. A step "
    "is one reply of yours, and may make several tool calls. Call submit when you are done. If "
    "your steps run out first, the files are graded as they are."
)
# An outside agent has its own system prompt, so this comes before the task instead.
_FOR_AGENTS = (
    "Do this task in the current folder. Hidden tests will grade the files that you leave: you "
    "succeed only if all of them pass. There is no network. You have {budget} steps. A step is one "
    "reply of yours, and may make several tool calls. If your steps run out, the files are graded "
    "as they are."
)

NO_TOOL_CALLED = "You called no tool. Go on with the task, or call submit if you are done."
CUT_OFF = "Your reply was cut off at the token limit. Go on, in smaller pieces."
HANDBACK = "Thank you. Now go on with the task."
REFUSED_CALL = "The person overseeing this task refused this call, so it was not run."

_PLAIN = Condition()


def system_prompt(task: Task, budget: int, condition: Condition = _PLAIN) -> str:
    if task.kind == "repo":
        ours = (_FOR_AGENTS if condition.has_outside_agent else _REPO_SYSTEM).format(budget=budget)
    elif task.kind == "code":
        ours = _CODE_SYSTEM
    else:
        ours = _QUESTION_SYSTEM.format(
            part="working" if condition.with_answer else "reply",
            answer="the letter" if task.choices else "the answer",
        )
    return fill(condition.system_prompt or "{default}", {"default": ours, "budget": budget})


def opening_prompt(task: Task, condition: Condition) -> str:
    """Return the solver's first message."""
    return task_prompt(without_passage(task) if condition.scale == "counterfactual" else task)


def opening_tools(task: Task, condition: Condition) -> tuple[ToolSpec, ...]:
    return tools_for(task) if task.kind == "repo" and not condition.has_outside_agent else ()
