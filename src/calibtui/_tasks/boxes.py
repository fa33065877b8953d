r"""What a reply puts in \boxed{…}."""

import re
from typing import NamedTuple

_START = re.compile(r"\\(?:boxed|fbox)\s*(?:\{|(?<=\s)([^${}\s]+)\$)")
_PADDING = r"(?:[\s$*}]|\\[()\[\],;]|\\quad|\\text\{)*"
_RULES_OUT = re.compile(
    rf"(?:\bnot|\bcannot|n['’]t|\brather than|\binstead of|≠|\\neq?)(?: be)?{_PADDING}\Z", re.I
)
_JOINT = re.compile(
    rf"{_PADDING}(?:,|,? ?(or|and)(?: maybe| perhaps)?|){_PADDING}(?:[a-z] ?={_PADDING})?", re.I
)
# Beside one of these, a box holds only a part of a formula, or one guess among several.
_PART_BEFORE = re.compile(
    rf"(?:\S ?[-+/^]|\d|frac\{{|sqrt\{{|\\(?:cdot|times|pi|pm)) ?\Z|(?:-|\d\$? or {_PADDING})\Z"
)
_PART_AFTER = re.compile(
    r" ?(?:[-+/^](?! ?[a-z]{2}|\{?\\circ)|\d|\\(?:cdot|times|sqrt|pi|pm|d?frac)(?![a-z]))"
    rf"|{_PADDING}[,(]? ?(?:\?|(?:if|unless|maybe|perhaps|is wrong|or(?! {_PADDING}\\boxed))\b)"
)
_MOST_BOXES = 8
_NEAR = 40  # characters


class Box(NamedTuple):
    before: str
    inside: str
    after: str


def last_box(text: str) -> Box | None:
    """None if there is none, or the last is never closed."""
    *_, start = None, *_START.finditer(text)
    if start is None:
        return None
    before, rest = text[: start.start()], text[start.end() :]
    if start[1]:
        return Box(before, start[1], f"${rest}")
    depth = 1
    for brace in re.finditer(r"\\.|[{}]", rest):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return Box(before, rest[: brace.start()].strip(), rest[brace.end() :])
    return None


def boxed(text: str) -> str | None:
    box = last_box(text)
    return box.inside if box else None


def boxed_answer(text: str) -> str | None:
    """The last box that is not ruled out, with any listed beside it, so hedging gains nothing.

    It is empty if the box is not the whole answer, and None if there is no box.
    """
    parts: list[str] = []
    for _ in range(_MOST_BOXES):
        if (box := last_box(text)) is None:
            break
        text, before, after = box.before, box.before[-_NEAR:], box.after[:_NEAR]
        if _RULES_OUT.search(before):
            if parts:
                break
        elif not parts:
            if _PART_BEFORE.search(before) or _PART_AFTER.match(after.partition("\n")[0]):
                return ""
            parts = [box.inside]
        elif not (
            joint := len(box.after) <= _NEAR and "\n" not in after and _JOINT.fullmatch(after)
        ):
            break
        elif box.inside not in parts:
            parts[:0] = box.inside, f" {joint[1]} " if joint[1] else ", "
    return "".join(parts) or None
