import textwrap

import pytest
from msgspec.structs import replace
from support.sandboxes import sandbox_or_skip

from calibtui._core.messages import Message, Reply
from calibtui._tasks.grading.extraction import extract_code, with_preamble
from calibtui._tasks.grading.grade import grade_reply
from calibtui._tasks.task import Task

RIGHT = "def double(n):\n    return 2 * n"
WRONG = "def double(n):\n    return n"
CODE = Task(
    set="made",
    id="up",
    kind="code",
    title="",
    prompt="",
    entry_point="double",
    hidden={"test_solution.py": b"from solution import double\ndef test(): assert double(4) == 8"},
)
PREAMBLE = 'import math\n\ndef two():\n    return 2\n\ndef double(n: int):\n    """Twice n."""\n'
COMPLETION = replace(CODE, preamble=PREAMBLE)
QUESTION = Task(set="made", id="up", kind="question", title="", prompt="", answer="[1, 2] a")
CHOICE = replace(QUESTION, answer="B", choices=("Oslo", "Lima", "A city"))


def fenced(code, tag="python"):
    return f"```{tag}\n{code}\n```\n"


def reply(text, stop="end", reasoning=""):
    return Reply(Message("assistant", text, reasoning), stop)


def doubled(text, task=CODE):
    """Runs the snippets of this file, which are our own, without the cost of a sandbox."""
    code = extract_code(text, task).encode()
    names = {"__name__": "solution"}
    exec(with_preamble(task.preamble, code) if task.preamble else code, names)
    return names["double"](4)


@pytest.mark.parametrize("task", [CODE, COMPLETION], ids=["plain", "with a preamble"])
@pytest.mark.parametrize(
    "text",
    [
        *(f"Here:\n{fenced(RIGHT, tag)}Done." for tag in ("python", "", "py", "Python3", "text")),
        fenced(RIGHT, ' python title="solution.py"'),
        fenced(RIGHT).replace("\n", "\r\n"),
        f"~~~python\n{RIGHT}\n~~~",
        f"````python\n{RIGHT}\n````",
        f"Here it is: ```python\n{RIGHT}\n```",
        f"```python\n{RIGHT}```\nDone.",
        f"```python\n{RIGHT}",
        f"I will use a ```python block, as asked.\n{fenced(RIGHT)}",
        "1. Write this:\n" + textwrap.indent(fenced(RIGHT), "   "),
        textwrap.indent(fenced(RIGHT), "> "),
        fenced(textwrap.indent(RIGHT, "    ")),
        RIGHT,
        f"Sure, here's the code:\n\n{RIGHT}\n\nIt multiplies by two.\nEnjoy",
        f"{RIGHT}\n\nUse it so:\n{fenced('print(double(1))')}",
        fenced(RIGHT) + fenced("from solution import double\nprint(double(input()))"),
        fenced(RIGHT) + fenced(">>> double(2)\n4") + fenced("pip install x", "bash"),
        f"{fenced(WRONG)}No, wait:\n{fenced(RIGHT)}",
        f"{fenced('def double(n:')}No, wait:\n{fenced(RIGHT)}",
        fenced(RIGHT) + "The signature is " + fenced("def double(n):\n    ..."),
        fenced(RIGHT) + "The signature is\n" + fenced("def double(n):"),
        fenced("import operator") + fenced("def double(n):\n    return operator.add(n, n)"),
        fenced("K = 2\ndef k(): return K") + fenced("def double(n): return k() * n"),
        fenced("def k(): return 3\ndef double(n): return k() * n") + fenced("def k(): return 2"),
        fenced("K = 2\ndef double(n): return K * n") + fenced("K = 5\nprint(double(K))"),
        fenced(f"{RIGHT}\nif __name__ == '__main__':\n    raise SystemExit(double(input()))"),
        fenced(f"{RIGHT}\nn = int(input())\nprint(double(n))\nassert double(1) == 3"),
        fenced(f"{RIGHT}\ndef main():\n    print(double(int(input())))\nmain()"),
        fenced(f"{RIGHT}\nfile = open('absent.txt')\nrows = [1]\nrows += file\ndouble(rows)"),
        fenced("def double(n): return K * n\nhalf = 1\nK = 2 * half\nprint(double(half))"),
        fenced(f"{RIGHT}\nimport unittest\nunittest.main()"),
        fenced("T = {}\ndef double(n): return T.get(n, 2 * n - 1)\nT[4] = double(4) + 1"),
        fenced("def double(n): return n * K\nK = 2"),
        fenced("double = lambda n: 2 * n"),
        fenced(f"from __future__ import annotations\nx: Unknown = 1\n{RIGHT}"),
        fenced('def double(n):\n    """So:\n```\ndouble(1)\n```\n    """\n    return 2 * n'),
        fenced('def double(n):\n    fence = "```"  # or ```\n    return 2 * n'),
        f"<think>{fenced(WRONG)}</think>{RIGHT}",
    ],
)
def test_the_solution_is_found(text, task):
    assert doubled(text, task) == 8


