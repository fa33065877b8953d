"""A chain of calculations, which grows in length and in the size of its numbers."""

from math import gcd

from calibtui._tasks.generators.common import Draws, number_question
from calibtui._tasks.task import Task

# By level: the steps, the digits of what is added, and the digits of a multiplier.
_SHAPES = (
    (2, 1, 1), (3, 2, 1), (4, 2, 1), (5, 3, 1), (6, 3, 2),
    (8, 3, 2), (10, 4, 2), (12, 4, 3), (14, 5, 3), (17, 5, 4),
    (20, 6, 4), (24, 7, 5), (28, 8, 6), (33, 9, 7), (39, 10, 8),
    (46, 12, 9), (54, 14, 11), (64, 16, 13), (76, 18, 15), (90, 20, 18),
)  # fmt: skip


def make(level: int, draws: Draws) -> Task:
    """Make a chain of calculations.

    No step divides, and a modulus shares no factor with a multiplier, so a slip carries on.
    """
    steps, digits, factor_digits = _SHAPES[level - 1]
    values = [_number(draws, max(digits, 2))]
    lines = [f"Start with {values[0]}."]
    factors = 1
    moves: list[str] = []
    while len(lines) <= steps:
        value, step = values[-1], len(lines) + 1
        if not moves:
            moves = draws.shuffled(["multiply", "shift", *(["recall"] if level > 4 else [])])
        move = "reduce" if value >= 10 ** (digits + 2) and len(lines) < steps else moves.pop()
        if move == "reduce":
            modulus = _number(draws, digits + 1)
            while gcd(modulus, factors) > 1:
                modulus += 1
            line, value = f"Take the remainder on dividing by {modulus}.", value % modulus
        elif move == "multiply":
            factor = _number(draws, factor_digits)
            line, value, factors = f"Multiply by {factor}.", value * factor, factors * factor
        elif move == "recall" and step > 3:
            earlier = draws.between(2, step - 2)
            line, value = f"Add the result of step {earlier}.", value + values[earlier - 1]
        elif (amount := _number(draws, digits)) < value and draws.below(2):
            line, value = f"Subtract {amount}.", value - amount
        else:
            line, value = f"Add {amount}.", value + amount
        lines.append(line)
        values.append(value)
    listed = "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))
    prompt = (
        "Carry out these steps, each on the result of the one before. "
        f"What whole number do you end with?\n\n{listed}"
    )
    return number_question("Follow the calculation", prompt, values[-1])


def _number(draws: Draws, digits: int) -> int:
    """Draw an operand. It is never 1 or a multiple of ten, which would make a step trivial."""
    while True:
        number = draws.between(max(2, 10 ** (digits - 1)), 10**digits - 1)
        if number % 10:
            return number
