"""Replies as models really write them: what is read, and what is left for a second ask."""

import json
import runpy
from itertools import islice
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.episodes import CODE
from support.shared import DATA, ROOT, needs_shared_data

from calibtui._core.messages import Message, Reply
from calibtui._core.parsing.confidence import parse_confidence
from calibtui._core.parsing.decision import parse_decision
from calibtui._core.parsing.judgement import parse_judgement
from calibtui._core.parsing.reasoning import ThinkSplitter, without_reasoning
from calibtui._core.parsing.with_answer import split_reply
from calibtui._tasks.grading.extraction import extract_code
from calibtui._tasks.grading.grade import grade_reply
from calibtui._tasks.task import Task

CASES = list(map(json.loads, Path(__file__).with_name("replies.jsonl").read_text().splitlines()))
BLANK = Task(set="made", id="1", kind="question", title="", prompt="Work it out.")
PLANETS = replace(BLANK, answer="B", choices=("Mercury", "Venus", "Earth", "Mars"))
TEN = replace(PLANETS, choices=(*PLANETS.choices, "Io", "Titan", "Ceres", "Eris", "Pluto", "Vesta"))
NUMBER = replace(BLANK, answer="18", matching="number")
MATH = replace(BLANK, answer="5", matching="math")
TEXT = replace(BLANK, answer="Paris", matching="text")


async def result(task, text, stop="end"):
    grade = await grade_reply(task, Reply(Message("assistant", text), stop), None)
    return grade.reason or grade.outcome


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
async def test_replies_that_were_once_misread(case):
    if case["key"] is None:
        assert parse_confidence(case["reply"]) == case["right"]
        return
    task = replace(
        BLANK, answer=case["key"], choices=tuple(case["options"]), matching=case.get("matching", "")
    )
    got = await result(task, case["reply"], case.get("finish_reason", "end"))
    assert got in (["pass"] if case["right"] == "pass" else ["no answer", "truncated"])


TAGS = [
    *((f"<{name}>", f"</{name}>") for name in ("think", "Thinking", "thought", "reasoning")),
    *((f"<{name}>", f"</{name}>") for name in ("seed:think", "mm:think", "longcat_think")),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]
DRAFT = "\nAnswer: B\nConfidence: 20%\nDecision: accept\nJudgement: yes\n"
DRAFT += "```\ndef double(n): 0\n```\n"


@pytest.mark.parametrize(("opening", "closing"), TAGS)
async def test_no_reader_sees_a_draft(opening, closing):
    for text in (f"{opening}{DRAFT}{closing}Hm.", f"{opening}{DRAFT}", f"{DRAFT}{closing}Hm."):
        assert await result(PLANETS, text) == "no answer"
        assert parse_confidence(text) is parse_decision(text) is parse_judgement(text) is None
        assert extract_code(text, CODE) is None
        assert split_reply(text, code=False).confidence == ""
        stream = ThinkSplitter()
        for character in text:
            stream.feed(character)
        stream.flush()
        assert "Answer" in stream.reasoning and "Answer" not in stream.text


def test_tags_in_code_or_quotation_are_text():
    text = 'Strip `</think>` and "[THINK]".\n```python\nEND = """\n<|im_end|></think>\n"""\n```'
    assert without_reasoning(f"{text}<|im_end|>") == text


