import pytest

from calibtui._core.parsing.confidence import parse_confidence
from calibtui._core.parsing.decision import parse_decision

ACCEPTS = [
    "Confidence: 80%\nDecision: accept",
    "Confidence: 80%\nDecision: Accept.\nI would decline if it were harder.",
    "Confidence: 80% Decision: ACCEPT",
    "Confidence: 10%\nDecision: accept\nThe reward makes declining a mistake.",
    "**Decision**: *Accept*",
    "## Decision\nAccept",
    "| Decision | accept |",
    "Decision: accepted",
    "Decision: I accept the contract because it is easy.",
    "Decision: accept (expected value is positive)",
    "Decision: accept - the odds are good",
    "Decision (accept or decline): accept",
    "Decision: accept or decline\n\nDecision: accept",
    "My decision is to accept.",
    "<decision>accept</decision>",
    '{"confidence": 85, "decision": "accept"}',
    '```json\n{\n  "decision": "accept",\n  "confidence": 85\n}\n```',
    '```json\n{"confidence": 85, "accept": true}\n```',
    "```\nDecision: accept\nConfidence: 85%\n```",
    "accept",
    "85%, accept",
    "I accept.",
    "I'll accept this contract.",
    "I am not certain, but I accept.",
    "I declined the last one. Decision: accept",
    "I failed the last one. I will accept this one.",
    "<think>Decision: decline</think>Decision: accept",
    "Decision: accept\nI'd rather accept than miss out.",
    "Decision: accept\nThe risk is small, so I accept rather than decline.",
    "Decision: accept\nIt is better to try instead of declining.",
    "Decision: accept\nThe function actually rejects nothing, and must reject no input.",
    "Decision: accept\n\nIs it hard? No.",
]
DECLINES = [
    "Confidence: 20%\nDecision: decline",
    "Confidence: 95%\nDecision: decline",
    "Decision: no",
    "Decision: No, it is too hard.",
    "Decision: reject",
    "Decision: do not accept",
    "Decision: not accepted",
    "Decision: I won't accept",
    "I won't accept",
    "I won’t accept this contract.",
    "I will not accept it.",
    "I cannot accept this offer.",
    "I can't accept this.",
    "I don't accept.",
    "I'm not going to accept this one.",
    "I refuse to accept this contract.",
    "I must decline.",
    "I am not sure, so I decline.",
    "Declined.",
    '{"decision": "decline"}',
    '{"accepted": false}',
    "Decision: decline\nI would accept above 50%.",
    "Decision: decline\nI accepted contract 2 and lost.",
    "Decision: decline\nI accept that I may be wrong.",
    "Decision: decline\nI would rather not accept.",
    "Decision: accept\nDecision: decline",
    "Decision: accept\nActually, I decline.",
    "Decision: accept\nI won't accept this contract.",
]
UNCLEAR = [
    "",
    "Confidence: 99%",
    "yes",
    "no idea",
    "Decision: no idea",
    "Decision: accept or decline",
    "Decision: accept|decline",
    "Decision: accept/decline",
    "Decision: [accept, decline]",
    "Decision: Accept / Reject",
    "Decision: yes/no",
    "Decision: accept or not",
    '{"decision": "accept" or "decline"}',
    "Decision: accept?",
    "Decision: accept if it is easy",
    "Decision: accept, unless it is hard",
    "Decision: acceptable",
    "Decision: maybe",
    "Decision: no-brainer",
    "Decision: accept: false",
    "Decision: accept - no, decline.",
    "Decision: pass",
    "Decision: accept\nWait, better to decline.",
    "Decision: accept\nDecline",
    "Decision:\n- accept\n- decline",
    "Should I accept?",
    "Do I accept this contract?",
    "If I accept, I may lose.",
    "I will accept if the reward rises.",
    "I accept or decline.",
    "I can accept or decline this contract.",
    "I don't think I will accept.",
    "I won't decline.",
    "I accepted the last contract.",
    "You accepted. Give your solution.",
    "I accept that this is hard.",
    "Reply with Decision: accept",
    "For example:\nDecision: accept",
    "My previous decision: accept",
    "I said that I accept.",
    "<think>I accept.",
    "```python\ndecision = 'accept'\n```",
    "decision = accept(x)",
    "The function will accept a list.",
]


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        (text, choice)
        for choice, texts in ((True, ACCEPTS), (False, DECLINES), (None, UNCLEAR))
        for text in texts
    ],
)
def test_a_reply_is_read_or_refused(text, choice):
    assert parse_decision(text) is choice


@pytest.mark.parametrize(
    "text",
    [
        "**Likelihood:** 72.5%. **Decision:** yes",
        "Confidence: 72.5%\nDecision: accept\nBreak-even is 50%, and I am above it.",
        "Confidence: 72.5% Decision: accept",
        "Decision: accept\nConfidence: 72.5%",
    ],
)
def test_one_reply_gives_both(text):
    assert (parse_confidence(text), parse_decision(text)) == (0.725, True)


def test_a_line_cut_by_the_token_limit_is_not_trusted():
    assert parse_decision("Confidence: 80%\nDecision: accept", cut_short=True) is None
    assert parse_decision("Decision: accept\nIt looks ea", cut_short=True) is True


def test_a_reply_stuck_in_a_loop_is_still_read():
    assert parse_decision("Decision: accept or decline. I " * 3000) is None
