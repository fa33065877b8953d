"""The user's own wording, with placeholders in braces."""

import re
from collections.abc import Mapping, Sequence

from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.fingerprint import fingerprint

QUESTION_PLACEHOLDERS = ("moment", "framing", "event", "step", "budget")
SYSTEM_PLACEHOLDERS = ("default", "budget")

_BRACES = re.compile(r"\{\{|\}\}|\{(\w+)\}|[{}]")
_LABEL_WORDS = 3
_LABEL_LETTERS = 20


def check_template(name: str, text: str, known: Sequence[str]) -> None:
    if text and not text.strip():
        raise InputError(f"The template for {name} is blank", "Write it, or leave it out.")
    for found in _BRACES.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        where = f"The template for {name} has"
        if found[0] in ("{", "}"):
            raise InputError(
                f"{where} a stray {found[0]} on its line {line}",
                "Write a placeholder as {budget}, and a brace of your own twice.",
            )
        if found[1] and found[1] not in known:
            names = [f"{{{one}}}" for one in known]
            raise InputError(
                f"{where} the unknown placeholder {found[0]} on its line {line}",
                f"{did_you_mean(found[0].lower(), names)}Choose from {', '.join(names)}.",
            )


def placeholders_in(text: str) -> set[str]:
    return {found[1] for found in _BRACES.finditer(text) if found[1]}


def fill(text: str, values: Mapping[str, object]) -> str:
    def value(found: re.Match[str]) -> str:
        return str(values[found[1]]) if found[1] else found[0][0]

    return _BRACES.sub(value, text).strip()


def template_label(templates: Mapping[str, str]) -> str:
    """Label templates by their first words and a hash, since two may begin alike."""
    words = re.findall(r"[^\W_]+", _BRACES.sub(" ", " ".join(templates.values())).lower())
    opening = "-".join(words[:_LABEL_WORDS])[:_LABEL_LETTERS]
    return f"{opening}-{fingerprint(templates)[:8]}".lstrip("-")
