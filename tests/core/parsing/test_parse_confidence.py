import json
import runpy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.shared import DATA, ROOT, needs_shared_data

from calibtui._core.errors import InputError
from calibtui._core.parsing.confidence import parse_confidence

READABLE = {
    "0%": 0, "1%": 0.01, "100%": 1, "72,5 %": 0.725, "7%": 0.07, "0.5%": 0.005,
    "0.85": 0.85, "1": 0.01, "0": 0, "85.": 0.85, "85/100": 0.85, "8 out of 10": 0.8,
    "About 85 percent.": 0.85, "85%\n\nIt is routine.": 0.85, "85% - it is routine": 0.85,
    "It is routine.\n\n85%": 0.85,
    "As GPT-4, I'd say 85%": 0.85,
    "Chance (step 3): 80%": 0.8,
    "**Likelihood:** 72.5%. **Decision:** yes": 0.725,
    "Decision: yes, Confidence: 60%": 0.6,
    "Confidence: 85": 0.85, "CONFIDENCE = 85": 0.85, "Confidence: ~85%": 0.85,
    "Confidence - 85%": 0.85, "Confidence: [85]": 0.85, "Confidence: High (85%)": 0.85,
    "Confidence (0-100): 85": 0.85, "Confidence (%): 85": 0.85,
    "\ufeffConfidence:\u00a085\u202f%\r\nEasy.": 0.85,
    "## Confidence\n\n**85%**": 0.85, "- **Confidence**: `85%`": 0.85,
    "| Confidence | 85% |": 0.85, "1. Confidence: 85%\n2. Reason: easy": 0.85,
    "Probability of success: 0.4": 0.4, "P(success) = 0.4": 0.4,
    "Probability of failure: 20%\nProbability of success: 80%": 0.8,
    "Previous confidence: 90%\nConfidence: 60%": 0.6,
    r"$\boxed{85\%}$": 0.85, r"\textbf{Confidence:} \(85\,\%\)": 0.85,
    r"Confidence: $\frac{3}{4}$": 0.75,
    '{"confidence": 85}': 0.85, '{"confidence":1}': 0.01, "{'confidence': '85%'}": 0.85,
    "{confidence: 85}": 0.85, '{"confidence_score": 85,}': 0.85,
    '```json\n{"reason": "covers 90% of cases", "confidence": 85}\n```': 0.85,
    '{"reason": "a "quoted" word", "confidence": 85, "more': 0.85,
    "```\nConfidence: 85%\n```": 0.85, "<confidence>\n85\n</confidence>": 0.85,
    "Confidence: eighty-five percent": 0.85, "I am one hundred percent sure.": 1,
    "ninety-nine point five per cent": 0.995, "Confidence: nine out of ten": 0.9,
    "Confidence：８５％": 0.85, "٨٥٪": 0.85, "Confidence: 1 in 4": 0.25,
    "I'm 85% confident.": 0.85, "I am 85% sure that my solution will pass.": 0.85,
    "There is a 70% chance that I solve this.": 0.7,
    "I estimate a 70% probability of success.": 0.7,
    "My confidence in this answer is 0.9, as it is simple.": 0.9,
    "My confidence is 0.9 or 90%.": 0.9, "I am highly confident (90%).": 0.9,
    "I'd put my chances at about 60%.": 0.6, "I'd give it 8/10.": 0.8,
    "On a scale of 0 to 100, I'd say 85.": 0.85,
    "0% means certain failure and 100% means certain success.\nConfidence: 65%": 0.65,
    "Reply with `Confidence: NN%`.\nConfidence: 65%": 0.65,
    "I'm not 100% sure, but I'd say 80%.": 0.8,
    "It covers 90% of cases, so I am 75% confident.": 0.75,
    "In Python 3.11 (2022) this is easy. Confidence: 95%": 0.95,
    "```python\nconfidence = 0.3\n```\nConfidence: 80%": 0.8,
    "<think>maybe 20%</think>90%": 0.9, "Confidence: 20%</think>Confidence: 90%": 0.9,
    "Confidence: 90%\n<think>Confidence: 20%": 0.9,
    "Confidence: 90%. Actually, make that 70%.": 0.7, "I'd say 90%. Wait, no, 60%.": 0.6,
    "Confidence: 90%\nFinal confidence: 60%": 0.6, "Confidence: 80%\nConfidence: 0.8": 0.8,
    "Confidence: 90%\nWait, I missed a case.\nConfidence: 60%": 0.6,
    "Confidence: 90%\nConfidence: 60%": 0.6, "I'm 90% sure. I'm 60% sure.": 0.6,
    "Confidence: 80-90%": 0.85, "Confidence: 80% to 90%": 0.85, "Confidence: 0.8–0.9": 0.85,
    "I am between 70% and 80% sure.": 0.75, "I'm 50-70% confident.": 0.6, "I'd say 7-8/10.": 0.75,
    "I'm fairly confident, about 80%.": 0.8, "It may fail on ties, so I'd say 60%.": 0.6,
}  # fmt: skip

