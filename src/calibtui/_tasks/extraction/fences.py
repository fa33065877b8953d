"""The fenced blocks of a reply, however loosely they are fenced."""

import re
from typing import NamedTuple

from calibtui._files.fields import parse_python
from calibtui._tasks.extraction.syntax import (
    STARTS_CODE,
    dedented,
    indent_of,
    parsed,
)

_OPENING = re.compile(r"(?P<before>[^`]*?)(?P<fence>`{3,}|~{3,})[ \t]*(?P<tag>[^`]*)")
_MOST_TRIES = 100  # at closing one block: each parses all of it, and a looping reply has thousands


class Block(NamedTuple):
    code: str
    tag: str
    closed: bool


def fenced_blocks(text: str) -> list[Block]:
    blocks = []
    lines = iter(text.split("\n"))
    for line in lines:
        if single := re.fullmatch(r"\s*```(?:python\s)?([^`]+)```\s*", line):
            blocks.append(Block(single[1].strip(), "", True))
            continue
        opening = _OPENING.fullmatch(line.rstrip())
        if opening is None:
            continue
        before, fence, tag = opening.groups()
        if before.strip() and not (fence[0] == "`" and re.fullmatch(r"[\w+]*", tag)):
            continue  # prose that mentions a fence
        margin = indent_of(line)
        quoted = before.strip() == ">"
        body: list[str] = []
        closed, tries = False, 0
        if STARTS_CODE.match(tag):
            body, tag = [tag], ""
        for inner in lines:
            if quoted:
                inner = re.sub(r"^\s*> ?", "", inner)
            rest = inner.rstrip().rstrip(fence[0])
            may_close = inner.rstrip().endswith(fence)
            tries += may_close
            if may_close and tries <= _MOST_TRIES and not _inside_string(body):
                if not rest.strip():
                    closed = True
                    break
                if (
                    fence[0] == "`"
                    and "#" not in rest
                    and parsed(dedented("\n".join([*body, rest])))
                ):
                    body.append(rest)
                    closed = True
                    break
            body.append(inner)
        if all(inner.startswith(margin) for inner in body if inner.strip()):
            body = [inner.removeprefix(margin) for inner in body]
        blocks.append(Block("\n".join(body) + "\n", tag.strip(), closed))
    return blocks


def _inside_string(body: list[str]) -> bool:
    """Whether a fence belongs to an example in a docstring, or to some other long string."""
    code = "\n".join(body)
    if not any(code.count(quotes) % 2 for quotes in ('"""', "'''")):
        return False
    try:
        parse_python(dedented(code))
    except SyntaxError as error:
        return "unterminated triple-quoted" in str(error)
    return False
