"""Errors meant for the user: each is one line that names the cause and the remedy."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

KEY_START = (
    r"(?<![\w-])(?:sk-|AIza|gsk_|hf_|xai-|glpat-|npm_|pypi-|xox[abeprs]-|[rs]k_(?:live|test)_)"
)
# Long, and with a digit, so that no ordinary name is taken for one.
_PASTED_KEY = re.compile(KEY_START + r"(?=[\w-]*\d)[\w-]{28,}")
_LONGEST = 500  # characters in a cause, or in a hint
_EXTRAS = {  # as in pyproject.toml
    "local": "'torch>=2.6,<3' 'transformers>=5.27,<6'",
    "report": "'matplotlib>=3.9,<4'",
    "math": "'math-verify>=0.9,<0.10'",
    "parquet": "'pyarrow>=17'",
    "cluster": "'distributed>=2026.11'",
}


class CalibError(Exception):
    """Something outside our control failed: a provider, the machine, the database."""

    def __init__(self, cause: str, hint: str = "") -> None:
        # Errors quote what was typed, and a key can be pasted in the wrong place.
        cause, hint = (_PASTED_KEY.sub("[key]", words) for words in (cause, hint))
        super().__init__(cause, hint)
        self.cause, self.hint = _shortened(cause), _shortened(hint)

    def __str__(self) -> str:
        if not self.hint:
            return self.cause
        stop = "" if self.cause.endswith("?") else "."
        return f"{self.cause.rstrip('.')}{stop} {self.hint}"


def _shortened(words: str) -> str:
    """Cut to one line of bounded length, since it may quote any input. Both ends are kept."""
    line = " ".join(words.split())
    half = _LONGEST // 2
    return line if len(line) <= _LONGEST else f"{line[:half]} … {line[-half:]}"


class InputError(CalibError):
    """The user gave us something we cannot use. The command line exits with status 2."""


class StoreError(CalibError):
    """The database cannot be read or written."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence naming the nearest known word, with a trailing space, or nothing."""
    nearest = get_close_matches(word, list(known), n=1)
    return f"Did you mean {nearest[0]}? " if nearest else ""


def refuse_pasted_key(model: str) -> None:
    """Refuse a model's name that holds a key, since the name is stored and exported."""
    if _PASTED_KEY.search(model):
        raise InputError(
            "The model's name looks like an API key",
            "Name the model as PROVIDER/ID, and put the key in the environment or in .env.",
        )


def to_install(extra: str) -> str:
    """Name an extra's own packages, since our name on an index would be a stranger's."""
    return f"In calibtui's environment, run pip install {_EXTRAS[extra]}"