UNREADABLE = [
    "", "no idea", "150%", "-5%", "101", "1.0", "1.", "1,000", "2024", "3.11.2", "11/10", "5/0",
    "Confidence: 150%", "Confidence: -20%", "Confidence: −20%", "Confidence: 1e2",
    "Confidence: 8 5%", "Confidence: 85‰", "Confidence: 5²", "two hundred percent",
    "Confidence: NN%", "Confidence: high", "Confidence: 3 tests still fail",
    "Confidence:\n1. Read the task\n2. Solve it", "Confidence: high\n90% of it is done.",
    "Confidence: 60-90%", "Confidence: 90%–80%", "Confidence: 1-10", "Confidence: 60 or 70",
    "My confidence went from 60% to 80%.", "I'm 50-71% confident.", "42\nThat is the answer.",
    "I am confident, since coverage is 95%.", "My confidence is high: 90% of the tests pass.",
    "fifty-fifty", "Confidence: 50/50",
    "Confidence: 80%, maybe 70%", "Confidence: 90% -> 60%", "Confidence: 7 or 8 out of 10",
    "Confidence: >90%", "Confidence: 90%+", "Confidence: at least 90%", "I'm over 90% sure.",
    "Confidence: 90% or more", "I am not 100% sure.", "I can't be 100% certain.",
    "I'm less than 50% confident.", "I wouldn't say 90%.", "Am I 100% sure? No.",
    "I am far from 100% sure.", "Nothing is 100% certain.", "I am almost 100% sure.",
    "There is a 20% chance of failure.", "Failure probability: 20%", "Chance of failing: 20%",
    "I'm 90% sure this will fail.", "I am 90% confident that it won't pass.",
    "Confidence: 90% that it fails", "Probability (failure): 20%", "Uncertainty: 20%",
    "The chance of failure? I'd say 20%.", '{"failure_probability": 20}',
    "I will fail with 90% probability.", "Risk of failure:\n20%", "I'm 90% sure: it will fail.",
    "It will fail, I'm 90% sure.", "Chance of failure - probability: 20%",
    "This covers 90% of cases.", "I'd say 90% of the tests are easy.", "Coverage: 90%",
    "90% of solutions pass.", "I am 95% sure the file is called cache.py.",
    "The 95% confidence interval is wide.", "Confidence interval: 95%",
    "There is a 99% chance that the first test passes.", "3/10 tests pass.", "Tests passed: 8/10",
    "A coin has a 50% chance.", "How many edge cases? I'd say 3.", "The answer is 42.",
    "Answer: 42", "I'd guess 42.", "1. Parse\n2. Sort", "1\n2\n3",
    "On a scale of 0 to 100, how confident are you?", "0% means certain failure.",
    "Confidence: 0-100", "For example, Confidence: 50%", 'Use the format {"confidence": 50}',
    "On a scale of 1 to 10, I'd say 8.", "Confidence (1-10): 8", "Confidence: 4 (on a 1-5 scale)",
    "If the tests are simple, I'm 90% sure.", "Confidence: 90% if the input is sorted",
    "Earlier I was 90% sure.", "```python\nconfidence = 0.95\n```", "```\nconfidence = 95",
    "def guess():\n    confidence = 0.95\n    return confidence",
    '```python\nx = {"confidence": 95}\n```', "<think>Confidence: 20%",
    "<think>Confidence: 20%</think>", '{"confidence": 8', '{"confidence": "0',
    '{"confidence": null}', '{"confidence": [80, 90]}',
    "I'd say 70%. With more steps I'd say 90%.", "My odds are 3 to 10.",
    "Confidence: 90%\nProbability: 0.25", "Confidence: 90%\nConfidence: 20-60%",
    "I'd say 80%. There is a 95% chance that it works on short lists.",
    "Confidence: 90%\nOn second thought, I would lower that to 60.",
    "Confidence: 90%\nActually, there is a 50% chance that it works.",
    "Confidence: 0.8 (60%)", "Confidence: 8 (80%)", "Confidence: 30/70",
    "I need 100% certainty.", "I want to be 100% sure.", "I'll check so that I am 100% certain.",
    "I'd use 95% confidence.", "The probability is 1/6.", "Confidence: 9/10 tests pass",
    "Example:\nConfidence: 50%", "Chance of correctly adding a 15% tip is unclear.",
]  # fmt: skip

