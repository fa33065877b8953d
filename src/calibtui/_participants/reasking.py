"""How a model is asked again for a judgement, or the parts of a decision, that was unreadable."""

from collections.abc import Sequence
from typing import Any

ASKS = 3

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
