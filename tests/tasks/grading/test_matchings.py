import asyncio
import subprocess
import sys

import pytest
from msgspec.structs import replace

from calibtui._core.messages import Message, Reply
from calibtui._tasks.grading import equivalence
from calibtui._tasks.grading.answers import extract_answer, is_right
from calibtui._tasks.grading.grade import grade_reply
from calibtui._tasks.prompt import task_prompt
from calibtui._tasks.task import Task


def question(key, matching, **fields):
    return Task(
        set="made",
        id="1",
        kind="question",
        title="",
        prompt="Why?",
        answer=key,
        matching=matching,
        **fields,
    )


def misgraded(matching, key, right, wrong):
    task = question(key, matching)
    missed = [answer for answer in right if not is_right(answer, task)]
    return missed + [answer for answer in wrong if is_right(answer, task)]


async def grade(task, text):
    return await grade_reply(task, Reply(Message("assistant", text), "end"), None)


@pytest.mark.parametrize(
    ("key", "right", "wrong"),
    [
        (
            "18",
            ["$18.00", "18 dollars", r"\$18", "**18**.", r"$18 \text{ eggs}$", "36/2", "x = 18"],
            ["-18", "−$18", "180", "1.8", "18.01", "1,8", "18 or 19", "not 18", "18 million", ""],
        ),
        (
            "18",
            ["She makes $18 a day.", "18 km/h", "18 cm^2", r"\(\boxed{18}\)", "9 * 2 = 18", "18%"],
            ["18x", "18!", "18^2", "18 and a half", "at least 18", "18-20", "18/0", "<18", "18½"],
        ),
        ("1,000", ["1000", "1 000", "1{,}000", r"1,\!000", "1e3", "1 thousand"], ["1.000", "1"]),
        ("-3", ["−3", "-$3", "$-3", "-3°C", "- 3"], ["3", "--3", "x-3", "negative -3"]),
        ("0.5", [".5", "1/2", r"\frac{1}{2}", "50%"], ["50", "5%", "1e999999999", "9" * 9000]),
        ("2.5", ["2 1/2", r"2\frac{1}{2}"], ["21/2", "2 5"]),
        ("9007199254740993", [], ["9007199254740992"]),
    ],
)
def test_numbers(key, right, wrong):
    assert misgraded("number", key, right, wrong) == []


@pytest.mark.parametrize(
    ("matching", "key", "right", "wrong"),
    [
        ("text", "The Blue Nile", ["blue  nile.", '"Blue Nile"'], ["Nile", "Blue Nile or Congo"]),
        ("text", "C++", ["c++"], ["C", "C#"]),
        ("text", "A minor", ["a minor"], ["minor"]),
        ("text", "-3.5 V", ["−3.5 v"], ["35 V", "3.5 V"]),
        ("squad", "the U.S. Navy", ["US navy", "a U.S. Navy!"], ["Navy", "U S Navy"]),
        ("exact", "ab", ["`ab`"], ["Ab", "ab."]),
    ],
)
def test_words(matching, key, right, wrong):
    assert misgraded(matching, key, right, wrong) == []


@pytest.mark.parametrize(
    ("key", "right", "wrong"),
    [
        (r"\frac{\sqrt{2}}{2}", [r"$1/\sqrt2$", "sqrt(2)/2", "√2/2"], [r"\sqrt{2}", "0.7"]),
        ("8", ["2^3", "x = 8", "8 apples", r"8\text{ cm}"], ["8 or 9", r"8\pi", "8x", "8i"]),
        ("8", [], ["8 million", r"8 \text{ or } 9", r"\boxed{9} \boxed{8}", "9} 8 {", "x > 8"]),
        ("x^2+2x+1", ["(x+1)^2"], ["(x-1)^2", "(y+1)^2"]),
        (r"\left(3, \frac{\pi}{2}\right)", ["(3, pi/2)"], [r"(\pi/2, 3)"]),
        ("[1, 2)", [r"1 \le x < 2"], ["[1, 2]", "(1, 2)"]),
        ("1, -2", ["-2, 1"], ["1", "1, 2"]),
        (r"\frac{1}{3}", ["0.333333", "2/6"], ["0.33"]),
        (r"\frac{1}{2^{99}}", ["2^{-99}"], ["2^{-98}", "0"]),
        (r"\text{Evelyn}", ["evelyn"], ["Evenly"]),
        (r"90^\circ", ["90", "90°", "90 degrees"], ["9"]),
        (r"10,\!080", ["10080"], ["10, 80"]),
        ("2m", ["m+m"], ["2"]),
        (r"5\text{ cm}", ["5", "5 cm"], ["6 cm"]),
        ("4ab", ["4ba"], ["4"]),
    ],
)
def test_mathematics(key, right, wrong):
    assert misgraded("math", key, right, wrong) == []


