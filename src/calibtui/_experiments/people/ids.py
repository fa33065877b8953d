"""A person's id. However it is typed, one id is one person."""

import re
import unicodedata

from calibtui._core.episode import HUMAN_PREFIX
from calibtui._core.errors import InputError

LONGEST = 40
_HINT = "Use a pseudonym of letters and digits, such as p07. It may also hold - _ and ."
# Unicode counts these as letters or marks, but they draw nothing.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def person_name(typed: str) -> str:
    """`human/ID`, folded so that case, spacing and Unicode form make no second person."""
    plain = "".join(map(_plain, _INVISIBLE.sub("", unicodedata.normalize("NFKC", typed))))
    folded = unicodedata.normalize("NFKC", plain.casefold()).removeprefix(HUMAN_PREFIX)
    if not folded:
        raise InputError("The participant's id is empty", _HINT)
    if len(folded) > LONGEST:
        raise InputError(f"That id has {len(folded)} characters", f"Use {LONGEST} at most.")
    for character in folded:
        if unicodedata.category(character)[0] not in "LMN" and character not in "-_.":
            raise InputError(f"An id cannot hold {character!r}", _HINT)
    if not folded[0].isalnum():
        raise InputError(f"An id cannot begin with {folded[0]!r}", _HINT)
    return HUMAN_PREFIX + folded


def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if character.isspace() or category == "Cf":
        return ""
    return "-" if category == "Pd" or character == "\u2212" else character