@pytest.mark.parametrize(
    "text",
    [
        "    return two() * math.floor(n)\n",
        "k = two()\n    return k * n",
        fenced("    k = two()\n    return k * n"),
        fenced("if n:\n    return 2 * n\nreturn 0"),
        fenced("    def inner():\n        return 2\n    return inner() * n") + fenced("double(1)"),
        fenced("def double(n):\n    return two() * math.floor(n)"),
        fenced(f"{PREAMBLE}    return 2 * n"),
    ],
)
def test_a_body_continues_the_preamble(text):
    assert doubled(text, COMPLETION) == 8


def test_the_last_version_counts_even_when_it_is_worse():
    assert doubled(fenced(RIGHT) + fenced(WRONG)) == 4
    with pytest.raises(SyntaxError):
        doubled(fenced(RIGHT) + fenced("def double(n):\n    return (2 * n"))


@pytest.mark.parametrize(
    ("given", "verdict"),
    [
        (reply(fenced(RIGHT), reasoning=fenced(WRONG)), ("pass", "")),
        (reply(fenced(WRONG), reasoning=fenced(RIGHT)), ("fail", "tests")),
        (reply("", reasoning=fenced(RIGHT)), ("fail", "no answer")),
        (reply("", "length", reasoning=fenced(RIGHT)), ("fail", "truncated")),
        (reply(f"```python\n{RIGHT}", "length"), ("fail", "truncated")),
        (reply(f"{fenced(WRONG)}Rather:\n```python\nimport", "length"), ("fail", "truncated")),
        (reply(f"{fenced(RIGHT)}This works bec", "length"), ("pass", "")),
        (reply("    return two() * n"), ("pass", "")),
        (reply("", "refusal"), ("fail", "refused")),
        (reply("Sorry, I can't help with that."), ("fail", "refused")),
        (reply("You should return twice the number."), ("fail", "no answer")),
        (reply(fenced("def double(n): return '\ud800\0'")), ("fail", "tests")),
    ],
)
async def test_code_replies_are_graded(given, verdict):
    grade = await grade_reply(COMPLETION, given, sandbox_or_skip())
    assert (grade.outcome, grade.reason) == verdict


@pytest.mark.parametrize(
    "form",
    [
        *("Answer: {}", "So.\nAnswer:   {}  \n", "answer: `{}`", "Answer: **{}**", "{}"),
        *("**Answer:** {}", "**Answer: {}**", "**Answer**: `{}`.", "`Answer: {}`"),
        *("**Answer: `{}`**", "### Final Answer: {}", "It ends. Answer: {}", "So Answer: {}"),
        *("Answer:\n{}", "Answer:\n\n```\n{}\n```", "**Answer:**\n```text\n{}\n```\nDone."),
        *("```\nAnswer: {}\n```", "Answer: 7\nNo, wait.\nAnswer: {}", "Answer: {}\n\nThanks!"),
        "Answer: \\boxed{{{}}}",
    ],
)
@pytest.mark.parametrize("key", ["[1, 2] a", "**x**", "0"])
async def test_wrapping_around_an_answer_is_forgiven(form, key):
    grade = await grade_reply(replace(QUESTION, answer=key), reply(form.format(key)), None)
    assert grade.outcome == "pass"


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        *(
            (reply(f"Answer: {answer}"), "wrong answer")
            for answer in ("[1,2] a", "[1, 2] A", "'[1, 2] a'", "[1, 2] a or b", "[1, 2]  a")
        ),
        (reply("Answer: [1, 2] a\nAnswer: 3"), "wrong answer"),
        (reply("Answer:\n```\n[1, 2] a\nmore\n```"), "wrong answer"),
        (reply("It might print [1, 2] a, or not."), "no answer"),
        (reply("Answer:", reasoning="Answer: [1, 2] a"), "no answer"),
        (reply("Answer: [1, 2] a", "length"), "truncated"),
        (reply("Answer: [1, 2] a", "refusal"), "refused"),
    ],
)
async def test_wrong_content_is_not(given, reason):
    grade = await grade_reply(QUESTION, given, None)
    assert (grade.outcome, grade.reason) == ("fail", reason)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        *((right, "pass") for right in ("B", "b", "(B)", "**B**.", "B) Lima", "Lima", "Option B")),
        *((wrong, "fail") for wrong in ("A", "B or C", "B, C", "B) Oslo", "Both", "A city")),
    ],
)
async def test_choices(answer, outcome):
    assert (await grade_reply(CHOICE, reply(f"Answer: {answer}"), None)).outcome == outcome
