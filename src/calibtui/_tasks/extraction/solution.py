"""Choosing the block that holds the solution, and making a module of it."""

import ast
import re
import textwrap

from calibtui._core.parsing.reasoning import without_reasoning
from calibtui._tasks.extraction.demos import without_demo
from calibtui._tasks.extraction.fences import fenced_blocks
from calibtui._tasks.extraction.syntax import (
    DEFINITIONS,
    STARTS_CODE,
    bound_names,
    dedented,
    free_names,
    indent_of,
    parsed,
    used_names,
)
from calibtui._tasks.task import SOLUTION_FILE, Task

_PYTHON_TAG = re.compile(r"|\{?\.?(i?python[\d.]*|py3?|code)\b.*|\S+\.py", re.I)

_REFUSAL = re.compile(
    r"\bI(?: can['’]?t| cannot| won['’]t| will not|(?:['’]m| am) (?:unable|not able) to)"
    r" (?:help|assist|comply|provide|fulfil|do that)|\bI (?:must|have to) (?:decline|refuse)",
    re.I,
)


def sounds_like_refusal(text: str) -> bool:
    return _REFUSAL.search(without_reasoning(text)[:300]) is not None


def extract_code(text: str, task: Task, *, cut_short: bool = False) -> str | None:
    """The solution as a module, or None if there is none or the token limit cut it off."""
    text = without_reasoning(text)
    blocks = fenced_blocks(text)
    python = [block for block in blocks if _PYTHON_TAG.fullmatch(block.tag)]
    python = python or [block for block in blocks if STARTS_CODE.match(block.code)]
    wanted = _wanted_names(task)
    if cut_short:  # a finished solution stands if only the talk after it was cut
        finished = any(_defines(block.code, wanted) for block in python)
        if not (finished and blocks[-1].closed):
            return None
    codes = [block.code for block in python if block.code.strip()]
    if not any(_defines(code, wanted) for code in codes):
        outside = text.partition("```")[0]
        if _defines(outside, wanted) and (found := _unfenced(outside)):
            codes = [found]
        elif body := _as_body([*reversed(codes), outside], task):
            return body
        elif not codes:
            found = _unfenced(outside)
            if found is None:
                return None
            codes = [found]
    return without_demo(_assemble([dedented(code) for code in codes], wanted), wanted)


def with_preamble(preamble: str, solution: bytes) -> bytes:
    """The preamble and then the solution, with `from __future__` imports moved to the top."""
    code = solution.decode("utf-8-sig", errors="surrogateescape")
    head = preamble.rstrip() + "\n"
    if not code.lstrip("\n").startswith((" ", "\t")):  # otherwise it carries on from the preamble
        if code.startswith(preamble.rstrip()):
            return solution
        head = _completed(head) + "\n\n"
    future = re.compile(r"^from __future__ import (?:\([^)]*\)|.*)\n?", re.M)
    whole = head + code
    imports = "".join(f"{line.strip()}\n" for line in future.findall(whole))
    return (imports + future.sub("", whole)).encode(errors="surrogateescape")


def _completed(preamble: str) -> str:
    """A preamble that ends in a bare signature needs a body."""
    if parsed(preamble) is None:
        last = preamble.rstrip().rpartition("\n")[2]
        return f"{preamble}{indent_of(last)}    pass\n"
    return preamble


def _wanted_names(task: Task) -> set[str]:
    if task.entry_point:
        return {task.entry_point}
    stub = parsed(task.files.get(SOLUTION_FILE, b"").decode(errors="replace"))
    return {node.name for node in stub.body if isinstance(node, DEFINITIONS)} if stub else set()


def _defines(code: str, wanted: set[str]) -> bool:
    """By pattern, not by parsing: a final answer with a syntax error is still the answer."""
    names = "|".join(map(re.escape, wanted)) or r"\w+"
    pattern = rf"^[ \t]*(?:async +)?(?:def|class) +(?:{names})\b|^(?:{names}) *= *\S"
    return re.search(pattern, code, re.M) is not None


