"""What the generators share: seeded choices, and the shape of a generated question."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import TypeVar

from calibtui._tasks.task import Task

T = TypeVar("T")


class Draws:
    def __init__(self, *keys: object) -> None:
        self._seed = "\0".join(map(str, keys))
        self._made = 0

    def below(self, limit: int) -> int:
        self._made += 1
        digest = hashlib.sha256(f"{self._seed}\0{self._made}".encode()).digest()
        return int.from_bytes(digest) % limit

    def between(self, least: int, most: int) -> int:
        return least + self.below(most - least + 1)

    def share(self) -> float:
        return self.below(2**53) / 2**53

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def some(self, options: Iterable[T], count: int) -> list[T]:
        left = list(options)
        return [left.pop(self.below(len(left))) for _ in range(count)]

    def shuffled(self, options: Sequence[T]) -> list[T]:
        return self.some(options, len(options))


def number_question(title: str, prompt: str, answer: int) -> Task:
    key = str(answer)
    return Task(
        set="", id="", kind="question", title=title, prompt=prompt, answer=key, matching="number"
    )


def digits_question(title: str, prompt: str, digits: str) -> Task:
    """Make a question whose key is a row of digits, with or without gaps. Leading zeros count."""
    key, *others = (gap.join(digits) + end for gap in ("", " ", ",", ", ") for end in ("", "."))
    return Task(
        set="",
        id="",
        kind="question",
        title=title,
        prompt=prompt,
        answer=key,
        also_right=tuple(others),
    )
