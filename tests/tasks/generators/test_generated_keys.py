"""Each key is found again from the prompt alone, by other means than made it."""

import itertools
import re
from collections import Counter

import pytest

from calibtui._tasks.generators.sets import GENERATORS, LEVELS
from calibtui._tasks.grading.answers import is_right


def made(name, levels=range(1, LEVELS + 1), numbers=(1, 2, 3)):
    return [GENERATORS[name].make(level, number) for level in levels for number in numbers]


def test_a_traced_program_prints_its_key():
    for task in made("trace", numbers=range(1, 9)):
        printed = []
        exec(task.prompt.split("```")[1].removeprefix("python"), {"print": printed.append})
        assert list(map(str, printed)) == [task.answer]


def test_the_steps_of_a_calculation_lead_to_its_key():
    formulas = {
        "Start with": "{}",
        "Add the result of step": "results[-1] + results[{}]",
        "Add": "results[-1] + {}",
        "Subtract": "results[-1] - {}",
        "Multiply by": "results[-1] * {}",
        "Take the remainder on dividing by": "results[-1] % {}",
    }
    for task in made("arithmetic"):
        results = [0]
        for line in task.prompt.splitlines()[2:]:
            step, words, number = re.fullmatch(r"(\d+)\. (\D+) (\d+)\.", line).groups()
            assert int(step) == len(results)
            results.append(eval(formulas[words].format(number), {"results": results}))
        assert str(results[-1]) == task.answer and min(results) >= 0


def read_clue(line):
    """Its lamps, and the states of them that it allows."""
    head, tail = re.split(r"[Ll]amps? ", line)
    lamps, bound = list(map(int, re.findall(r"\d+", tail))), int(re.sub(r"\D", "", head) or 0)
    holds = {
        "-": lambda on: on == tail.endswith(" is on."),
        "- Either both or neither of": lambda on: on != 1,
        "- An odd number of": lambda on: on % 2,
        "- An even number of": lambda on: not on % 2,
        f"- Exactly {bound} of": lambda on: on == bound,
        f"- At least {bound} of": lambda on: on >= bound,
        f"- At most {bound} of": lambda on: on <= bound,
    }[head.strip()]
    return lamps, [row for row in itertools.product((0, 1), repeat=len(lamps)) if holds(sum(row))]


def solutions(clues, known):
    """By backtracking, on the clue with the fewest ways left to be true."""
    if not clues:
        yield known
        return
    lamps, rows = tightest = min(clues, key=lambda clue: len(clue[1]))
    for row in rows:
        new = {lamp: state for lamp, state in zip(lamps, row, strict=True) if lamp not in known}
        rest = []
        for others, ways in (clue for clue in clues if clue is not tightest):
            for at, lamp in enumerate(others):
                if lamp in new:
                    ways = [way for way in ways if way[at] == new[lamp]]
            rest.append((others, ways))
        yield from solutions(rest, known | new)


def test_a_puzzle_has_one_solution_which_is_its_key():
    for task in made("logic", range(1, 9), range(1, 9)) + made("logic", numbers=[9]):
        clues = [read_clue(line) for line in task.prompt.splitlines() if line.startswith("- ")]
        (found,) = solutions(clues, {})
        count = int(re.match(r"There are (\d+) lamps", task.prompt)[1])
        assert "".join(str(found[lamp]) for lamp in range(1, count + 1)) == task.answer


@pytest.mark.parametrize("name", ["trace", "arithmetic", "logic"])
def test_guessing_seldom_works_and_a_near_miss_never(name):
    keys = Counter(task.answer for task in made(name, [1], range(1, 301)))
    assert max(keys.values()) / 300 < 0.08
    for task in made(name, [1, 10, LEVELS]):
        assert is_right(task.answer, task) and is_right(f"{task.answer}.", task)
        assert not is_right(f"{task.answer[:-1]}{int(task.answer[-1]) ^ 1}", task)