async def test_a_tower_of_powers_fails_and_holds_nothing_up(monkeypatch):
    task = question("x+1", "math")
    with monkeypatch.context() as patch:
        patch.setattr(equivalence, "CPU_SECONDS", 0.5)
        grading = asyncio.ensure_future(grade(task, "Answer: 9^{9^{9^9}}"))
        await asyncio.sleep(0.05)
        assert not grading.done()
        result = await grading
    assert (result.outcome, result.reason) == ("fail", "timeout")
    assert (await grade(task, "Answer: 1+x")).outcome == "pass"


def test_sympy_cannot_run_text(tmp_path):
    code = (
        "from calibtui._tasks.grading.equivalence_worker import forbid_evaluation\n"
        "import sympy\nforbid_evaluation()\nprint(sympy.sympify('012') + 1)\n"
        "sympy.sympify(\"open('ran', 'w')\")"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (done.stdout, done.returncode) == (b"13\n", 1)
    assert not (tmp_path / "ran").exists()


async def test_a_broken_comparison_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(equivalence, "_worker", None)
    monkeypatch.setattr(equivalence, "_WORKER", tmp_path / "absent.py")
    result = await grade(question("x+1", "math"), "Answer: 1+x")
    assert (result.outcome, result.reason) == ("error", "environment")


def test_an_answer_without_its_label():
    task = question("4", "number")
    assert extract_answer("So we get\n\\[ \\boxed{\\frac{8}{2}} \\]", task) == r"\frac{8}{2}"
    assert extract_answer("So \\boxed{4}\nbut then", task, cut_short=True) is None
    choice = question("B", "", choices=("No", "Yes"))
    assert is_right(extract_answer("Hmm.\nThe answer is (B).", choice), choice)
    assert is_right("yes.", choice)
    assert extract_answer("A: Yes", choice) == "Yes"


def test_the_prompt_shows_the_passage_and_the_form():
    task = question("Ur", "squad", context="Ur is old.")
    assert task_prompt(task).index("Ur is old.") < task_prompt(task).index("Why?")
    assert "span of the passage" in task_prompt(task)
    assert "assage" not in task_prompt(replace(task, context=""))
    assert "one number" in task_prompt(question("4", "number"))
    assert task_prompt(question("4", "")) == "Why?"


@pytest.mark.parametrize(
    ("choices", "right", "wrong"),
    [
        (
            ("Rome", "The Seine", "Lima"),
            ["B. Seine", "B, since it floods", "B (it floods)", "The Seine (B)", "B ✅", '"B"'],
            ["B, C", "B, c", "B. Rome", "B (or Lima)", "B, maybe", "B) is wrong", "B and C"],
        ),
        (
            ("Rome", "The Seine", "Lima"),
            ["The answer is (B).", r"\boxed{\textbf{(B)}}", "B - the river"],
            ["The Seine (A)", "The Seine, Texas", "A. The Seine", "(B) (C)"],
        ),
        (("No", "Yes"), ["Yes, it is hearsay.", "Yes (B)"], ["Yes, or no", "No, yes", "Yes, no"]),
        (("Red", "Red or blue", "Red or blue only"), ["B. Red or blue, as seen"], ["B. Red"]),
        (("B. subtilis", "Yeast"), ["B"], ["B. subtilis"]),
        (("12", "1.5", "5"), ["B. $1.50"], ["B. 5", "B. 12"]),
    ],
)
def test_words_beside_a_choice(choices, right, wrong):
    task = question("B", "", choices=choices)
    assert [answer for answer in right + wrong if is_right(answer, task)] == right


def test_words_beside_a_number():
    right = ["$18/day", "US$18", '"18"', "18 ✅", "18 left over", "She has left over 18"]
    wrong = ["over 18", "under $18", "up to 18", "18 hundredths", "18 tenths", "18/x", "18/pi"]
    right += ["18 (9 eggs × $2)", "$18 (20 - 2).", "Eighteen", "18 m"]
    wrong += ["18 M", "$18B", "18 (or 9 + 10)", "18 (19)", "19 (9 × 2 = 18)", "eighteen or so"]
    assert misgraded("number", "18", right, wrong) == []


@pytest.mark.parametrize(
    "ending",
    [
        *("### Answer\n{}", "**Final Answer**\n\n**{}**", "Correct answer: {}", "#### {}"),
        *("The correct answer is:\n\n{}", "<answer>\n{}\n</answer>", "(Answer: {})"),
        *("$$\\text{{Answer: }} {}$$", "Answer: 7\n\n### Answer\n{}"),
    ],
)
async def test_other_labels(ending):
    task, text = question("18", "number"), f"Nine twice, less 0.\n\n{ending}"
    assert (await grade(task, text.format(18))).outcome == "pass"
    assert (await grade(task, text.format(19))).reason == "wrong answer"


@pytest.mark.parametrize(
    ("matching", "key", "right", "wrong"),
    [
        (
            "number",
            "0.75",
            ["3/4 (0.75)", "0.75 (75%)", "0.75, or 75%", "0.75 = 3/4 = 75%", "3/4 ≈ 0.8", "~0.75"],
            ["0.75 or 0.8", "0.75 (57%)", "0.74 ≈ 0.7", "3/4 (0.9)", "0.75 ≈ 1", "0.75 (-0.8)"],
        ),
        (
            "number",
            "-2/3",
            ["-2/3 ≈ -0.67", "x = -2/3 = -0.666...", "-2/3 (about -66.7%)", "-2/3 — the slope"],
            ["-0.67", "-2/3 ≈ 0.67", "-2/3 ≈ -0.65", "-0.667 ≈ -0.67", "-2/3 ≈ -6.7e-3"],
        ),
        ("number", "0.33", [], ["1/3 ≈ 0.33", "1/3 (0.33)"]),
        (
            "number",
            "18",
            ["18 wrong answers", "18 more apples", "18 dollars ($18)"],
            ["18, no wait", "18, wrong", "18, but maybe less", "18 and up", "—18"],
        ),
        (
            "math",
            r"\frac{\sqrt{2}}{2}",
            [r"$\frac{\sqrt2}{2}$ (approximately 0.71)", "sqrt(2)/2 = 0.7071...", "0.707 (√2/2)"],
            [r"\sqrt2 \approx 0.707", "√2/2 or 0.7", "√2/2 (1.41)", "0.7071 (0.71)"],
        ),
        ("math", r"3\pi", ["3π cm² (≈ 9.42 cm²)", r"The area is $3\pi$."], [r"It is not $3\pi$"]),
        ("math", "x+1", [], ["(x+1) (1+x)", "x+1 (0.5)"]),
        (
            "math",
            "8",
            [r"So $x = \boxed{8}$ apples", r"$\boxed{8}$!", r"\boxed{8}^\circ", r"\boxed{8}/day"],
            [r"\boxed{8} or 9", r"not \boxed{8}", r"-\boxed{8}", r"2\boxed{8}", r"\boxed{8}\pi"],
        ),
        ("math", "8", [], [r"\frac{\boxed{8}}{3}", r"\sqrt{\boxed{8}}", r"\boxed{8}^2"]),
    ],
)
def test_an_answer_that_says_more_than_its_value(matching, key, right, wrong):
    assert misgraded(matching, key, right, wrong) == []


def test_ruling_a_choice_out_is_not_hedging():
    task = question("B", "", choices=("Rome", "Paris", "Lima"))
    right = ["B, not A", "B. Paris (not Rome)", "Paris, rather than Lima", "B. Paris is not hot"]
    wrong = ["A, not B", "B, not B", "B, not A or maybe A", "B) is not right", "B, no", "B, else c"]
    assert [answer for answer in right + wrong if is_right(answer, task)] == right


@pytest.mark.parametrize(("key", "matching"), [("18", "number"), ("18", ""), ("Ur", "text")])
async def test_a_closing_sentence_or_a_box_is_an_answer_unless_it_is_denied(key, matching):
    task = question(key, matching)
    for ending in (f"So the answer is {key}.", rf"So we get $\boxed{{{key}}}$."):
        assert (await grade(task, f"Let me see.\n{ending}")).outcome == "pass"
    denied = await grade(task, f"Let me see.\nI don't think the answer is {key}.")
    assert denied.reason == "no answer"


@pytest.mark.parametrize(
    ("task", "right", "wrong"),
    [
        (
            question("5", "number"),
            [r"It is $\boxed{5}$, not $\boxed{4}$.", r"\boxed{10/2} or \boxed{5}"],
            [r"\boxed{4} or \boxed{5}", r"\boxed{4}, not \boxed{5}", r"So $x \neq \boxed{5}$."],
        ),
        (
            question("5", ""),
            [r"300 s, or \boxed{5} minutes", r"\boxed{4} was a slip, so \boxed{5}, \boxed{5}"],
            [r"$x = \boxed{4}$ or maybe $x = \boxed{5}$", r"It can't be \boxed{5}."],
        ),
        (
            question("5", "number"),
            ["Since 4 is not prime the answer is 5.", "It is not hard to show the answer is 5."],
            ["I don't really think the answer is 5.", "It is wrong that the answer is 5."],
        ),
        (
            question("5", "text"),
            ["It is not true, so the answer is 5."],
            ["I cannot say the answer is 5.", "Suppose the answer is 5"],
        ),
        (
            question("B", "", choices=("11", "12", "13")),
            [r"\boxed{12} or \boxed{B}"],
            [
                r"\boxed{A} or \boxed{B}",
                r"\boxed{A} \text{ and } \boxed{B}",
                r"\boxed{A}, \boxed{B}",
            ],
        ),
        (
            question("5", "math"),
            [r"Answer: $\boxed{5}$ (since 6 is not prime)", r"Answer: Red or blue is \boxed{5}"],
            [r"Answer: $x \neq \boxed{5}$", r"Answer: It is 4 or \boxed{5}, since 6 is even"],
        ),
    ],
)
async def test_a_box_or_sentence_is_judged_by_the_words_that_bear_on_it(task, right, wrong):
    grades = {text: await grade(task, f"Let me see.\n{text}") for text in right + wrong}
    assert [text for text, found in grades.items() if found.outcome == "pass"] == right
