"""Parses and quotes Python source. None of it is run."""

import ast
import re
import threading
import warnings

from calibtui._files.fields import Fields

_parsing = threading.Lock()


def parse_python(source: str | bytes) -> ast.Module:
    # A warning about an escape in somebody's docstring would be printed over the screen.
    # Neither the warning filters nor, in Python 3.11, the parser is safe between threads.
    with _parsing, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None


def parse_field(fields: Fields, key: str, source: str) -> ast.Module:
    """Parse the code that a field holds, blaming that field for a syntax error."""
    try:
        return parse_python(source)
    except SyntaxError as error:
        raise fields.error(key, f"is {syntax_problem(error)}", "Fix the code.") from None


def has_a_test(module: ast.Module) -> bool:
    return any(
        isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test")
        for node in ast.walk(module)
    )


def syntax_problem(error: SyntaxError) -> str:
    return f"not valid Python ({error.msg}, on its line {error.lineno or 1})"


def fenced(code: str) -> str:
    """Quote code as a Markdown block that no backticks inside it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    body = code.lstrip("\n").rstrip()
    return f"{fence}python\n{body}\n{fence}"