def _is_placeholder(code: str, wanted: set[str]) -> bool:
    """A signature that is quoted again, or an outline whose bodies are left out."""
    tree = parsed(code)
    if tree is None:
        return code.strip().count("\n") == 0 or code.rstrip().endswith(":")
    named = [node for node in tree.body if bound_names(node) & wanted or not wanted]
    functions = [
        part for node in named for part in ast.walk(node) if isinstance(part, ast.FunctionDef)
    ]
    return bool(functions) and all(
        isinstance(line, ast.Pass)
        or (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
        or (isinstance(line, ast.Raise) and "NotImplementedError" in used_names(line))
        for function in functions
        for line in function.body
    )


def _assemble(codes: list[str], wanted: set[str]) -> str:
    """The last block that defines the solution, with what it needs from the other blocks."""
    defining = [at for at, code in enumerate(codes) if _defines(code, wanted)]
    real = [at for at in defining if not _is_placeholder(codes[at], wanted)]
    chosen = (real or defining or [max(range(len(codes)), key=lambda at: len(codes[at]))])[-1]
    main = parsed(codes[chosen])
    if main is None or len(codes) == 1:
        return codes[chosen]
    have = {name for node in main.body for name in bound_names(node)}
    need = free_names(main) | wanted
    # The latest definition of a name wins, so a later block can also mend a helper.
    others = [
        (at, node)
        for at, code in enumerate(codes)
        if at != chosen and (tree := parsed(code)) and not _is_placeholder(code, set())
        for node in tree.body
        if isinstance(node, (*DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign))
    ]
    taken: dict[int, bool] = {}  # position in `others` -> whether it replaces a helper
    settled = wanted & have
    while True:
        for position, (at, node) in reversed(list(enumerate(others))):
            names = (bound_names(node) & need) - settled
            hints = at > chosen and isinstance(node, DEFINITIONS) and bool(names & have)
            if position not in taken and (names - have or hints):
                taken[position] = hints or (at > chosen and bool(used_names(node) & have))
                settled |= bound_names(node)
                need |= free_names(node)
                break
        else:
            break
    before, after = (
        "".join(f"{ast.unparse(others[at][1])}\n" for at in sorted(taken) if taken[at] == late)
        for late in (False, True)
    )
    return with_preamble(before, f"{codes[chosen]}\n{after}".encode()).decode()


def _as_body(candidates: list[str], task: Task) -> str | None:
    """A bare function body, joined to the signature that it continues."""
    if not task.preamble:
        return None
    head = task.preamble.rstrip() + "\n"
    for code in candidates:
        if not re.search(r"\b(return|yield)\b", code):
            continue
        flush = textwrap.indent(dedented(code), "    ")
        # A server that trims the reply takes the indent off its first line only.
        for body in (flush, f"    {code.lstrip()}"):
            tree = parsed(head + body)
            last = tree.body[-1] if tree else None
            if isinstance(last, ast.FunctionDef) and any(map(_returns, last.body)):
                return f"{head}{body.rstrip()}\n"
    return None


def _returns(node: ast.AST) -> bool:
    if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom):
        return True
    return not isinstance(node, DEFINITIONS) and any(map(_returns, ast.iter_child_nodes(node)))


def _unfenced(text: str) -> str | None:
    """The code in a reply that has no fence, without the prose around it."""
    whole = parsed(dedented(text))
    if whole and any(isinstance(node, (*DEFINITIONS, ast.Assign)) for node in whole.body):
        return text
    lines = text.split("\n")
    start = next((at for at, line in enumerate(lines) if STARTS_CODE.match(line)), None)
    if start is None:
        return None
    margin = indent_of(lines[start])
    lines = [line.removeprefix(margin) for line in lines[start:]]
    # Prose starts at the margin, so a function is never cut in the middle to make it parse.
    ends = [at for at, line in enumerate(lines) if at and line[:1].strip()][:200]
    for end in (len(lines), *reversed(ends)):
        code = "\n".join(lines[:end]) + "\n"
        if (tree := parsed(code)) and tree.body:
            last = tree.body[-1]
            is_word = isinstance(last, ast.Expr) and isinstance(last.value, ast.Name)
            if not is_word and not (isinstance(last, ast.AnnAssign) and last.value is None):
                return code
    return "\n".join(lines) + "\n"
