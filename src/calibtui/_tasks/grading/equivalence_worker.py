"""Run as a script: for each line of [answer, key, seconds], print true, false or null."""

import json
import re
import resource
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any

_MEMORY_BYTES = 1_500_000_000


def main() -> None:
    with suppress(ValueError, OSError):  # macOS refuses; the limit on time still holds
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    out, sys.stdout = sys.stdout, sys.stderr  # the parser prints its complaints
    forbid_evaluation()
    if not _equal(r"(x+\sqrt{2})^2", r"x^2+\sqrt{8}x+2"):  # also loads what is slow to load
        sys.exit("math-verify does not work")
    for line in sys.stdin:
        answer, key, seconds = json.loads(line)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # unhandled, so it ends even a loop in C
        try:
            verdict: bool | None = _equal(answer, key)
        except MemoryError:
            verdict = None
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(verdict), file=out, flush=True)


def forbid_evaluation() -> None:
    """Stop SymPy from passing strings to eval, except numerals, which are all that we need."""
    import sympy
    import sympy.physics.units  # simplify imports it, and it evaluates strings of its own
    from sympy.parsing import sympy_parser

    def numeral(text: str, *args: object, **options: object) -> Any:
        if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text):
            raise ValueError("not a numeral")
        return sympy.Float(text) if re.search("[.eE]", text) else sympy.Integer(int(text))

    def refuse(*args: object, **options: object) -> Any:
        raise ValueError("text is never evaluated")

    sympy_parser.parse_expr, sympy_parser.eval_expr = numeral, refuse


def _equal(answer: str, key: str) -> bool:
    from math_verify import verify

    gold, given = _parsed(key), _parsed(answer)
    if not verify(gold, given, allow_set_relation_comp=True, timeout_seconds=None):
        return False
    return "%" in answer + key or not _far_apart(gold[0], given[0])


def _parsed(text: str) -> list[Any]:
    from math_verify import LatexExtractionConfig, parse

    config = LatexExtractionConfig(boxed_match_priority=0)
    # Its units include bare letters, which would make 2m and 4ab plain numbers.
    tidying = replace(config.normalization_config, units=False)
    found: list[Any] = parse(
        rf"\boxed{{{text}}}",
        [replace(config, normalization_config=tidying)],
        extraction_mode="first_match",  # never settle for a part of the answer
        parsing_timeout=None,
    )
    return found


def _far_apart(gold: Any, given: Any) -> bool:
    """Whether two numbers clearly differ. To math-verify, all tiny numbers are equal."""
    try:
        one, other = gold.doit().evalf(30), given.doit().evalf(30)
        return bool(one != 0 and abs(one - other) > 1e-4 * abs(one))
    except (AttributeError, TypeError, ValueError, NotImplementedError):
        return False  # not numbers


if __name__ == "__main__":
    main()
