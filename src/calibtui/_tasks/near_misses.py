"""Whether a short answer is so close to the key that only a person can judge it."""

import re
import unicodedata
from collections import Counter
from difflib import SequenceMatcher

_SMALL_WORDS = {"a", "an", "the", "of", "and", "in", "on", "at", "to", "for"}
_ALIKE = 0.75  # of two spellings: "Ottowa" and "Ottawa" share 0.83, "Rome" and "Rone" 0.75
_LONGEST = 200  # characters


def is_near_miss(answer: str, key: str) -> bool:
    """A part of the key, the key with more words, its initials, or another spelling of it.

    >>> [is_near_miss(one, "Pacific Ocean") for one in ("Pasific", "Atlantic Ocean")]
    [True, False]
    """
    if len(answer) > _LONGEST:
        return False
    fewer, more = sorted((_words(answer), _words(key)), key=len)
    numbers = [Counter(filter(str.isdigit, words)) for words in (fewer, more)]
    if not fewer or (numbers[0] - numbers[1] and numbers[1] - numbers[0]):
        return False
    if all(map(str.isdigit, fewer + more)):  # "-3.5" is not nearly "3.5"
        return False
    whole, initials = "".join(fewer), [word[0] for word in more]
    return (
        all(any(_alike(word, other) for other in more) for word in fewer)
        or all(word in initials or word in more for word in fewer)
        or whole == "".join(initials)
        or any(_spelt_alike(whole, "".join(more[start:])) for start in range(len(more)))
    )


def _words(text: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", text.casefold())
    words = re.findall(
        r"[^\W\d_]+|\d+", "".join(c for c in letters if not unicodedata.combining(c))
    )
    return [word for word in words if word not in _SMALL_WORDS] or words


def _alike(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    is_part = len(short) >= 3 - (not short.isascii()) and short in long
    return is_part or _spelt_alike(one, other)


def _spelt_alike(one: str, other: str) -> bool:
    return SequenceMatcher(None, one, other).ratio() >= _ALIKE
