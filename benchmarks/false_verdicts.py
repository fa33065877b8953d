"""Counts false verdicts, and real effects found, for every sentence that calibtui can print.

    python benchmarks/false_verdicts.py [--studies N] [--only TEXT]

Each truth is planted in seeded studies of 10, 30, 100 and 500, and the product's own sentence is
read. It prints the table of docs/methods/false-verdicts.md. It fails if a panel has no planted
truth, if a verdict is false clearly more often than 5% of the time, or if a pattern for a false
verdict matches no sentence in any world, since such a pattern may be out of date.
"""

import argparse
import importlib
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from planting import SIZES, Count, Truth, count, name_of
from scipy.stats import binom

from calibtui._analysis.catalog import VIEWS

Results = Sequence[tuple[Truth, dict[int, Count]]]


def every_truth() -> list[Truth]:
    """The TRUTHS of each truths_*.py beside this file."""
    modules = sorted(path.stem for path in Path(__file__).parent.glob("truths_*.py"))
    return [truth for name in modules for truth in importlib.import_module(name).TRUTHS]


def unplanted(truths: Sequence[Truth]) -> list[str]:
    """The panels for which no truth says what would be false."""
    planted = {_place(truth) for truth in truths if truth.false}
    panels = [f"{view.name}/{panel.name}" for view in VIEWS for panel in view.panels]
    return [name for name in panels if name not in planted]


def too_often_false(results: Results) -> list[str]:
    """Counts that a true rate of 5% would reach less than once in a thousand runs."""
    return [
        f"{truth.subject}, {name_of(truth.world)}, n = {n}: {one.false} of {one.studies} false,"
        f" such as: {one.example}"
        for truth, counts in results
        for n, one in counts.items()
        if binom.sf(one.false - 1, one.studies, 0.05) < 0.001
    ]


def never_matched(results: Results) -> list[str]:
    said: dict[str, set[str]] = {}
    for truth, counts in results:
        said.setdefault(_place(truth), set()).update(*(one.sentences for one in counts.values()))
    patterns = {(_place(truth), truth.false) for truth, _ in results}
    return sorted(
        f"{place} never said /{pattern}/: plant a world in which it should"
        for place, pattern in patterns
        if isinstance(pattern, str) and not any(re.search(pattern, one) for one in said[place])
    )


def _place(truth: Truth) -> str:
    return truth.subject.partition(" (")[0]


def _line(truth: Truth, counts: dict[int, Count]) -> str:
    def rates(name: str) -> str:
        if not getattr(truth, name):
            return ""
        shares = {n: 100 * getattr(one, name) / one.studies for n, one in counts.items()}
        return " / ".join(f"{shares[n]:.0f}" if n in shares else "–" for n in SIZES)

    studies = max(one.studies for one in counts.values())
    cells = truth.subject, name_of(truth.world), str(studies), rates("false"), rates("found")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=100, help="of each world and size")
    parser.add_argument("--only", default="", help="a pattern for the sentences or worlds to run")
    asked, truths = parser.parse_args(), every_truth()
    chosen = [t for t in truths if re.search(asked.only, f"{t.subject} {name_of(t.world)}")]
    results = []
    for result in count(chosen, asked.studies):
        results.append(result)
        print(f"{time.process_time():4.0f} s", _line(*result), file=sys.stderr, flush=True)
    print("| Sentence | Planted truth | Studies | False, % | Found, % |\n|---|---|---|---|---|")
    for result in sorted(results, key=lambda result: _place(result[0])):
        print(_line(*result))
    problems = too_often_false(results)
    if not asked.only:
        problems += [f"{name} has no planted truth" for name in unplanted(truths)]
        problems += never_matched(results)
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
