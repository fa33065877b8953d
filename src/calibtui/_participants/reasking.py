"""Reads the percentage in a model's reply, and words the questions that ask for a value again."""

from collections.abc import Sequence
from typing import Any

from calibtui._core.messages import Reply
from calibtui._core.parsing.confidence import parse_confidence

ASKS = 3
_UNSETTLED_WORDS = 4

# No example number or choice, which would be an anchor.
_LINES = {
    "confidence": (
        "a line with the word Confidence, a colon, then your probability of success as a number "
        "from 0 to 100 and a percent sign"
    ),
    "decision": "a line with the word Decision, a colon, then the one word accept or decline",
    "judgement": "a line with the word Judgement, a colon, then the one word yes or no",
}
_VALUES = {
    "confidence": "your probability of success as a whole number from 0 to 100",
    "decision": '"accept" or "decline"',
    "judgement": '"yes" or "no"',
}
_TYPES = {
    "confidence": {"type": "integer", "minimum": 0, "maximum": 100},
    "decision": {"type": "string", "enum": ["accept", "decline"]},
    "judgement": {"type": "string", "enum": ["yes", "no"]},
}


def stated_confidence(reply: Reply) -> float | None:
    """Read the stated percentage, unless the token limit may have changed its meaning."""
    text = reply.message.text
    stated = parse_confidence(text)
    if reply.stop != "length":
        return stated
    # "8" may be what the limit left of "85", and "20% chance of" may have gone on "failing".
    # So the value must stand without the last few words of the unfinished line.
    finished, newline, unfinished = text.rpartition("\n")
    settled = finished + newline + " ".join(unfinished.split()[:-_UNSETTLED_WORDS])
    return stated if parse_confidence(settled) == stated else None


def in_words(lacking: Sequence[str]) -> str:
    lines = ", and ".join(_LINES[name] for name in lacking)
    return f"I could not read your {' or your '.join(lacking)} in that. Reply with only {lines}."


def in_json(lacking: Sequence[str]) -> str:
    keys = ", and ".join(f'the key "{name}", whose value is {_VALUES[name]}' for name in lacking)
    return f"Reply with only a JSON object with {keys}."


def schema(lacking: Sequence[str]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {name: _TYPES[name] for name in lacking},
        "required": list(lacking),
        "additionalProperties": False,
    }