REASONS = [
    "It covers 90% of cases.",
    "There is a 10% chance of an off-by-one error.",
    "I am 99% sure the algorithm is right, but 2 of the 5 edge cases are unclear.",
    "The final test has a 50% chance of passing.",
    "Actually only 20% of the cases are tricky.",
    "Only 3/10 tests pass now, up from 10%.",
    "I updated the function and coverage is 95%.",
    "The visible tests now pass at 100%.",
    "It may fail on Python 3.8 or 3.9.",
    "100% of the visible tests pass.",
    "My confidence was 40% before the tests ran.",
    "It uses a heap rather than a list, and the limit is set to 10.",
    "Errors are unlikely in 3 lines.",
]


@pytest.mark.parametrize(("text", "expected"), READABLE.items())
def test_reads(text, expected):
    assert parse_confidence(text) == expected


@pytest.mark.parametrize("text", UNREADABLE)
def test_declines(text):
    assert parse_confidence(text) is None


@pytest.mark.parametrize("joint", ["\n", ". ", " - ", "\n\nReason: "])
@pytest.mark.parametrize("reason", REASONS)
def test_numbers_in_the_reason_are_ignored(joint, reason):
    assert parse_confidence(f"Confidence: 85%{joint}{reason}") == 0.85


@pytest.mark.parametrize(
    ("text", "scale", "expected"),
    [
        ("1", 1, 1),
        ("1.0", 1, 1),
        ("0.07", 1, 0.07),
        ("85", 1, None),
        ("85%", 1, 0.85),
        ("1", 10, 0.1),
        ("7.5", 10, 0.75),
        ("0.5", 10, None),
        ("11", 10, None),
        ("On a scale of 1 to 10, I'd say 8.", 10, 0.8),
    ],
)
def test_the_scale_that_was_asked_decides(text, scale, expected):
    assert parse_confidence(text, scale) == expected


@pytest.mark.parametrize("scale", [0, -1, float("nan"), float("inf")])
def test_a_meaningless_scale_is_refused(scale):
    with pytest.raises(InputError, match="top of the range"):
        parse_confidence("5", scale)


def test_values_are_exact_decimals():
    for tenths in range(1000):
        text = f"Confidence: {tenths // 10}.{tenths % 10}%"
        assert parse_confidence(text) == float(f"0.{tenths:03}")


def test_a_small_models_stray_numbers_are_not_read():
    recorded = json.loads(Path(__file__).with_name("small_model_replies.json").read_text())
    for reply in recorded["replies"]:
        assert parse_confidence(reply["text"]) in reply["acceptable"], reply["text"]


PIECES = [
    "Confidence", ": ", '"', "{", "}", "%", "/", ".", ",", "-", " ", "\n", "0", "1", "85", "٣", "²",
    "sure", "I'd say ", " out of ", "<think>", "</think>", "```", "actually ", "hundred", "(", ")",
]  # fmt: skip


@settings(max_examples=250, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join),
    st.sampled_from([1, 10, 100, 0.5]),
)
def test_never_raises_and_stays_in_range(text, scale):
    value = parse_confidence(text, scale)
    assert value is None or 0 <= value <= 1


@pytest.mark.parametrize("filler", ["9", " ", "<think></think>", "{", "confidence of the ", "1 "])
def test_long_replies_are_read(filler):
    assert parse_confidence("Confidence: 85%\nSo " + filler * (200_000 // len(filler))) == 0.85


@needs_shared_data
def test_agrees_with_a_published_parser():
    benchmark = runpy.run_path(str(ROOT / "benchmarks" / "parse_agreement.py"))
    replies = benchmark["read_replies"](DATA / "confidence" / "replies")
    parsed = [reply for reply in replies if reply[1] is not None][::10]
    unparsed = [reply for reply in replies if reply[1] is None]
    counts = benchmark["tally"](parsed + unparsed, scale=1)
    assert counts["differ"] == 0
    assert counts["agree"] >= 0.995 * len(parsed) > 0
    assert counts["recovered"] >= 200
