"""What a piece of Python defines and uses. None of it is run."""

import ast
import re
import textwrap

from calibtui._files.fields import parse_python

STARTS_CODE = re.compile(r"\s*(def \w|async def |class \w|import \w|from [\w.]+ import |@\w)")
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def parsed(code: str) -> ast.Module | None:
    try:
        return parse_python(code)
    except SyntaxError:
        return None


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def dedented(code: str) -> str:
    # textwrap also empties lines of only spaces, which would change a string that holds one.
    return textwrap.dedent(code) if code.lstrip("\n").startswith((" ", "\t")) else code


def bound_names(node: ast.stmt) -> set[str]:
    if isinstance(node, DEFINITIONS):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def used_names(node: ast.AST) -> set[str]:
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def free_names(node: ast.AST) -> set[str]:
    """The names that code uses, less those that are local to the function using them."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        parts = list(ast.walk(node))
        local = {part.arg for part in parts if isinstance(part, ast.arg)}
        local |= {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
        return used_names(node) - local
    if isinstance(node, ast.Name):
        return used_names(node)
    return {name for child in ast.iter_child_nodes(node) for name in free_names(child)}