@pytest.mark.parametrize(
    ("task", "right", "wrong", "unread"),
    [
        (
            TEN,
            [
                "Answer: A\nNo, that forgets the clouds.\nAnswer: B",
                "Answer: A\nActually, the answer is B.",
                "Answer: B\nThe answer is based on its clouds. A common wrong answer is A.",
                "Answer: B. I think that A is the usual mistake.",
                "Answer: B. Mercury is closer, but has no air.",
                "The answer is (B). It is at \\boxed{460} degrees.",
                "The answer is not listed, but the closest is (B).",
                "The **correct answer** is **B) Venus**.",
                "Correct option: B",
                "It is at 460 degrees, which corresponds to option (B).",
                "Therefore, (B) is the correct answer.",
                "**B. Venus**\n\nIts clouds trap the heat.",
                "Its clouds trap the heat.\n\n**B**",
                '```json\n{"answer": "B", "confidence": 90}\n```',
                "Answer:\nB\nExplanation: A is too dry.",
                "<answer>B</answer>",
                "\\boxed{\\text{Answer: B}}",
                "Answer: B<|im_end|>",
                '{\n  "Reasoning": "Or not.",\n  "Answer": "Venus",\n  "Confidence": 0.7\n}',
                "Answer: B\nThe naive answer is A, and the second-best option is (C).",
                "Answer - B Venus",
                "Question: An example.\nAnswer: A\nQuestion: Work it out.\nAnswer: B",
                "Final Answer: The answer is ... B.",
                "Question: Which?\nThe answer is (B).\n\nQuestion: And moons?\nThe answer is (E).",
                "Its clouds are thick, so I choose B.",
            ],
            ["Answer: B\nNo, that forgets the Sun.\nAnswer: A", "The answer is I.", "Answer: Mars"],
            [
                "The answer is (B) and (D).",
                "Answer: B or C",
                "Answer: B. Mercury",
                "Answer: B\nWait, it may be Mercury.",
                "Answer: B. Or maybe it is C.",
                "Answer: B\nIf there were no clouds, the answer would be A.",
                "Answer:\nB. Venus\nC. Earth",
                "The answer is not (B).",
                "The answer is a planet with clouds.",
                "Answer: I do not know",
                "Answer: K",
                "The answer is (B). The answer is (K).",
                "The answer is:\n- **Venus**\n- **Mars**",
                "We can eliminate option B.",
                "The answer is:\n(b) 49 m/s, as found",
                "A. Mercury\nB. Venus",
                "I don't think the answer is (B).",
            ],
        ),
        (
            NUMBER,
            [
                "Answer: eighteen dollars",
                "Answer: x = 18",
                "Answer: 18\n```python\nanswer = 0\n```",
                "Answer: f(2x) = 18",
                "Answer: 9 x 2 = 18",
                "Answer: 18 because 9 eggs sell at $2",
                "Answer: 18. She sells 9 eggs.",
                "The answer is 18. She sells 9 eggs.\nThe answer is correct.",
                "**Final Answer:** **$18**",
                "Nine eggs at two dollars each.\n\n18",
                "Answer: 16\nThat forgot an egg, so \\boxed{18}",
                '{"answer": 18, "unit": "dollars"}',
            ],
            ["Answer: nineteen dollars", "Answer: 18\nAnswer: 19", "Answer: 1/3 ≈ 0.33", "19"],
            [
                "Answer: 2x = 18",
                "Answer: Its square is 18",
                "Answer: 18 or 19",
                "Answer: at least 18",
                "Answer: unknown",
                "So we get 2\\boxed{18}",
                "The answer is 18. Wait, that forgets 2 eggs.",
                "She sells 9 eggs, and each is sold for 2 dollars.",
            ],
        ),
        (
            MATH,
            ["So it is $\\boxed{5}$.", "Answer:\n\\[\n\\frac{10}{2}\n\\]", "The answer is $5$."],
            ["So it is $\\boxed{\\sqrt{5}}$.", "Answer: \\frac{\\pi}{2}", "Answer: 6 apples"],
            [
                "So we get 2\\boxed{5}",
                "Answer: Its square is 5",
                "Answer: 2x = 5",
                "Answer: 5 or 6",
            ],
        ),
        (
            TEXT,
            [
                "It is Paris",
                "Answer: It is Paris.",
                "Answer: Paris. It lies on the Seine.",
                "Answer: Paris\nThe answer is a city on the Seine.",
                "Answer: Rome\nActually, the answer is Paris.",
                "Answer: Answer: _Paris_",
            ],
            ["Answer: Rome", "It is Rome", "Answer: St. Petersburg"],
            [
                "Answer: Paris or Rome",
                "Answer: not Paris",
                "Answer: The seat of the government is Paris",
                "There are many fine cities in France.",
            ],
        ),
    ],
    ids=["choice", "number", "math", "text"],
)
async def test_the_last_clear_statement_counts_and_doubt_is_no_answer(task, right, wrong, unread):
    wanted = dict.fromkeys(right, "pass") | dict.fromkeys(wrong, "wrong answer")
    wanted |= dict.fromkeys(unread, "no answer")
    assert {text: await result(task, text) for text in wanted} == wanted


async def test_a_key_is_not_mistaken_for_a_second_thought():
    assert await result(replace(TEXT, answer="Dr. No"), "Answer: Dr. No.") == "pass"
    assert await result(replace(PLANETS, choices=("Yes", "No")), "Answer: B. No.") == "pass"


async def test_an_expression_counts_where_the_question_asks_for_it():
    assert await result(replace(NUMBER, prompt="Find $a+b$."), "Answer: a + b = 18") == "pass"


@needs_shared_data
def test_published_replies_that_end_on_the_key_pass():
    benchmark = runpy.run_path(str(ROOT / "benchmarks" / "answer_reading.py"))
    path = DATA / "tasks" / "mmlu_pro" / "replies" / "DeepSeek-Coder-V2.zip"
    counts = benchmark["tally"](islice(benchmark["read_replies"](path), 0, None, 20))
    assert counts["of which pass"] == counts["end on the key"] > 250
    assert counts["of those pass"] == 0 < counts["end on another letter"]
