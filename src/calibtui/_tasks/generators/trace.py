"""A Python program to run in one's head. Its key is worked out beside its text, without exec.

Each statement in a loop can be undone, so states never merge: the loop cannot settle on a fixed
point that gives the answer away, and a slip is never washed out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from calibtui._tasks.generators.common import Draws, number_question
from calibtui._tasks.task import Task

# By level: the variables, the statements, the turns of the loop, and a prime modulus.
_SHAPES = (
    (2, 1, 1, 0), (2, 2, 1, 0), (3, 3, 1, 0), (2, 2, 2, 11), (2, 2, 3, 13),
    (3, 3, 3, 17), (3, 3, 4, 23), (3, 4, 5, 31), (3, 4, 7, 47), (4, 5, 8, 61),
    (4, 5, 12, 97), (4, 6, 15, 97), (4, 6, 22, 199), (5, 7, 28, 307), (5, 7, 42, 499),
    (5, 8, 55, 997), (6, 9, 75, 997), (6, 10, 100, 4999), (6, 11, 140, 9973), (6, 12, 200, 9973),
)  # fmt: skip
_BRANCHES_FROM, _LIST_FROM = 6, 9
_CELLS = 5

State = dict[str, int]  # the list's cells are under "0", "1" and so on


class _Term(NamedTuple):
    text: str
    value: Callable[[State], int]


class _Statement(NamedTuple):
    lines: list[str]
    run: Callable[[State], None]


def make(level: int, draws: Draws) -> Task:
    variables, count, turns, modulus = _SHAPES[level - 1]
    names = list("abcdef"[:variables])
    state = {name: draws.between(2, max(modulus - 1, 19)) for name in names}
    lines = [f"{name} = {state[name]}" for name in names]
    if level >= _LIST_FROM:
        cells = [draws.below(modulus) for _ in range(_CELLS)]
        state |= {str(index): cell for index, cell in enumerate(cells)}
        lines.append(f"cells = {cells}")
    writer = _Writer(draws, names, modulus, level)
    order = draws.shuffled(names)
    body = [
        writer.statement(order[at % variables], order[at % variables - 1]) for at in range(count)
    ]
    if level >= _LIST_FROM:
        body.insert(draws.between(1, count), writer.exchange())
    written = [line for statement in body for line in statement.lines]
    lines += [f"for i in range({turns}):", *_indented(written)] if modulus else written
    for state["i"] in range(turns):
        for statement in body:
            statement.run(state)
    # Weighted, since a plain sum of small remainders is too easily guessed.
    base = 10 if modulus else 1
    weights = {name: base**at for at, name in enumerate(names)}
    parts = [name if weight == 1 else f"{weight} * {name}" for name, weight in weights.items()]
    lines.append(f"print({' + '.join(parts)})")
    answer = sum(weight * state[name] for name, weight in weights.items())
    program = "\n".join(lines)
    prompt = f"What does this Python program print?\n\n```python\n{program}\n```"
    return number_question("Trace a program", prompt, answer)


@dataclass
class _Writer:
    draws: Draws
    names: list[str]
    modulus: int
    level: int

    def statement(self, target: str, source: str) -> _Statement:
        """Write a statement that uses `source`, the last one's result, so none is idle."""
        first = self._update(target, source)
        if self.level < _BRANCHES_FROM or self.draws.below(3):
            return first
        second, test = self._update(target, source), self._test(target)
        lines = [f"if {test.text}:", *_indented(first.lines), "else:", *_indented(second.lines)]
        return _Statement(lines, lambda state: (first if test.value(state) else second).run(state))

    def exchange(self) -> _Statement:
        name, index = self.draws.some(self.names, 2)
        cell = f"cells[{index} % {_CELLS}]"

        def run(state: State) -> None:
            at = str(state[index] % _CELLS)
            state[name], state[at] = state[at], state[name]

        return _Statement([f"{name}, {cell} = {cell}, {name}"], run)

    def _update(self, target: str, source: str) -> _Statement:
        modulus, term = self.modulus, self._term(target, source)
        factor = self.draws.between(1, min(self.level + 1, 9))
        text = f"{target} + {term.text}" if factor == 1 else f"{factor} * {target} + {term.text}"

        def run(state: State) -> None:
            value = factor * state[target] + term.value(state)
            state[target] = value % modulus if modulus else value

        return _Statement(
            [f"{target} = ({text}) % {modulus}" if modulus else f"{target} = {text}"], run
        )

    def _term(self, target: str, source: str) -> _Term:
        other = self.draws.pick([name for name in self.names if name != target])
        number = self.draws.between(2, 9)
        terms = [
            _Term(f"{source} + {number}", lambda s: s[source] + number),
            _Term(f"{source} - {number // 3 + 1}", lambda s: s[source] - (number // 3 + 1)),
        ]
        if self.modulus:
            terms[1] = _Term(f"{source} + i", lambda s: s[source] + s["i"])
        if self.level >= _BRANCHES_FROM:
            terms.append(_Term(f"{number} * {source}", lambda s: number * s[source]))
        if self.level >= _LIST_FROM:
            terms += [
                _Term(f"{source} * {other}", lambda s: s[source] * s[other]),
                _Term(f"{source} + {other} // {number}", lambda s: s[source] + s[other] // number),
                _Term(
                    f"{source} + cells[i % {_CELLS}]", lambda s: s[source] + s[str(s["i"] % _CELLS)]
                ),
            ]
        return self.draws.pick(terms)

    def _test(self, target: str) -> _Term:
        left, right = self.draws.some([name for name in self.names if name != target], 2)
        divisor = self.draws.between(2, 3)
        return self.draws.pick(
            [
                _Term(f"{left} < {right}", lambda s: s[left] < s[right]),
                _Term(f"{left} % {divisor} == 0", lambda s: s[left] % divisor == 0),
            ]
        )


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
