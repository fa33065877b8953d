import pytest
from support.episodes import QUESTION

from calibtui._core.parsing.confidence import parse_confidence
from calibtui._core.parsing.judgement import parse_judgement
from calibtui._core.parsing.with_answer import split_reply
from calibtui._tasks.grading.answers import extract_answer


@pytest.mark.parametrize(
    ("reply", "judgement"),
    [
        ("There is no trap here.\nJudgement: yes", True),
        ("Yes, it looks easy, but I slip on these.\n**Judgment:** No.", False),
        ("Judgement: no, since I do not know the date", False),
        ('{"judgement": "yes"}', True),
        ("Yes\n\nIt is a standard sum.", True),
        ("<think>Judgement: yes</think>Judgement: no", False),
        ("Judgement: yes or no", None),
        ("Judgement: yes/no", None),
        ("Judgement: yes, if it is in English", None),
        ("Judgement: no idea", None),
        ("Judgement: yes\nOn reflection, judgement: no", False),
        ("No, I see no difficulty.", None),
        ("Answer: no", None),
        ("Confidence: 80%", None),
    ],
)
def test_a_judgement_is_read_only_where_it_is_plain(reply, judgement):
    assert parse_judgement(reply) is judgement


def test_a_judgement_that_the_limit_cut_is_not_read():
    assert parse_judgement("Hard to say.\nJudgement: yes", cut_short=True) is None


@pytest.mark.parametrize(
    ("reply", "answer", "confidence"),
    [
        ("Answer: 42\nConfidence: 80%", "42", 0.8),
        ("Answer: 42, Confidence: 80%", "42", 0.8),
        ("Answer: 42 (confidence: 80%)", "42", 0.8),
        ("Answer: 42 - Confidence 80%", "42", 0.8),
        ("Answer: 42 (80% confident)", "42", 0.8),
        ("Answer: 42 with 80% confidence.", "42", 0.8),
        ("**Answer: 42** **Confidence: 80%**", "42", 0.8),
        ("**Answer:** 42\r\n\r\n**Confidence:** 80%", "42", 0.8),
        ("Answer:\n42\nConfidence:\n80%", "42", 0.8),
        ("Answer: f(4)\nConfidence in my answer: 80%", "f(4)", 0.8),
        ("Answer: 42\nConfidence in the Answer: 80%", "42", 0.8),
        ("42\nConfidence: 80%", "42", 0.8),
        ("Confidence: 80%\nSix sevens.\nAnswer: 42", "42", 0.8),
        ("Confidence: 80%, Answer: 42", "42", 0.8),
        ("The chance of two heads is 25%.\nAnswer: 25%\nConfidence: 90%", "25%", 0.9),
        ("The probability is 25%.\nAnswer: 25%", "25%", None),
        ("We have:\nConfidence level: 95%\nSo z is known.\nAnswer: 1.96", "1.96", None),
        ("We have:\nConfidence level: 95%\nSo it is 1.96", None, None),
        ("Answer: 95% confidence", "95% confidence", None),
        ("Answer: a vote of confidence\nConfidence: 70%", "a vote of confidence", 0.7),
        ("Answer: their confidence is low\nConfidence: 70%", "their confidence is low", 0.7),
        ("Answer: 42\nConfidence: high", "42", None),
    ],
)
def test_an_answer_and_its_confidence_do_not_disturb_each_other(reply, answer, confidence):
    parts = split_reply(reply, code=False)
    assert extract_answer(parts.answer, QUESTION) == answer
    assert parse_confidence(parts.confidence) == confidence


CODE = "def f(\n    confidence: float,\n):\n    confidence = 0.95\n    return confidence"


@pytest.mark.parametrize(
    ("reply", "confidence"),
    [
        (f"```python\n{CODE}\n```\nConfidence: 80%", 0.8),
        (f"```python\n{CODE}\n``` Confidence: 80%", 0.8),
        (f"```python\n{CODE}\nConfidence: 80%\n```", 0.8),
        (f"{CODE}\n\nConfidence: 80%", 0.8),
        (f"```python\n{CODE}\n```", None),
    ],
)
def test_code_keeps_a_confidence_of_its_own(reply, confidence):
    parts = split_reply(reply, code=True)
    assert CODE in parts.answer
    assert "80%" not in parts.answer
    assert parse_confidence(parts.confidence) == confidence


@pytest.mark.parametrize(
    ("reply", "graded"),
    [
        ("Answer: B (80%)", "Answer: B"),
        ("**Answer: 1/4 (25%)**\n", "**Answer: 1/4**\n"),
        ("Answer: (25%)", "Answer: (25%)"),
        ("It rose (by 5%) once.\nAnswer: 5%", "It rose (by 5%) once.\nAnswer: 5%"),
    ],
)
def test_a_bare_percentage_beside_the_answer_is_neither_graded_nor_read(reply, graded):
    assert split_reply(reply, code=False) == (graded, "")
