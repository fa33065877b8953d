"""Lamps that are on or off, and clues that leave exactly one way for them to be.

The lamps are settled in groups. A group's clues may mention lamps of earlier groups, and are added
until its truth table has one row left. By induction the whole puzzle has one solution. The lamps
are numbered and the clues listed at random, so the groups cannot be seen.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from calibtui._tasks.generators.common import Draws, digits_question
from calibtui._tasks.task import Task

# By level: the sizes of the groups, and the most lamps in a clue.
_SHAPES = (
    ((1,) * 5, 2), ((1,) * 6, 3), ((2, 2, 1, 1), 3), ((3, 2, 2), 3), ((4, 3), 3),
    ((5, 3), 3), ((6, 3), 3), ((7, 3), 3), ((8, 3), 3), ((8, 5), 4),
    ((9, 6), 4), ((10, 7), 4), ((11, 9), 4), ((12, 11), 4), ((13, 13), 4),
    ((14, 14), 5), ((14, 12, 10), 5), ((15, 14, 13), 5), ((16, 16, 16), 5), ((16,) * 4, 5),
)  # fmt: skip
_PATIENCE = 30


class _Clue(NamedTuple):
    text: str
    lamps: Sequence[int]
    counts: Sequence[int]  # how many of them may be on


def make(level: int, draws: Draws) -> Task:
    sizes, width = _SHAPES[level - 1]
    count = sum(sizes)
    lit = {lamp: draws.below(2) for lamp in range(1, count + 1)}
    while len(set(lit.values())) == 1:
        lit[draws.between(1, count)] ^= 1
    order = draws.shuffled(list(lit))
    clues: list[_Clue] = []
    for index, size in enumerate(sizes):
        start = sum(sizes[:index])
        clues += _settling(order[start : start + size], order[:start], lit, width, draws)
    listed = "\n".join(f"- {clue.text}" for clue in draws.shuffled(clues))
    prompt = (
        f"There are {count} lamps, numbered from 1. Each is on or off. All of these are true:\n\n"
        f"{listed}\n\nWhich are on? Answer with {count} digits in a row, one for each lamp from "
        "the first to the last: 1 if it is on, 0 if it is off."
    )
    return digits_question("Work out the lamps", prompt, "".join(map(str, lit.values())))


def _settling(
    group: list[int], known: list[int], lit: Mapping[int, int], width: int, draws: Draws
) -> list[_Clue]:
    """Draw a minimal set of clues that fix these lamps, given the known ones."""
    every_row = (1 << (1 << len(group))) - 1
    columns = {lamp: every_row * lit[lamp] for lamp in known}
    columns |= zip(group, _columns(len(group)), strict=True)
    kept: list[tuple[_Clue, int]] = []
    left, useless = every_row, 0
    while left.bit_count() > 1:
        # Clues on a whole group cannot tell its lamps apart, so they narrow if they stop helping.
        own = min(len(group), draws.between(max(2, width - 1), width))
        own = max(1, own - useless // _PATIENCE)
        lamps = draws.some(group, own)
        if known and own < width:
            lamps.append(draws.pick(known))
        clue = _true_clue(sorted(lamps), lit, draws)
        rows = _rows_allowed(clue, columns, every_row)
        useless += 1
        if left & rows != left:
            left, useless = left & rows, 0
            kept.append((clue, rows))
    for candidate in list(kept):
        without = every_row
        for other in kept:
            if other is not candidate:
                without &= other[1]
        if without == left:
            kept.remove(candidate)
    return [clue for clue, _ in kept]


def _true_clue(lamps: list[int], lit: Mapping[int, int], draws: Draws) -> _Clue:
    on, size = sum(lit[lamp] for lamp in lamps), len(lamps)
    if size == 1:
        return _Clue(f"Lamp {lamps[0]} is {'on' if on else 'off'}.", lamps, [on])
    named = f"lamps {', '.join(map(str, lamps[:-1]))} and {lamps[-1]}"
    parity = range(on % 2, size + 1, 2)
    if on % 2:
        text = f"An odd number of {named} are on."
    elif size == 2:
        text = f"Either both or neither of {named} are on."
    else:
        text = f"An even number of {named} are on (zero is even)."
    clues = [_Clue(text, lamps, parity)]
    if 0 < on < size:
        exact = _Clue(f"Exactly {on} of {named} {_are(on)} on.", lamps, [on])
        clues = [exact] if size == 2 else [*clues, exact]
    if on:
        least = draws.between(1, min(on, size - 1))
        text = f"At least {least} of {named} {_are(least)} on."
        clues.append(_Clue(text, lamps, range(least, size + 1)))
    if on < size:
        most = draws.between(max(on, 1), size - 1)
        clues.append(_Clue(f"At most {most} of {named} {_are(most)} on.", lamps, range(most + 1)))
    return draws.pick(clues)


def _are(count: int) -> str:
    return "is" if count == 1 else "are"


def _rows_allowed(clue: _Clue, columns: Mapping[int, int], every_row: int) -> int:
    """Return the rows of the truth table that are allowed, as the bits of an integer."""
    with_count = [every_row]
    for lamp in clue.lamps:
        on, off = columns[lamp], every_row ^ columns[lamp]
        pairs = zip([*with_count, 0], [0, *with_count], strict=True)
        with_count = [same & off | fewer & on for same, fewer in pairs]
    return sum(with_count[count] for count in clue.counts)


@cache
def _columns(size: int) -> tuple[int, ...]:
    """Return, for each lamp of a group, the rows in which it is on."""
    if size == 0:
        return ()
    half = 1 << (size - 1)
    return (*(rows | rows << half for rows in _columns(size - 1)), ((1 << half) - 1) << half)
