"""Telling a solution from the lines that show it off."""

import ast
import re

from calibtui._tasks.extraction.syntax import (
    DEFINITIONS,
    bound_names,
    free_names,
    parsed,
    used_names,
)


def without_demo(code: str, wanted: set[str]) -> str:
    """Drop the prints, asserts and input() that follow the solution and would run on import."""
    tree = parsed(code)
    defined = (
        [at for at, node in enumerate(tree.body) if bound_names(node) & wanted] if tree else []
    )
    if tree is None or not defined:
        return code
    lines = re.split(r"\r\n?|\n", code)
    solution, rest = tree.body[: defined[-1] + 1], tree.body[defined[-1] + 1 :]
    helpers = [node for node in rest if isinstance(node, DEFINITIONS)]
    need = wanted.union(*map(free_names, solution))
    for _ in helpers:
        need = need.union(*(free_names(node) for node in helpers if node.name in need))
    demos = {node.name for node in helpers if node.name not in need and used_names(node) & wanted}
    demos |= wanted | {"print", "input", "unittest", "doctest"}
    loose = [node for node in rest if node not in helpers and _may_be_demo(node, tree)]
    dropped: list[ast.stmt] = []
    results: set[str] = set()
    for node in loose:
        tries_it = _calls(node, demos) or used_names(node) & results
        if isinstance(node, ast.Assert) or (tries_it and not _changes(node, need)):
            dropped.append(node)
            results |= bound_names(node)
    # Also drop what only prepares the demo's input, which may read a file that is not there.
    inputs = set[str]().union(*map(used_names, dropped))
    kept = [node for node in rest if node not in dropped]
    for node in reversed([node for node in loose if node in kept]):
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        later = [other for other in kept[kept.index(node) + 1 :] if other not in helpers]
        is_needed = is_import or _changes(node, need.union(*map(used_names, later)))
        if _changes(node, inputs) and not is_needed:
            dropped.append(node)
            kept.remove(node)
            inputs |= used_names(node)
    for node in dropped:
        for number in range(node.lineno - 1, node.end_lineno or node.lineno):
            lines[number] = ""
    return "\n".join(lines).rstrip() + "\n"


def _may_be_demo(node: ast.stmt, tree: ast.Module) -> bool:
    """Not if it is guarded, and so never runs, or shares a line with another statement."""
    is_guarded = isinstance(node, ast.If) and "__name__" in used_names(node.test)
    return not is_guarded and not any(
        other is not node and (other.lineno == node.end_lineno or other.end_lineno == node.lineno)
        for other in tree.body
    )


def _calls(node: ast.AST, names: set[str]) -> bool:
    """Whether it calls one of the names, or a test runner's main."""
    callees = (part.func for part in ast.walk(node) if isinstance(part, ast.Call))
    return any(
        used_names(callee) & names
        for callee in callees
        if isinstance(callee, ast.Name) or getattr(callee, "attr", "") in ("main", "testmod")
    )


def _changes(node: ast.stmt, names: set[str]) -> bool:
    """Whether it may be set-up: it binds one of the names, stores into one or calls its method."""
    touched = bound_names(node)
    for part in ast.walk(node):
        if isinstance(part, ast.Attribute | ast.Subscript) and isinstance(part.ctx, ast.Store):
            touched |= used_names(part.value)
        elif isinstance(part, ast.Expr) and isinstance(part.value, ast.Call):
            method = part.value.func
            if isinstance(method, ast.Attribute) and isinstance(method.value, ast.Name):
                touched.add(method.value.id)
    return bool(touched & names)
