"""Separate a model's reasoning from what it says, in a stream or in a stored reply."""

import re
from itertools import count

from calibtui._core.messages import Fragment

_NAME = r"(?:[a-z]{1,9}[:_])?(?:think(?:ing)?|thoughts?|reasoning|scratchpad)"
_TAG = re.compile(
    rf"(?P<close>[<\[◁]\|?/{_NAME}\|?[>\]▷]|<\|end_(?:of_)?{_NAME}\|>|<channel\|>"
    r"|<\|channel\|>final<\|message\|>|assistantfinal|\[begin final response\])"
    rf"|[<◁]\|?(?:(?:begin|start)_(?:of_)?)?{_NAME}\|?[>▷]|\[think(?:ing)?\]"
    r"|<\|channel>thought|<\|channel\|>analysis<\|message\|>",
    re.I,
)
_LONGEST_TAG = 32
_MAY_BE_A_TAG = re.compile(r"(?:[<◁][\w|/:<>]*|\[[\w/ ]*)\Z")
_SPECIAL_TOKEN = re.compile(
    r"<\|start\|>assistant|<[|｜][\w▁]{1,40}[|｜]>|<(?:end_of_turn|eos|turn\||/s)>"
    r"|\[END FINAL RESPONSE\]"
)
_MOST_TAGS = 200  # a reply with more is stuck in a loop, so the rest are not examined


def without_reasoning(reply: str) -> str:
    """Remove reasoning and special tokens from a reply. Every reader of replies starts here.

    >>> without_reasoning("[THINK]A? No.[/THINK]Answer: <|begin_of_box|>B<|end_of_box|>")
    'Answer: B'
    """
    splitter = ThinkSplitter()
    splitter.feed(reply.replace("\r\n", "\n"))
    splitter.flush()
    text, seen = splitter.text, count()

    def unless_quoted(token: re.Match[str]) -> str:
        return token[0] if next(seen) < _MOST_TAGS and _is_quoted(text[: token.start()]) else ""

    return _SPECIAL_TOKEN.sub(unless_quoted, text)


class ThinkSplitter:
    """Sorts a stream into text and reasoning. All after an unclosed tag is reasoning."""

    def __init__(self) -> None:
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._held = ""
        self._inside = self._tagged = self._has_spoken = self._quoted = False
        self._tags = 0

    @property
    def text(self) -> str:
        return "".join(self._text)

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning)

    def feed(self, piece: str) -> list[Fragment]:
        fragments: list[Fragment] = []
        text, start = self._held + piece, 0
        for tag in _TAG.finditer(text):
            fragments += self._add(text[start : tag.start()])
            start = tag.end()
            if self._inside:
                self._inside = not tag["close"]
            elif self._at_quoted_tag():
                fragments += self._add(tag[0])
            elif not tag["close"]:
                self._inside = self._tagged = True
                if not self._has_spoken:
                    self._text.clear()
            else:
                # The chat template opened the tag, so all that came before was reasoning.
                self._reasoning += self._text
                self._text, self._tagged, self._has_spoken = [], True, False
        unfinished = _MAY_BE_A_TAG.search(text, max(start, len(text) - _LONGEST_TAG))
        cut = unfinished.start() if unfinished else len(text)
        self._held = text[cut:]
        return fragments + self._add(text[start:cut])

    def flush(self) -> list[Fragment]:
        held, self._held = self._held, ""
        return self._add(held)

    def _at_quoted_tag(self) -> bool:
        self._tags += 1
        if self._tags <= _MOST_TAGS:
            self._quoted = _is_quoted(self.text)
        return self._quoted

    def _add(self, piece: str) -> list[Fragment]:
        if self._tagged and not (self._inside or self._text):
            piece = piece.lstrip("\r\n")
        if not piece:
            return []
        if self._inside:
            self._reasoning.append(piece)
            return [Fragment("reasoning", piece)]
        self._text.append(piece)
        self._has_spoken = self._has_spoken or not piece.isspace()
        return [Fragment("text", piece)]


def _is_quoted(before: str) -> bool:
    """Whether a tag after this text is part of code or of a quotation, and so is not markup."""
    line = before.rpartition("\n")[2]
    return (
        len(re.findall(r"^[ \t]*(?:```|~~~)", before, re.MULTILINE)) % 2 == 1
        or before.count("<tool_call>") > before.count("</tool_call>")
        or line.replace("```", "").count("`") % 2 == 1
        or (line.count('"') % 2 == 1 and not line.rpartition('"')[0][-1:].isdigit())  # inches
        or re.search(r"[\s(\[=]r?'$", line[-3:]) is not None
    )
