"""Turns data into words that are safe to show and consistent everywhere."""

import re
from collections.abc import Sequence
from datetime import datetime
from string import ascii_uppercase

from calibtui._core.keys import mask_keys

# C0 and C1 controls except tab and newline, line separators, bidi overrides, lone surrogates.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def _stand_in(match: re.Match[str]) -> str:
    code = ord(match.group())
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def printable(text: str) -> str:
    """Replace every control character with a visible one, such as ␛."""
    return _UNSAFE.sub(_stand_in, text.replace("\r\n", "\n")).expandtabs(4)


def one_line(text: str, limit: int = 400) -> str:
    line = " ".join(printable(text[: limit * 4]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def percent(fraction: float | None) -> str:
    """Format as a whole percentage, but never round a doubt to 0% or 100%."""
    if fraction is None:
        return "–"
    return stated_percent(fraction) if min(fraction, 1 - fraction) <= 0.0051 else f"{fraction:.0%}"


def stated_percent(fraction: float | None) -> str:
    """Format a forecast as it was given, so that 72.5% stays 72.5%."""
    if fraction is None:
        return "–"
    fraction = round(fraction, 12)  # a sum of weights can fall a hair short of 1
    if 0 < min(fraction, 1 - fraction) < 0.00051:
        return "<0.1%" if fraction < 0.5 else ">99.9%"
    return f"{round(fraction * 100, 1):g}%"


def points(difference: float) -> str:
    rounded = round(difference * 100)
    return f"{rounded:+d}".replace("-", "−") if rounded else "0"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:.2f}"


def compact(number: int) -> str:
    if number < 1000:
        return str(number)
    return f"{number / 1000:.1f}k" if number < 999_950 else f"{number / 1e6:.1f}M"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def headline(prompt: str, *markers: str) -> str:
    """Return the first words of a task, after whichever marker ends its harness's preamble."""
    for marker in markers:
        prompt = prompt.partition(marker)[2] or prompt
    return one_line(mask_keys(prompt.strip().partition("\n")[0][:2000]), 80)


def size_of(text: str) -> str:
    return counted(len(text.strip().splitlines()), "line") if text.strip() else "no output"


def listed(words: Sequence[str], most: int | None = 3) -> str:
    """Join words, as in "a, b, c and 4 others"."""
    if most and len(words) > most + 1:
        words = [*words[:most], counted(len(words) - most, "other")]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def lettered(choices: Sequence[str]) -> dict[str, str]:
    """Key a question's choices by A, B, C and so on."""
    return dict(zip(ascii_uppercase, choices, strict=False))


def with_choices(question: str, choices: Sequence[str]) -> str:
    lines = (f"{letter}. {choice}" for letter, choice in lettered(choices).items())
    return "\n\n".join([question, "\n".join(lines)]).strip()


def local_time(stamp: str) -> str:
    try:
        return datetime.fromisoformat(stamp).astimezone().strftime("%d %b %H:%M")
    except (ValueError, OverflowError):
        return ""
